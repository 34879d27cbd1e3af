// Kernel ridge regression. Its metric, shape, width and ridge are searched one after another, on a
// bounded number of rows.
#include <math.h>

#include "fit/solve/dual.h"
#include "fit/solve/experts.h"
#include "fit/solve/landmarks.h"
#include "fit/solve/metric.h"

static const double even_share = 0.05; // Of a learnt metric, lest a column be lost by chance.

// Rows lie at a mean squared distance of 1, which `scale` multiplies.
typedef struct {
    const few_metric *metric;
    double softness, scale, ridge;
} settings;

typedef struct {
    const few_problem *p;
    const float *means, *variances;
    settings now;
    few_dual dual;
    few_landmarks all; // Every row.
    size_t *order;
    float *similarities;
    // The rows' products under one metric, which the search returns to: for each fold, if kept.
    const few_metric *measured;
    size_t kept;
    float *products, *squares;
} kernel;

// A learnt metric sets each column's share of the distance, unless the column is nearly constant.
static void set_gains(const kernel *k, size_t omitted, double scale, few_landmarks *out) {
    const size_t width = k->p->width;
    const float *relevance = k->now.metric->relevance;
    double total = 0, variance = 0;
    for (size_t j = 0; j < width; j++) {
        total += relevance ? relevance[omitted * width + j] : 0;
        variance += k->variances[j];
    }
    const double even = total > 0 ? even_share : 1, typical = variance / (double)width;
    for (size_t j = 0; j < width; j++) {
        double weight = even / variance;
        if (relevance && total > 0)
            weight += (1 - even) * relevance[omitted * width + j] / total /
                      fmax(k->variances[j], 0.1 * typical);
        out->gain[j] = variance > 1e-20 ? (float)sqrt(scale * weight / 2) : 0;
        out->bias[j] = -out->gain[j] * k->means[j];
    }
}

static void multiply_rows(kernel *k, size_t omitted, double scale, float *products,
                          float *squares) {
    const size_t count = k->p->x.count;
    set_gains(k, omitted, scale, &k->all);
    few_scale_rows(k->p, &k->all, (few_rows){k->order, count}, k->all.rows, squares);
    FEW_DO(k->p->device, gemm,
           &(few_product){count, count, k->p->width, k->all.rows, k->all.rows, products,
                          .b_transposed = true});
}

static few_status attempt(void *context, few_contest *contest, few_error *err) {
    kernel *k = context;
    const size_t count = k->p->x.count;
    const bool learnt = k->now.metric->relevance != NULL;
    for (size_t f = 0; f < k->p->tried; f++) {
        float *products = k->kept ? k->products + f * count * count : k->similarities;
        float *squares = k->kept ? k->squares + f * count : k->all.squares;
        if (learnt || f == 0) {
            if (k->measured != k->now.metric) multiply_rows(k, f, 1, products, squares);
            FEW_DO(k->p->device, similarities, count, count, squares, squares, (float)k->now.scale,
                   (float)k->now.softness, products, k->similarities);
        }
        FEW_TRY(few_dual_hold_out(&k->dual, k->similarities, k->now.ridge, f,
                                  contest->scores[contest->slot], err));
    }
    k->measured = k->kept ? k->now.metric : NULL;
    return FEW_OK;
}

static few_status make_landmarks(const few_problem *p, size_t count, few_arena *arena,
                                 few_landmarks *out, few_error *err) {
    out->count = count;
    FEW_NEW(arena, out->gain, p->width, err);
    FEW_NEW(arena, out->bias, p->width, err);
    FEW_NEW(arena, out->rows, count * p->width, err);
    FEW_NEW(arena, out->squares, count, err);
    FEW_NEW(arena, out->coefficients, count * p->classes, err);
    return FEW_OK;
}

// Makes room for the similarities between all rows of `p`, and for the products of `kept` folds.
static few_status take_on(kernel *k, const few_problem *p, size_t kept, few_workshop *shop,
                          few_error *err) {
    const size_t count = p->x.count;
    k->p = p;
    k->kept = kept;
    k->measured = NULL;
    FEW_NEW(&shop->scratch, k->order, count, err);
    FEW_NEW(&shop->scratch, k->similarities, count * count, err);
    FEW_NEW(&shop->scratch, k->products, kept * count * count, err);
    FEW_NEW(&shop->scratch, k->squares, kept * count, err);
    for (size_t i = 0; i < count; i++) k->order[i] = i;
    FEW_TRY(make_landmarks(p, count, shop->lasting, &k->all, err));
    return few_dual_new(p, &shop->scratch, &k->dual, err);
}

static few_status try_settings(kernel *k, few_contest *contest, settings other, few_error *err) {
    const settings before = k->now;
    k->now = other;
    FEW_TRY(few_contest_try(contest, err));
    if (!contest->won) k->now = before;
    return FEW_OK;
}

