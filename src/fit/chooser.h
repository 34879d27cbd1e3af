// What the choosers for each kind of model share.
#pragma once
#include "fit/choose.h"
#include "fit/effort.h"

/// Settings in the making.
typedef struct {
    const few_settings *flags;
    few_settings *settings;
    json_t *reasons; ///< May be NULL.
} few_draft;

/// A chooser's evidence starts with this.
struct few_choice {
    const few_settings *flags;
    few_status (*apply)(const few_choice *choice, few_rows rows, const few_draft *draft,
                        few_error *err);
};

static inline bool few_draft_is_given(const few_draft *draft, const char *name) {
    return few_settings_find(draft->flags, name) != NULL;
}
bool few_draft_is_set_to(const few_draft *draft, const char *name, const char *value);
/// Does nothing if the user gave that setting.
FEW_PRINTF(4)
few_status few_draft_set(const few_draft *draft, few_error *err, const char *name,
                         const char *format, ...);
FEW_PRINTF(5)
few_status few_draft_explain(const few_draft *draft, few_error *err, const char *what,
                             const char *chosen, const char *why, ...);

/// For a dataset with a ResNet attached. Sets *tunes if fine-tuning is better than a head alone.
few_status few_choose_tuning(const few_question *question, const few_draft *draft, bool *tunes,
                             few_error *err);
/// The draft holds the recipe auto-image, under the flags.
few_status few_choose_for_images(const few_question *question, const few_draft *draft,
                                 const few_choice **out, few_error *err);
