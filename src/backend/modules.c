#define _GNU_SOURCE /* NOLINT: for dladdr() */
#include "backend/modules.h"

#include <dlfcn.h>
#include <gmodule.h>

/* A host that has a torch of its own, as Python does, links in a table over that. */
extern const BackendTable linked_backend __attribute__((weak, visibility("hidden")));

typedef struct {
    const char *file, *variable, *symbol;
    int version;
    const char *title, *if_missing;
} Module;

/* NULL if there is none. */
static char *file_beside(const char *neighbour, const char *name)
{
    g_autofree char *folder = neighbour ? g_path_get_dirname(neighbour) : NULL;
    g_autofree char *path = folder ? g_build_filename(folder, name, NULL) : NULL;

    return path && g_path_is_absolute(path) && g_file_test(path, G_FILE_TEST_EXISTS) ? g_steal_pointer(&path)
                                                                                     : NULL;
}

/* The one that the environment names, else one beside the executable or this library, else the installed one.
 */
static char *module_path(const Module *module)
{
    g_autofree char *executable = g_file_read_link("/proc/self/exe", NULL);
    char *path = g_strdup(g_getenv(module->variable));
    Dl_info library;

    if (!path)
        path = file_beside(executable, module->file);
    if (!path && dladdr(module, &library))
        path = file_beside(library.dli_fname, module->file);
    return path ? path : g_build_filename(BACKEND_INSTALL_DIR, module->file, NULL);
}

/* Each module exports one table, which starts with its version. */
static const void *module_load_from(const Module *module, const char *path, GError **error)
{
    void *table = NULL;

    if (!g_file_test(path, G_FILE_TEST_EXISTS)) {
        error_set(error, ERROR_INPUT, "%s and build symshape again", module->if_missing);
        return NULL;
    }
    GModule *opened = g_module_open(path, G_MODULE_BIND_LAZY);
    if (!opened || !g_module_symbol(opened, module->symbol, &table) || *(const int *)table != module->version) {
        error_set(error, ERROR_INPUT, "cannot load %s: %s. If it has moved or changed, build symshape again",
                  module->title, table ? "it belongs to another version" : g_module_error());
        return NULL;
    }
    g_module_make_resident(opened);
    return table;
}

static const void *module_load(const Module *module, GError **error)
{
    g_autofree char *path = module_path(module);

    return module_load_from(module, path, error);
}

static const Module backend_module = {
    .file = "symshape-torch.so",
    .variable = "SYMSHAPE_BACKEND",
    .symbol = BACKEND_SYMBOL,
    .version = BACKEND_VERSION,
    .title = "the libtorch back end",
    .if_missing = "running a program needs libtorch, and this build has no back end for it. Install "
                  "torch 2.10 or later (pip install torch)",
};

const BackendTable *backend_load(GError **error)
{
    return &linked_backend ? &linked_backend : module_load(&backend_module, error);
}

const BackendTable *backend_load_from(const char *path, GError **error)
{
    return module_load_from(&backend_module, path, error);
}

const ToolkitTable *toolkit_load(GError **error)
{
    static const Module toolkit = {
        .file = "symshape-cuda.so",
        .variable = "SYMSHAPE_TOOLKIT",
        .symbol = TOOLKIT_SYMBOL,
        .version = TOOLKIT_VERSION,
        .title = "the CUDA Toolkit module",
        .if_missing = "timing and CUDA graphs need the CUDA Toolkit, and this build has no module for it. Put "
                      "nvcc on the PATH",
    };

    return module_load(&toolkit, error);
}

/* Its constructors register its operators. */
static bool library_load(const char *path, GError **error)
{
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);

    if (!g_file_test(absolute, G_FILE_TEST_IS_REGULAR))
        return error_set(error, ERROR_INPUT, "cannot load %s: there is no such file", path);

    GModule *library = g_module_open(absolute, 0);

    if (!library)
        return error_set(error, ERROR_INPUT,
                         "cannot load %s: %s. It must be built for the libtorch that symshape uses", path,
                         g_module_error());
    g_module_make_resident(library);
    return true;
}

/* An operator that symshape knows keeps its rule, and one whose schema it cannot read stays unknown. */
static void register_custom(OperatorTable *table, const char *schema)
{
    g_autofree char *name = g_strndup(schema, strcspn(schema, ".("));

    if (schemas_named(name).n == 0)
        operator_register(table, schema, NULL, NULL);
}

OperatorTable *libraries_load(char *const *paths, GError **error)
{
    if (!paths)
        return operator_table_new();

    const BackendTable *backend = backend_load(error);

    if (!backend)
        return NULL;

    g_auto(GStrv) before = g_strsplit(backend->schemas(), "\n", -1);
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);

    for (char **schema = before; *schema; schema++)
        g_hash_table_add(known, *schema);
    for (; *paths; paths++)
        if (!library_load(*paths, error))
            return NULL;

    g_auto(GStrv) after = g_strsplit(backend->schemas(), "\n", -1);
    OperatorTable *added = operator_table_new();

    for (char **schema = after; *schema; schema++)
        if (!g_hash_table_contains(known, *schema))
            register_custom(added, *schema);
    return added;
}
