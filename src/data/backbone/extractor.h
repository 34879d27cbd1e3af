// Runs a frozen backbone on samples.
#pragma once
#include "data/backbone/backbone.h"
#include "net/predictor.h"

/// A backbone, with the scale of the images that it is shown.
typedef struct {
    few_backbone *backbone;
    few_dtype type;
    float range[2]; ///< Black and white.
    float scale[FEW_COLOURS], shift[FEW_COLOURS];
} few_lens;

/// Sets the scale and the shift from the rest.
void few_lens_focus(few_lens *lens);
/// Refuses images of another depth, and those that are neither grey nor colour.
few_status few_lens_accepts(const few_lens *lens, const few_dataset *dataset, few_error *err);
/// Gives the images as the backbone sees them.
few_status few_lens_show(const few_lens *lens, const few_dataset *dataset, few_rows rows,
                         int threads, few_arena *arena, few_inputs *out, few_error *err);

/// Starts as {device}, and keeps one backbone's weights prepared between calls. The device and the
/// backbone must outlive it.
typedef struct few_extractor {
    few_device *device;
    few_predictor *predictor;
} few_extractor;
void few_extractor_release(few_extractor *extractor);

/// How many samples to ask for at once.
size_t few_extractor_batch(const few_extractor *extractor, const few_backbone *backbone);
/// Fills features[items.count][width]. An item is a place in the dataset's images or `texts`.
few_status few_extract(few_extractor *extractor, const few_lens *lens, const few_dataset *dataset,
                       few_rows items, float *features, few_error *err);
