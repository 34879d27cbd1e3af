#include "fit/watch.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "assess/leave_one_out.h"
#include "assess/margins.h"
#include "assess/spectrum.h"
#include "data/thin.h"
#include "net/graph.h"
#include "net/predictor.h"

// A look costs about a third of training on the same samples, so these keep each kind of look near
// 4% of a long training.
enum { MAX_LOOKS = 12, STEPS_PER_LOOK = 32, EPOCHS_PER_LOOK = 4, PROBE_ROWS = 128 };
enum { TRACKED_RATIOS = 10, MAX_SUSPECTS = 100, MAX_PROBE_VALUES = 1 << 22, MAX_SUMS = 1 << 24 };
enum { MAX_LEFT_OUT = 4096 };
static const char section_name[] = "optional.watch", sums_name[] = "optional.watch.logits";

struct few_watch {
    few_arena arena;
    few_watched on;
    size_t classes;
    few_predictor *predictor;
    few_inputs probe; ///< Empty if the spectrum is not tracked.
    json_t *history;
    float *sums; ///< [rows][classes]: the logits of all looks. NULL if they are not followed.
    size_t looks;
    bool leaves_one_out; ///< Then `sums` come from one such look, at the end.
    bool held_out;
};

static few_status start(few_watch *w, few_error *err) {
    const few_net *net = w->on.model->nets[0];
    const size_t count = w->on.rows.count;
    w->classes = few_net_classes(net);
    w->history = json_array();
    if (!w->history) return few_no_memory(err);
    if (count * w->classes <= MAX_SUMS) FEW_NEW(&w->arena, w->sums, count * w->classes, err);

    w->leaves_one_out = w->on.trainer && net->input.sparse && count <= MAX_LEFT_OUT;

    const bool learns_features = net->group_start[FEW_GROUP_HEAD] > 0;
    if (!learns_features || few_net_width(net) * PROBE_ROWS > MAX_PROBE_VALUES) return FEW_OK;
    few_rows rows = w->on.rows;
    FEW_TRY(few_thin_rows(&rows, PROBE_ROWS, &w->arena, err));
    return few_encoder_encode(w->on.model->encoder, w->on.dataset, rows, false, &w->arena,
                              &w->probe, err);
}

few_status few_watch_new(const few_watched *watched, few_watch **out, few_error *err) {
    *out = calloc(1, sizeof **out);
    if (!*out) return few_no_memory(err);
    (*out)->on = *watched;
    const few_status status = start(*out, err);
    if (status == FEW_OK) return FEW_OK;
    few_watch_free(*out);
    *out = NULL;
    return status;
}

void few_watch_free(few_watch *watch) {
    if (!watch) return;
    few_predictor_free(watch->predictor);
    json_decref(watch->history);
    few_arena_release(&watch->arena);
    free(watch);
}

static few_inputs slice(few_inputs inputs, size_t first, size_t count) {
    const size_t row = first * (1 + inputs.variants);
    inputs.count = count;
    if (inputs.form.sparse)
        inputs.starts += row;
    else
        inputs.values = (const char *)inputs.values +
                        row * few_volume(inputs.form.shape) * few_dtype_size(inputs.type);
    return inputs;
}

// Images go a few at a time, so that the look adds little to the training's memory.
static few_status run(few_watch *w, const few_inputs *inputs, float *logits, float *z,
                      few_error *err) {
    const size_t piece = few_area(inputs->form.shape) > 1 ? 8 : 128;
    const size_t width = few_net_width(w->on.model->nets[0]);
    for (size_t first = 0; first < inputs->count; first += piece) {
        const few_inputs part = slice(*inputs, first, few_min(piece, inputs->count - first));
        FEW_TRY(few_predictor_run(w->predictor, &part, logits ? logits + first * w->classes : NULL,
                                  z ? z + first * width : NULL, err));
    }
    return FEW_OK;
}

