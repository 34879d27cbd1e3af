#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/random.h"
#include "model/model.h"
#include "support/testing.h"

enum { COUNT = 60, FEATURES = 3, CLASSES = 3, WORKERS = 4 };
static float values[COUNT][FEATURES];
static int32_t labels[COUNT];
static const few_arrays samples = {
    .count = COUNT, .features = FEATURES, .type = FEW_F32, .values = values, .labels = labels};

static int make_samples(void **state) {
    (void)state;
    few_random stream = few_random_stream(1, "test", 0, 0);
    for (size_t i = 0; i < COUNT; i++) {
        labels[i] = (int32_t[]){2, 7, 10}[i % CLASSES];
        for (size_t j = 0; j < FEATURES; j++)
            values[i][j] = (float)(0.2 * few_random_normal(&stream) + 2 * (j == i % CLASSES));
    }
    return 0;
}

static few_model *trained(const char *seed) {
    few_error err;
    few_model *model = NULL;
    few_settings *settings = SETTINGS("epochs", "40", "threads", "1", "seed", seed);
    EXPECT_OK(few_model_train(&samples, settings, NULL, &model, &err));
    few_settings_free(settings);
    return model;
}

typedef struct {
    const few_model *model;
    float probabilities[COUNT][CLASSES];
    few_status status;
} prediction;

static void *predict(void *argument) {
    prediction *p = argument;
    p->status = few_model_predict(p->model, &samples, NULL, *p->probabilities, NULL);
    return NULL;
}

static few_bytes saved(const few_model *model, few_arena *arena) {
    few_error err;
    char path[] = "/tmp/fewfit-model-XXXXXX";
    close(mkstemp(path));
    few_bytes file;
    EXPECT_OK(few_model_save(model, path, &err));
    EXPECT_OK(few_read_file(path, SIZE_MAX, arena, &file, &err));
    unlink(path);
    return file;
}

TEST(a_loaded_model_predicts_alike_from_several_threads) {
    few_error err;
    few_arena arena = {0};
    few_model *model = trained("0"), *loaded = NULL;
    prediction expected = {model}, got[WORKERS];
    predict(&expected);
    assert_string_equal(few_model_class_name(model, 2), "10");
    assert_null(few_model_class_name(model, CLASSES));
    for (size_t i = 0; i < COUNT; i++) assert_true(expected.probabilities[i][i % CLASSES] > 0.5);

    const few_bytes file = saved(model, &arena);
    EXPECT_OK(few_model_from_memory(file.data, file.size, &loaded, &err));
    pthread_t threads[WORKERS];
    for (size_t t = 0; t < WORKERS; t++) {
        got[t] = (prediction){loaded};
        assert_int_equal(pthread_create(&threads[t], NULL, predict, &got[t]), 0);
    }
    for (size_t t = 0; t < WORKERS; t++) pthread_join(threads[t], NULL);
    for (size_t t = 0; t < WORKERS; t++) {
        assert_int_equal(got[t].status, FEW_OK);
        assert_memory_equal(got[t].probabilities, expected.probabilities,
                            sizeof got->probabilities);
    }
    few_model_free(model);
    few_model_free(loaded);
    few_arena_release(&arena);
}

TEST(several_networks_are_saved_and_averaged) {
    few_error err;
    few_arena arena = {0};
    few_model *first = trained("0"), *second = trained("1"), *loaded = NULL;
    first->trust = second->trust = (few_trust){0}; // A temperature would follow the mean.
    prediction a = {first}, b = {second};
    predict(&a);
    predict(&b);
    first->nets[first->net_count++] = second->nets[--second->net_count];
    const few_bytes file = saved(first, &arena);
    EXPECT_OK(few_model_from_memory(file.data, file.size, &loaded, &err));
    prediction both = {loaded};
    predict(&both);
    assert_memory_not_equal(a.probabilities, b.probabilities, sizeof a.probabilities);
    for (size_t i = 0; i < COUNT; i++) { // Mean logits give the geometric mean, scaled to sum to 1.
        float means[CLASSES], sum = 0;
        for (size_t c = 0; c < CLASSES; c++)
            sum += means[c] = sqrtf(a.probabilities[i][c] * b.probabilities[i][c]);
        for (size_t c = 0; c < CLASSES; c++)
            assert_float_equal(both.probabilities[i][c], (means[c] / sum), 1e-6);
    }
    few_model_free(first);
    few_model_free(second);
    few_model_free(loaded);
    few_arena_release(&arena);
}

