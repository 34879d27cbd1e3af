// Lays the steps' results into one work area. Those that are never needed together overlap.
#include <stdlib.h>

#include "io/export/c_writer.h"

/// A result, and the later ones that take its place.
typedef struct block {
    size_t size, first, last; ///< Floats, and the steps during which they are needed.
    size_t offset;
    struct block *above; ///< The next by offset, among those that are placed.
} block;

static int largest_first(const void *left, const void *right) {
    const block *a = *(block *const *)left, *b = *(block *const *)right;
    if (a->size != b->size) return a->size > b->size ? -1 : 1;
    return (a->first > b->first) - (a->first < b->first);
}

// Takes the lowest gap that is free throughout its life.
static void place(block *b, block **placed) {
    for (const block *other = *placed; other; other = other->above) {
        if (other->last < b->first || other->first > b->last) continue;
        if (b->offset + b->size <= other->offset) break;
        b->offset = few_max(b->offset, other->offset + other->size);
    }
    while (*placed && (*placed)->offset < b->offset) placed = &(*placed)->above;
    b->above = *placed;
    *placed = b;
}

few_status few_c_plan_memory(few_c_writer *w, few_error *err) {
    const few_program *p = w->program;
    size_t *last_read = NULL, count = 0;
    block *blocks = NULL, **homes = NULL, **order = NULL, *placed = NULL;
    FEW_NEW(&w->arena, last_read, p->count, err);
    FEW_NEW(&w->arena, blocks, p->count, err);
    FEW_NEW(&w->arena, homes, p->count, err);
    FEW_NEW(&w->arena, order, p->count, err);
    FEW_NEW(&w->arena, w->offsets, p->count, err);
    for (const few_step *step = p->first; step; step = step->next) {
        last_read[step->index] = step->index;
        for (size_t k = 0; k < FEW_MAX_OPERANDS; k++)
            if (step->in[k]) last_read[step->in[k]->index] = step->index;
    }
    last_read[p->probabilities->index] = p->count;
    if (p->novelty) last_read[p->novelty->index] = p->count;

    for (const few_step *step = p->first; step; step = step->next) {
        const size_t i = step->index;
        if (step->kind == FEW_STEP_CONSTANT) continue;
        if (step->kind >= FEW_STEP_NORMALISE && last_read[step->in[0]->index] == i)
            homes[i] = homes[step->in[0]->index];
        if (!homes[i]) {
            blocks[i] = (block){few_step_size(step), .first = i};
            homes[i] = order[count++] = &blocks[i];
        }
        homes[i]->last = last_read[i];
    }
    qsort(order, count, sizeof(void *), largest_first);
    for (size_t i = 0; i < count; i++) {
        place(order[i], &placed);
        w->needs.work = few_max(w->needs.work, (order[i]->offset + order[i]->size) * sizeof(float));
    }
    for (size_t i = 0; i < p->count; i++) w->offsets[i] = homes[i] ? homes[i]->offset : 0;
    return FEW_OK;
}
