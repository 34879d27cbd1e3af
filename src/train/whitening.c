#include "train/whitening.h"

#include <math.h>

#include "base/linalg.h"

enum { MAX_PATCH = 2048, MEASURED_SAMPLES = 64 };

typedef struct {
    double floor;
} config;

const few_option few_whitening_options[] = {
    FEW_STRENGTH("whiten", config, floor, "0.01", 1e6,
                 "Train the first convolution on whitened patches, with this added to each of "
                 "their variances"),
    {0}};

// Leaves the sum of p p' over `*count` patches in `matrix`.
static few_status sum_patches(const few_whitening *w, few_feeder *feeder, few_plan *plan,
                              few_pool *scratch, size_t *count, few_error *err) {
    const few_window window = few_window_of(w->layer, 1);
    const size_t side = few_patch_size(&window), area = few_area(window.out);
    float *rows = NULL;
    FEW_DEVICE_NEW(scratch, rows, area * side, err);
    for (size_t step = 0, samples = 0; samples < MEASURED_SAMPLES; step++) {
        few_feeder_load(feeder, plan, step);
        for (size_t i = 0; i < plan->context.batch; i++, samples++, *count += area) {
            FEW_DO(w->device, unfold, &window, few_plain(plan->input + i * few_volume(window.in)),
                   false, rows);
            FEW_DO(w->device, gemm,
                   &(few_product){side, side, area, rows, rows, w->matrix, .a_transposed = true,
                                  .keep = true});
        }
    }
    return FEW_OK;
}

static few_status invert_root(const few_whitening *w, size_t side, size_t count, double floor,
                              few_arena *scratch, few_error *err) {
    float *stored = NULL;
    double *vectors = NULL, *values = NULL, *workspace = NULL, *root = NULL;
    FEW_NEW(scratch, stored, side * side, err);
    FEW_NEW(scratch, vectors, side * side, err);
    FEW_NEW(scratch, root, side * side, err);
    FEW_NEW(scratch, values, side, err);
    FEW_NEW(scratch, workspace, few_eigen_workspace(side), err);
    FEW_DO(w->device, download, stored, w->matrix, side * side * sizeof *stored);
    for (size_t i = 0; i < side * side; i++) vectors[i] = stored[i] / (double)count;
    if (!few_eigen(side, vectors, values, workspace))
        return few_fail(err, FEW_ERR_NUMERIC, "the images' patches cannot be whitened");
    for (size_t i = 0; i < side; i++) {
        const double factor = pow(fmax(values[i], 0) + floor, -0.25);
        for (size_t j = 0; j < side; j++) vectors[i * side + j] *= factor;
    }
    few_matmul(true, false, side, side, side, 1, vectors, vectors, 0, root);
    for (size_t i = 0; i < side * side; i++) stored[i] = (float)root[i];
    FEW_DO(w->device, upload, w->matrix, stored, side * side * sizeof *stored);
    return FEW_OK;
}

few_status few_whitening_start(few_whitening *w, const few_settings *settings, few_feeder *feeder,
                               few_plan *plan, few_error *err) {
    config chosen = {0};
    FEW_TRY(few_options_read(few_whitening_options, settings, &chosen, err));
    if (chosen.floor == 0) return FEW_OK;
    const few_layer *layer = &plan->net->layers[1];
    const few_parameter *weights = &layer->parameters[FEW_WEIGHTS];
    const size_t side = weights->count / layer->out.channels;
    if (layer->type != &few_layer_conv || weights->group != FEW_GROUP_WEIGHTS || !plan->input ||
        side > MAX_PATCH)
        return few_setting_locate(
            few_fail(err, FEW_ERR_ARG,
                     "whiten needs a trained convolution first, on patches of up to %d values",
                     MAX_PATCH),
            few_settings_find(settings, "whiten"), err);
    few_pool *pool = &plan->context.pool, scratch = {.device = pool->device};
    *w = (few_whitening){layer, pool->device};
    FEW_DEVICE_NEW(pool, w->matrix, side * side, err);
    FEW_DEVICE_NEW(pool, w->spare, weights->count, err);
    size_t count = 0;
    const size_t largest = plan->context.batch; // Others still have to size their memory by it.
    few_status status = sum_patches(w, feeder, plan, &scratch, &count, err);
    if (status == FEW_OK) status = invert_root(w, side, count, chosen.floor, &scratch.host, err);
    few_pool_release(&scratch);
    plan->context.batch = largest;
    if (status == FEW_OK) few_whiten(w, plan->context.weights);
    return status;
}

void few_whiten(const few_whitening *w, float *parameters) {
    if (!w->layer) return;
    float *own = few_parameter_in(parameters, w->layer, FEW_WEIGHTS);
    const size_t count = w->layer->parameters[FEW_WEIGHTS].count, outputs = w->layer->out.channels;
    FEW_DO(w->device, gemm,
           &(few_product){count / outputs, outputs, count / outputs, w->matrix, own, w->spare});
    FEW_DO(w->device, axpby, count, 1, w->spare, 0, own);
}
