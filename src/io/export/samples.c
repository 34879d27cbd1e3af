// Inputs, with fewfit's own outputs for them, by which users check an export where it runs.
#include <math.h>

#include "base/random.h"
#include "data/table.h"
#include "data/values.h"
#include "io/export/export.h"

// Waves with noise: neither symmetric nor alike in their channels, so a wrong order shows.
static few_status make_up_images(const few_program_inputs *in, few_random *stream, few_dataset *d,
                                 few_error *err) {
    d->shape = in->image;
    d->type = in->depth;
    d->values =
        few_arena_array(&d->arena, d->count * few_volume(d->shape), few_dtype_size(d->type));
    if (!d->values) return few_no_memory(err);
    const size_t area = few_area(d->shape), width = d->shape.width, channels = d->shape.channels;
    for (size_t plane = 0; plane < d->count * channels; plane++) {
        const double down = few_random_between(stream, -9, 9) / (double)d->shape.height;
        const double across = few_random_between(stream, -9, 9) / (double)width;
        for (size_t i = 0; i < area; i++) {
            const size_t y = i / width, x = i % width;
            const double tone = 0.4 + 0.3 * sin(down * (double)y + across * (double)x) +
                                0.2 * few_random_uniform(stream);
            few_set_value(d->values, d->type,
                          (plane / channels * area + i) * channels + plane % channels,
                          (float)(in->range[0] + tone * ((double)in->range[1] - in->range[0])));
        }
    }
    return FEW_OK;
}

// The last row has missing cells.
static few_status make_up_rows(const few_program_inputs *in, few_random *stream, few_dataset *d,
                               few_error *err) {
    const size_t columns = in->number_count + in->category_count;
    float *cells = NULL;
    FEW_NEW(&d->arena, cells, d->count * columns, err);
    FEW_NEW(&d->arena, d->table, 1, err);
    FEW_NEW(&d->arena, d->table->columns, columns, err);
    d->shape = few_row_of(columns);
    d->type = FEW_F32;
    d->values = cells;
    for (size_t c = 0, numbers = 0; c < columns; numbers += !in->is_category[c++]) {
        const few_category_column *own = in->is_category[c] ? &in->categories[c - numbers] : NULL;
        if (own) d->table->columns[c] = (few_column){own->name, true, own->spellings};
        for (size_t r = 0; r < d->count; r++) {
            float *cell = &cells[r * columns + c];
            if ((r == d->count - 1 && c % 3 == 0) || (own && !own->count))
                *cell = NAN;
            else if (own)
                *cell = (float)few_random_below(stream, own->count);
            else if (in->scales[numbers] == 0)
                *cell = in->centres[numbers];
            else
                *cell = (float)(in->centres[numbers] +
                                few_random_between(stream, -1, 1) / in->scales[numbers]);
        }
    }
    return FEW_OK;
}

few_status few_export_make_up(const few_program *program, few_dataset **out, few_error *err) {
    static const char *const texts[FEW_EXPORT_SAMPLES] = {
        "What is this, and how good is it?", "It was not the best of the 12 that we tried.",
        "Gr\u00fc\u00dfe, CAF\u00c9! \u041f\u0440\u0438\u0432\u0435\u0442 \u4f60\u597d"};
    const few_program_inputs *in = &program->inputs;
    few_random stream = few_random_stream(0, "export", 0, 0);
    const few_kind kind = in->gram_count ? FEW_TEXTS : in->is_category ? FEW_TABLE : FEW_IMAGES;
    few_dataset *d = *out = few_dataset_new(kind);
    if (!d) return few_no_memory(err);
    d->count = FEW_EXPORT_SAMPLES;
    if (kind == FEW_IMAGES) return make_up_images(in, &stream, d, err);
    if (kind == FEW_TABLE) return make_up_rows(in, &stream, d, err);
    d->texts = few_arena_copy(&d->arena, texts, sizeof texts);
    return d->texts ? FEW_OK : few_no_memory(err);
}

// ---- As JSON

// Appends an empty array, and returns it. After a failure it is NULL, to which nothing appends.
static json_t *nest(json_t *array) {
    json_t *inner = json_array();
    return json_array_append_new(array, inner) == 0 ? inner : NULL;
}

