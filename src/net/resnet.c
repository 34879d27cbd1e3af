#include "net/resnet.h"

#include <math.h>
#include <string.h>

#include "net/graph.h"

static bool is_listed(const char *word, const char *const *list) {
    while (*list && strcmp(word, *list) != 0) list++;
    return *list;
}

// The weights tell depths and widths, but not strides, pools or kinds of norm.
few_status few_resnet_check(const json_t *config, few_error *err) {
    static const char *const plain[] = {
        "resnet18",  "resnet26",  "resnet34",        "resnet50",         "resnet101",
        "resnet152", "resnet200", "wide_resnet50_2", "wide_resnet101_2", NULL};
    static const char *const harmless[] = {
        "layers",      "channels",       "base_width", "drop_rate",   "drop_path_rate",
        "num_classes", "zero_init_last", "in_chans",   "global_pool", NULL};
    const char *name = json_string_value(json_object_get(config, "architecture"));
    if (!name || !is_listed(name, plain))
        return few_fail(err, FEW_ERR_DATA,
                        "the architecture '%s' is not supported; of timm's models fewfit runs the "
                        "plain ResNets, such as resnet18 and resnet50",
                        name ? name : "");
    json_t *arguments = json_object_get(config, "model_args"), *unused = NULL;
    const char *key = NULL, *pool = json_string_value(json_object_get(arguments, "global_pool"));
    json_object_foreach(arguments, key, unused) {
        if (!is_listed(key, harmless))
            return few_fail(err, FEW_ERR_DATA, "%s with the argument '%s' is not supported", name,
                            key);
    }
    if (pool && strcmp(pool, "avg") != 0)
        return few_fail(err, FEW_ERR_DATA, "%s with the pool '%s' is not supported", name, pool);
    return FEW_OK;
}

// A convolution and its batch norm, by their names in the file.
typedef struct {
    char conv[64], norm[64];
} unit;

typedef struct {
    const few_container *weights;
    few_buffer description;
    few_buffer units; // In the order of the layers.
} importer;

static const size_t *filter_shape(const importer *m, const char *conv) {
    char name[96];
    size_t rank = 0;
    few_format(name, sizeof name, "%s.weight", conv);
    const size_t *dims = few_container_shape(m->weights, name, &rank);
    return rank == 4 ? dims : NULL;
}

// False if the file has no such unit.
static bool describe_unit(importer *m, const char *block, const char *conv, const char *norm,
                          size_t stride) {
    unit u;
    few_format(u.conv, sizeof u.conv, "%s%s", block, conv);
    few_format(u.norm, sizeof u.norm, "%s%s", block, norm);
    const size_t *dims = filter_shape(m, u.conv);
    if (!dims) return false;
    few_buffer_append(&m->units, &u, sizeof u);
    few_buffer_format(&m->description, "{conv: {channels: %zu, size: %zu, stride: %zu}}, norm, ",
                      dims[0], dims[2], stride);
    return true;
}

// Either kind of block strides in its first 3 x 3 convolution.
static bool describe_block(importer *m, size_t stage, size_t index) {
    char block[32], first[48];
    few_format(block, sizeof block, "layer%zu.%zu.", stage, index);
    few_format(first, sizeof first, "%sconv1", block);
    const size_t *dims = filter_shape(m, first), stride = stage > 1 && index == 0 ? 2 : 1;
    if (!dims) return false;
    const bool bottleneck = dims[2] == 1;
    few_buffer_format(&m->description, "{residual: {body: [");
    describe_unit(m, block, "conv1", "bn1", bottleneck ? 1 : stride);
    few_buffer_format(&m->description, "relu, ");
    describe_unit(m, block, "conv2", "bn2", bottleneck ? stride : 1);
    if (bottleneck) few_buffer_format(&m->description, "relu, ");
    describe_unit(m, block, "conv3", "bn3", 1);
    few_buffer_format(&m->description, "], shortcut: [");
    describe_unit(m, block, "downsample.0", "downsample.1", stride);
    few_buffer_format(&m->description, "]}}, relu, ");
    return true;
}

static few_status describe(importer *m, few_error *err) {
    few_buffer_format(&m->description, "[");
    bool whole = describe_unit(m, "", "conv1", "bn1", 2);
    few_buffer_format(&m->description, "relu, {max-pool: {size: 3, stride: 2, pad: 1}}, ");
    for (size_t stage = 1; stage <= FEW_RESNET_STAGES; stage++) {
        size_t blocks = 0;
        while (describe_block(m, stage, blocks)) blocks++;
        whole &= blocks > 0;
    }
    few_buffer_format(&m->description, "global-mean]");
    if (!whole) return few_fail(err, FEW_ERR_DATA, "its tensors are not those of a timm ResNet");
    FEW_TRY(few_buffer_status(&m->units, err));
    return few_buffer_status(&m->description, err);
}

static few_status find(const importer *m, const char *module, const char *part, size_t count,
                       const float **out, few_error *err) {
    char name[96];
    few_format(name, sizeof name, "%s.%s", module, part);
    FEW_TRY(few_container_tensor(m->weights, name, FEW_F32, count, (const void **)out, err));
    if (few_all_finite(*out, count)) return FEW_OK;
    return few_fail(err, FEW_ERR_DATA, "tensor '%s' is not finite", name);
}

