// fewfit bounds
#include "run/bounds.h"

#include <math.h>
#include <string.h>

#include "assess/bounds.h"
#include "fit/model_bounds.h"
#include "model/poses.h"
#include "report/sheet.h"
#include "run/loading.h"
#include "run/run_files.h"

static const char independence[] =
    "Each valid bound holds with 95% confidence on its own, if the samples (or their groups) are "
    "independent draws from the distribution that the model will meet.";

// Rounding down would claim more than was proved.
static double percent_above(double share) { return ceil(10000 * share) / 100; }

void few_state_certificate(const few_certificate *proof, const char *before, few_buffer *text) {
    if (!proof->samples.count) return;
    few_buffer_format(text,
                      "%sCertificate: on new data like these, the error is at most %.2f%%, with "
                      "95%% confidence (%zu errors in %zu samples set aside).",
                      before, percent_above(few_certificate_value(proof)), proof->samples.errors,
                      proof->samples.count);
}

void few_say_certificate(few_context *c) {
    const few_certificate *proof = &c->model->certificate;
    if (!proof->samples.count) return;
    few_state_certificate(proof, "", &c->text);
    few_buffer_append(&c->text, "\n", 1);
    if (proof->draws.count < proof->samples.count)
        few_say(c, "Groups and copies leave %zu independent draws among them.", proof->draws.count);
    if (proof->draws.count < proof->units.count)
        few_say(c, "If each group weighs the same, whatever its size, it is at most %.2f%%.",
                percent_above(few_figure(json_object_get(c->report, "set_aside"), "unit_bound")));
}

static const char *status_of(const few_bound *bound) {
    return isnan(bound->value) ? "not applicable" : bound->caveat ? "indicator" : "valid";
}

static const char *subject(const few_context *c, size_t k) {
    const char *about = few_bound_types[k].about;
    few_pose poses[FEW_MAX_POSES];
    if (strcmp(about, "network") != 0) return about;
    if (c->model->net_count > 1) return "first network";
    return few_model_poses(c->model, 0, poses) > 1 ? "network without mirrors and turns" : about;
}

static few_status describe(few_context *c, const few_model_bounds *result, few_error *err) {
    json_t *list = json_array();
    FEW_TRY(few_json_set(c->report, "bounds", list, err));
    for (size_t k = 0; k < FEW_BOUNDS; k++) {
        const few_bound_type *type = &few_bound_types[k];
        const few_bound *b = &result->bounds[k];
        json_t *entry =
            json_pack("{ss so sb ss ss? ss sI so so ss? ss}", "name", type->name, "value",
                      few_json_number(b->value), "vacuous", !(b->value < 1), "status", status_of(b),
                      "caveat", b->caveat, "about", subject(c, k), "n", (json_int_t)b->n, "error",
                      few_json_number(b->error), "complexity", few_json_number(b->complexity),
                      "complexity_is", type->complexity, "assumptions", type->assumptions);
        FEW_TRY(few_json_append(list, entry, err));
    }
    return few_json_merge(c->report,
                          json_pack("{sf ss sI sI}", "delta", FEW_DELTA, "assumptions",
                                    independence, "training_found",
                                    (json_int_t)result->training_found, "set_aside_found",
                                    (json_int_t)result->set_aside_found),
                          err);
}

static void add_row(few_sheet *sheet, const few_bound_type *type, const few_bound *b,
                    double chance) {
    few_sheet_add(sheet, "%s", type->title);
    if (isnan(b->value)) {
        few_sheet_heading(sheet, "-|-|-|not applicable");
        return;
    }
    few_sheet_add(sheet, "%zu", b->n);
    if (isnan(b->error))
        few_sheet_add(sheet, "-");
    else
        few_sheet_add(sheet, "%.2f%%", 100 * b->error);
    if (b->value < 100)
        few_sheet_add(sheet, "%.2f%%", percent_above(b->value));
    else
        few_sheet_add(sheet, "%.1e%%", 100 * b->value);
    few_sheet_add(sheet, "%s%s", status_of(b),
                  b->value >= 1        ? ", vacuous"
                  : b->value >= chance ? ", no better than a guess"
                                       : "");
}

static void say_result(few_context *c, const few_model_bounds *result) {
    few_say_certificate(c);
    if (!c->model->certificate.samples.count)
        few_say(c, "No certificate: train with --certify to get one.");
    few_say(c, "The data holds %zu of the model's %zu distinct training samples.",
            result->training_found, c->model->samples.count);
    few_sheet sheet = {.columns = 5};
    few_sheet_heading(&sheet, "Bound|Samples|Measured error|At most|Status");
    for (size_t k = 0; k < FEW_BOUNDS; k++)
        add_row(&sheet, &few_bound_types[k], &result->bounds[k],
                1 - 1 / (double)few_model_class_count(c->model));
    few_buffer_append(&c->text, "\n", 1);
    few_sheet_print(&sheet, &c->text);
    few_buffer_format(&c->text, "\n%s\n", independence);
    for (size_t k = 0; k < FEW_BOUNDS; k++) {
        const few_bound_type *type = &few_bound_types[k];
        const few_bound *b = &result->bounds[k];
        few_buffer_format(&c->text, "\n%s, for the %s", type->title, subject(c, k));
        if (!isnan(b->complexity))
            few_buffer_format(&c->text, " (%s: %.4g)", type->complexity, b->complexity);
        if (!isnan(b->value)) few_buffer_format(&c->text, "\n  %s", type->assumptions);
        if (b->caveat)
            few_buffer_format(&c->text, "\n  %s: %s.",
                              isnan(b->value) ? "Not applicable" : "Only an indicator", b->caveat);
    }
    few_buffer_append(&c->text, "\n", 1);
}

few_status few_run_bounds(few_context *c, const char *const *operands, few_error *err) {
    const char *data = operands[1];
    few_model_bounds result;
    FEW_TRY(few_run_open(c, operands[0], err));
    FEW_TRY(few_load_for_model(c, data, err));
    FEW_TRY(few_locate(few_bound_model(c->model, c->train, c->call.settings, &result, err), err,
                       "%s", data));
    FEW_TRY(few_certificate_report(&c->model->certificate, c->report, err));
    FEW_TRY(describe(c, &result, err));
    say_result(c, &result);
    return few_answer(c, err);
}

few_status few_bounds(const char *run, const char *data, const few_call *call, few_error *err) {
    return few_command_run((const char *[]){"bounds", run, data}, 3, call, err);
}
