// Grows one randomised decision tree. A candidate split takes a random column, and a random
// threshold between two rows of different classes, so nothing is sorted and skew does no harm.
#pragma once
#include "fit/solve/problem.h"

typedef struct {
    uint32_t first, count; ///< Its stretch of the tree's rows.
    uint32_t next;         ///< The first of its two children. 0 for a leaf.
    uint32_t column;
    float threshold;
    float gain; ///< The fall in Gini impurity times the weight, beyond what chance would give.
} few_branch;

typedef struct {
    /// [count]: at first in order of class, and in the end in order of leaf, then of class.
    uint32_t *rows;
    size_t count;
    few_branch *nodes; ///< Room for `room`, of which the root is the first. Children come later.
    size_t room, node_count;
} few_tree;

enum { FEW_FAVOURITES = 256 };

typedef struct {
    size_t tries; ///< Candidates for each split.
    /// [FEW_FAVOURITES] columns, with repeats, from which half of the candidates come. May be NULL.
    const uint32_t *favourites;
} few_tree_style;

/// The uint32_t of workspace that growing a tree of so many rows needs.
size_t few_tree_workspace(const few_problem *p, size_t rows);
/// Splits breadth first, while there is room for the nodes.
void few_tree_grow(const few_problem *p, few_tree_style style, few_random *stream,
                   uint32_t *workspace, few_tree *tree);
