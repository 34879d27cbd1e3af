// A network: a graph of layers that ends in a linear head, with its weights in host memory.
#pragma once
#include "base/container.h"
#include "base/options.h"
#include "kernels/inputs.h"

typedef struct few_net few_net;

/// "network" (the list of layers, as YAML), and the settings that adjust it.
extern const few_option few_net_options[];

/// Builds the network that the settings describe, with the weights that `seed` gives. A wrong key
/// or shape is refused with its line.
few_status few_net_new(const few_settings *settings, few_input_form input, size_t classes,
                       uint64_t seed, few_net **out, few_error *err);

/// Pretrained layers to build on: all of `net` before its head.
typedef struct {
    const few_net *net;
    size_t frozen;         ///< Layers 1 to this one are not trained.
    bool keeps_statistics; ///< Also the others' batch norms keep their means and variances.
} few_net_base;
/// Like few_net_new(), on a copy of the base. The settings describe the layers that follow it.
few_status few_net_extend(const few_net_base *base, const few_settings *settings, size_t classes,
                          uint64_t seed, few_net **out, few_error *err);
void few_net_free(few_net *net); ///< Accepts NULL.

few_input_form few_net_input(const few_net *net);
size_t few_net_classes(const few_net *net);
/// The equal parts of a full turn that the head tells apart: 1, 2, or 4 for square images.
size_t few_net_turns(const few_net *net);
size_t few_net_width(const few_net *net); ///< Of the representation Z, which the head reads.
size_t few_net_parameter_count(const few_net *net);

/// The trained parameters as one array of *count floats, gaps included. `count` may be NULL.
float *few_net_values(few_net *net, size_t *count);
/// Where in it a layer's weights [inputs][outputs] start, or else its bias. The first layer is 1.
size_t few_net_offset(const few_net *net, size_t layer, bool bias);

/// Writes the section `name`, and tensors whose names start with it.
few_status few_net_save(const few_net *net, const char *name, few_container *container,
                        few_error *err);
/// Refuses a description that its tensors do not match, and weights that are not finite.
few_status few_net_load(const few_container *container, const char *name, few_net **out,
                        few_error *err);
