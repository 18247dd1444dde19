/* Runs with the planned executor: the first, those that are timed, and one that is captured as a CUDA graph. */
#include "reference/exec.h"

#include "tensor/contents.h"
#include "transform/functionalize.h"

#include <stdlib.h>
#include <time.h>

/* A constant that has been given other elements than it declares has no formula. */
static void start_executor(Run *run, Value inputs)
{
    bool *is_fixed = arena_new(&run->running->cx->arena, bool, inputs.n);

    if ((run->executor = run->options->executor))
        return;
    for (int i = 0; i < inputs.n; i++)
        is_fixed[i] = inputs.items[i].kind == VALUE_TENSOR && has_formula(inputs.items[i].tensor);
    run->executor = executor_new(
        run->program,
        &(ExecutorOptions){.backend = run->machine->backend, .is_fixed = is_fixed, .gpus = run->gpus});
}

/* Leaves the outputs in run->outcome. */
static void execute(Run *run, Real inputs)
{
    outcome_clear(run->machine->backend, &run->outcome);
    run->outcome = executor_run(run->executor, inputs);
    run->counts = run->outcome.counts;
    if (run->outcome.failed)
        trap_raise_error(&run->running->cx->trap, g_error_copy(run->outcome.failed->error));
}

Value run_planned(Run *run, Value inputs)
{
    start_executor(run, inputs);
    execute(run, machine_lend(run->machine, inputs));
    return machine_receive(run->machine, run->outcome.outputs);
}

/* On aliases of the inputs, since it may change their layouts. */
static void run_again(Run *run, Value inputs)
{
    if (!run->executor)
        start_executor(run, inputs);
    machine_offer(run->machine, run->machine, inputs);
    execute(run, run->machine->pending);
}

typedef struct {
    Run *run;
    Value inputs, outputs;
} Capture;

static void record(void *data)
{
    Capture *capture = data;

    run_again(capture->run, capture->inputs);
    capture->outputs = machine_receive(capture->run->machine, capture->run->outcome.outputs);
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

    if (run->counts.reads > 0 || run->counts.has_data_sizes || cx->n_data_symbols > 0)
        context_fail(cx, ERROR_INPUT,
                     "it has .item() calls or data-dependent sizes, which a CUDA graph cannot capture");
    restore_elements(run->machine, spares);
    gpus_require(cx, gpus, gpus->backend->begin_capture());
    trap_run(&cx->trap, record, &capture, &error);

    bool has_ended = gpus->backend->end_capture();

    if (error) {
        outcome_clear(gpus->backend, &run->outcome);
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
        run_again(run, inputs);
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
    for (int i = 0; i < run->options->repeat; i++)
        run->seconds[i] = time_run(run, inputs);
    qsort(run->seconds, (size_t)run->options->repeat, sizeof(double), compare_seconds);
}
