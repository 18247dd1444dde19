#include "backend/gpu.h"

#define OR_THE_CPU "; --device cpu runs the program on the CPU"

static bool find_gpu(const BackendTable *backend, int index, GError **error)
{
    int count = backend->count_gpus ? backend->count_gpus() : index + 1;

    if (count < 0)
        return error_set(error, ERROR_INPUT,
                         "this libtorch was built without CUDA. Install a CUDA build of torch, and build "
                         "symshape again unless it came from pip" OR_THE_CPU);
    if (count == 0)
        return error_set(error, ERROR_INPUT,
                         "there is no GPU, or no driver new enough for this libtorch" OR_THE_CPU);
    return index < count ||
           error_set(error, ERROR_INPUT, "there is no cuda:%d: the last GPU is cuda:%d", index, count - 1);
}

static bool open_queue(const BackendTable *backend, const ToolkitTable *toolkit, Gpu *gpu, GError **error)
{
    const char *message = toolkit->open(gpu->index, &gpu->queue, &gpu->info);

    if (message)
        return error_set(error, ERROR_INPUT, "the CUDA Toolkit cannot use cuda:%d: %s", gpu->index, message);
    if (backend->set_stream(gpu->index, gpu->info.stream))
        return true;
    toolkit->close(gpu->queue);
    return error_set(error, ERROR_INPUT, "libtorch cannot use cuda:%d: %s", gpu->index, backend->last_error());
}

static void close_queues(const Gpus *gpus, const ToolkitTable *toolkit, int n)
{
    for (int i = 0; i < n; i++) {
        gpus->backend->wait(gpus->at[i].index);
        gpus->backend->set_stream(gpus->at[i].index, NULL);
        toolkit->close(gpus->at[i].queue);
    }
}

/* The toolkit may be too new for a driver that serves libtorch well. */
static bool open_queues(Gpus *gpus, GError **error)
{
    if (!gpus->backend->set_stream)
        return error_set(error, ERROR_INPUT, "this back end cannot time or capture CUDA kernels");

    const ToolkitTable *toolkit = toolkit_load(error);

    for (int i = 0; toolkit && i < gpus->n; i++) {
        if (!open_queue(gpus->backend, toolkit, &gpus->at[i], error)) {
            close_queues(gpus, toolkit, i);
            return false;
        }
    }
    gpus->toolkit = toolkit;
    return toolkit;
}

Gpus *gpus_open(const BackendTable *backend, const int *indices, int n, bool needs_toolkit, GError **error)
{
    g_autofree Gpus *gpus = g_malloc0(sizeof(Gpus) + sizeof(Gpu) * (size_t)n);

    gpus->backend = backend;
    for (; gpus->n < n; gpus->n++) {
        if (!find_gpu(backend, indices[gpus->n], error))
            return NULL;
        gpus->at[gpus->n].index = indices[gpus->n];
    }
    if (!open_queues(gpus, needs_toolkit ? error : NULL) && needs_toolkit)
        return NULL;
    return g_steal_pointer(&gpus);
}

void gpus_close(Gpus *gpus)
{
    if (gpus->toolkit)
        close_queues(gpus, gpus->toolkit, gpus->n);
    if (gpus->backend->drop_capture)
        gpus->backend->drop_capture();
    g_free(gpus);
}

void gpu_check(Context *cx, const char *message)
{
    if (message)
        context_fail(cx, ERROR_SHAPE,
                     "CUDA: %s; CUDA_LAUNCH_BLOCKING=1 shows the operator if a kernel caused it", message);
}

void gpus_require(Context *cx, const Gpus *gpus, bool has_succeeded)
{
    gpu_check(cx, has_succeeded ? NULL : gpus->backend->last_error());
}

void gpus_wait(Context *cx, const Gpus *gpus)
{
    for (int i = 0; gpus && gpus->backend->wait && i < gpus->n; i++)
        gpus_require(cx, gpus, gpus->backend->wait(gpus->at[i].index));
}
