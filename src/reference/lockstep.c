/* The reference executor. Each node is propagated at the real sizes and then launched, so every size that a
 * rule can work out is host arithmetic, every condition is checked before its kernel, and nothing has to be
 * assumed. A tensor is only read back where it stands for a number and its contents are not known. */
#include "ops/bind.h"
#include "ops/call.h"
#include "ops/checks.h"
#include "reference/exec.h"

/* A loop moves to a new context whenever its iterations have taken this much of one. */
enum { LOOP_BYTES = 1 << 20 };

static bool predicate_holds(Run *run, Value predicate)
{
    run->counts.reads += launch_read(run->machine, predicate, run->options->verify);
    return choose(run->running->cx, CONDITION_ASSUMED, control_predicate(run->running->cx, predicate));
}

/* The caller keeps its own hold on the inputs. */
static Value run_subgraph(Run *run, Value graph, Value inputs)
{
    machine_hold(run->machine, inputs);
    return run_graph(run, control_graph(run->running->cx, graph), inputs);
}

void run_set_modes(Run *run, Modes modes)
{
    run->running->modes = modes;
    backend_set_modes(run->machine->backend, modes);
}

typedef struct {
    Value test, body;
    bool has_ended;
} Loop;

/* Takes over the hold on `carried`, and gives what is carried when the loop ends or has used its share. */
static Value iterate(Run *run, Loop *loop, Value carried, Value additional)
{
    Arena *arena = &run->running->cx->arena;
    size_t limit = arena->reserved - arena->left + LOOP_BYTES;

    while (arena->reserved - arena->left < limit) {
        Value inputs = list_concat(arena, carried, additional), test = run_subgraph(run, loop->test, inputs);

        loop->has_ended = !predicate_holds(run, test.n == 1 ? test.items[0] : test);
        machine_drop(run->machine, test);
        if (loop->has_ended)
            break;

        Value next = run_subgraph(run, loop->body, inputs);

        machine_drop(run->machine, carried);
        carried = next;
    }
    return carried;
}

static Value iterate_apart(Run *run, void *loop)
{
    Value both = machine_take(run->machine, NONE);

    return iterate(run, loop, both.items[0], both.items[1]);
}

static Value run_loop(Run *run, const Value *args)
{
    Loop loop = {args[0], args[1]};

    machine_hold(run->machine, args[2]);

    Value carried = iterate(run, &loop, args[2], args[3]);

    while (!loop.has_ended) {
        Value next = run_apart(run, list_value((Value[]){carried, args[3]}, 2), iterate_apart, &loop);

        machine_drop(run->machine, carried);
        carried = next;
    }
    return carried;
}

static Value run_region(Run *run, const Node *node, const Value *args)
{
    int last = node->op->schema.n_params - 1;
    Modes outside = run->running->modes;
    Value body = node_is(node, INTRINSIC_COND) ? args[predicate_holds(run, args[0]) ? 1 : 2] : args[last - 1];

    run_set_modes(run, control_modes(run->running->cx, outside, args));

    Value outputs = run_subgraph(run, body, args[last]);

    run_set_modes(run, outside);
    return control_result(body.graph, outputs);
}

static Value run_autograd_function(Run *run, const Value *args)
{
    Context *cx = run->running->cx;
    Value outputs = run_subgraph(run, args[0], autograd_function_inputs(cx, args));
    Value result = autograd_function_result(cx, outputs);

    machine_drop(run->machine, outputs.items[1]);
    return result;
}

/* The result is held. */
static Value run_control(Run *run, const Node *node, const Value *args)
{
    switch (node->op->intrinsic) {
    case INTRINSIC_COND:
    case INTRINSIC_REGION: return run_region(run, node, args);
    case INTRINSIC_WHILE_LOOP: return run_loop(run, args);
    case INTRINSIC_AUTOGRAD_FUNCTION: return run_autograd_function(run, args);
    case INTRINSIC_SCAN:
    case INTRINSIC_MAP: return run_scan(run, node, args);
    case INTRINSIC_SWITCH_AUTOCAST:
    case INTRINSIC_SWITCH_ATTENTION:
    case INTRINSIC_BOOKKEEPING: return launch_mode_switch(run->machine, run->running, node, args);
    default: trap_raise_error(&run->running->cx->trap, error_of_unrunnable(node));
    }
}

