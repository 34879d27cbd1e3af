// Brings an image to the square that a backbone reads, as Pillow did when the backbone was trained.
#pragma once
#include <jansson.h>

#include "data/resample.h"

typedef struct {
    size_t side; ///< 0 for no framing.
    /// 0 keeps the whole frame. Otherwise the shorter side gets this length, and the centre is cut
    /// out.
    size_t resized;
    bool cubic;
    bool rounds; ///< An odd margin is halved to the nearest even number, and not downwards.
} few_framing;

/// NULL when out of memory.
json_t *few_framing_write(few_framing framing);
/// False unless `stored` is such an object, within the limits.
bool few_framing_read(const json_t *stored, few_framing *framing);

/// Serves one thread at a time.
typedef struct {
    few_shape from, to;
    few_taps *rows, *columns; ///< NULL if images are already framed.
    float *source, *narrow;   ///< A few rows, before and after they are resized.
    float *sums;
} few_framer;

few_status few_framer_init(few_framer *framer, few_framing framing, few_shape from,
                           few_arena *arena, few_error *err);
/// Writes an image of the shape `to`, and of the same type.
void few_frame(const few_framer *framer, const void *image, few_dtype type, void *out);
