// The augmentations that the settings turn on.
#pragma once
#include "data/augment/augmentation.h"

typedef struct {
    const few_augmentation *type;
    const void *config;
} few_augmentation_use;

typedef struct {
    few_augmentation_use *changes, *mixes;
    size_t change_count, mix_count;
    size_t turns; ///< For a head that tells turns apart. The reader leaves it at 1.
    bool fills_with_edge;
    few_shape shape;
    float mean_tone;
    uint64_t seed;
} few_augmenter;

void few_augmentation_options(few_option_table *table);
/// Refuses an image augmentation for other data. `inputs` are on the host.
few_status few_augmenter_read(const few_settings *settings, const few_inputs *inputs, uint64_t seed,
                              few_arena *arena, few_augmenter *out, few_error *err);

/// Each depends on the seed, the step and the sample's place in its batch alone.
size_t few_draw_turn(const few_augmenter *augmenter, uint64_t step, size_t sample);
few_picture few_draw_picture(const few_augmenter *augmenter, uint64_t step, size_t sample);
/// Also sets *own to the share of the label that stays the sample's.
few_mix few_draw_mix(const few_augmenter *augmenter, uint64_t step, size_t sample, size_t batch,
                     float *own);