// From [outputs][inputs][taps] to [taps][inputs][outputs], a cache line of outputs at a time.
static few_status copy_filter(const importer *m, const unit *u, const few_layer *layer,
                              float *weights, few_error *err) {
    const size_t ins = layer->in.channels, outs = layer->out.channels;
    const size_t taps = layer->down.size * layer->across.size;
    const float *from = NULL;
    FEW_TRY(find(m, u->conv, "weight", taps * ins * outs, &from, err));
    float *to = few_parameter_in(weights, layer, FEW_WEIGHTS);
    for (size_t first = 0; first < outs; first += 16)
        for (size_t i = 0; i < ins; i++)
            for (size_t t = 0; t < taps; t++)
                for (size_t o = first; o < few_min(first + 16, outs); o++)
                    to[(t * ins + i) * outs + o] = from[(o * ins + i) * taps + t];
    return FEW_OK;
}

static few_status copy_norm(const importer *m, const unit *u, const few_layer *layer,
                            float *weights, few_error *err) {
    static const char *const parts[] = {"weight", "bias", "running_mean", "running_var"};
    const size_t channels = layer->in.channels;
    const few_parameter *own = layer->parameters;
    const size_t places[] = {own[FEW_GAIN].offset, own[FEW_BIAS].offset, own[FEW_RUNNING].offset,
                             own[FEW_RUNNING].offset + channels};
    for (size_t i = 0; i < FEW_COUNT(parts); i++) {
        const float *from = NULL;
        FEW_TRY(find(m, u->norm, parts[i], channels, &from, err));
        memcpy(weights + places[i], from, channels * sizeof *from);
    }
    return FEW_OK;
}

static few_status build(importer *m, size_t side, few_settings *settings, few_net **out,
                        few_error *err) {
    FEW_TRY(describe(m, err));
    FEW_TRY(few_settings_set(settings, "network", m->description.data, err));
    FEW_TRY(few_net_outline(settings, (few_input_form){{side, side, 3}}, 2, out, err));
    few_net *net = *out;
    FEW_NEW(&net->arena, net->weights, few_stored_count(net), err);
    const unit *u = (const unit *)m->units.data;
    for (const few_layer *layer = net->layers; layer < few_head(net); layer++) {
        if (layer->type != &few_layer_conv) continue;
        FEW_TRY(copy_filter(m, u, layer, net->weights, err));
        FEW_TRY(copy_norm(m, u++, layer + 1, net->weights, err));
    }
    return FEW_OK;
}

few_status few_resnet_import(const few_container *weights, size_t side, few_net **out,
                             few_error *err) {
    importer m = {weights};
    few_settings settings = {0};
    *out = NULL;
    const few_status status = build(&m, side, &settings, out, err);
    few_arena_release(&settings.arena);
    few_buffer_release(&m.description);
    few_buffer_release(&m.units);
    if (status == FEW_OK) return FEW_OK;
    few_net_free(*out);
    *out = NULL;
    return status == FEW_ERR_ARG ? FEW_ERR_DATA : status;
}

static void level(const few_layer *conv, float *weights) {
    const double wanted = 0.25; // As in timm's ImageNet weights.
    const size_t count = conv->parameters[FEW_WEIGHTS].count, channels = conv->out.channels;
    float *filter = few_parameter_in(weights, conv, FEW_WEIGHTS);
    float *gain = few_parameter_in(weights, conv + 1, FEW_GAIN);
    float *mean = few_parameter_in(weights, conv + 1, FEW_RUNNING), *variance = mean + channels;
    double squares = 0;
#pragma omp simd reduction(+ : squares)
    for (size_t i = 0; i < count; i++) squares += filter[i] * filter[i];
    const float factor = (float)(wanted / fmax(sqrt(squares / (double)count), 1e-4));
#pragma omp simd
    for (size_t i = 0; i < count; i++) filter[i] *= factor;
    for (size_t c = 0; c < channels; c++) {
        const double before = variance[c] + FEW_NORM_EPSILON;
        mean[c] *= factor;
        variance[c] *= factor * factor;
        gain[c] *= (float)sqrt((variance[c] + FEW_NORM_EPSILON) / before) / factor;
    }
}

void few_resnet_level(few_net *net, size_t layers) {
    for (const few_layer *layer = net->layers; layer < net->layers + layers; layer++)
        if (layer->type == &few_layer_conv && few_is_trained(layer, FEW_WEIGHTS))
            level(layer, net->weights);
}

// A block starts with a convolution, and the stages after the first with a block that strides.
size_t few_resnet_stage_end(const few_net *net, size_t stage) {
    size_t reached = 0, block_input = 0;
    for (const few_layer *layer = net->layers + 2; layer < few_head(net); layer++) {
        if (layer->type == &few_layer_max_pool || layer[-1].type == &few_layer_residual)
            block_input = layer->index;
        if (layer->type == &few_layer_max_pool && reached++ == stage) return block_input;
        const bool strides = layer->type == &few_layer_conv && layer->down.stride > 1;
        if (strides && layer->down.size > 1 && reached++ == stage) return block_input;
    }
    return block_input;
}
