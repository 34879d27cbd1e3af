#include "model/poses.h"

#include <math.h>
#include <string.h>

#include "data/augment/augmentation.h"

typedef struct {
    unsigned mirrors;
} config;

const few_option few_mirror_options[] = {
    FEW_CHOICE("mirror", config, mirrors, "none", "none|horizontal|vertical|both",
               "Average each prediction with those for these mirror images"),
    {0}};

few_status few_model_read_mirrors(few_model *model, const few_settings *settings, few_error *err) {
    FEW_TRY(few_options_read(few_mirror_options, settings, &model->mirrors[0], err));
    if (!model->mirrors[0] || few_area(few_net_input(model->nets[0]).shape) > 1) return FEW_OK;
    return few_setting_locate(
        few_fail(err, FEW_ERR_ARG, "mirror needs a network that reads images"),
        few_settings_find(settings, "mirror"), err);
}

// In an ensemble the networks take turns with the mirrors, which is as good at half the work.
size_t few_model_poses(const few_model *model, size_t net, few_pose poses[FEW_MAX_POSES]) {
    const unsigned allowed = model->mirrors[net];
    const size_t turns = few_net_turns(model->nets[net]);
    const size_t mirrors = (size_t)1 << __builtin_popcount(allowed);
    size_t count = 0, place = 0;
    for (unsigned mirror = 0; mirror < 4; mirror++) {
        if (mirror & ~allowed) continue;
        const bool own = place++ == net % mirrors || model->net_count < mirrors;
        for (size_t turn = 0; own && turn < turns; turn++)
            poses[count++] = (few_pose){mirror, turn, turns};
    }
    return count;
}

static few_picture picture_of(few_pose pose) {
    few_picture picture = few_unchanged_picture();
    few_picture_mirror(&picture, pose.mirror);
    few_picture_turn(&picture, pose.turn, pose.turns);
    return picture;
}

static size_t source(const few_picture *picture, few_shape shape, size_t pixel) {
    const size_t row = pixel / shape.width;
    const double centre[2] = {(double)(shape.width - 1) / 2, (double)(shape.height - 1) / 2};
    const double x = (double)(pixel % shape.width) - centre[0], y = (double)row - centre[1];
    size_t place[2];
    for (size_t axis = 0; axis < 2; axis++)
        place[axis] =
            (size_t)lround(picture->warp[axis][0] * x + picture->warp[axis][1] * y + centre[axis]);
    return place[1] * shape.width + place[0];
}

size_t few_pose_source(few_pose pose, few_shape shape, size_t pixel) {
    const few_picture picture = picture_of(pose);
    return source(&picture, shape, pixel);
}

// Inlined with a constant `bytes`, its copies need no call.
static inline void permute(const char *from, const size_t *sources, size_t area, size_t bytes,
                           char *to) {
    for (size_t pixel = 0; pixel < area; pixel++)
        memcpy(to + pixel * bytes, from + sources[pixel] * bytes, bytes);
}

few_status few_pose_images(const few_inputs *images, few_pose pose, few_arena *arena,
                           few_inputs *out, few_error *err) {
    *out = *images;
    if (!pose.mirror && !pose.turn) return FEW_OK;
    const few_shape shape = images->form.shape;
    const size_t area = few_area(shape), bytes = shape.channels * few_dtype_size(images->type);
    const few_picture picture = picture_of(pose);
    size_t *sources = NULL;
    char *to = NULL;
    FEW_NEW(arena, sources, area, err);
    FEW_NEW(arena, to, images->count * area * bytes, err);
    out->values = to;
    for (size_t pixel = 0; pixel < area; pixel++) sources[pixel] = source(&picture, shape, pixel);
    const char *from = images->values;
    for (size_t i = 0; i < images->count; i++, from += area * bytes, to += area * bytes) {
        if (bytes == 1)
            permute(from, sources, area, 1, to);
        else if (bytes == 3)
            permute(from, sources, area, 3, to);
        else
            permute(from, sources, area, bytes, to);
    }
    return FEW_OK;
}