TEST(only_an_optional_section_may_be_unknown) {
    few_error err;
    few_arena arena = {0};
    few_model *model = trained("0");
    const few_bytes file = saved(model, &arena);
    few_model_free(model);
    for (int optional = 0; optional < 2; optional++) {
        few_container *container = NULL;
        few_buffer bytes = {0};
        EXPECT_OK(few_container_parse(file.data, file.size, &container, &err));
        EXPECT_OK(few_container_put_section(container, optional ? "optional.future" : "future",
                                            json_true(), &err));
        EXPECT_OK(few_container_write(container, &bytes, &err));
        EXPECT_FAILURE(few_model_from_memory(bytes.data, bytes.size, &model, &err),
                       optional ? FEW_OK : FEW_ERR_DATA, "'future' is unknown");
        few_model_free(model);
        few_container_free(container);
        few_buffer_release(&bytes);
    }
    few_arena_release(&arena);
}

static void count_step(void *user, const char *task, uint64_t done, uint64_t total) {
    (void)task;
    assert_true(done <= total);
    ++*(int *)user;
}

static bool after_three(void *user) { return *(int *)user >= 3; }

TEST(bad_calls_and_cancelling_give_no_model) {
    few_error err;
    few_model *model = NULL;
    int steps = 0;
    const few_callbacks calls = {.progress = count_step, .cancelled = after_three, .user = &steps};
    EXPECT_FAILURE(few_model_train(&samples, NULL, &calls, &model, &err), FEW_ERR_CANCELLED, "");
    assert_int_equal(steps, 3);
    few_settings *settings = SETTINGS("epoch", "3");
    EXPECT_FAILURE(few_model_train(&samples, settings, NULL, &model, &err), FEW_ERR_ARG,
                   "'epochs'");
    few_settings_free(settings);
    few_arrays bad = samples;
    bad.labels = NULL;
    EXPECT_FAILURE(few_model_train(&bad, NULL, NULL, &model, &err), FEW_ERR_ARG, "labels");
    bad = samples;
    bad.count = 1;
    EXPECT_FAILURE(few_model_train(&bad, NULL, NULL, &model, &err), FEW_ERR_DATA, "only one class");
    bad.values = (float[]){0, INFINITY, 0};
    EXPECT_FAILURE(few_model_train(&bad, NULL, NULL, &model, &err), FEW_ERR_DATA, "not finite");
    assert_null(model);

    float probabilities[COUNT][CLASSES];
    model = trained("0");
    bad = samples;
    bad.features = 2;
    EXPECT_FAILURE(few_model_predict(model, &bad, NULL, *probabilities, &err), FEW_ERR_DATA, "2");
    char pipe_path[64];
    few_format(pipe_path, sizeof pipe_path, "/tmp/fewfit-pipe-%ld", (long)getpid());
    assert_int_equal(mkfifo(pipe_path, 0600), 0);
    EXPECT_FAILURE(few_model_save(model, pipe_path, &err), FEW_ERR_IO, "not a plain file");
    unlink(pipe_path);
    few_model_free(model);
}

TEST(a_default_model_gives_its_error_sets_and_advice) {
    few_error err;
    few_model *model = trained("0");
    double error = 1, interval[2];
    assert_true(few_model_cv_error(model, &error, interval));
    assert_true(error == 0 && fabs(interval[1] - (1 - pow(0.025, 1.0 / COUNT))) < 1e-9);
    const float asked[3][FEATURES] = {{0, 2, 0}, {1, 1, 0}, {9, 9, -9}};
    const few_arrays three = {.count = 3, .features = FEATURES, .type = FEW_F32, .values = asked};
    for (size_t alarms = 0; alarms < 2; alarms++) {
        few_settings *settings = SETTINGS("false-alarm", alarms ? "0.05" : "0");
        few_scorer *scorer = NULL;
        bool sets[3][CLASSES];
        few_advice advice[3];
        EXPECT_OK(few_scorer_new(model, settings, &scorer, &err));
        EXPECT_OK(few_scorer_advise(scorer, &three, NULL, *sets, advice, &err));
        assert_true(advice[0] == FEW_SURE && !sets[0][0] && sets[0][1] && !sets[0][2]);
        assert_int_equal(advice[alarms ? 2 : 1], alarms ? FEW_UNFAMILIAR : FEW_UNSURE);
        few_scorer_free(scorer);
        few_settings_free(settings);
    }
    few_model_free(model);
    few_settings *settings = SETTINGS("epochs", "1", "folds", "0");
    EXPECT_OK(few_model_train(&samples, settings, NULL, &model, &err));
    assert_false(few_model_cv_error(model, NULL, NULL));
    few_settings_free(settings);
    few_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loaded_model_predicts_alike_from_several_threads),
        cmocka_unit_test(a_default_model_gives_its_error_sets_and_advice),
        cmocka_unit_test(several_networks_are_saved_and_averaged),
        cmocka_unit_test(only_an_optional_section_may_be_unknown),
        cmocka_unit_test(bad_calls_and_cancelling_give_no_model)};
    return cmocka_run_group_tests(tests, make_samples, NULL);
}
