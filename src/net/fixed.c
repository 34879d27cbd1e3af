#include "net/fixed.h"

static const char origin[] = "it is built by --solve, and cannot be trained";

few_status few_fixed_shape(few_layer *layer, few_fixed_sizes sizes, bool complete, few_error *err) {
    if (!complete || sizes.inputs == FEW_NOT_GIVEN || sizes.outputs == FEW_NOT_GIVEN)
        return few_fail(err, FEW_ERR_ARG, "%s", origin);
    layer->in = (few_shape){1, 1, few_volume(layer->in)};
    layer->out = (few_shape){1, 1, layer->in.channels + sizes.outputs};
    if (sizes.inputs <= layer->in.channels) return FEW_OK;
    return few_fail(err, FEW_ERR_ARG, "reads %zu values, but its input has %zu", sizes.inputs,
                    layer->in.channels);
}

few_status few_fixed_plan(const few_layer *layer, few_pass_context *context, float **scores,
                          few_error *err) {
    if (context->training) return few_fail(err, FEW_ERR_ARG, "%s: %s", layer->type->name, origin);
    const size_t outputs = layer->out.channels - layer->in.channels;
    FEW_DEVICE_NEW(&context->pool, *scores, context->batch * outputs, err);
    return FEW_OK;
}

void few_fixed_append(const few_layer *layer, const few_pass *pass, const float *scores) {
    const size_t batch = pass->context->batch, in = layer->in.channels, out = layer->out.channels;
    FEW_RUN(pass, copy_columns, batch, in, pass->x[0].x, in, pass->y, out);
    FEW_RUN(pass, copy_columns, batch, out - in, scores, out - in, pass->y + in, out);
}
