// One training without some rows, as a job whose result is JSON, so that it can be stored.
#pragma once
#include "fit/folds.h"

typedef struct {
    few_rows kept, held;
    size_t
        member; ///< If not 0, its network is wanted, and differs from other members' in its seed.
    bool measures_novelty;
    bool doubles_epochs;
} few_split;

/// Gives {logits, distances}, and `weights` for a member that knows every class of `model`. If
/// these rows cannot be trained on, gives {failure}.
few_status few_train_split(const few_fold_plan *plan, const few_model *model, few_split split,
                           int threads, const few_callbacks *calls, json_t **result,
                           few_error *err);
/// Fills logits[held.count][classes], and `distances` unless that is NULL.
void few_read_split(const json_t *result, size_t count, size_t classes, float *logits,
                    few_distances *distances);
/// Adds the result's network to the model, if it has one.
few_status few_adopt_member(const few_fold_plan *plan, few_split split, const json_t *result,
                            few_model *model, few_error *err);
