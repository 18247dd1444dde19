/* The boundary to the CUDA Toolkit, which is an optional module of its own. Kernels are libtorch's; this has
 * the stream that they go to.
 *
 * A function that can fail returns NULL, or a message that lasts for ever. */
#pragma once

#include <stddef.h>

enum { TOOLKIT_VERSION = 2 };

/* A stream on one GPU, with two events to time it. */
typedef struct Queue Queue;

typedef struct {
    char name[256];
    int major, minor; /* the compute capability */
    size_t free_bytes, total_bytes;
    void *stream;
} QueueInfo;

typedef struct {
    int version;

    const char *(*open)(int gpu, Queue **queue, QueueInfo *info);
    void (*close)(Queue *queue);

    /* The second waits for the stream. */
    const char *(*start_timer)(Queue *queue);
    const char *(*stop_timer)(Queue *queue, double *seconds);

    /* NVTX ranges, which cost next to nothing unless a profiler is attached. */
    void (*push_range)(const char *name);
    void (*pop_range)(void);
} ToolkitTable;

/* The module's one export. */
#define TOOLKIT_SYMBOL "symshape_toolkit"
