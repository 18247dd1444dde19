#include "base/arena.h"

#include <sys/mman.h>

enum { SMALLEST_CHUNK = 32 << 10, LARGEST_CHUNK = 8 << 20 };

struct ArenaChunk {
    ArenaChunk *previous;
    char memory[];
};

/* A graph of a million nodes otherwise spends a third of its time on page faults. */
static void prefer_huge_pages(char *memory, size_t size)
{
#ifdef MADV_HUGEPAGE
    enum { HUGE_PAGE = 2 << 20 };
    size_t skipped = -(guintptr)memory % HUGE_PAGE;

    madvise(memory + skipped, (size - skipped) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
#endif
}

void arena_grow(Arena *arena, size_t size)
{
    size_t capacity = size + CLAMP(arena->reserved, (size_t)SMALLEST_CHUNK, (size_t)LARGEST_CHUNK);

    if (arena->over_quota && (size > arena->quota || arena->reserved + capacity > arena->quota))
        arena->over_quota(arena);

    ArenaChunk *chunk = g_malloc(sizeof *chunk + capacity);

    if (capacity >= LARGEST_CHUNK)
        prefer_huge_pages(chunk->memory, capacity);
    chunk->previous = arena->chunks;
    arena->chunks = chunk;
    arena->next = chunk->memory;
    arena->left = capacity;
    arena->reserved += capacity;
}

void arena_clear(Arena *arena)
{
    while (arena->chunks) {
        ArenaChunk *chunk = arena->chunks;
        arena->chunks = chunk->previous;
        g_free(chunk);
    }
    *arena = (Arena){0};
}

char *arena_strndup(Arena *arena, const char *text, size_t length)
{
    char *copy = arena_alloc(arena, length + 1);

    memcpy(copy, text, length);
    copy[length] = '\0';
    return copy;
}

char *arena_strdup(Arena *arena, const char *text)
{
    return arena_strndup(arena, text, strlen(text));
}

/* The arena may raise, so there is no copy on the heap. */
char *arena_printf(Arena *arena, const char *format, ...)
{
    char short_text[128];
    va_list args;

    va_start(args, format);
    size_t size = (size_t)g_vsnprintf(short_text, sizeof short_text, format, args) + 1;
    va_end(args);
    if (size <= sizeof short_text)
        return arena_copy(arena, short_text, size);

    char *text = arena_alloc(arena, size);

    va_start(args, format);
    g_vsnprintf(text, size, format, args);
    va_end(args);
    return text;
}
