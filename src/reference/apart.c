/* Going on in a new context, since a context only grows. */
#include "reference/exec.h"

typedef struct {
    Run *outer, inner;
    Value (*task)(Run *inner, void *data);
    void *data;
    Value args, result;
} Apart;

static void run_task(void *data)
{
    Apart *apart = data;

    machine_offer(apart->inner.machine, apart->outer->machine, apart->args);
    apart->result = apart->task(&apart->inner, apart->data);
}

static void take_result(void *data)
{
    Apart *apart = data;

    machine_offer(apart->outer->machine, apart->inner.machine, apart->result);
    apart->result = machine_take(apart->outer->machine, NONE);
}

Value run_apart(Run *run, Value args, Value (*task)(Run *inner, void *data), void *data)
{
    Apart apart = {.outer = run, .inner = *run, .task = task, .data = data, .args = args};
    Run *inner = &apart.inner;
    Trap *trap = &run->running->cx->trap;
    GError *error = NULL;

    inner->running = propagation_new(run->program);
    inner->running->modes = run->running->modes;
    inner->machine = machine_new(inner->running->cx, run->machine->backend);
    if (trap_run(&inner->running->cx->trap, run_task, &apart, &error))
        trap_run(trap, take_result, &apart, &error);
    else if (inner->running->cx->subject)
        g_prefix_error(&error, "at %s: ", ((const Node *)inner->running->cx->subject)->name);
    run->counts = inner->counts;
    machine_free(inner->machine);
    propagation_free(inner->running);
    if (error)
        trap_raise_error(trap, error);
    return apart.result;
}
