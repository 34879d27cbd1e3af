#include "io/reconcile.h"

#include <math.h>
#include <string.h>
#include <xxhash.h>

#include "base/json.h"
#include "base/random.h"
#include "data/names.h"
#include "data/table.h"
#include "data/unicode.h"

// The names of classes, by their plain spellings.
typedef struct {
    few_arena arena;
    few_buffer composed;
    few_string_set exact, plain;
    const char **names; ///< For each of `plain`.
} glossary;

static few_status learn_class(glossary *g, const char *name, few_error *err) {
    few_spelling_room room;
    size_t own = 0, shared = 0;
    FEW_TRY(few_string_set_add(&g->exact, name, &g->arena, &own, err));
    FEW_TRY(few_string_set_add(&g->plain, few_plain_spelling(name, room), &g->arena, &shared, err));
    if (!g->names[shared]) g->names[shared] = g->exact.names[own];
    return FEW_OK;
}

static const char *known_class(const glossary *g, const char *name) {
    few_spelling_room room;
    const size_t own = few_string_set_find(&g->exact, name);
    if (own != FEW_ABSENT) return g->exact.names[own];
    const size_t shared = few_string_set_find(&g->plain, few_plain_spelling(name, room));
    return shared == FEW_ABSENT ? NULL : g->names[shared];
}

// Beside codes such as 250.01, the codes 250.0 and 250.00 are two classes.
static bool has_fractions(const few_dataset *dataset) {
    double value = 0;
    for (size_t k = 0; k < dataset->class_count; k++)
        if (few_parse_number(dataset->classes[k], &value) && value != floor(value)) return true;
    return false;
}

// A class takes the training data's spelling, or else its first one in this data.
static few_status respell_classes(glossary *g, const json_t *trained, few_dataset *dataset,
                                  few_error *err) {
    const char **spellings = NULL, **labels = NULL;
    FEW_NEW(&g->arena, g->names, json_array_size(trained) + dataset->class_count, err);
    FEW_NEW(&g->arena, spellings, dataset->class_count, err);
    for (size_t k = 0; k < json_array_size(trained); k++) {
        const char *name = json_string_value(json_array_get(trained, k));
        if (name) FEW_TRY(learn_class(g, name, err));
    }
    const bool keep_apart = !trained && has_fractions(dataset);
    size_t changed = 0;
    for (size_t k = 0; k < dataset->class_count; k++) {
        const char *name = NULL;
        FEW_TRY(few_normalise(dataset->classes[k], FEW_COMPOSED, &g->composed, &name, err));
        if (keep_apart || !known_class(g, name)) FEW_TRY(learn_class(g, name, err));
        spellings[k] = known_class(g, name);
        changed += strcmp(spellings[k], dataset->classes[k]) != 0;
        if (!trained && strcmp(spellings[k], name) != 0)
            FEW_TRY(few_dataset_add_finding(
                dataset, err, "the labels '%s' and '%s' count as one class", spellings[k], name));
    }
    if (!changed) return FEW_OK;
    FEW_NEW(&g->arena, labels, dataset->count, err);
    for (size_t i = 0; i < dataset->count; i++)
        if (dataset->labels[i] != FEW_UNLABELLED) labels[i] = spellings[dataset->labels[i]];
    return few_dataset_set_labels(dataset, labels, err);
}

static few_status match_classes(const few_request *request, few_dataset *dataset, few_error *err) {
    const json_t *schema = request->schema;
    // A program that hands over its labels must find them in the model as they were.
    const bool literal =
        !schema && request->samples && (request->samples->labels || request->samples->label_names);
    glossary g = {0};
    const few_status status =
        literal ? FEW_OK : respell_classes(&g, json_object_get(schema, "classes"), dataset, err);
    few_arena_release(&g.arena);
    few_buffer_release(&g.composed);
    if (status != FEW_OK || schema) return status;
    json_t *classes = json_array();
    FEW_TRY(few_json_set(dataset->schema, "classes", classes, err));
    for (size_t k = 0; k < dataset->class_count; k++)
        FEW_TRY(few_json_append(classes, few_json_text(dataset->classes[k]), err));
    return FEW_OK;
}

