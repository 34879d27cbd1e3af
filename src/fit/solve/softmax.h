// Logistic regression with a penalty for each feature, by L-BFGS. The heads of all folds are solved
// as one, so that they share each pass over the features and fill the vector lanes.
#pragma once
#include "fit/solve/problem.h"

typedef struct few_softmax_solver few_softmax_solver;

/// Head h omits fold h. With no `folds`, one head takes all rows. `features` has a row for each
/// of the problem's, and converges fastest if its columns are uncorrelated.
few_status few_softmax_new(const few_problem *p, const few_inputs *features, size_t folds,
                           few_arena *arena, few_softmax_solver **out, few_error *err);
/// Moves weights[features + 1][heads][classes], whose last row is the bias, to the least sum of the
/// weighted log losses and of penalties[feature] * weight^2 / 2.
few_status few_softmax_minimise(few_softmax_solver *solver, const float *penalties, float *weights,
                                few_error *err);
/// After that, writes the logits of the judged rows.
void few_softmax_held_out(const few_softmax_solver *solver, float *scores);
