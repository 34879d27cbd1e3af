#include "net/transformer/published.h"

#include <math.h>
#include <string.h>

enum { NAME_SIZE = 128, MAX_RANK = 4, ANY = 0 };

static const struct {
    /// A model with a task's head has `prefix` before every name.
    const char *prefix, *first, *attention, *up, *down, *norms[2], *norm;
} families[] = {[FEW_BERT] = {"bert.",
                              "embeddings.word_embeddings.weight",
                              "attention.self",
                              "intermediate.dense",
                              "output.dense",
                              {"attention.output.LayerNorm", "output.LayerNorm"},
                              "embeddings.LayerNorm"},
                [FEW_VIT] = {"vit.",
                             "embeddings.cls_token",
                             "attention.attention",
                             "intermediate.dense",
                             "output.dense",
                             {"layernorm_before", "layernorm_after"},
                             "layernorm"},
                [FEW_DINOV2] = {"dinov2.",
                                "embeddings.cls_token",
                                "attention.attention",
                                "mlp.fc1",
                                "mlp.fc2",
                                {"norm1", "norm2"},
                                "layernorm"}};

typedef struct {
    const few_container *weights;
    const few_architecture *is;
    few_family family;
    char scope[NAME_SIZE]; ///< What the names start with.
} finder;

/// Sizes, as many as `rank`. One that is ANY takes the tensor's own.
typedef struct {
    size_t rank, dims[MAX_RANK];
} sizes;

static const size_t *shape_of(const finder *f, const char *stem, const char *end,
                              char name[NAME_SIZE], size_t *rank) {
    few_format(name, NAME_SIZE, "%s%s%s", f->scope, stem, end);
    return few_container_shape(f->weights, name, rank);
}

static bool has(const finder *f, const char *stem, const char *end) {
    char name[NAME_SIZE];
    size_t rank = 0;
    return shape_of(f, stem, end, name, &rank) != NULL;
}

static few_status find(const finder *f, const char *stem, const char *end, sizes *want,
                       const float **out, few_error *err) {
    char name[NAME_SIZE];
    size_t rank = 0, count = 1;
    const size_t *dims = shape_of(f, stem, end, name, &rank);
    if (!dims) return few_fail(err, FEW_ERR_DATA, "tensor '%s' is missing", name);
    if (rank != want->rank)
        return few_fail(err, FEW_ERR_DATA, "tensor '%s' has %zu axes, not %zu", name, rank,
                        want->rank);
    for (size_t i = 0; i < rank; i++) {
        if (want->dims[i] == ANY) want->dims[i] = few_max(dims[i], 1);
        if (dims[i] != want->dims[i])
            return few_fail(err, FEW_ERR_DATA,
                            "axis %zu of tensor '%s' has size %zu, where config.json implies %zu",
                            i, name, dims[i], want->dims[i]);
        count *= dims[i];
    }
    const void *data = NULL;
    FEW_TRY(few_container_tensor(f->weights, name, FEW_F32, count, &data, err));
    *out = data;
    return FEW_OK;
}

static few_status find_vector(const finder *f, const char *stem, const char *end, size_t count,
                              const float **out, few_error *err) {
    return find(f, stem, end, &(sizes){1, {count}}, out, err);
}

static few_status find_linear(const finder *f, const char *stem, size_t inputs, size_t outputs,
                              bool biased, few_published_pair *out, few_error *err) {
    FEW_TRY(find(f, stem, ".weight", &(sizes){2, {outputs, inputs}}, &out->weight, err));
    return biased ? find_vector(f, stem, ".bias", outputs, &out->bias, err) : FEW_OK;
}

static few_status find_norm(const finder *f, const char *stem, few_published_pair *out,
                            few_error *err) {
    const bool old = has(f, stem, ".gamma"); // The first BERT models keep TensorFlow's names.
    FEW_TRY(find_vector(f, stem, old ? ".gamma" : ".weight", f->is->width, &out->weight, err));
    return find_vector(f, stem, old ? ".beta" : ".bias", f->is->width, &out->bias, err);
}

