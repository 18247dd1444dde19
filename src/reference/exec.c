#include "reference/exec.h"

#include "formats/tensors/safetensors.h"
#include "ops/bind.h"
#include "ops/call.h"

/* After a guess about data, an error says nothing of what the real data will do. */
static bool is_certain_to_fail(const Propagation *propagation)
{
    const Node *node = propagation->cx->subject;

    if (node && node->op && operator_is_custom(node->op))
        return false;
    for (guint i = 0; i < propagation->cx->conditions->len; i++)
        if (context_condition(propagation->cx, i)->kind != CONDITION_REQUIRED)
            return false;
    return propagation->error;
}

typedef struct {
    Run *run;
    StoredTensor *tensors;
    int n;
} Saving;

static void store(Saving *saving, const char *name, Value value)
{
    Machine *machine = saving->run->machine;

    for (int i = 0; value_is_list(value) && i < value.n; i++)
        store(saving, arena_printf(&machine->scratch, "%s.%d", name, i), value_item(value, i));
    if (value.kind == VALUE_NUMBER)
        value = machine_call(machine, "aten::scalar_tensor", "", {"s", value},
                             {"dtype", dtype_value(scalar_dtype(value))});
    for (int i = 0; i < saving->n && value.kind == VALUE_TENSOR; i++)
        if (strcmp(saving->tensors[i].name, name) == 0)
            return;
    if (value.kind != VALUE_TENSOR)
        return;

    const Tensor *t = value.tensor;
    StoredTensor stored = {.name = name,
                           .dtype = t->dtype,
                           .rank = t->rank,
                           .data = machine_bytes(machine, t, t->dtype, &value),
                           .size = (size_t)expr_value(numel_of(t)) * (size_t)dtype_bytes(t->dtype)};
    for (int d = 0; d < t->rank; d++)
        stored.sizes[d] = expr_value(t->sizes[d]);
    /* The array is full whenever its length is 0 or a power of two. */
    if ((saving->n & (saving->n - 1)) == 0) {
        StoredTensor *grown = arena_new(&machine->scratch, StoredTensor, MAX(2 * saving->n, 1));
        saving->tensors = saving->n ? memcpy(grown, saving->tensors, sizeof stored * (size_t)saving->n) : grown;
    }
    saving->tensors[saving->n++] = stored;
}

/* An output that is no named value is called after its place. */
static void store_outputs(Saving *saving, Value operand, Value value, const char *place)
{
    const Graph *graph = saving->run->program->graph;

    for (int i = 0; operand.kind == VALUE_LIST && i < operand.n; i++)
        store_outputs(saving, operand.items[i], value.items[i],
                      arena_printf(&saving->run->machine->scratch, "%s.%d", place, i));
    if (operand.kind != VALUE_LIST)
        store(saving, operand.kind == VALUE_REF ? graph->nodes[operand.n].name : place, value);
}

static void save_outputs(Run *run)
{
    Saving saving = {run};
    GError *error = NULL;

    store_outputs(&saving, run->program->graph->outputs, run->outputs, "output");
    if (!safetensors_write(run->options->outputs, saving.tensors, saving.n, &error))
        trap_raise_error(&run->running->cx->trap, error);
}

static void run_steps(void *data)
{
    Run *run = data;
    const RunOptions *options = run->options;
    Context *cx = run->running->cx;
    Value inputs = feed_inputs(run);

    run->checked = options->watch ? NULL : propagate(run->program, &run->bound);
    if (run->checked && is_certain_to_fail(run->checked)) {
        run->failed = run->checked;
        return;
    }
    cx->subject = NULL;

    Spares spares = options->cuda_graph || options->repeat ? spare_inputs(run, inputs) : (Spares){0};

    if (options->compare)
        run->outputs = run_compared(run, inputs);
    else if (options->verify || options->is_reference)
        run->outputs = run_graph(run, run->program->graph, inputs);
    else
        run->outputs = run_planned(run, inputs);
    gpus_wait(cx, run->gpus);
    if (options->verify)
        verify_conditions(run);

    Counts first = run->counts;

    if (options->cuda_graph) {
        machine_drop(run->machine, run->outputs);
        run->outputs = run_captured(run, spares);
    }
    if (options->outputs)
        save_outputs(run);
    if (options->repeat)
        time_runs(run, spares.inputs);
    run->counts = first;
}

