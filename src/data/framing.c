#include "data/framing.h"

#include <string.h>

#include "data/values.h"

enum { QUAD = 4, BAND = 4 }; // Rows go a band at a time, so that their sums overlap in time.
typedef float quad __attribute__((vector_size(QUAD * sizeof(float)), aligned(4), may_alias));

#define FRAMING_FORMAT "{si si sb sb}"

json_t *few_framing_write(few_framing f) {
    return json_pack(FRAMING_FORMAT, "side", (int)f.side, "resized", (int)f.resized, "cubic",
                     f.cubic, "rounds", f.rounds);
}

bool few_framing_read(const json_t *stored, few_framing *framing) {
    int side = 0, resized = 0, cubic = 0, rounds = 0;
    if (json_unpack((json_t *)stored, FRAMING_FORMAT, "side", &side, "resized", &resized, "cubic",
                    &cubic, "rounds", &rounds) != 0)
        return false;
    *framing = (few_framing){(size_t)side, (size_t)resized, cubic, rounds};
    return side > 0 && side <= FEW_MAX_IMAGE_SIDE &&
           (!resized || (resized >= side && resized <= 2 * side));
}

static size_t source_stride(const few_framer *f) { return f->from.width * f->from.channels + QUAD; }
static size_t narrow_stride(const few_framer *f) { return f->to.width * f->to.channels + QUAD; }

static few_status plan_axis(few_framing f, size_t length, size_t shorter, few_arena *arena,
                            few_taps **out, few_error *err) {
    const size_t whole = f.resized ? f.resized * length / shorter : f.side, margin = whole - f.side;
    const size_t first = margin / 2 + (f.rounds && margin % 4 == 3);
    return few_make_taps((few_resizing){length, whole, first, f.side, f.cubic}, arena, out, err);
}

few_status few_framer_init(few_framer *framer, few_framing framing, few_shape from,
                           few_arena *arena, few_error *err) {
    *framer = (few_framer){from, {framing.side, framing.side, from.channels}};
    if (framing.resized <= framing.side && few_same_shape(from, framer->to)) return FEW_OK;
    const size_t shorter = few_min(from.height, from.width);
    FEW_NEW(arena, framer->source, BAND * source_stride(framer), err);
    FEW_NEW(arena, framer->narrow, BAND * narrow_stride(framer), err);
    FEW_NEW(arena, framer->sums, few_volume(framer->to), err);
    FEW_TRY(plan_axis(framing, from.height, shorter, arena, &framer->rows, err));
    return plan_axis(framing, from.width, shorter, arena, &framer->columns, err);
}

// Each store may run into the next pixel, which is written after it.
static void resize_band(const few_framer *f) {
    const size_t channels = f->from.channels, in = source_stride(f), out = narrow_stride(f);
    for (size_t x = 0; x < f->to.width; x++) {
        const few_taps taps = f->columns[x];
        for (size_t c = 0; c < channels; c += QUAD) {
            const float *from = f->source + taps.first * channels + c;
            quad sums[BAND] = {0};
            for (size_t k = 0; k < taps.count; k++, from += channels) {
#pragma GCC unroll 8
                for (size_t r = 0; r < BAND; r++)
                    sums[r] += taps.weights[k] * *(const quad *)(from + r * in);
            }
#pragma GCC unroll 8
            for (size_t r = 0; r < BAND; r++)
                *(quad *)(f->narrow + r * out + x * channels + c) = sums[r];
        }
    }
}

// Whole types are rounded and clipped after each of the two passes.
static void settle(float *values, size_t count, few_dtype type) {
    const float top = type == FEW_U8 ? UINT8_MAX : UINT16_MAX;
    if (type == FEW_F32) return;
#pragma omp simd
    for (size_t i = 0; i < count; i++) {
        const float whole = (float)(int32_t)(values[i] + 0.5F), low = whole > 0 ? whole : 0;
        values[i] = low < top ? low : top;
    }
}

static void store(const float *values, size_t count, few_dtype type, void *out) {
    if (type == FEW_U8) {
#pragma omp simd
        for (size_t i = 0; i < count; i++) ((uint8_t *)out)[i] = (uint8_t)values[i];
    } else {
        for (size_t i = 0; i < count; i++) few_set_value(out, type, i, values[i]);
    }
}

// Adds the band that starts at row `first` of the image to row `y` of the result.
static void add_band(const few_framer *f, size_t first, size_t y) {
    const few_taps taps = f->rows[y];
    const size_t length = f->to.width * f->to.channels, stride = narrow_stride(f);
    float w[BAND];
    for (size_t r = 0; r < BAND; r++)
        w[r] = first + r - taps.first < taps.count ? taps.weights[first + r - taps.first] : 0;
    const float *a = f->narrow, *b = a + stride, *c = b + stride, *d = c + stride;
    float *sums = f->sums + y * length;
#pragma omp simd
    for (size_t i = 0; i < length; i++)
        sums[i] += (w[0] * a[i] + w[1] * b[i]) + (w[2] * c[i] + w[3] * d[i]);
}

// Each row of the image is resized once, and added to the rows of the result that it reaches.
void few_frame(const few_framer *f, const void *image, few_dtype type, void *out) {
    const size_t volume = few_volume(f->to), side = f->to.height;
    if (!f->rows) {
        memcpy(out, image, volume * few_dtype_size(type));
        return;
    }
    const size_t length = f->from.width * f->from.channels;
    memset(f->sums, 0, volume * sizeof *f->sums);
    for (size_t first = f->rows[0].first, open = 0; open < side; first += BAND) {
        for (size_t r = 0; r < BAND; r++)
            few_values_to_floats(image, type, few_min(first + r, f->from.height - 1) * length,
                                 length, f->source + r * source_stride(f));
        resize_band(f);
        settle(f->narrow, BAND * narrow_stride(f), type);
        for (size_t y = open; y < side && f->rows[y].first < first + BAND; y++)
            add_band(f, first, y);
        while (open < side && f->rows[open].first + f->rows[open].count <= first + BAND) open++;
    }
    settle(f->sums, volume, type);
    store(f->sums, volume, type, out);
}
