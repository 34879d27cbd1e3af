#include <stdlib.h>
#include <string.h>

#include "net/graph.h"

static few_status place_parameters(few_net *net, few_error *err) {
    size_t offset = 0;
    for (int group = 0; group < FEW_GROUPS; group++) {
        for (size_t i = 1; i < net->layer_count; i++)
            for (int slot = 0; slot < FEW_SLOTS; slot++) {
                few_parameter *parameter = &net->layers[i].parameters[slot];
                if (!parameter->rank || (int)parameter->group != group) continue;
                parameter->count = 1;
                for (size_t d = 0; d < parameter->rank; d++) parameter->count *= parameter->dims[d];
                parameter->offset = offset;
                offset += few_round_up(parameter->count, 16); // Each starts on a cache line.
            }
        net->group_start[group + 1] = offset;
    }
    if (offset <= FEW_MAX_PARAMETERS) return FEW_OK;
    return few_fail(err, FEW_ERR_ARG, "the network has %zu parameters; the limit is %d", offset,
                    FEW_MAX_PARAMETERS);
}

// The layers from 1 up to this one come from the base.
static size_t inherited_end(const few_net_base *base) {
    return base->net ? base->net->layer_count - 1 : 1;
}

static void freeze(few_net *net, const few_net_base *base) {
    for (size_t i = 1; i < inherited_end(base); i++) {
        few_layer *layer = &net->layers[i];
        if (i <= base->frozen || base->keeps_statistics) layer->traits.mixes_samples = false;
        for (int slot = 0; i <= base->frozen && slot < FEW_SLOTS; slot++)
            layer->parameters[slot].group = FEW_GROUP_STATISTICS;
    }
}

static few_status outline(const few_net_base *base, const few_settings *settings,
                          few_input_form input, size_t classes, few_net **out, few_error *err) {
    *out = NULL;
    const few_shape s = input.shape;
    const double volume = (double)s.height * (double)s.width * (double)s.channels;
    if (volume < 1 || volume > FEW_MAX_VOLUME || (input.sparse && few_area(s) != 1))
        return few_fail(err, FEW_ERR_DATA, "a sample must have 1 to %d values, not %zu x %zu x %zu",
                        FEW_MAX_VOLUME, s.height, s.width, s.channels);
    if (classes < 2) return few_fail(err, FEW_ERR_DATA, "a classifier needs at least two classes");
    few_net *net = calloc(1, sizeof *net);
    if (!net) return few_no_memory(err);
    *net = (few_net){.input = input, .classes = classes};
    few_status status = few_net_describe(net, base->net, settings, err);
    if (status == FEW_OK) freeze(net, base);
    if (status == FEW_OK) status = place_parameters(net, err);
    if (status == FEW_OK)
        *out = net;
    else
        few_net_free(net);
    return status;
}

few_status few_net_outline(const few_settings *settings, few_input_form input, size_t classes,
                           few_net **out, few_error *err) {
    return outline(&(few_net_base){0}, settings, input, classes, out, err);
}

static void inherit(few_net *net, const few_net *base, size_t layer) {
    for (int slot = 0; slot < FEW_SLOTS; slot++) {
        const few_parameter *from = &base->layers[layer].parameters[slot];
        memcpy(net->weights + net->layers[layer].parameters[slot].offset,
               base->weights + from->offset, from->count * sizeof(float));
    }
}

static few_status initialise(few_net *net, const few_net_base *base, uint64_t seed,
                             few_error *err) {
    FEW_NEW(&net->arena, net->weights, few_stored_count(net), err);
    // Streams are numbered by the layers with weights, so a change of norm or dropout keeps them.
    size_t weighted = 0;
    for (size_t i = 1; i < net->layer_count; i++) {
        const few_layer *layer = &net->layers[i];
        few_random stream = few_random_stream(seed, "weights", 0, weighted);
        if (i < inherited_end(base))
            inherit(net, base->net, i);
        else if (layer->type->initialise)
            layer->type->initialise(layer, &stream, net->weights);
        weighted += layer->parameters[FEW_WEIGHTS].rank > 0;
    }
    return FEW_OK;
}

static few_status create(const few_net_base *base, const few_settings *settings,
                         few_input_form input, size_t classes, uint64_t seed, few_net **out,
                         few_error *err) {
    FEW_TRY(outline(base, settings, input, classes, out, err));
    const few_status status = initialise(*out, base, seed, err);
    if (status == FEW_OK) return FEW_OK;
    few_net_free(*out);
    *out = NULL;
    return status;
}

few_status few_net_new(const few_settings *settings, few_input_form input, size_t classes,
                       uint64_t seed, few_net **out, few_error *err) {
    return create(&(few_net_base){0}, settings, input, classes, seed, out, err);
}

few_status few_net_extend(const few_net_base *base, const few_settings *settings, size_t classes,
                          uint64_t seed, few_net **out, few_error *err) {
    return create(base, settings, base->net->input, classes, seed, out, err);
}

void few_net_free(few_net *net) {
    if (net) few_arena_release(&net->arena);
    free(net);
}

few_status few_net_accepts(const few_net *net, few_input_form form, few_error *err) {
    const few_shape own = net->input.shape, given = form.shape;
    if (few_same_shape(own, given) && form.sparse == net->input.sparse) return FEW_OK;
    return few_fail(err, FEW_ERR_DATA,
                    "the network reads %zu x %zu x %zu %s values, not %zu x %zu x %zu", own.height,
                    own.width, own.channels, net->input.sparse ? "sparse" : "dense", given.height,
                    given.width, given.channels);
}

few_input_form few_net_input(const few_net *net) { return net->input; }
size_t few_net_classes(const few_net *net) { return net->classes; }
size_t few_net_turns(const few_net *net) { return net->turns; }
size_t few_net_width(const few_net *net) { return few_head(net)->in.channels; }

size_t few_net_parameter_count(const few_net *net) {
    size_t count = 0;
    for (size_t i = 1; i < net->layer_count; i++)
        for (int slot = 0; slot < FEW_SLOTS; slot++)
            if (net->layers[i].parameters[slot].group != FEW_GROUP_STATISTICS)
                count += net->layers[i].parameters[slot].count;
    return count;
}

float *few_net_values(few_net *net, size_t *count) {
    if (count) *count = few_trained_count(net);
    return net->weights;
}

size_t few_net_offset(const few_net *net, size_t layer, bool bias) {
    return net->layers[layer].parameters[bias ? FEW_BIAS : FEW_WEIGHTS].offset;
}
