#include "runtime/buffers.h"

#include <stdbool.h>
#include <stdlib.h>

struct Buffer {
    char *memory; /* NULL once it is retired */
    gsize size;
    Buffer **maker; /* the pointer for which it was made; NULL if that has been given up */
    int n_pointers;
    bool is_entered;
};

/* The lock is for this list, and for all fields of all buffers. */
G_LOCK_DEFINE_STATIC(buffers);
static GSList *unretired;

static void retire(Buffer *buffer)
{
    unretired = g_slist_remove(unretired, buffer);
    g_clear_pointer(&buffer->memory, free);
}

static void give_up(Buffer **pointer)
{
    Buffer *buffer = g_steal_pointer(pointer);

    if (!buffer)
        return;
    if (buffer->maker == pointer)
        buffer->maker = NULL;
    if (!buffer->maker && !buffer->is_entered)
        retire(buffer);
    if (--buffer->n_pointers == 0)
        g_free(buffer);
}

static Buffer *find_idle(gsize size)
{
    for (GSList *link = unretired; link; link = link->next) {
        Buffer *buffer = link->data;

        if (!buffer->is_entered && buffer->size >= size)
            return buffer;
    }
    return NULL;
}

/* It takes the place of one that is too small, if that is idle. */
static Buffer *make(gsize size, Buffer **maker)
{
    Buffer *smaller = find_idle(0);

    if (smaller)
        retire(smaller);

    Buffer made = {.memory = aligned_alloc(BUFFER_ALIGNMENT, size), .size = size, .maker = maker};

    if (!made.memory)
        return NULL;
    unretired = g_slist_prepend(unretired, g_memdup2(&made, sizeof made));
    return unretired->data;
}

char *buffer_enter(Buffer **buffer, gsize size)
{
    G_LOCK(buffers);
    if (!*buffer || !(*buffer)->memory || (*buffer)->is_entered) {
        give_up(buffer);
        *buffer = find_idle(size);
        *buffer = *buffer ? *buffer : make(size, buffer);
        if (*buffer)
            (*buffer)->n_pointers++;
    }
    if (*buffer)
        (*buffer)->is_entered = true;

    char *memory = *buffer ? (*buffer)->memory : NULL;

    G_UNLOCK(buffers);
    return memory;
}

void buffer_leave(Buffer *buffer)
{
    G_LOCK(buffers);
    buffer->is_entered = false;
    if (!buffer->maker)
        retire(buffer);
    G_UNLOCK(buffers);
}

void buffer_give_up(Buffer **buffer)
{
    G_LOCK(buffers);
    give_up(buffer);
    G_UNLOCK(buffers);
}
