#include "backend/launch.h"

#include "ops/bind.h"
#include "ops/checks.h"
#include "ops/intrinsics.h"
#include "tensor/contents.h"

/* Reading numbers */

static bool same_number(Expr a, Expr b)
{
    return a == b ||
           (expr_type(a) == TYPE_FLOAT && expr_type(b) == TYPE_FLOAT && reals_alike(a->real, b->real));
}

int launch_read(Machine *machine, Value value, bool verifies)
{
    Context *cx = machine->cx;
    int n_reads = 0;

    for (int i = 0; value_has_items(value) && i < value.n; i++)
        n_reads += launch_read(machine, value.items[i], verifies);
    const Tensor *t = value.kind == VALUE_TENSOR ? tensor_current(cx, value.tensor) : NULL;
    if (!t || numel_of(t) != INT(1) || dtype_is_complex(t->dtype) || t->device.type == DEVICE_META)
        return n_reads;

    Expr known = tensor_peek(cx, t);
    known = known && expr_is_constant(known) ? known : NULL;
    if (known && !verifies)
        return 0;
    Expr real = machine_call(machine, "aten::item", "", {"self", tensor_value(t)}).number;
    if (known && !same_number(known, real))
        context_fail(cx, ERROR_MISMATCH, "a tensor was predicted to hold %E, but holds %E", known, real);
    tensor_learn(cx, t, real);
    return !known;
}

typedef struct {
    Machine *machine;
    const Node *node;
    const Value *values;
    bool verifies;
    int n_reads;
} Reading;

static void read_operand(Value operand, const Param *param, void *data)
{
    Reading *reading = data;

    if (operand.kind == VALUE_REF && node_reads(reading->node, param))
        reading->n_reads += launch_read(reading->machine, reading->values[operand.n], reading->verifies);
}

int launch_reads(Machine *machine, const Node *node, const Value *values, bool verifies)
{
    Reading reading = {.machine = machine, .node = node, .values = values, .verifies = verifies};

    node_visit_operands(node, read_operand, &reading);
    return reading.n_reads;
}

/* Calls. Most nodes are one call of the dispatcher as they stand. The others are run as their decompositions.
 */

/* Such an argument is left out, so that the call also fits an older libtorch that lacks the parameter. */
static bool is_default(const Param *param, Value arg)
{
    Value usual = param->default_value;

    return param->has_default && arg.kind == usual.kind &&
           (arg.kind == VALUE_NONE || (arg.kind == VALUE_NUMBER && arg.number == usual.number));
}

static void launch_call(Machine *machine, const Operator *op, guint32 given, const Value *args)
{
    const Schema *schema = &op->schema;
    NamedValue named[MAX_PARAMS];
    int n = 0;

    for (int i = 0; i < schema->n_params; i++)
        if (given >> i & 1 && !is_default(&schema->params[i], args[i]))
            named[n++] = (NamedValue){schema->params[i].name, args[i]};
    machine_launch(machine, schema->name, schema->overload, named, n);
}

/* The back ends do not infer the dtype and device of torch.tensor(), so they are told what the rule found. */
static void launch_literal(Machine *machine, Value data, const Tensor *predicted)
{
    const NamedValue named[] = {{"data", data},
                                {"dtype", dtype_value(predicted->dtype)},
                                {"device", {VALUE_DEVICE, .device = predicted->device}}};

    machine_launch(machine, "python::tensor", "", named, G_N_ELEMENTS(named));
}

static bool has_kernel(const Step *step)
{
    return !step->op->row || !(step->op->row->flags & NO_KERNEL);
}

/* Leaves the result pending. */
static void launch_step(Machine *machine, const Step *step, const Value *results)
{
    Value args[MAX_PARAMS];

    step_bind(machine->cx, step, results, args);
    if (step->op->intrinsic == INTRINSIC_TENSOR)
        launch_literal(machine, args[0], operator_apply(machine->cx, &(Call){step->op, args}).tensor);
    else
        launch_call(machine, step->op, step->given, args);
}

