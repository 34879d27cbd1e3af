#include "data/resample.h"

#include <math.h>
#include <string.h>

#include "data/values.h"

// The cubic is Keys's, with a = -1/2.
static double weight_at(double distance, bool cubic) {
    if (!cubic) return 1 - distance;
    if (distance < 1) return (1.5 * distance - 2.5) * distance * distance + 1;
    return ((2.5 - 0.5 * distance) * distance - 4) * distance + 2;
}

few_status few_make_taps(few_resizing r, few_arena *arena, few_taps **out, few_error *err) {
    const double step = (double)r.from / (double)r.to, unit = step > 1 ? step : 1;
    const double radius = r.cubic ? 2 * unit : unit;
    const size_t room = 2 * (size_t)radius + 3;
    float *weights = NULL;
    FEW_NEW(arena, weights, r.count * room, err);
    FEW_NEW(arena, *out, r.count, err);
    for (size_t i = 0; i < r.count; i++, weights += room) {
        const double centre = ((double)(r.first + i) + 0.5) * step;
        const size_t first = centre > radius ? (size_t)(centre - radius + 0.5) : 0;
        const size_t count = few_min((size_t)(centre + radius + 0.5), r.from) - first;
        float total = 0;
        for (size_t k = 0; k < count; k++)
            total += weights[k] =
                (float)weight_at(fabs((double)(first + k) + 0.5 - centre) / unit, r.cubic);
        for (size_t k = 0; k < count; k++) weights[k] /= total;
        (*out)[i] = (few_taps){first, count, weights};
    }
    return FEW_OK;
}

few_status few_resampler_init(few_resampler *resampler, few_shape from, size_t height, size_t width,
                              few_arena *arena, few_error *err) {
    *resampler = (few_resampler){from, {height, width, from.channels}};
    FEW_NEW(arena, resampler->source, from.width * from.channels, err);
    FEW_NEW(arena, resampler->blend, from.width * from.channels, err);
    FEW_NEW(arena, resampler->result, width * from.channels, err);
    FEW_TRY(few_make_taps((few_resizing){from.height, height, 0, height}, arena, &resampler->rows,
                          err));
    return few_make_taps((few_resizing){from.width, width, 0, width}, arena, &resampler->columns,
                         err);
}

// Four rows at a time, as most of the work is reading and writing the sum.
static size_t blend_bytes(const uint8_t *image, size_t length, few_taps rows, float *blend) {
    size_t k = 0;
    for (; k + 4 <= rows.count; k += 4) {
        const uint8_t *row = image + (rows.first + k) * length;
        const float a = rows.weights[k], b = rows.weights[k + 1], c = rows.weights[k + 2],
                    d = rows.weights[k + 3];
#pragma omp simd
        for (size_t i = 0; i < length; i++)
            blend[i] += (a * row[i] + b * row[length + i]) +
                        (c * row[2 * length + i] + d * row[3 * length + i]);
    }
    return k;
}

const float *few_resample_row(const few_resampler *resampler, const void *image, few_dtype type,
                              size_t y) {
    const size_t channels = resampler->from.channels, length = resampler->from.width * channels;
    const few_taps rows = resampler->rows[y];
    float *source = resampler->source, *blend = resampler->blend, *out = resampler->result;
    memset(blend, 0, length * sizeof *blend);
    for (size_t k = type == FEW_U8 ? blend_bytes(image, length, rows, blend) : 0; k < rows.count;
         k++) {
        few_values_to_floats(image, type, (rows.first + k) * length, length, source);
        const float weight = rows.weights[k];
#pragma omp simd
        for (size_t i = 0; i < length; i++) blend[i] += weight * source[i];
    }
    for (size_t x = 0; x < resampler->to.width; x++) {
        const few_taps columns = resampler->columns[x];
        for (size_t c = 0; c < channels; c++) {
            const float *first = blend + columns.first * channels + c;
            float value = 0;
            for (size_t k = 0; k < columns.count; k++)
                value += columns.weights[k] * first[k * channels];
            *out++ = value;
        }
    }
    return resampler->result;
}
