// What an export takes, and what it leaves to its caller. No sentence quotes a user's name.
#include "data/values.h"
#include "io/export/export.h"

#define LUMA "0.299 red + 0.587 green + 0.114 blue"

const char *const few_status_names[FEW_STATUSES] = {[FEW_SURE] = "ok",
                                                    [FEW_UNSURE] = "unsure",
                                                    [FEW_UNFAMILIAR] = "unfamiliar",
                                                    [FEW_UNREADABLE] = "unreadable"};

FEW_PRINTF(3) static few_status tell(json_t *about, few_error *err, const char *format, ...) {
    char sentence[512];
    va_list args;
    va_start(args, format);
    few_vformat(sentence, sizeof sentence, format, args);
    va_end(args);
    return few_json_append(json_object_get(about, "preprocessing"), json_string(sentence), err);
}

static few_status add_input(json_t *about, json_t *input, few_error *err) {
    return few_json_append(json_object_get(about, "inputs"), input, err);
}

static few_status tell_stretch(few_shape s, json_t *about, few_error *err) {
    return tell(about, err,
                "Stretch the whole frame, uncropped, to %zu wide and %zu high, with a triangle "
                "filter as wide as the reduction (Pillow's BILINEAR).",
                s.width, s.height);
}

// Where the reader did not frame the training images, it first brought them to a common size.
static few_status tell_framing(const few_backbone *backbone, const json_t *schema, json_t *about,
                               few_error *err) {
    const few_framing f = backbone->framing;
    const char *filter = f.cubic ? "BICUBIC" : "BILINEAR";
    few_shape read = {0};
    few_dtype depth = FEW_U8;
    if (few_image_form_read(schema, &read, &depth) && !json_object_get(schema, "framing"))
        FEW_TRY(tell_stretch(read, about, err));
    if (read.channels == 1)
        FEW_TRY(tell(about, err, "Put its grey value (" LUMA ") into all three channels."));
    if (!f.resized)
        return tell(about, err, "Stretch the whole frame to %zu x %zu, as Pillow's %s does.",
                    f.side, f.side, filter);
    return tell(about, err,
                "Resize the shorter side to %zu, as Pillow's %s does, and cut out the central %zu "
                "x %zu.",
                f.resized, filter, f.side, f.side);
}

static few_status describe_image(const few_program_inputs *in, const few_model *model,
                                 json_t *about, few_error *err) {
    static const char *const types[] = {
        [FEW_U8] = "uint8", [FEW_U16] = "uint16", [FEW_F32] = "float32"};
    const few_shape s = in->image;
    json_t *input = json_pack("{ss ss s[III]}", "name", "image", "type", types[in->depth], "shape",
                              (json_int_t)s.height, (json_int_t)s.width, (json_int_t)s.channels);
    FEW_TRY(add_input(about, input, err));
    FEW_TRY(tell(about, err,
                 "Turn the image upright by its EXIF orientation, and blend any transparency onto "
                 "white."));
    const few_backbone_use *use = few_encoder_backbone_use(model->encoder);
    if (use) {
        const few_backbone *b = use->lens.backbone;
        json_t *credit = json_pack("{so so?}", "name", few_json_text(b->name), "licence",
                                   few_json_text(b->licence));
        FEW_TRY(few_json_set(about, "backbone", credit, err));
        FEW_TRY(tell_framing(b, model->schema, about, err));
    } else {
        FEW_TRY(tell_stretch(s, about, err));
    }
    FEW_TRY(tell(about, err, "Give the rows from the top, pixel after pixel, each as %s.",
                 s.channels == 1   ? "one grey value (" LUMA ")"
                 : s.channels == 3 ? "red, green, blue"
                                   : "its channels in the training data's order"));
    return tell(about, err,
                "Give %s values on the training data's scale, from %g to %g. Do not normalise "
                "them.",
                types[in->depth], in->range[0], in->range[1]);
}

static json_t *strings(const char *const *names, size_t count) {
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++) {
        if (json_array_append_new(array, few_json_text(names[i])) == 0) continue;
        json_decref(array);
        return NULL;
    }
    return array;
}

static few_status describe_numbers(const few_program_inputs *in, json_t *about, few_error *err) {
    json_t *input = json_pack("{ss ss s[I] so}", "name", "numbers", "type", "float32", "shape",
                              (json_int_t)in->number_count, "columns",
                              strings(in->number_names, in->number_count));
    FEW_TRY(add_input(about, input, err));
    return tell(about, err,
                "Give the numbers in the order of their listed columns and in the training data's "
                "units (12%% is 12), with NaN for a missing one. Do not scale them.");
}

static few_status describe_categories(const few_program_inputs *in, json_t *about, few_error *err) {
    json_t *input = json_pack("{ss ss s[I] s[] s[]}", "name", "categories", "type", "string",
                              "shape", (json_int_t)in->category_count, "columns", "categories");
    FEW_TRY(add_input(about, input, err));
    for (size_t c = 0; c < in->category_count; c++) {
        const few_category_column *column = &in->categories[c];
        FEW_TRY(
            few_json_append(json_object_get(input, "columns"), few_json_text(column->name), err));
        FEW_TRY(few_json_append(json_object_get(input, "categories"),
                                strings(column->spellings.names, column->count), err));
    }
    return tell(about, err,
                "Give the categories as UTF-8 text in the order of their listed columns, with \"\" "
                "for a missing one. Spell each as listed, in lower case, in upper case or "
                "capitalised, without blanks round it; other text counts as an unseen category.");
}

static few_status describe_text(json_t *about, few_error *err) {
    FEW_TRY(
        add_input(about, json_pack("{ss ss s[]}", "name", "text", "type", "string", "shape"), err));
    return tell(about, err,
                "Give the text as UTF-8 in Unicode's form NFKC. Other forms give the same result "
                "unless a letter and its mark are separate characters.");
}

few_status few_export_describe(const few_program *program, json_t *about, few_error *err) {
    const few_model *model = program->model;
    const few_program_inputs *in = &program->inputs;
    json_t *frame = json_pack("{ss sO so so sb s[] s[]}", "fewfit", FEW_VERSION, "classes",
                              model->classes, "statuses", strings(few_status_names, FEW_STATUSES),
                              "trust", few_rules_describe(program->rules), "holds_training_rows",
                              program->holds_rows, "inputs", "preprocessing");
    FEW_TRY(few_json_merge(about, frame, err));
    if (few_volume(in->image)) FEW_TRY(describe_image(in, model, about, err));
    if (in->number_count) FEW_TRY(describe_numbers(in, about, err));
    if (in->category_count) FEW_TRY(describe_categories(in, about, err));
    return in->gram_count ? describe_text(about, err) : FEW_OK;
}
