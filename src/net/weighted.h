// What convolutions and dense layers share: a matrix of weights with a column for each output, a
// bias, and weight normalisation.
#pragma once
#include "net/layer.h"

typedef struct {
    bool bias, weight_norm;
} few_weighting;

/// For a config whose member `weighting` is one.
#define FEW_WEIGHTING_OPTIONS(config)                                                              \
    FEW_FLAG("bias", config, weighting.bias, "true", "Add a bias; off by default before a norm"),  \
        FEW_FLAG("weight-norm", config, weighting.weight_norm, "false",                            \
                 "Train each output's length apart from its direction")

typedef struct {
    float *packed; ///< A convolution's, at prediction or when frozen.
    bool is_packed;
    // With weight norm:
    float *matrix, *gradient, *coefficients;
    double *sums;
} few_weighted;

/// Declares the parameters, given the layer's shapes and axes.
void few_weighted_declare(few_layer *layer, few_weighting weighting);
void few_weighted_initialise(const few_layer *layer, few_random *stream, float *weights);
/// The state is a few_weighted.
few_status few_weighted_plan(const few_layer *layer, few_pass_context *context, void **state,
                             few_error *err);
void few_weighted_prepare(const few_layer *layer, const few_pass *pass);

/// The weights to multiply by.
const float *few_weighted_matrix(const few_layer *layer, const few_pass *pass);
/// Where to add that matrix's gradient, or NULL. Call few_weighted_end() once it is there.
float *few_weighted_begin(const few_layer *layer, const few_pass *pass);
void few_weighted_end(const few_layer *layer, const few_pass *pass);
/// Adds the plain gradient dy to the bias's.
void few_weighted_bias_backward(const few_layer *layer, const few_pass *pass);
