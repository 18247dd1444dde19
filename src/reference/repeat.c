/* Running more than once. A context only grows, so each repetition has its own. */
#include "reference/exec.h"

#include "transform/functionalize.h"

#include <stdlib.h>
#include <time.h>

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

/* The inputs are taken as they are declared, so the contents of constants are known as in the first run. */
static Value run_again(Run *run, void *keeps_outputs)
{
    const Graph *graph = run->program->graph;
    Value declared = list_value(make_inputs(run->running, &run->bound), graph->n_inputs);
    RunOptions unchecked = *run->options;

    unchecked.verify = false;
    run->options = &unchecked;

    Value outputs = run_graph(run, graph, machine_take(run->machine, declared));

    run->options = NULL;
    return keeps_outputs ? outputs : NONE;
}

typedef struct {
    Run *run;
    Value inputs, outputs;
} Capture;

static void record(void *data)
{
    Capture *capture = data;

    capture->outputs = run_apart(capture->run, capture->inputs, run_again, capture);
}

/* A view of each of its elements once, which can be written to. It is held. */
static Value without_repeats(Machine *machine, Value t)
{
    Expr sizes[MAX_RANK];

    for (int d = 0; d < t.tensor->rank; d++)
        sizes[d] = t.tensor->strides[d] == INT(0) && t.tensor->sizes[d] != INT(0) ? INT(1) : t.tensor->sizes[d];
    return machine_call(machine, "aten::as_strided", "", {"self", t},
                        {"size", ints_value((Ints){sizes, t.tensor->rank})},
                        {"stride", ints_value(layout_strides(t.tensor->layout))});
}

/* An alias keeps the sizes that its input has now. */
Spares spare_inputs(Run *run, Value inputs)
{
    Machine *machine = run->machine;
    Value *aliases = arena_copy(&machine->cx->arena, inputs.items, sizeof(Value) * (size_t)inputs.n),
          *elements = arena_new0(&machine->cx->arena, Value, inputs.n);
    bool keeps_elements = run->options->cuda_graph && graph_writes(run->program->graph);

    for (int i = 0; i < inputs.n; i++) {
        if (aliases[i].kind != VALUE_TENSOR)
            continue;
        aliases[i] = machine_call(machine, "aten::alias", "", {"self", aliases[i]});
        if (keeps_elements) {
            Value view = without_repeats(machine, aliases[i]);

            elements[i] = machine_call(machine, "aten::clone", "", {"self", view});
            machine_drop(machine, view);
        }
    }
    return (Spares){list_value(aliases, inputs.n), list_value(elements, inputs.n)};
}

/* In place, so that the inputs keep their strides, their offsets and the memory that they share. */
static void restore_elements(Machine *machine, Spares spares)
{
    for (int i = 0; i < spares.inputs.n; i++) {
        if (spares.elements.items[i].kind != VALUE_TENSOR)
            continue;

        Value view = without_repeats(machine, spares.inputs.items[i]);

        machine_drop(machine, machine_call(machine, "aten::copy_", "", {"self", view},
                                           {"src", spares.elements.items[i]}));
        machine_drop(machine, view);
    }
    machine_drop(machine, spares.elements);
}

Value run_captured(Run *run, Spares spares)
{
    Context *cx = run->running->cx;
    const Gpus *gpus = run->gpus;
    Capture capture = {run, spares.inputs};
    GError *error = NULL;

    if (run->counts.reads > 0 || cx->n_data_symbols > 0)
        context_fail(cx, ERROR_INPUT,
                     "it has .item() calls or data-dependent sizes, which a CUDA graph cannot capture");
    restore_elements(run->machine, spares);
    gpus_require(cx, gpus, gpus->backend->begin_capture());
    trap_run(&cx->trap, record, &capture, &error);

    bool has_ended = gpus->backend->end_capture();

    if (error) {
        error->code = ERROR_INPUT;
        g_prefix_error(&error, "it cannot be captured as a CUDA graph: ");
        trap_raise_error(&cx->trap, error);
    }
    gpus_require(cx, gpus, has_ended && gpus->backend->replay());
    gpus_wait(cx, gpus);
    return capture.outputs;
}

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* On one GPU, it is the time between two events on the stream, so it includes any wait for the host. With
 * several, it is the host's, up to when all have finished. */
static double time_run(Run *run, Value inputs)
{
    Context *cx = run->running->cx;
    const Gpus *gpus = run->gpus;
    bool has_events = gpus && gpus->n == 1;
    double start = now(), seconds;

    if (has_events)
        gpu_check(cx, gpus->toolkit->start_timer(gpus->at[0].queue));
    if (gpus && run->options->cuda_graph)
        gpus_require(cx, gpus, gpus->backend->replay());
    else
        run_apart(run, inputs, run_again, NULL);
    if (has_events) {
        gpu_check(cx, gpus->toolkit->stop_timer(gpus->at[0].queue, &seconds));
        return seconds;
    }
    gpus_wait(cx, gpus);
    return now() - start;
}

static int compare_seconds(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

void time_runs(Run *run, Value inputs)
{
    run->seconds = g_new(double, run->options->repeat);
    for (int i = 0; i < run->options->repeat; i++) {
        run->counts = (Counts){0};
        run->seconds[i] = time_run(run, inputs);
    }
    qsort(run->seconds, (size_t)run->options->repeat, sizeof(double), compare_seconds);
}