static json_t *member(json_t *object, const char *key) {
    if (!json_object_get(object, key)) json_object_set_new(object, key, json_array());
    return json_object_get(object, key);
}

// As the network gets it, which for a backbone is after framing.
static few_status add_image(const few_encoder *encoder, few_dataset *d, size_t row, json_t *image,
                            few_error *err) {
    few_inputs shown;
    FEW_TRY(few_encoder_show(encoder, d, (few_rows){&row, 1}, &d->arena, &shown, err));
    const few_shape shape = shown.form.shape;
    for (size_t y = 0, at = 0; y < shape.height; y++) {
        json_t *line = nest(image);
        for (size_t x = 0; x < shape.width; x++) {
            json_t *pixel = nest(line);
            for (size_t c = 0; c < shape.channels; c++) {
                const float v = few_value_at(shown.values, shown.type, at++);
                FEW_TRY(few_json_append(
                    pixel, shown.type == FEW_F32 ? json_real(v) : json_integer((json_int_t)v),
                    err));
            }
        }
    }
    return FEW_OK;
}

static few_status add_cells(const few_program_inputs *in, const few_dataset *d, size_t row,
                            json_t *inputs, few_error *err) {
    json_t *numbers = in->number_count ? nest(member(inputs, "numbers")) : NULL;
    json_t *categories = in->category_count ? nest(member(inputs, "categories")) : NULL;
    for (size_t c = 0; c < d->shape.channels; c++) {
        const float cell = few_table_row(d, row)[c];
        const few_column *column = few_categorical(d, c);
        if (!column) {
            FEW_TRY(few_json_append(numbers, few_json_number(cell), err));
            continue;
        }
        const char *name = isfinite(cell) ? column->categories.names[(size_t)cell] : "";
        FEW_TRY(few_json_append(categories, few_json_text(name), err));
    }
    return FEW_OK;
}

static few_status add_inputs(const few_program *p, few_dataset *d, size_t row, json_t *inputs,
                             few_error *err) {
    if (d->kind == FEW_IMAGES)
        return add_image(p->model->encoder, d, row, nest(member(inputs, "image")), err);
    if (d->kind != FEW_TEXTS) return add_cells(&p->inputs, d, row, inputs, err);
    return few_json_append(member(inputs, "text"), few_json_text(d->texts[row * (1 + d->variants)]),
                           err);
}

static few_status add_outputs(const few_predictions *all, size_t i, size_t classes, json_t *outputs,
                              few_error *err) {
    const float *own = all->probabilities + i * classes;
    if (isnan(own[0])) return few_fail(err, FEW_ERR_NUMERIC, "the network overflows on a sample");
    json_t *probabilities = nest(member(outputs, "probabilities"));
    json_t *set = nest(member(outputs, "set"));
    for (size_t c = 0; c < classes; c++) {
        FEW_TRY(few_json_append(probabilities, json_real(own[c]), err));
        FEW_TRY(few_json_append(set, json_boolean(all->sets[i * classes + c]), err));
    }
    const size_t label = few_most_probable(own, classes);
    FEW_TRY(few_json_append(member(outputs, "label"), json_integer((json_int_t)label), err));
    return few_json_append(member(outputs, "status"), json_integer(all->advice[i]), err);
}

few_status few_export_samples(const few_program *program, few_scorer *scorer, few_dataset *dataset,
                              json_t *samples, few_error *err) {
    size_t index[FEW_EXPORT_SAMPLES], count = 0;
    for (size_t row = 0; dataset && row < dataset->count && count < FEW_EXPORT_SAMPLES; row++)
        if (!dataset->faults || !dataset->faults[row]) index[count++] = row;
    if (!count) return few_fail(err, FEW_ERR_DATA, "none of its first samples is readable");
    few_predictions all;
    FEW_TRY(few_scorer_decide(scorer, dataset, (few_rows){index, count}, NULL, &dataset->arena,
                              &all, err));
    FEW_TRY(few_json_merge(samples, json_pack("{s{} s{}}", "inputs", "outputs"), err));
    for (size_t i = 0; i < count; i++) {
        FEW_TRY(add_inputs(program, dataset, index[i], json_object_get(samples, "inputs"), err));
        FEW_TRY(add_outputs(&all, i, program->rules->classes, json_object_get(samples, "outputs"),
                            err));
    }
    return FEW_OK;
}
