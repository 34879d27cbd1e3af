// Turns a published model's tensors into a transformer's: weights become 16-bit integers, layer
// scales join the weights' own scales, and position embeddings are fitted to the image.
#include <math.h>
#include <string.h>

#include "base/parallel.h"
#include "net/transformer/published.h"

enum { HALF = FEW_BLOCK / 2, WORDS_A_TASK = 4096 };

// Rounds up to a block of values to the finest scale that the products allow, and returns it.
static float round_block(const float *values, size_t count, int16_t out[FEW_BLOCK]) {
    float padded[FEW_BLOCK], squares = 0, peak = 0;
    if (count < FEW_BLOCK) {
        memset(padded, 0, sizeof padded);
        values = memcpy(padded, values, count * sizeof *values);
    }
#pragma omp simd reduction(+ : squares) reduction(max : peak)
    for (size_t i = 0; i < FEW_BLOCK; i++) {
        squares += values[i] * values[i];
        peak = fabsf(values[i]) > peak ? fabsf(values[i]) : peak;
    }
    if (!isfinite(squares) || squares < 1e-30f) {
        memset(out, 0, FEW_BLOCK * sizeof *out);
        return 0 * squares;
    }
    const float scale = fmaxf(sqrtf(squares) / FEW_WEIGHT_LENGTH, peak / INT16_MAX);
    const float factor = 1 / scale;
#pragma omp simd
    for (size_t i = 0; i < FEW_BLOCK; i++)
        out[i] = (int16_t)(values[i] * factor + copysignf(0.5f, values[i]));
    return scale;
}

// Fills `count` of the matrix's outputs, from `first` on.
static void put_outputs(few_transformer *t, few_matrix_place m, size_t first, size_t count,
                        few_published_pair from) {
    for (size_t j = 0; j < count; j++) {
        const float factor = from.factor ? from.factor[j] : 1, *row = from.weight + j * m.inputs;
        if (from.bias) t->floats[m.bias + first + j] = factor * from.bias[j];
        for (size_t i = 0; i < m.inputs; i += FEW_BLOCK) {
            int16_t rounded[FEW_BLOCK];
            t->floats[m.scales + few_scale_place(m.inputs, i, first + j)] =
                factor * round_block(row + i, m.inputs - i, rounded);
            int16_t *to = t->integers + m.weights + few_weight_place(m.inputs, i, first + j);
            for (size_t step = 0; step < HALF; step++, to += (size_t)2 * FEW_STRIP) {
                to[0] = rounded[step];
                to[1] = rounded[HALF + step];
            }
        }
    }
}

static void put_norm(few_transformer *t, size_t place, few_published_pair from) {
    memcpy(t->floats + place, from.weight, t->is.width * sizeof(float));
    memcpy(t->floats + place + t->is.width, from.bias, t->is.width * sizeof(float));
}

static void put_layer(few_transformer *t, const few_layer_place *to,
                      const few_published_layer *from) {
    const size_t width = t->is.width;
    for (size_t i = 0; i < 3; i++) put_outputs(t, to->qkv, i * width, width, from->qkv[i]);
    put_outputs(t, to->mix, 0, width, from->mix);
    put_outputs(t, to->up, 0, t->is.hidden, from->up);
    put_outputs(t, to->down, 0, width, from->down);
    for (size_t i = 0; i < 2; i++) put_norm(t, to->norms[i], from->norms[i]);
}

static void put_words(few_transformer *t, const float *words, size_t first) {
    const size_t width = t->is.width;
    for (size_t word = first; word < few_min(first + WORDS_A_TASK, t->is.vocabulary); word++)
        for (size_t i = 0, block = word * few_blocks(width); i < width; i += FEW_BLOCK, block++)
            t->floats[t->word_scales + block] = round_block(
                words + word * width + i, width - i, t->integers + t->words + block * FEW_BLOCK);
}

typedef struct {
    size_t places[4];
    float weights[4];
} taps;

// Bicubic interpolation as in PyTorch: Keys' kernel with a = -3/4, and no antialiasing.
static taps taps_at(size_t place, size_t count, size_t grid) {
    const double a = -0.75, centre = ((double)place + 0.5) * (double)grid / (double)count - 0.5;
    taps out;
    for (int i = 0; i < 4; i++) {
        const double source = floor(centre) - 1 + i, d = fabs(source - centre);
        out.places[i] = (size_t)fmin(fmax(source, 0), (double)grid - 1);
        out.weights[i] =
            (float)(d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : a * (((d - 5) * d + 8) * d - 4));
    }
    return out;
}

static void add_scaled(float *to, size_t count, float factor, const float *from) {
#pragma omp simd
    for (size_t i = 0; i < count; i++) to[i] += factor * from[i];
}

static void put_image_start(few_transformer *t, const few_published *from) {
    const size_t width = t->is.width, grid = from->grid;
    const size_t rows = t->is.image.height / t->is.patch, columns = t->is.image.width / t->is.patch;
    memcpy(t->floats + t->filters, from->patches.weight,
           width * few_patch_values(&t->is) * sizeof(float));
    // The bias goes with the positions, so that the class token can be a patch of zeros.
    float *to = t->floats + t->positions;
    add_scaled(to, width, 1, from->class_token);
    add_scaled(to, width, 1, from->positions);
    for (size_t patch = 0; patch < rows * columns; patch++) {
        const taps down = taps_at(patch / columns, rows, grid);
        const taps across = taps_at(patch % columns, columns, grid);
        to += width;
        for (size_t y = 0; y < 4; y++)
            for (size_t x = 0; x < 4; x++)
                add_scaled(to, width, down.weights[y] * across.weights[x],
                           from->positions +
                               (1 + down.places[y] * grid + across.places[x]) * width);
        add_scaled(to, width, 1, from->patches.bias);
    }
}

static void put_text_start(few_transformer *t, const few_published *from) {
    float *to = t->floats + t->positions;
    add_scaled(to, t->is.tokens * t->is.width, 1, from->positions);
    for (size_t i = 0; i < t->is.tokens; i++)
        add_scaled(to + i * t->is.width, t->is.width, 1, from->token_type);
}

typedef struct {
    few_transformer *to;
    few_published from;
} import_job;

static void import_task(void *context, size_t index, __attribute__((unused)) int thread) {
    const import_job *job = context;
    few_transformer *t = job->to;
    if (index < t->is.layers)
        put_layer(t, &t->layers[index], &job->from.layers[index]);
    else
        put_words(t, job->from.words, (index - t->is.layers) * WORDS_A_TASK);
}

few_status few_transformer_import(const few_transformer_source *source,
                                  const few_container *weights, int threads, few_transformer **out,
                                  few_error *err) {
    *out = NULL;
    few_architecture is;
    few_family family;
    import_job job;
    FEW_TRY(few_architecture_read(source, &is, &family, err));
    FEW_TRY(few_published_find(weights, source->config, &is, family, &job.from, err));
    few_transformer *t = job.to = few_transformer_new(&is);
    if (!t) return few_no_memory(err);
    few_parallel_for(threads, is.layers + few_ceil_div(is.vocabulary, WORDS_A_TASK), import_task,
                     &job);
    (is.patch ? put_image_start : put_text_start)(t, &job.from);
    put_norm(t, t->norm, job.from.norm);
    // A weight that is not finite has left a scale that is not.
    if (!few_all_finite(t->floats, t->float_count)) {
        few_transformer_free(t);
        return few_fail(err, FEW_ERR_DATA, "some weights are infinite or not numbers");
    }
    *out = t;
    return FEW_OK;
}
