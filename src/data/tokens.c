#include "data/tokens.h"

#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "base/numbers.h"
#include "base/random.h"
#include "data/unicode.h"

few_role few_role_of(int32_t point) {
    if (point < 0x80) {
        if ((point >= 'a' && point <= 'z') || (point >= '0' && point <= '9')) return FEW_LETTER;
        return point <= ' ' ? FEW_GAP : FEW_SINGLE;
    }
    const bool kana_or_han = (point >= 0x3040 && point <= 0x9FFF) ||
                             (point >= 0xF900 && point <= 0xFAFF) ||
                             (point >= 0x20000 && point <= 0x3FFFF);
    const utf8proc_category_t category = utf8proc_category(point);
    if (category >= UTF8PROC_CATEGORY_ZS) return FEW_GAP;
    const bool letter = category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NO;
    return letter && !kana_or_han ? FEW_LETTER : FEW_SINGLE;
}

// Phones and word processors curl quotes as one types.
static int32_t straightened(int32_t point) {
    if (point == 0x2018 || point == 0x2019) return '\'';
    return point == 0x201C || point == 0x201D ? '"' : point;
}

static uint64_t extend(uint64_t hash, uint64_t item) {
    hash = (hash ^ item) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 32;
}

// `word` has its blanks at both ends.
static void add_characters(few_grams *grams, const int32_t *word, size_t size,
                           few_gram_sizes sizes) {
    uint64_t *out = grams->hashes + grams->count;
    for (size_t start = 0; start + sizes.shortest <= size; start++) {
        uint64_t hash = 0x243f6a8885a308d3U;
        for (size_t length = 1; length <= few_min(sizes.longest, size - start); length++) {
            hash = extend(hash, (uint64_t)word[start + length - 1]);
            if (length >= sizes.shortest) *out++ = (hash | 2U) & ~(uint64_t)1;
        }
    }
    grams->count = (size_t)(out - grams->hashes);
}

// runs[k] is the hash of the last k + 1 words. The text's start counts as a word before the first.
static void add_word(few_grams *grams, size_t size, uint64_t *runs, size_t position,
                     few_gram_sizes sizes) {
    uint64_t word = 0x13198a2e03707344U;
    for (size_t i = 1; i <= size; i++) word = extend(word, (uint64_t)grams->points[i]);
    for (size_t k = few_min(sizes.words, position + 2); k-- > 0;) {
        runs[k] = few_scramble(k ? 3 * runs[k - 1] + word : word);
        grams->hashes[grams->count++] = runs[k] | 1U;
    }
    grams->points[0] = grams->points[size + 1] = ' ';
    if (sizes.longest && few_role_of(grams->points[1]) == FEW_LETTER)
        add_characters(grams, grams->points, size + 2, sizes);
}

static few_status make_room(few_grams *grams, size_t bytes, few_gram_sizes sizes, few_error *err) {
    // A word of n letters has at most n + 2 n-grams of each length.
    const size_t needed = (bytes + 2) * (sizes.words + 3 * sizes.longest + 1);
    if (needed <= grams->capacity) return FEW_OK;
    free(grams->hashes);
    free(grams->points);
    grams->hashes = malloc(needed * sizeof *grams->hashes);
    grams->points = malloc(needed * sizeof *grams->points);
    grams->capacity = grams->hashes && grams->points ? needed : 0;
    return grams->capacity ? FEW_OK : few_no_memory(err);
}

few_status few_grams_find(few_grams *grams, const char *text, few_gram_sizes sizes,
                          few_error *err) {
    FEW_TRY(few_normalise(text, FEW_FOLDED, &grams->folded, &text, err));
    FEW_TRY(make_room(grams, grams->folded.size, sizes, err));
    grams->count = 0;
    uint64_t runs[FEW_MAX_GRAM] = {1};
    size_t position = 0;
    size_t size = 0;
    for (const uint8_t *next = (const uint8_t *)text;;) {
        int32_t point = *next;
        next += point < 0x80 ? 1 : utf8proc_iterate(next, -1, &point);
        const few_role kind = few_role_of(point);
        if (kind == FEW_LETTER) {
            grams->points[++size] = point;
            continue;
        }
        if (size) add_word(grams, size, runs, position++, sizes);
        size = 0;
        if (!point) return FEW_OK;
        grams->points[1] = straightened(point);
        if (kind == FEW_SINGLE) add_word(grams, 1, runs, position++, sizes);
    }
}

void few_grams_release(few_grams *grams) {
    free(grams->hashes);
    free(grams->points);
    few_buffer_release(&grams->folded);
    *grams = (few_grams){0};
}
