// A pretrained network, with the preprocessing that it was trained with. It never changes, so
// datasets, folds and threads share one.
#pragma once
#include <stdatomic.h>

#include "data/backbone/choice.h"
#include "data/wordpiece.h"
#include "net/net.h"
#include "net/transformer/transformer.h"

enum { FEW_COLOURS = 3 };

typedef struct few_backbone {
    atomic_size_t holders;
    few_arena arena;
    const char *name, *licence;
    /// Its name on the hub or its folder: as given, and absolute. NULL if it came from a model.
    const char *asked, *source;
    few_kind kind;   ///< FEW_IMAGES or FEW_TEXTS.
    uint64_t digest; ///< Of all that its features depend on.
    size_t width;    ///< Of its features.

    few_framing framing;
    double mean[FEW_COLOURS], deviation[FEW_COLOURS]; ///< With black at 0 and white at 1.

    /// One of the first two, except in a fine-tuned model, which has weights of its own.
    few_net *resnet;
    few_transformer *transformer;
    few_wordpiece *wordpiece;
} few_backbone;

/// Reads the chosen backbone, downloading it if need be. `kind` only settles "auto".
few_status few_backbone_open(const few_settings *settings, few_kind kind,
                             const few_callbacks *calls, few_backbone **out, few_error *err);

/// An empty one with one holder, or NULL when out of memory.
few_backbone *few_backbone_new(void);
few_backbone *few_backbone_hold(few_backbone *backbone);
void few_backbone_release(few_backbone *backbone); ///< Accepts NULL.
/// Sets `kind` and `width` from the networks, and checks that the parts fit each other.
few_status few_backbone_complete(few_backbone *backbone, few_error *err);

/// These use the section "backbone", and those of its networks and tokeniser.
few_status few_backbone_save(const few_backbone *backbone, bool with_weights,
                             few_container *container, few_error *err);
few_status few_backbone_load(const few_container *container, few_backbone **out, few_error *err);