static few_status search(kernel *k, few_contest *contest, const few_metric *metrics, size_t count,
                         few_error *err) {
    for (size_t m = 0; m < count; m++)
        FEW_TRY(try_settings(k, contest, (settings){&metrics[m], 0.05, 2, 0.1}, err));
    FEW_TRY(try_settings(k, contest, (settings){k->now.metric, 4, 16, 0.2}, err));
    if (!k->p->budget->searches) return FEW_OK;
    FEW_TRY(few_contest_walk(contest, &k->now.scale, k->now.softness < 1 ? 4 : 3, 3, err));
    return few_contest_walk(contest, &k->now.ridge, 0.25, 3, err);
}

// ---- The chosen kernel, on all rows

static few_status solve_exactly(kernel *k, few_landmarks *out, few_error *err) {
    const size_t count = k->p->x.count;
    multiply_rows(k, k->p->folds, k->now.scale, k->similarities, k->all.squares);
    FEW_DO(k->p->device, similarities, count, count, k->all.squares, k->all.squares, 1,
           (float)k->now.softness, k->similarities, k->similarities);
    *out = k->all;
    return few_dual_solve(&k->dual, k->similarities, k->now.ridge, out->coefficients, err);
}

// The landmarks and the metric come from outside the fold that is judged.
static few_status solve_roughly(kernel *k, const few_problem *p, few_workshop *shop,
                                few_landmarks *out, few_blend_fit *alone, few_error *err) {
    const size_t omitted = p->tried ? 0 : p->folds;
    few_rows drawn;
    FEW_TRY(few_problem_draw(p, omitted, p->budget->landmarks, &shop->scratch, &drawn, err));
    FEW_TRY(make_landmarks(p, drawn.count, shop->lasting, out, err));
    set_gains(k, omitted, k->now.scale, out);
    few_scale_rows(p, out, drawn, out->rows, out->squares);
    out->softness = (float)k->now.softness;
    return few_solve_landmarks(p, out, &k->now.ridge, &shop->scratch, shop->lasting, alone, err);
}

static void describe(const kernel *k, const few_problem *p, const few_landmarks *solved,
                     few_arena *arena, few_expert *out) {
    const settings *s = &k->now;
    const bool sharp = s->softness < 1;
    out->bias = p->shares;
    out->tensors[FEW_GAIN] = solved->gain;
    out->tensors[FEW_BIAS] = solved->bias;
    out->tensors[FEW_RUNNING] = solved->rows;
    out->tensors[FEW_WEIGHTS] = solved->coefficients;
    out->layer =
        few_arena_format(arena, "kernel: {inputs: %zu, outputs: %zu, rows: %zu, softness: %g}",
                         p->width, p->classes, solved->count, s->softness);
    out->settings = few_arena_format(
        arena, "%s of width %.2g on %zu rows, ridge %.2g, %s", sharp ? "Laplace" : "near Gaussian",
        sqrt((sharp ? 1 : 2 * s->softness) / s->scale), solved->count, s->ridge, s->metric->name);
}

few_status few_solve_kernel(const few_problem *p, few_workshop *shop, few_expert *out,
                            few_error *err) {
    few_arena *scratch = &shop->scratch;
    float *means = NULL, *variances = NULL;
    FEW_TRY(few_problem_moments(p, scratch, &means, &variances, err));
    few_metric metrics[3] = {{"all columns alike"}};
    size_t count = 1;
    if (shop->gains)
        FEW_TRY(few_metric_from_trees(p, shop->gains, scratch, &metrics[count++], err));
    if (p->budget->searches)
        FEW_TRY(few_metric_from_means(p, means, scratch, &metrics[count++], err));

    few_problem part;
    const size_t rows = p->budget->search_rows;
    FEW_TRY(few_problem_narrow(p, few_min(few_max(rows, p->x.count / 8), 2 * rows), scratch, &part,
                               err));
    kernel k = {.means = means, .variances = variances};
    few_contest contest = {&part, attempt, &k, FEW_RIDGE_FACTOR};
    FEW_TRY(take_on(&k, &part, part.tried, shop, err));
    FEW_TRY(few_contest_open(&contest, shop->lasting, err));
    FEW_TRY(search(&k, &contest, metrics, count, err));

    few_landmarks solved = {0};
    if (p->x.count > p->budget->exact_rows) {
        FEW_TRY(solve_roughly(&k, p, shop, &solved, &out->alone, err));
    } else {
        if (part.x.count < p->x.count) {
            contest = (few_contest){p, attempt, &k, FEW_RIDGE_FACTOR};
            FEW_TRY(take_on(&k, p, 0, shop, err));
            FEW_TRY(few_contest_open(&contest, shop->lasting, err));
            FEW_TRY(few_contest_try(&contest, err));
        }
        out->alone = contest.best;
        FEW_TRY(solve_exactly(&k, &solved, err));
    }
    describe(&k, p, &solved, shop->lasting, out);
    return out->layer ? FEW_OK : few_no_memory(err);
}
