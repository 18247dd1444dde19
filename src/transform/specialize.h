/* Narrowing a program to some of the sizes that it takes. */
#pragma once

#include "graph/graph.h"

/* Gives a symbol another range and example. If the range has one value, the inputs get that in its place. */
void program_specialize(Program *program, int symbol, Range range, gint64 example);
