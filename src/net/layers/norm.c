// Batch, layer, instance and group normalisation, each with a gain and a bias per channel.
#include "net/layer.h"

enum { BATCH, LAYER, INSTANCE, GROUP };

typedef struct {
    int kind;
    size_t groups;
} config;

static const few_option options[] = {
    FEW_CHOICE("kind", config, kind, "batch", "batch|layer|instance|group",
               "What to normalise over; the network's `norm` setting by default"),
    FEW_SIZE("groups", config, groups, NULL, 1, 65536,
             "For group norm; by default the most, up to 8, that divide the channels"),
    {0}};

typedef struct {
    few_affine affine; // First, for the planner.
    double *moments;
} state;

static bool over_batch(const few_layer *layer) { return layer->traits.is_affine; }

size_t few_norm_group(const few_layer *layer) {
    const config *c = layer->config;
    const size_t channels = layer->in.channels;
    if (c->kind != GROUP) return c->kind == LAYER ? channels : 1;
    if (c->groups != FEW_NOT_GIVEN) return channels / c->groups;
    size_t groups = few_min(8, few_max(few_volume(layer->in) / 4, 1));
    while (channels % groups) groups--;
    return channels / groups;
}

static few_status shape(few_layer *layer, few_error *err) {
    const config *c = layer->config;
    const size_t channels = layer->in.channels;
    if (c->kind == GROUP && c->groups != FEW_NOT_GIVEN && channels % c->groups)
        return few_fail(err, FEW_ERR_ARG, "%zu groups do not divide %zu channels", c->groups,
                        channels);
    if (c->kind != BATCH && few_area(layer->in) * few_norm_group(layer) < 2)
        return few_fail(err, FEW_ERR_ARG,
                        "this kind would normalise each value of a 1 x 1 x %zu input by itself",
                        channels);
    const bool batch = c->kind == BATCH;
    layer->traits = (few_traits){.is_affine = batch, .mixes_samples = batch, .is_curved = true};
    layer->parameters[FEW_GAIN] = layer->parameters[FEW_BIAS] =
        (few_parameter){FEW_GROUP_NORM, 1, {channels}};
    if (batch)
        layer->parameters[FEW_RUNNING] = (few_parameter){FEW_GROUP_STATISTICS, 2, {2, channels}};
    return FEW_OK;
}

static void initialise(const few_layer *layer, __attribute__((unused)) few_random *stream,
                       float *weights) {
    const size_t channels = layer->in.channels;
    float *gain = few_parameter_in(weights, layer, FEW_GAIN);
    float *running = few_parameter_in(weights, layer, FEW_RUNNING);
    for (size_t c = 0; c < channels; c++) gain[c] = 1;
    for (size_t c = 0; running && c < channels; c++) running[channels + c] = 1;
}

static few_status plan(const few_layer *layer, few_pass_context *context, void **out,
                       few_error *err) {
    const size_t count = (over_batch(layer) ? 1 : context->batch) * layer->in.channels;
    state *s = NULL;
    FEW_NEW(&context->pool.host, s, 1, err);
    FEW_DEVICE_NEW(&context->pool, s->moments, 2 * count, err);
    FEW_DEVICE_NEW(&context->pool, s->affine.sums, 6 * count, err);
    FEW_DEVICE_NEW(&context->pool, s->affine.scale, 8 * count, err);
    s->affine.gradient_sums = s->affine.sums + 2 * count;
    s->affine.shift = s->affine.scale + count;
    s->affine.abc = s->affine.shift + count;
    *out = s;
    return FEW_OK;
}

static few_norm norm_of(const few_layer *layer, const few_pass *pass) {
    const few_extent samples = {pass->context->batch, few_area(layer->in), layer->in.channels};
    return (few_norm){over_batch(layer) ? few_output_extent(layer, pass) : samples,
                      few_norm_group(layer), few_value_of(layer, pass, FEW_GAIN),
                      few_value_of(layer, pass, FEW_BIAS), ((const state *)pass->state)->moments};
}

// A pretrained layer may keep its statistics in training too.
static bool uses_stored(const few_layer *layer, const few_pass *pass) {
    return over_batch(layer) && !(pass->context->training && layer->traits.mixes_samples);
}

