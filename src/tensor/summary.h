/* What can be said of many elements at once, also where their number is symbolic. */
#pragma once

#include "tensor/contents.h"

/* Up to this many elements are gone through one by one. */
enum { MAX_ENUMERATED = 1024 };

/* Steps `index` to the next element in row-major order; false after the last. The sizes are concrete. */
bool index_next(const Layout *layout, Expr *index);

/* All elements in row-major order, in the arena; NULL unless the sizes are concrete, there are at most
 * MAX_ENUMERATED elements, and each is known. */
const Expr *snapshot_list(Context *cx, const Snapshot *snapshot);

/* The least and the greatest element, if there are any. False if they are not known. */
bool snapshot_extremes(Context *cx, const Snapshot *snapshot, Expr *least, Expr *greatest);

/* The sum, which for integers does not wrap; NULL if it is not known. */
Expr snapshot_sum(Context *cx, const Snapshot *snapshot);