static few_status respell_groups(few_dataset *dataset, few_error *err) {
    for (size_t i = 0; dataset->groups && i < dataset->count; i++) {
        few_spelling_room room;
        if (!dataset->groups[i] || few_plain_spelling(dataset->groups[i], room) != room) continue;
        dataset->groups[i] = few_arena_text(&dataset->arena, room, strlen(room));
        if (!dataset->groups[i]) return few_no_memory(err);
    }
    return FEW_OK;
}

// Plain rows of numbers also hold the columns that training left out.
static few_status select_features(const json_t *schema, few_dataset *dataset, few_error *err) {
    const json_t *positions = json_object_get(schema, "positions");
    const size_t from = dataset->shape.channels, to = json_array_size(positions);
    if (!to || to >= from || (size_t)json_integer_value(json_object_get(schema, "inputs")) != from)
        return FEW_OK;
    float *values = dataset->values;
    for (size_t i = 0; i < dataset->count; i++)
        for (size_t f = 0; f < to; f++) {
            const size_t column = (size_t)json_integer_value(json_array_get(positions, f));
            if (column >= from)
                return few_fail(err, FEW_ERR_DATA, "the model's list of columns is damaged");
            values[i * to + f] = values[i * from + column];
        }
    dataset->kind = FEW_FEATURES;
    dataset->table = NULL;
    dataset->shape.channels = to;
    return few_dataset_hash(dataset, err);
}

static bool holds_hash(const json_t *schema, const char *key, uint64_t hash) {
    return json_integer_value(json_object_get(schema, key)) == (json_int_t)(hash >> 1);
}

// Without ids, nothing tells a training row that has moved from a new row with the same values.
static few_status guard_scoring(few_reconciler *self, const few_request *request, few_error *err) {
    const json_t *trained = request->schema;
    if (request->purpose != FEW_FOR_SCORING ||
        few_settings_find(request->settings, "include-training"))
        return FEW_OK;
    if (holds_hash(trained, "rows", self->rows) &&
        (json_object_get(trained, "id") || !holds_hash(trained, "order", self->order)))
        return few_fail(err, FEW_ERR_DATA,
                        "%s: holds the training file's rows, reordered or without their ids, so "
                        "those that the model was trained on cannot be left out; score the "
                        "original file",
                        request->path);
    if (!self->warned)
        few_log(request->callbacks, FEW_WARNING,
                "%s: different samples often have equal rows here, so a training row is "
                "recognised only in its old place; an id column in both files (--id) is surer",
                request->path);
    self->warned = true;
    return FEW_OK;
}

// Equal rows of coarse data are different samples, so their hash includes the row's id or, failing
// that, everything above it in the file.
static few_status tell_twins_apart(few_reconciler *self, const few_request *request,
                                   few_dataset *dataset, few_error *err) {
    const json_t *trained = request->schema ? request->schema : dataset->schema;
    const bool has_ids = json_object_get(trained, "id") && json_object_get(dataset->schema, "id");
    bool coarse = json_is_true(json_object_get(trained, "coarse"));
    // Without ids a leak is harder to see, so equal rows count as copies for longer.
    if (!request->schema) FEW_TRY(few_table_is_coarse(dataset, has_ids ? 0.01 : 0.1, &coarse, err));
    if (!coarse) return FEW_OK;
    for (size_t i = 0; i < dataset->count; i++) {
        const uint64_t row = dataset->hashes[i];
        const char *id = dataset->ids[i];
        self->rows += few_scramble(row);
        self->order = few_scramble(self->order + row);
        dataset->hashes[i] = has_ids ? XXH3_64bits_withSeed(id, strlen(id), row) : self->order;
    }
    if (request->schema) return has_ids ? FEW_OK : guard_scoring(self, request, err);
    json_t *found = json_pack("{sb sI sI}", "coarse", true, "rows", (json_int_t)(self->rows >> 1),
                              "order", (json_int_t)(self->order >> 1));
    return few_json_merge(dataset->schema, found, err);
}

few_status few_reconcile(few_reconciler *self, const few_request *request, few_dataset *dataset,
                         few_error *err) {
    if (dataset->labels) FEW_TRY(match_classes(request, dataset, err));
    FEW_TRY(respell_groups(dataset, err));
    if (dataset->kind != FEW_FEATURES && dataset->kind != FEW_TABLE) return FEW_OK;
    FEW_TRY(select_features(request->schema, dataset, err));
    return tell_twins_apart(self, request, dataset, err);
}
