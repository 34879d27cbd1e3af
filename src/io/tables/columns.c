#include "io/tables/columns.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "data/unicode.h"
#include "io/tables/frame.h"

const few_option few_column_options[] = {
    FEW_TEXT("label", few_column_settings, label, NULL, "COLUMN",
             "The classes: a column's name or 1-based position, an array in a .npz, or a file of "
             "labels for a .npy"),
    FEW_TEXT("id", few_column_settings, id, NULL, "COLUMN", "Column that names each sample"),
    FEW_TEXT("group", few_column_settings, group, NULL, "COLUMN|PATTERN",
             "Samples that share this column, or this part of the file name, stay in one fold"),
    FEW_TEXT("text", few_column_settings, text, NULL, "COLUMN", "Classify this column as text"),
    FEW_TEXT("ignore", few_column_settings, ignore, NULL, "COLUMN,...", "Columns to leave out"),
    FEW_TEXT("categorical", few_column_settings, categorical, NULL, "COLUMN,...",
             "Columns to use as categories, whatever they look like"),
    FEW_TEXT("numeric", few_column_settings, numeric, NULL, "COLUMN,...",
             "Columns to use as numbers, whatever they look like"),
    FEW_TEXT("encoding", few_column_settings, encoding, NULL, "NAME",
             "Encoding of a text file that is not UTF-8, such as latin1"),
    FEW_CHOICE("header", few_column_settings, header, "auto", "auto|yes|no",
               "Whether a table starts with its column names"),
    FEW_CHOICE("decimal", few_column_settings, decimal, "auto", "auto|point|comma",
               "A table's decimal mark"),
    {0}};

static void inherit(const char **setting, const json_t *schema, const char *name) {
    if (!*setting) *setting = json_string_value(json_object_get(schema, name));
}

few_status few_column_settings_read(const few_settings *settings, const json_t *schema,
                                    few_column_settings *out, few_error *err) {
    *out = (few_column_settings){0};
    FEW_TRY(few_options_read(few_column_options, settings, out, err));
    inherit(&out->label, schema, "label");
    inherit(&out->id, schema, "id");
    inherit(&out->group, schema, "group");
    inherit(&out->text, schema, "text");
    return FEW_OK;
}

static few_status expect(few_csv *csv, few_csv_hints *hints, const char *name, few_error *err) {
    if (!name) return FEW_OK;
    FEW_TRY(few_normalise(name, FEW_NAME_KEY, &csv->text, &name, err));
    return few_string_set_add(&hints->expected, name, &csv->arena, NULL, err);
}

few_status few_columns_open(few_csv *csv, const char *path, const few_column_settings *settings,
                            const json_t *schema, few_error *err) {
    if (settings->in_memory) return few_frame_open(csv, settings, err);
    few_csv_hints hints = {.encoding = settings->encoding,
                           .header = (few_header)settings->header,
                           .one_column = settings->one_column};
    const char *const given[] = {settings->label, settings->id, settings->group, settings->text};
    for (size_t i = 0; i < FEW_COUNT(given); i++) {
        double position = 0;
        if (given[i] && !few_parse_number(given[i], &position))
            FEW_TRY(expect(csv, &hints, given[i], err));
    }
    const json_t *columns = json_object_get(schema, "columns");
    for (size_t c = 0; c < json_array_size(columns); c++)
        FEW_TRY(expect(csv, &hints, json_string_value(json_array_get(columns, c)), err));
    return few_csv_open(csv, path, &hints, err);
}

#define SEVERAL (FEW_ABSENT - 1)

