#include "train/sampler.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "base/random.h"

enum { SHARE, SKIP };

typedef struct {
    size_t batch_size, sub_batches, sub_batch_size;
    int last_batch;
} config;

const few_option few_sampler_options[] = {
    FEW_SIZE("batch-size", config, batch_size, "32", 0, 1e9, "Samples to an update; 0 takes all"),
    FEW_CHOICE("last-batch", config, last_batch, "share", "share|skip",
               "Even out an epoch's batches, or skip the samples that do not fill one"),
    {"sub-batches", FEW_OPTION_SIZE, offsetof(config, sub_batches), "0", 0, 4096, NULL,
     "Make each batch of this many runs of one class, whatever the batch size",
     FEW_USUAL_SUB_BATCHES},
    FEW_SIZE("sub-batch-size", config, sub_batch_size, "16", 2, 1024, "Samples to such a run"),
    {0}};

static size_t batch_size(const config *c, size_t count) {
    const size_t asked = c->sub_batches ? c->sub_batches : c->batch_size;
    return asked ? few_min(asked, count) : count;
}

few_status few_batch_size(const few_settings *settings, size_t count, size_t *size,
                          few_error *err) {
    config c = {0};
    FEW_TRY(few_options_read(few_sampler_options, settings, &c, err));
    *size = batch_size(&c, count);
    return FEW_OK;
}

static few_status sort_by_class(few_sampler *s, size_t classes, few_arena *arena, few_error *err) {
    FEW_NEW(arena, s->class_start, classes + 1, err);
    FEW_NEW(arena, s->by_class, s->count, err);
    for (size_t i = 0; i < s->count; i++) {
        if (s->labels[i] < 0 || (size_t)s->labels[i] >= classes)
            return few_fail(err, FEW_ERR_DATA,
                            "sample %zu has the label %d, but there are %zu classes", i,
                            s->labels[i], classes);
        s->class_start[s->labels[i]]++;
    }
    for (size_t c = 0; c < classes; c++) s->class_start[c + 1] += s->class_start[c];
    for (size_t i = s->count; i-- > 0;) s->by_class[--s->class_start[s->labels[i]]] = i;
    return FEW_OK;
}

few_status few_sampler_start(few_sampler *s, const few_settings *settings, bool sub_batches,
                             const int32_t *labels, size_t count, size_t classes, uint64_t seed,
                             few_arena *arena, few_error *err) {
    config c = {0};
    FEW_TRY(few_options_read(few_sampler_options, settings, &c, err));
    if (count == 0) return few_fail(err, FEW_ERR_DATA, "there are no samples to train on");
    if (sub_batches && !c.sub_batches) c.sub_batches = strtoul(FEW_USUAL_SUB_BATCHES, NULL, 10);
    const size_t size = batch_size(&c, count);
    *s = (few_sampler){.steps_per_epoch = count / size,
                       .run = c.sub_batches ? c.sub_batch_size : 1,
                       .seed = seed,
                       .count = count,
                       .drawn = count / size * size,
                       .labels = labels,
                       .order_epoch = SIZE_MAX};
    if (c.last_batch == SHARE) {
        s->drawn = count;
        // No batch has one sample, unless that was asked for.
        s->steps_per_epoch = few_min(few_ceil_div(count, size), count / few_min(size, 2));
    }
    s->smallest = s->drawn / s->steps_per_epoch * s->run;
    s->largest = few_ceil_div(s->drawn, s->steps_per_epoch) * s->run;
    FEW_NEW(arena, s->order, count, err);
    return sort_by_class(s, classes, arena, err);
}

size_t few_sampler_draw(few_sampler *s, size_t step, size_t *samples) {
    const size_t epoch = step / s->steps_per_epoch, index = step % s->steps_per_epoch;
    if (s->order_epoch != epoch) {
        few_random stream = few_random_stream(s->seed, "shuffle", epoch, 0);
        for (size_t i = 0; i < s->count; i++) s->order[i] = i;
        few_random_shuffle(&stream, s->order, s->count);
        s->order_epoch = epoch;
    }
    few_random stream = few_random_stream(s->seed, "sub-batch", step, 0);
    size_t size = 0;
    const size_t end = s->drawn * (index + 1) / s->steps_per_epoch;
    for (size_t i = s->drawn * index / s->steps_per_epoch; i < end; i++) {
        const size_t *start = s->class_start + s->labels[s->order[i]];
        samples[size++] = s->order[i];
        for (size_t more = 1; more < s->run; more++)
            samples[size++] =
                s->by_class[start[0] + few_random_below(&stream, start[1] - start[0])];
    }
    return size;
}
