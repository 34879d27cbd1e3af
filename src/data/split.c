#include "data/split.h"

#include <math.h>
#include <stdlib.h>

#include "base/random.h"

static const size_t no_row = SIZE_MAX;

few_status few_usable_rows(const few_dataset *dataset, few_arena *arena, few_rows *out,
                           few_error *err) {
    size_t *index = NULL, count = 0;
    FEW_NEW(arena, index, dataset->count, err);
    for (size_t i = 0; i < dataset->count; i++)
        if (few_is_usable(dataset, i)) index[count++] = i;
    *out = (few_rows){index, count};
    return FEW_OK;
}

typedef enum { ABSENT, LEFT, CHOSEN } side;

// A choice among labelled rows, in the making.
typedef struct {
    const few_dataset *dataset;
    few_rows rows;
    few_random stream;
    size_t *order;                   // The rows, shuffled.
    uint8_t *sides;                  // [dataset->count]
    size_t *sizes, *quotas, *chosen; // Per class.
    size_t classes;                  // Those among the rows.
} choice;

static few_status begin(choice *c, few_arena *arena, few_error *err) {
    const few_dataset *dataset = c->dataset;
    FEW_NEW(arena, c->order, c->rows.count, err);
    FEW_NEW(arena, c->sides, dataset->count, err);
    FEW_NEW(arena, c->sizes, dataset->class_count, err);
    FEW_NEW(arena, c->quotas, dataset->class_count, err);
    FEW_NEW(arena, c->chosen, dataset->class_count, err);
    for (size_t i = 0; i < c->rows.count; i++) {
        const size_t row = c->order[i] = c->rows.index[i];
        if (!dataset->labels || dataset->labels[row] == FEW_UNLABELLED)
            return few_fail(err, FEW_ERR_DATA, "row %zu has no label", row);
        if (c->sides[row] != ABSENT)
            return few_fail(err, FEW_ERR_DATA, "row %zu is listed twice", row);
        c->sides[row] = LEFT;
        c->classes += c->sizes[dataset->labels[row]]++ == 0;
    }
    few_random_shuffle(&c->stream, c->order, c->rows.count);
    return FEW_OK;
}

// Shares `total` among the classes in proportion. Each gets `least` and retains `spare`.
static void set_quotas(choice *c, size_t total, size_t least, size_t spare) {
    const size_t classes = c->dataset->class_count;
    size_t given = 0;
    for (size_t k = 0; k < classes; k++) {
        if (!c->sizes[k]) continue;
        const size_t fair = few_max(c->sizes[k] * total / c->rows.count, least);
        given += c->quotas[k] = few_min(fair, c->sizes[k] - spare);
    }
    const size_t start = few_random_below(&c->stream, classes); // Ties favour no class.
    while (given != total) {
        const bool more = given < total;
        size_t best = classes;
        double best_gap = -INFINITY;
        for (size_t i = 0; i < classes; i++) {
            const size_t k = (start + i) % classes;
            if (more ? c->quotas[k] + spare >= c->sizes[k] : c->quotas[k] <= least) continue;
            const double owed =
                (double)(c->sizes[k] * total) / (double)c->rows.count - (double)c->quotas[k];
            if ((more ? owed : -owed) <= best_gap) continue;
            best_gap = more ? owed : -owed;
            best = k;
        }
        if (best == classes) return;
        c->quotas[best] = more ? c->quotas[best] + 1 : c->quotas[best] - 1;
        given = more ? given + 1 : given - 1;
    }
}

static few_status collect(const choice *c, side wanted, few_arena *arena, few_rows *out,
                          few_error *err) {
    size_t *index = NULL, count = 0;
    FEW_NEW(arena, index, c->rows.count, err);
    for (size_t row = 0; row < c->dataset->count; row++)
        if (c->sides[row] == wanted) index[count++] = row;
    *out = (few_rows){index, count};
    return FEW_OK;
}

