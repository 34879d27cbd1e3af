// A transformer's memory, and its part of the model file.
#include <stdlib.h>
#include <string.h>

#include "kernels/tables.h"
#include "net/transformer/parts.h"

static size_t take(size_t *used, size_t count) {
    const size_t place = *used;
    *used += few_round_up(count, FEW_BLOCK);
    return place;
}

static few_matrix_place take_matrix(few_transformer *t, size_t inputs, size_t outputs) {
    const size_t scales = few_blocks(inputs) * few_blocks(outputs) * FEW_BLOCK;
    few_matrix_place m = {inputs, outputs, take(&t->integer_count, scales * FEW_BLOCK)};
    m.scales = take(&t->float_count, scales);
    m.bias = take(&t->float_count, outputs);
    return m;
}

// The order is part of the model format.
static void lay_out(few_transformer *t) {
    const few_architecture *is = &t->is;
    for (few_layer_place *l = t->layers; l < t->layers + is->layers; l++) {
        l->qkv = take_matrix(t, is->width, 3 * is->width);
        l->mix = take_matrix(t, is->width, is->width);
        l->up = take_matrix(t, is->width, is->hidden);
        l->down = take_matrix(t, is->hidden, is->width);
        for (size_t i = 0; i < 2; i++) l->norms[i] = take(&t->float_count, 2 * is->width);
    }
    t->norm = take(&t->float_count, 2 * is->width);
    t->positions = take(&t->float_count, is->tokens * is->width);
    t->filters = take(&t->float_count, is->width * few_patch_values(is));
    t->words = take(&t->integer_count, is->vocabulary * few_blocks(is->width) * FEW_BLOCK);
    t->word_scales = take(&t->float_count, is->vocabulary * few_blocks(is->width));
}

few_transformer *few_transformer_new(const few_architecture *is) {
    few_transformer *t = calloc(1, sizeof *t);
    if (!t) return NULL;
    t->is = *is;
    lay_out(t);
    // Host memory as the CPU's kernels like it, since they read these arrays in place.
    t->integers = few_reference_allocate(NULL, t->integer_count * sizeof *t->integers);
    t->floats = few_reference_allocate(NULL, t->float_count * sizeof *t->floats);
    if (t->integers && t->floats) return t;
    few_transformer_free(t);
    return NULL;
}

void few_transformer_free(few_transformer *transformer) {
    if (!transformer) return;
    few_reference_release(NULL, transformer->integers);
    few_reference_release(NULL, transformer->floats);
    free(transformer);
}

few_transformer_form few_transformer_form_of(const few_transformer *transformer) {
    return few_architecture_form(&transformer->is);
}

#define SECTION "transformer"
#define INTEGERS "transformer.integers"
#define FLOATS "transformer.floats"

few_status few_transformer_save(const few_transformer *t, few_container *container,
                                few_error *err) {
    const few_architecture *is = &t->is;
    json_t *section = json_pack(
        "{sI sI sI sI sI sI sI s[III] sf sb sb sb}", "layers", (json_int_t)is->layers, "width",
        (json_int_t)is->width, "heads", (json_int_t)is->heads, "hidden", (json_int_t)is->hidden,
        "tokens", (json_int_t)is->tokens, "vocabulary", (json_int_t)is->vocabulary, "patch",
        (json_int_t)is->patch, "image", (json_int_t)is->image.height, (json_int_t)is->image.width,
        (json_int_t)is->image.channels, "epsilon", is->epsilon, "pools_first", is->pools_first,
        "pools_mean", is->pools_mean, "unit_length", is->unit_length);
    FEW_TRY(few_container_put_section(container, SECTION, section, err));
    FEW_TRY(few_container_put_tensor(container, INTEGERS, FEW_U16, 1, &t->integer_count,
                                     t->integers, err));
    return few_container_put_tensor(container, FLOATS, FEW_F32, 1, &t->float_count, t->floats, err);
}

static few_status read_section(json_t *section, few_architecture *is, few_error *err) {
    json_int_t n[10];
    int first = 0, mean = 0, unit = 0;
    double epsilon = 0;
    if (json_unpack(section, "{sI sI sI sI sI sI sI s[III!] sF sb sb sb!}", "layers", &n[0],
                    "width", &n[1], "heads", &n[2], "hidden", &n[3], "tokens", &n[4], "vocabulary",
                    &n[5], "patch", &n[6], "image", &n[7], &n[8], &n[9], "epsilon", &epsilon,
                    "pools_first", &first, "pools_mean", &mean, "unit_length", &unit) != 0)
        return few_fail(err, FEW_ERR_DATA, "section '" SECTION "' is not as expected");
    *is = (few_architecture){n[0],    n[1],  n[2], n[3], n[4], n[5], n[6], {n[7], n[8], n[9]},
                             epsilon, first, mean, unit};
    return few_architecture_settle(is, err);
}

few_status few_transformer_load(const few_container *container, few_transformer **out,
                                few_error *err) {
    *out = NULL;
    json_t *section = NULL;
    few_transformer sized = {0};
    const void *integers = NULL, *floats = NULL;
    FEW_TRY(few_container_section(container, SECTION, &section, err));
    FEW_TRY(read_section(section, &sized.is, err));
    lay_out(&sized);
    FEW_TRY(
        few_container_tensor(container, INTEGERS, FEW_U16, sized.integer_count, &integers, err));
    FEW_TRY(few_container_tensor(container, FLOATS, FEW_F32, sized.float_count, &floats, err));
    few_transformer *t = few_transformer_new(&sized.is);
    if (!t) return few_no_memory(err);
    memcpy(t->integers, integers, t->integer_count * sizeof *t->integers);
    memcpy(t->floats, floats, t->float_count * sizeof *t->floats);
    if (few_all_finite(t->floats, t->float_count)) {
        *out = t;
        return FEW_OK;
    }
    few_transformer_free(t);
    return few_fail(err, FEW_ERR_DATA, "a weight of the transformer is not finite");
}
