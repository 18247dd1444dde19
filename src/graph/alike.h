/* Finding the nodes of a graph that differ only in which earlier nodes they use, as those of a model's layers
 * do, and the inputs that are declared with one layout. The interpreter can then reuse the result of one for
 * another (interp/recall.h). */
#pragma once

#include "graph/graph.h"

/* Sets Node.first_alike and Node.has_alike in each. */
void nodes_find_alike(Node *nodes, int n);
