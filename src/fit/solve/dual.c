#include "fit/solve/dual.h"

#include "base/linalg.h"

few_status few_dual_new(const few_problem *p, few_arena *arena, few_dual *out, few_error *err) {
    out->p = p;
    FEW_NEW(arena, out->kept, p->x.count, err);
    FEW_NEW(arena, out->matrix, p->x.count * p->x.count, err);
    FEW_NEW(arena, out->targets, p->x.count * p->classes, err);
    return FEW_OK;
}

// Leaves the coefficients of the *count kept rows in targets[classes][*count].
static few_status solve(few_dual *d, const float *similarities, double ridge, size_t omitted,
                        size_t *count, few_error *err) {
    const few_problem *p = d->p;
    size_t n = 0;
    for (size_t i = 0; i < p->x.count; i++)
        if (p->fold_of[i] != omitted) d->kept[n++] = i;
    *count = n;
    // Rounding can outweigh a small ridge among many rows that are nearly alike.
    for (int tries = 0; tries < 4; tries++) {
        for (size_t i = 0; i < n; i++) {
            const float *row = similarities + d->kept[i] * p->x.count;
            const size_t label = (size_t)p->labels[d->kept[i]];
            for (size_t j = 0; j <= i; j++) d->matrix[i * n + j] = row[d->kept[j]];
            d->matrix[i * n + i] += (float)ridge / p->weights[label];
            for (size_t c = 0; c < p->classes; c++)
                d->targets[c * n + i] = (float)(c == label) - p->shares[c];
        }
        if (few_solve_floats(n, d->matrix, p->classes, d->targets)) return FEW_OK;
        ridge *= 10;
    }
    return few_fail(err, FEW_ERR_NUMERIC, "the samples' similarities are singular");
}

few_status few_dual_hold_out(few_dual *d, const float *similarities, double ridge, size_t fold,
                             float *scores, few_error *err) {
    const few_problem *p = d->p;
    const size_t first = p->starts[fold], held = p->starts[fold + 1] - first, classes = p->classes;
    size_t n = 0;
    if (!held) return FEW_OK;
    FEW_TRY(solve(d, similarities, ridge, fold, &n, err));
    scores += first * classes;
    for (size_t i = 0; i < held; i++) {
        const float *row = similarities + p->judged[first + i] * p->x.count;
        for (size_t j = 0; j < n; j++) d->matrix[i * n + j] = row[d->kept[j]];
        for (size_t c = 0; c < classes; c++) scores[i * classes + c] = p->shares[c];
    }
    FEW_DO(p->device, gemm,
           &(few_product){held, classes, n, d->matrix, d->targets, scores, .b_transposed = true,
                          .keep = true});
    return FEW_OK;
}

few_status few_dual_solve(few_dual *d, const float *similarities, double ridge, float *coefficients,
                          few_error *err) {
    const size_t classes = d->p->classes;
    size_t n = 0;
    FEW_TRY(solve(d, similarities, ridge, SIZE_MAX, &n, err));
    for (size_t i = 0; i < n; i++)
        for (size_t c = 0; c < classes; c++) coefficients[i * classes + c] = d->targets[c * n + i];
    return FEW_OK;
}
