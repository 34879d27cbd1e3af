// Cross-validation, which gives a model its estimated error, its calibration and its thresholds.
#pragma once
#include "fit/choose.h"
#include "model/model.h"

/// Adds "folds", "fold-length", "ensemble", "learning-curve", "coverage" and "false-alarm", which a
/// recipe may hold.
void few_validation_options(few_option_table *table);

/// Completes resolved settings: five folds unless `flags` name a recipe, and the usual levels.
few_status few_validation_defaults(const few_settings *flags, few_settings *settings, size_t *folds,
                                   few_error *err);

/// `model` was fitted to `rows` with these settings. Repeats that, and the choice if there is one,
/// without each fold in turn, and sets the model's trust from the predictions for the folds. Sets
/// in `report`:
///   cv_error, cv_interval  95%, for the delivered model
///   majority_error         that of always answering the commonest class
///   learning_curve         and more_labels, as from few_learning_curve_report(), if asked for
///   cv                     as from few_scorecard_report(), with the folds, calibration and limits
/// Where the data allow no estimate, it warns, sets `cv_failure` to the reason and the first two
/// to null, and leaves the model uncalibrated. With no folds it does nothing.
few_status few_cross_validate(const few_dataset *dataset, few_rows rows,
                              const few_settings *settings, const few_choice *choice,
                              few_runner *runner, few_model *model, json_t *report, few_error *err);
