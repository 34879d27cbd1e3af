// Products with 16-bit weights. A task takes some rows through one block of weights after another,
// so a block is read from memory once and then stays in the first cache.
#include "kernels/cpu/simd/multiply.h"

enum { BLOCK = FEW_BLOCK, HALF = BLOCK / 2, MAX_ROWS = 96 };

typedef int32_t pair __attribute__((may_alias));
typedef int32_t pair_vec __attribute__((vector_size(sizeof(vec)), aligned(4), may_alias));

/// One block of weights times a task's rows: sums[rows][BLOCK] = bias, or sums, + their product.
typedef struct {
    size_t rows;
    const float *inputs; ///< As keep_inputs() wrote them.
    const pair *weights, *next;
    const float *scales, *bias;
    float *sums;
} block_product;

FEW_INLINE ivec load_pairs(const pair *block, size_t step, size_t output) {
    const size_t lane = output % FEW_STRIP;
    return *(const pair_vec *)(block + (output - lane) * HALF + step * FEW_STRIP + lane);
}

// Asks for one share of the next block, which comes from main memory in a large model.
FEW_INLINE void fetch_share(const block_product *p, size_t share, size_t lines) {
    const size_t end = few_min((share + 1) * lines, BLOCK * HALF / LINE);
    for (size_t line = share * lines; line < end; line++) __builtin_prefetch(p->next + line * LINE);
}

#if defined(FEW_PAIRS)

// A block of inputs is [MAX_ROWS][HALF] pairs of integers, and then a scale for each row.
enum { INPUT_FLOATS = MAX_ROWS * (HALF + 1) };

