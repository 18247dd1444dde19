/* The shared objects that execution loads on demand. None is ever unloaded. */
#pragma once

#include "exec/backend.h"
#include "exec/toolkit.h"
#include "ops/operator.h"

/* Their errors say what to install. */
const BackendTable *backend_load(GError **error);
const ToolkitTable *toolkit_load(GError **error);

/* Loads libraries of custom operators into libtorch, and returns the schemas that they add. `paths` is ended by
 * NULL, or is NULL. */
GPtrArray *libraries_load(char *const *paths, GError **error);

/* A ReadOptions.prepare whose data is those schemas. The operators get no rule, and a run takes each result as
 * its kernel gives it. */
void libraries_prepare(OperatorTable *operators, void *schemas);
