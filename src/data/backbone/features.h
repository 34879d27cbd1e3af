// A dataset remembers what a frozen backbone made of its samples, so that folds and trials compute
// each sample's features once. Threads may share it.
#pragma once
#include "data/backbone/extractor.h"

/// NULL when out of memory. Every few_dataset_new() has one.
struct few_features *few_features_new(void);
void few_features_free(struct few_features *features); ///< Accepts NULL.

/// Offers a backbone to the encoders that are fitted to this dataset, and fits the intensity range
/// to its images. The settings say where features are computed.
few_status few_attach_backbone(few_dataset *dataset, few_backbone *backbone,
                               const few_settings *settings, few_error *err);
/// Opens and attaches the backbone that the settings name, if any, and puts its lasting name in
/// them: no "auto", and no relative path.
few_status few_use_backbone(few_dataset *dataset, few_settings *settings,
                            const few_callbacks *calls, few_error *err);
/// NULL if nothing is attached.
const few_lens *few_attached_lens(const few_dataset *dataset);
/// With a backbone attached, fits the range to these rows alone and computes their features now,
/// with progress. Call it before any encoder is fitted.
few_status few_prepare_features(few_dataset *dataset, few_rows rows, const few_callbacks *calls,
                                few_error *err);

typedef struct {
    few_rows rows;
    bool with_variants;
    few_extractor *extractor; ///< May be NULL. Where a backbone is attached, its settings win.
    const few_callbacks *calls;
} few_feature_request;

/// Computes what is missing, and fills features[rows][variants asked for][width], unless NULL.
few_status few_get_features(const few_lens *lens, const few_dataset *dataset,
                            const few_feature_request *request, float *features, few_error *err);
/// The threads to use for this dataset's images: 1 unless a backbone is attached.
int few_attached_threads(const few_dataset *dataset);
