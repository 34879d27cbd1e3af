// Logistic regression with FC_Reg. For the fixed, centred inputs Z = U S V', its penalty
// tr(W V S^-p V' W') is a ridge of strength s^-p along each direction of V, so one decomposition
// serves every lambda and p. With p = 0 it is the usual ridge.
#include <math.h>
#include <string.h>

#include "base/linalg.h"
#include "fit/gram.h"
#include "fit/solve/experts.h"
#include "fit/solve/softmax.h"

static const double negligible = 1e-6; // Of the largest eigenvalue, whose rounding errors it is.
static const double usual_spread = 8, far_leap = 50;

typedef struct {
    const few_problem *p;
    few_arena *arena;
    float *means, *centred; // NULL for sparse rows.
    few_inputs features;    // Along the directions, or else the inputs themselves.
    size_t rank;
    float *directions; // [rank][width], or NULL.
    double *squares;   // [rank]: s^2, with the directions.
    double total;      // The sum of the features' squares.

    double spread; // The variance of a logit under the prior that the penalty stands for.
    double power, lambda;
    float *penalties, *weights[2];
    few_softmax_solver *solver;
} regression;

static few_status centre(regression *r, few_error *err) {
    const few_problem *p = r->p;
    float *variances = NULL;
    FEW_TRY(few_problem_moments(p, r->arena, &r->means, &variances, err));
    FEW_NEW(r->arena, r->centred, p->x.count * p->width, err);
    for (size_t i = 0; i < p->x.count; i++)
        for (size_t j = 0; j < p->width; j++)
            r->centred[i * p->width + j] = few_problem_row(p, i)[j] - r->means[j];
    r->features = few_plain_inputs(r->centred, p->x.count, p->width);
    return FEW_OK;
}

// Gives vectors[rank][size]: the eigenvectors of the smaller Gram matrix.
static few_status decompose(regression *r, bool wide, float **vectors, few_error *err) {
    const size_t count = r->p->x.count, width = r->p->width, size = wide ? count : width;
    double *gram = NULL, *values = NULL, *workspace = NULL;
    FEW_NEW(r->arena, *vectors, size * size, err);
    FEW_NEW(r->arena, gram, size * size, err);
    FEW_NEW(r->arena, values, size, err);
    FEW_NEW(r->arena, workspace, few_eigen_workspace(size), err);
    FEW_DO(r->p->device, gemm,
           &(few_product){size, size, wide ? width : count, r->centred, r->centred, *vectors,
                          .a_transposed = !wide, .b_transposed = wide, .upper = true});
    for (size_t i = 0; i < size * size; i++) gram[i] = (*vectors)[i];
    if (!few_eigen(size, gram, values, workspace))
        return few_fail(err, FEW_ERR_NUMERIC, "the inputs' spectrum cannot be found");
    size_t first = 0;
    while (first < size && values[first] <= negligible * values[size - 1]) first++;
    r->rank = size - first;
    r->squares = values + first;
    for (size_t i = 0; i < r->rank * size; i++) (*vectors)[i] = (float)gram[first * size + i];
    return FEW_OK;
}

static few_status rotate(regression *r, few_error *err) {
    const size_t count = r->p->x.count, width = r->p->width;
    const bool wide = count < width;
    float *vectors = NULL, *features = NULL;
    FEW_TRY(decompose(r, wide, &vectors, err));
    FEW_NEW(r->arena, features, count * r->rank, err);
    r->directions = vectors;
    if (wide) { // V' = S^-1 U' Z
        FEW_NEW(r->arena, r->directions, r->rank * width, err);
        for (size_t k = 0; k < r->rank; k++) {
            const float length = (float)sqrt(r->squares[k]);
            for (size_t i = 0; i < count; i++) {
                features[i * r->rank + k] = vectors[k * count + i] * length;
                vectors[k * count + i] /= length;
            }
        }
        FEW_DO(r->p->device, gemm,
               &(few_product){r->rank, width, count, vectors, r->centred, r->directions});
    } else {
        FEW_DO(r->p->device, gemm,
               &(few_product){count, r->rank, width, r->centred, vectors, features,
                              .b_transposed = true});
    }
    r->features = few_plain_inputs(features, count, r->rank);
    return FEW_OK;
}

static few_status find_features(regression *r, few_error *err) {
    const few_problem *p = r->p;
    double largest = 0;
    r->features = p->x;
    r->rank = p->width;
    if (!p->x.form.sparse) FEW_TRY(centre(r, err));
    FEW_TRY(few_feature_squares(&r->features, r->arena, &r->total, &largest, err));
    const bool affordable = few_min(p->x.count, p->width) <= p->budget->eigen_size;
    return r->centred && affordable && r->total > 1e-20 ? rotate(r, err) : FEW_OK;
}

// Lambda follows from the spread, which means the same at every p and on any scale.
static void set_penalties(regression *r) {
    const double count = (double)r->p->x.count;
    double total = r->directions ? 0 : r->total + 1e-20;
    for (size_t k = 0; r->directions && k < r->rank; k++)
        total += pow(r->squares[k], 1 + r->power / 2);
    const double strength = total / (count * r->spread);
    for (size_t k = 0; k < r->rank; k++)
        r->penalties[k] =
            (float)(r->directions ? strength / pow(r->squares[k], r->power / 2) : strength);
    r->lambda = strength / (2 * count); // Beside the mean loss.
}

