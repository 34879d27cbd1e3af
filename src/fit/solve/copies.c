// Recalls the labels of equal rows. Every fold keeps copies together, so the other experts are
// tuned for new rows and smooth over the old ones. But data that repeats rows will repeat them
// again. The expert is one tree, which finds the only row that could be equal and then checks each
// column.
#include <math.h>
#include <stdlib.h>

#include "fit/solve/experts.h"
#include "net/fixed.h"

enum { MAX_CELLS = 1 << 17, NODES_PER_CELL = 4, LEAST_COPIES = 5 };
static const float floor_vote = 0.02f;

typedef struct {
    const float *x;
    size_t width, row;
} entry;

typedef struct {
    size_t first, end; // Of the entries. Empty for a node that is already written.
} stretch;

typedef struct {
    const few_problem *p;
    entry *entries;
    stretch *stretches;
    few_stored_node *nodes;
    float *votes;  // The first row is empty, for a sample that equals no row.
    float *others; // [rows][classes]: the votes of each row's copies.
    size_t node_count, vote_count;
} finder;

bool few_copies_are_common(const few_problem *p) {
    return p->copies >= few_max(LEAST_COPIES, p->x.count / 100) && !p->x.form.sparse &&
           p->x.count * p->width <= MAX_CELLS;
}

static size_t first_difference(const entry *a, const entry *b) {
    size_t j = 0;
    while (j < a->width && a->x[j] == b->x[j]) j++;
    return j;
}

static int by_values(const void *left, const void *right) {
    const entry *a = left, *b = right;
    const size_t j = first_difference(a, b);
    if (j == a->width) return (a->row > b->row) - (a->row < b->row);
    return a->x[j] < b->x[j] ? -1 : 1;
}

// Returns the first of the two children, which start as leaves without votes.
static size_t branch(finder *f, size_t node, size_t column, float threshold) {
    const size_t next = f->node_count;
    f->nodes[node] = (few_stored_node){(float)column, threshold, (float)next};
    f->nodes[next] = f->nodes[next + 1] = (few_stored_node){-1};
    f->node_count += 2;
    return next;
}

// The entries agree before the column, so they are in its order. Cuts near the middle.
static void halve(finder *f, size_t node, size_t column) {
    const stretch s = f->stretches[node];
    const entry *e = f->entries;
    const size_t middle = (s.first + s.end) / 2;
    size_t cut = middle;
    while (cut < s.end && e[cut - 1].x[column] == e[cut].x[column]) cut++;
    if (cut == s.end)
        for (cut = middle; e[cut - 1].x[column] == e[cut].x[column];) cut--;
    const float low = e[cut - 1].x[column], high = e[cut].x[column], between = low / 2 + high / 2;
    const size_t next = branch(f, node, column, between < high ? between : low);
    f->stretches[next] = (stretch){s.first, cut};
    f->stretches[next + 1] = (stretch){cut, s.end};
}

// The margin lets an exported model round its inputs otherwise.
static void verify(finder *f, size_t node) {
    const few_problem *p = f->p;
    const entry *first = f->entries + f->stretches[node].first;
    const entry *end = f->entries + f->stretches[node].end;
    for (size_t j = 0; j < p->width; j++) {
        const float value = first->x[j], margin = 1e-5f * (1 + fabsf(value));
        node = branch(f, branch(f, node, j, value - margin) + 1, j, value + margin);
    }
    f->nodes[node].next = (float)f->vote_count;
    float *votes = f->votes + f->vote_count++ * p->classes;
    const float count = (float)(end - first);
    for (const entry *e = first; e < end; e++) votes[p->labels[e->row]]++;
    for (const entry *e = first; count > 1 && e < end; e++)
        for (size_t c = 0; c < p->classes; c++)
            f->others[e->row * p->classes + c] =
                (votes[c] - (float)(c == (size_t)p->labels[e->row])) / (count - 1);
    for (size_t c = 0; c < p->classes; c++) votes[c] /= count;
}

static void build(finder *f) {
    const size_t count = f->p->x.count, width = f->p->width;
    for (size_t i = 0; i < count; i++) f->entries[i] = (entry){few_problem_row(f->p, i), width, i};
    qsort(f->entries, count, sizeof *f->entries, by_values);
    f->stretches[0] = (stretch){0, count};
    for (size_t node = 0; node < f->node_count; node++) {
        const stretch s = f->stretches[node];
        if (s.first == s.end) continue;
        const size_t column = first_difference(&f->entries[s.first], &f->entries[s.end - 1]);
        if (column < width)
            halve(f, node, column);
        else
            verify(f, node);
    }
}

few_status few_solve_copies(const few_problem *p, few_workshop *shop, few_expert *out,
                            few_error *err) {
    static const float root = 0;
    const size_t count = p->x.count, classes = p->classes;
    const size_t room = count * (2 + NODES_PER_CELL * p->width);
    finder f = {p, .node_count = 1, .vote_count = 1};
    float *scores = NULL;
    FEW_NEW(&shop->scratch, f.entries, count, err);
    FEW_NEW(&shop->scratch, f.stretches, room, err);
    FEW_NEW(&shop->scratch, f.others, count * classes, err);
    FEW_NEW(shop->lasting, f.nodes, room, err);
    FEW_NEW(shop->lasting, f.votes, (count + 1) * classes, err);
    FEW_NEW(shop->lasting, scores, few_judged_count(p) * classes, err);
    build(&f);
    for (size_t i = 0; i < few_judged_count(p) * classes; i++)
        scores[i] = logf(floor_vote + f.others[p->judged[i / classes] * classes + i % classes]);
    const size_t repeats = count + 1 - f.vote_count;
    *out = (few_expert){
        .alone = {1, {scores}, {1}},
        .settings =
            few_arena_format(shop->lasting, "%zu of the %zu rows repeat another", repeats, count),
        .tensors = {[FEW_BIAS] = &root, [FEW_RUNNING] = &f.nodes->column, [FEW_WEIGHTS] = f.votes}};
    if (repeats < LEAST_COPIES) return FEW_OK; // They were only nearly equal.
    return few_describe_forest(p, 1, f.node_count, f.vote_count, floor_vote, shop->lasting, out,
                               err);
}
