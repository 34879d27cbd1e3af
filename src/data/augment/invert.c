#include "data/augment/augmentation.h"

static const few_option options[] = {
    FEW_STRENGTH("invert", few_amount, amount, "0.5", 1, "Make this share of the images negatives"),
    {0}};

static void change(const void *config, const few_draw *draw, few_picture *picture) {
    if (few_random_uniform(draw->stream) < ((const few_amount *)config)->amount)
        few_picture_contrast(picture, -1, 0.5);
}

const few_augmentation few_augmentation_invert = {options, sizeof(few_amount), change};