few_status few_take(const few_dataset *dataset, few_rows rows, size_t count, uint64_t seed,
                    few_arena *arena, few_rows *out, few_error *err) {
    if (!count || count > rows.count)
        return few_fail(err, FEW_ERR_DATA, "cannot take %zu of %zu samples", count, rows.count);
    choice c = {dataset, rows, few_random_stream(seed, "take", 0, 0)};
    FEW_TRY(begin(&c, arena, err));
    if (count < c.classes)
        return few_fail(err, FEW_ERR_DATA, "cannot take %zu samples and keep all %zu classes",
                        count, c.classes);
    set_quotas(&c, count, 1, 0);
    for (size_t i = 0; i < rows.count; i++) {
        const int32_t k = dataset->labels[c.order[i]];
        if (c.chosen[k]++ < c.quotas[k]) c.sides[c.order[i]] = CHOSEN;
    }
    return collect(&c, CHOSEN, arena, out, err);
}

// Chains the rows of each cluster through `next`, and leaves the first of each in c->order.
static few_status chain_clusters(choice *c, few_arena *arena, size_t *next, size_t *count,
                                 few_error *err) {
    size_t *last = NULL; // A row plus 1.
    FEW_NEW(arena, last, c->dataset->count, err);
    for (size_t i = 0; i < c->rows.count; i++) {
        const size_t row = c->rows.index[i];
        const size_t cluster = c->dataset->clusters ? c->dataset->clusters[row] : row;
        if (last[cluster]) next[last[cluster] - 1] = row;
        if (!last[cluster]) c->order[(*count)++] = row;
        last[cluster] = row + 1;
        next[row] = no_row;
    }
    few_random_shuffle(&c->stream, c->order, *count);
    return FEW_OK;
}

// What choosing a cluster adds to the squared distance from the quotas, with each class weighted
// by its rarity. Infinite if that would leave nothing of some class.
static double cost_of(choice *c, const size_t *next, size_t first) {
    double cost = 0;
    for (size_t row = first; row != no_row; row = next[row]) {
        const int32_t k = c->dataset->labels[row];
        cost += (2 * ((double)c->chosen[k] - (double)c->quotas[k]) + 1) / (double)c->sizes[k];
        if (++c->chosen[k] == c->sizes[k]) cost = INFINITY;
    }
    for (size_t row = first; row != no_row; row = next[row]) c->chosen[c->dataset->labels[row]]--;
    return cost;
}

static void choose(choice *c, const size_t *next, size_t first) {
    for (size_t row = first; row != no_row; row = next[row]) {
        c->chosen[c->dataset->labels[row]]++;
        c->sides[row] = CHOSEN;
    }
}

few_status few_hold_out(const few_dataset *dataset, few_rows rows, double share, uint64_t seed,
                        few_arena *arena, few_rows *kept, few_rows *held, few_error *err) {
    if (!rows.count) return few_fail(err, FEW_ERR_DATA, "there are no samples to set aside");
    choice c = {dataset, rows, few_random_stream(seed, "hold-out", 0, 0)};
    size_t *next = NULL, clusters = 0;
    FEW_TRY(begin(&c, arena, err));
    FEW_NEW(arena, next, dataset->count, err);
    FEW_TRY(chain_clusters(&c, arena, next, &clusters, err));
    set_quotas(&c, few_max((size_t)lround(share * (double)rows.count), 1), 0, 1);

    size_t cheapest = no_row;
    double least = INFINITY;
    for (size_t i = 0; i < clusters; i++) {
        const double cost = cost_of(&c, next, c.order[i]);
        if (cost < 0) choose(&c, next, c.order[i]);
        if (cost >= least) continue;
        least = cost;
        cheapest = c.order[i];
    }
    if (cheapest == no_row)
        return few_fail(err, FEW_ERR_DATA,
                        "no samples can be set aside: each sample, with its group and its copies, "
                        "is all that some class has");
    if (least >= 0) choose(&c, next, cheapest); // Every cluster overshoots, but one has to go.
    FEW_TRY(collect(&c, LEFT, arena, kept, err));
    return collect(&c, CHOSEN, arena, held, err);
}

typedef struct {
    size_t first, size, turn;
} cluster_entry;

