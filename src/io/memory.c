#include "io/memory.h"

#include <string.h>

#include "io/arrays/samples.h"
#include "io/images/source.h"
#include "io/reader.h"
#include "model/arrays.h"

extern const few_reader few_reader_manifest, few_reader_table;

const few_arrays *few_memory_find(const few_call *call, const char *name) {
    for (size_t i = 0; call->arrays && i < call->array_count; i++)
        if (call->arrays[i].name && strcmp(call->arrays[i].name, name) == 0)
            return &call->arrays[i].samples;
    return NULL;
}

static few_status find_labels(const few_request *request, few_arena *arena, const char *const **out,
                              few_error *err) {
    *out = NULL;
    if (request->purpose == FEW_FOR_PREDICTION) return FEW_OK;
    FEW_TRY(few_arrays_labels(request->samples, arena, out, err));
    return *out ? FEW_OK : few_fail(err, FEW_ERR_DATA, "%s: has no labels", request->path);
}

// ---- Features and images

static few_status fetch(few_samples *samples, size_t count, uint8_t *out, few_error *err) {
    (void)err;
    const size_t bytes = samples->array.strides[0] * samples->array.item;
    const uint8_t *values = samples->request->samples->values;
    memcpy(out, values + samples->next * bytes, count * bytes);
    return FEW_OK;
}

static few_status describe_array(few_samples *samples, few_error *err) {
    const few_arrays *s = samples->request->samples;
    samples->array = (few_array){
        .name = samples->request->path,
        .kind = s->type == FEW_F32 ? 'f' : 'u',
        .item = few_dtype_size(s->type),
        .big_endian = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__,
        .rank = s->features ? 2 : 4,
        .dims = {s->count, s->features ? s->features : s->height, s->width, s->channels}};
    FEW_TRY(few_array_lay_out(&samples->array, false, err));
    const char *const *labels = NULL;
    FEW_TRY(find_labels(samples->request, &samples->arena, &labels, err));
    samples->labels = (const char **)labels;
    samples->groups = (const char **)s->groups;
    samples->fetch = fetch;
    return FEW_OK;
}

// ---- Paths

typedef struct {
    const char *const *paths, *const *labels;
    size_t next;
} listing;

static few_status next_path(few_images *images, few_arena *arena, few_image_file *out,
                            few_error *err) {
    (void)arena;
    (void)err;
    listing *list = images->list;
    const few_arrays *s = images->request->samples;
    if (list->next == s->count) return FEW_OK;
    const size_t i = list->next++;
    *out = (few_image_file){.path = list->paths[i],
                            .id = list->paths[i],
                            .label = list->labels ? list->labels[i] : NULL,
                            .group = s->groups ? s->groups[i] : NULL};
    return FEW_OK;
}

static few_status list_paths(few_images *images, few_error *err) {
    const few_arrays *s = images->request->samples;
    listing *list = NULL;
    FEW_NEW(&images->arena, list, 1, err);
    list->paths = s->paths ? s->paths : s->texts;
    images->list = list;
    images->next = next_path;
    images->base.total = s->count;
    images->has_group_column = s->groups != NULL;
    return find_labels(images->request, &images->arena, &list->labels, err);
}

// The same goes for a table's column: a model of images takes paths, and a new model takes the
// names of image files for paths unless it is told to classify a text.
static bool lists_images(const few_request *request) {
    const few_arrays *s = request->samples;
    if (!s->texts) return s->paths != NULL;
    if (request->schema) return json_object_get(request->schema, "depth") != NULL;
    size_t names = 0;
    for (size_t i = 0; i < s->count; i++) names += few_is_image_name(s->texts[i]);
    return 2 * names > s->count && !few_settings_find(request->settings, "text");
}

// A setting that went unheeded would leave the label among the features, or a group split.
static few_status check_setting(const few_request *request, const char *name, bool usable,
                                few_error *err) {
    if (usable || request->schema || !few_settings_find(request->settings, name)) return FEW_OK;
    return few_fail(err, FEW_ERR_ARG,
                    "%s: the setting '%s' names a column of a table that comes without %ss of its "
                    "own; give only one of the two",
                    request->path, name, name);
}

few_status few_memory_open(const few_request *request, few_source **out, few_error *err) {
    const few_arrays *s = request->samples;
    FEW_TRY(few_locate(few_arrays_check(s, err), err, "%s", request->path));
    const bool images = lists_images(request), labelled = s->labels || s->label_names;
    FEW_TRY(check_setting(request, "label", s->columns && !labelled, err));
    FEW_TRY(check_setting(request, "group", (s->columns || images) && !s->groups, err));
    if (images) return few_images_open(request, list_paths, out, err);
    if (!s->columns && !s->texts) return few_samples_open(request, describe_array, out, err);
    const bool is_manifest = s->columns && few_reader_manifest.recognises(
                                               &(few_probe){request->path, .request = request});
    return (is_manifest ? few_reader_manifest : few_reader_table).open(request, out, err);
}
