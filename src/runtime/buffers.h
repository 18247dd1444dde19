/* Memory on the CPU for the intermediates of plans.
 *
 * Nothing stays in a buffer after a replay, so all plans of all programs share them, and a process has one for
 * each replay that runs at the same time. A buffer's memory goes when the plan that it was made for does, or
 * when a larger one is needed. Any thread may call these. */
#pragma once

#include <glib.h>

/* That of PyTorch's own allocator, on which the rounding of some kernels depends. */
enum { BUFFER_ALIGNMENT = 64 };

typedef struct Buffer Buffer;

/* Makes *buffer, which may be NULL, one of at least that size that the caller alone uses until buffer_leave().
 * It stays the same if it can, and then has the same memory. Returns that memory, or NULL if there is none to
 * be had. */
char *buffer_enter(Buffer **buffer, gsize size);
void buffer_leave(Buffer *buffer);

/* The caller will not enter it again. */
void buffer_give_up(Buffer **buffer);
