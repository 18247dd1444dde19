/* The higher-order operators that call graphs. Their rules have not seen these values, so each checks what it
 * needs. */
#include "runtime/execution.h"

typedef struct {
    Execution *execution;
    const Node *node;
    Real *args; /* for each parameter */
} Control;

bool node_calls_graphs(const Node *node)
{
    switch (node->op->intrinsic) {
    case INTRINSIC_COND:
    case INTRINSIC_REGION:
    case INTRINSIC_WHILE_LOOP:
    case INTRINSIC_AUTOGRAD_FUNCTION:
    case INTRINSIC_SCAN:
    case INTRINSIC_MAP: return true;
    default: return false;
    }
}

bool node_switches_mode(const Node *node)
{
    return node_is(node, INTRINSIC_SWITCH_AUTOCAST) || node_is(node, INTRINSIC_SWITCH_ATTENTION) ||
           node_is(node, INTRINSIC_BOOKKEEPING);
}

static bool fail(const Control *control, const char *message)
{
    return execution_fail(control->execution, control->node,
                          g_error_new_literal(SYMSHAPE_ERROR, ERROR_SHAPE, message));
}

static void clear(const Control *control, Real *real)
{
    real_clear(control->execution->backend, real);
}

/* Calls an operator of ATen. The arguments are pairs of a name and a Real. */
#define launch(control, result, name, overload, ...) \
    ((control)->execution->backend->call(name, overload, (const RealArgument[]){__VA_ARGS__}, \
                                         sizeof((const RealArgument[]){__VA_ARGS__}) / sizeof(RealArgument), \
                                         result) || \
     execution_fail_in_kernel((control)->execution, (control)->node))

/* Moves an item out of a list, and frees the rest. */
static Real take_item(const Control *control, Real *list, int index)
{
    Real item = list->items[index];

    list->items[index].kind = REAL_NONE;
    clear(control, list);
    return item;
}

/* The inputs are the items of all the lists, in order. */
static bool call_graph(const Control *control, Real body, const Real *lists, int n_lists, Real *outputs)
{
    g_autoptr(GArray) inputs = g_array_new(false, false, sizeof(Real));

    if (real_to_other(body).kind != VALUE_GRAPH)
        return fail(control, "expected a graph");
    for (int i = 0; i < n_lists; i++) {
        if (lists[i].kind != REAL_LIST)
            return fail(control, "expected a list of operands");
        g_array_append_vals(inputs, lists[i].items, (guint)lists[i].n);
    }
    return walk_graph(control->execution, control->node, real_to_other(body).graph,
                      real_list((Real *)(void *)inputs->data, (int)inputs->len), outputs);
}

/* The same for one list, with the outputs as the graph's caller sees them. */
static bool call_once(const Control *control, Real body, Real operands, Real *result)
{
    if (!call_graph(control, body, &operands, 1, result))
        return false;
    if (real_to_other(body).graph->returns_bare)
        *result = take_item(control, result, 0);
    return true;
}

static bool evaluate(const Control *control, Real predicate, bool *holds)
{
    if (predicate.kind == REAL_TENSOR) {
        control->execution->outcome.counts.reads++;
        if (!launch(control, &predicate, "aten::is_nonzero", "", {"self", predicate}))
            return false;
    }
    *holds = predicate.kind == REAL_FLOAT ? predicate.parts[0] != 0 : predicate.integer != 0;
    return real_is_number(predicate) || fail(control, "the predicate is neither a tensor nor a number");
}

static bool run_cond(const Control *control, Real *result)
{
    bool holds;

    return evaluate(control, control->args[0], &holds) &&
           call_once(control, control->args[holds ? 1 : 2], control->args[3], result);
}

/* Regions */

typedef struct {
    const Node *node;
    Context *cx;
    Modes modes;
} Region;

static void find_modes(void *data)
{
    Region *region = data;

    region->modes = control_modes(region->cx, region->modes, region->node->args);
}

static void set_modes(Execution *execution, Modes modes)
{
    if (memcmp(execution->modes.autocast, modes.autocast, sizeof modes.autocast) != 0)
        backend_set_modes(execution->backend, modes);
    execution->modes = modes;
}

