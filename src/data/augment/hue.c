#include "data/augment/augmentation.h"

static const few_option options[] = {
    FEW_STRENGTH("hue", few_amount, amount, "20", 180,
                 "Turn the colours round the grey axis by up to this many degrees"),
    {0}};

static void change(const void *config, const few_draw *draw, few_picture *picture) {
    few_picture_hue(picture, few_draw_within(draw, ((const few_amount *)config)->amount));
}

const few_augmentation few_augmentation_hue = {options, sizeof(few_amount), change};
