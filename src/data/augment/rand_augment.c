// After RandAugment (Cubuk et al. 2020): a few changes, drawn from a fixed list, at one magnitude.
// Its sharpness, equalisation and auto-contrast would each need a pass of their own, and are
// absent.
#include <math.h>

#include "data/augment/augmentation.h"

typedef struct {
    double magnitude;
    size_t changes;
} policy;

static const few_option options[] = {
    FEW_STRENGTH("rand-augment", policy, magnitude, "0.3", 1,
                 "Make random changes of shape and tone, with this share of their full magnitude"),
    FEW_SIZE("rand-augment-changes", policy, changes, "2", 1, 10, "Such changes to each image"),
    {0}};

enum {
    NOTHING,
    ROTATE,
    SHEAR_ACROSS,
    SHEAR_DOWN,
    MOVE_ACROSS,
    MOVE_DOWN,
    BRIGHTNESS,
    CONTRAST,
    SATURATION,
    SOLARISE,
    POSTERISE,
    CHANGES
};

static void change(const void *config, const few_draw *draw, few_picture *picture) {
    const policy *c = config;
    for (size_t i = 0; i < c->changes; i++) {
        const double m = few_random_bits(draw->stream) & 1 ? c->magnitude : -c->magnitude;
        switch (few_random_below(draw->stream, CHANGES)) {
        case ROTATE: few_picture_rotate(picture, 30 * m); break;
        case SHEAR_ACROSS: few_picture_shear(picture, 17 * m, 0); break;
        case SHEAR_DOWN: few_picture_shear(picture, 0, 17 * m); break;
        case MOVE_ACROSS: few_picture_move(picture, 0.45 * m * (double)draw->shape.width, 0); break;
        case MOVE_DOWN: few_picture_move(picture, 0, 0.45 * m * (double)draw->shape.height); break;
        case BRIGHTNESS: few_picture_contrast(picture, 1 + 0.9 * m, 0); break;
        case CONTRAST: few_picture_contrast(picture, 1 + 0.9 * m, draw->mean_tone); break;
        case SATURATION: few_picture_saturate(picture, 1 + 0.9 * m); break;
        case SOLARISE: picture->solarise = (float)(1 - c->magnitude); break;
        case POSTERISE: picture->levels = (float)(exp2(round(8 - 4 * c->magnitude)) - 1); break;
        default: break;
        }
    }
}

const few_augmentation few_augmentation_rand_augment = {options, sizeof(policy), change};
