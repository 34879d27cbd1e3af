#include "data/augment/augmentation.h"

typedef struct {
    unsigned axes; // Bit 0 is across, and bit 1 down.
} flip;

static const few_option options[] = {FEW_CHOICE("flip", flip, axes, "none",
                                                "none|horizontal|vertical|both",
                                                "Mirror half of the images"),
                                     {0}};

static void change(const void *config, const few_draw *draw, few_picture *picture) {
    few_picture_mirror(picture,
                       ((const flip *)config)->axes & (unsigned)few_random_bits(draw->stream));
}

const few_augmentation few_augmentation_flip = {options, sizeof(flip), change};
