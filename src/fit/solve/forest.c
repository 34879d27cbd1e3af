// A forest in which each tree omits one inner fold, so the same trees are judged and delivered.
// They are grown in full, and then pruned as far as the held-out rows favour.
#include <math.h>
#include <string.h>

#include "fit/solve/experts.h"
#include "fit/solve/tree.h"
#include "net/fixed.h"

enum { MAX_NODES = 1 << 21, MAX_VOTES = 1 << 24, WAVES = 3 };

typedef struct {
    const few_problem *p;
    few_tree *trees;
    size_t count, workspace_size;
    uint32_t *by_class, *workspaces;
    size_t *outside; // [folds]: the rows that a tree may take.
    float floor;
    size_t grown;
    float *gains;         // [folds][width]
    uint32_t *favourites; // [folds][FEW_FAVOURITES]

    size_t smallest; // The rows that a node needs to stay split.
    float *scores;
} forest;

static size_t fold_of_tree(const forest *f, size_t t) { return t % f->p->folds; }
// Every other tree of a fold tries more splits, and favours the columns that have helped.
static bool is_keen(const forest *f, size_t t) { return t / f->p->folds % 2; }
static bool is_leaf(const forest *f, const few_branch *b) {
    return !b->next || b->count < f->smallest;
}

// ---- Growing

static void grow(void *context, size_t index, int thread) {
    const forest *f = context;
    const size_t t = f->grown + index;
    const few_problem *p = f->p;
    few_tree *tree = &f->trees[t];
    few_random stream = few_random_stream(p->seed, "tree", 0, t);
    const size_t omitted = p->tried ? fold_of_tree(f, t) : SIZE_MAX;
    size_t left = f->outside[fold_of_tree(f, t)], taken = 0;
    for (size_t i = 0; taken < tree->count; i++) { // Every set of that size is as likely.
        if (p->fold_of[f->by_class[i]] == omitted) continue;
        const size_t wanted = tree->count - taken;
        if (wanted == left || (few_random_bits(&stream) >> 32) * left >> 32 < wanted)
            tree->rows[taken++] = f->by_class[i];
        left--;
    }
    const double root = sqrt((double)p->width);
    few_tree_style style = {(size_t)(is_keen(f, t) ? 4 * root + 2 : root + 1)};
    if (f->grown && is_keen(f, t))
        style.favourites = f->favourites + fold_of_tree(f, t) * FEW_FAVOURITES;
    few_tree_grow(p, style, &stream, f->workspaces + (size_t)thread * f->workspace_size, tree);
}

static few_status sort_by_class(forest *f, few_arena *arena, few_error *err) {
    const few_problem *p = f->p;
    size_t *places = NULL;
    FEW_NEW(arena, places, p->classes + 1, err);
    FEW_NEW(arena, f->by_class, p->x.count, err);
    for (size_t i = 0; i < p->x.count; i++) places[p->labels[i] + 1]++;
    for (size_t c = 0; c < p->classes; c++) places[c + 1] += places[c];
    for (size_t i = 0; i < p->x.count; i++) f->by_class[places[p->labels[i]]++] = (uint32_t)i;
    return FEW_OK;
}

static few_status plant(forest *f, few_arena *arena, few_error *err) {
    const few_problem *p = f->p;
    const size_t most = few_min(p->x.count, p->budget->tree_rows);
    f->count = few_round_up(p->budget->trees, 2 * p->folds);
    f->workspace_size = few_round_up(few_tree_workspace(p, most) + 32, 32); // No shared cache line.
    FEW_NEW(arena, f->trees, f->count, err);
    FEW_NEW(arena, f->workspaces, (size_t)p->device->threads * f->workspace_size, err);
    FEW_NEW(arena, f->favourites, p->folds * FEW_FAVOURITES, err);
    FEW_NEW(arena, f->outside, p->folds, err);
    FEW_TRY(sort_by_class(f, arena, err));
    for (size_t fold = 0; fold < p->folds; fold++)
        for (size_t i = 0; i < p->x.count; i++)
            f->outside[fold] += !p->tried || p->fold_of[i] != fold;
    for (few_tree *tree = f->trees; tree < f->trees + f->count; tree++) {
        tree->count = few_min(f->outside[fold_of_tree(f, (size_t)(tree - f->trees))], most);
        tree->room = few_min(2 * tree->count, MAX_NODES / f->count);
        FEW_NEW(arena, tree->rows, tree->count, err);
        FEW_NEW(arena, tree->nodes, tree->room, err);
    }
    return FEW_OK;
}

