// Ridge regression onto the classes, from the similarities between all rows. The scores are the
// classes' shares plus the similarities times the coefficients.
#pragma once
#include "fit/solve/problem.h"

typedef struct {
    const few_problem *p;
    size_t *kept;
    float *matrix, *targets;
} few_dual;

few_status few_dual_new(const few_problem *p, few_arena *arena, few_dual *out, few_error *err);
/// Solves without a fold, and writes the scores of its judged rows at their place in `scores`.
/// `similarities` is [rows][rows], with a diagonal near 1.
few_status few_dual_hold_out(few_dual *dual, const float *similarities, double ridge, size_t fold,
                             float *scores, few_error *err);
/// Solves on all rows, for coefficients[rows][classes].
few_status few_dual_solve(few_dual *dual, const float *similarities, double ridge,
                          float *coefficients, few_error *err);
