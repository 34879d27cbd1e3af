// backbone_features DATA OUT backbone=MODEL [NAME=VALUE]...
// Writes the features of the readable samples to OUT as float32, and prints their ids and labels.
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/json.h"
#include "data/backbone/features.h"
#include "data/split.h"
#include "io/open.h"

typedef struct {
    few_settings settings;
    few_backbone *backbone;
    few_dataset *data;
    json_t *samples;
} job;

static few_status run(char **words, job *j, few_error *err) {
    for (char **word = words + 2; *word; word++) {
        const char *name = strsep(word, "=");
        FEW_TRY(few_settings_set(&j->settings, name, *word ? *word : "true", err));
    }
    few_backbone *opened = NULL;
    FEW_TRY(few_backbone_open(&j->settings, FEW_IMAGES, NULL, &opened, err));
    j->backbone = opened;
    few_request request = {.path = words[0],
                           .purpose = FEW_FOR_SCORING,
                           .settings = &j->settings,
                           .framing = j->backbone->framing};
    FEW_TRY(few_device_threads(&j->settings, &request.threads, err));
    FEW_TRY(few_data_load(&request, &j->data, err));
    few_dataset *data = j->data;
    few_feature_request wanted = {0};
    float *features = NULL;
    FEW_TRY(few_attach_backbone(data, j->backbone, &j->settings, err));
    FEW_TRY(few_usable_rows(data, &data->arena, &wanted.rows, err));
    const size_t count = wanted.rows.count * j->backbone->width;
    FEW_NEW(&data->arena, features, count, err);
    FEW_TRY(few_get_features(few_attached_lens(data), data, &wanted, features, err));
    for (size_t i = 0; i < wanted.rows.count; i++) {
        const size_t row = wanted.rows.index[i];
        FEW_TRY(few_json_append(
            j->samples, json_pack("[ss]", data->ids[row], data->classes[data->labels[row]]), err));
    }
    return few_write_file(words[1], features, count * sizeof *features, err);
}

int main(int argc, char **argv) {
    few_error err = {"usage: backbone_features DATA OUT backbone=MODEL [NAME=VALUE]..."};
    job j = {.samples = json_array()};
    const bool done = argc > 3 && run(argv + 1, &j, &err) == FEW_OK;
    if (done) json_dumpf(j.samples, stdout, 0);
    if (!done) fprintf(stderr, "%s\n", err.message);
    json_decref(j.samples);
    few_dataset_free(j.data);
    few_backbone_release(j.backbone);
    few_arena_release(&j.settings.arena);
    return !done;
}
