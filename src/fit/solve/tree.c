#include "fit/solve/tree.h"

#include <math.h>
#include <string.h>

// A node's rows are in order of class, so a split is scored by counting along each class's run.
typedef struct {
    const few_problem *p;
    const float *x;
    size_t width;
    few_random stream;
    uint32_t *rows, count;
    uint32_t runs, *ends, *spare;
    float *weights; // Of a row of each run.
    float weight;   // Of the node.
} node;

typedef struct {
    uint32_t column;
    float threshold;
    float purity; // Over both sides, the sum of the classes' squared weights over the side's.
} split;

size_t few_tree_workspace(const few_problem *p, size_t rows) { return rows + 2 * p->classes; }

static uint32_t below(uint64_t bits, size_t limit) {
    return (uint32_t)((bits & UINT32_MAX) * limit >> 32);
}

// Returns the node's purity.
static float find_runs(node *n) {
    const int32_t *labels = n->p->labels;
    float squares = 0;
    n->runs = 0;
    n->weight = 0;
    for (uint32_t first = 0, end = 0; first < n->count; first = end) {
        const int32_t label = labels[n->rows[first]];
        if (labels[n->rows[n->count - 1]] == label) end = n->count;
        while (end < n->count && labels[n->rows[end]] == label) end++;
        const float weight = n->p->weights[label] * (float)(end - first);
        n->weights[n->runs] = n->p->weights[label];
        n->ends[n->runs++] = end;
        n->weight += weight;
        squares += weight * weight;
    }
    return squares / n->weight;
}

static float purity_of(const node *n, uint32_t column, float threshold) {
    const float *x = n->x + column;
    float high = 0, low = 0, high_squares = 0, low_squares = 0;
    for (uint32_t run = 0, i = 0; run < n->runs; run++) {
        const uint32_t size = n->ends[run] - i;
        uint32_t above = 0;
        for (; i < n->ends[run]; i++) above += x[n->rows[i] * n->width] > threshold;
        const float up = n->weights[run] * (float)above,
                    down = n->weights[run] * (float)(size - above);
        high += up;
        low += down;
        high_squares += up * up;
        low_squares += down * down;
    }
    return high_squares / high + low_squares / low;
}

// False if the column is constant in the node. Otherwise each side of the threshold gets a row.
static bool draw_threshold(node *n, uint32_t column, float *threshold) {
    const float *x = n->x + column;
    const uint64_t bits = few_random_bits(&n->stream);
    const uint32_t one = below(bits, n->count);
    uint32_t run = 0;
    while (n->ends[run] <= one) run++;
    const uint32_t first = run ? n->ends[run - 1] : 0, size = n->ends[run] - first;
    uint32_t other = below(bits >> 32, n->count - size);
    other += other >= first ? size : 0;
    const float a = x[n->rows[one] * n->width];
    float b = x[n->rows[other] * n->width];
    for (uint32_t left = n->count; a == b && left; left--) {
        other = other + 1 == n->count ? 0 : other + 1;
        b = x[n->rows[other] * n->width];
    }
    const float low = a < b ? a : b, high = a < b ? b : a;
    const float between =
        low + (high - low) * (float)(few_random_bits(&n->stream) >> 40) * 0x1p-24f;
    *threshold = between < high ? between : low;
    return a != b;
}

static uint32_t draw_column(node *n, const uint32_t *favourites) {
    const uint64_t bits = few_random_bits(&n->stream);
    return favourites && bits >> 63 ? favourites[below(bits, FEW_FAVOURITES)]
                                    : below(bits, n->width);
}

// A constant column is no candidate. If chance finds no other, all columns are tried in turn.
static split find_split(node *n, few_tree_style style) {
    size_t tries = style.tries;
    split best = {.purity = -1};
    const size_t draws = 3 * tries;
    uint32_t column = 0;
    for (size_t k = 0; tries && k < draws + (best.purity < 0 ? n->width : 0); k++) {
        column = k < draws ? draw_column(n, style.favourites) : (uint32_t)((column + 1) % n->width);
        float threshold = 0;
        if (!draw_threshold(n, column, &threshold)) continue;
        const float purity = purity_of(n, column, threshold);
        if (purity > best.purity) best = (split){column, threshold, purity};
        tries = purity > 0.9999f * n->weight ? 0 : tries - 1;
    }
    return best;
}

// Keeps the order on each side, and returns the size of the lower one.
static uint32_t partition(const node *n, split by) {
    uint32_t low = 0, high = 0;
    for (uint32_t i = 0; i < n->count; i++) {
        const uint32_t row = n->rows[i], above = n->x[row * n->width + by.column] > by.threshold;
        n->rows[low] = n->spare[high] = row;
        low += !above;
        high += above;
    }
    memcpy(n->rows + low, n->spare, high * sizeof *n->rows);
    return low;
}

void few_tree_grow(const few_problem *p, few_tree_style style, few_random *stream,
                   uint32_t *workspace, few_tree *tree) {
    node n = {p,
              p->x.values,
              p->width,
              *stream,
              .ends = workspace,
              .weights = (float *)(workspace + p->classes),
              .spare = workspace + 2 * p->classes};
    // About the gain of the best of so many useless splits, in units of a row's impurity.
    const float luck = 2 * logf((float)style.tries + 1);
    tree->nodes[0] = (few_branch){.count = (uint32_t)tree->count};
    tree->node_count = 1;
    for (size_t i = 0; i < tree->node_count && tree->node_count + 2 <= tree->room; i++) {
        few_branch *b = &tree->nodes[i];
        n.rows = tree->rows + b->first;
        n.count = b->count;
        if (p->labels[n.rows[0]] == p->labels[n.rows[n.count - 1]]) continue;
        const float before = find_runs(&n);
        const split best = find_split(&n, style);
        if (best.purity < 0) continue;
        const uint32_t low = partition(&n, best);
        const float chance = luck * (n.weight - before) / (float)n.count;
        *b = (few_branch){b->first,    b->count,       (uint32_t)tree->node_count,
                          best.column, best.threshold, fmaxf(best.purity - before - chance, 0)};
        tree->nodes[tree->node_count++] = (few_branch){b->first, low};
        tree->nodes[tree->node_count++] = (few_branch){b->first + low, b->count - low};
    }
}
