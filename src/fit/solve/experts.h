// The experts. Each tunes itself on the inner folds, and is then solved on all rows.
#pragma once
#include "fit/solve/blend.h"
#include "net/layer.h"

typedef struct {
    few_blend_fit alone;  ///< Its held-out scores, and how they fare.
    const char *settings; ///< What it chose, in words.
    const float *bias;    ///< [classes], added to its scores. May be NULL.
    /// Its scores are the inputs times these [width][classes], or else what a layer appends.
    const float *weights;
    const char *layer; ///< As YAML.
    const float *tensors[FEW_SLOTS];
} few_expert;

typedef struct {
    few_arena *lasting; ///< For all that a few_expert points to.
    few_arena scratch;  ///< Released after each expert.
    bool fc_reg;        ///< Whether to search FC_Reg's p.
    /// [folds][width]: how much each column helped the trees that omit a fold. NULL without them.
    const float *gains;
} few_workshop;

typedef few_status few_expert_solver(const few_problem *p, few_workshop *shop, few_expert *out,
                                     few_error *err);

few_expert_solver few_solve_linear;                   ///< Logistic regression.
few_expert_solver few_solve_forest, few_solve_kernel; ///< For dense rows.
few_expert_solver few_solve_ridge, few_solve_bayes;   ///< For sparse rows; the ridge for few.

/// If so, the copies expert applies. It has no say on most rows, so it is not fitted alone, and it
/// has no layer if it finds nothing to recall.
bool few_copies_are_common(const few_problem *p);
few_expert_solver few_solve_copies;

/// Sets the expert's layer to a forest of these sizes.
few_status few_describe_forest(const few_problem *p, size_t trees, size_t nodes, size_t leaves,
                               float floor, few_arena *arena, few_expert *out, few_error *err);
