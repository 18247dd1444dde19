/* Functionalization: a program that writes to no tensor. */
#pragma once

#include "interp/interp.h"

/* Whether any call, in any of its graphs, writes to an argument. */
bool graph_writes(const Graph *graph);

/* Replaces the graph of a folded trace by one in which each write makes a new tensor, with the strides of the
 * old one. The last values of the inputs that it wrote to follow its outputs; `updated` gets the places of
 * those inputs, as ints.
 *
 * Where it depends on strides whether a write is seen through another tensor, the present case is asserted. It
 * fails, and leaves the program as it was, where that depends on a branch or on the caller, and at an operator
 * that has no functional form. The program's conds must be undecided; see inline_decided_branches(). */
bool functionalize_program(Program *program, GArray *updated, GError **error);
