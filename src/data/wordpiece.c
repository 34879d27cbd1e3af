// Text to tokens in one pass, by the rules of Hugging Face's BertNormalizer, BertPreTokenizer and
// WordPiece.
#include <string.h>
#include <utf8proc.h>

#include "base/numbers.h"
#include "data/wordpiece_parts.h"

typedef struct {
    const few_wordpiece *w;
    uint32_t *tokens;
    size_t count, room;
    int32_t word[FEW_MAX_WORD];
    size_t length;  ///< It goes on counting when the word is full.
    size_t settled; ///< No later mark moves before this place.
} reader;

static void emit(reader *r, uint32_t token) {
    if (r->count < r->room) r->tokens[r->count++] = token;
}

// Takes the longest known piece, again and again. False if some part of the word has none.
static bool split_word(const reader *r, uint32_t *tokens, size_t *count) {
    char text[2 + 4 * FEW_MAX_WORD + 1];
    size_t ends[FEW_MAX_WORD + 1] = {2};
    for (size_t i = 0; i < r->length; i++)
        ends[i + 1] = ends[i] + (size_t)utf8proc_encode_char(r->word[i], (uint8_t *)text + ends[i]);
    for (size_t first = 0, end = 0; first < r->length; first = end) {
        // The mark of a continuation overwrites bytes that are done with.
        const size_t from = first ? ends[first] - 2 : 2;
        if (first) text[from] = text[from + 1] = '#';
        size_t found = FEW_ABSENT;
        for (end = r->length; end > first; end--) {
            if (ends[end] - from > r->w->longest_piece) continue;
            const char kept = end < r->length ? text[ends[end]] : '\0';
            text[ends[end]] = '\0';
            found = few_string_set_find(&r->w->pieces, text + from);
            text[ends[end]] = kept;
            if (found != FEW_ABSENT) break;
        }
        if (found == FEW_ABSENT) return false;
        tokens[(*count)++] = r->w->tokens[found];
    }
    return true;
}

static void end_word(reader *r) {
    if (r->length == 0) return;
    uint32_t tokens[FEW_MAX_WORD];
    size_t count = 0;
    if (r->length <= FEW_MAX_WORD && split_word(r, tokens, &count))
        for (size_t i = 0; i < count; i++) emit(r, tokens[i]);
    else
        emit(r, r->w->unknown);
    r->length = r->settled = 0;
}

static bool is_among(int32_t c, const int32_t (*ranges)[2], size_t count) {
    for (size_t i = 0; i < count && c >= ranges[i][0]; i++)
        if (c <= ranges[i][1]) return true;
    return false;
}

static bool is_ideograph(int32_t c) {
    static const int32_t ranges[][2] = {{0x3400, 0x4dbf},   {0x4e00, 0x9fff},   {0xf900, 0xfaff},
                                        {0x20000, 0x2a6df}, {0x2a700, 0x2b81f}, {0x2b920, 0x2ceaf},
                                        {0x2f800, 0x2fa1f}};
    return is_among(c, ranges, FEW_COUNT(ranges));
}

// Hugging Face's tokeniser has the categories of an old Unicode. It takes the marks, punctuation
// and format characters in these ranges, which came later, for letters, and three others have
// changed.
static utf8proc_category_t category_of(int32_t c) {
    static const int32_t later[][2] = {
        {0x61d, 0x61d},     {0x7fd, 0x7fd},     {0x890, 0x8e2},     {0x9fd, 0x9fe},
        {0xa76, 0xa76},     {0xafa, 0xaff},     {0xb55, 0xb55},     {0xc04, 0xc3c},
        {0xc77, 0xc77},     {0xc84, 0xc84},     {0xd00, 0xd00},     {0xd3b, 0xd3c},
        {0xd81, 0xd81},     {0xeba, 0xeba},     {0xece, 0xece},     {0x180f, 0x1886},
        {0x1abf, 0x1ace},   {0x1b7d, 0x1b7e},   {0x1df6, 0x1dfb},   {0x2e43, 0x2e5d},
        {0xa82c, 0xa82c},   {0xa8c5, 0xa8c5},   {0xa8ff, 0xa8ff},   {0xa9bd, 0xa9bd},
        {0x10d24, 0x10f89}, {0x11070, 0x11074}, {0x110c2, 0x110cd}, {0x111cf, 0x111cf},
        {0x1123e, 0x11241}, {0x1133b, 0x1133b}, {0x11438, 0x1145e}, {0x11660, 0x1166c},
        {0x116b9, 0x116b9}, {0x1182f, 0x11fff}, {0x12ff1, 0x13455}, {0x16e97, 0x16f4f},
        {0x16fe2, 0x16fe4}, {0x1cf00, 0x1cf46}, {0x1e000, 0x1e4ef}, {0x1e944, 0x1e95f}};
    if (c == 0x166d || c == 0x111c9) return UTF8PROC_CATEGORY_PO;
    if (c == 0x1734) return UTF8PROC_CATEGORY_MN;
    return is_among(c, later, FEW_COUNT(later)) ? UTF8PROC_CATEGORY_LO : utf8proc_category(c);
}