// Each column gets places in proportion to its gain; without any gains, all are alike.
static void choose_favourites(const float *gains, size_t width, uint32_t *favourites) {
    double total = 0, passed = 0;
    for (size_t j = 0; j < width; j++) total += gains[j] + 1e-12;
    for (size_t k = 0, j = 0; k < FEW_FAVOURITES; k++) {
        const double place = ((double)k + 0.5) * total / FEW_FAVOURITES;
        while (j + 1 < width && passed + gains[j] + 1e-12 < place) passed += gains[j++] + 1e-12;
        favourites[k] = (uint32_t)j;
    }
}

// In waves, so that a tree can favour the columns that helped earlier trees of its fold.
static few_status grow_all(forest *f, few_error *err) {
    const few_problem *p = f->p;
    const size_t wave = few_round_up(f->count / WAVES, 2 * p->folds);
    while (f->grown < f->count) {
        const size_t end = few_min(f->grown + wave, f->count);
        FEW_TRY(few_problem_pause(p, err));
        few_crew_run(p->device->crew, end - f->grown, grow, f);
        for (; f->grown < end; f->grown++) {
            const few_tree *tree = &f->trees[f->grown];
            float *gains = f->gains + fold_of_tree(f, f->grown) * p->width;
            for (size_t i = 0; i < tree->node_count; i++)
                gains[tree->nodes[i].column] += tree->nodes[i].gain;
        }
        for (size_t fold = 0; fold < p->folds; fold++)
            choose_favourites(f->gains + fold * p->width, p->width,
                              f->favourites + fold * FEW_FAVOURITES);
    }
    return FEW_OK;
}

// ---- Judging

// A leaf's rows are in order of class, so its ends tell whether it is pure.
static bool is_pure(const forest *f, const few_tree *tree, const few_branch *b) {
    const uint32_t *rows = tree->rows + b->first;
    return !b->next && f->p->labels[rows[0]] == f->p->labels[rows[b->count - 1]];
}

static void add_votes(const forest *f, const few_tree *tree, const few_branch *b, float *votes) {
    const few_problem *p = f->p;
    const uint32_t *rows = tree->rows + b->first, count = is_pure(f, tree, b) ? 1 : b->count;
    float total = 0;
    for (uint32_t i = 0; i < count; i++) total += p->weights[p->labels[rows[i]]];
    const float share = 1 / total;
    for (uint32_t i = 0; i < count; i++)
        votes[p->labels[rows[i]]] += share * p->weights[p->labels[rows[i]]];
}

static void score_fold(void *context, size_t fold, __attribute__((unused)) int thread) {
    const forest *f = context;
    const few_problem *p = f->p;
    const size_t first = p->starts[fold], held = p->starts[fold + 1] - first;
    float *scores = f->scores + first * p->classes, voters = 0;
    memset(scores, 0, held * p->classes * sizeof *scores);
    for (size_t t = fold; t < f->count; t += p->folds) {
        const few_tree *tree = &f->trees[t];
        for (size_t i = 0; i < held; i++) {
            const float *x = few_problem_row(p, p->judged[first + i]);
            const few_branch *b = tree->nodes;
            while (!is_leaf(f, b)) b = tree->nodes + b->next + (x[b->column] > b->threshold);
            add_votes(f, tree, b, scores + i * p->classes);
        }
        voters++;
    }
    for (size_t i = 0; i < held * p->classes; i++) scores[i] = logf(f->floor + scores[i] / voters);
}

static few_status attempt(void *context, few_contest *contest,
                          __attribute__((unused)) few_error *err) {
    forest *f = context;
    f->scores = contest->scores[contest->slot];
    few_crew_run(f->p->device->crew, f->p->tried, score_fold, f);
    return FEW_OK;
}

