// The settings that say what a table's columns are for, and how a column is found.
#pragma once
#include <jansson.h>

#include "base/options.h"
#include "data/source.h"
#include "io/tables/csv.h"

/// Each text is as the user gave it, or NULL.
typedef struct {
    const char *label, *id, *group, *text;
    const char *ignore, *categorical, *numeric; ///< Lists, with commas.
    const char *encoding;
    int header;                   ///< A few_header.
    int decimal;                  ///< A few_decimal.
    bool one_column;              ///< No setting: the reader's own knowledge, as in few_csv_hints.
    const few_request *in_memory; ///< No setting: see few_frame_adopt().
} few_column_settings;
extern const few_option few_column_options[];

/// Reads the settings. Of label, id, group and text, those not given come from the
/// strings of those names in `schema`, which may be NULL.
few_status few_column_settings_read(const few_settings *settings, const json_t *schema,
                                    few_column_settings *out, few_error *err);
/// Opens a table in which the settings' columns, and the schema's "columns", are expected.
few_status few_columns_open(few_csv *csv, const char *path, const few_column_settings *settings,
                            const json_t *schema, few_error *err);

/// Finds a column by its exact name; else by a name that differs only in letter case, blanks and
/// punctuation. Gives FEW_ABSENT if there is none, or `name` is NULL. Fails if there are several.
few_status few_column_named(few_csv *csv, const char *name, size_t *column, few_error *err);
/// The same, but `name` may also be a 1-based position.
few_status few_column_find(few_csv *csv, const char *name, size_t *column, few_error *err);
/// The same, but an absent column is an error that names `setting` and lists the columns.
few_status few_column_require(few_csv *csv, const char *setting, const char *name, size_t *column,
                              few_error *err);
/// Sets marks[column] for each column of a setting's list, which may be NULL.
few_status few_columns_mark(few_csv *csv, const char *setting, const char *list, bool *marks,
                            few_error *err);
/// Writes "a, b, c", shortened in the middle if there are many.
void few_columns_list(const few_csv *csv, char *out, size_t size);
