// Samples in memory, as they were read: nothing here is fitted to them.
#pragma once
#include <jansson.h>

#include "base/arena.h"
#include "base/numbers.h"

typedef enum {
    FEW_IMAGES,   ///< In `values`.
    FEW_FEATURES, ///< In `values`, as FEW_F32 of shape 1 x 1 x features. NaN is a missing value.
    FEW_TABLE,    ///< In `table`.
    FEW_TEXTS     ///< In `texts`.
} few_kind;

enum { FEW_UNLABELLED = -1, FEW_MAX_CLASSES = 10000 };

typedef struct few_dataset {
    few_arena arena; ///< Owns every array and string below.
    few_kind kind;
    size_t count;

    few_shape shape;
    few_dtype type; ///< FEW_U8, FEW_U16 or FEW_F32.
    void *values;   ///< [count][height][width][channels]
    struct few_table *table;
    const char **texts; ///< UTF-8, [count][1 + variants]: each text, then its paraphrases.
    size_t variants;

    const char **ids;    ///< What `predict` calls each sample: a path, a cell or a row number.
    const char **faults; ///< Why a sample is unreadable, else NULL. NULL if all are readable.
    uint64_t *hashes;    ///< Of each sample's content, whatever its label, id or place.

    int32_t *labels; ///< Positions in `classes`, or FEW_UNLABELLED. NULL if there are no labels.
    const char **classes; ///< Those that occur here, in natural order. Match them by name.
    size_t class_count;

    const char **groups; ///< The user's: a patient or a slide. NULL if there are none.
    /// Samples with one number stay on one side of every split: a group, or copies of a sample.
    /// Numbers are below `count`. The audit sets this; NULL means that each sample stands alone.
    size_t *clusters;

    /// How the reader took the files: image size, columns. It is stored in the model and handed
    /// back to the reader, so that later data is read alike. The dataset holds one reference.
    json_t *schema;
    /// Sentences from the reader for the audit, such as a column that gives the label away.
    const char **findings;
    size_t finding_count;
    struct few_features *features; ///< Its backbone, and what that has made of the samples.
} few_dataset;

/// Some rows of a dataset. Subsets, folds and splits are all of this kind; nothing is copied.
typedef struct {
    const size_t *index;
    size_t count;
} few_rows;

const char *few_kind_name(few_kind kind); ///< In the plural: "images".

/// An empty dataset, or NULL when out of memory.
few_dataset *few_dataset_new(few_kind kind);
void few_dataset_free(few_dataset *dataset); ///< Accepts NULL.

/// Sets `labels` and `classes` from one name per sample, kept literally and copied. NULL or ""
/// is unlabelled. Refuses more than FEW_MAX_CLASSES.
few_status few_dataset_set_labels(few_dataset *dataset, const char *const *names, few_error *err);
/// Sets `groups` to copies of one name per sample. NULL or "" is in no group.
few_status few_dataset_set_groups(few_dataset *dataset, const char *const *names, few_error *err);
/// Sets `ids` to the row numbers from `first` on.
few_status few_dataset_number_rows(few_dataset *dataset, size_t first, few_error *err);
/// Sets `hashes` from `values`, or from `texts` apart from letter case, spacing and punctuation.
few_status few_dataset_hash(few_dataset *dataset, few_error *err);
FEW_PRINTF(3)
few_status few_dataset_add_finding(few_dataset *dataset, few_error *err, const char *format, ...);
/// Natural order: "2" before "10". Only equal strings compare equal.
int few_natural_order(const char *a, const char *b);
