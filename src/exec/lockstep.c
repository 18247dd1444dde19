/* The executor proper. Each node is propagated at the real sizes and then launched, so every size that a rule
 * can work out is host arithmetic, every condition is checked before its kernel, and nothing has to be assumed.
 * A tensor is only read back where it stands for a number and its contents are not known. */
#include "exec/exec.h"
#include "ops/bind.h"
#include "ops/rules.h"

#include <math.h>

static bool same_number(Expr a, Expr b)
{
    return a == b || (expr_type(a) == TYPE_FLOAT && expr_type(b) == TYPE_FLOAT && !(a->real < b->real) &&
                      !(a->real > b->real) && isnan(a->real) == isnan(b->real));
}

/* Makes the contents of a tensor of one element known. */
static void fetch(Run *run, Value value)
{
    Context *cx = run->running->cx;

    for (int i = 0; value_has_items(value) && i < value.n; i++)
        fetch(run, value.items[i]);
    const Tensor *t = value.kind == VALUE_TENSOR ? tensor_current(cx, value.tensor) : NULL;
    if (!t || numel_of(t) != INT(1) || dtype_is_complex(t->dtype) || t->device.type == DEVICE_META)
        return;

    Expr known = tensor_peek(cx, t);
    known = known && expr_is_constant(known) ? known : NULL;
    if (known && !run->options->verify)
        return;
    Expr real = machine_call(run->machine, "aten::item", "", {"self", tensor_value(t)}).number;
    if (known && !same_number(known, real))
        context_fail(cx, ERROR_MISMATCH, "a tensor was predicted to hold %E, but holds %E", known, real);
    run->n_reads += !known;
    tensor_learn(cx, t, real);
}

static void fetch_operand(Value operand, const Param *param, void *data)
{
    Run *run = data;

    if (operand.kind == VALUE_REF && node_reads(run->running->cx->subject, param))
        fetch(run, run->running->current->values[operand.n]);
}

static bool predicate_holds(Run *run, Value predicate)
{
    fetch(run, predicate);
    return choose(run->running->cx, CONDITION_ASSUMED, control_predicate(run->running->cx, predicate));
}

/* The caller keeps its own hold on the inputs. */
static Value run_subgraph(Run *run, Value graph, Value inputs)
{
    machine_hold(run->machine, inputs);
    return run_graph(run, control_graph(run->running->cx, graph), inputs);
}

static void set_modes(Run *run, Modes modes)
{
    run->running->modes = modes;
    for (DeviceType type = DEVICE_CPU; type <= DEVICE_CUDA; type++)
        run->machine->backend->set_autocast(type == DEVICE_CUDA, dtype_table[modes.autocast[type]].c10);
}

static Value run_loop(Run *run, const Value *args)
{
    Value carried = args[2];

    machine_hold(run->machine, carried);
    for (;;) {
        Value inputs = list_concat(&run->running->cx->arena, carried, args[3]),
              test = run_subgraph(run, args[0], inputs);
        bool continues = predicate_holds(run, test.n == 1 ? test.items[0] : test);
        machine_drop(run->machine, test);
        if (!continues)
            return carried;
        Value next = run_subgraph(run, args[1], inputs);
        machine_drop(run->machine, carried);
        carried = next;
    }
}

/* The result is held. */
static Value run_control(Run *run, const Node *node, const Value *args)
{
    int last = node->op->schema.n_params - 1;
    Control control = control_of(node->op);
    Modes outside = run->running->modes;

    if (control == CONTROL_WHILE_LOOP)
        return run_loop(run, args);
    if (control == CONTROL_SWITCH) {
        Value saved = control_apply(run->running, node, args);

        set_modes(run, run->running->modes);
        return saved;
    }
    Value body = control == CONTROL_COND ? args[predicate_holds(run, args[0]) ? 1 : 2] : args[last - 1];
    set_modes(run, control_modes(run->running->cx, outside, args));
    Value outputs = run_subgraph(run, body, args[last]);
    set_modes(run, outside);
    return control_result(body.graph, outputs);
}

static bool needs_kernel(const Run *run, const Node *node, Value predicted)
{
    if (node->op->row->flags & NO_KERNEL)
        return run->options->verify && predicted.kind == VALUE_NUMBER &&
               g_str_has_prefix(node->op->schema.name, "aten::");
    return predicted.kind != VALUE_NUMBER || !expr_is_constant(predicted.number);
}

/* An argument that the call has turned into another tensor, as t_() does, lives on as that tensor. */
static void follow_successors(Run *run, const Node *node, const Value *args, Value result)
{
    for (int i = 0, written = 0; i < node->op->schema.n_params; i++) {
        if (!(node->op->written_params >> i & 1))
            continue;
        Value now = result.kind == VALUE_LIST && written < result.n ? result.items[written++] : result;
        if (args[i].kind == VALUE_TENSOR && now.kind == VALUE_TENSOR &&
            (args[i].tensor->successor || node->op->base) && now.tensor != args[i].tensor) {
            tensor_become(args[i].tensor, now.tensor);
            machine_hold(run->machine, now);
        }
    }
}

static Value run_node(Run *run, const Node *node)
{
    Value args[MAX_PARAMS];

    run->running->cx->subject = node;
    node_visit_operands(node, fetch_operand, run);
    node_bind(run->running, node, args);
    if (node->op->form == FORM_HIGHER_ORDER)
        return run_control(run, node, args);

    Value result = node_apply(run->running, node, args);
    if (needs_kernel(run, node, result)) {
        launch_node(run->machine, node, args, result);
        run->n_launches += !(node->op->row->flags & NO_KERNEL);
        if (run->options->verify)
            verify_prediction(run, node, args, result);
        result = machine_adopt(run->machine, result);
        follow_successors(run, node, args, result);
    }
    machine_hold(run->machine, result);
    return result;
}

typedef struct {
    Run *run;
    const Frame *frame;
    int *last_uses;
} Lifetimes;

static void drop_if_last(Value operand, const Param *param, void *data)
{
    Lifetimes *lifetimes = data;

    if (operand.kind == VALUE_REF && lifetimes->last_uses[operand.n] == lifetimes->frame->n_done) {
        lifetimes->last_uses[operand.n] = -1;
        machine_drop(lifetimes->run->machine, lifetimes->frame->values[operand.n]);
    }
}

Value run_graph(Run *run, const Graph *graph, Value inputs)
{
    Propagation *running = run->running;
    Frame *frame = frame_enter(running, graph, inputs);
    Lifetimes lifetimes = {run, frame, graph_last_uses(graph, &running->cx->arena)};

    for (; frame->n_done < graph->n_nodes; frame->n_done++) {
        const Node *node = &graph->nodes[frame->n_done];
        if (node->op)
            frame->values[frame->n_done] = run_node(run, node);
        if (run->options->verify && frame == running->top)
            verify_formulas(run, frame->n_done, frame->values[frame->n_done]);
        node_visit_operands(node, drop_if_last, &lifetimes);
        drop_if_last(ref_operand(frame->n_done), NULL, &lifetimes);
    }
    Value outputs = frame_leave(running);
    machine_hold(run->machine, outputs);
    operand_visit(graph->outputs, NULL, drop_if_last, &lifetimes);
    return outputs;
}
