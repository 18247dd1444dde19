#include "graph/modules.h"

/* A path longer than this counts for its ancestor, so that a file cannot make the tree as deep as it likes. */
enum { MAX_PATH_LENGTH = 1024 };

static size_t parent_length(const char *path, size_t length)
{
    const char *dot = g_strrstr_len(path, (gssize)length, ".");

    return dot ? (size_t)(dot - path) : 0;
}

int program_module_at(Program *program, GHashTable *known, const char *path, size_t length)
{
    if (length > MAX_PATH_LENGTH)
        length = parent_length(path, MAX_PATH_LENGTH);
    if (length == 0)
        return 0;

    g_autofree char *key = g_strndup(path, length);
    int index = GPOINTER_TO_INT(g_hash_table_lookup(known, key));

    if (index)
        return index;

    Module module = {arena_strndup(&program->arena, path, length),
                     program_module_at(program, known, path, parent_length(path, length))};

    index = (int)program->modules->len;
    g_array_append_val(program->modules, module);
    g_hash_table_insert(known, (char *)module.path, GINT_TO_POINTER(index));
    return index;
}

int program_module_owning(Program *program, GHashTable *known, const char *name)
{
    return program_module_at(program, known, name, parent_length(name, strlen(name)));
}
