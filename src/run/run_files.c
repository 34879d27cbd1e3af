#include "run/run_files.h"

#include <dirent.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "fit/recipe.h"
#include "run/pages.h"

// The metrics come last: they say that the files before them belong together.
enum { CHECKPOINT, MODEL, RECIPE, HISTORY, METRICS, FILE_COUNT };
static const char *const names[FILE_COUNT] = {FEW_CHECKPOINT_FILE, FEW_MODEL_FILE, "recipe.yaml",
                                              FEW_HISTORY_FILE, "metrics.json"};

static const char *staged_name(few_context *c, size_t file) {
    const char *name = few_arena_format(&c->arena, "%s.0.partial", names[file]);
    return name ? few_folder_file(&c->folder, name) : "";
}

json_t *few_run_read_metrics(few_context *c) {
    json_t *metrics = json_load_file(few_folder_file(&c->folder, names[METRICS]), 0, NULL);
    if (json_object_get(metrics, "fewfit")) return metrics;
    json_decref(metrics);
    return NULL;
}

static bool holds_run(few_context *c) {
    json_t *metrics = few_run_read_metrics(c);
    bool ours = metrics != NULL;
    json_decref(metrics);
    for (size_t file = CHECKPOINT; file <= MODEL && !ours; file++) {
        few_container *container = NULL;
        ours = few_container_load(few_folder_file(&c->folder, names[file]), &container, NULL) ==
               FEW_OK;
        few_container_free(container);
    }
    return ours;
}

few_status few_run_claim(few_context *c, const char *data, few_error *err) {
    const few_command_flags *flags = &c->flags;
    if (flags->output)
        FEW_TRY(few_folder_claim(&c->folder, flags->output, err));
    else
        FEW_TRY(
            few_folder_claim_new(&c->folder, data, flags->resume ? names[CHECKPOINT] : NULL, err));
    const bool is_run = holds_run(c);
    if (is_run && !flags->overwrite && !flags->resume)
        return few_fail(err, FEW_ERR_IO,
                        "%s already holds a run: give --resume to continue it, --overwrite to "
                        "replace it, or another folder",
                        c->folder.path);
    for (size_t file = 0; file < FILE_COUNT; file++) {
        const char *path = few_folder_file(&c->folder, names[file]);
        if (!is_run && few_exists(path))
            return few_fail(err, FEW_ERR_IO,
                            "%s is damaged or belongs to no fewfit run, and will not be replaced: "
                            "move it, or choose another folder",
                            path);
        few_folder_sweep(&c->folder, names[file]);
    }
    if (few_exists(few_folder_file(&c->folder, FEW_STORE_FOLDER)))
        return few_fail(err, FEW_ERR_IO, "%s holds a comparison: choose another folder",
                        c->folder.path);
    few_folder_sweep(&c->folder, FEW_REPORT_PAGE ".html");
    return few_page_may_replace(c->folder.path, FEW_REPORT_PAGE, is_run, err);
}

static void write_history(const few_training_state *state, few_buffer *out) {
    few_buffer_format(out, "epoch,steps,lr,loss,penalty,error,held_out_loss,held_out_error\n");
    for (size_t e = 0; e < state->epochs; e++) {
        const few_epoch *row = &state->history[e];
        const double figures[] = {row->lr,    row->loss,          row->penalty,
                                  row->error, row->held_out_loss, row->held_out_error};
        few_buffer_format(out, "%zu,%.0f", e + 1, row->steps);
        for (size_t i = 0; i < FEW_COUNT(figures); i++) {
            few_buffer_append(out, ",", 1);
            if (!isnan(figures[i])) few_buffer_format(out, "%.7g", figures[i]);
        }
        few_buffer_append(out, "\n", 1);
    }
}

static few_status write_text(few_context *c, size_t file, const char *path, few_error *err) {
    few_buffer text = {0};
    few_status status = FEW_OK;
    if (file == RECIPE) {
        status = few_recipe_write(c->recipe, &text, err);
    } else if (file == HISTORY) {
        const few_training_state state = few_fitting_state(c->fitting);
        write_history(&state, &text);
    } else {
        few_buffer_json(&text, c->report, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
        few_buffer_append(&text, "\n", 1);
    }
    if (status == FEW_OK) status = few_buffer_status(&text, err);
    if (status == FEW_OK) status = few_write_file(path, text.data, text.size, err);
    few_buffer_release(&text);
    return status;
}

few_status few_run_write_metrics(few_context *c, few_error *err) {
    return write_text(c, METRICS, few_folder_file(&c->folder, names[METRICS]), err);
}

// Removes only what the job runner writes: results named by 16 hexadecimal digits, and drafts.
static void remove_folds(few_context *c) {
    const char *path = few_folder_file(&c->folder, FEW_FOLDS_FOLDER);
    DIR *listing = opendir(path);
    if (!listing) return;
    for (struct dirent *entry = readdir(listing); entry; entry = readdir(listing))
        if (strspn(entry->d_name, "0123456789abcdef") == 16 &&
            strncmp(entry->d_name + 16, ".json", 5) == 0)
            unlinkat(dirfd(listing), entry->d_name, 0);
    closedir(listing);
    rmdir(path);
}

static few_status commit(few_context *c, const few_container *checkpoint, few_error *err) {
    if (checkpoint) FEW_TRY(few_container_save(checkpoint, staged_name(c, CHECKPOINT), err));
    FEW_TRY(few_model_save(c->model, staged_name(c, MODEL), err));
    for (size_t file = RECIPE; file < FILE_COUNT; file++)
        FEW_TRY(write_text(c, file, staged_name(c, file), err));

    FEW_TRY(few_page_remove(c->folder.path, FEW_REPORT_PAGE, err));
    unlink(few_folder_file(&c->folder, names[METRICS]));
    for (size_t file = checkpoint ? CHECKPOINT : MODEL; file < FILE_COUNT; file++) {
        const char *path = few_folder_file(&c->folder, names[file]);
        if (rename(staged_name(c, file), path) != 0) return few_file_error(err, "write", path);
    }
    if (!checkpoint) unlink(few_folder_file(&c->folder, names[CHECKPOINT]));
    remove_folds(c);
    return FEW_OK;
}

few_status few_run_commit(few_context *c, const few_container *checkpoint, few_error *err) {
    const few_status status = commit(c, checkpoint, err);
    for (size_t file = 0; file < FILE_COUNT; file++) few_folder_sweep(&c->folder, names[file]);
    return status;
}

few_status few_run_open(few_context *c, const char *run, few_error *err) {
    const char *path = run;
    if (few_is_folder(run)) {
        path = few_arena_format(&c->arena, "%s/" FEW_MODEL_FILE, run);
        const char *checkpoint = few_arena_format(&c->arena, "%s/" FEW_CHECKPOINT_FILE, run);
        if (!path || !checkpoint) return few_no_memory(err);
        if (!few_exists(path))
            return few_fail(err, FEW_ERR_DATA, "%s holds no " FEW_MODEL_FILE "%s", run,
                            few_exists(checkpoint) ? " yet: finish its training with --resume"
                                                   : ", so it is not a run");
    }
    FEW_TRY(few_model_load(path, &c->model, err));
    return few_scorer_new(c->model, c->call.settings, &c->scorer, err);
}