// A network that overflows is skipped here, and left for the training to refuse.
static few_status look_at_spectrum(few_watch *w, size_t steps, few_arena *scratch, few_error *err) {
    const size_t width = few_net_width(w->on.model->nets[0]), rows = w->probe.count;
    float *z = NULL;
    few_spectrum spectrum;
    FEW_NEW(scratch, z, rows * width, err);
    FEW_TRY(run(w, &w->probe, NULL, z, err));
    if (!few_all_finite(z, rows * width)) return FEW_OK;
    FEW_TRY(few_spectrum_of(z, rows, width, 0, scratch, &spectrum, err));
    json_t *ratios =
        few_json_numbers(spectrum.trace_ratios, few_min(spectrum.count, TRACKED_RATIOS));
    return few_json_append(w->history,
                           json_pack("{sI sf so}", "steps", (json_int_t)steps, "effective_rank",
                                     spectrum.effective_rank, "trace_ratios", ratios),
                           err);
}

static few_status look_at_labels(few_watch *w, few_arena *scratch, few_error *err) {
    const size_t count = w->on.rows.count * w->classes;
    float *logits = NULL;
    FEW_NEW(scratch, logits, count, err);
    const few_training_data *data = w->on.data;
    FEW_TRY(w->leaves_one_out
                ? few_leave_one_out(data->inputs, data->labels, w->classes, logits, err)
                : run(w, data->inputs, logits, NULL, err));
    if (!few_all_finite(logits, count)) return FEW_OK;
    bool memorised = w->looks > 0; // Then all margins are alike, and would only dilute the others.
    for (size_t i = 0; memorised && i < w->on.rows.count; i++)
        memorised =
            few_most_probable(logits + i * w->classes, w->classes) == (size_t)data->labels[i];
    if (memorised) return FEW_OK;
    for (size_t i = 0; i < count; i++) w->sums[i] += logits[i];
    w->looks++;
    return FEW_OK;
}

// The looks crowd at the start, where a network changes most.
static bool spectrum_is_due(const few_training_state *state) {
    const size_t total = state->total_steps, looks = few_min(total / STEPS_PER_LOOK, MAX_LOOKS);
    for (size_t k = 1; k < looks; k++)
        if (state->steps == few_ceil_div(total * k * k, looks * looks)) return true;
    return state->finished;
}

// A network may memorise within a few epochs or hundreds, so the gaps grow by a constant factor.
static bool labels_are_due(const few_training_state *state) {
    if (!state->epochs || state->history[state->epochs - 1].steps != (double)state->steps)
        return false;
    const size_t total = state->total_steps / (size_t)state->history[0].steps;
    const size_t looks = few_min(total / EPOCHS_PER_LOOK, MAX_LOOKS);
    for (size_t k = 1; k < looks; k++)
        if ((double)state->epochs == ceil(pow((double)total, (double)k / (double)looks)))
            return true;
    return state->finished;
}

few_status few_watch_step(few_watch *w, few_error *err) {
    const few_training_state state = few_trainer_state(w->on.trainer);
    const bool labels = w->sums && (w->leaves_one_out ? state.finished : labels_are_due(&state));
    const bool spectrum = w->probe.count && spectrum_is_due(&state);
    if (!labels && !spectrum) return FEW_OK;

    const few_net *net = w->on.model->nets[0];
    FEW_TRY(few_trainer_deliver(w->on.trainer, err));
    if (w->predictor)
        few_predictor_reload(w->predictor, net->weights);
    else
        FEW_TRY(few_predictor_new(w->on.device, net, &w->predictor, err));
    few_arena scratch = {0};
    few_status status = spectrum ? look_at_spectrum(w, state.steps, &scratch, err) : FEW_OK;
    if (labels && status == FEW_OK) status = look_at_labels(w, &scratch, err);
    few_arena_release(&scratch);
    return status;
}

