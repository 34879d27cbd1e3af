#include "data/augment/augmentation.h"

static const few_option options[] = {
    FEW_STRENGTH("turn", few_amount, amount, "1", 1,
                 "Give this share of the images 0 to 3 quarter turns"),
    {0}};

static void change(const void *config, const few_draw *draw, few_picture *picture) {
    if (few_random_uniform(draw->stream) >= ((const few_amount *)config)->amount) return;
    few_picture_turn(picture, few_random_below(draw->stream, 4), 4);
}

const few_augmentation few_augmentation_turn = {options, sizeof(few_amount), change};
