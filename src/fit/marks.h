// How well a pilot did on each sample, and whether another did better.
#pragma once
#include "assess/intervals.h"
#include "data/dataset.h"

/// For each row of the dataset, the calibrated probability of its own class, from a model that had
/// not seen it. NaN where there is none.
typedef struct {
    float *of;
} few_marks;

few_status few_marks_new(const few_dataset *dataset, size_t count, few_arena *arena, few_marks *out,
                         few_error *err);

/// Each class's share of `rows`, for the caller to free. NULL when out of memory.
double *few_class_shares(const few_dataset *dataset, few_rows rows);
/// The mean mark of those of `rows` that have one; NaN if none has.
double few_marks_mean(few_rows rows, few_marks marks);
/// By how much that exceeds the mark of a guess by the classes' shares.
few_status few_marks_lead(const few_dataset *dataset, few_rows rows, few_marks marks, double *lead,
                          few_error *err);

typedef struct {
    double mean, error; ///< Its standard error, over clusters; infinite with fewer than two.
} few_gain;

/// How much lower the challenger's log loss is, on those of `rows` that both have marks for.
few_status few_marks_gain(const few_dataset *dataset, few_rows rows, few_marks holder,
                          few_marks challenger, few_gain *out, few_error *err);