/* The result is held. */
static Value run_step(Machine *machine, const Step *step, const Value *results)
{
    Value args[MAX_PARAMS];

    if (has_kernel(step)) {
        launch_step(machine, step, results);
        return machine_take(machine, NONE);
    }
    step_bind(machine->cx, step, results, args);

    Value result = operator_apply(machine->cx, &(Call){step->op, args});

    machine_hold(machine, result);
    return result;
}

void launch_decomposition(Machine *machine, const Decomposition *decomposition)
{
    Value result = decomposition->result;
    bool ends_in_result = result.kind == VALUE_REF && result.n == decomposition->n_steps - 1 &&
                          has_kernel(&decomposition->steps[result.n]);
    int n_held = decomposition->n_steps - ends_in_result;
    Value *results = arena_new(&machine->cx->arena, Value, n_held);

    for (int i = 0; i < n_held; i++)
        results[i] = run_step(machine, &decomposition->steps[i], results);
    if (ends_in_result)
        launch_step(machine, &decomposition->steps[n_held], results);
    else
        machine_offer(machine, machine, operand_resolve(machine->cx, result, results));
    machine_drop(machine, list_value(results, n_held));
}

void launch_node(Machine *machine, const Node *node, const Value *args, Value predicted)
{
    if (node_has(node, EFFECT_COMMUNICATES))
        context_fail(machine->cx, ERROR_UNSUPPORTED,
                     "a collective needs the other ranks, so one process cannot run it");
    if (operator_decomposes(node->op)) {
        Decomposition decomposition = decompose_call(machine->cx, node->op, args);

        launch_decomposition(machine, &decomposition);
    } else if (node_is(node, INTRINSIC_TENSOR)) {
        launch_literal(machine, args[0], predicted.tensor);
    } else {
        launch_call(machine, node->op, node->given, args);
    }
}

static void forget_contents(Value value, const Param *param, void *cx)
{
    if (value.kind == VALUE_TENSOR)
        contents_forget(cx, value.tensor);
}

static void note_aliases(Value result, Value arg)
{
    for (int i = 0; result.kind == VALUE_LIST && i < result.n; i++)
        note_aliases(result.items[i], arg);
    if (result.kind == VALUE_TENSOR && arg.kind == VALUE_TENSOR)
        tensor_may_alias(result.tensor, arg.tensor);
}

/* The schema says what it writes to, and returns views of. */
Value launch_unruled(Machine *machine, const Node *node, const Value *values)
{
    Context *cx = machine->cx;
    const Schema *schema = &node->op->schema;
    Value args[MAX_PARAMS];

    if (node->fault)
        refuse(cx, "%s", node->fault);
    for (int i = 0; i < schema->n_params; i++)
        args[i] = bind_argument(cx, node->op, &schema->params[i], node->args[i], values);
    launch_node(machine, node, args, NONE);

    Value result = machine_take(machine, NONE);

    for (int i = 0; i < schema->n_params; i++) {
        if (schema->params[i].is_written)
            operand_visit(args[i], NULL, forget_contents, cx);
        if (schema->params[i].is_aliased)
            note_aliases(result, args[i]);
    }
    return result;
}

/* Higher-order operators */

void backend_set_modes(const BackendTable *backend, Modes modes)
{
    for (int type = DEVICE_CPU; type <= DEVICE_CUDA; type++)
        backend->set_autocast(type == DEVICE_CUDA, dtype_table[modes.autocast[type]].c10);
}

/* The back ends always have their fused attention kernels on. */
Value launch_mode_switch(Machine *machine, Propagation *propagation, const Node *node, const Value *args)
{
    Value result = control_apply(propagation, node, args);

    if (propagation->modes.attention_off >> ATTENTION_FLASH & 1)
        context_fail(machine->cx, ERROR_UNSUPPORTED,
                     "sdpa_kernel() without FLASH_ATTENTION can be propagated, but not run");
    backend_set_modes(machine->backend, propagation->modes);
    machine_hold(machine, result);
    return result;
}

GError *error_of_unrunnable(const Node *node)
{
    const char *function = intrinsic_function(node->op->schema.name);

    return g_error_new(SYMSHAPE_ERROR, ERROR_UNSUPPORTED, "%s can be propagated, but only Python can run it",
                       function ? function : node->op->stem);
}
