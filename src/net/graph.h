// A network from the inside.
#pragma once
#include "net/layer.h"
#include "net/net.h"

enum {
    FEW_MAX_LAYERS = 1000,
    FEW_MAX_VOLUME = 1 << 24, ///< Values of one sample in one layer.
    FEW_MAX_PARAMETERS = 1 << 28
};

struct few_net {
    few_arena arena;
    few_input_form input;
    size_t classes;
    size_t turns; ///< The head has a block of logits for each; the upright one comes first.
    /// The layers before the head, as YAML with every setting resolved.
    const char *description;
    /// The input comes first and the head last; each layer comes after those that it reads.
    few_layer *layers;
    size_t layer_count;
    size_t group_start[FEW_GROUPS + 1]; ///< In `weights`.
    float *weights;
};

static inline const few_layer *few_head(const few_net *net) {
    return &net->layers[net->layer_count - 1];
}
static inline size_t few_trained_count(const few_net *net) {
    return net->group_start[FEW_GROUP_STATISTICS];
}
static inline size_t few_stored_count(const few_net *net) { return net->group_start[FEW_GROUPS]; }

/// Refuses samples of another form than the network's.
few_status few_net_accepts(const few_net *net, few_input_form form, few_error *err);
/// Fills in the description and the layers, given the input and the classes. Those of `base`, which
/// may be NULL, come first.
few_status few_net_describe(few_net *net, const few_net *base, const few_settings *settings,
                            few_error *err);
/// Builds a network whose `weights` are still NULL.
few_status few_net_outline(const few_settings *settings, few_input_form input, size_t classes,
                           few_net **out, few_error *err);
