// Trains without each fold in turn, and gathers what those models make of their folds.
#pragma once
#include "fit/choose.h"
#include "model/model.h"

typedef struct {
    const few_dataset *dataset;
    few_rows rows;
    const few_settings *settings;
    const few_choice *choice; ///< If not NULL, each fold makes it anew from its own rows.
    size_t folds;
    double length;       ///< The share of the schedule that a fold trains for.
    bool ensemble;       ///< The folds' networks join the model.
    bool learning_curve; ///< Also train on a half and a quarter of a fold's rows.
} few_fold_plan;

enum { FEW_USUAL_FOLDS = 5, FEW_CURVE_POINTS = 2 };

typedef struct {
    size_t trained, scored, errors; ///< Samples. All 0 where the data were too few.
} few_curve_point;

/// Held-out predictions, fold by fold.
typedef struct {
    size_t folds, trained; ///< With many samples, only the first folds are needed.
    size_t count;
    size_t *rows;
    /// [count][classes of the model]. Minus infinity for a class that the fold took all of.
    float *logits;
    few_distances *distances;
    few_curve_point curve[FEW_CURVE_POINTS]; ///< The smallest first.
    const char *failure;                     ///< If not NULL, why there are no predictions.
} few_held_out;

/// How many trainings on all of `samples` the folds amount to, with or without the curve.
double few_fold_work(size_t samples, size_t folds, bool learning_curve);

/// `model` was fitted to all the rows, and gives the classes. Each fold fits its own preprocessing,
/// unless it is to join the model. Data too small or odd for some fold is no error, but a
/// `failure`.
few_status few_predict_folds(const few_fold_plan *plan, few_model *model, few_runner *runner,
                             few_arena *arena, few_held_out *out, few_error *err);