static few_status attempt(void *context, few_contest *contest, few_error *err) {
    regression *r = context;
    float *weights = r->weights[contest->slot];
    if (!r->p->tried) return FEW_OK;
    memcpy(weights, r->weights[!contest->slot],
           (r->rank + 1) * r->p->tried * r->p->classes * sizeof *weights);
    set_penalties(r);
    FEW_TRY(few_softmax_minimise(r->solver, r->penalties, weights, err));
    few_softmax_held_out(r->solver, contest->scores[contest->slot]);
    return FEW_OK;
}

static few_status walk(regression *r, few_contest *contest, few_error *err) {
    const bool searches = r->p->budget->searches;
    return few_contest_walk(contest, &r->spread, searches ? 4 : 16, searches ? 6 : 1, err);
}

// Where a few directions hold nearly all variance, as the baselines of spectra do, the ridge can
// hide the others so well that no step of a walk gains. This tries one as weak as the median
// direction.
static few_status leap(regression *r, few_contest *contest, few_error *err) {
    const size_t half = few_min(r->p->x.count, r->p->width) / 2;
    const double median = r->squares[r->rank - few_min(half + 1, r->rank)];
    const double before = r->spread, level = r->total / ((double)r->p->x.count * median);
    if (level < far_leap * usual_spread || level <= before) return FEW_OK;
    r->spread = level;
    FEW_TRY(few_contest_try(contest, err));
    if (contest->won) return walk(r, contest, err);
    r->spread = before;
    return FEW_OK;
}

static few_status search(regression *r, few_contest *contest, bool fc_reg, few_error *err) {
    FEW_TRY(few_contest_try(contest, err));
    FEW_TRY(walk(r, contest, err));
    if (!r->directions) return FEW_OK;
    FEW_TRY(leap(r, contest, err));
    if (!fc_reg || !r->p->budget->searches) return FEW_OK;
    // The held-out rows helped to shape the directions, which flatters p a little.
    contest->handicap = 2;
    for (int power = 1; power <= 2; power++) {
        const double before = r->power;
        r->power = power;
        FEW_TRY(few_contest_try(contest, err));
        if (contest->won) continue;
        r->power = before;
        break;
    }
    contest->handicap = 0;
    return r->power != 0 ? few_contest_walk(contest, &r->spread, 4, 2, err) : FEW_OK;
}

// Starts from the mean of the folds' heads, and ends in terms of the inputs.
static few_status finish(regression *r, const float *heads, few_arena *lasting, few_expert *out,
                         few_error *err) {
    const few_problem *p = r->p;
    const size_t classes = p->classes;
    float *solved = NULL, *weights = NULL, *bias = NULL;
    FEW_NEW(r->arena, solved, (r->rank + 1) * classes, err);
    FEW_NEW(lasting, weights, p->width * classes, err);
    FEW_NEW(lasting, bias, classes, err);
    for (size_t j = 0; j <= r->rank; j++)
        for (size_t h = 0; h < p->tried; h++)
            for (size_t c = 0; c < classes; c++)
                solved[j * classes + c] += *heads++ / (float)p->tried;
    set_penalties(r);
    FEW_TRY(few_softmax_new(p, &r->features, 0, r->arena, &r->solver, err));
    FEW_TRY(few_softmax_minimise(r->solver, r->penalties, solved, err));
    if (r->directions)
        FEW_DO(p->device, gemm,
               &(few_product){p->width, classes, r->rank, r->directions, solved, weights,
                              .a_transposed = true});
    else
        memcpy(weights, solved, p->width * classes * sizeof *weights);
    for (size_t c = 0; c < classes; c++) {
        double sum = solved[r->rank * classes + c];
        for (size_t j = 0; r->means && j < p->width; j++)
            sum -= (double)r->means[j] * weights[j * classes + c];
        bias[c] = (float)sum;
    }
    out->weights = weights;
    out->bias = bias;
    return FEW_OK;
}

few_status few_solve_linear(const few_problem *p, few_workshop *shop, few_expert *out,
                            few_error *err) {
    regression r = {p, &shop->scratch, .spread = p->x.form.sparse ? 32 : usual_spread};
    few_contest contest = {p, attempt, &r, 1};
    FEW_TRY(find_features(&r, err));
    FEW_NEW(r.arena, r.penalties, r.rank, err);
    for (size_t slot = 0; slot < 2; slot++)
        FEW_NEW(r.arena, r.weights[slot], (r.rank + 1) * p->tried * p->classes, err);
    few_arena for_folds = {0};
    few_status status = few_softmax_new(p, &r.features, p->tried, &for_folds, &r.solver, err);
    if (status == FEW_OK) status = few_contest_open(&contest, shop->lasting, err);
    if (status == FEW_OK) status = search(&r, &contest, shop->fc_reg, err);
    few_arena_release(&for_folds);
    FEW_TRY(status);
    FEW_TRY(finish(&r, r.weights[!contest.slot], shop->lasting, out, err));
    out->alone = contest.best;
    out->settings =
        r.power != 0
            ? few_arena_format(shop->lasting, "FC_Reg with lambda %.2g and p %g", r.lambda, r.power)
            : few_arena_format(shop->lasting, "a plain ridge of %.2g, FC_Reg off", r.lambda);
    return FEW_OK;
}
