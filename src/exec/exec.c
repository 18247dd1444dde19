#include "exec/exec.h"

#include "formats/safetensors.h"
#include "ops/bind.h"
#include "ops/rules.h"

/* After a guess about data, an error says nothing of what the real data will do. */
static bool is_certain_to_fail(const Propagation *propagation)
{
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
    StoredTensor stored = {name, t->dtype, t->rank, .data = machine_bytes(machine, t),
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
    Context *cx = run->running->cx;

    run->machine->backend->seed(run->options->seed);
    Value inputs = feed_inputs(run);
    run->checked = propagate(run->program, &run->bound);
    if (is_certain_to_fail(run->checked)) {
        run->failed = run->checked;
        return;
    }
    cx->subject = NULL;
    run->outputs = run_graph(run, run->program->graph, inputs);
    if (run->options->verify)
        verify_conditions(run);
    if (run->options->outputs)
        save_outputs(run);
}

Run *run_program(const Program *program, const RunOptions *options, GError **error)
{
    g_autoptr(Run) run = g_new0(Run, 1);

    run->program = program;
    run->options = options;
    run->formulas = propagate(program, &(Options){.dynamic = options->sizes.dynamic});
    /* Other errors may come from an example size, and those that stand are found again at the real sizes. */
    if (!run->formulas->top) {
        run->failed = run->formulas;
        return g_steal_pointer(&run);
    }
    run->formulas_apply = !run->formulas->error;
    run->bindings = g_new0(Number, run->formulas->cx->symbols->len + 1);
    run->running = propagation_new(program);
    run->machine = machine_new(run->running->cx, error);
    if (!run->machine)
        return NULL;
    if (!trap_run(&run->running->cx->trap, run_steps, run, &run->running->error))
        run->failed = run->running;
    return g_steal_pointer(&run);
}

void run_free(Run *run)
{
    g_clear_pointer(&run->machine, machine_free);
    g_clear_pointer(&run->running, propagation_free);
    g_clear_pointer(&run->checked, propagation_free);
    propagation_free(run->formulas);
    g_free(run->bindings);
    g_free(run);
}
