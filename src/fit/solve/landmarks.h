// Kernel ridge regression on many rows, with a coefficient for only some of them (Nyström's
// method).
#pragma once
#include "fit/solve/blend.h"

/// A kernel layer's tensors.
typedef struct {
    float *gain, *bias; ///< [width]
    size_t count;
    float *rows, *squares; ///< [count][width], scaled; and their squared lengths.
    float softness;
    float *coefficients; ///< [count][classes]
} few_landmarks;

/// Writes x * gain + bias for these rows of the problem, and its squared length.
void few_scale_rows(const few_problem *p, const few_landmarks *by, few_rows rows, float *scaled,
                    float *squares);
/// Finds the coefficients, and improves *ridge, on a problem that tries one fold at most. The
/// scores are kept in `lasting`.
few_status few_solve_landmarks(const few_problem *p, few_landmarks *landmarks, double *ridge,
                               few_arena *scratch, few_arena *lasting, few_blend_fit *alone,
                               few_error *err);

/// About the factor that makes logits of scores that aim for 0 and 1.
#define FEW_RIDGE_FACTOR 5