static bool run_region(const Control *control, Real *result)
{
    Execution *execution = control->execution;
    int last = control->node->op->schema.n_params - 1;
    g_autoptr(Context) cx = context_new();
    Modes outside = execution->modes;
    Region region = {.node = control->node, .cx = cx, .modes = outside};
    GError *error = NULL;

    for (int i = 0; i < last - 1; i++)
        if (control->node->args[i].kind == VALUE_REF)
            return fail(control, "the mode of a region must be a constant");
    if (!trap_run(&cx->trap, find_modes, &region, &error))
        return execution_fail(execution, control->node, error);
    set_modes(execution, region.modes);

    bool has_run = call_once(control, control->args[last - 1], control->args[last], result);

    set_modes(execution, outside);
    return has_run;
}

/* Until torch 2.9, its forward graph takes a `ctx` first. It gives its results and what it saves. */
static bool run_autograd_function(const Control *control, Real *result)
{
    Value forward = real_to_other(control->args[0]);
    bool takes_context = forward.kind == VALUE_GRAPH && forward.graph->n_inputs == control->args[2].n + 1;
    const Real lists[] = {real_list(&(Real){REAL_NONE}, takes_context), control->args[2]};

    if (!call_graph(control, control->args[0], lists, G_N_ELEMENTS(lists), result))
        return false;
    if (result->n != 2)
        return fail(control, "forward must give its results and what it saves");
    *result = take_item(control, result, 0);
    return true;
}

/* Loops */

static bool may_go_on(const Control *control)
{
    bool (*is_interrupted)(void) = control->execution->executor->options.is_interrupted;

    return !is_interrupted || !is_interrupted() || fail(control, "it was interrupted");
}

static bool test_loop(const Control *control, Real carried, bool *goes_on)
{
    Real answer = {REAL_NONE};
    bool has_run = may_go_on(control) &&
                   call_graph(control, control->args[0], (Real[]){carried, control->args[3]}, 2, &answer) &&
                   evaluate(control, answer.n == 1 ? answer.items[0] : answer, goes_on);

    clear(control, &answer);
    return has_run;
}

/* As PyTorch's, a loop without rounds gives copies. */
static bool clone_tensors(const Control *control, Real *list)
{
    for (Real *item = list->items, copy; item < list->items + list->n; item++) {
        if (item->kind != REAL_TENSOR)
            continue;
        if (!launch(control, &copy, "aten::clone", "", {"self", *item}))
            return false;
        clear(control, item);
        *item = copy;
    }
    return true;
}

static bool run_while_loop(const Control *control, Real *carried)
{
    bool goes_on;

    *carried = real_copy(control->execution->backend, control->args[2]);
    if (!test_loop(control, *carried, &goes_on) || (!goes_on && !clone_tensors(control, carried)))
        return false;
    while (goes_on) {
        Real next;

        if (!call_graph(control, control->args[1], (Real[]){*carried, control->args[3]}, 2, &next))
            return false;
        clear(control, carried);
        *carried = next;
        if (!test_loop(control, *carried, &goes_on))
            return false;
    }
    return true;
}

/* scan, and map, which carries nothing */

typedef struct {
    const Control *control;
    Real xs, additional;
    int n_carried;
    Real rows;   /* for each of xs, the list of its rows */
    Real rounds; /* for each round, the list of the body's outputs */
} Scan;

/* A tensor of zeros with its sizes from `first_dim` on, after a 0 if it `starts_empty`. */
static bool zeros_like(const Control *control, Real model, int first_dim, bool starts_empty, Real *result)
{
    Real sizes[MAX_RANK + 1] = {real_int(0)};
    int rank = starts_empty;
    RealInfo info;

    if (!control->execution->backend->describe(model.tensor, &info))
        return execution_fail_in_kernel(control->execution, control->node);
    for (int d = first_dim; d < MIN(info.rank, MAX_RANK); d++)
        sizes[rank++] = real_int(info.sizes[d]);
    return launch(control, result, "aten::new_zeros", "", {"self", model}, {"size", real_list(sizes, rank)});
}

static bool split_rows(Scan *scan)
{
    const Control *control = scan->control;

    if (scan->xs.kind != REAL_LIST || scan->xs.n == 0)
        return fail(control, "expected a list of tensors to go through");
    scan->rows = real_new_list(scan->xs.n);
    for (int i = 0; i < scan->xs.n; i++) {
        if (scan->xs.items[i].kind != REAL_TENSOR)
            return fail(control, "expected a list of tensors to go through");
        if (!launch(control, &scan->rows.items[i], "aten::unbind", "int", {"self", scan->xs.items[i]}))
            return false;
        if (scan->rows.items[i].n != scan->rows.items[0].n)
            return fail(control, "the tensors have different numbers of rows");
    }
    return true;
}

