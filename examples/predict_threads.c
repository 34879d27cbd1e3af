// Loads a model of two features from memory, and classifies a grid of points from several threads.
// Usage: predict_threads MODEL_FILE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include <fewfit.h>

enum { THREADS = 4, SIDE = 20, MAX_FILE_BYTES = 1 << 26 };

typedef struct {
    const few_model *model;
    int first_row;
    char (*picture)[SIDE + 1];
    few_status status;
    few_error err;
} job;

// Marks a point with its class's first letter, or with ? if the answer is not to be trusted.
static few_status draw_point(job *j, few_scorer *scorer, int row, int column) {
    const float point[2] = {2.0F * (float)column / SIDE - 1, 2.0F * (float)row / SIDE - 1};
    const few_arrays sample = {.count = 1, .features = 2, .type = FEW_F32, .values = point};
    bool set[2] = {false};
    few_advice advice = FEW_UNSURE;
    const few_status status = few_scorer_advise(scorer, &sample, NULL, set, &advice, &j->err);
    j->picture[row][column] = advice == FEW_SURE ? *few_model_class_name(j->model, set[1]) : '?';
    return status;
}

// The threads share the model. Each has a scorer of its own, which starts no further threads.
static void *draw_rows(void *argument) {
    job *j = argument;
    few_scorer *scorer = NULL;
    few_settings *settings = few_settings_new();
    j->status = few_settings_set(settings, "threads", "1", &j->err);
    if (j->status == FEW_OK) j->status = few_scorer_new(j->model, settings, &scorer, &j->err);
    for (int row = j->first_row; row < SIDE; row += THREADS)
        for (int column = 0; column < SIDE && j->status == FEW_OK; column++)
            j->status = draw_point(j, scorer, row, column);
    few_scorer_free(scorer);
    few_settings_free(settings);
    return NULL;
}

static bool draw(const few_model *model, few_error *err) {
    char picture[SIDE][SIDE + 1] = {{0}};
    job jobs[THREADS];
    pthread_t threads[THREADS];
    bool started[THREADS], drawn = true;
    for (int t = 0; t < THREADS; t++) {
        jobs[t] = (job){.model = model, .first_row = t, .picture = picture};
        started[t] = pthread_create(&threads[t], NULL, draw_rows, &jobs[t]) == 0;
        if (!started[t]) draw_rows(&jobs[t]);
    }
    for (int t = 0; t < THREADS; t++) {
        if (started[t]) pthread_join(threads[t], NULL);
        if (jobs[t].status != FEW_OK) *err = jobs[t].err;
        drawn = drawn && jobs[t].status == FEW_OK;
    }
    for (int row = 0; drawn && row < SIDE; row++) puts(picture[row]);
    return drawn;
}

// The bytes could as well come from flash memory or a socket. The model keeps its own copy.
static few_model *load(const char *path, few_error *err) {
    few_model *model = NULL;
    FILE *file = fopen(path, "rb");
    char *bytes = malloc(MAX_FILE_BYTES);
    if (file && bytes)
        few_model_from_memory(bytes, fread(bytes, 1, MAX_FILE_BYTES, file), &model, err);
    if (file) fclose(file);
    free(bytes);
    return model;
}

int main(int argc, char **argv) {
    few_error err = {"usage: predict_threads MODEL_FILE, for a model of two classes"};
    few_model *model = argc == 2 ? load(argv[1], &err) : NULL;
    const bool drawn = model && few_model_class_count(model) == 2 && draw(model, &err);
    few_model_free(model);
    if (!drawn) fprintf(stderr, "%s\n", err.message);
    return !drawn;
}
