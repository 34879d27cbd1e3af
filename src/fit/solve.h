// Builds a network without the training loop: a few experts are solved directly, each tuned on
// inner folds, and a linear head weighs their scores.
#pragma once
#include "base/json.h"
#include "data/dataset.h"
#include "kernels/device.h"
#include "net/net.h"

/// "solve" and "solve-fc-reg".
extern const few_option few_solve_options[];

/// False if `flags` turn solving off, or hold a setting that only the training loop has use for.
bool few_solve_suits(const few_settings *flags);
/// Tells whether the settings ask for it. If so, refuses any that it would have to ignore.
few_status few_solve_is_asked(const few_settings *settings, bool *asked, few_error *err);

typedef struct {
    const few_dataset *dataset;
    few_rows rows; ///< Those of `inputs`. Their clusters stay whole in the inner folds.
    const few_inputs *inputs;
    const int32_t *labels;
    size_t classes;
    const float *class_weights; ///< They average 1 over the rows.
} few_solve_task;

typedef struct {
    few_net *net;    ///< The caller's.
    json_t *choices; ///< The caller's: [{what, chosen, why}].
    /// logits[count][classes] of these samples, from experts that were solved without them. They
    /// shaped the choices, so their error is no estimate. Many samples leave none.
    size_t count, *samples;
    float *logits;
} few_solution;

/// The caller releases what *out holds, also on failure.
few_status few_solve(few_device *device, const few_solve_task *task, const few_settings *settings,
                     const few_callbacks *calls, few_arena *arena, few_solution *out,
                     few_error *err);
