// Runs a network on samples, without training it.
#pragma once
#include "kernels/device.h"
#include "net/net.h"

typedef struct few_predictor few_predictor;

/// Prepares the weights, so keep a predictor for many calls, and reload it if they change. The
/// network is only read, and must outlive the predictor, as must the device.
few_status few_predictor_new(few_device *device, const few_net *net, few_predictor **out,
                             few_error *err);
void few_predictor_free(few_predictor *predictor); ///< Accepts NULL.

/// Switches to other weights, in host memory and laid out like the network's own.
void few_predictor_reload(few_predictor *predictor, const float *weights);

/// Says that later inputs are turned so many times, for a head that tells turns apart. At first, 0.
void few_predictor_expect_turn(few_predictor *predictor, size_t turn);

/// Fills logits[count][classes] and representations[count][width]; either may be NULL. A one-logit
/// head gives {0, logit}, so softmax serves both heads. A sample's result does not depend on the
/// others in the call.
few_status few_predictor_run(few_predictor *predictor, const few_inputs *inputs, float *logits,
                             float *representations, few_error *err);
