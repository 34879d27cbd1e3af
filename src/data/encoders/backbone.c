// A frozen backbone's features; or, for fine-tuning, the images as the backbone sees them.
#include <string.h>

#include "data/backbone/features.h"
#include "data/encoder.h"
#include "data/values.h"

static bool is_named(const few_backbone *backbone, const few_backbone_choice *choice) {
    const char *name = few_backbone_name(choice, backbone->kind);
    return strcmp(name, backbone->asked) == 0 || strcmp(name, backbone->source) == 0;
}

static few_status fit(const few_dataset *dataset, __attribute__((unused)) few_rows rows,
                      const few_settings *settings, few_arena *arena, void **state,
                      few_error *err) {
    few_backbone_choice choice;
    FEW_TRY(few_backbone_choose(settings, &choice, err));
    const few_lens *lens = few_attached_lens(dataset);
    if (!lens || !is_named(lens->backbone, &choice))
        return few_fail(err, FEW_ERR_ARG,
                        "one command takes one backbone: give %s to all of it with --backbone",
                        choice.name);
    if (choice.fine_tunes && !lens->backbone->resnet)
        return few_fail(err, FEW_ERR_ARG, "only a ResNet can be fine-tuned");
    few_backbone_use *use = NULL;
    FEW_NEW(arena, use, 1, err);
    *use = (few_backbone_use){*lens, !choice.fine_tunes};
    few_backbone_hold(lens->backbone);
    *state = use;
    return FEW_OK;
}

static void release(void *state) {
    few_backbone_release(((few_backbone_use *)state)->lens.backbone);
}

static few_input_form form(const void *state) {
    const few_backbone_use *use = state;
    const few_backbone *b = use->lens.backbone;
    if (use->frozen) return (few_input_form){{1, 1, b->width}};
    return (few_input_form){{b->framing.side, b->framing.side, FEW_COLOURS}};
}

static few_status encode(const void *state, const few_dataset *dataset, few_rows rows,
                         bool with_variants, few_arena *arena, few_inputs *out, few_error *err) {
    const few_backbone_use *use = state;
    if (!use->frozen)
        return few_lens_show(&use->lens, dataset, rows, few_attached_threads(dataset), arena, out,
                             err);
    const size_t variants = with_variants ? dataset->variants : 0;
    float *features = NULL;
    FEW_NEW(arena, features, rows.count * (1 + variants) * use->lens.backbone->width, err);
    *out = (few_inputs){form(use), rows.count, variants, FEW_F32, features};
    return few_get_features(&use->lens, dataset, &(few_feature_request){rows, with_variants},
                            features, err);
}

// The scale and the shift are for other programs that read the file.
static few_status save(const void *state, few_container *container, few_error *err) {
    const few_backbone_use *use = state;
    const few_lens *lens = &use->lens;
    const size_t colours = FEW_COLOURS, ends = FEW_COUNT(lens->range);
    FEW_TRY(few_container_put_tensor(container, "encoder.scale", FEW_F32, 1, &colours, lens->scale,
                                     err));
    FEW_TRY(few_container_put_tensor(container, "encoder.shift", FEW_F32, 1, &colours, lens->shift,
                                     err));
    FEW_TRY(
        few_container_put_tensor(container, "encoder.range", FEW_F32, 1, &ends, lens->range, err));
    json_t *section =
        json_pack("{sb ss}", "frozen", use->frozen, "depth", few_depth_name(lens->type));
    FEW_TRY(few_container_put_section(container, "encoder.backbone", section, err));
    return few_backbone_save(lens->backbone, use->frozen, container, err);
}

static few_status load(const few_container *container, few_arena *arena, void **state,
                       few_error *err) {
    json_t *section = NULL;
    const void *range = NULL;
    few_backbone_use *use = NULL;
    FEW_NEW(arena, use, 1, err);
    *state = use;
    few_lens *lens = &use->lens;
    FEW_TRY(few_container_section(container, "encoder.backbone", &section, err));
    FEW_TRY(few_container_tensor(container, "encoder.range", FEW_F32, 2, &range, err));
    FEW_TRY(few_backbone_load(container, &lens->backbone, err));
    memcpy(lens->range, range, sizeof lens->range);
    few_lens_focus(lens);
    const char *depth = json_string_value(json_object_get(section, "depth"));
    use->frozen = json_is_true(json_object_get(section, "frozen"));
    static const few_dtype types[] = {FEW_U8, FEW_U16, FEW_F32};
    for (size_t i = 0; depth && i < FEW_COUNT(types); i++) {
        lens->type = types[i];
        if (strcmp(depth, few_depth_name(lens->type)) == 0 &&
            use->frozen == (lens->backbone->width > 0) && few_all_finite(lens->shift, FEW_COLOURS))
            return FEW_OK;
    }
    return few_fail(err, FEW_ERR_DATA, "the section encoder.backbone is damaged");
}

const few_encoder_type few_encoder_backbone = {.name = "backbone",
                                               .options = few_backbone_options,
                                               .fit = fit,
                                               .form = form,
                                               .encode = encode,
                                               .save = save,
                                               .load = load,
                                               .release = release};
