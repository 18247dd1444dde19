/* The tree of nn.Modules in Program.modules, from their dotted paths. */
#pragma once

#include "graph/graph.h"

/* The index of the module whose path is the first `length` characters, which is added with its ancestors if it
 * is new. `known` maps strings to those indices, and starts empty. */
int program_module_at(Program *program, GHashTable *known, const char *path, size_t length);

/* The same for the module that owns the parameter or buffer of that name. */
int program_module_owning(Program *program, GHashTable *known, const char *name);
