// Products with 16-bit weights. A task takes some rows through one block of weights after another,
// so a block is read from memory once and then stays in the first cache.
#include "kernels/cpu/simd/blocks.h"

/// One task's rows.
typedef struct {
    block_method method;
    size_t rows;
    float *sums; ///< [rows][BLOCK]: the block of outputs that is being made.
} band;

static void multiply_outputs(const band *b, const few_matrix *m, const float *inputs,
                             size_t output) {
    for (size_t input = 0; input < m->inputs; input += BLOCK, inputs += b->method.input_floats) {
        const int16_t *weights = m->weights + few_weight_place(m->inputs, input, output);
        const bool last = input + BLOCK >= m->inputs && output + BLOCK >= m->outputs;
        b->method.multiply(
            (block_product){.rows = b->rows,
                            .inputs = inputs,
                            .weights = weights,
                            .next = last ? weights : weights + BLOCK * BLOCK,
                            .scales = m->scales + few_scale_place(m->inputs, input, output),
                            .bias = input ? NULL : m->bias + output,
                            .sums = b->sums});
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

static void read_rows(const band *b, const float *x, size_t width, float *inputs) {
    size_t at = 0;
    for (; at + BLOCK <= width; at += BLOCK, inputs += b->method.input_floats)
        b->method.keep_inputs(x + at, width, b->rows, inputs);
    if (at == width) return;
    memset(b->sums, 0, b->rows * BLOCK * sizeof *x);
    for (size_t i = 0; i < b->rows; i++)
        memcpy(b->sums + i * BLOCK, x + i * width + at, (width - at) * sizeof *x);
    b->method.keep_inputs(b->sums, BLOCK, b->rows, inputs);
}

// The hidden layer goes straight from the sums to the next product's inputs.
static void activate(const band *b, const few_matrix *m, const float *inputs, float *hidden) {
    for (size_t output = 0; output < m->outputs;
         output += BLOCK, hidden += b->method.input_floats) {
        multiply_outputs(b, m, inputs, output);
        for (float *row = b->sums, *end = row + b->rows * BLOCK; row < end; row += BLOCK) {
            FEW_UNROLL for (size_t j = 0; j < BLOCK; j += LANES) {
                store(row + j, gelu(load(row + j)));
            }
        }
        b->method.keep_inputs(b->sums, BLOCK, b->rows, hidden);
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
    size_t tasks;
    float *scratch;
} project_job;

static size_t thread_floats(size_t inputs, size_t hidden) {
    return (1 + few_blocks(inputs) + few_blocks(hidden)) * BLOCK_ROWS * BLOCK;
}

static void project_task(void *context, size_t index, int thread) {
    const project_job *job = context;
    const few_projection *p = job->p;
    const few_matrix *m = &p->first;
    const span tiles = part_of(few_ceil_div(p->rows, TILE_ROWS), job->tasks, index);
    const size_t first = tiles.first * TILE_ROWS;
    const band b = {SIMD(block_method)(p->unrounded),
                    few_min(tiles.end * TILE_ROWS, p->rows) - first,
                    job->scratch + (size_t)thread * thread_floats(m->inputs, p->second.inputs)};
    float *inputs = b.sums + BLOCK_ROWS * BLOCK;
    read_rows(&b, p->x + first * m->inputs, m->inputs, inputs);
    if (p->second.outputs) {
        float *hidden = inputs + few_blocks(m->inputs) * b.method.input_floats;
        activate(&b, m, inputs, hidden);
        inputs = hidden;
        m = &p->second;
    }
    for (size_t output = 0; output < m->outputs; output += BLOCK) {
        float *y = p->y + first * m->outputs + output;
        multiply_outputs(&b, m, inputs, output);
        if (output + BLOCK <= m->outputs)
            write_rows(b.sums, b.rows, BLOCK, p->keep, y, m->outputs);
        else
            write_rows(b.sums, b.rows, m->outputs - output, p->keep, y, m->outputs);
    }
}

bool SIMD(reserve_project)(few_device *device, size_t widest) {
    const size_t floats = (size_t)device->threads * thread_floats(widest, widest);
    return few_device_reserve(device, floats * sizeof(float));
}

void SIMD(project)(few_device *device, const few_projection *p) {
    // Each row is summed in the same order however the work is cut.
    const size_t even = few_round_up(few_ceil_div(p->rows, BLOCK_ROWS), (size_t)device->threads);
    project_job job = {p, few_min(even, few_ceil_div(p->rows, TILE_ROWS)), device->scratch.memory};
    SIMD(run)(device->crew, job.tasks, project_task, &job);
}
