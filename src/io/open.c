#include "io/open.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "io/memory.h"
#include "io/parts.h"
#include "io/reader.h"
#include "io/reconcile.h"

#define FEW_READER(name) extern const few_reader few_reader_##name;
#include "io/readers.def"
#undef FEW_READER

static const few_reader *const readers[] = {
#define FEW_READER(name) &few_reader_##name,
#include "io/readers.def"
#undef FEW_READER
    NULL};

void few_reader_options(few_option_table *table) {
    for (const few_reader *const *reader = readers; *reader; reader++)
        few_option_table_add(table, "Reading data", (*reader)->options);
}

// What is at a path. `reader` is NULL if nothing recognises it.
typedef struct {
    const few_reader *reader;
    bool is_folder, has[3];
    const char *paths[3]; // Of each part that is a file or folder of its own.
} survey;

static few_status recognise(const char *path, const few_request *request, survey *out,
                            few_error *err) {
    struct stat about;
    if (stat(path, &about) != 0) return few_fail(err, FEW_ERR_IO, "%s: %s", path, strerror(errno));
    uint8_t head[4096 + 1] = {0};
    few_probe probe = {path, S_ISDIR(about.st_mode), head, .request = request};
    if (!probe.is_folder) {
        if (!S_ISREG(about.st_mode))
            return few_fail(err, FEW_ERR_DATA, "%s: not a regular file or a folder", path);
        FILE *file = fopen(path, "rbe");
        if (!file) return few_fail(err, FEW_ERR_IO, "%s: %s", path, strerror(errno));
        probe.head_size = fread(head, 1, sizeof head - 1, file);
        fclose(file);
        if (!probe.head_size)
            return few_fail(err, FEW_ERR_DATA, "%s: no samples: the file is empty", path);
    }
    *out = (survey){.is_folder = probe.is_folder};
    for (const few_reader *const *reader = readers; *reader && !out->reader; reader++)
        if ((*reader)->recognises(&probe)) out->reader = *reader;
    return FEW_OK;
}

static few_status find_parts(const char *path, const few_request *request, few_arena *arena,
                             survey *out, few_error *err) {
    FEW_TRY(recognise(path, request, out, err));
    if (out->reader && out->reader->parts) return out->reader->parts(path, out->has, err);
    if (out->is_folder)
        FEW_TRY(
            few_folder_parts(path, request ? request->callbacks : NULL, arena, out->paths, err));
    for (int part = 0; part < 3; part++) out->has[part] = out->paths[part];
    return FEW_OK;
}

few_status few_data_parts(const char *path, bool has[3], few_error *err) {
    few_arena arena = {0};
    survey found = {0};
    const few_status status = find_parts(path, NULL, &arena, &found, err);
    few_arena_release(&arena);
    memcpy(has, found.has, sizeof found.has);
    has[FEW_PART_TEST] |= has[FEW_PART_VAL];
    return status;
}

// Keeps the request that a reader was given alive for as long as the reader's source.
typedef struct {
    few_source base;
    few_arena arena;
    few_request request;
    few_source *inner;
    few_reconciler reconciler;
} opened;

static few_status read_opened(few_source *source, size_t limit, few_dataset **out, few_error *err) {
    opened *self = (opened *)source;
    few_dataset *dataset = *out = NULL;
    FEW_TRY(self->inner->read(self->inner, limit, &dataset, err));
    if (!dataset) return FEW_OK;
    const few_status status = few_reconcile(&self->reconciler, &self->request, dataset, err);
    if (status == FEW_OK)
        *out = dataset;
    else
        few_dataset_free(dataset);
    return status;
}

static void close_opened(few_source *source) {
    opened *self = (opened *)source;
    if (self->inner) self->inner->close(self->inner);
    few_arena_release(&self->arena);
}

static few_status open_part(opened *self, few_source **inner, few_error *err) {
    static const char *const titles[] = {"training", "validation", "test"};
    few_request *request = &self->request;
    if (request->samples) return few_memory_open(request, inner, err);
    survey found = {0};
    FEW_TRY(find_parts(request->path, request, &self->arena, &found, err));
    const bool *has = found.has;
    if (request->part == FEW_PART_TEST && !has[FEW_PART_TEST] && has[FEW_PART_VAL])
        request->part = FEW_PART_VAL;
    if ((has[0] || has[1] || has[2]) && !has[request->part])
        return few_fail(err, FEW_ERR_DATA, "%s: has no %s part", request->path,
                        titles[request->part]);
    if (found.paths[request->part]) {
        request->path = found.paths[request->part];
        FEW_TRY(recognise(request->path, request, &found, err));
    }
    if (!found.reader)
        return few_fail(err, FEW_ERR_DATA,
                        "%s: not a kind of data that fewfit reads: images, a zip or tar of them, "
                        "CSV, text, LIBSVM, .npz, .npy, idx, CIFAR-10 binary or SVHN .mat; save a "
                        "spreadsheet as CSV",
                        request->path);
    return found.reader->open(request, inner, err);
}

few_status few_data_open(const few_request *request, few_source **out, few_error *err) {
    *out = NULL;
    few_arena arena = {0};
    opened *self = NULL;
    FEW_NEW(&arena, self, 1, err);
    *self = (opened){{read_opened, close_opened}, arena, *request};
    few_source *inner = NULL;
    const few_status status = open_part(self, &inner, err);
    if (status != FEW_OK) {
        few_arena_release(&self->arena);
        return status;
    }
    self->inner = inner;
    self->base.total = inner->total;
    *out = &self->base;
    return FEW_OK;
}

few_status few_data_load(const few_request *request, few_dataset **out, few_error *err) {
    *out = NULL;
    few_source *source = NULL;
    FEW_TRY(few_data_open(request, &source, err));
    const few_status status = source->read(source, SIZE_MAX, out, err);
    source->close(source);
    FEW_TRY(status);
    if (*out && (*out)->count) return FEW_OK;
    few_dataset_free(*out);
    *out = NULL;
    return few_fail(err, FEW_ERR_DATA, "%s: no samples", request->path);
}
