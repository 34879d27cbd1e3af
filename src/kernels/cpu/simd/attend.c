// Attention, a head and a few queries at a time so that the scores stay in cache, and layer norm.
#include "kernels/cpu/simd/multiply.h"

enum { QUERIES = 4 * TILE_ROWS };

typedef struct {
    float *keys, *values, *scores;
    uint32_t *steps;
} workspace;

static workspace carve_workspace(carver *from, size_t longest, size_t head_width) {
    workspace w;
    w.keys = carve(from, packed_size(head_width, longest));
    w.values = carve(from, packed_size(longest, head_width));
    w.scores = carve(from, QUERIES * few_round_up(longest, LANES));
    w.steps = carve(from, few_max(longest, head_width));
    return w;
}

static size_t workspace_floats(size_t longest, size_t head_width) {
    carver counter = {.counts = true};
    carve_workspace(&counter, longest, head_width);
    return counter.used;
}

// Packs a [k][n] matrix as the second factor, and says so in `product`.
static void pack(const float *from, size_t stride, bool transposed, float *to,
                 multiplication *product) {
    const size_t k = product->k, n = product->n, step = packed_step(n);
    for (size_t j = 0; j < n; j += PANEL) {
        const float *panel = from + (transposed ? j * stride : j);
        float *packed = to + j / PANEL * k * step;
        SIMD(pack_panel)(panel, stride, transposed, k, few_min(n - j, PANEL), step, packed);
    }
    product->b = to;
    product->b_step = step;
    product->b_panel = k * step;
    product->c_panel = PANEL;
}

// Softmax of factor * scores in base 2, but for the division, which is cheaper after the product.
static void exponentiate(float *scores, size_t rows, size_t length, float factor, vec *totals) {
    const size_t stride = few_round_up(length, LANES), last = stride - LANES;
    const vec used = splat((float)(length - last)), lanes = to_floats(lane_numbers());
    vec tops[QUERIES];
    for (size_t i = 0; i < rows; i++) {
        float *row = scores + i * stride;
        vec top = if_greater(used, lanes, load(row + last), splat(-INFINITY));
        store(row + last, top);
        for (size_t j = 0; j < last; j += LANES) top = larger(top, load(row + j));
        tops[i] = largest_lane(top);
    }
    for (size_t i = 0; i < rows; i++) {
        float *row = scores + i * stride;
        vec total = {0};
        for (size_t j = 0; j < stride; j += LANES) {
            const vec share = power_of_two((load(row + j) - tops[i]) * factor);
            store(row + j, share);
            total += share;
        }
        totals[i] = sum_of_lanes(total);
    }
}

// `qkv` and `y` point at one head's part of a sequence's first row.
static void attend_head(const few_attention *a, const workspace *w, size_t length, const float *qkv,
                        float *y) {
    const size_t width = a->heads * a->head_width;
    uint32_t query_rows[QUERIES], score_rows[QUERIES], y_rows[QUERIES];
    multiplication scoring = {.n = length,
                              .k = a->head_width,
                              .a_rows = ramp(query_rows, QUERIES, 3 * width),
                              .a_steps = w->steps,
                              .c = w->scores,
                              .c_rows = ramp(score_rows, QUERIES, few_round_up(length, LANES))};
    multiplication mixing = {.n = a->head_width,
                             .k = length,
                             .a = w->scores,
                             .a_rows = score_rows,
                             .a_steps = w->steps,
                             .c_rows = ramp(y_rows, QUERIES, width)};
    pack(qkv + width, 3 * width, true, w->keys, &scoring);
    pack(qkv + 2 * width, 3 * width, false, w->values, &mixing);
    const float factor = (float)M_LOG2E / sqrtf((float)a->head_width);
    for (size_t first = 0; first < length; first += QUERIES) {
        vec totals[QUERIES];
        scoring.m = mixing.m = few_min(length - first, QUERIES);
        scoring.a = qkv + first * 3 * width;
        mixing.c = y + first * width;
        SIMD(multiply)(&scoring);
        exponentiate(w->scores, scoring.m, length, factor, totals);
        SIMD(multiply)(&mixing);
        for (size_t i = 0; i < mixing.m; i++) {
            float *row = mixing.c + i * width;
            const float inverse = 1 / totals[i][0];
            for (size_t d = 0; d < a->head_width; d += LANES) {
                const size_t n = lanes_at(d, a->head_width);
                store_some(row + d, n, load_some(row + d, n) * inverse);
            }
        }
    }
}

typedef struct {
    const few_attention *a;
    float *scratch;
} attend_job;

static void attend_task(void *context, size_t head, int thread) {
    const attend_job *job = context;
    const few_attention *a = job->a;
    const size_t width = a->heads * a->head_width, at = head * a->head_width;
    carver from = {job->scratch + (size_t)thread * workspace_floats(a->longest, a->head_width)};
    const workspace w = carve_workspace(&from, a->longest, a->head_width);
    ramp(w.steps, few_max(a->longest, a->head_width), 1);
    for (const size_t *start = a->starts; start < a->starts + a->sequences; start++)
        attend_head(a, &w, start[1] - start[0], a->qkv + *start * 3 * width + at,
                    a->y + *start * width + at);
}

bool SIMD(reserve_attend)(few_device *device, size_t longest, size_t head_width) {
    const size_t floats = (size_t)device->threads * workspace_floats(longest, head_width);
    return few_device_reserve(device, floats * sizeof(float));
}

void SIMD(attend)(few_device *device, const few_attention *a) {
    SIMD(run)(device->crew, a->heads, attend_task, &(attend_job){a, device->scratch.memory});
}

typedef struct {
    size_t rows, width, tasks;
    const float *affine, *x;
    float *y;
    float epsilon;
} norm_job;

static void norm_task(void *context, size_t index, __attribute__((unused)) int thread) {
    const norm_job job = *(const norm_job *)context;
    const span rows = part_of(job.rows, job.tasks, index);
    const size_t last = (job.width - 1) / LANES * LANES, n = job.width - last;
    const vec used = splat((float)n), lanes = to_floats(lane_numbers());
    const float share = 1 / (float)job.width, *gain = job.affine, *bias = gain + job.width;
    for (size_t row = rows.first; row < rows.end; row++) {
        const float *x = job.x + row * job.width;
        float *y = job.y + row * job.width;
        vec sum = load_some(x + last, n);
        for (size_t j = 0; j < last; j += LANES) sum += load(x + j);
        const vec mean = sum_of_lanes(sum) * share;
        const vec tail = if_greater(used, lanes, load_some(x + last, n) - mean, splat(0));
        vec squares = tail * tail;
        for (size_t j = 0; j < last; j += LANES)
            squares += (load(x + j) - mean) * (load(x + j) - mean);
        const vec factor = 1 / root(sum_of_lanes(squares) * share + job.epsilon);
        for (size_t j = 0; j < last; j += LANES)
            store(y + j, (load(x + j) - mean) * factor * load(gain + j) + load(bias + j));
        store_some(y + last, n,
                   tail * factor * load_some(gain + last, n) + load_some(bias + last, n));
    }
}

void SIMD(layer_norm)(few_device *device, size_t rows, size_t width, const float *affine,
                      float epsilon, const float *x, float *y) {
    norm_job job = {rows, width, tasks_for(rows * width, rows), affine, x, y, epsilon};
    SIMD(run)(device->crew, job.tasks, norm_task, &job);
}
