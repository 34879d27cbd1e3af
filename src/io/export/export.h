// A model in a form that runs without fewfit.
#pragma once
#include "base/json.h"
#include "io/export/program.h"

enum { FEW_EXPORT_SAMPLES = 3 };
/// The values of an export's status: few_advice, and then this.
enum { FEW_UNREADABLE = FEW_UNFAMILIAR + 1, FEW_STATUSES };
extern const char *const few_status_names[FEW_STATUSES];

/// Sets in `about`:
///   fewfit, classes, statuses, trust, holds_training_rows
///   backbone       {name, licence}, if there is one
///   inputs         [{name, type, shape, columns?, categories?}], without the batch's axis
///   preprocessing  sentences on what is left to the caller
few_status few_export_describe(const few_program *program, json_t *about, few_error *err);

/// Samples that are drawn at random, and owe nothing to single training samples.
few_status few_export_make_up(const few_program *program, few_dataset **out, few_error *err);
/// Sets "inputs" and "outputs" in `samples`, each an object of nested arrays with a row for each of
/// the first readable samples. The outputs are the scorer's.
few_status few_export_samples(const few_program *program, few_scorer *scorer, few_dataset *dataset,
                              json_t *samples, few_error *err);

few_status few_write_onnx(const few_program *program, const json_t *about, few_buffer *out,
                          few_error *err);

typedef struct {
    const char *prefix; ///< Of every external name: a C identifier.
    const char *header; ///< The header's file name.
    const json_t *about, *samples;
} few_c_request;

enum { FEW_C_SOURCE, FEW_C_HEADER, FEW_C_SAMPLES, FEW_C_FILES };
/// What the exported code needs, in bytes.
typedef struct {
    size_t work, stack, constants;
} few_c_needs;

few_status few_write_c(const few_program *program, const few_c_request *request,
                       few_buffer files[FEW_C_FILES], few_c_needs *needs, few_error *err);
