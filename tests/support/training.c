#include "support/training.h"

#include <stdlib.h>

#include "data/class_weights.h"
#include "data/split.h"

few_test_training *few_test_samples(size_t count, few_shape shape) {
    few_test_training *t = calloc(1, sizeof *t);
    const size_t volume = few_volume(shape);
    few_random stream = few_random_stream(0, "samples", 0, 0);
    float *values = few_arena_array(&t->arena, 2 * count * volume, sizeof(float));
    t->labels = few_arena_array(&t->arena, count, sizeof *t->labels);
    for (size_t i = 0; i < count; i++) t->labels[i] = (int32_t)(i % 3);
    for (size_t i = 0; i < 2 * count * volume; i++)
        values[i] = (float)(few_random_normal(&stream) + 0.3 * (t->labels[i / volume % count] - 1));
    t->inputs = (few_inputs){{shape}, count, 0, FEW_F32, values, .black = -4, .white = 4};
    t->held_out = t->inputs;
    t->held_out.values = values + count * volume;
    return t;
}

few_status few_test_start(few_test_training *t, few_settings *settings, few_error *err) {
    t->settings = settings;
    if (!few_settings_find(settings, "threads"))
        FEW_TRY(few_settings_set(settings, "threads", "1", err));
    FEW_TRY(few_device_open(settings, &t->device, err));
    FEW_TRY(few_net_new(settings, t->inputs.form, 3, 0, &t->net, err));
    few_training_data data = {&t->inputs, t->labels, &t->held_out, t->labels};
    if (few_settings_find(settings, "balance")) {
        const char *names[] = {"a", "b", "c"};
        const few_dataset dataset = {
            .count = t->inputs.count, .labels = t->labels, .classes = names, .class_count = 3};
        few_rows rows;
        FEW_TRY(few_usable_rows(&dataset, &t->arena, &rows, err));
        FEW_TRY(few_class_weights(&dataset, rows, settings, &t->arena, &data.class_weights, err));
    }
    return few_trainer_new(t->device, t->net, &data, settings, &t->trainer, err);
}

few_test_training *few_test_training_new(few_settings *settings) {
    few_error err;
    few_test_training *t = few_test_samples(14, (few_shape){6, 7, 3});
    EXPECT_OK(few_test_start(t, settings, &err));
    return t;
}

void few_test_steps(few_test_training *t, size_t steps) {
    few_error err;
    while (steps-- > 0 && !few_trainer_state(t->trainer).finished)
        EXPECT_OK(few_trainer_step(t->trainer, &err));
}

void few_test_training_free(few_test_training *t) {
    few_trainer_free(t->trainer);
    few_net_free(t->net);
    few_device_close(t->device);
    few_settings_free(t->settings);
    few_arena_release(&t->arena);
    free(t);
}
