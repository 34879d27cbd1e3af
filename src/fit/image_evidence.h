// What the pilots found about some images, and the settings that follow from it.
#pragma once
#include "fit/image_budget.h"
#include "fit/symmetry.h"

/// A schedule that draws this many samples bears stronger distortions, and beats six short ones.
enum { FEW_LONG_SCHEDULE = 200000, FEW_CHALLENGERS = 3 };

/// A setting of FC_Reg that is raced against none.
typedef struct {
    const char *weight, *power;
} few_challenger;
extern const few_challenger few_challengers[FEW_CHALLENGERS];

typedef struct {
    few_choice base;
    const few_dataset *dataset;
    few_marks plain[1 + FEW_PROBES],
        still[1 + FEW_PROBES]; ///< With shifts and stretches, and without.
    few_marks regularised[FEW_CHALLENGERS];
    size_t finalist; ///< FEW_CHALLENGERS if none beat the plain pilot in the first round.
    few_sizing sizing;
    bool quick;
    double fold_work; ///< In trainings on all the rows.
} few_image_evidence;

bool few_searches_fc_reg(const few_image_evidence *evidence, const few_draft *draft);
/// Whether the still pilot was far better on these rows, and by `margin` standard errors.
few_status few_stillness_wins(const few_image_evidence *evidence, few_rows rows, double margin,
                              bool *wins, few_error *err);
/// `choice` is the base of such evidence.
few_status few_apply_image_evidence(const few_choice *choice, few_rows rows, const few_draft *draft,
                                    few_error *err);
