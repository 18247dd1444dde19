/* Bump allocation. Everything in an arena is freed together, so nothing in it needs a destructor. */
#pragma once

#include "base/limits.h"

#include <glib.h>
#include <string.h>

typedef struct ArenaChunk ArenaChunk;

/* A zeroed Arena is empty and ready for use. */
typedef struct Arena {
    char *next;
    size_t left;
    size_t reserved;
    ArenaChunk *chunks;

    /* If it is set, this is called before the arena would hold more than `quota`, and may raise. */
    void (*over_quota)(struct Arena *arena);
    size_t quota;
} Arena;

void arena_clear(Arena *arena);
void arena_grow(Arena *arena, size_t size);
char *arena_strndup(Arena *arena, const char *text, size_t length);
char *arena_strdup(Arena *arena, const char *text);
char *arena_printf(Arena *arena, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Uninitialised memory, aligned for any of the project's types. Never NULL, even for size 0. */
static inline void *arena_alloc(Arena *arena, size_t size)
{
    size = (size + 7) & ~(size_t)7;
    if (G_UNLIKELY(size >= arena->left))
        arena_grow(arena, size);
    void *memory = arena->next;
    arena->next += size;
    arena->left -= size;
    return memory;
}

static inline void *arena_copy(Arena *arena, const void *source, size_t size)
{
    void *memory = arena_alloc(arena, size);
    return size ? memcpy(memory, source, size) : memory;
}

static inline void *arena_alloc0(Arena *arena, size_t size)
{
    return memset(arena_alloc(arena, size), 0, size);
}

/* An array of n items with room for one more: `items` itself, or a larger copy. */
static inline void *arena_extend(Arena *arena, void *items, size_t item_size, int n, int *capacity)
{
    if (n < *capacity)
        return items;
    *capacity = MAX(4 * n, 16);

    void *larger = arena_alloc(arena, item_size * (size_t)*capacity);

    return n ? memcpy(larger, items, item_size * (size_t)n) : larger;
}

#define arena_new(arena, Type, count) ((Type *)arena_alloc(arena, sizeof(Type) * (size_t)(count)))
#define arena_new0(arena, Type, count) ((Type *)arena_alloc0(arena, sizeof(Type) * (size_t)(count)))

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arena, arena_clear)
