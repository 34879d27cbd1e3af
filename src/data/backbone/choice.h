// The settings that pick a backbone.
#pragma once
#include "base/options.h"
#include "data/dataset.h"
#include "data/framing.h"

typedef struct {
    const char *name; ///< NULL for none.
    size_t size;      ///< 0 for the published one.
    bool crops, fine_tunes;
    size_t frozen_stages;
    bool keeps_statistics;
} few_backbone_choice;

extern const few_option few_backbone_options[];
/// Also refuses a backbone's settings without a backbone.
few_status few_backbone_choose(const few_settings *settings, few_backbone_choice *choice,
                               few_error *err);
/// True if the choice is "auto", and only the kind of data can settle it.
bool few_backbone_awaits_kind(const few_backbone_choice *choice);
/// How such a choice will frame images.
few_framing few_automatic_framing(const few_backbone_choice *choice);
/// The name with "auto" settled. NULL if no backbone reads this kind of data.
const char *few_backbone_name(const few_backbone_choice *choice, few_kind kind);
few_framing few_chosen_framing(const few_backbone_choice *choice, few_framing published);
