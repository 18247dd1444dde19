/* Reusing results within one propagation. A model's layers make the same calls on operands of the same layouts,
 * so a rule runs for the first layers, and later ones get copies of what it gave.
 *
 * A result is only kept where the rule was a pure function. Its operands had no contents, so the key holds all
 * that it could see of them; and it left them and the context as they were. Whatever then changes the context
 * outdates all that is kept. */
#pragma once

#include "interp/interp.h"

/* Gives each call in the current frame its value. The graph has likenesses. */
void recall_run_nodes(Propagation *propagation);
