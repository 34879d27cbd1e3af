#include "data/dataset.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/text.h"
#include "data/backbone/features.h"
#include "data/names.h"
#include "data/table.h"

static const char digits[] = "0123456789";

const char *few_kind_name(few_kind kind) {
    static const char *const names[] = {[FEW_IMAGES] = "images",
                                        [FEW_FEATURES] = "feature vectors",
                                        [FEW_TABLE] = "table rows",
                                        [FEW_TEXTS] = "texts"};
    return names[kind];
}

few_dataset *few_dataset_new(few_kind kind) {
    few_dataset *dataset = calloc(1, sizeof *dataset);
    if (dataset) *dataset = (few_dataset){.kind = kind, .features = few_features_new()};
    if (dataset && dataset->features) return dataset;
    free(dataset);
    return NULL;
}

void few_dataset_free(few_dataset *dataset) {
    if (!dataset) return;
    few_features_free(dataset->features);
    json_decref(dataset->schema);
    few_arena_release(&dataset->arena);
    free(dataset);
}

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

int few_natural_order(const char *a, const char *b) {
    const char *x = a, *y = b;
    while (*x && *y) {
        if (is_digit(*x) && is_digit(*y)) {
            x += strspn(x, "0");
            y += strspn(y, "0");
            const size_t length = strspn(x, digits), other = strspn(y, digits);
            if (length != other) return length < other ? -1 : 1;
            const int order = memcmp(x, y, length);
            if (order) return order;
            x += length;
            y += length;
        } else if (*x == *y) {
            x++;
            y++;
        } else {
            break;
        }
    }
    return *x == *y ? strcmp(a, b) : (unsigned char)*x - (unsigned char)*y;
}

static int compare_names(const void *a, const void *b) {
    return few_natural_order(*(const char *const *)a, *(const char *const *)b);
}

static few_status list_classes(few_dataset *dataset, const char *const *names, const size_t *first,
                               few_error *err) {
    size_t count = 0;
    for (size_t i = 0; i < dataset->count; i++) count += first[i] == i && names[i] && *names[i];
    if (count > FEW_MAX_CLASSES)
        return few_fail(err, FEW_ERR_DATA, "%zu different labels, but the limit is %d classes",
                        count, FEW_MAX_CLASSES);
    FEW_NEW(&dataset->arena, dataset->classes, count, err);
    dataset->class_count = 0;
    for (size_t i = 0; i < dataset->count; i++) {
        if (first[i] != i || !names[i] || !*names[i]) continue;
        const char *name = few_arena_text(&dataset->arena, names[i], strlen(names[i]));
        if (!name) return few_no_memory(err);
        dataset->classes[dataset->class_count++] = name;
    }
    qsort((void *)dataset->classes, count, sizeof *dataset->classes, compare_names);
    return FEW_OK;
}

static few_status label(few_dataset *dataset, const char *const *names, few_arena *scratch,
                        few_error *err) {
    size_t *first = NULL;
    FEW_NEW(scratch, first, dataset->count, err);
    FEW_TRY(few_first_of_names(names, dataset->count, first, err));
    FEW_TRY(list_classes(dataset, names, first, err));
    FEW_NEW(&dataset->arena, dataset->labels, dataset->count, err);
    for (size_t i = 0; i < dataset->count; i++) {
        if (!names[i] || !*names[i]) {
            dataset->labels[i] = FEW_UNLABELLED;
        } else if (first[i] < i) {
            dataset->labels[i] = dataset->labels[first[i]];
        } else {
            const char **found = (const char **)bsearch(
                (const void *)&names[i], (const void *)dataset->classes, dataset->class_count,
                sizeof *dataset->classes, compare_names);
            dataset->labels[i] = (int32_t)(found - dataset->classes);
        }
    }
    return FEW_OK;
}

few_status few_dataset_set_labels(few_dataset *dataset, const char *const *names, few_error *err) {
    few_arena scratch = {0};
    const few_status status = label(dataset, names, &scratch, err);
    few_arena_release(&scratch);
    return status;
}

few_status few_dataset_set_groups(few_dataset *dataset, const char *const *names, few_error *err) {
    FEW_NEW(&dataset->arena, dataset->groups, dataset->count, err);
    for (size_t i = 0; i < dataset->count; i++) {
        const char *name = names[i] ? names[i] : "";
        dataset->groups[i] = few_arena_text(&dataset->arena, name, strlen(name));
        if (!dataset->groups[i]) return few_no_memory(err);
    }
    return FEW_OK;
}

few_status few_dataset_number_rows(few_dataset *dataset, size_t first, few_error *err) {
    const size_t room = few_format(NULL, 0, "%zu", first + dataset->count) + 1;
    char *text = NULL;
    FEW_NEW(&dataset->arena, text, room * dataset->count, err);
    FEW_NEW(&dataset->arena, dataset->ids, dataset->count, err);
    for (size_t i = 0; i < dataset->count; i++) { // By hand, as printf is ten times slower.
        char *start = text + (i + 1) * room - 1;
        size_t rest = first + i;
        do {
            *--start = digits[rest % 10];
            rest /= 10;
        } while (rest);
        dataset->ids[i] = start;
    }
    return FEW_OK;
}

few_status few_dataset_hash(few_dataset *dataset, few_error *err) {
    FEW_NEW(&dataset->arena, dataset->hashes, dataset->count, err);
    const size_t bytes = few_volume(dataset->shape) * few_dtype_size(dataset->type);
    for (size_t i = 0; i < dataset->count; i++) {
        uint64_t *hash = &dataset->hashes[i];
        if (dataset->kind == FEW_TEXTS) {
            const char *text = dataset->texts[i * (1 + dataset->variants)];
            FEW_TRY(few_loose_hash(text ? text : "", hash, err));
        } else if (dataset->kind == FEW_IMAGES) {
            *hash = XXH3_64bits((const char *)dataset->values + i * bytes, bytes);
        } else {
            *hash = few_table_hash(dataset, i);
        }
    }
    return FEW_OK;
}

few_status few_dataset_add_finding(few_dataset *dataset, few_error *err, const char *format, ...) {
    char sentence[1024];
    va_list args;
    va_start(args, format);
    few_vformat(sentence, sizeof sentence, format, args);
    va_end(args);

    const size_t count = dataset->finding_count;
    if ((count & (count - 1)) == 0) { // The list doubles whenever it holds a power of two.
        const char **grown = NULL;
        FEW_NEW(&dataset->arena, grown, 2 * count + 1, err);
        for (size_t i = 0; i < count; i++) grown[i] = dataset->findings[i];
        dataset->findings = grown;
    }
    dataset->findings[count] = few_arena_text(&dataset->arena, sentence, strlen(sentence));
    if (!dataset->findings[count]) return few_no_memory(err);
    dataset->finding_count++;
    return FEW_OK;
}
