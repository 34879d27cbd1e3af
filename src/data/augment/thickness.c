#include "data/augment/augmentation.h"

static const few_option options[] = {
    FEW_STRENGTH("thickness", few_amount, amount, "0.8", 1,
                 "Widen or narrow bright strokes, by up to this share of a pixel on each side"),
    {0}};

static void change(const void *config, const few_draw *draw, few_picture *picture) {
    picture->thickness = (float)few_draw_within(draw, ((const few_amount *)config)->amount);
}

const few_augmentation few_augmentation_thickness = {options, sizeof(few_amount), change};
