// Scores from a sample's similarity to stored rows.
#include "net/fixed.h"

typedef few_kernel_config config;

static const few_option options[] = {
    FEW_FIXED_OPTIONS(config),
    FEW_SIZE("rows", config, rows, NULL, 1, 65536, "Stored rows"),
    FEW_NUMBER("softness", config, softness, "1", 0.01, 1000, "From Laplace's to a Gaussian"),
    {0}};

typedef struct {
    float *scaled, *squares, *stored_squares, *similarities, *transposed, *scores;
} buffers;

static few_status shape(few_layer *layer, few_error *err) {
    const config *c = layer->config;
    few_parameter *p = layer->parameters;
    p[FEW_GAIN] = p[FEW_BIAS] = (few_parameter){FEW_GROUP_STATISTICS, 1, {c->sizes.inputs}};
    p[FEW_RUNNING] = (few_parameter){FEW_GROUP_STATISTICS, 2, {c->rows, c->sizes.inputs}};
    p[FEW_WEIGHTS] = (few_parameter){FEW_GROUP_STATISTICS, 2, {c->rows, c->sizes.outputs}};
    return few_fixed_shape(layer, c->sizes, c->rows != FEW_NOT_GIVEN, err);
}

static few_status plan(const few_layer *layer, few_pass_context *context, void **state,
                       few_error *err) {
    const config *c = layer->config;
    buffers *b = NULL;
    FEW_NEW(&context->pool.host, b, 1, err);
    FEW_TRY(few_fixed_plan(layer, context, &b->scores, err));
    FEW_DEVICE_NEW(&context->pool, b->scaled, context->batch * c->sizes.inputs, err);
    FEW_DEVICE_NEW(&context->pool, b->squares, context->batch, err);
    FEW_DEVICE_NEW(&context->pool, b->stored_squares, c->rows, err);
    FEW_DEVICE_NEW(&context->pool, b->similarities, context->batch * c->rows, err);
    FEW_DEVICE_NEW(&context->pool, b->transposed, c->sizes.outputs * c->rows, err);
    *state = b;
    return FEW_OK;
}

static void prepare(const few_layer *layer, const few_pass *pass) {
    const config *c = layer->config;
    const buffers *b = pass->state;
    FEW_RUN(pass, row_squares, c->rows, c->sizes.inputs, few_value_of(layer, pass, FEW_RUNNING),
            b->stored_squares);
    for (size_t k = 0; k < c->sizes.outputs; k++)
        FEW_RUN(pass, copy_columns, c->rows, 1, few_value_of(layer, pass, FEW_WEIGHTS) + k,
                c->sizes.outputs, b->transposed + k * c->rows, 1);
}

static void forward(const few_layer *layer, const few_pass *pass) {
    const config *c = layer->config;
    const buffers *b = pass->state;
    const size_t batch = pass->context->batch, inputs = c->sizes.inputs;
    const few_view scaled = {b->scaled, few_value_of(layer, pass, FEW_GAIN),
                             few_value_of(layer, pass, FEW_BIAS), 1};
    FEW_RUN(pass, copy_columns, batch, inputs, pass->x[0].x, layer->in.channels, b->scaled, inputs);
    FEW_RUN(pass, apply, (few_extent){1, batch, inputs}, scaled, b->scaled);
    FEW_RUN(pass, row_squares, batch, inputs, b->scaled, b->squares);
    FEW_RUN(pass, gemm,
            &(few_product){batch, c->rows, inputs, b->scaled,
                           few_value_of(layer, pass, FEW_RUNNING), b->similarities,
                           .b_transposed = true});
    FEW_RUN(pass, similarities, batch, c->rows, b->squares, b->stored_squares, 1,
            (float)c->softness, b->similarities, b->similarities);
    FEW_RUN(pass, precise_product, batch, c->sizes.outputs, c->rows, b->similarities, b->transposed,
            b->scores);
    few_fixed_append(layer, pass, b->scores);
}

const few_layer_type few_layer_kernel = {.name = "kernel",
                                         .options = options,
                                         .config_size = sizeof(config),
                                         .shape = shape,
                                         .forward = forward,
                                         .plan = plan,
                                         .prepare = prepare};
