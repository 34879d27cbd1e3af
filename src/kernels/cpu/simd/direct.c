// Convolution of any size and stride. A few images at a time are copied, through their view, into a
// padded frame, where a patch is one offset for its pixel plus one for each of its values.
#include "kernels/cpu/simd/conv.h"

enum { PIECE = 32 * TILE_ROWS }; // Output pixels to a product.

typedef struct {
    conv_call call;
    few_shape frame;
    bool skips;    // The window is one pixel, so the frame holds only those that it lands on.
    size_t group;  // Images to a frame buffer.
    size_t tasks;  // Each is a run of images, with its own slot and weight gradient.
    size_t patch;  // Values to a patch,
    size_t run;    // and to one of its rows.
    size_t dy_row; // Output channels, in whole vectors.

    float *packed, *slots, *dweights;
    uint32_t *taps, *y_rows, *dy_rows, *ones;
    float *frames, *dframes, *dys; // Per thread.
} job;

static size_t frames_size(const job *j) {
    return few_round_up(j->group * few_volume(j->frame), (size_t)2 * LINE);
}
static size_t dweights_size(const job *j) { return few_round_up(j->patch * j->dy_row, LINE); }
static size_t summed_channels(const job *j) {
    return j->call.backward ? j->call.w.in.channels : j->call.w.out.channels;
}

static size_t forward_packed_size(const few_window *w) {
    return packed_size(few_patch_size(w), w->out.channels);
}

static job lay_out(const conv_call *call, int threads, carver *scratch) {
    const few_window *w = &call->w;
    const size_t outs = w->out.channels, pixels = w->batch * few_area(w->out);
    job j = {
        .call = *call,
        .frame = {w->in.height + 2 * w->down.pad, w->in.width + 2 * w->across.pad, w->in.channels},
        .patch = few_patch_size(w),
        .run = w->across.size * w->in.channels,
        .dy_row = few_round_up(outs, LANES)};
    j.skips = w->down.size * w->across.size == 1 && w->down.stride * w->across.stride > 1;
    if (j.skips) j.frame = (few_shape){w->out.height, w->out.width, w->in.channels};
    // A task needs enough pixels to pay for reading the weights, and for its copy of their
    // gradient.
    size_t most = few_min(few_max(pixels / (call->backward ? 256 : 64), 2), MAX_SLOTS);
    if (call->backward) most = few_min(most, few_max((1 << 20) / dweights_size(&j), 2));
    j.tasks = few_min((size_t)1 << (63 - __builtin_clzll(most)), w->batch);
    j.group = few_min(few_ceil_div(PIECE, few_area(w->out)), few_ceil_div(w->batch, j.tasks));

    j.packed = carve(scratch, call->backward ? w->down.size * packed_size(outs, j.run)
                                             : forward_packed_size(w));
    j.slots = carve(scratch, j.tasks * slot_size(summed_channels(&j)));
    j.taps = carve(scratch, j.patch);
    j.y_rows = carve(scratch, PIECE);
    j.frames = carve(scratch, threads * frames_size(&j));
    if (!call->backward) return j;
    j.dy_rows = carve(scratch, few_max(PIECE, j.patch));
    j.ones = carve(scratch, outs);
    j.dweights = carve(scratch, j.tasks * dweights_size(&j));
    j.dframes = carve(scratch, threads * frames_size(&j));
    j.dys = carve(scratch, (size_t)threads * PIECE * j.dy_row);
    return j;
}

static size_t scratch_size(const few_window *w, bool backward, int threads) {
    carver scratch = {.counts = true};
    lay_out(&(conv_call){*w, backward}, threads, &scratch);
    return scratch.used;
}

// ---- Weights

static void pack_task(void *context, size_t panel, __attribute__((unused)) int thread) {
    const job *j = context;
    const size_t outs = j->call.w.out.channels, step = packed_step(outs);
    const float *from = j->call.weights + panel * PANEL;
    const size_t n = few_min(outs - panel * PANEL, PANEL);
    SIMD(pack_panel)(from, outs, false, j->patch, n, step, j->packed + panel * j->patch * step);
}

static void pack(few_device *device, const few_window *w, const float *weights, float *packed) {
    job j = {.call = {*w, .weights = weights}, .patch = few_patch_size(w), .packed = packed};
    SIMD(run)(device->crew, few_ceil_div(w->out.channels, PANEL), pack_task, &j);
}

// For each row of the window, the matrix [outs][run].
static void pack_transposed_task(void *context, size_t index, __attribute__((unused)) int thread) {
    const job *j = context;
    const size_t outs = j->call.w.out.channels, step = packed_step(j->run);
    const size_t panels = few_ceil_div(j->run, PANEL), first = index % panels * PANEL;
    const float *from = j->call.weights + (index / panels * j->run + first) * outs;
    const size_t n = few_min(j->run - first, PANEL);
    SIMD(pack_panel)(from, outs, true, outs, n, step, j->packed + index * outs * step);
}

