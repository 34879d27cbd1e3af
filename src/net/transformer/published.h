// A published model's tensors, found by name and checked for shape. They stay in their container.
#pragma once
#include "kernels/transformer_operands.h"
#include "net/transformer/parts.h"

/// factor * (weight * x + bias), with weight[outputs][inputs]. `bias` and `factor` may be NULL. A
/// layer norm's weight is its gain.
typedef struct {
    const float *weight, *bias, *factor;
} few_published_pair;

typedef struct {
    few_published_pair qkv[3], mix, up, down, norms[2];
} few_published_layer;

typedef struct {
    few_published_layer layers[FEW_MAX_TRANSFORMER_LAYERS];
    few_published_pair norm, patches;
    const float *words, *positions;
    const float *class_token, *token_type; ///< An image model has one, and a text model the other.
    size_t grid;                           ///< Patches to a side, in `positions`.
} few_published;

few_status few_published_find(const few_container *weights, const json_t *config,
                              const few_architecture *is, few_family family, few_published *out,
                              few_error *err);
