/* A back end and a toolkit in one, under which the CPU poses as a GPU. They print what they are asked to do,
 * which shows the order of the executor's calls, and nothing of CUDA itself. */
#include "backend/backend.h"
#include "backend/toolkit.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ARGUMENTS = 32 };

static const BackendTable *real;
BackendTable symshape_backend;

static const char *note(const char *event)
{
    fprintf(stderr, "%s\n", event);
    return NULL;
}

static void move_to_cpu(const RealArgument *args, int n, RealArgument *moved)
{
    for (int i = 0; i < n; i++) {
        moved[i] = args[i];
        if (args[i].value.kind == REAL_STRING && strncmp(args[i].value.string, "cuda:", 5) == 0)
            moved[i].value.string = "cpu";
    }
}

static bool call(const char *name, const char *overload, const RealArgument *args, int n, Real *result)
{
    RealArgument moved[MAX_ARGUMENTS];

    move_to_cpu(args, n, moved);
    note(name);
    return real->call(name, overload, moved, n, result);
}

struct RealCall {
    const char *name;
    RealArgument moved[MAX_ARGUMENTS];
    RealCall *inner;
};

static bool prepare(const char *name, const char *overload, const RealArgument *args, int n, bool is_private,
                    RealCall **call)
{
    *call = calloc(1, sizeof **call);
    (*call)->name = name;
    move_to_cpu(args, n, (*call)->moved);
    return real->prepare(name, overload, (*call)->moved, n, is_private, &(*call)->inner);
}

static bool perform(RealCall *call, RealTensor *const *registers, Real *result)
{
    note(call->name);
    return real->perform(call->inner, registers, result);
}

static void forget(RealCall *call)
{
    real->forget(call->inner);
    free(call);
}

static bool describe(const RealTensor *tensor, RealInfo *info)
{
    return real->describe(tensor, info) && strcpy(info->device, "cuda:0");
}

static int count_gpus(void)
{
    return 2;
}

static bool set_stream(int gpu, void *stream)
{
    return !note(gpu ? "stream:1" : "stream:0");
}

static bool has_faulted;

static const char *last_error(void)
{
    return has_faulted ? "an illegal memory access was encountered" : real->last_error();
}

static bool wait_for(int gpu)
{
    note(gpu ? "wait:1" : "wait:0");
    has_faulted = getenv("KERNEL_FAULT");
    return !has_faulted;
}

#define NOTING(event) \
    static bool event(void) \
    { \
        return !note(#event); \
    }

NOTING(begin_capture)
NOTING(end_capture)
NOTING(replay)

__attribute__((constructor)) static void wrap_backend(void)
{
    real = dlsym(dlopen(getenv("REAL_BACKEND"), RTLD_LAZY), BACKEND_SYMBOL);
    symshape_backend = *real;
    symshape_backend.last_error = last_error;
    symshape_backend.call = call;
    symshape_backend.prepare = prepare;
    symshape_backend.perform = perform;
    symshape_backend.forget = forget;
    symshape_backend.describe = describe;
    symshape_backend.count_gpus = count_gpus;
    symshape_backend.set_stream = set_stream;
    symshape_backend.wait = wait_for;
    symshape_backend.begin_capture = begin_capture;
    symshape_backend.end_capture = end_capture;
    symshape_backend.replay = replay;
}

static const char *start_timer(Queue *queue)
{
    return note("start_timer");
}

static const char *queue_open(int gpu, Queue **queue, QueueInfo *info)
{
    *info = (QueueInfo){"pretence"};
    return NULL;
}

static void queue_close(Queue *queue)
{
    note("close");
}

static const char *stop_timer(Queue *queue, double *seconds)
{
    *seconds = 5e-6;
    return note("stop_timer");
}

static void push_range(const char *name)
{
    note("range");
}

static void pop_range(void)
{
}

const ToolkitTable symshape_toolkit = {TOOLKIT_VERSION, queue_open, queue_close, start_timer,
                                       stop_timer,      push_range, pop_range};