/* Where there are no rows, one round on zeros shows what the outputs are like. */
static bool run_round(Scan *scan, int round, Real carried)
{
    const Control *control = scan->control;
    Real row = real_new_list(scan->xs.n), *outputs = &scan->rounds.items[round];
    bool has_run = may_go_on(control);

    for (int i = 0; has_run && i < row.n; i++) {
        if (scan->rows.items[i].n > 0)
            row.items[i] = real_copy(control->execution->backend, scan->rows.items[i].items[round]);
        else
            has_run = zeros_like(control, scan->xs.items[i], 1, false, &row.items[i]);
    }
    has_run =
        has_run && call_graph(control, control->args[0], (Real[]){carried, row, scan->additional}, 3, outputs);
    clear(control, &row);
    return has_run && (outputs->n >= scan->n_carried || fail(control, "the body must give what it carries"));
}

static bool stack_output(const Scan *scan, int position, Real *result)
{
    const Control *control = scan->control;
    g_autofree Real *items = g_new(Real, scan->rounds.n);
    Real stacked;

    for (int i = 0; i < scan->rounds.n; i++)
        items[i] = scan->rounds.items[i].items[position];
    if (items[0].kind != REAL_TENSOR)
        return items[0].kind == REAL_NONE || fail(control, "only tensors can be stacked");
    if (scan->rows.items[0].n == 0)
        return zeros_like(control, items[0], 0, true, result);
    if (!launch(control, &stacked, "aten::stack", "", {"tensors", real_list(items, scan->rounds.n)}))
        return false;

    bool has_run = launch(control, result, "aten::contiguous", "", {"self", stacked});

    clear(control, &stacked);
    return has_run;
}

static bool run_rounds(Scan *scan, Real initial, Real *result)
{
    const Control *control = scan->control;
    int n_rows = scan->rows.items[0].n;
    Real carried = initial;

    scan->rounds = real_new_list(MAX(n_rows, 1));
    for (int round = 0; round < scan->rounds.n; round++) {
        if (!run_round(scan, round, carried))
            return false;
        for (int i = 0; round > 0 && i < scan->n_carried; i++)
            clear(control, &carried.items[i]);
        carried = n_rows > 0 ? real_list(scan->rounds.items[round].items, scan->n_carried) : initial;
    }
    *result = real_new_list(scan->rounds.items[0].n);
    for (int i = 0; i < result->n; i++) {
        if (i < scan->n_carried)
            result->items[i] = real_copy(control->execution->backend, carried.items[i]);
        else if (!stack_output(scan, i, &result->items[i]))
            return false;
    }
    return true;
}

static bool run_scan(const Control *control, Real *result)
{
    int first = node_is(control->node, INTRINSIC_SCAN) ? 2 : 1;
    Real initial = first == 2 ? control->args[1] : real_list(NULL, 0);
    Scan scan = {.control = control,
                 .xs = control->args[first],
                 .additional = control->args[first + 1],
                 .n_carried = initial.n};
    bool has_run = split_rows(&scan) && run_rounds(&scan, initial, result);

    clear(control, &scan.rows);
    clear(control, &scan.rounds);
    return has_run;
}

static bool dispatch(const Control *control, Real *result)
{
    if (control->node->fault)
        return fail(control, control->node->fault);
    switch (control->node->op->intrinsic) {
    case INTRINSIC_COND: return run_cond(control, result);
    case INTRINSIC_REGION: return run_region(control, result);
    case INTRINSIC_WHILE_LOOP: return run_while_loop(control, result);
    case INTRINSIC_AUTOGRAD_FUNCTION: return run_autograd_function(control, result);
    default: return run_scan(control, result);
    }
}

bool control_run(Pass *pass, const Node *node, Real *result)
{
    Real args = pass_resolve(pass, list_value(node->args, node->op->schema.n_params));
    bool has_run = dispatch(&(Control){.execution = pass->execution, .node = node, .args = args.items}, result);

    real_clear(pass->execution->backend, &args);
    return has_run;
}
