/* The GPUs of a run. Without the CUDA Toolkit module, kernels go to the default streams, on which they can be
 * neither timed nor captured. */
#pragma once

#include "backend/modules.h"

typedef struct {
    int index;
    Queue *queue;
    QueueInfo info;
} Gpu;

typedef struct {
    const BackendTable *backend;
    const ToolkitTable *toolkit; /* NULL without the module */
    int n;
    Gpu at[];
} Gpus;

/* The error says what is missing: CUDA in libtorch, a GPU, or the module if it is needed. */
Gpus *gpus_open(const BackendTable *backend, const int *indices, int n, bool needs_toolkit, GError **error);
void gpus_close(Gpus *gpus);

/* Raises if a function of the toolkit gave a message. */
void gpu_check(Context *cx, const char *message);

/* Raises the back end's error unless one of its functions has succeeded. */
void gpus_require(Context *cx, const Gpus *gpus, bool has_succeeded);

/* These do nothing if `gpus` is NULL. */

/* Raises if a kernel has failed. */
void gpus_wait(Context *cx, const Gpus *gpus);

static inline void gpus_push_range(const Gpus *gpus, const char *name)
{
    if (gpus && gpus->toolkit)
        gpus->toolkit->push_range(name);
}

static inline void gpus_pop_range(const Gpus *gpus)
{
    if (gpus && gpus->toolkit)
        gpus->toolkit->pop_range();
}