static few_status find_layer(finder f, size_t index, bool qkv_bias, few_published_layer *out,
                             few_error *err) {
    static const char *const roles[] = {"query", "key", "value"};
    const size_t width = f.is->width, hidden = f.is->hidden, length = strlen(f.scope);
    few_format(f.scope + length, NAME_SIZE - length, "encoder.layer.%zu.", index);
    for (size_t i = 0; i < FEW_COUNT(roles); i++) {
        char stem[NAME_SIZE];
        few_format(stem, sizeof stem, "%s.%s", families[f.family].attention, roles[i]);
        FEW_TRY(find_linear(&f, stem, width, width, qkv_bias, &out->qkv[i], err));
    }
    FEW_TRY(find_linear(&f, "attention.output.dense", width, width, true, &out->mix, err));
    FEW_TRY(find_linear(&f, families[f.family].up, width, hidden, true, &out->up, err));
    FEW_TRY(find_linear(&f, families[f.family].down, hidden, width, true, &out->down, err));
    for (size_t i = 0; i < 2; i++)
        FEW_TRY(find_norm(&f, families[f.family].norms[i], &out->norms[i], err));
    if (f.family != FEW_DINOV2) return FEW_OK;
    FEW_TRY(find_vector(&f, "layer_scale1", ".lambda1", width, &out->mix.factor, err));
    return find_vector(&f, "layer_scale2", ".lambda1", width, &out->down.factor, err);
}

static few_status find_words(const finder *f, few_published *out, few_error *err) {
    const few_architecture *is = f->is;
    sizes positions = {2, {ANY, is->width}};
    FEW_TRY(find(f, families[f->family].first, "", &(sizes){2, {is->vocabulary, is->width}},
                 &out->words, err));
    FEW_TRY(find(f, "embeddings.token_type_embeddings", ".weight", &(sizes){2, {ANY, is->width}},
                 &out->token_type, err));
    FEW_TRY(find(f, "embeddings.position_embeddings", ".weight", &positions, &out->positions, err));
    if (positions.dims[0] >= is->tokens) return FEW_OK;
    return few_fail(err, FEW_ERR_DATA, "there are %zu position embeddings, for %zu tokens",
                    positions.dims[0], is->tokens);
}

static few_status find_patches(const finder *f, few_published *out, few_error *err) {
    static const char stem[] = "embeddings.patch_embeddings.projection";
    const few_architecture *is = f->is;
    sizes positions = {3, {1, ANY, is->width}};
    sizes filters = {4, {is->width, is->image.channels, is->patch, is->patch}};
    FEW_TRY(find(f, families[f->family].first, "", &(sizes){3, {1, 1, is->width}},
                 &out->class_token, err));
    FEW_TRY(find(f, stem, ".weight", &filters, &out->patches.weight, err));
    FEW_TRY(find_vector(f, stem, ".bias", is->width, &out->patches.bias, err));
    FEW_TRY(find(f, "embeddings.position_embeddings", "", &positions, &out->positions, err));
    out->grid = (size_t)sqrt((double)positions.dims[1]);
    if (out->grid * out->grid + 1 == positions.dims[1]) return FEW_OK;
    return few_fail(
        err, FEW_ERR_DATA,
        "%zu position embeddings are not those of a class token and a square of patches",
        positions.dims[1]);
}

few_status few_published_find(const few_container *weights, const json_t *config,
                              const few_architecture *is, few_family family, few_published *out,
                              few_error *err) {
    *out = (few_published){0};
    finder f = {weights, is, family};
    if (has(&f, families[family].prefix, families[family].first))
        few_format(f.scope, sizeof f.scope, "%s", families[family].prefix);
    FEW_TRY(family == FEW_BERT ? find_words(&f, out, err) : find_patches(&f, out, err));
    const bool qkv_bias = family == FEW_BERT || !json_is_false(json_object_get(config, "qkv_bias"));
    for (size_t i = 0; i < is->layers; i++)
        FEW_TRY(find_layer(f, i, qkv_bias, &out->layers[i], err));
    return find_norm(&f, families[family].norm, &out->norm, err);
}
