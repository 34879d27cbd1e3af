// Choosing rows. Results are in ascending order, live in the arena, and depend on the seed alone.
#pragma once
#include "data/dataset.h"

/// Readable and labelled.
static inline bool few_is_usable(const few_dataset *dataset, size_t row) {
    return dataset->labels && dataset->labels[row] != FEW_UNLABELLED &&
           !(dataset->faults && dataset->faults[row]);
}

few_status few_usable_rows(const few_dataset *dataset, few_arena *arena, few_rows *out,
                           few_error *err);
/// Draws `count` of `rows`, each class in proportion and at least once.
few_status few_take(const few_dataset *dataset, few_rows rows, size_t count, uint64_t seed,
                    few_arena *arena, few_rows *out, few_error *err);
/// Sets about `share` of `rows` aside, stratified, without cutting a cluster. Every class stays in
/// `kept`. Fails if nothing can be set aside.
few_status few_hold_out(const few_dataset *dataset, few_rows rows, double share, uint64_t seed,
                        few_arena *arena, few_rows *kept, few_rows *held, few_error *err);
/// Deals `rows` into *count folds, stratified, without cutting a cluster: rows.index[i] is in fold
/// (*fold_of)[i]. *count is lowered to the number of clusters, so no fold is empty.
few_status few_deal_folds(const few_dataset *dataset, few_rows rows, uint64_t seed,
                          few_arena *arena, size_t *count, size_t **fold_of, few_error *err);
/// Parts `rows` into those of one such fold, and the rest.
few_status few_cut_fold(few_rows rows, const size_t *fold_of, size_t fold, few_arena *arena,
                        few_rows *kept, few_rows *held, few_error *err);
/// For each class that occurs in `rows`, its place among those that do.
few_status few_number_classes(const few_dataset *dataset, few_rows rows, few_arena *arena,
                              int32_t **out, few_error *err);
