// How much each column counts in a kernel's distance. What is learnt from the labels is learnt anew
// without each fold, or the fold's scores would flatter it.
#pragma once
#include "fit/solve/problem.h"

typedef struct {
    const char *name;
    /// [folds + 1][width], not negative: without each fold, and then with all. NULL for all alike.
    const float *relevance;
} few_metric;

/// From a forest's gains[folds][width].
few_status few_metric_from_trees(const few_problem *p, const float *gains, few_arena *arena,
                                 few_metric *out, few_error *err);
/// From how far apart the classes' means lie in each column on its own.
few_status few_metric_from_means(const few_problem *p, const float *means, few_arena *arena,
                                 few_metric *out, few_error *err);
