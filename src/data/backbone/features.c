#include "data/backbone/features.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/json.h"
#include "data/values.h"

typedef struct few_features {
    few_lens attached;
    few_settings place; // "device" and "threads".
    int threads;

    pthread_mutex_t lock; // For the rest.
    few_arena arena;
    uint64_t key; // Of the lens that gave the values.
    float *values;
    bool *known;
} memory;

memory *few_features_new(void) {
    memory *m = calloc(1, sizeof *m);
    if (m) *m = (memory){.threads = 1, .lock = PTHREAD_MUTEX_INITIALIZER};
    return m;
}

void few_features_free(memory *features) {
    if (!features) return;
    few_backbone_release(features->attached.backbone);
    few_arena_release(&features->place.arena);
    few_arena_release(&features->arena);
    free(features);
}

// ---- Attaching

// NULL stands for all rows.
static void fit_range(few_lens *lens, const few_dataset *dataset, const few_rows *rows) {
    const size_t volume = few_volume(dataset->shape);
    const bool measures = dataset->kind == FEW_IMAGES && dataset->type != FEW_U8;
    float low = measures ? INFINITY : 0, high = measures ? -INFINITY : UINT8_MAX;
    for (size_t i = 0; measures && i < (rows ? rows->count : dataset->count); i++) {
        const size_t row = rows ? rows->index[i] : i;
        if (dataset->faults && dataset->faults[row]) continue;
        for (size_t j = row * volume; j < (row + 1) * volume; j++) {
            const float value = few_value_at(dataset->values, dataset->type, j);
            low = value < low ? value : low;
            high = value > high ? value : high;
        }
    }
    lens->type = dataset->kind == FEW_IMAGES ? dataset->type : FEW_U8;
    lens->range[0] = low;
    lens->range[1] = high > low ? high : low + fmaxf(1, fabsf(low));
    few_lens_focus(lens);
}

few_status few_attach_backbone(few_dataset *dataset, few_backbone *backbone,
                               const few_settings *settings, few_error *err) {
    memory *m = dataset->features;
    if (dataset->kind != backbone->kind)
        return few_fail(err, FEW_ERR_DATA, "the backbone %s reads %s, but the data holds %s",
                        backbone->name, few_kind_name(backbone->kind),
                        few_kind_name(dataset->kind));
    FEW_TRY(few_device_threads(settings, &m->threads, err));
    for (const few_option *option = few_device_options; option->name; option++) {
        const few_setting *given = few_settings_find(settings, option->name);
        if (given) FEW_TRY(few_settings_set(&m->place, given->name, given->value, err));
    }
    m->attached.backbone = few_backbone_hold(backbone);
    fit_range(&m->attached, dataset, NULL);
    FEW_TRY(few_lens_accepts(&m->attached, dataset, err));
    if (!dataset->schema) return FEW_OK;
    // Saved jobs are told apart by the schema, so other weights under one name are a new job.
    return few_json_set(dataset->schema, "backbone",
                        json_integer((json_int_t)(backbone->digest >> 1)), err);
}

few_status few_use_backbone(few_dataset *dataset, few_settings *settings,
                            const few_callbacks *calls, few_error *err) {
    few_backbone_choice choice;
    FEW_TRY(few_backbone_choose(settings, &choice, err));
    if (!choice.name) return FEW_OK;
    few_backbone *backbone = NULL;
    FEW_TRY(few_backbone_open(settings, dataset->kind, calls, &backbone, err));
    few_status status = few_attach_backbone(dataset, backbone, settings, err);
    if (status == FEW_OK) status = few_settings_set(settings, "backbone", backbone->source, err);
    few_backbone_release(backbone);
    return status;
}

const few_lens *few_attached_lens(const few_dataset *dataset) {
    const memory *m = dataset->features;
    return m && m->attached.backbone ? &m->attached : NULL;
}

int few_attached_threads(const few_dataset *dataset) { return dataset->features->threads; }

