// How much a sample of each class counts in the loss.
#pragma once
#include "base/options.h"
#include "data/dataset.h"

/// "balance" and "class-weights".
extern const few_option few_class_weight_options[];

/// Gives one weight for each class that occurs in these labelled rows, in the dataset's order,
/// which is the model's too. The weights average 1 over the rows, and are exactly 1 by default.
few_status few_class_weights(const few_dataset *dataset, few_rows rows,
                             const few_settings *settings, few_arena *arena, const float **out,
                             few_error *err);
