// Cuts text in any script into words, and hashes their n-grams.
#pragma once
#include "base/text.h"

typedef struct {
    size_t words;             ///< The longest run of words; 0 for none.
    size_t shortest, longest; ///< The lengths of character n-grams; a longest of 0 for none.
} few_gram_sizes;
enum { FEW_MAX_GRAM = 8 };

typedef enum { FEW_GAP, FEW_LETTER, FEW_SINGLE } few_role; ///< A single is a word by itself.
few_role few_role_of(int32_t point);                       ///< Of a folded character.

/// Starts as {0}, and serves one text after another.
typedef struct {
    /// The text's n-grams, with repeats. They are never 0, and odd for runs of words alone.
    uint64_t *hashes;
    size_t count;

    size_t capacity;
    int32_t *points;
    few_buffer folded;
} few_grams;

/// A word is a run of letters, digits and marks, after NFKC and case folding. Each other visible
/// character is a word of its own, as is each Chinese or Japanese one. Character n-grams lie within
/// one word, with a blank at each end. Models store the hashes, so they must never change.
few_status few_grams_find(few_grams *grams, const char *text, few_gram_sizes sizes, few_error *err);
void few_grams_release(few_grams *grams);
