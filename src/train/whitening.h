// Trains the first convolution as if its patches were whitened, at no cost to the passes.
//
// With T = (C + floor)^-1/2 for the patches' second moment C, weights V on whitened patches are the
// weights W = T V on plain ones. So V's gradient is T times W's, and a step of V moves W by T times
// that step.
#pragma once
#include "train/feeder.h"

typedef struct {
    const few_layer *layer; ///< NULL if whitening is off.
    few_device *device;
    float *matrix, *spare; ///< On the device.
} few_whitening;

extern const few_option few_whitening_options[];

/// Measures the feeder's first batches, and takes the plan's weights as V.
few_status few_whitening_start(few_whitening *whitening, const few_settings *settings,
                               few_feeder *feeder, few_plan *plan, few_error *err);
/// Multiplies the layer's part of an array of parameters by T.
void few_whiten(const few_whitening *whitening, float *parameters);
