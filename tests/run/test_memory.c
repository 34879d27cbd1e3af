// Commands on samples in memory give what they give on files.
#include <ftw.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/random.h"
#include "base/text.h"
#include "support/testing.h"

enum { COUNT = 40 };
static char folder[] = "/tmp/fewfit-memory-XXXXXX";
static double sizes[COUNT], codes[COUNT];
static float values[COUNT][2];
static const char *colours[COUNT], *kinds[COUNT];
static const few_cells columns[] = {
    {"size", sizes}, {"colour", .texts = colours}, {"code", codes, .categorical = true}};
static const few_named_arrays data[] = {
    {"table",
     {COUNT, .label_names = kinds, .columns = columns, .column_count = 3, .label_column = "kind"}},
    {"features", {COUNT, 2, .type = FEW_F32, .values = values, .label_names = kinds}}};

static int make_data(void **state) {
    (void)state;
    few_random stream = few_random_stream(1, "test", 0, 0);
    few_buffer csv = {0};
    few_buffer_format(&csv, "size,colour,code,kind\n");
    for (size_t i = 0; i < COUNT; i++) {
        kinds[i] = i % 2 ? "odd" : "even";
        for (size_t j = 0; j < 2; j++) values[i][j] = (float)few_random_normal(&stream) + i % 2;
        sizes[i] = i % 9 ? values[i][0] : NAN;
        codes[i] = (double)(i % 3);
        colours[i] = (const char *[]){" red", "green ", "blue", NULL, "red"}[i % 5];
        few_buffer_format(&csv, "%.17g,%s,%g,%s\n", sizes[i], colours[i] ? colours[i] : "",
                          codes[i], kinds[i]);
    }
    const bool failed = !mkdtemp(folder) || chdir(folder) != 0 ||
                        few_write_file("table.csv", csv.data, csv.size, NULL) != FEW_OK;
    few_buffer_release(&csv);
    return failed;
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *place) {
    (void)about, (void)kind, (void)place;
    return remove(path);
}

static int remove_data(void **state) {
    (void)state;
    return nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

// Takes over the settings.
static few_bytes trained_file(const char *name, few_settings *settings, few_arena *arena) {
    few_error err;
    EXPECT_OK(few_settings_set(settings, "output", "run", &err));
    EXPECT_OK(few_settings_set(settings, "overwrite", "true", &err));
    EXPECT_OK(few_train(name, &(few_call){settings, .arrays = data, .array_count = 2}, &err));
    few_settings_free(settings);
    few_bytes file;
    EXPECT_OK(few_read_file("run/model.safetensors", SIZE_MAX, arena, &file, &err));
    return file;
}

static few_answers *answers_for(const few_model *model, const char *name) {
    few_error err;
    few_answers *answers = NULL;
    const unsigned all = FEW_WITH_IDS | FEW_WITH_ADVICE | FEW_WITH_REPRESENTATIONS;
    EXPECT_OK(few_model_answer(model, NULL, name, all,
                               &(few_call){.arrays = data, .array_count = 2}, &answers, &err));
    assert_int_equal(answers->count, COUNT);
    return answers;
}

TEST(columns_give_the_model_and_the_answers_of_their_file) {
    few_error err;
    few_arena arena = {0};
    const few_bytes ours = trained_file("table", SETTINGS("threads", "1"), &arena);
    const few_bytes theirs =
        trained_file("table.csv", SETTINGS("label", "kind", "categorical", "code"), &arena);
    assert_int_equal(ours.size, theirs.size);
    assert_memory_equal(ours.data, theirs.data, ours.size);

    few_model *model = NULL;
    EXPECT_OK(few_model_from_memory(ours.data, ours.size, &model, &err));
    few_answers *expected = answers_for(model, "table.csv");
    colours[COUNT - 1] = "\xff";
    few_answers *got = NULL;
    const few_call call = {.arrays = data, .array_count = 1};
    assert_int_equal(few_model_answer(model, NULL, "table", 0, &call, &got, &err), FEW_ERR_DATA);
    assert_string_equal(err.message, "table: column 1: row 39 is not UTF-8");
    colours[COUNT - 1] = "red";
    sizes[COUNT - 1] = 1e300;
    got = answers_for(model, "table");
    assert_memory_equal(got->probabilities, expected->probabilities, sizeof(float[COUNT - 1][2]));
    assert_memory_equal(got->representations, expected->representations,
                        (COUNT - 1) * few_model_width(model) * sizeof(float));
    assert_null(expected->faults);
    assert_non_null(strstr(got->faults[COUNT - 1], "row 39, column 'size'"));
    assert_true(isnan(got->probabilities[2 * COUNT - 1]));
    assert_string_equal(got->ids[7], "7");
    few_answers_free(got);
    few_answers_free(expected);
    few_model_free(model);
    few_arena_release(&arena);
}

TEST(the_core_trains_the_model_that_the_command_does) {
    few_error err;
    few_arena arena = {0};
    const few_bytes file = trained_file("features", SETTINGS("seed", "5"), &arena);
    few_settings *settings = SETTINGS("seed", "5");
    few_model *by_command = NULL, *by_core = NULL;
    EXPECT_OK(few_model_from_memory(file.data, file.size, &by_command, &err));
    EXPECT_OK(few_model_train(&data[1].samples, settings, NULL, &by_core, &err));
    float probabilities[COUNT][2];
    EXPECT_OK(few_model_predict(by_core, &data[1].samples, NULL, *probabilities, &err));
    few_model *models[] = {by_command, by_core};
    for (size_t m = 0; m < 2; m++) {
        few_answers *answers = answers_for(models[m], "features");
        assert_memory_equal(answers->probabilities, probabilities, sizeof probabilities);
        few_answers_free(answers);
        few_model_free(models[m]);
    }
    few_settings_free(settings);
    few_arena_release(&arena);
}

TEST(a_monitor_keeps_messages_and_the_result_and_cancels) {
    few_error err;
    few_settings *settings = SETTINGS("json", "true");
    few_call call = {settings, .arrays = data, .array_count = 2};
    few_monitor *monitor = few_monitor_new(&call);
    EXPECT_OK(few_check("features", &call, &err));
    assert_non_null(strstr(few_monitor_result(monitor), "\"even\": 20"));

    char text[16];
    few_level level = FEW_NOTE;
    few_log(call.callbacks, FEW_WARNING, "a\033");
    assert_true(few_monitor_message(monitor, &level, text, sizeof text));
    assert_int_equal(level, FEW_WARNING);
    assert_int_equal(strcasecmp(text, "a\\x1b"), 0);
    assert_false(few_monitor_message(monitor, &level, text, sizeof text));

    few_monitor_cancel(monitor);
    assert_int_equal(few_train("features", &call, &err), FEW_ERR_CANCELLED);
    few_monitor_free(monitor);
    few_settings_free(settings);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(columns_give_the_model_and_the_answers_of_their_file),
        cmocka_unit_test(the_core_trains_the_model_that_the_command_does),
        cmocka_unit_test(a_monitor_keeps_messages_and_the_result_and_cancels)};
    return cmocka_run_group_tests(tests, make_data, remove_data);
}
