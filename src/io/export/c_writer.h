// What the files that print a program as C share.
#pragma once
#include "io/export/export.h"

typedef struct {
    const few_program *program;
    const few_c_request *request;
    const char *upper; ///< The prefix in capitals, for macros.
    few_arena arena;
    size_t *offsets; ///< Of each step's result in the work area, in floats.
    bool *printed;   ///< For each constant.
    few_buffer tables, calls;
    few_c_needs needs;
} few_c_writer;

/// Sets `offsets` and needs.work.
few_status few_c_plan_memory(few_c_writer *w, few_error *err);
/// Prints the table `vocabulary`, with the Unicode tables that cutting a text needs.
few_status few_c_vocabulary(few_c_writer *w, few_error *err);
void few_c_header(const few_c_writer *w, few_buffer *out);
void few_c_samples(const few_c_writer *w, few_buffer *out);
/// The prediction function's, without a semicolon.
void few_c_signature(const few_c_writer *w, few_buffer *out);
const char *few_c_pixel_type(few_dtype depth);

// ---- Text

/// A literal that is safe in code and in a // comment, whatever the bytes.
void few_c_string(few_buffer *out, const char *text);
/// A literal that reads back exactly. `value` is finite.
void few_c_float(few_buffer *out, float value);
/// Goes before item `i` of a list in braces.
void few_c_separate(few_buffer *out, size_t i, size_t per_line);
/// Defines a constant, whose floats are then `name`.values.
void few_c_floats(few_buffer *out, const char *name, const float *values, size_t count);
/// Appends the parts of runtime/ that `code` needs.
void few_c_runtime(few_buffer *out, const char *code);
