#include "data/augment/augmentation.h"

static const few_option options[] = {
    FEW_STRENGTH("zoom", few_amount, amount, "0.5", 10,
                 "Enlarge a random part of the image, by a factor of up to 1 plus this"),
    {0}};

static void change(const void *config, const few_draw *draw, few_picture *picture) {
    const double gain = few_random_uniform(draw->stream) * ((const few_amount *)config)->amount;
    few_picture_scale(picture, 1 + gain, 1 + gain);
    const double across = few_draw_within(draw, gain / 2 * (double)draw->shape.width);
    few_picture_move(picture, across, few_draw_within(draw, gain / 2 * (double)draw->shape.height));
}

const few_augmentation few_augmentation_zoom = {options, sizeof(few_amount), change};