static void prepare(const few_layer *layer, const few_pass *pass) {
    const few_affine *affine = pass->state;
    const few_norm norm = norm_of(layer, pass);
    if (uses_stored(layer, pass))
        FEW_RUN(pass, norm_scale_stored, &norm, few_value_of(layer, pass, FEW_RUNNING),
                affine->scale, affine->shift);
}

static void forward(const few_layer *layer, const few_pass *pass) {
    const few_affine *affine = pass->state;
    const few_norm norm = norm_of(layer, pass);
    const float *x = pass->x[0].x;
    if (!uses_stored(layer, pass)) {
        if (!pass->has_sums) FEW_RUN(pass, sums, norm.extent, x, x, affine->sums);
        FEW_RUN(pass, norm_scale, &norm, affine->sums, few_value_of(layer, pass, FEW_RUNNING),
                pass->context->momentum, affine->scale, affine->shift);
    }
    if (pass->y)
        FEW_RUN(pass, apply, norm.extent, (few_view){x, affine->scale, affine->shift, 1}, pass->y);
}

static void backward(const few_layer *layer, const few_pass *pass) {
    const few_affine *affine = pass->state;
    const few_norm norm = norm_of(layer, pass);
    const float *x = pass->x[0].x, *dy = pass->dy.g;
    if (!pass->has_gradient_sums) FEW_RUN(pass, sums, norm.extent, dy, x, affine->gradient_sums);
    FEW_RUN(pass, norm_backward, &norm, affine->gradient_sums,
            few_gradient_of(layer, pass, FEW_GAIN), few_gradient_of(layer, pass, FEW_BIAS),
            affine->abc);
    if (uses_stored(layer, pass)) // Only the first term is left: no mean depends on x.
        FEW_RUN(pass, zero, affine->abc + layer->in.channels,
                2 * layer->in.channels * sizeof(float));
    if (pass->dx[0].dx)
        FEW_RUN(pass, blend, norm.extent, few_blend_of(dy, x, affine->abc, norm.extent), false,
                pass->dx[0].dx);
}

// The layer is linear in x, and its tangent has no mean to lose.
static void stored_tangent(const few_layer *layer, const few_pass *pass) {
    const few_affine *affine = pass->state;
    const few_norm norm = norm_of(layer, pass);
    const float *t = pass->tx[0];
    FEW_RUN(pass, blend, norm.extent, few_blend_of(t, t, affine->abc, norm.extent), false,
            pass->ty);
    FEW_RUN(pass, sums, norm.extent, pass->dy.g, t, affine->sums);
    FEW_RUN(pass, zero, affine->sums, layer->in.channels * sizeof(double));
    FEW_RUN(pass, norm_backward, &norm, affine->sums, few_gradient_of(layer, pass, FEW_GAIN),
            few_gradient_of(layer, pass, FEW_BIAS), affine->abc);
}

static void measured_tangent(const few_layer *layer, const few_pass *pass) {
    const few_affine *affine = pass->state;
    const few_norm norm = norm_of(layer, pass);
    const few_extent e = norm.extent;
    const size_t count = e.segments * e.channels;
    const float *x = pass->x[0].x, *t = pass->tx[0], *probe = pass->dy.g;
    FEW_RUN(pass, sums, e, t, x, affine->sums);
    FEW_RUN(pass, sums, e, probe, x, affine->sums + 2 * count);
    FEW_RUN(pass, sums, e, probe, t, affine->sums + 4 * count);
    FEW_RUN(pass, norm_tangent, &norm, affine->sums, affine->abc);
    FEW_RUN(pass, blend, e, few_blend_of(t, x, affine->abc, e), false, pass->ty);
    FEW_RUN(pass, norm_curvature, &norm, affine->sums, few_gradient_of(layer, pass, FEW_GAIN),
            affine->abc);
    FEW_RUN(pass, blend, e, few_blend_of(probe, x, affine->abc, e), true, pass->extra);
    FEW_RUN(pass, blend, e, few_blend_of(t, x, affine->abc + 3 * count, e), true, pass->extra);
}

static void tangent(const few_layer *layer, const few_pass *pass) {
    (uses_stored(layer, pass) ? stored_tangent : measured_tangent)(layer, pass);
}

const few_layer_type few_layer_norm = {.name = "norm",
                                       .options = options,
                                       .config_size = sizeof(config),
                                       .shape = shape,
                                       .forward = forward,
                                       .backward = backward,
                                       .tangent = tangent,
                                       .initialise = initialise,
                                       .plan = plan,
                                       .prepare = prepare};
