#include "kernels/cpu/simd/blocks.h"

#include "kernels/cpu/simd/multiply.h"

enum { HALF = BLOCK / 2 };

typedef int32_t pair __attribute__((may_alias));
typedef int32_t pair_vec __attribute__((vector_size(sizeof(vec)), aligned(4), may_alias));

FEW_INLINE ivec load_pairs(const int16_t *block, size_t step, size_t output) {
    const size_t lane = output % FEW_STRIP;
    return *(const pair_vec *)((const pair *)block + (output - lane) * HALF + step * FEW_STRIP +
                               lane);
}

// Asks for one share of the next block, which comes from main memory in a large model.
FEW_INLINE void fetch_share(const block_product *p, size_t share, size_t lines) {
    const size_t end = few_min((share + 1) * lines, BLOCK * HALF / LINE);
    for (size_t line = share * lines; line < end; line++)
        __builtin_prefetch((const pair *)p->next + line * LINE);
}

// ---- In floats: the weights are widened, a panel at a time

static void keep_floats(const float *x, size_t stride, size_t rows, float *to) {
    for (size_t i = 0; i < rows; i++) memcpy(to + i * BLOCK, x + i * stride, BLOCK * sizeof *x);
}

static void multiply_floats(block_product p) {
    _Alignas(64) float wide[BLOCK * PANEL];
    uint32_t rows[BLOCK_ROWS], steps[BLOCK];
    multiplication part = {.m = p.rows,
                           .n = PANEL,
                           .k = BLOCK,
                           .a = p.inputs,
                           .a_rows = ramp(rows, p.rows, BLOCK),
                           .a_steps = ramp(steps, BLOCK, 1),
                           .b = wide,
                           .b_step = PANEL,
                           .c_rows = rows,
                           .keep = true};
    for (size_t i = 0; p.bias && i < p.rows; i++)
        memcpy(p.sums + i * BLOCK, p.bias, BLOCK * sizeof *p.bias);
    for (size_t column = 0; column < BLOCK; column += PANEL) {
        for (size_t step = 0; step < HALF; step++)
            for (size_t j = 0; j < PANEL; j += LANES) {
                const ivec both = load_pairs(p.weights, step, column + j);
                const vec scale = load(p.scales + column + j);
                store(wide + step * PANEL + j, to_floats((ivec)((uvec)both << 16) >> 16) * scale);
                store(wide + (HALF + step) * PANEL + j, to_floats(both >> 16) * scale);
            }
        fetch_share(&p, column / PANEL, PANEL * HALF / LINE);
        part.c = p.sums + column;
        SIMD(multiply)(&part);
    }
}

// ---- In integers: the inputs are rounded

#if defined(FEW_PAIRS)

// The inputs are [BLOCK_ROWS][HALF] pairs of integers, and then a scale for each row.
static void keep_pairs(const float *x, size_t stride, size_t rows, float *to) {
    for (size_t first = 0; first < rows; first += LANES) {
        const size_t count = lanes_at(first, rows);
        vec squares[LANES];
        FEW_UNROLL for (size_t i = 0; i < LANES; i++) {
            const float *row = x + (first + few_min(i, count - 1)) * stride;
            squares[i] = splat(1e-30f);
            FEW_UNROLL for (size_t j = 0; j < BLOCK; j += LANES) {
                squares[i] += load(row + j) * load(row + j);
            }
        }
        FEW_UNROLL for (size_t left = LANES / 2; left > 0; left /= 2) {
            FEW_UNROLL for (size_t i = 0; i < left; i++) {
                squares[i] = pair_sums(squares[2 * i], squares[2 * i + 1]);
            }
        }
        const vec scales = root(squares[0]) * (1.0f / FEW_INPUT_LENGTH);
        float factors[LANES];
        store(to + BLOCK_ROWS * HALF + first, scales);
        store(factors, 1 / scales);
        for (size_t i = 0; i < count; i++) {
            const float *row = x + (first + i) * stride;
            FEW_UNROLL for (size_t j = 0; j < HALF; j += LANES) {
                const uvec low = (uvec)(load(row + j) * factors[i] + ROUNDER);
                const uvec high = (uvec)(load(row + HALF + j) * factors[i] + ROUNDER);
                store(to + (first + i) * HALF + j, (vec)((low & 0xffff) | high << 16));
            }
        }
    }
}

// `rows` and `fused` are constants, so that the sums stay in registers.
FEW_INLINE void multiply_tile(const block_product *p, size_t row, size_t column, size_t rows,
                              bool fused) {
    const pair *inputs = (const pair *)p->inputs + row * HALF;
    const int16_t *strips = p->weights + column * BLOCK;
    ivec sum[TILE_ROWS][TILE_VECS];
    FEW_UNROLL for (size_t i = 0; i < rows; i++) {
        FEW_UNROLL for (size_t j = 0; j < TILE_VECS; j++) { sum[i][j] = (ivec){0}; }
    }
    for (size_t step = 0; step < HALF; step++) {
        ivec weights[TILE_VECS];
        FEW_UNROLL for (size_t j = 0; j < TILE_VECS; j++) {
            weights[j] = load_pairs(strips, step, j * LANES);
        }
        FEW_UNROLL for (size_t i = 0; i < rows; i++) {
            const ivec input = inputs[i * HALF + step] + (ivec){0};
            FEW_UNROLL for (size_t j = 0; j < TILE_VECS; j++) {
                sum[i][j] = add_products(sum[i][j], input, weights[j], fused);
            }
        }
    }
    const float *row_scales = p->inputs + BLOCK_ROWS * HALF + row, *scales = p->scales + column;
    float *to = p->sums + row * BLOCK + column;
    const float *from = p->bias ? p->bias + column : to;
    const size_t from_step = p->bias ? 0 : BLOCK;
    FEW_UNROLL for (size_t i = 0; i < rows; i++, to += BLOCK, from += from_step) {
        const float row_scale = row_scales[i];
        FEW_UNROLL for (size_t j = 0; j < TILE_VECS; j++) {
            const vec scale = row_scale * load(scales + j * LANES);
            store(to + j * LANES, to_floats(sum[i][j]) * scale + load(from + j * LANES));
        }
    }
}

FEW_INLINE void multiply_bands(const block_product *p, bool fused) {
    const size_t bands = few_ceil_div(p->rows, TILE_ROWS);
    const size_t lines = few_ceil_div(BLOCK * HALF / LINE, bands);
    for (size_t band = 0, row = 0; band < bands; band++, row += TILE_ROWS) {
        fetch_share(p, band, lines);
        for (size_t column = 0; column < BLOCK; column += PANEL) {
            switch (p->rows - row) {
            case 1: multiply_tile(p, row, column, 1, fused); break;
            case 2: multiply_tile(p, row, column, 2, fused); break;
            case 3: multiply_tile(p, row, column, 3, fused); break;
            case 4: multiply_tile(p, row, column, 4, fused); break;
            case 5: multiply_tile(p, row, column, 5, fused); break;
            default: multiply_tile(p, row, column, TILE_ROWS, fused);
            }
        }
    }
}

static void multiply_pairs(block_product p) {
    if (can_fuse_products())
        multiply_bands(&p, true);
    else
        multiply_bands(&p, false);
}

#endif

block_method SIMD(block_method)(__attribute__((unused)) bool unrounded) {
#if defined(FEW_PAIRS)
    if (!unrounded)
        return (block_method){keep_pairs, multiply_pairs, (size_t)BLOCK_ROWS * (HALF + 1)};
#endif
    return (block_method){keep_floats, multiply_floats, (size_t)BLOCK_ROWS * BLOCK};
}