static bool find_devices(Run *run, const BackendTable *backend, GError **error)
{
    const RunOptions *options = run->options;
    g_autoptr(GArray) gpus = program_gpus(run->program);

    for (int i = 0; i < run->program->graph->n_inputs; i++)
        if (run->program->graph->nodes[run->program->graph->inputs[i]].input->device.type == DEVICE_META)
            return error_set(error, ERROR_INPUT,
                             "%s: it was traced on the meta device, which holds no data; --device cpu runs it "
                             "with random weights",
                             run->program->path);
    if (gpus->len == 0)
        return !options->cuda_graph ||
               error_set(error, ERROR_INPUT, "%s: it does not use a GPU, so --cuda-graph needs --device cuda",
                         run->program->path);
    if (options->cuda_graph && gpus->len > 1)
        return error_set(error, ERROR_INPUT,
                         "%s: it uses %u GPUs, and a CUDA graph is for one; --device cuda moves it there",
                         run->program->path, gpus->len);
    if (options->cuda_graph && !backend->begin_capture)
        return error_set(error, ERROR_INPUT,
                         "this back end was built without CUDA's headers, and so cannot capture a CUDA graph");
    run->gpus =
        gpus_open(backend, (int *)gpus->data, (int)gpus->len, options->cuda_graph || options->repeat, error);
    return run->gpus;
}

static Run *run_new(const Program *program, const RunOptions *options, const Device *device,
                    const BackendTable *backend)
{
    Run *run = g_new0(Run, 1);

    run->placed = device ? program_placed(program, *device) : NULL;
    run->program = device ? run->placed : program;
    run->options = options;
    run->formulas = options->formulas && !device
                        ? options->formulas
                        : propagate(run->program, &(Options){.dynamic = options->sizes.dynamic});
    /* Other errors may come from an example size, and those that stand are found again at the real sizes. */
    run->failed = run->formulas->top ? NULL : run->formulas;
    run->formulas_apply = !run->formulas->error;
    run->bindings = g_new0(Number, run->formulas->cx->symbols->len + 1);
    run->running = propagation_new(run->program);
    run->machine = machine_new(run->running->cx, backend);
    return run;
}

Run *run_program(const Program *program, const RunOptions *options, GError **error)
{
    const BackendTable *backend = options->backend ? options->backend : backend_load(error);
    Run *run = backend ? run_new(program, options, options->device, backend) : NULL;

    if (!run || run->failed)
        return run;
    if (!find_devices(run, backend, error)) {
        run_free(run);
        return NULL;
    }
    run->reference = options->compare ? run_new(program, options, &CPU, backend) : NULL;
    if (!trap_run(&run->running->cx->trap, run_steps, run, &run->running->error))
        run->failed = run->outcome.failed ? run->outcome.failed : run->running;
    return run;
}

static void take_weights(void *data)
{
    Run *run = data;

    run->outcome.outputs = real_copy(run->machine->backend, machine_lend(run->machine, feed_weights(run)));
}

bool weights_load(const Program *program, const BackendTable *backend, Real *weights, GError **error)
{
    const RunOptions options = {0};
    g_autoptr(Run) run = run_new(program, &options, NULL, backend);
    bool has_loaded = trap_run(&run->running->cx->trap, take_weights, run, error);

    *weights = run->outcome.outputs;
    run->outcome.outputs = (Real){REAL_NONE};
    return has_loaded;
}

void run_free(Run *run)
{
    run_set_modes(run, (Modes){0});
    g_clear_pointer(&run->reference, run_free);
    outcome_clear(run->machine->backend, &run->outcome);
    if (run->executor && run->executor != run->options->executor)
        executor_free(run->executor);
    g_clear_pointer(&run->machine, machine_free);
    g_clear_pointer(&run->gpus, gpus_close);
    g_clear_pointer(&run->running, propagation_free);
    g_clear_pointer(&run->checked, propagation_free);
    if (run->formulas != run->options->formulas)
        propagation_free(run->formulas);
    g_clear_pointer(&run->placed, draft_free);
    g_free(run->bindings);
    g_free(run->seconds);
    g_free(run);
}
