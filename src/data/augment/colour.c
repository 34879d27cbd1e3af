#include "data/augment/augmentation.h"

static const few_option options[] = {
    FEW_STRENGTH("colour", few_amount, amount, "0.3", 1,
                 "Change brightness, contrast and saturation by up to this share"),
    {0}};

static void change(const void *config, const few_draw *draw, few_picture *picture) {
    const few_amount *c = config;
    few_picture_contrast(picture, 1 + few_draw_within(draw, c->amount), draw->mean_tone);
    few_picture_contrast(picture, 1 + few_draw_within(draw, c->amount), 0);
    few_picture_saturate(picture, 1 + few_draw_within(draw, c->amount));
}

const few_augmentation few_augmentation_colour = {options, sizeof(few_amount), change};
