// Builds a tokeniser from a published model's files or from a model file, and saves it.
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/numbers.h"
#include "data/wordpiece_parts.h"

#define SECTION "wordpiece"
#define PIECES "wordpiece.pieces"
enum { MAX_TOKENS = 1 << 20, MAX_LITERALS = 1024 };

void few_wordpiece_free(few_wordpiece *wordpiece) {
    if (!wordpiece) return;
    json_decref(wordpiece->section);
    few_arena_release(&wordpiece->arena);
    free(wordpiece);
}

size_t few_wordpiece_size(const few_wordpiece *wordpiece) { return wordpiece->size; }

static few_status hand_over(few_status status, few_wordpiece *w, few_wordpiece **out) {
    *out = status == FEW_OK ? w : NULL;
    if (!*out) few_wordpiece_free(w);
    return status;
}

// ---- From the list of pieces and the section to a working tokeniser

static few_status index_pieces(few_wordpiece *w, const char *list, size_t bytes, few_error *err) {
    for (size_t i = 0; list && i < bytes; i++) w->size += list[i] == '\0';
    if (!list || w->size == 0 || w->size > MAX_TOKENS || list[bytes - 1] != '\0')
        return few_fail(err, FEW_ERR_DATA, "a vocabulary needs 1 to %d tokens", MAX_TOKENS);
    w->list_bytes = bytes;
    w->list = few_arena_copy(&w->arena, list, bytes);
    if (!w->list) return few_no_memory(err);
    FEW_NEW(&w->arena, w->tokens, w->size, err);
    for (uint32_t token = 0; token < w->size; token++, list += strlen(list) + 1) {
        size_t number = 0;
        FEW_TRY(few_string_set_add(&w->pieces, list, &w->arena, &number, err));
        w->tokens[number] = token; // Of two equal lines, transformers keeps the later.
        w->longest_piece = few_max(w->longest_piece, strlen(list));
    }
    return FEW_OK;
}

static few_status token_of(const json_t *number, uint32_t *token, few_error *err) {
    const json_int_t value = json_is_integer(number) ? json_integer_value(number) : -1;
    if (value < 0 || value >= MAX_TOKENS)
        return few_fail(err, FEW_ERR_DATA, "a token's number should lie below %d", MAX_TOKENS);
    *token = (uint32_t)value;
    return FEW_OK;
}

static few_status find_literal(const json_t *literals, const char *text, uint32_t *token,
                               few_error *err) {
    const json_t *number = json_object_get(literals, text);
    if (!number) return few_fail(err, FEW_ERR_DATA, "the vocabulary lacks the token '%s'", text);
    return token_of(number, token, err);
}

static few_status adopt_rules(few_wordpiece *w, few_error *err) {
    int lowers = 0, strips = 0, splits = 0;
    const char *unknown = NULL, *start = NULL, *end = NULL, *text = NULL;
    json_t *literals = NULL, *number = NULL;
    if (json_unpack(w->section, "{sb sb sb ss ss ss so!}", "lowers", &lowers, "strips_accents",
                    &strips, "splits_ideographs", &splits, "unknown", &unknown, "start", &start,
                    "end", &end, "literals", &literals) != 0)
        return few_fail(err, FEW_ERR_DATA, "section '" SECTION "' is not as expected");
    w->lowers = lowers;
    w->strips_accents = strips;
    w->splits_ideographs = splits;
    if (json_object_size(literals) > MAX_LITERALS)
        return few_fail(err, FEW_ERR_DATA, "more than %d added tokens are not supported",
                        MAX_LITERALS);
    FEW_NEW(&w->arena, w->literals, json_object_size(literals), err);
    json_object_foreach(literals, text, number) {
        few_literal *literal = &w->literals[w->literal_count++];
        *literal = (few_literal){text, strlen(text)};
        if (!*text) return few_fail(err, FEW_ERR_DATA, "an added token is empty");
        FEW_TRY(token_of(number, &literal->token, err));
        w->starts_literal[(uint8_t)*text] = true;
        w->size = few_max(w->size, (size_t)literal->token + 1);
    }
    FEW_TRY(find_literal(literals, unknown, &w->unknown, err));
    FEW_TRY(find_literal(literals, start, &w->start, err));
    return find_literal(literals, end, &w->end, err);
}

// ---- The model file

few_status few_wordpiece_save(const few_wordpiece *w, few_container *container, few_error *err) {
    FEW_TRY(few_container_put_section(container, SECTION, json_deep_copy(w->section), err));
    return few_container_put_tensor(container, PIECES, FEW_U8, 1, &w->list_bytes, w->list, err);
}

