// The eigen-decomposition of a small symmetric matrix, where LAPACK spends most of its time on
// calls and on scalar rotations.
#pragma once
#include "base/numbers.h"

/// True where this is faster than LAPACK: three times at a side of 32.
bool few_small_eigen_suits(size_t n);
/// As few_eigen(), for a finite `a` that it suits. It needs less workspace than that has.
bool few_small_eigen(size_t n, double *a, double *values, double *workspace);
