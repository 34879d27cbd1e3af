#include "data/augment/augmentation.h"

static const few_option options[] = {FEW_STRENGTH("turn", few_amount, amount, "0.5", 1,
                                                  "Give this share of the images a quarter turn"),
                                     {0}};

static void change(const void *config, const few_draw *draw, few_picture *picture) {
    if (few_random_uniform(draw->stream) >= ((const few_amount *)config)->amount) return;
    few_picture_turn(picture, few_random_bits(draw->stream) & 1 ? 1 : 3, 4);
}

const few_augmentation few_augmentation_turn = {options, sizeof(few_amount), change};