// Indexes the exact names (way 0) and their keys (way 1): wide tables have many to look up.
static few_status index_names(few_csv *csv, few_error *err) {
    for (size_t way = 0; way < 2; way++) {
        FEW_NEW(&csv->arena, csv->index[way].columns, csv->width, err);
        few_string_set *set = &csv->index[way].names;
        for (size_t c = 0; c < csv->width; c++) {
            const char *name = csv->names[c];
            if (way) FEW_TRY(few_normalise(name, FEW_NAME_KEY, &csv->text, &name, err));
            const size_t known = set->count;
            size_t number = 0;
            FEW_TRY(few_string_set_add(set, name, &csv->arena, &number, err));
            csv->index[way].columns[number] = number < known ? SEVERAL : c;
        }
    }
    return FEW_OK;
}

few_status few_column_named(few_csv *csv, const char *name, size_t *column, few_error *err) {
    *column = FEW_ABSENT;
    if (!name) return FEW_OK;
    if (!csv->index[1].columns) FEW_TRY(index_names(csv, err));
    double unused = 0;
    const size_t ways = few_parse_number(name, &unused) ? 1 : 2; // "1.5" is not "15".
    for (size_t way = 0; way < ways && *column == FEW_ABSENT; way++) {
        const char *key = name;
        if (way) FEW_TRY(few_normalise(name, FEW_NAME_KEY, &csv->text, &key, err));
        const size_t number = few_string_set_find(&csv->index[way].names, key);
        if (number != FEW_ABSENT) *column = csv->index[way].columns[number];
    }
    if (*column != SEVERAL) return FEW_OK;
    return few_fail(err, FEW_ERR_DATA, "%s: several columns are called '%s'; rename all but one",
                    csv->lines.path, name);
}

few_status few_column_find(few_csv *csv, const char *name, size_t *column, few_error *err) {
    FEW_TRY(few_column_named(csv, name, column, err));
    double position = 0;
    if (name && *column == FEW_ABSENT && few_parse_number(name, &position) && position >= 1 &&
        position <= (double)csv->width && position == floor(position))
        *column = (size_t)position - 1;
    return FEW_OK;
}

few_status few_column_require(few_csv *csv, const char *setting, const char *name, size_t *column,
                              few_error *err) {
    FEW_TRY(few_column_find(csv, name, column, err));
    if (!name || *column != FEW_ABSENT) return FEW_OK;
    char list[600];
    few_columns_list(csv, list, sizeof list);
    few_spelling spelling = {.typed = name};
    for (size_t c = 0; c < csv->width; c++) few_spelling_offer(&spelling, csv->names[c]);
    const bool near = csv->header && spelling.distance <= 2;
    return few_fail(err, FEW_ERR_DATA, "%s: no column '%s' for --%s%s%s%s The columns are %s",
                    csv->lines.path, name, setting, near ? "; did you mean '" : "",
                    near ? spelling.best : "", near ? "'?" : ".", list);
}

// A name may hold commas itself, so the longest match comes first.
few_status few_columns_mark(few_csv *csv, const char *setting, const char *list, bool *marks,
                            few_error *err) {
    while (list && *list) {
        char *name = few_arena_text(&csv->arena, list, strlen(list));
        if (!name) return few_no_memory(err);
        size_t column = FEW_ABSENT;
        FEW_TRY(few_column_find(csv, name, &column, err));
        if (column == FEW_ABSENT) name[strcspn(name, ",")] = '\0';
        FEW_TRY(few_column_require(csv, setting, name + strspn(name, " "), &column, err));
        marks[column] = true;
        list += strlen(name) + (list[strlen(name)] == ',');
    }
    return FEW_OK;
}

void few_columns_list(const few_csv *csv, char *out, size_t size) {
    enum { FIRST = 20, LAST = 3 };
    if (!csv->header) {
        few_format(out, size, "1 to %zu (there is no header)", csv->width);
        return;
    }
    size_t used = few_format(out, size, "%s", "");
    for (size_t c = 0; c < csv->width && used < size; c++) {
        const bool cut = c == FIRST && csv->width > FIRST + LAST;
        if (cut) c = csv->width - LAST;
        used += few_format(out + used, size - used, "%s%s%s", c ? ", " : "", cut ? "..., " : "",
                           csv->names[c]);
    }
}
