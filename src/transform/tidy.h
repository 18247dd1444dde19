/* Small passes that leave a program's meaning as it is. Each fails if the program does not propagate. */
#pragma once

#include "interp/interp.h"

/* NULL, with the error, if the propagation stops. */
Propagation *propagate_or_fail(const Program *program, GError **error);

/* Replaces each cond of which only one side can run by that side. */
bool inline_decided_branches(Program *program, GError **error);

/* Removes the calls without effects whose results nothing uses. Unlike folding, it also removes kernels. */
bool remove_unused_nodes(Program *program, GError **error);

/* Drops each call of to(), contiguous() or copy() that a pass has added and that turns out to change nothing.
 */
bool remove_idle_conversions(Program *program, GError **error);
