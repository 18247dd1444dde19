/* Running a stretch without a plan. Each node is propagated at the real sizes, which gives the numbers that the
 * host computes and tells whether the node is regular, and is then launched. A stretch has a context of its
 * own, and knows nothing of the elements of the tensors that it starts with. */
#include "ops/bind.h"
#include "runtime/execution.h"
#include "runtime/shortcuts.h"
#include "tensor/contents.h"

/* Packing a buffer takes quadratic time. */
enum { MAX_LAUNCHES = 4096 };

typedef struct {
    Pass *pass;
    Propagation *propagation;
    Context *cx;
    Machine *machine;
    Plan *plan; /* NULL for a node that is run singly */
    int start;
    bool is_before_irregular, has_met_refusal;

    /* The current node. */
    const Node *node;
    Value args[MAX_PARAMS];
    Decomposition decomposition;
    Value predicted;
} Stretch;

/* From and to the slots */

static void load_operand(Value operand, const Param *param, void *data)
{
    Stretch *stretch = data;
    Pass *pass = stretch->pass;
    const Executor *executor = pass->execution->executor;

    if (operand.kind != VALUE_REF || pass->serials[operand.n] == pass->n_stretches)
        return;

    Real real = pass->slots[operand.n];
    bool is_fixed = real.kind == REAL_TENSOR && pass->graph == executor->program->graph &&
                    executor->is_fixed[operand.n] && !pass->execution->has_changed_layouts;
    const Input *input = pass->graph->nodes[operand.n].input;

    if (stretch->plan)
        plan_add_to_key(stretch->plan, operand.n, real, is_fixed);
    pass->values[operand.n] = machine_receive(stretch->machine, real);
    pass->serials[operand.n] = pass->n_stretches;
    if (is_fixed && input->elements && !executor->writes)
        give_declared_elements(stretch->cx, pass->values[operand.n].tensor, input);
}

static void drop_if_last(Value operand, const Param *param, void *data)
{
    Stretch *stretch = data;
    Pass *pass = stretch->pass;

    if (operand.kind != VALUE_REF || pass->last_uses[operand.n] != pass->next ||
        pass->serials[operand.n] != pass->n_stretches)
        return;
    pass->serials[operand.n] = 0;
    machine_drop(stretch->machine, pass->values[operand.n]);
    pass_release(pass, operand.n, pass->next + 1);
}

static void store_results(Stretch *stretch)
{
    Pass *pass = stretch->pass;

    for (int i = stretch->start; i < pass->next; i++) {
        bool may_explain = pass->values[i].kind == VALUE_NUMBER && pass->next < pass->graph->n_nodes;

        if (!pass->graph->nodes[i].op || (pass->last_uses[i] < pass->next && !may_explain))
            continue;

        Real result = machine_lend(stretch->machine, pass->values[i]);

        pass->slots[i] = real_copy(stretch->machine->backend, result);
        if (stretch->plan)
            plan_add_result(stretch->plan, i, result);
    }
}

/* One node */

static bool has_kernel(const Node *node)
{
    return !node->op->row || !(node->op->row->flags & NO_KERNEL);
}

static void predict(void *data)
{
    Stretch *stretch = data;
    const Node *node = stretch->node;

    node_bind(stretch->propagation, node, stretch->args);
    if (!(node->op->row->flags & IS_DECOMPOSED)) {
        stretch->predicted = node_apply(stretch->propagation, node, stretch->args);
        return;
    }
    /* One decomposition serves the rules and the kernels, since it may read what the call then writes to. */
    stretch->decomposition = decompose_call(stretch->cx, node->op, stretch->args);
    stretch->predicted = decomposition_apply(stretch->cx, &stretch->decomposition, stretch->propagation->modes);
}

static void note_successor(Value arg, const Param *param, void *has_one)
{
    *(bool *)has_one |= arg.kind == VALUE_TENSOR && arg.tensor->successor;
}

static bool changes_layouts(const Stretch *stretch)
{
    const Operator *op = stretch->node->op;
    bool does = op->form == FORM_IN_PLACE_VIEW;

    for (guint32 rest = op->written_params; rest; rest &= rest - 1)
        operand_visit(stretch->args[__builtin_ctz(rest)], NULL, note_successor, &does);
    return does;
}

static void note_number(Value value, const Param *param, void *has_one)
{
    *(bool *)has_one |= value.kind == VALUE_NUMBER || value.kind == VALUE_COMPLEX || value.kind == VALUE_INTS;
}