static void keep_inputs(const float *x, size_t stride, size_t rows, float *to) {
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
        store(to + MAX_ROWS * HALF + first, scales);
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
    const pair *inputs = (const pair *)p->inputs + row * HALF, *strips = p->weights + column * HALF;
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
    const float *row_scales = p->inputs + MAX_ROWS * HALF + row, *scales = p->scales + column;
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

static void multiply_block(block_product p) {
    if (can_fuse_products())
        multiply_bands(&p, true);
    else
        multiply_bands(&p, false);
}

#else

// Floats multiply at least as fast here, so the inputs stay as they are and the weights are
// widened.
enum { INPUT_FLOATS = MAX_ROWS * BLOCK };

static void keep_inputs(const float *x, size_t stride, size_t rows, float *to) {
    for (size_t i = 0; i < rows; i++) memcpy(to + i * BLOCK, x + i * stride, BLOCK * sizeof *x);
}

static void multiply_block(block_product p) {
    _Alignas(64) float wide[BLOCK * PANEL];
    uint32_t rows[MAX_ROWS], steps[BLOCK];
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

#endif

// One block of a matrix's outputs, which starts at `output`.
static void multiply_outputs(const few_matrix *m, const float *inputs, size_t rows, size_t output,
                             float *sums) {
    for (size_t input = 0; input < m->inputs; input += BLOCK, inputs += INPUT_FLOATS) {
        const pair *weights =
            (const pair *)(m->weights + few_weight_place(m->inputs, input, output));
        const bool last = input + BLOCK >= m->inputs && output + BLOCK >= m->outputs;
        multiply_block(
            (block_product){.rows = rows,
                            .inputs = inputs,
                            .weights = weights,
                            .next = last ? weights : weights + BLOCK * HALF,
                            .scales = m->scales + few_scale_place(m->inputs, input, output),
                            .bias = input ? NULL : m->bias + output,
                            .sums = sums});
    }
}

// gelu(x) = max(x, 0) - |x| P(Z > |x|). The polynomial is a minimax fit to that probability's
// logarithm, and keeps falling for large |x|. The result is good to 1e-6.
FEW_INLINE vec gelu(vec x) {
    const vec t = (vec)((uvec)x & 0x7fffffff);
    const vec high = -0.0522095023f + t * (0.00722390538f + t * -0.00049161501f);
    const vec logarithm = -1 + t * (-1.15102275f + t * (-0.459531756f + t * high));
    return larger(x, splat(0)) - t * power_of_two(logarithm);
}

static void read_rows(const float *x, size_t width, size_t rows, float *spare, float *inputs) {
    for (size_t at = 0; at < width; at += BLOCK, inputs += INPUT_FLOATS) {
        if (at + BLOCK <= width) {
            keep_inputs(x + at, width, rows, inputs);
            continue;
        }
        memset(spare, 0, rows * BLOCK * sizeof *spare);
        for (size_t i = 0; i < rows; i++)
            memcpy(spare + i * BLOCK, x + i * width + at, (width - at) * sizeof *x);
        keep_inputs(spare, BLOCK, rows, inputs);
    }
}

FEW_INLINE void write_rows(const float *sums, size_t rows, size_t count, bool keep, float *y,
                           size_t stride) {
    for (size_t i = 0; i < rows; i++, sums += BLOCK, y += stride)
        FEW_UNROLL for (size_t j = 0; j < count; j += LANES) {
            const size_t n = lanes_at(j, count);
            store_some(y + j, n, keep ? load(sums + j) + load_some(y + j, n) : load(sums + j));
        }
}

typedef struct {
    const few_projection *p;
    size_t tasks, thread_floats;
    float *scratch;
} project_job;

static size_t thread_floats(size_t inputs, size_t hidden) {
    return MAX_ROWS * BLOCK + (few_blocks(inputs) + few_blocks(hidden)) * INPUT_FLOATS;
}

static void project_task(void *context, size_t index, int thread) {
    const project_job *job = context;
    const few_projection *p = job->p;
    const span bands = part_of(few_ceil_div(p->rows, TILE_ROWS), job->tasks, index);
    const size_t first = bands.first * TILE_ROWS;
    const size_t rows = few_min(bands.end * TILE_ROWS, p->rows) - first;
    float *sums = job->scratch + (size_t)thread * job->thread_floats;
    float *inputs = sums + MAX_ROWS * BLOCK;
    const few_matrix *m = &p->first;
    read_rows(p->x + first * m->inputs, m->inputs, rows, sums, inputs);
    if (p->second.outputs) {
        float *hidden = inputs + few_blocks(m->inputs) * INPUT_FLOATS;
        for (size_t output = 0; output < m->outputs; output += BLOCK) {
            multiply_outputs(m, inputs, rows, output, sums);
            for (float *row = sums; row < sums + rows * BLOCK; row += BLOCK)
                FEW_UNROLL for (size_t j = 0; j < BLOCK; j += LANES) {
                    store(row + j, gelu(load(row + j)));
                }
            keep_inputs(sums, BLOCK, rows, hidden + output / BLOCK * INPUT_FLOATS);
        }
        inputs = hidden;
        m = &p->second;
    }
    for (size_t output = 0; output < m->outputs; output += BLOCK) {
        float *y = p->y + first * m->outputs + output;
        multiply_outputs(m, inputs, rows, output, sums);
        if (output + BLOCK <= m->outputs)
            write_rows(sums, rows, BLOCK, p->keep, y, m->outputs);
        else
            write_rows(sums, rows, m->outputs - output, p->keep, y, m->outputs);
    }
}

bool SIMD(reserve_project)(few_device *device, size_t widest) {
    const size_t floats = (size_t)device->threads * thread_floats(widest, widest);
    return few_device_reserve(device, floats * sizeof(float));
}

void SIMD(project)(few_device *device, const few_projection *p) {
    // Each row is summed in the same order however the work is cut.
    const size_t threads = (size_t)device->threads, bands = few_ceil_div(p->rows, TILE_ROWS);
    project_job job = {p, few_min(few_round_up(few_ceil_div(p->rows, MAX_ROWS), threads), bands),
                       thread_floats(p->first.inputs, p->second.inputs), device->scratch.memory};
    SIMD(run)(device->crew, job.tasks, project_task, &job);
}
