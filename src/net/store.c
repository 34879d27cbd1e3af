// A network in a container: one section, and a tensor "<name>.<layer>.<parameter>" for each.
#include <string.h>

#include "net/fixed.h"

typedef struct {
    char text[128];
} tensor_name;

static tensor_name name_of(const char *net, const few_layer *layer, int slot) {
    static const char *const slots[FEW_SLOTS] = {"weights", "bias", "gain", "running"};
    tensor_name name;
    few_format(name.text, sizeof name.text, "%s.%zu.%s", net, layer->index, slots[slot]);
    return name;
}

few_status few_net_save(const few_net *net, const char *name, few_container *container,
                        few_error *err) {
    const few_shape s = net->input.shape;
    const char *plain = few_head(net)->out.channels == 1 ? "logistic" : "softmax";
    const char *head = net->turns > 1 ? "turns" : plain;
    json_t *section =
        json_pack("{s:[III], s:b, s:I, s:s, s:s}", "input", (json_int_t)s.height,
                  (json_int_t)s.width, (json_int_t)s.channels, "sparse", net->input.sparse,
                  "classes", (json_int_t)net->classes, "head", head, "network", net->description);
    if (section && !few_head(net)->parameters[FEW_BIAS].rank &&
        json_object_set_new(section, "head_bias", json_false()) != 0) {
        json_decref(section);
        return few_no_memory(err);
    }
    FEW_TRY(few_container_put_section(container, name, section, err));
    for (const few_layer *layer = net->layers; layer <= few_head(net); layer++)
        for (int slot = 0; slot < FEW_SLOTS; slot++) {
            const few_parameter *p = &layer->parameters[slot];
            if (!p->rank) continue;
            FEW_TRY(few_container_put_tensor(container, name_of(name, layer, slot).text, FEW_F32,
                                             p->rank, p->dims, net->weights + p->offset, err));
        }
    return FEW_OK;
}

static few_status outline(json_t *section, few_settings *settings, few_net **out, few_error *err) {
    json_int_t height = 0, width = 0, channels = 0, classes = 0;
    int sparse = 0, head_bias = 1;
    const char *head = NULL, *network = NULL;
    if (json_unpack(section, "{s:[III!], s:b, s:I, s:s, s?b, s:s!}", "input", &height, &width,
                    &channels, "sparse", &sparse, "classes", &classes, "head", &head, "head_bias",
                    &head_bias, "network", &network) != 0)
        return few_fail(err, FEW_ERR_DATA, "its description is damaged or from a newer fewfit");
    FEW_TRY(few_settings_set(settings, "network", network, err));
    FEW_TRY(few_settings_set(settings, "head", head, err));
    FEW_TRY(few_settings_set(settings, "head-bias", head_bias ? "true" : "false", err));
    const few_input_form input = {{(size_t)height, (size_t)width, (size_t)channels}, sparse};
    const few_status status = few_net_outline(settings, input, (size_t)classes, out, err);
    return status == FEW_ERR_ARG ? FEW_ERR_DATA : status;
}

// Only checks the tensors while the network has no weights.
static few_status read_tensors(const few_container *container, const char *name, few_net *net,
                               few_error *err) {
    for (const few_layer *layer = net->layers; layer <= few_head(net); layer++)
        for (int slot = 0; slot < FEW_SLOTS; slot++) {
            const few_parameter *p = &layer->parameters[slot];
            if (!p->rank) continue;
            const void *data = NULL;
            FEW_TRY(few_container_tensor(container, name_of(name, layer, slot).text, FEW_F32,
                                         p->count, &data, err));
            if (net->weights) memcpy(net->weights + p->offset, data, p->count * sizeof(float));
        }
    return FEW_OK;
}

static few_status read_weights(const few_container *container, const char *name, few_net *net,
                               few_error *err) {
    FEW_TRY(read_tensors(container, name, net, err));
    FEW_NEW(&net->arena, net->weights, few_stored_count(net), err);
    FEW_TRY(read_tensors(container, name, net, err));
    if (!few_all_finite(net->weights, few_stored_count(net)))
        return few_fail(err, FEW_ERR_DATA, "a weight is not finite");
    size_t depth = 0;
    for (const few_layer *layer = net->layers; layer < few_head(net); layer++)
        if (layer->type == &few_layer_forest)
            FEW_TRY(few_forest_check(layer, net->weights, &depth, err));
    return FEW_OK;
}

few_status few_net_load(const few_container *container, const char *name, few_net **out,
                        few_error *err) {
    *out = NULL;
    json_t *section = NULL;
    FEW_TRY(few_container_section(container, name, &section, err));
    few_settings settings = {0};
    few_net *net = NULL;
    few_status status = outline(section, &settings, &net, err);
    few_arena_release(&settings.arena);
    if (status == FEW_OK) status = read_weights(container, name, net, err);
    if (status == FEW_OK)
        *out = net;
    else
        few_net_free(net);
    return few_locate(status, err, "network '%s'", name);
}