static few_status load(few_wordpiece *w, const few_container *container, few_error *err) {
    json_t *section = NULL;
    const void *list = NULL;
    size_t rank = 0;
    const size_t *dims = few_container_shape(container, PIECES, &rank);
    const size_t bytes = dims && rank == 1 ? dims[0] : 0;
    FEW_TRY(few_container_section(container, SECTION, &section, err));
    FEW_TRY(few_container_tensor(container, PIECES, FEW_U8, bytes, &list, err));
    FEW_TRY(index_pieces(w, list, bytes, err));
    w->section = json_deep_copy(section);
    return w->section ? adopt_rules(w, err) : few_no_memory(err);
}

few_status few_wordpiece_load(const few_container *container, few_wordpiece **out, few_error *err) {
    few_wordpiece *w = calloc(1, sizeof *w);
    return hand_over(w ? load(w, container, err) : few_no_memory(err), w, out);
}

// ---- Published files

static const char *text_at(const json_t *object, const char *key, const char *usual) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : usual;
}

static few_status insist(const char *what, const char *found, const char *only, few_error *err) {
    if (strcmp(found, only) == 0) return FEW_OK;
    return few_fail(err, FEW_ERR_DATA, "the tokeniser's %s '%s' is not supported, only '%s'", what,
                    found, only);
}

static few_status check_pipeline(const json_t *tokenizer, few_error *err) {
    const json_t *model = json_object_get(tokenizer, "model");
    const json_t *normalizer = json_object_get(tokenizer, "normalizer");
    const json_t *limit = json_object_get(model, "max_input_chars_per_word");
    // The oldest files leave out the model's type.
    FEW_TRY(
        insist("model", text_at(model, "type", limit ? "WordPiece" : "none"), "WordPiece", err));
    FEW_TRY(insist("prefix", text_at(model, "continuing_subword_prefix", "##"), "##", err));
    FEW_TRY(insist("normalizer", text_at(normalizer, "type", "none"), "BertNormalizer", err));
    FEW_TRY(insist("pre_tokenizer",
                   text_at(json_object_get(tokenizer, "pre_tokenizer"), "type", "none"),
                   "BertPreTokenizer", err));
    if (json_is_false(json_object_get(normalizer, "clean_text")))
        return few_fail(err, FEW_ERR_DATA, "a tokeniser without clean_text is not supported");
    if (limit && json_integer_value(limit) != FEW_MAX_WORD)
        return few_fail(err, FEW_ERR_DATA, "max_input_chars_per_word is supported only at %d",
                        FEW_MAX_WORD);
    return FEW_OK;
}

static few_status list_from_json(json_t *vocabulary, few_arena *arena, few_buffer *list,
                                 few_error *err) {
    const char **pieces = NULL, *piece = NULL;
    json_t *number = NULL;
    size_t count = 0;
    uint32_t token = 0;
    json_object_foreach(vocabulary, piece, number) {
        FEW_TRY(token_of(number, &token, err));
        count = few_max(count, (size_t)token + 1);
    }
    FEW_NEW(arena, pieces, count, err);
    json_object_foreach(vocabulary, piece, number) {
        token = (uint32_t)json_integer_value(number);
        if (pieces[token]) return few_fail(err, FEW_ERR_DATA, "two pieces are token %u", token);
        pieces[token] = piece;
    }
    for (size_t i = 0; i < count; i++) {
        piece = pieces[i] ? pieces[i] : "";
        few_buffer_append(list, piece, strlen(piece) + 1);
    }
    return FEW_OK;
}

static void list_from_lines(const char *text, few_buffer *list) {
    if (strncmp(text, "\xef\xbb\xbf", 3) == 0) text += 3;
    while (*text) {
        const size_t length = strcspn(text, "\r\n");
        few_buffer_append(list, text, length);
        few_buffer_append(list, "", 1);
        text += length;
        text += *text == '\r';
        text += *text == '\n';
    }
}