enum { GATHERED_ROWS = 32 };

static void gather_dweights_task(void *context, size_t index, __attribute__((unused)) int thread) {
    const job *j = context;
    const size_t outs = j->call.w.out.channels, size = dweights_size(j);
    for (size_t r = index * GATHERED_ROWS; r < few_min((index + 1) * GATHERED_ROWS, j->patch); r++)
        for (size_t k = 0; k < outs; k += LANES) {
            const size_t n = lanes_at(k, outs);
            float *to = j->call.dweights + r * outs + k;
            vec sum = load_some(to, n);
            for (size_t t = 0; t < j->tasks; t++)
                sum += load_some(j->dweights + t * size + r * j->dy_row + k, n);
            store_some(to, n, sum);
        }
}

// ---- Images

static size_t frame_row(const job *j, size_t image, size_t y) {
    const few_window *w = &j->call.w;
    return ((image * j->frame.height + w->down.pad + y) * j->frame.width + w->across.pad) *
           j->frame.channels;
}

// The input element under an output pixel, for a window that skips.
static size_t landing(const few_window *w, size_t pixel) {
    const size_t row = pixel / w->out.width, x = pixel % w->out.width * w->across.stride;
    const size_t y = row / w->out.height * w->in.height + row % w->out.height * w->down.stride;
    return (y * w->in.width + x) * w->in.channels;
}

static void fill_frames(const job *j, span images, float *frames) {
    const few_shape in = j->call.w.in;
    if (j->skips) {
        const size_t area = few_area(j->frame);
        for (size_t p = images.first * area; p < images.end * area; p++, frames += in.channels)
            SIMD(view_rows)(&j->call.in, landing(&j->call.w, p), 1, in.channels, frames);
        return;
    }
    for (size_t image = images.first; image < images.end; image++)
        for (size_t y = 0; y < in.height; y++) {
            const size_t at = (image * in.height + y) * in.width * in.channels;
            float *to = frames + frame_row(j, image - images.first, y);
            SIMD(view_rows)(&j->call.in, at, in.width, in.channels, to);
        }
}

static void drain_frames(const job *j, span images, const float *dframes, float *slot) {
    const few_shape in = j->call.w.in;
    if (j->skips) {
        const size_t area = few_area(j->frame), volume = few_volume(in);
        float *dx = j->call.out;
        memset(dx + images.first * volume, 0, (images.end - images.first) * volume * sizeof *dx);
        for (size_t p = images.first * area; p < images.end * area; p++, dframes += in.channels)
            SIMD(sink_rows)(&j->call.in, landing(&j->call.w, p), 1, in.channels, dframes, dx, slot);
        return;
    }
    for (size_t image = images.first; image < images.end; image++)
        for (size_t y = 0; y < in.height; y++) {
            const size_t at = (image * in.height + y) * in.width * in.channels;
            const float *from = dframes + frame_row(j, image - images.first, y);
            SIMD(sink_rows)(&j->call.in, at, in.width, in.channels, from, j->call.out, slot);
        }
}

// Where the patches of `count` output pixels start, counting from the frame buffer's first.
static void locate_patches(const job *j, size_t pixel, size_t count, uint32_t *patches) {
    const few_window *w = &j->call.w;
    const size_t step = (j->skips ? 1 : w->across.stride) * j->frame.channels;
    const size_t down = j->skips ? 1 : w->down.stride;
    for (size_t row = pixel / w->out.width, x = pixel % w->out.width; count > 0; row++, x = 0) {
        const size_t y = row / w->out.height * j->frame.height + row % w->out.height * down;
        const size_t n = few_min(w->out.width - x, count);
        const size_t first = y * j->frame.width * j->frame.channels + x * step;
        for (size_t i = 0; i < n; i++) *patches++ = (uint32_t)(first + i * step);
        count -= n;
    }
}

typedef struct {
    size_t at, count; // The first output element, and the pixels.
    const uint32_t *patches;
    float *frames, *dframes, *dy, *dweights, *slot;
    bool first;
} piece;

