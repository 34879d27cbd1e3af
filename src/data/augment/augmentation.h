// An augmentation is one file here, and one line in augmentations.def. It only draws numbers: the
// device then renders each image once, however many augmentations there are.
#pragma once
#include "base/options.h"
#include "base/random.h"
#include "kernels/operands.h"

typedef struct {
    few_shape shape;
    float mean_tone; ///< Of the training images, from black = 0 to white = 1.
    few_random *stream;
} few_draw;

/// It is on if its first option is not 0, and has one of the two functions.
typedef struct {
    const few_option *options;
    size_t config_size;
    void (*change)(const void *config, const few_draw *draw, few_picture *picture);
    /// Sets the share or the box, and returns how much of the label stays the sample's own.
    float (*mix)(const void *config, const few_draw *draw, few_mix *mix);
    bool suits_any_data; ///< Rather than images alone.
} few_augmentation;

#define FEW_AUGMENTATION(name) extern const few_augmentation few_augmentation_##name;
#include "data/augment/augmentations.def"
#undef FEW_AUGMENTATION

/// The config of an augmentation with one option.
typedef struct {
    double amount;
} few_amount;

/// From black = 0 to white = 1. `inputs` are on the host.
float few_mean_tone(const few_inputs *inputs);

/// Uniform between -amount and amount.
static inline double few_draw_within(const few_draw *draw, double amount) {
    return few_random_between(draw->stream, -amount, amount);
}

// Each changes the picture after those before it.
void few_picture_rotate(few_picture *picture, double degrees);
void few_picture_scale(few_picture *picture, double across, double down);
void few_picture_mirror(few_picture *picture, unsigned axes); ///< Bit 0 across, bit 1 down.
/// By `turn` of `turns` equal parts of a full turn.
void few_picture_turn(few_picture *picture, size_t turn, size_t turns);
void few_picture_shear(few_picture *picture, double across_degrees, double down_degrees);
void few_picture_move(few_picture *picture, double across, double down); ///< In pixels.
/// Multiplies each tone's distance from `pivot`.
void few_picture_contrast(few_picture *picture, double factor, double pivot);
void few_picture_saturate(few_picture *picture, double factor); ///< 0 is grey.
void few_picture_hue(few_picture *picture, double degrees);
/// A box with this share of each side, centred anywhere, and cut off at the frame.
few_box few_draw_box(const few_draw *draw, double share);
