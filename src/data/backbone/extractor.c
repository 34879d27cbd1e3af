#include "data/backbone/extractor.h"

#include <string.h>

#include "data/values.h"
#include "kernels/ops.h"

void few_lens_focus(few_lens *lens) {
    const few_backbone *b = lens->backbone;
    const double black = lens->range[0], span = lens->range[1] - black;
    for (size_t c = 0; b->kind == FEW_IMAGES && c < FEW_COLOURS; c++) {
        lens->scale[c] = (float)(1 / (span * b->deviation[c]));
        lens->shift[c] = (float)(-(black / span + b->mean[c]) / b->deviation[c]);
    }
}

few_status few_lens_accepts(const few_lens *lens, const few_dataset *dataset, few_error *err) {
    const size_t channels = dataset->shape.channels;
    if (dataset->kind != FEW_IMAGES) return FEW_OK;
    if (channels != 1 && channels != FEW_COLOURS)
        return few_fail(err, FEW_ERR_DATA, "%s reads grey or colour images, not %zu channels",
                        lens->backbone->name, channels);
    if (dataset->type == lens->type) return FEW_OK;
    return few_fail(err, FEW_ERR_DATA, "the model takes %s images, not %s ones",
                    few_depth_name(lens->type), few_depth_name(dataset->type));
}

// ---- Images

typedef struct {
    const few_dataset *dataset;
    few_rows rows;
    few_framer *framers; // One for each thread.
    char *out;
} showing;

static void show_one(void *context, size_t index, int thread) {
    const showing *s = context;
    const few_framer *framer = &s->framers[thread];
    const few_dtype type = s->dataset->type;
    const size_t size = few_dtype_size(type), area = few_area(framer->to);
    const char *images = s->dataset->values;
    char *out = s->out + index * area * FEW_COLOURS * size;
    few_frame(framer, images + s->rows.index[index] * few_volume(framer->from) * size, type, out);
    for (size_t i = area; framer->to.channels == 1 && i-- > 0;) {
        const float grey = few_value_at(out, type, i);
        for (size_t c = 0; c < FEW_COLOURS; c++)
            few_set_value(out, type, i * FEW_COLOURS + c, grey);
    }
}

few_status few_lens_show(const few_lens *lens, const few_dataset *dataset, few_rows rows,
                         int threads, few_arena *arena, few_inputs *out, few_error *err) {
    few_framing framing = lens->backbone->framing;
    if (json_object_get(dataset->schema, "framing")) framing.resized = 0; // The reader has cropped.
    const few_shape shape = {framing.side, framing.side, FEW_COLOURS};
    showing s = {dataset, rows};
    s.out = few_arena_array(arena, rows.count, few_volume(shape) * few_dtype_size(lens->type));
    if (!s.out) return few_no_memory(err);
    FEW_NEW(arena, s.framers, (size_t)threads, err);
    for (size_t t = 0; t < few_min((size_t)threads, rows.count); t++)
        FEW_TRY(few_framer_init(&s.framers[t], framing, dataset->shape, arena, err));
    few_parallel_for(threads, rows.count, show_one, &s);
    *out = (few_inputs){.form = {shape},
                        .count = rows.count,
                        .type = lens->type,
                        .values = s.out,
                        .scale = lens->scale,
                        .shift = lens->shift,
                        .black = lens->range[0],
                        .white = lens->range[1]};
    return FEW_OK;
}

static void draw(void *context, size_t index, __attribute__((unused)) int thread, float *pixels) {
    const few_inputs *images = context;
    const size_t volume = few_volume(images->form.shape);
    few_values_to_floats(images->values, images->type, index * volume, volume, pixels);
    for (size_t i = 0; i < volume; i += FEW_COLOURS)
        for (size_t c = 0; c < FEW_COLOURS; c++)
            pixels[i + c] = pixels[i + c] * images->scale[c] + images->shift[c];
}

static few_status extract_images(few_extractor *e, const few_lens *lens, const few_dataset *dataset,
                                 few_rows items, few_arena *scratch, float *features,
                                 few_error *err) {
    const few_backbone *b = lens->backbone;
    few_inputs images;
    FEW_TRY(few_lens_show(lens, dataset, items, e->device->threads, scratch, &images, err));
    if (b->transformer)
        return few_transformer_run_images(b->transformer, e->device, items.count, draw, &images,
                                          features, err);
    if (!e->predictor) FEW_TRY(few_predictor_new(e->device, b->resnet, &e->predictor, err));
    return few_predictor_run(e->predictor, &images, NULL, features, err);
}

// ---- Texts

static few_status extract_texts(few_extractor *e, const few_backbone *b, const few_dataset *dataset,
                                few_rows items, few_arena *scratch, float *features,
                                few_error *err) {
    const size_t most = few_transformer_form_of(b->transformer).max_tokens;
    uint32_t *tokens = NULL;
    size_t *starts = NULL;
    FEW_NEW(scratch, tokens, items.count * most, err);
    FEW_NEW(scratch, starts, items.count + 1, err);
    for (size_t i = 0; i < items.count; i++) {
        const char *text = dataset->texts[items.index[i]];
        starts[i + 1] = starts[i] + few_wordpiece_encode(b->wordpiece, text ? text : "", most,
                                                         tokens + starts[i]);
    }
    return few_transformer_run_texts(b->transformer, e->device, items.count, tokens, starts,
                                     features, err);
}

void few_extractor_release(few_extractor *extractor) {
    few_predictor_free(extractor->predictor);
    extractor->predictor = NULL;
}

size_t few_extractor_batch(const few_extractor *extractor, const few_backbone *backbone) {
    const size_t threads = (size_t)extractor->device->threads;
    if (backbone->kind == FEW_TEXTS) return 256 * threads;
    return backbone->resnet ? few_max(64, 8 * threads) : 8 * threads;
}

few_status few_extract(few_extractor *extractor, const few_lens *lens, const few_dataset *dataset,
                       few_rows items, float *features, few_error *err) {
    const few_backbone *b = lens->backbone;
    few_arena scratch = {0};
    const few_status status =
        b->kind == FEW_TEXTS
            ? extract_texts(extractor, b, dataset, items, &scratch, features, err)
            : extract_images(extractor, lens, dataset, items, &scratch, features, err);
    few_arena_release(&scratch);
    if (status != FEW_OK || few_all_finite(features, items.count * b->width)) return status;
    return few_fail(err, FEW_ERR_NUMERIC, "a sample is so extreme that %s overflows", b->name);
}
