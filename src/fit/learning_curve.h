// Whether more labels would help, from the errors of models that had fewer.
#pragma once
#include "fit/folds.h"

/// `points` ascend, and end with that of the folds; those without samples are left out. Sets in
/// `report`, if two are left:
///   learning_curve  [{n, error, interval}]
///   more_labels     {help, cut_per_doubling}: whether the error fell by more than chance would
///                   explain, and the share by which each doubling lowered it
few_status few_learning_curve_report(const few_curve_point *points, size_t count, json_t *report,
                                     few_error *err);
