// Layers that are built from the training samples, and have no backward pass. Each copies its input
// and appends `outputs` scores, which it works out from the first `inputs` values, x.
#pragma once
#include "net/graph.h"

typedef struct {
    size_t inputs, outputs;
} few_fixed_sizes;

/// With u = x * GAIN + BIAS, and q_j its squared distance from row j of RUNNING[rows][inputs], the
/// scores are the sum of exp(-q_j / (softness + sqrt(q_j + softness^2))) * WEIGHTS[j][outputs].
/// That is Laplace's kernel for a small softness, and a Gaussian for a large one.
typedef struct {
    few_fixed_sizes sizes;
    size_t rows;
    double softness;
} few_kernel_config;

/// BIAS[trees] are the roots among the nodes RUNNING[nodes]. The scores are ln(floor + the mean
/// over the trees of the leaf's row of WEIGHTS[leaves][outputs]).
typedef struct {
    few_fixed_sizes sizes;
    size_t trees, nodes, leaves;
    double floor;
} few_forest_config;

/// A split goes on to the later node next + (x[column] > threshold). A leaf has the column -1, and
/// `next` is its row of votes.
typedef struct {
    float column, threshold, next;
} few_stored_node;

/// Refuses a forest whose indices lead astray. `weights` are the network's.
few_status few_forest_check(const few_layer *layer, const float *weights, size_t *depth,
                            few_error *err);

static inline bool few_layer_is_fixed(const few_layer *layer) {
    return layer->type == &few_layer_kernel || layer->type == &few_layer_forest;
}
/// Then its representation is its input, followed by scores.
static inline bool few_net_has_fixed_layers(const few_net *net) {
    return few_layer_is_fixed(few_head(net) - 1);
}

// ---- For the layers

#define FEW_FIXED_OPTIONS(config)                                                                  \
    FEW_SIZE("inputs", config, sizes.inputs, NULL, 1, FEW_MAX_VOLUME, "Leading values to read"),   \
        FEW_SIZE("outputs", config, sizes.outputs, NULL, 1, 65536, "Scores to append")

/// `complete` tells whether the layer's own sizes were given.
few_status few_fixed_shape(few_layer *layer, few_fixed_sizes sizes, bool complete, few_error *err);
/// Refuses a plan that trains, and makes room for the batch's scores.
few_status few_fixed_plan(const few_layer *layer, few_pass_context *context, float **scores,
                          few_error *err);
/// Writes the layer's output.
void few_fixed_append(const few_layer *layer, const few_pass *pass, const float *scores);
