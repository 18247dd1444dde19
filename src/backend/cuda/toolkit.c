/* The CUDA Toolkit module. Its runtime and libtorch's both use the device's primary context, so a stream of one
 * is good in the other. */
#include "backend/toolkit.h"

#include <cuda_runtime_api.h>
#include <nvtx3/nvToolsExt.h>
#include <stdlib.h>
#include <string.h>

struct Queue {
    cudaStream_t stream;
    cudaEvent_t start, stop;
};

static const char *message(cudaError_t status)
{
    return status == cudaSuccess ? NULL : cudaGetErrorString(status);
}

static cudaError_t describe(int gpu, QueueInfo *info)
{
    struct cudaDeviceProp properties;
    cudaError_t status = cudaGetDeviceProperties(&properties, gpu);

    if (status != cudaSuccess)
        return status;
    *info = (QueueInfo){.major = properties.major, .minor = properties.minor};
    memcpy(info->name, properties.name, sizeof info->name - 1);
    return cudaMemGetInfo(&info->free_bytes, &info->total_bytes);
}

/* The stream stays: libtorch's allocator and cuBLAS keep memory under its name. */
static void queue_close(Queue *queue)
{
    if (queue->start)
        cudaEventDestroy(queue->start);
    if (queue->stop)
        cudaEventDestroy(queue->stop);
    free(queue);
}

/* One for each thread and GPU, so that a later run finds the memory that an earlier one left in the cache. */
static cudaError_t find_stream(int gpu, cudaStream_t *stream)
{
    static _Thread_local cudaStream_t streams[256];
    cudaError_t status =
        streams[gpu] ? cudaSuccess : cudaStreamCreateWithFlags(&streams[gpu], cudaStreamNonBlocking);

    *stream = streams[gpu];
    return status;
}

static const char *queue_open(int gpu, Queue **opened, QueueInfo *info)
{
    Queue *queue = calloc(1, sizeof *queue);
    cudaError_t status = queue ? cudaSetDevice(gpu) : cudaErrorMemoryAllocation;

    status = status ? status : describe(gpu, info);
    status = status ? status : find_stream(gpu, &queue->stream);
    status = status ? status : cudaEventCreate(&queue->start);
    status = status ? status : cudaEventCreate(&queue->stop);
    if (status == cudaSuccess) {
        info->stream = queue->stream;
        *opened = queue;
    } else if (queue) {
        queue_close(queue);
    }
    return message(status);
}

static const char *start_timer(Queue *queue)
{
    return message(cudaEventRecord(queue->start, queue->stream));
}

static const char *stop_timer(Queue *queue, double *seconds)
{
    float milliseconds = 0;
    cudaError_t status = cudaEventRecord(queue->stop, queue->stream);

    status = status ? status : cudaEventSynchronize(queue->stop);
    status = status ? status : cudaEventElapsedTime(&milliseconds, queue->start, queue->stop);
    *seconds = milliseconds / 1e3;
    return message(status);
}

static void push_range(const char *name)
{
    nvtxRangePushA(name);
}

static void pop_range(void)
{
    nvtxRangePop();
}

__attribute__((visibility("default"))) const ToolkitTable symshape_toolkit = {
    .version = TOOLKIT_VERSION,
    .open = queue_open,
    .close = queue_close,
    .start_timer = start_timer,
    .stop_timer = stop_timer,
    .push_range = push_range,
    .pop_range = pop_range,
};
