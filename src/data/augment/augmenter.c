#include "data/augment/augmenter.h"

static const few_augmentation *const types[] = {
#define FEW_AUGMENTATION(name) &few_augmentation_##name,
#include "data/augment/augmentations.def"
};

typedef struct {
    int edge;
} fill;

static const few_option fill_options[] = {
    FEW_CHOICE("fill", fill, edge, "black", "black|edge",
               "What lies outside the frame of an image that is moved"),
    {0}};

void few_augmentation_options(few_option_table *table) {
    for (size_t i = 0; i < FEW_COUNT(types); i++)
        few_option_table_add(table, "Augmentation", types[i]->options);
    few_option_table_add(table, "Augmentation", fill_options);
}

// Standardising maps each channel's mean to 0.
float few_mean_tone(const few_inputs *inputs) {
    if (!inputs->scale || inputs->white <= inputs->black) return 0.5f;
    const size_t channels = inputs->form.shape.channels;
    float mean = 0;
    for (size_t c = 0; c < channels; c++) mean -= inputs->shift[c] / inputs->scale[c];
    return (mean / (float)channels - inputs->black) / (inputs->white - inputs->black);
}

few_status few_augmenter_read(const few_settings *settings, const few_inputs *inputs, uint64_t seed,
                              few_arena *arena, few_augmenter *out, few_error *err) {
    fill chosen = {0};
    FEW_TRY(few_options_read(fill_options, settings, &chosen, err));
    *out = (few_augmenter){.turns = 1,
                           .fills_with_edge = chosen.edge,
                           .shape = inputs->form.shape,
                           .mean_tone = few_mean_tone(inputs),
                           .seed = seed};
    FEW_NEW(arena, out->changes, FEW_COUNT(types), err);
    FEW_NEW(arena, out->mixes, FEW_COUNT(types), err);
    const bool images = inputs->white > inputs->black;
    for (size_t i = 0; i < FEW_COUNT(types); i++) {
        few_augmentation_use use = {types[i]};
        const few_option *options = use.type->options;
        FEW_TRY(
            few_options_enable(options, use.type->config_size, settings, arena, &use.config, err));
        if (!use.config) continue;
        if (!images && !use.type->suits_any_data)
            return few_setting_locate(few_fail(err, FEW_ERR_ARG,
                                               "%s changes images, and this data holds none",
                                               options->name),
                                      few_settings_find(settings, options->name), err);
        if (use.type->change)
            out->changes[out->change_count++] = use;
        else
            out->mixes[out->mix_count++] = use;
    }
    return FEW_OK;
}

size_t few_draw_turn(const few_augmenter *a, uint64_t step, size_t sample) {
    if (a->turns == 1) return 0;
    few_random stream = few_random_stream(a->seed, "turn", step, sample);
    return few_random_below(&stream, a->turns);
}

few_picture few_draw_picture(const few_augmenter *a, uint64_t step, size_t sample) {
    few_random stream = few_random_stream(a->seed, "picture", step, sample);
    const few_draw draw = {a->shape, a->mean_tone, &stream};
    few_picture picture = few_unchanged_picture();
    picture.fills_with_edge = a->fills_with_edge;
    for (size_t i = 0; i < a->change_count; i++)
        a->changes[i].type->change(a->changes[i].config, &draw, &picture);
    if (a->turns > 1) few_picture_turn(&picture, few_draw_turn(a, step, sample), a->turns);
    return picture;
}

few_mix few_draw_mix(const few_augmenter *a, uint64_t step, size_t sample, size_t batch,
                     float *own) {
    few_random stream = few_random_stream(a->seed, "mix", step, sample);
    const size_t partner = (sample + 1 + few_random_below(&stream, batch - 1)) % batch;
    const few_augmentation_use *use = &a->mixes[few_random_below(&stream, a->mix_count)];
    few_mix mix = {.partner = (uint32_t)partner, .share = 1};
    *own = use->type->mix(use->config, &(few_draw){a->shape, a->mean_tone, &stream}, &mix);
    return mix;
}
