/* The shared objects that execution loads on demand. None is ever unloaded. */
#pragma once

#include "backend/backend.h"
#include "backend/toolkit.h"
#include "ops/operator.h"

/* Their errors say what to install. */
const BackendTable *backend_load(GError **error);
const ToolkitTable *toolkit_load(GError **error);

const BackendTable *backend_load_from(const char *path, GError **error);

/* Loads libraries of custom operators into libtorch, and returns a table for ReadOptions.registered with the
 * operators that they add. Those have no rule. `paths` is ended by NULL, or is NULL. */
OperatorTable *libraries_load(char *const *paths, GError **error);
