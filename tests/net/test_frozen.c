// A small BERT and its tokeniser, with no Python: buffers, the model file, and damaged sections.
#include <math.h>
#include <string.h>

#include "base/random.h"
#include "data/wordpiece.h"
#include "net/transformer/parts.h"
#include "support/testing.h"

enum { WIDTH = 20, HIDDEN = 70, WORDS = 8, MOST = 9, TEXTS = 50 };
static few_error err;

static few_wordpiece *new_tokeniser(void) {
    const few_wordpiece_source source = {.vocabulary =
                                             "[PAD]\n[UNK]\n[CLS]\n[SEP]\ncafe\n##s\n!\n\u4eac\n"};
    few_wordpiece *w = NULL;
    EXPECT_OK(few_wordpiece_import(&source, &w, &err));
    return w;
}

// A matrix, or a vector if there are no columns.
static void put(few_container *c, const char *stem, const char *end, size_t rows, size_t columns) {
    char name[128];
    float values[HIDDEN * WIDTH];
    few_format(name, sizeof name, "%s.%s", stem, end);
    few_random stream = few_random_stream(0, name, 0, 0);
    for (size_t i = 0; i < FEW_COUNT(values); i++)
        values[i] = (float)few_random_between(&stream, -0.5, 0.5);
    EXPECT_OK(few_container_put_tensor(c, name, FEW_F32, columns ? 2 : 1, (size_t[]){rows, columns},
                                       values, &err));
}

static few_transformer *new_bert(void) {
    static const struct {
        const char *stem;
        size_t rows, columns;
    } parts[] = {{"embeddings.word_embeddings", WORDS, WIDTH},
                 {"embeddings.position_embeddings", MOST, WIDTH},
                 {"embeddings.token_type_embeddings", 2, WIDTH},
                 {"embeddings.LayerNorm", WIDTH},
                 {"encoder.layer.0.attention.self.query", WIDTH, WIDTH},
                 {"encoder.layer.0.attention.self.key", WIDTH, WIDTH},
                 {"encoder.layer.0.attention.self.value", WIDTH, WIDTH},
                 {"encoder.layer.0.attention.output.dense", WIDTH, WIDTH},
                 {"encoder.layer.0.attention.output.LayerNorm", WIDTH},
                 {"encoder.layer.0.intermediate.dense", HIDDEN, WIDTH},
                 {"encoder.layer.0.output.dense", WIDTH, HIDDEN},
                 {"encoder.layer.0.output.LayerNorm", WIDTH}};
    few_container *weights = few_container_new();
    for (size_t i = 0; i < FEW_COUNT(parts); i++) {
        const bool norm = parts[i].columns == 0; // These have the first BERT models' names.
        put(weights, parts[i].stem, norm ? "gamma" : "weight", parts[i].rows, parts[i].columns);
        put(weights, parts[i].stem, norm ? "beta" : "bias", parts[i].rows, 0);
    }
    json_t *config = json_pack("{ss si si si si si si}", "model_type", "bert", "hidden_size", WIDTH,
                               "intermediate_size", HIDDEN, "num_hidden_layers", 1, "vocab_size",
                               WORDS, "num_attention_heads", 4, "max_position_embeddings", MOST);
    few_transformer *t = NULL;
    EXPECT_OK(few_transformer_import(&(few_transformer_source){config}, weights, 2, &t, &err));
    json_decref(config);
    few_container_free(weights);
    return t;
}

static void run(const few_transformer *t, const char *name, const char *threads, float *features) {
    uint32_t tokens[TEXTS * MOST];
    size_t starts[TEXTS + 1] = {0};
    for (size_t i = 0; i < FEW_COUNT(tokens); i++) tokens[i] = i * i % 11 % WORDS;
    for (size_t i = 0; i < TEXTS; i++) starts[i + 1] = starts[i] + 1 + i % MOST;
    few_settings *settings = SETTINGS("device", name, "threads", threads);
    few_device *device = NULL;
    EXPECT_OK(few_device_open(settings, &device, &err));
    EXPECT_OK(few_transformer_run_texts(t, device, TEXTS, tokens, starts, features, &err));
    EXPECT_FAILURE(
        few_transformer_run_texts(t, device, 1, tokens, (size_t[]){0, MOST + 1}, NULL, &err),
        FEW_ERR_ARG, "1 to 9 tokens");
    few_device_close(device);
    few_settings_free(settings);
}

TEST(broken_bytes_are_dropped_and_the_room_is_kept) {
    few_wordpiece *w = new_tokeniser();
    const char *text = "CAF\xff\u00c9S!\u4eac[SEP]cafex \xe4\xba";
    uint32_t tokens[MOST];
    assert_int_equal(few_wordpiece_encode(w, text, MOST, tokens), 8);
    assert_memory_equal(tokens, ((uint32_t[]){2, 4, 5, 6, 7, 3, 1, 3}), 8 * sizeof *tokens);
    assert_int_equal(few_wordpiece_encode(w, text, 3, tokens), 3);
    assert_memory_equal(tokens, ((uint32_t[]){2, 4, 3, 6}), 4 * sizeof *tokens);
    few_wordpiece_free(w);
}

TEST(a_saved_transformer_gives_the_same_features) {
    few_transformer *t = new_bert(), *loaded = NULL;
    few_container *c = few_container_new();
    EXPECT_OK(few_transformer_save(t, c, &err));
    EXPECT_OK(few_transformer_load(c, &loaded, &err));
    float want[TEXTS * WIDTH], one[TEXTS * WIDTH], three[TEXTS * WIDTH];
    run(t, "reference", "2", want);
    run(t, "cpu", "1", one);
    run(loaded, "cpu", "3", three);
    assert_memory_equal(one, three, sizeof one);
    for (size_t i = 0; i < FEW_COUNT(want); i++) assert_true(fabsf(one[i] - want[i]) < 2e-4f);
    few_transformer_free(t);
    few_transformer_free(loaded);
    few_container_free(c);
}

TEST(a_section_that_does_not_fit_its_tensors_is_refused) {
    static const struct {
        const char *key;
        json_int_t value;
    } changes[] = {{"layers", 2}, {"layers", 49},    {"width", -4}, {"heads", 0}, {"tokens", 99},
                   {"patch", 2},  {"vocabulary", 0}, {"hidden", 0}, {"novel", 1}};
    few_transformer *t = new_bert(), *loaded = NULL;
    for (size_t i = 0; i < FEW_COUNT(changes); i++) {
        few_container *c = few_container_new();
        json_t *section = NULL;
        EXPECT_OK(few_transformer_save(t, c, &err));
        EXPECT_OK(few_container_section(c, "transformer", &section, &err));
        json_object_set_new(section, changes[i].key, json_integer(changes[i].value));
        EXPECT_FAILURE(few_transformer_load(c, &loaded, &err), FEW_ERR_DATA, "");
        few_container_free(c);
    }
    few_transformer_free(t);
}

TEST(a_weight_that_is_not_finite_is_refused) {
    few_transformer *t = new_bert(), *loaded = NULL;
    few_container *c = few_container_new();
    t->floats[t->positions] = NAN;
    EXPECT_OK(few_transformer_save(t, c, &err));
    EXPECT_FAILURE(few_transformer_load(c, &loaded, &err), FEW_ERR_DATA, "not finite");
    few_container_free(c);
    few_transformer_free(t);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(broken_bytes_are_dropped_and_the_room_is_kept),
        cmocka_unit_test(a_saved_transformer_gives_the_same_features),
        cmocka_unit_test(a_section_that_does_not_fit_its_tensors_is_refused),
        cmocka_unit_test(a_weight_that_is_not_finite_is_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