/* What .item() gives of known elements needs no kernel either. */
static bool needs_launch(const Stretch *stretch)
{
    Value predicted = stretch->predicted;

    return has_kernel(stretch->node) && !(node_has(stretch->node, EFFECT_READS_DATA) &&
                                          predicted.kind == VALUE_NUMBER && expr_is_constant(predicted.number));
}

/* Two of the tensors that a stretch starts with may share their memory, unknown to its context. */
static void forget_if_from_outside(Value arg, const Param *param, void *cx)
{
    if (arg.kind == VALUE_TENSOR && (arg.tensor->storage->is_input || arg.tensor->storage->twin))
        contents_forget(cx, arg.tensor);
}

static void count_launch(Stretch *stretch)
{
    stretch->pass->execution->outcome.counts.launches++;
    if (stretch->plan)
        stretch->plan->n_launching_nodes++;
}

/* For a node that has been predicted. The result is held. */
static Value complete(Stretch *stretch)
{
    const Node *node = stretch->node;
    const Gpus *gpus = stretch->pass->execution->executor->options.gpus;
    const DType *autocast = stretch->propagation->modes.autocast;

    if (!needs_launch(stretch)) {
        machine_hold(stretch->machine, stretch->predicted);
        return stretch->predicted;
    }

    Decomposition shortcut = stretch->plan && !autocast[DEVICE_CPU]
                                 ? shortcut_of(stretch->cx, node->op, stretch->args, stretch->predicted)
                                 : (Decomposition){0};

    if (stretch->plan) {
        stretch->plan->node = node;
        stretch->plan->is_in_shortcut = shortcut.n_steps > 0;
    }
    gpus_push_range(gpus, node->name);
    if (shortcut.n_steps > 0 || node->op->row->flags & IS_DECOMPOSED)
        launch_decomposition(stretch->machine, shortcut.n_steps > 0 ? &shortcut : &stretch->decomposition);
    else
        launch_node(stretch->machine, node, stretch->args, stretch->predicted);
    gpus_pop_range(gpus);
    count_launch(stretch);
    for (guint32 rest = node->op->written_params; rest; rest &= rest - 1)
        operand_visit(stretch->args[__builtin_ctz(rest)], NULL, forget_if_from_outside, stretch->cx);
    return machine_take(stretch->machine, stretch->predicted);
}

/* Makes the next node that is no input the current one. False at the end of the graph, and before a subgraph.
 */
static bool find_node(Stretch *stretch)
{
    Pass *pass = stretch->pass;

    while (pass->next < pass->graph->n_nodes && !pass->graph->nodes[pass->next].op)
        pass->next++;
    if (pass->next == pass->graph->n_nodes)
        return false;
    stretch->cx->subject = stretch->node = &pass->graph->nodes[pass->next];
    return !node_calls_graphs(stretch->node);
}

static void advance(Stretch *stretch, Value held)
{
    Pass *pass = stretch->pass;

    pass->values[pass->next] = held;
    pass->serials[pass->next] = pass->n_stretches;
    node_visit_operands(stretch->node, drop_if_last, stretch);
    drop_if_last(ref_operand(pass->next), NULL, stretch);
    pass->next++;
}

/* Regular nodes */

/* Predicts it, if that can be done without knowing any element or offset. */
static bool is_regular(Stretch *stretch)
{
    const Node *node = stretch->node;
    bool gives_numbers = false;

    if (!node->op->row || node_is_unruled(node) || node->op->row->flags & GIVES_OFFSET)
        return false;
    node_visit_operands(node, load_operand, stretch);
    if (!trap_run(&stretch->cx->trap, predict, stretch, NULL)) {
        stretch->has_met_refusal = true;
        return false;
    }
    operand_visit(stretch->predicted, NULL, note_number, &gives_numbers);
    return stretch->cx->symbols->len == 0 && !changes_layouts(stretch) &&
           !(gives_numbers && needs_launch(stretch));
}

static void run_regular_nodes(void *data)
{
    Stretch *stretch = data;
    Plan *plan = stretch->plan;

    while (plan->launches->len < MAX_LAUNCHES && find_node(stretch)) {
        guint n_in_key = plan->key->len;

        if (!is_regular(stretch)) {
            g_array_set_size(plan->key, n_in_key);
            stretch->is_before_irregular = true;
            break;
        }
        advance(stretch, complete(stretch));
    }
    store_results(stretch);
}

/* Irregular nodes */

static Value run_unruled(Stretch *stretch)
{
    Execution *execution = stretch->pass->execution;

    count_launch(stretch);
    execution->outcome.counts.unruled++;
    execution->has_changed_layouts |= stretch->node->op->written_params != 0;
    return launch_unruled(stretch->machine, stretch->node, stretch->pass->values);
}

