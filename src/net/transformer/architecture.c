// Reads what a published model's files say it computes, and refuses all else.
#include <string.h>

#include "net/transformer/parts.h"

enum { MAX_WIDTH = 4096, MAX_HIDDEN = 16384, MAX_TOKENS = 8193, MAX_WORDS = 1 << 20 };
enum { MAX_PATCH = 64, MAX_CHANNELS = 16, USUAL_SIDE = 224 };

static few_status within(const char *what, size_t value, size_t low, size_t high, few_error *err) {
    if (value >= low && value <= high) return FEW_OK;
    return few_fail(err, FEW_ERR_DATA, "the transformer's %s is %zu, and fewfit takes %zu to %zu",
                    what, value, low, high);
}

static few_status count_patches(few_architecture *is, few_error *err) {
    const few_shape image = is->image;
    FEW_TRY(within("patch size", is->patch, 1, MAX_PATCH, err));
    FEW_TRY(within("number of channels", image.channels, 1, MAX_CHANNELS, err));
    FEW_TRY(within("image height", image.height, is->patch, is->patch * MAX_TOKENS, err));
    FEW_TRY(within("image width", image.width, is->patch, is->patch * MAX_TOKENS, err));
    if (image.height % is->patch || image.width % is->patch)
        return few_fail(err, FEW_ERR_DATA, "%zu x %zu pixels are not whole patches of %zu x %zu",
                        image.width, image.height, is->patch, is->patch);
    is->tokens = 1 + few_area(image) / (is->patch * is->patch);
    return FEW_OK;
}

few_status few_architecture_settle(few_architecture *is, few_error *err) {
    FEW_TRY(within("number of layers", is->layers, 1, FEW_MAX_TRANSFORMER_LAYERS, err));
    FEW_TRY(within("width", is->width, 1, MAX_WIDTH, err));
    FEW_TRY(within("hidden width", is->hidden, 1, MAX_HIDDEN, err));
    if (is->heads == 0 || is->width % is->heads)
        return few_fail(err, FEW_ERR_DATA, "%zu attention heads cannot share a width of %zu",
                        is->heads, is->width);
    if (!(is->epsilon >= 1e-30 && is->epsilon <= 1))
        return few_fail(err, FEW_ERR_DATA, "layer_norm_eps should lie between 1e-30 and 1");
    if (!is->pools_first && !is->pools_mean)
        return few_fail(err, FEW_ERR_DATA, "the transformer has no pooling");
    if (is->patch || few_volume(is->image)) {
        FEW_TRY(within("vocabulary", is->vocabulary, 0, 0, err));
        FEW_TRY(count_patches(is, err));
    } else {
        FEW_TRY(within("vocabulary", is->vocabulary, 1, MAX_WORDS, err));
    }
    return within("number of tokens", is->tokens, 2, MAX_TOKENS, err);
}

few_transformer_form few_architecture_form(const few_architecture *is) {
    const bool text = is->vocabulary > 0;
    const size_t per_token = is->layers * is->width * (4 * is->width + 2 * is->hidden);
    const size_t attention = is->layers * is->width * 2 * is->tokens;
    return (few_transformer_form){
        .reads_text = text,
        .features = is->width * ((size_t)is->pools_first + is->pools_mean),
        .image = is->image,
        .vocabulary = is->vocabulary,
        .max_tokens = text ? is->tokens : 0,
        .multiply_adds = text ? per_token : is->tokens * (per_token + attention)};
}

static bool is_set(const json_t *value) {
    return value && !json_is_null(value) && !json_is_false(value) &&
           !(json_is_integer(value) && json_integer_value(value) == 0);
}

// An absent key has the value that transformers gives it.
static few_status size_of(const json_t *config, const char *key, size_t usual, size_t *out,
                          few_error *err) {
    const json_t *value = json_object_get(config, key);
    *out = usual;
    if (!value) return FEW_OK;
    if (json_integer_value(value) <= 0)
        return few_fail(err, FEW_ERR_DATA, "%s should be one positive whole number", key);
    *out = (size_t)json_integer_value(value);
    return FEW_OK;
}

static double number_of(const json_t *config, const char *key, double usual) {
    const json_t *value = json_object_get(config, key);
    return value ? json_number_value(value) : usual;
}

static few_status insist(const json_t *config, const char *key, const char *only, few_error *err) {
    const json_t *value = json_object_get(config, key);
    const char *text = json_is_string(value) ? json_string_value(value) : "?";
    if (!value || strcmp(text, only) == 0) return FEW_OK;
    return few_fail(err, FEW_ERR_DATA, "%s '%s' is not supported, only '%s'", key, text, only);
}

static few_status read_family(const json_t *config, few_family *family, few_error *err) {
    static const char *const names[] = {
        [FEW_BERT] = "bert", [FEW_VIT] = "vit", [FEW_DINOV2] = "dinov2"};
    static const char *const unsupported[][2] = {{"use_swiglu_ffn", "SwiGLU"},
                                                 {"num_register_tokens", "register tokens"},
                                                 {"is_decoder", "a decoder"},
                                                 {"add_cross_attention", "cross-attention"},
                                                 {"quantization_config", "quantised weights"},
                                                 {"auto_map", "code of its own"}};
    const char *type = json_string_value(json_object_get(config, "model_type"));
    if (!type) type = json_string_value(json_object_get(config, "architecture")); // timm's
    if (!type) return few_fail(err, FEW_ERR_DATA, "config.json names no model_type");
    size_t found = 0;
    while (found < FEW_COUNT(names) && strcmp(type, names[found]) != 0) found++;
    if (found == FEW_COUNT(names))
        return few_fail(err, FEW_ERR_DATA,
                        "the architecture '%s' is not supported; the transformers that fewfit runs "
                        "have model_type dinov2, vit or bert",
                        type);
    *family = (few_family)found;
    for (size_t i = 0; i < FEW_COUNT(unsupported); i++)
        if (is_set(json_object_get(config, unsupported[i][0])))
            return few_fail(err, FEW_ERR_DATA, "a model with %s (%s) is not supported",
                            unsupported[i][1], unsupported[i][0]);
    FEW_TRY(insist(config, "hidden_act", "gelu", err));
    return insist(config, "position_embedding_type", "absolute", err);
}