few_status few_prepare_features(few_dataset *dataset, few_rows rows, const few_callbacks *calls,
                                few_error *err) {
    if (!few_attached_lens(dataset)) return FEW_OK;
    few_lens *lens = &dataset->features->attached;
    fit_range(lens, dataset, &rows);
    return few_get_features(lens, dataset, &(few_feature_request){rows, true, .calls = calls}, NULL,
                            err);
}

// ---- Computing

typedef struct {
    const few_lens *lens;
    const few_dataset *dataset;
    const few_feature_request *request;
    few_arena scratch;
    few_extractor own;
} lookup;

static size_t item_count(const lookup *l) {
    return l->request->rows.count * (l->request->with_variants ? 1 + l->dataset->variants : 1);
}

static size_t item_at(const lookup *l, size_t i) {
    const size_t stored = 1 + l->dataset->variants, asked = l->request->with_variants ? stored : 1;
    return l->request->rows.index[i / asked] * stored + i % asked;
}

static few_status make_room(const lookup *l, memory *m, few_error *err) {
    const few_backbone *b = l->lens->backbone;
    const uint64_t key = XXH3_64bits_withSeed(l->lens->range, sizeof l->lens->range, b->digest);
    if (m->known && key == m->key) return FEW_OK;
    const size_t items = l->dataset->count * (1 + l->dataset->variants);
    few_arena_release(&m->arena);
    m->key = key;
    m->known = NULL;
    FEW_NEW(&m->arena, m->values, items * b->width, err);
    FEW_NEW(&m->arena, m->known, items, err);
    return FEW_OK;
}

static few_status compute(lookup *l, memory *m, few_rows missing, few_error *err) {
    few_extractor *extractor = m->attached.backbone ? NULL : l->request->extractor;
    if (!extractor) {
        extractor = &l->own;
        FEW_TRY(few_device_open(&m->place, &extractor->device, err));
    }
    const size_t width = l->lens->backbone->width;
    const size_t batch = few_extractor_batch(extractor, l->lens->backbone);
    float *fresh = NULL;
    FEW_NEW(&l->scratch, fresh, few_min(batch, missing.count) * width, err);
    for (size_t done = 0; done < missing.count;) {
        const few_rows items = {missing.index + done, few_min(batch, missing.count - done)};
        FEW_TRY(few_extract(extractor, l->lens, l->dataset, items, fresh, err));
        for (size_t i = 0; i < items.count; i++) {
            memcpy(m->values + items.index[i] * width, fresh + i * width, width * sizeof *fresh);
            m->known[items.index[i]] = true;
        }
        done += items.count;
        FEW_TRY(few_progress(l->request->calls, "computing features", done, missing.count, err));
    }
    return FEW_OK;
}

static few_status look_up(lookup *l, memory *m, float *features, few_error *err) {
    const size_t width = l->lens->backbone->width;
    size_t *missing = NULL, count = 0;
    FEW_TRY(make_room(l, m, err));
    FEW_NEW(&l->scratch, missing, item_count(l), err);
    for (size_t i = 0; i < item_count(l); i++)
        if (!m->known[item_at(l, i)]) missing[count++] = item_at(l, i);
    if (count) FEW_TRY(compute(l, m, (few_rows){missing, count}, err));
    for (size_t i = 0; features && i < item_count(l); i++)
        memcpy(features + i * width, m->values + item_at(l, i) * width, width * sizeof *features);
    return FEW_OK;
}

// Others wait while one computes, which it does on all the threads that the user allows.
few_status few_get_features(const few_lens *lens, const few_dataset *dataset,
                            const few_feature_request *request, float *features, few_error *err) {
    memory *m = dataset->features;
    lookup l = {lens, dataset, request};
    pthread_mutex_lock(&m->lock);
    const few_status status = look_up(&l, m, features, err);
    pthread_mutex_unlock(&m->lock);
    few_extractor_release(&l.own);
    few_device_close(l.own.device);
    few_arena_release(&l.scratch);
    return status;
}
