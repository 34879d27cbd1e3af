// The public API's samples as a dataset.
#pragma once
#include "data/dataset.h"

/// Refuses samples that are of several kinds or of none, or whose strings are not UTF-8.
few_status few_arrays_check(const few_arrays *samples, few_error *err);
/// A name for each sample from `labels` or `label_names`. NULL if there are neither.
few_status few_arrays_labels(const few_arrays *samples, few_arena *arena, const char *const **out,
                             few_error *err);

/// Checks the samples, and borrows their values. For training it also sets labels, groups, ids and
/// hashes. The caller frees *out, also on failure.
few_status few_arrays_dataset(const few_arrays *samples, bool for_training, few_dataset **out,
                              few_error *err);
