// What a WordPiece tokeniser is made of: wordpiece_store.c builds one, and wordpiece.c runs it.
#pragma once
#include "data/string_set.h"
#include "data/wordpiece.h"

enum { FEW_MAX_WORD = 100 }; ///< Characters. A longer word is unknown.

/// Text that stands for one token wherever it appears, such as "[SEP]".
typedef struct {
    const char *text;
    size_t length;
    uint32_t token;
} few_literal;

struct few_wordpiece {
    few_arena arena;
    json_t *section;  ///< The rules, as the model file has them.
    const char *list; ///< Each token's piece and a NUL, in order.
    size_t list_bytes, size;

    few_string_set pieces;
    uint32_t *tokens;     ///< By a piece's number in the set.
    size_t longest_piece; ///< In bytes.
    uint32_t unknown, start, end;
    bool lowers, strips_accents, splits_ideographs;
    few_literal *literals;
    size_t literal_count;
    bool starts_literal[256];
};
