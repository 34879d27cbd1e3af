// One image in memory, and how it becomes a sample of the size and depth that a model takes.
#pragma once
#include "data/source.h"
#include "io/reader.h"

enum { FEW_MAX_PIXELS = 1 << 28 }; ///< Of one original.

typedef struct {
    few_shape shape;
    few_dtype type; ///< FEW_U8, FEW_U16 or FEW_F32.
    void *values;
    int orientation; ///< EXIF's, or 0: how the stored rows must be turned.
} few_picture;

/// What all images of a dataset share. It is their schema.
typedef struct {
    few_shape shape;
    few_dtype type;
    double white; ///< What 8-bit white becomes: 1, 255, 4095... 0 if the values suggest nothing.
    few_framing framing; ///< How originals get the shape, if a backbone has a say.
} few_image_form;

extern const few_option few_image_options[];

/// Reads the request's schema, or else picks the height and width for originals like `typical`.
few_status few_choose_image_form(const few_request *request, few_shape typical, few_image_form *out,
                                 few_error *err);
/// The `white` of a form whose values lie in `range`.
double few_white_of(few_dtype type, const float range[2]);
/// Gives the dataset its shape, type and schema.
few_status few_set_image_form(few_dataset *dataset, const few_image_form *form, few_error *err);

static inline size_t few_picture_bytes(const few_picture *picture) {
    return few_volume(picture->shape) * few_dtype_size(picture->type);
}
/// Widens `range` to hold the picture's values.
void few_picture_range(const few_picture *picture, float range[2]);
/// Turns the picture upright and resizes its whole frame. New values go into the arena.
few_status few_picture_resize(few_picture *picture, size_t height, size_t width, few_arena *arena,
                              few_error *err);
/// The same to the form's height and width, with its framing if it has one.
few_status few_picture_fit(few_picture *picture, const few_image_form *form, few_arena *arena,
                           few_error *err);
/// Grey and colour convert into each other; any other number of channels must match.
few_status few_check_channels(size_t channels, const few_image_form *form, few_error *err);
/// Writes a picture of the form's height and width with the form's channels and depth.
few_status few_picture_convert(const few_picture *picture, const few_image_form *form, void *out,
                               few_error *err);
/// Marks a sample as unreadable. The reason is copied.
few_status few_set_fault(few_dataset *dataset, size_t row, const char *reason, few_error *err);
