/* Reusing results within one propagation. A model's layers make the same calls on operands of the same layouts,
 * so a rule runs for the first layers, and later ones get copies of what it gave.
 *
 * A result is only kept where the rule was a pure function. Its operands had no contents, so the key holds all
 * that it could see of them; and it left them and the context as they were. Whatever then changes the context
 * outdates all that is kept. */
#pragma once

#include "interp/interp.h"

typedef struct Look Look;

/* For one pass through the top graph. All but the first two fields start zeroed. */
typedef struct {
    Propagation *propagation;
    const Value *values; /* the frame's */
    const Look **looks;  /* of those, where that is known */
    Table interned, kept;
} Recall;

/* Binds and applies a node that has others alike. */
Value recall_or_apply(Recall *recall, int index);
