// Which samples make up each step's batch. It depends on the seed and the step alone.
#pragma once
#include "base/options.h"

typedef struct {
    size_t steps_per_epoch;
    size_t smallest, largest; ///< Batches.
    size_t run; ///< Samples to a sub-batch, which are all of one class; 1 without sub-batches.

    uint64_t seed;
    size_t count, drawn; ///< Samples in all, and those of them that an epoch goes through.
    const int32_t *labels;
    size_t *class_start, *by_class;
    size_t *order, order_epoch;
} few_sampler;

#define FEW_USUAL_SUB_BATCHES "8"
extern const few_option few_sampler_options[];
/// The samples that these settings draw for a step, of `count`; a run of one class counts once.
few_status few_batch_size(const few_settings *settings, size_t count, size_t *size, few_error *err);

few_status few_sampler_start(few_sampler *sampler, const few_settings *settings, bool sub_batches,
                             const int32_t *labels, size_t count, size_t classes, uint64_t seed,
                             few_arena *arena, few_error *err);
/// Returns the batch's size.
size_t few_sampler_draw(few_sampler *sampler, size_t step, size_t *samples);