static int mark_order(int32_t c) { return utf8proc_get_property(c)->combining_class; }

static void append(reader *r, int32_t c) {
    size_t at = r->length++;
    if (at >= FEW_MAX_WORD) return;
    // Decomposition also sorts each run of marks.
    const int order = r->w->strips_accents ? mark_order(c) : 0;
    for (; order && at > r->settled && mark_order(r->word[at - 1]) > order; at--)
        r->word[at] = r->word[at - 1];
    r->word[at] = c;
}

static void take_part(reader *r, int32_t c) {
    const utf8proc_category_t category = category_of(c);
    if (r->w->strips_accents && category == UTF8PROC_CATEGORY_MN) {
        if (mark_order(c) == 0) r->settled = r->length;
        return;
    }
    // All of ASCII's symbols count as punctuation.
    const bool alone = category >= UTF8PROC_CATEGORY_PC &&
                       category <= (c < 128 ? UTF8PROC_CATEGORY_SO : UTF8PROC_CATEGORY_PO);
    if (alone) end_word(r);
    append(r, r->w->lowers ? utf8proc_tolower(c) : c);
    if (r->w->lowers && c == 0x130) append(r, 0x307); // The one capital that lowers to two.
    if (alone) end_word(r);
}

static void take(reader *r, int32_t c) {
    const utf8proc_category_t category = category_of(c);
    if (c == '\t' || c == '\n' || c == '\r' ||
        (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP)) {
        end_word(r);
        return;
    }
    if (category >= UTF8PROC_CATEGORY_CC || c == 0xfffd) return;
    const bool alone = r->w->splits_ideographs && is_ideograph(c);
    int32_t parts[4] = {c}; // No canonical decomposition is longer.
    utf8proc_ssize_t count = 1;
    if (c >= 128 && r->w->strips_accents)
        count = utf8proc_decompose_char(c, parts, FEW_COUNT(parts), UTF8PROC_DECOMPOSE, NULL);
    if (alone) end_word(r);
    for (size_t i = 0; i < few_min((size_t)count, FEW_COUNT(parts)); i++) take_part(r, parts[i]);
    if (alone) end_word(r);
}

static const few_literal *longest_literal(const few_wordpiece *w, const char *text) {
    const few_literal *best = NULL;
    if (!w->starts_literal[(uint8_t)*text]) return NULL;
    for (const few_literal *l = w->literals; l < w->literals + w->literal_count; l++)
        if ((!best || l->length > best->length) && strncmp(text, l->text, l->length) == 0) best = l;
    return best;
}

size_t few_wordpiece_encode(const few_wordpiece *wordpiece, const char *text, size_t most,
                            uint32_t *tokens) {
    reader r = {.w = wordpiece, .tokens = tokens, .room = most - 1};
    emit(&r, wordpiece->start);
    while (*text && r.count < r.room) {
        const few_literal *literal = longest_literal(wordpiece, text);
        if (literal) {
            end_word(&r);
            emit(&r, literal->token);
            text += literal->length;
            continue;
        }
        int32_t c = 0;
        const utf8proc_ssize_t length =
            utf8proc_iterate((const uint8_t *)text, (utf8proc_ssize_t)strnlen(text, 4), &c);
        if (length > 0) take(&r, c);
        text += length > 0 ? length : 1;
    }
    end_word(&r);
    tokens[r.count] = wordpiece->end;
    return r.count + 1;
}