static void forward_piece(const job *j, const piece *p) {
    const size_t outs = j->call.w.out.channels, step = packed_step(outs);
    float *y = j->call.out + p->at;
    for (size_t i = 0; j->call.bias && i < p->count; i++)
        memcpy(y + i * outs, j->call.bias, outs * sizeof(float));
    const size_t size = p->count * outs, all = j->call.w.batch * few_volume(j->call.w.out);
    const region coming = {y + size, few_min(size, all - p->at - size)};
    SIMD(multiply)
    (&(multiplication){p->count,
                       outs,
                       j->patch,
                       p->frames,
                       p->patches,
                       j->taps,
                       j->call.packed,
                       step,
                       j->patch * step,
                       y,
                       j->y_rows,
                       PANEL,
                       j->call.bias != NULL,
                       {coming}});
    if (p->slot) SIMD(sum_rows)(y, y, p->count, outs, p->slot);
}

static void backward_piece(const job *j, const piece *p) {
    const size_t outs = j->call.w.out.channels, step = packed_step(j->run);
    SIMD(blend_rows)(&j->call.dy, p->at, p->count, outs, false, p->dy, j->dy_row);
    if (j->call.dweights) {
        SIMD(multiply)
        (&(multiplication){j->patch, outs, p->count, p->frames, j->taps, p->patches, p->dy,
                           j->dy_row, PANEL, p->dweights, j->dy_rows, PANEL, !p->first});
    }
    for (size_t i = 0; j->call.out && i < j->call.w.down.size; i++) {
        SIMD(multiply)
        (&(multiplication){p->count, j->run, outs, p->dy, j->dy_rows, j->ones,
                           j->packed + i * packed_size(outs, j->run), step, outs * step,
                           p->dframes + j->taps[i * j->run], p->patches, PANEL, true});
    }
}

static void images_task(void *context, size_t index, int thread) {
    const job *j = context;
    const conv_call *call = &j->call;
    const size_t area = few_area(call->w.out), bytes = frames_size(j) * sizeof(float);
    const bool wants_dx = call->backward && call->out;
    uint32_t patches[PIECE];
    piece p = {.patches = patches, .frames = j->frames + thread * frames_size(j), .first = true};
    if (call->sums) p.slot = j->slots + index * slot_size(summed_channels(j));
    if (call->backward) {
        p.dframes = j->dframes + thread * frames_size(j);
        p.dy = j->dys + (size_t)thread * PIECE * j->dy_row;
        p.dweights = j->dweights + index * dweights_size(j);
        if (j->dy_row != call->w.out.channels) memset(p.dy, 0, PIECE * j->dy_row * sizeof(float));
    }
    if (call->w.down.pad || call->w.across.pad) memset(p.frames, 0, bytes);
    const span all = part_of(call->w.batch, j->tasks, index);
    for (size_t image = all.first; image < all.end; image += j->group) {
        const span images = {image, few_min(image + j->group, all.end)};
        const size_t pixels = (images.end - image) * area, pieces = few_ceil_div(pixels, PIECE);
        if (!call->backward || call->dweights) fill_frames(j, images, p.frames);
        if (wants_dx) memset(p.dframes, 0, bytes);
        for (size_t i = 0; i < pieces; i++, p.first = false) {
            const span part = part_of(pixels, pieces, i);
            p.at = (image * area + part.first) * call->w.out.channels;
            p.count = part.end - part.first;
            locate_patches(j, part.first, p.count, patches);
            if (call->backward)
                backward_piece(j, &p);
            else
                forward_piece(j, &p);
        }
        if (wants_dx) drain_frames(j, images, p.dframes, p.slot);
    }
}

static void run(few_device *device, const conv_call *call) {
    const few_window *w = &call->w;
    few_crew *crew = device->crew;
    job j = lay_out(call, device->threads, &(carver){device->scratch.memory});
    for (size_t row = 0; row < w->down.size; row++)
        for (size_t i = 0; i < j.run; i++)
            j.taps[row * j.run + i] = (uint32_t)(row * j.frame.width * j.frame.channels + i);
    if (call->backward) {
        ramp(j.dy_rows, few_max(PIECE, j.patch), j.dy_row);
        ramp(j.ones, w->out.channels, 1);
        const size_t panels = call->out ? w->down.size * few_ceil_div(j.run, PANEL) : 0;
        SIMD(run)(crew, panels, pack_transposed_task, &j);
    } else {
        ramp(j.y_rows, PIECE, w->out.channels);
        if (!call->packed) pack(device, w, call->weights, j.packed);
        if (!call->packed) j.call.packed = j.packed;
    }
    if (call->sums) memset(j.slots, 0, j.tasks * slot_size(summed_channels(&j)) * sizeof(float));
    SIMD(run)(crew, j.tasks, images_task, &j);
    if (call->sums) SIMD(total)(j.slots, j.tasks, summed_channels(&j), call->sums);
    if (call->dweights)
        SIMD(run)(crew, few_ceil_div(j.patch, GATHERED_ROWS), gather_dweights_task, &j);
}

const conv_method SIMD(direct) = {forward_packed_size, scratch_size, pack, run};