static int largest_first(const void *left, const void *right) {
    const cluster_entry *a = left, *b = right;
    if (a->size != b->size) return a->size > b->size ? -1 : 1;
    return (a->turn > b->turn) - (a->turn < b->turn);
}

// The fold that has the least of the cluster's classes, each weighted by its rarity; then the
// smallest. `tallies` is [folds][classes + 1], ending in the fold's size.
static size_t neediest_fold(const choice *c, const size_t *next, size_t first,
                            const size_t *tallies, size_t folds) {
    const size_t classes = c->dataset->class_count, stride = classes + 1;
    size_t best = 0;
    double least = INFINITY;
    for (size_t f = 0; f < folds; f++) {
        double cost = 0;
        for (size_t row = first; row != no_row; row = next[row]) {
            const size_t k = (size_t)c->dataset->labels[row];
            cost += (double)tallies[f * stride + k] / (double)c->sizes[k];
        }
        const bool smaller = tallies[f * stride + classes] < tallies[best * stride + classes];
        if (cost > least || (cost == least && !smaller)) continue;
        least = cost;
        best = f;
    }
    return best;
}

few_status few_deal_folds(const few_dataset *dataset, few_rows rows, uint64_t seed,
                          few_arena *arena, size_t *count, size_t **fold_of, few_error *err) {
    choice c = {dataset, rows, few_random_stream(seed, "folds", 0, 0)};
    size_t *next = NULL, *tallies = NULL, *fold_of_row = NULL, clusters = 0;
    cluster_entry *entries = NULL;
    FEW_TRY(begin(&c, arena, err));
    FEW_NEW(arena, next, dataset->count, err);
    FEW_TRY(chain_clusters(&c, arena, next, &clusters, err));
    FEW_NEW(arena, entries, clusters, err);
    for (size_t i = 0; i < clusters; i++) {
        entries[i] = (cluster_entry){.first = c.order[i], .turn = i};
        for (size_t row = c.order[i]; row != no_row; row = next[row]) entries[i].size++;
    }
    qsort(entries, clusters, sizeof *entries, largest_first);

    *count = few_min(*count, clusters);
    const size_t stride = dataset->class_count + 1;
    FEW_NEW(arena, tallies, *count * stride, err);
    FEW_NEW(arena, fold_of_row, dataset->count, err);
    for (size_t i = 0; i < clusters; i++) {
        const size_t fold = neediest_fold(&c, next, entries[i].first, tallies, *count);
        for (size_t row = entries[i].first; row != no_row; row = next[row]) {
            fold_of_row[row] = fold;
            tallies[fold * stride + (size_t)dataset->labels[row]]++;
        }
        tallies[fold * stride + dataset->class_count] += entries[i].size;
    }
    FEW_NEW(arena, *fold_of, rows.count, err);
    for (size_t i = 0; i < rows.count; i++) (*fold_of)[i] = fold_of_row[rows.index[i]];
    return FEW_OK;
}

few_status few_cut_fold(few_rows rows, const size_t *fold_of, size_t fold, few_arena *arena,
                        few_rows *kept, few_rows *held, few_error *err) {
    size_t *outside = NULL, inside_count = 0;
    FEW_NEW(arena, outside, rows.count, err);
    for (size_t i = 0; i < rows.count; i++) inside_count += fold_of[i] == fold;
    size_t *inside = outside + rows.count - inside_count;
    *kept = (few_rows){outside, rows.count - inside_count};
    *held = (few_rows){inside, inside_count};
    for (size_t i = 0; i < rows.count; i++)
        *(fold_of[i] == fold ? inside++ : outside++) = rows.index[i];
    return FEW_OK;
}

few_status few_number_classes(const few_dataset *dataset, few_rows rows, few_arena *arena,
                              int32_t **out, few_error *err) {
    FEW_NEW(arena, *out, dataset->class_count, err);
    for (size_t i = 0; i < rows.count; i++) (*out)[dataset->labels[rows.index[i]]] = 1;
    int32_t next = 0;
    for (size_t c = 0; c < dataset->class_count; c++)
        if ((*out)[c]) (*out)[c] = next++;
    return FEW_OK;
}
