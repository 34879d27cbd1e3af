// The tables by which exported C finds a text's n-grams, as runtime/texts.h reads them.
#include <inttypes.h>
#include <stdlib.h>
#include <utf8proc.h>

#include "data/unicode.h"
#include "io/export/c_writer.h"

enum { ROLES, FOLDS, STARTS, FOLDED, COLUMNS, TABLES };
enum { IGNORED = FEW_SINGLE + 1, POINTS = 0x110000 };

static void put(few_buffer *table, uint32_t entry) {
    few_buffer_append(table, &entry, sizeof entry);
}
static size_t entries(const few_buffer *table) { return table->size / sizeof(uint32_t); }

// Folds one character. *role is IGNORED if nothing is left of it.
static few_status fold(int32_t point, few_buffer *scratch, few_buffer tables[TABLES], int *role,
                       few_error *err) {
    const utf8proc_category_t category = utf8proc_category(point);
    *role = (int)few_role_of(point);
    if (category == UTF8PROC_CATEGORY_CS || category == UTF8PROC_CATEGORY_CO ||
        (category == UTF8PROC_CATEGORY_CN && !utf8proc_get_property(point)->ignorable))
        return FEW_OK;
    char own[5] = "";
    const char *text = NULL;
    const size_t bytes = (size_t)utf8proc_encode_char(point, (uint8_t *)own);
    FEW_TRY(few_normalise(own, FEW_FOLDED, scratch, &text, err));
    if (!*text) *role = IGNORED;
    int32_t next = 0;
    if (!*text ||
        (utf8proc_iterate((const uint8_t *)text, -1, &next) > 0 && next == point && !text[bytes]))
        return FEW_OK;
    const size_t start = entries(&tables[FOLDED]);
    while (*text) {
        text += utf8proc_iterate((const uint8_t *)text, -1, &next);
        put(&tables[FOLDED], (uint32_t)next);
    }
    put(&tables[STARTS], (uint32_t)start);
    put(&tables[FOLDS], (uint32_t)point << 8 | (uint32_t)(entries(&tables[FOLDED]) - start));
    return FEW_OK;
}

static few_status list_characters(few_buffer tables[TABLES], few_error *err) {
    few_buffer scratch = {0};
    few_status status = FEW_OK;
    for (int point = 1, role = 0, before = -1; status == FEW_OK && point < POINTS; point++) {
        status = fold(point, &scratch, tables, &role, err);
        if (role != before) put(&tables[ROLES], (uint32_t)point << 8 | (uint32_t)role);
        before = role;
    }
    few_buffer_release(&scratch);
    return status;
}

typedef struct {
    uint64_t hash;
    uint32_t column;
} gram;

static int by_hash(const void *left, const void *right) {
    const gram *a = left, *b = right;
    return (a->hash > b->hash) - (a->hash < b->hash);
}

static few_status define_hashes(few_c_writer *w, few_buffer *columns, few_error *err) {
    const few_program_inputs *in = &w->program->inputs;
    gram *grams = NULL;
    FEW_NEW(&w->arena, grams, in->gram_count, err);
    for (size_t i = 0; i < in->gram_count; i++) grams[i] = (gram){in->gram_hashes[i], (uint32_t)i};
    qsort(grams, in->gram_count, sizeof *grams, by_hash);
    few_buffer_format(&w->tables, "static const uint64_t hashes[] = {");
    for (size_t i = 0; i < in->gram_count; i++) {
        few_c_separate(&w->tables, i, 4);
        few_buffer_format(&w->tables, "0x%016" PRIx64, grams[i].hash);
        put(columns, grams[i].column);
    }
    few_buffer_format(&w->tables, "};\n");
    w->needs.constants += in->gram_count * sizeof(uint64_t);
    return FEW_OK;
}

static few_status define_all(few_c_writer *w, few_buffer tables[TABLES], few_error *err) {
    static const char *const names[TABLES] = {"roles", "folds", "starts", "folded", "columns"};
    FEW_TRY(list_characters(tables, err));
    FEW_TRY(define_hashes(w, &tables[COLUMNS], err));
    for (size_t t = 0; t < TABLES; t++) {
        FEW_TRY(few_buffer_status(&tables[t], err));
        few_buffer_format(&w->tables, "static const uint32_t %s[] = {", names[t]);
        for (size_t i = 0; i < entries(&tables[t]); i++) {
            few_c_separate(&w->tables, i, 8);
            few_buffer_format(&w->tables, "%" PRIu32, ((const uint32_t *)tables[t].data)[i]);
        }
        few_buffer_format(&w->tables, "};\n");
        w->needs.constants += tables[t].size;
    }
    const few_gram_sizes sizes = w->program->inputs.gram_sizes;
    few_buffer_format(&w->tables,
                      "static const few_vocabulary vocabulary = {\n    %zu, %zu, %zu, %zu, hashes, "
                      "columns, %zu, %zu, roles, folds, starts, folded};\n",
                      sizes.words, sizes.shortest, sizes.longest, entries(&tables[COLUMNS]),
                      entries(&tables[ROLES]), entries(&tables[FOLDS]));
    return FEW_OK;
}

few_status few_c_vocabulary(few_c_writer *w, few_error *err) {
    few_buffer tables[TABLES] = {0};
    const few_status status = define_all(w, tables, err);
    for (size_t t = 0; t < TABLES; t++) few_buffer_release(&tables[t]);
    return status;
}