// The network itself speaks for the samples that no inner fold could judge.
few_status few_watch_solution(few_watch *w, const few_solution *solution, few_error *err) {
    if (!w->sums) return FEW_OK;
    if (solution->count < w->on.rows.count) {
        FEW_TRY(few_predictor_new(w->on.device, w->on.model->nets[0], &w->predictor, err));
        FEW_TRY(run(w, w->on.data->inputs, w->sums, NULL, err));
    }
    for (size_t i = 0; i < solution->count; i++)
        memcpy(w->sums + solution->samples[i] * w->classes, solution->logits + i * w->classes,
               w->classes * sizeof *w->sums);
    w->held_out = solution->count > 0;
    w->looks = few_all_finite(w->sums, w->on.rows.count * w->classes);
    return FEW_OK;
}

few_status few_watch_save(const few_watch *w, few_container *container, few_error *err) {
    const size_t count = w->on.rows.count * w->classes;
    if (w->looks)
        FEW_TRY(few_container_put_tensor(container, sums_name, FEW_F32, 1, &count, w->sums, err));
    json_t *section = json_pack("{sI sO}", "looks", (json_int_t)w->looks, "history", w->history);
    return few_container_put_section(container, section_name, section, err);
}

few_status few_watch_restore(few_watch *w, const few_container *container, few_error *err) {
    if (!few_container_has(container, section_name)) return FEW_OK;
    json_t *section = NULL;
    FEW_TRY(few_container_section(container, section_name, &section, err));
    if (json_array_extend(w->history, json_object_get(section, "history")) != 0)
        return few_fail(err, FEW_ERR_DATA, "the section %s is damaged", section_name);
    w->looks = w->sums ? (size_t)json_integer_value(json_object_get(section, "looks")) : 0;
    if (!w->looks) return FEW_OK;
    const size_t count = w->on.rows.count * w->classes;
    const void *saved = NULL;
    FEW_TRY(few_container_tensor(container, sums_name, FEW_F32, count, &saved, err));
    memcpy(w->sums, saved, count * sizeof *w->sums);
    return FEW_OK;
}

static few_status list_suspects(const few_watch *w, few_arena *scratch, json_t *list,
                                few_error *err) {
    few_doubt *doubts = NULL;
    size_t count = 0;
    const int32_t *labels = w->on.data->labels;
    FEW_TRY(few_find_doubts(w->sums, labels, w->on.rows.count, w->classes, scratch, &doubts, &count,
                            err));
    for (const few_doubt *d = doubts; d < doubts + few_min(count, MAX_SUSPECTS); d++) {
        const size_t row = w->on.rows.index[d->sample];
        const json_t *classes = w->on.model->classes;
        json_t *entry = json_pack("{sI so sO sO so}", "row", (json_int_t)row, "id",
                                  few_json_text(w->on.dataset->ids[row]), "label",
                                  json_array_get(classes, (size_t)labels[d->sample]), "likely",
                                  json_array_get(classes, d->rival), "margin",
                                  few_json_number(d->margin / (double)w->looks));
        FEW_TRY(few_json_append(list, entry, err));
    }
    return FEW_OK;
}

few_status few_watch_report(const few_watch *w, json_t *report, few_error *err) {
    FEW_TRY(few_json_set(report, "spectrum_history", json_incref(w->history), err));
    const char *method = w->leaves_one_out ? "leave-one-out" : "margins";
    FEW_TRY(few_json_set(report, "suspect_method", json_string(w->held_out ? "held-out" : method),
                         err));
    const bool known = w->looks && (!w->on.trainer || few_trainer_state(w->on.trainer).finished);
    json_t *list = known ? json_array() : json_null();
    FEW_TRY(few_json_set(report, "suspect_labels", list, err));
    few_arena scratch = {0};
    const few_status status = known ? list_suspects(w, &scratch, list, err) : FEW_OK;
    few_arena_release(&scratch);
    return status;
}
