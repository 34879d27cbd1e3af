#include <math.h>

#include "data/augment/augmentation.h"

// A warp maps the result back to its source, so each change contributes its inverse.
static void compose(few_picture *picture, double xx, double xy, double yx, double yy) {
    for (size_t axis = 0; axis < 2; axis++) {
        float *row = picture->warp[axis];
        const double x = row[0], y = row[1];
        row[0] = (float)(x * xx + y * yx);
        row[1] = (float)(x * xy + y * yy);
    }
}

static double radians(double degrees) { return degrees * M_PI / 180; }

void few_picture_rotate(few_picture *picture, double degrees) {
    const double c = cos(radians(degrees)), s = sin(radians(degrees));
    compose(picture, c, s, -s, c);
}

void few_picture_scale(few_picture *picture, double across, double down) {
    compose(picture, 1 / across, 0, 0, 1 / down);
}

void few_picture_mirror(few_picture *picture, unsigned axes) {
    few_picture_scale(picture, axes & 1 ? -1 : 1, axes & 2 ? -1 : 1);
}

void few_picture_turn(few_picture *picture, size_t turn, size_t turns) {
    few_picture_rotate(picture, 360 * (double)turn / (double)turns);
}

void few_picture_shear(few_picture *picture, double across_degrees, double down_degrees) {
    compose(picture, 1, -tan(radians(across_degrees)), 0, 1);
    compose(picture, 1, 0, -tan(radians(down_degrees)), 1);
}

void few_picture_move(few_picture *picture, double across, double down) {
    for (size_t axis = 0; axis < 2; axis++) {
        float *row = picture->warp[axis];
        row[2] -= (float)(row[0] * across + row[1] * down);
    }
}

void few_picture_contrast(few_picture *picture, double factor, double pivot) {
    picture->gain *= (float)factor;
    picture->offset = (float)(pivot + (picture->offset - pivot) * factor);
}

static void recolour(few_picture *picture, const double mix[3][3]) {
    float(*colours)[3] = picture->colours;
    for (size_t from = 0; from < 3; from++) {
        const double old[3] = {colours[0][from], colours[1][from], colours[2][from]};
        for (size_t to = 0; to < 3; to++)
            colours[to][from] =
                (float)(mix[to][0] * old[0] + mix[to][1] * old[1] + mix[to][2] * old[2]);
    }
    picture->recolours = true;
}

void few_picture_saturate(few_picture *picture, double factor) {
    const double r = 0.299 * (1 - factor), g = 0.587 * (1 - factor), b = 0.114 * (1 - factor);
    recolour(picture,
             (const double[3][3]){{r + factor, g, b}, {r, g + factor, b}, {r, g, b + factor}});
}

void few_picture_hue(few_picture *picture, double degrees) {
    const double c = cos(radians(degrees)), s = sin(radians(degrees)) / sqrt(3), even = (1 - c) / 3;
    const double own = even + c, next = even - s, last = even + s;
    recolour(picture,
             (const double[3][3]){{own, next, last}, {last, own, next}, {next, last, own}});
}

static void draw_interval(few_random *stream, size_t length, double share, uint32_t *first,
                          uint32_t *end) {
    const double side = round(share * (double)length);
    const double start = (double)few_random_below(stream, length) - floor(side / 2);
    *first = (uint32_t)fmax(start, 0);
    *end = (uint32_t)fmin(start + side, (double)length);
}

few_box few_draw_box(const few_draw *draw, double share) {
    few_box box;
    draw_interval(draw->stream, draw->shape.height, share, &box.top, &box.bottom);
    draw_interval(draw->stream, draw->shape.width, share, &box.left, &box.right);
    return box;
}
