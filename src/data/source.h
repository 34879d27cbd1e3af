// A source hands out the samples of one part of the user's data, in input order.
#pragma once
#include "base/settings.h"
#include "data/dataset.h"
#include "data/framing.h"

typedef enum { FEW_PART_TRAIN, FEW_PART_VAL, FEW_PART_TEST } few_part;

typedef enum {
    FEW_FOR_TRAINING,  ///< Labels are needed, and texts get their paraphrases.
    FEW_FOR_SCORING,   ///< Labels are needed.
    FEW_FOR_PREDICTION ///< Labels are ignored, and may be absent.
} few_purpose;

typedef struct {
    const char *path;
    few_part part; ///< Data without parts of its own is read whole, whatever this says.
    few_purpose purpose;
    const json_t *schema; ///< The training data's, which these samples must fit. Else NULL.
    const few_settings *settings;
    const few_callbacks *callbacks;
    int threads;
    few_framing framing; ///< How a backbone wants images that have no schema yet, if one does.
    const few_arrays *samples; ///< If not NULL, the data, for which `path` is only a name.
} few_request;

typedef struct few_source few_source;
struct few_source {
    /// Gives the next samples, at most `limit`, as a dataset for the caller to free; at the end,
    /// NULL. Given a schema, memory depends on `limit` and not on the size of the data. Without
    /// one, `limit` is SIZE_MAX.
    few_status (*read)(few_source *source, size_t limit, few_dataset **out, few_error *err);
    void (*close)(few_source *source);
    size_t total; ///< The number of samples, or 0 if only reading tells.
};
