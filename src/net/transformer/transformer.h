// A frozen transformer encoder, which turns images or token sequences into feature vectors. It
// never changes, so threads may share one.
#pragma once
#include "base/container.h"
#include "base/numbers.h"
#include "kernels/device.h"

typedef struct few_transformer few_transformer;

/// A published model's parsed files. Those after `config` are NULL where the model has none.
typedef struct {
    const json_t *config;   ///< config.json
    const json_t *modules;  ///< modules.json
    const json_t *pooling;  ///< 1_Pooling/config.json
    const json_t *sentence; ///< sentence_bert_config.json
    /// The images that it will be given. The sides are multiples of the patch size, and both 0 mean
    /// 224. A text model ignores them.
    size_t height, width;
} few_transformer_source;

typedef struct {
    bool reads_text;
    size_t features;
    few_shape image;               ///< Zero for a text model.
    size_t vocabulary, max_tokens; ///< Zero for an image model. The count includes [CLS] and [SEP].
    size_t multiply_adds;          ///< Of one image, or of one token.
} few_transformer_form;

/// Refuses by name what it cannot compute. It needs no weights, so call it before fetching them.
few_status few_transformer_check(const few_transformer_source *source, few_transformer_form *form,
                                 few_error *err);
/// Checks the same, and every tensor's shape and values. Keeps no pointer into its arguments.
few_status few_transformer_import(const few_transformer_source *source,
                                  const few_container *weights, int threads, few_transformer **out,
                                  few_error *err);
void few_transformer_free(few_transformer *transformer); ///< Accepts NULL.
few_transformer_form few_transformer_form_of(const few_transformer *transformer);

/// These use the section "transformer", and tensors whose names start with "transformer.".
few_status few_transformer_save(const few_transformer *transformer, few_container *container,
                                few_error *err);
few_status few_transformer_load(const few_container *container, few_transformer **out,
                                few_error *err);

/// Writes image `index`, normalised and channels-last. Several threads call it at once, each with
/// its own `thread`, which is below the device's thread count.
typedef void few_draw_image(void *context, size_t index, int thread, float *pixels);

/// These fill features[count][form.features], on all of the device's threads. A sample's features
/// depend neither on the others nor on the thread count. A call costs about a millisecond beyond
/// its arithmetic, so report progress between calls.
few_status few_transformer_run_images(const few_transformer *transformer, few_device *device,
                                      size_t count, few_draw_image *draw, void *context,
                                      float *features, few_error *err);
/// Text i is tokens[starts[i]] up to tokens[starts[i + 1]].
few_status few_transformer_run_texts(const few_transformer *transformer, few_device *device,
                                     size_t count, const uint32_t *tokens, const size_t *starts,
                                     float *features, few_error *err);
