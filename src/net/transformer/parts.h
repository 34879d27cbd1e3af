// What a transformer is made of, for the files of this folder.
#pragma once
#include "kernels/transformer_operands.h"
#include "net/transformer/transformer.h"

enum { FEW_MAX_TRANSFORMER_LAYERS = 48 };

/// An image model normalises before each sublayer and once at the end. A text model normalises once
/// at the start and after each sublayer.
typedef struct {
    size_t layers, width, heads, hidden;
    size_t tokens; ///< An image's, with the class token, or the most that a text has.
    size_t vocabulary, patch;
    few_shape image;
    double epsilon;
    /// The features are the first token, the mean, or both. An image's mean is of its patches.
    bool pools_first, pools_mean, unit_length;
} few_architecture;

static inline size_t few_patch_values(const few_architecture *is) {
    return is->patch * is->patch * is->image.channels;
}

/// Places are offsets into a transformer's `integers` (weights) and `floats` (all else).
typedef struct {
    size_t inputs, outputs, weights, scales, bias;
} few_matrix_place;

typedef struct {
    few_matrix_place qkv, mix, up, down;
    size_t norms[2];
} few_layer_place;

struct few_transformer {
    few_architecture is;
    few_layer_place layers[FEW_MAX_TRANSFORMER_LAYERS];
    /// [width][patch values], as floats: a flat patch's faint texture is lost in 16 bits.
    size_t filters;
    size_t words, word_scales; ///< [vocabulary][blocks][FEW_BLOCK] and [vocabulary][blocks]
    size_t positions;          ///< [tokens][width]: all that is added to a token's embedding.
    size_t norm;
    size_t integer_count, float_count;
    int16_t *integers;
    float *floats;
};

/// The families of published models, which differ in their tensors' names.
typedef enum { FEW_BERT, FEW_VIT, FEW_DINOV2 } few_family;

few_status few_architecture_read(const few_transformer_source *source, few_architecture *out,
                                 few_family *family, few_error *err);
/// Checks the sizes, and counts an image's tokens.
few_status few_architecture_settle(few_architecture *is, few_error *err);
few_transformer_form few_architecture_form(const few_architecture *is);

/// A transformer whose weights are all zero. NULL when out of memory.
few_transformer *few_transformer_new(const few_architecture *is);