static bool needs_kernel(const Run *run, const Node *node, Value predicted)
{
    if (node->op->row->flags & NO_KERNEL)
        return run->options->verify && predicted.kind == VALUE_NUMBER && node->op->space == NAMESPACE_ATEN;
    return run->options->verify || predicted.kind != VALUE_NUMBER || !expr_is_constant(predicted.number);
}

/* An argument that the call has turned into another tensor, as t_() does, lives on as that tensor. */
static void follow_successors(Run *run, const Node *node, const Value *args, Value result)
{
    for (int i = 0, written = 0; i < node->op->schema.n_params; i++) {
        if (!(node->op->written_params >> i & 1) ||
            (node->op->form == FORM_OUT && !param_is_out(&node->op->schema.params[i])))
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
    run->counts.reads += launch_reads(run->machine, node, run->running->current->values, run->options->verify);
    if (G_UNLIKELY(operator_is_custom(node->op))) {
        run->counts.launches++;
        run->counts.unruled++;
        return launch_unruled(run->machine, node, run->running->current->values);
    }
    node_bind(run->running, node, args);
    if (node->op->form == FORM_HIGHER_ORDER)
        return run_control(run, node, args);
    if (G_UNLIKELY(run->options->watch))
        run->options->watch(run, node, args, run->options->watch_data);

    /* One decomposition serves the rules and the kernels. A second would read t[t[0]] = 1's index after the
     * write. */
    Context *cx = run->running->cx;
    bool is_decomposed = node->op->row->flags & IS_DECOMPOSED;
    Decomposition decomposition = is_decomposed ? decompose_call(cx, node->op, args) : (Decomposition){0};
    Value result = is_decomposed ? decomposition_apply(cx, &decomposition, run->running->modes)
                                 : node_apply(run->running, node, args);

    if (needs_kernel(run, node, result)) {
        gpus_push_range(run->gpus, node->name);
        if (is_decomposed)
            launch_decomposition(run->machine, &decomposition);
        else
            launch_node(run->machine, node, args, result);
        gpus_pop_range(run->gpus);
        run->counts.launches += !(node->op->row->flags & NO_KERNEL);
        if (run->options->verify)
            verify_prediction(run, node, args, result);
        result = machine_adopt(run->machine, result);
        follow_successors(run, node, args, result);
    }
    machine_hold(run->machine, result);
    return result;
}

static void drop_if_last(Value operand, const Param *param, void *data)
{
    Walk *walk = data;

    if (operand.kind == VALUE_REF && walk->last_uses[operand.n] == walk->frame->n_done) {
        walk->last_uses[operand.n] = -1;
        machine_drop(walk->run->machine, walk->frame->values[operand.n]);
    }
}

Walk walk_start(Run *run, const Graph *graph, Value inputs)
{
    return (Walk){.run = run,
                  .frame = frame_enter(run->running, graph, inputs),
                  .last_uses = graph_last_uses(graph, &run->running->cx->arena)};
}

Value walk_compute(Walk *walk)
{
    Run *run = walk->run;
    Frame *frame = walk->frame;
    const Node *node = &frame->graph->nodes[frame->n_done];

    if (node->op)
        frame->values[frame->n_done] = run_node(run, node);
    if (run->options->verify && frame->graph == run->program->graph)
        verify_formulas(run, frame->n_done, frame->values[frame->n_done]);
    return frame->values[frame->n_done];
}

void walk_advance(Walk *walk)
{
    node_visit_operands(&walk->frame->graph->nodes[walk->frame->n_done], drop_if_last, walk);
    drop_if_last(ref_operand(walk->frame->n_done), NULL, walk);
    walk->frame->n_done++;
}

Value walk_finish(Walk *walk)
{
    Value outputs = frame_leave(walk->run->running);

    machine_hold(walk->run->machine, outputs);
    operand_visit(walk->frame->graph->outputs, NULL, drop_if_last, walk);
    return outputs;
}

Value run_graph(Run *run, const Graph *graph, Value inputs)
{
    Walk walk = walk_start(run, graph, inputs);

    for (; walk.frame->n_done < graph->n_nodes; walk_advance(&walk))
        walk_compute(&walk);
    return walk_finish(&walk);
}