static few_status import_pieces(few_wordpiece *w, const few_wordpiece_source *source,
                                few_error *err) {
    few_buffer list = {0};
    few_status status = FEW_OK;
    if (source->tokenizer) {
        FEW_TRY(check_pipeline(source->tokenizer, err));
        json_t *vocabulary = json_object_get(json_object_get(source->tokenizer, "model"), "vocab");
        status = list_from_json(vocabulary, &w->arena, &list, err);
    } else if (source->vocabulary) {
        list_from_lines(source->vocabulary, &list);
    } else {
        return few_fail(err, FEW_ERR_DATA, "there is neither tokenizer.json nor vocab.txt");
    }
    if (status == FEW_OK) status = few_buffer_status(&list, err);
    if (status == FEW_OK) status = index_pieces(w, list.data, list.size, err);
    few_buffer_release(&list);
    return status;
}

static few_status add_token(json_t *literals, const json_t *token, json_int_t number,
                            few_error *err) {
    const char *text = text_at(token, "content", "");
    if (json_is_true(json_object_get(token, "normalized")) ||
        json_is_true(json_object_get(token, "single_word")))
        return few_fail(err, FEW_ERR_DATA,
                        "the added token '%s' is normalized or single_word, which is not supported",
                        text);
    return few_json_set(literals, text, json_integer(number), err);
}

static const char *special(const json_t *config, const char *key, const char *usual) {
    return text_at(config, key, text_at(json_object_get(config, key), "content", usual));
}

static few_status import_literals(few_wordpiece *w, const few_wordpiece_source *source,
                                  few_error *err) {
    static const char *const specials[][3] = {{"unk_token", "[UNK]", "unknown"},
                                              {"cls_token", "[CLS]", "start"},
                                              {"sep_token", "[SEP]", "end"},
                                              {"pad_token", "[PAD]"},
                                              {"mask_token", "[MASK]"}};
    json_t *literals = json_object_get(w->section, "literals"), *token = NULL;
    for (size_t i = 0; i < FEW_COUNT(specials); i++) {
        const char *text = special(source->config, specials[i][0], specials[i][1]);
        const size_t found = few_string_set_find(&w->pieces, text);
        if (specials[i][2])
            FEW_TRY(few_json_set(w->section, specials[i][2], json_string(text), err));
        if (found != FEW_ABSENT)
            FEW_TRY(few_json_set(literals, text, json_integer(w->tokens[found]), err));
    }
    const char *key = NULL;
    json_t *numbered = json_object_get(source->config, "added_tokens_decoder");
    json_object_foreach(numbered, key, token) {
        double number = -1;
        if (!few_parse_number(key, &number) || number < 0 || number > MAX_TOKENS) number = -1;
        FEW_TRY(add_token(literals, token, (json_int_t)number, err));
    }
    const json_t *listed = json_object_get(source->tokenizer, "added_tokens");
    for (size_t i = 0; (token = json_array_get(listed, i)); i++)
        FEW_TRY(add_token(literals, token, json_integer_value(json_object_get(token, "id")), err));
    return FEW_OK;
}

static bool flag(const json_t *object, const char *key, bool usual) {
    const json_t *value = json_object_get(object, key);
    return json_is_boolean(value) ? json_is_true(value) : usual;
}

static few_status import(few_wordpiece *w, const few_wordpiece_source *source, few_error *err) {
    // BERT's own classes take their switches from tokenizer_config.json, and the general ones from
    // tokenizer.json.
    const char *class = text_at(source->config, "tokenizer_class", "BertTokenizer");
    const bool general = source->tokenizer && (strcmp(class, "PreTrainedTokenizerFast") == 0 ||
                                               strcmp(class, "TokenizersBackend") == 0);
    if (!general && strcmp(class, "BertTokenizerFast") != 0)
        FEW_TRY(insist("class", class, "BertTokenizer", err));
    FEW_TRY(import_pieces(w, source, err));
    const json_t *rules = general || !source->config
                              ? json_object_get(source->tokenizer, "normalizer")
                              : source->config;
    const bool lowers = flag(rules, "do_lower_case", flag(rules, "lowercase", true));
    w->section = json_pack(
        "{sb sb sb s{}}", "lowers", lowers || flag(source->sentence, "do_lower_case", false),
        "strips_accents", flag(rules, "strip_accents", lowers), "splits_ideographs",
        flag(rules, "tokenize_chinese_chars", flag(rules, "handle_chinese_chars", true)),
        "literals");
    if (!w->section) return few_no_memory(err);
    FEW_TRY(import_literals(w, source, err));
    return adopt_rules(w, err);
}

few_status few_wordpiece_import(const few_wordpiece_source *source, few_wordpiece **out,
                                few_error *err) {
    few_wordpiece *w = calloc(1, sizeof *w);
    return hand_over(w ? import(w, source, err) : few_no_memory(err), w, out);
}
