/* The planned executor, which does at run time only what depends on the call.
 *
 * A graph is run in stretches. One ends before a higher-order operator, and before an irregular node: one that
 * reads a number from a tensor, has a size that depends on data, or changes a tensor's layout in place. Those
 * are run singly. Everything in a stretch then follows from the layouts and numbers that it starts with.
 *
 * The first time that a stretch meets those, it is propagated and launched node by node, and the launches are
 * written down as a plan (stretch.c, plan.c). The second time, the plan's intermediates get places in a buffer
 * (placement.c). From then on it only launches (replay.c). */
#pragma once

#include "backend/gpu.h"
#include "backend/launch.h"

typedef struct {
    const BackendTable *backend;

    /* Optional, by input: each call gives a tensor of the same dtype, device, sizes and strides, and with the
     * elements that the program declares for it, if any. The executor then need not look. */
    const bool *is_fixed;

    /* A call that its rule refuses is launched all the same, so that the error is the kernel's. Some kernels
     * crash instead. */
    bool asks_kernels;

    const Gpus *gpus;             /* optional, for a profiler's ranges */
    bool (*is_interrupted)(void); /* optional; it is asked before each round of a loop */
} ExecutorOptions;

/* Of the largest plan that a call has replayed. */
typedef struct {
    gsize buffer;       /* the bytes that it takes of a buffer */
    gsize placed;       /* the most bytes that its tensors in there have at a time */
    gsize intermediate; /* the same for all of its intermediates, with those that kernels allocate */
} Footprint;

typedef struct {
    Real outputs; /* a list that the caller owns, and which shares no memory with a buffer */

    /* NULL, or its error says why the call stopped, at the node that is its subject. */
    Propagation *failed;
    bool has_kernel_error; /* that is the back end's last error */

    Counts counts;
    int n_replayed; /* of counts.launches, those that came from a plan */
    int n_plans;    /* that are kept now */
    Footprint footprint;
} Outcome;

typedef struct Executor Executor;

/* Whether it has only operators that one process can run without Python, and no argument such as a Generator.
 */
bool graph_can_run(const Graph *graph);

/* Whether it has an operator that the engine has no rule of its own for, whose kernel may be any code of the
 * host's. */
bool graph_has_unruled(const Graph *graph);

/* It borrows the program, and the GPUs. */
Executor *executor_new(const Program *program, const ExecutorOptions *options);
void executor_free(Executor *executor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Executor, executor_free)

/* `inputs` is a list with a value for each of the program's, which is only borrowed. Any number of threads may
 * call this at once, and so may a kernel that it launches. It never waits for a device, except to read a
 * number. */
Outcome executor_run(Executor *executor, Real inputs);

void outcome_clear(const BackendTable *backend, Outcome *outcome);