static Value run_any_node(Stretch *stretch)
{
    Execution *execution = stretch->pass->execution;
    const Node *node = stretch->node;
    GError *refusal = NULL;

    node_visit_operands(node, load_operand, stretch);
    execution->outcome.counts.reads += launch_reads(stretch->machine, node, stretch->pass->values, false);
    if (node_is_unruled(node))
        return run_unruled(stretch);
    if (node->op->form == FORM_HIGHER_ORDER) {
        if (!node_switches_mode(node))
            trap_raise_error(&stretch->cx->trap, error_of_unrunnable(node));
        node_bind(stretch->propagation, node, stretch->args);
        return launch_mode_switch(stretch->machine, stretch->propagation, node, stretch->args);
    }
    if (trap_run(&stretch->cx->trap, predict, stretch, &refusal)) {
        execution->has_changed_layouts |= changes_layouts(stretch);
        execution->outcome.counts.has_data_sizes |= stretch->cx->n_data_symbols > 0;
        return complete(stretch);
    }
    if (!execution->executor->options.asks_kernels || !has_kernel(node) || node_is(node, INTRINSIC_TENSOR))
        trap_raise_error(&stretch->cx->trap, refusal);
    g_error_free(refusal);
    return run_unruled(stretch);
}

/* With the arithmetic after it done here, a number that only decides a guard is in no plan's key. */
static void run_irregular_node(void *data)
{
    Stretch *stretch = data;

    find_node(stretch);
    do
        advance(stretch, run_any_node(stretch));
    while (!stretch->node->op->written_params && find_node(stretch) && !has_kernel(stretch->node));
    store_results(stretch);
}

/* Whole stretches */

/* Gives the frame values of its own: the failed node's operands, and all numbers so far. */
static void keep_for_message(Stretch *stretch)
{
    const Pass *pass = stretch->pass;
    Frame *frame = stretch->propagation->current;

    frame->n_done = pass->next;
    frame->values = arena_new0(&stretch->cx->arena, Value, pass->graph->n_nodes);
    for (int i = 0; i < pass->next; i++) {
        if (pass->serials[i] == pass->n_stretches || (i >= stretch->start && pass->graph->nodes[i].op))
            frame->values[i] = pass->values[i];
        else if (real_is_number(pass->slots[i]))
            frame->values[i] = machine_receive(stretch->machine, pass->slots[i]);
    }
}

static bool run_stretch(Stretch *stretch, void (*body)(void *stretch))
{
    Pass *pass = stretch->pass;
    Execution *execution = pass->execution;
    Propagation *propagation = stretch->propagation = propagation_new(execution->executor->program);

    if (!pass->values) {
        pass->values = g_new0(Value, pass->graph->n_nodes);
        pass->serials = g_new0(int, pass->graph->n_nodes);
    }
    pass->n_stretches++;
    stretch->start = pass->next;
    stretch->cx = propagation->cx;
    stretch->machine = machine_new(stretch->cx, execution->backend);
    if (stretch->plan)
        stretch->machine->listener = plan_listener(stretch->plan);
    propagation->modes = execution->modes;
    propagation->current =
        arena_copy(&stretch->cx->arena, &(Frame){.graph = pass->graph, .values = pass->values}, sizeof(Frame));

    bool has_run = trap_run(&stretch->cx->trap, body, stretch, &propagation->error);

    execution->modes = propagation->modes;
    if (!has_run) {
        keep_for_message(stretch);
        execution->outcome.failed = propagation;
        execution->outcome.has_kernel_error = stretch->machine->has_kernel_error;
    }
    machine_free(stretch->machine);
    if (has_run)
        propagation_free(propagation);
    return has_run;
}

bool stretch_record(Pass *pass, Plan **plan, bool *is_before_irregular)
{
    Stretch stretch = {.pass = pass, .plan = plan_new(pass->execution->backend, pass->execution->modes)};
    bool has_run = run_stretch(&stretch, run_regular_nodes);

    plan_finish(stretch.plan, pass->next, stretch.is_before_irregular);
    if (!has_run || stretch.has_met_refusal || stretch.plan->is_unrepeatable)
        g_clear_pointer(&stretch.plan, plan_free);
    *plan = stretch.plan;
    *is_before_irregular = stretch.is_before_irregular;
    return has_run;
}

bool stretch_run_singly(Pass *pass)
{
    return run_stretch(&(Stretch){.pass = pass}, run_irregular_node);
}
