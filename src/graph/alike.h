/* Finding the nodes of a graph that differ only in which earlier nodes they use, as those of a model's layers
 * do, and the inputs that are declared with one layout. The interpreter can then reuse the result of one for
 * another (interp/recall.h). */
#pragma once

#include "graph/graph.h"

enum { UNIQUE = -1, MAX_ALIKE_USES = 12 };

typedef struct Likeness {
    int first; /* the first node that it is like, which may be itself; or UNIQUE */
    int n_uses;
    const int *uses; /* the nodes that it refers to, in order */
} Likeness;

/* One for each node. */
const Likeness *nodes_find_alike(Arena *arena, const Node *nodes, int n);
