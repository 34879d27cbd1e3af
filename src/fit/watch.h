// Looks at a network a few times while it trains, without changing it: at the spectrum of its
// representations, and at which labels it is slow to accept.
#pragma once
#include "fit/solve.h"
#include "model/model.h"
#include "train/trainer.h"

typedef struct few_watch few_watch;

/// All of it must outlive the watch.
typedef struct {
    const few_dataset *dataset;
    few_rows rows; ///< Those that are trained on, in the order of `data`.
    const few_training_data *data;
    const few_model *model;
    few_trainer *trainer; ///< NULL if the network is solved.
    few_device *device;
} few_watched;

few_status few_watch_new(const few_watched *watched, few_watch **out, few_error *err);
void few_watch_free(few_watch *watch); ///< Accepts NULL.
/// Call it after every update.
few_status few_watch_step(few_watch *watch, few_error *err);
/// Or call this, once the model has its solved network.
few_status few_watch_solution(few_watch *watch, const few_solution *solution, few_error *err);

few_status few_watch_save(const few_watch *watch, few_container *container, few_error *err);
/// A container without a watch's state leaves it as it is.
few_status few_watch_restore(few_watch *watch, const few_container *container, few_error *err);

/// Sets in `report`:
///   spectrum_history  [{steps, effective_rank, trace_ratios}]; empty if no layer precedes the head
///   suspect_method    "margins" over the training; "leave-one-out" for up to 4,096 texts; or
///                     "held-out", by the inner folds of a solved network
///   suspect_labels    [{row, id, label, likely, margin}], the most doubtful first; null if the
///                     training is unfinished, or the labels were too many to follow
few_status few_watch_report(const few_watch *watch, json_t *report, few_error *err);
