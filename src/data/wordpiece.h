// BERT's tokeniser. It never changes, so threads may share one.
#pragma once
#include "base/container.h"

typedef struct few_wordpiece few_wordpiece;

/// A published model's files, NULL where it has none. One of the first two is needed.
typedef struct {
    const json_t *tokenizer; ///< tokenizer.json
    const char *vocabulary;  ///< The text of vocab.txt, which serves without tokenizer.json.
    const json_t *config;    ///< tokenizer_config.json
    const json_t *sentence;  ///< sentence_bert_config.json
} few_wordpiece_source;

/// Refuses any other tokeniser by name. Keeps no pointer into the source.
few_status few_wordpiece_import(const few_wordpiece_source *source, few_wordpiece **out,
                                few_error *err);
void few_wordpiece_free(few_wordpiece *wordpiece); ///< Accepts NULL.
/// Every token is below this.
size_t few_wordpiece_size(const few_wordpiece *wordpiece);

/// These use the section "wordpiece", and tensors whose names start with "wordpiece.".
few_status few_wordpiece_save(const few_wordpiece *wordpiece, few_container *container,
                              few_error *err);
few_status few_wordpiece_load(const few_container *container, few_wordpiece **out, few_error *err);

/// Writes [CLS], as many of the text's tokens as fit, and [SEP], and returns their count. `most` is
/// at least 2. Bytes that are not UTF-8 are dropped.
size_t few_wordpiece_encode(const few_wordpiece *wordpiece, const char *text, size_t most,
                            uint32_t *tokens);