static few_status read_pooling(const json_t *pooling, few_architecture *is, few_error *err) {
    static const char prefix[] = "pooling_mode_";
    if (!json_is_object(pooling))
        return few_fail(err, FEW_ERR_DATA, "modules.json needs 1_Pooling/config.json");
    const char *key = NULL;
    json_t *value = NULL;
    is->pools_mean = false;
    json_object_foreach((json_t *)pooling, key, value) {
        const char *mode = NULL;
        if (strcmp(key, "pooling_mode") == 0 && is_set(value))
            mode = json_is_string(value) ? json_string_value(value) : "a list";
        else if (strncmp(key, prefix, strlen(prefix)) == 0 && is_set(value))
            mode = key + strlen(prefix);
        else
            continue;
        if (strcmp(mode, "cls") == 0 || strcmp(mode, "cls_token") == 0)
            is->pools_first = true;
        else if (strcmp(mode, "mean") == 0 || strcmp(mode, "mean_tokens") == 0)
            is->pools_mean = true;
        else
            return few_fail(err, FEW_ERR_DATA, "pooling by %s is not supported", mode);
    }
    return FEW_OK;
}

static few_status read_modules(const few_transformer_source *source, few_architecture *is,
                               few_error *err) {
    static const char *const expected[] = {"Transformer", "Pooling", "Normalize"};
    const size_t count = json_array_size(source->modules);
    if (count == 0) return few_fail(err, FEW_ERR_DATA, "modules.json lists no modules");
    for (size_t i = 0; i < count; i++) {
        const char *type =
            json_string_value(json_object_get(json_array_get(source->modules, i), "type"));
        const char *name = type ? strrchr(type, '.') : NULL;
        if (!name || i >= FEW_COUNT(expected) || strcmp(name + 1, expected[i]) != 0)
            return few_fail(err, FEW_ERR_DATA, "the module '%s' in modules.json is not supported",
                            type ? type : "?");
    }
    is->unit_length = count > 2;
    return count > 1 ? read_pooling(source->pooling, is, err) : FEW_OK;
}

static few_status read_text_model(const few_transformer_source *source, few_architecture *is,
                                  few_error *err) {
    FEW_TRY(size_of(source->config, "vocab_size", 30522, &is->vocabulary, err));
    FEW_TRY(size_of(source->config, "max_position_embeddings", 512, &is->tokens, err));
    size_t most = MAX_TOKENS;
    if (is_set(json_object_get(source->sentence, "max_seq_length")))
        FEW_TRY(size_of(source->sentence, "max_seq_length", 0, &most, err));
    is->tokens = few_min(is->tokens, most);
    return source->modules ? read_modules(source, is, err) : FEW_OK;
}

static few_status read_image_model(const few_transformer_source *source, few_family family,
                                   few_architecture *is, few_error *err) {
    FEW_TRY(size_of(source->config, "patch_size", family == FEW_VIT ? 16 : 14, &is->patch, err));
    FEW_TRY(size_of(source->config, "num_channels", 3, &is->image.channels, err));
    is->image.height = source->height ? source->height : USUAL_SIDE;
    is->image.width = source->width ? source->width : USUAL_SIDE;
    is->pools_first = true;
    if (family != FEW_DINOV2) return FEW_OK;
    const double hidden = (double)is->width * number_of(source->config, "mlp_ratio", 4);
    is->hidden = hidden > 0 && hidden < UINT32_MAX ? (size_t)hidden : 0;
    return FEW_OK;
}

few_status few_architecture_read(const few_transformer_source *source, few_architecture *out,
                                 few_family *family, few_error *err) {
    const json_t *config = source->config;
    FEW_TRY(read_family(config, family, err));
    *out = (few_architecture){
        .epsilon = number_of(config, "layer_norm_eps", *family == FEW_DINOV2 ? 1e-6 : 1e-12),
        .pools_mean = true};
    FEW_TRY(size_of(config, "num_hidden_layers", 12, &out->layers, err));
    FEW_TRY(size_of(config, "hidden_size", 768, &out->width, err));
    FEW_TRY(size_of(config, "num_attention_heads", 12, &out->heads, err));
    FEW_TRY(size_of(config, "intermediate_size", 3072, &out->hidden, err));
    FEW_TRY(*family == FEW_BERT ? read_text_model(source, out, err)
                                : read_image_model(source, *family, out, err));
    return few_architecture_settle(out, err);
}

few_status few_transformer_check(const few_transformer_source *source, few_transformer_form *form,
                                 few_error *err) {
    few_architecture is;
    few_family family;
    FEW_TRY(few_architecture_read(source, &is, &family, err));
    *form = few_architecture_form(&is);
    return FEW_OK;
}
