#include <math.h>

#include "kernels/reference/reference.h"

static double stored(const few_inputs *inputs, size_t at) {
    if (inputs->type == FEW_U8) return ((const uint8_t *)inputs->values)[at];
    if (inputs->type == FEW_U16) return ((const uint16_t *)inputs->values)[at];
    return ((const float *)inputs->values)[at];
}

static float standardise(const few_inputs *inputs, double value, size_t channel) {
    return (float)(inputs->scale ? value * inputs->scale[channel] + inputs->shift[channel] : value);
}

void few_reference_gather(FEW_UNUSED few_device *device, const few_inputs *inputs,
                          const size_t *rows, size_t batch, float *x) {
    const size_t volume = few_volume(inputs->form.shape), channels = inputs->form.shape.channels;
    for (size_t i = 0; i < batch; i++)
        for (size_t j = 0; j < volume; j++)
            *x++ = standardise(inputs, stored(inputs, rows[i] * volume + j), j % channels);
}

void few_reference_scatter(FEW_UNUSED few_device *device, const few_inputs *inputs,
                           const size_t *rows, size_t batch, float *x) {
    for (size_t i = 0; i < batch; i++, x += inputs->form.shape.channels)
        for (size_t e = inputs->starts[rows[i]]; e < inputs->starts[rows[i] + 1]; e++)
            x[inputs->columns[e]] += (float)stored(inputs, e);
}

static double clamp(double value, double low, double high) { return fmin(fmax(value, low), high); }

static double thickened(const few_inputs *inputs, const few_picture *p, size_t pixel,
                        size_t channel) {
    const few_shape s = inputs->form.shape;
    const size_t x = pixel % s.width, y = pixel / s.width % s.height;
    const size_t neighbours[] = {pixel - (x > 0), pixel + (x + 1 < s.width),
                                 pixel - (y > 0) * s.width, pixel + (y + 1 < s.height) * s.width};
    const double own = stored(inputs, pixel * s.channels + channel);
    double extreme = own;
    for (size_t i = 0; p->thickness != 0 && i < FEW_COUNT(neighbours); i++) {
        const double other = stored(inputs, neighbours[i] * s.channels + channel);
        extreme = p->thickness > 0 ? fmax(extreme, other) : fmin(extreme, other);
    }
    return own + fabsf(p->thickness) * (extreme - own);
}

// One source pixel's value after the changes of tone.
static double toned(const few_inputs *inputs, const few_picture *p, size_t pixel, size_t channel) {
    const size_t channels = inputs->form.shape.channels;
    const double range = inputs->white - inputs->black;
    double value = thickened(inputs, p, pixel, channel);
    if (!few_changes_tones(p)) return value;
    if (channels == 3 && p->recolours) {
        value = 0;
        for (size_t k = 0; k < 3; k++)
            value += p->colours[channel][k] * thickened(inputs, p, pixel, k);
    }
    double tone = clamp((value - inputs->black) / range * p->gain + p->offset, 0, 1);
    if (tone > p->solarise) tone = 1 - tone;
    if (p->levels > 0) tone = floor(tone * p->levels + 0.5) / p->levels;
    return inputs->black + tone * range;
}

// The weight of a knot or a pixel at `distance`, in linear interpolation.
static double tent(double distance) { return fmax(1 - fabs(distance), 0); }

// The source of pixel (x, y) along one axis: 0 across, 1 down.
static double source_place(few_shape shape, const few_picture *p, size_t axis, size_t x, size_t y) {
    const double last[2] = {(double)shape.width - 1, (double)shape.height - 1};
    double place = p->warp[axis][0] * ((double)x - last[0] / 2) +
                   p->warp[axis][1] * ((double)y - last[1] / 2) + p->warp[axis][2] + last[axis] / 2;
    for (int i = 0; p->is_elastic && i < FEW_ELASTIC_KNOTS; i++)
        for (int j = 0; j < FEW_ELASTIC_KNOTS; j++)
            place += p->elastic[axis][i][j] *
                     tent((double)y * (FEW_ELASTIC_KNOTS - 1) / fmax(last[1], 1) - i) *
                     tent((double)x * (FEW_ELASTIC_KNOTS - 1) / fmax(last[0], 1) - j);
    return p->fills_with_edge ? clamp(place, 0, last[axis]) : place;
}

static double sample(const few_inputs *inputs, const few_picture *p, size_t row, double x, double y,
                     size_t channel) {
    const few_shape shape = inputs->form.shape;
    double value = 0;
    for (int down = 0; down < 2; down++)
        for (int across = 0; across < 2; across++) {
            const double i = floor(y) + down, j = floor(x) + across;
            double corner = inputs->black;
            if (i >= 0 && j >= 0 && i < (double)shape.height && j < (double)shape.width)
                corner = toned(inputs, p,
                               (row * shape.height + (size_t)i) * shape.width + (size_t)j, channel);
            value += corner * tent(y - i) * tent(x - j);
        }
    return value;
}

static bool in_box(few_box box, size_t x, size_t y) {
    return y >= box.top && y < box.bottom && x >= box.left && x < box.right;
}

void few_reference_render(FEW_UNUSED few_device *device, const few_inputs *inputs,
                          const size_t *rows, const few_picture *pictures, size_t batch,
                          float *out) {
    const few_shape shape = inputs->form.shape;
    for (size_t i = 0; i < batch; i++)
        for (size_t pixel = 0; pixel < few_area(shape); pixel++) {
            const few_picture *p = &pictures[i];
            const size_t x = pixel % shape.width, y = pixel / shape.width;
            const double across = source_place(shape, p, 0, x, y);
            const double down = source_place(shape, p, 1, x, y);
            for (size_t c = 0; c < shape.channels; c++)
                *out++ = in_box(p->cutout, x, y)
                             ? 0
                             : standardise(inputs, sample(inputs, p, rows[i], across, down, c), c);
        }
}

void few_reference_mix(FEW_UNUSED few_device *device, few_shape shape, const few_mix *mixes,
                       size_t batch, const float *x, float *y) {
    const size_t volume = few_volume(shape);
    for (size_t i = 0; i < batch; i++)
        for (size_t j = 0; j < volume; j++) {
            const size_t pixel = j / shape.channels;
            const bool pasted = in_box(mixes[i].box, pixel % shape.width, pixel / shape.width);
            const float share = pasted ? 0 : mixes[i].share;
            *y++ = share * x[i * volume + j] + (1 - share) * x[mixes[i].partner * volume + j];
        }
}
