// The product of some rows with one block of 16-bit weights, in integers or in floats.
#pragma once
#include "kernels/cpu/simd/simd.h"

enum { BLOCK = FEW_BLOCK, BLOCK_ROWS = 96 };

/// sums[rows][BLOCK] = (bias, or sums if that is NULL) + inputs * weights
typedef struct {
    size_t rows;
    const float *inputs;
    const int16_t *weights, *next; ///< The next block is fetched meanwhile.
    const float *scales, *bias;
    float *sums;
} block_product;

typedef struct {
    /// Writes x[rows][BLOCK] as the inputs of a product, which take `input_floats` of memory.
    void (*keep_inputs)(const float *x, size_t stride, size_t rows, float *inputs);
    void (*multiply)(block_product p);
    size_t input_floats; ///< At most BLOCK_ROWS * BLOCK.
} block_method;

/// The fastest method, or the fastest that leaves its inputs unrounded.
block_method SIMD(block_method)(bool unrounded);