static few_status search(forest *f, few_contest *contest, few_error *err) {
    f->smallest = 2;
    FEW_TRY(few_contest_try(contest, err));
    for (size_t smallest = 6; contest->won && smallest < 100; smallest *= 3) {
        const size_t before = f->smallest;
        f->smallest = smallest;
        FEW_TRY(few_contest_try(contest, err));
        if (!contest->won) f->smallest = before;
    }
    return FEW_OK;
}

// ---- The layer

// Without arrays, it only counts. The first rows of votes are those of the pure leaves.
typedef struct {
    size_t trees, nodes, leaves;
    float *roots, *votes;
    few_stored_node *stored;
} packing;

// `queue` has room for the tree's nodes.
static void pack_tree(const forest *f, const few_tree *tree, uint32_t *queue, packing *out) {
    size_t count = 1;
    queue[0] = 0;
    for (size_t i = 0; i < count; i++) {
        const few_branch *b = &tree->nodes[queue[i]];
        few_stored_node node = {-1, 0, (float)f->p->labels[tree->rows[b->first]]};
        if (!is_leaf(f, b)) {
            node = (few_stored_node){(float)b->column, b->threshold, (float)(out->nodes + count)};
            queue[count++] = b->next;
            queue[count++] = b->next + 1;
        } else if (!is_pure(f, tree, b)) {
            if (out->votes) add_votes(f, tree, b, out->votes + out->leaves * f->p->classes);
            node.next = (float)out->leaves++;
        }
        if (out->stored) out->stored[out->nodes + i] = node;
    }
    if (out->roots) out->roots[out->trees] = (float)out->nodes;
    out->trees++;
    out->nodes += count;
}

// Mixed leaves of very many classes can outgrow the votes, and then the last trees are left out.
static void pack(const forest *f, uint32_t *queue, packing *out) {
    out->trees = out->nodes = 0;
    out->leaves = f->p->classes;
    for (size_t t = 0; t < f->count && (!out->trees || out->leaves * f->p->classes < MAX_VOTES);
         t++)
        pack_tree(f, &f->trees[t], queue, out);
}

few_status few_describe_forest(const few_problem *p, size_t trees, size_t nodes, size_t leaves,
                               float floor, few_arena *arena, few_expert *out, few_error *err) {
    out->layer = few_arena_format(
        arena,
        "forest: {inputs: %zu, outputs: %zu, trees: %zu, nodes: %zu, leaves: %zu, floor: %.3g}",
        p->width, p->classes, trees, nodes, leaves, floor);
    return out->layer ? FEW_OK : few_no_memory(err);
}

static few_status deliver(const forest *f, few_workshop *shop, few_expert *out, few_error *err) {
    const size_t classes = f->p->classes;
    packing packed = {0};
    uint32_t *queue = NULL;
    FEW_NEW(&shop->scratch, queue, few_min(2 * f->p->x.count, MAX_NODES / f->count), err);
    pack(f, queue, &packed);
    FEW_NEW(shop->lasting, packed.roots, packed.trees, err);
    FEW_NEW(shop->lasting, packed.stored, packed.nodes, err);
    FEW_NEW(shop->lasting, packed.votes, packed.leaves * classes, err);
    pack(f, queue, &packed);
    for (size_t c = 0; c < classes; c++) packed.votes[c * classes + c] = 1;
    out->tensors[FEW_BIAS] = packed.roots;
    out->tensors[FEW_RUNNING] = &packed.stored->column;
    out->tensors[FEW_WEIGHTS] = packed.votes;
    out->settings = few_arena_format(shop->lasting, "%zu trees, split down to %zu rows",
                                     packed.trees, f->smallest);
    return few_describe_forest(f->p, packed.trees, packed.nodes, packed.leaves, f->floor,
                               shop->lasting, out, err);
}

few_status few_solve_forest(const few_problem *p, few_workshop *shop, few_expert *out,
                            few_error *err) {
    forest f = {p, .floor = 0.05};
    few_contest contest = {p, attempt, &f, 1.5};
    FEW_NEW(shop->lasting, f.gains, p->folds * p->width, err);
    FEW_TRY(plant(&f, &shop->scratch, err));
    FEW_TRY(grow_all(&f, err));
    FEW_TRY(few_contest_open(&contest, shop->lasting, err));
    FEW_TRY(search(&f, &contest, err));
    out->alone = contest.best;
    shop->gains = f.gains;
    return deliver(&f, shop, out, err);
}
