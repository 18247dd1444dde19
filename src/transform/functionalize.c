/* A write to a view is carried up the tree of aliases, as far as a tensor that is still read. The views under
 * that one are then stale, and each is taken again when it is next needed. */
#include "transform/functionalize.h"

#include "expr/print.h"
#include "graph/arithmetic.h"
#include "ops/functional.h"
#include "transform/aliases.h"
#include "transform/inverse_views.h"
#include "transform/tidy.h"

static bool operand_writes(Value operand)
{
    return operand.kind == VALUE_GRAPH && graph_writes(operand.graph);
}

static bool node_writes(const Node *node)
{
    for (int i = 0; node->op && node->op->form == FORM_HIGHER_ORDER && i < node->op->schema.n_params; i++)
        if (operand_writes(node->args[i]))
            return true;
    return node->op && (node->op->written_params || node_updates_statistics(node));
}

bool graph_writes(const Graph *graph)
{
    for (int i = 0; i < graph->n_nodes; i++)
        if (node_writes(&graph->nodes[i]))
            return true;
    return false;
}

/* What stands for a node of the old graph. */
typedef struct {
    Value now;
    const Value *args; /* of its call, when that was first made */
    int as_of;         /* the number of writes when `now` was made */
    int written_at;    /* the number of the last write that ended at it; 0 if there is none */
} Standing;

/* One graph being rewritten. */
typedef struct {
    Program *program;
    const Propagation *propagation;
    Context *cx;
    const Graph *graph;
    Value *values;
    Aliases aliases;
    int *current; /* see aliases_note_replacement() */
    Standing *of;
    Builder builder;
    int node, n_writes;
} Pass;

G_NORETURN static void decline(const Pass *pass, const char *reason)
{
    const Node *node = &pass->graph->nodes[pass->node];
    const char *origin = node->location.origin;

    context_fail(pass->cx, ERROR_UNSUPPORTED, "%s%s%s cannot be made functional: %s", origin ? origin : "",
                 origin ? ": " : "", node->op->label, reason);
}

static const Tensor *tensor_of(const Pass *pass, int object)
{
    return pass->values[object].tensor;
}

static int object_of(const Pass *pass, Value operand)
{
    return aliases_current(&pass->aliases, pass->current, operand.n);
}

/* Reading */

/* An in-place view is taken as the plain one. */
static const Node *as_view(Pass *pass, const Node *call)
{
    Node plain = *call;

    if (call->op->form != FORM_IN_PLACE_VIEW)
        return call;
    plain.op = call->op->base;
    return arena_copy(&pass->cx->arena, &plain, sizeof plain);
}

/* The operand that stands where `old` has the node `source`; None if it has not. */
static Value counterpart(Value old, Value made, int source)
{
    Value found = old.kind == VALUE_REF && old.n == source ? made : NONE;

    for (int i = 0; old.kind == VALUE_LIST && i < old.n && found.kind == VALUE_NONE; i++)
        found = counterpart(old.items[i], made.items[i], source);
    return found;
}

static ViewStep step_to(Pass *pass, int view)
{
    const Alias *alias = &pass->aliases.of[view];
    const Node *call = &pass->graph->nodes[alias->maker];
    const Value *args = pass->of[alias->maker].args;
    int n = call->op->schema.n_params;

    return (ViewStep){.call = as_view(pass, call),
                      .args = args,
                      .source = counterpart(list_value(call->args, n), list_value(args, n), alias->source),
                      .item = alias->maker == view ? NULL : &pass->graph->nodes[view]};
}

static bool is_stale(const Pass *pass, int object)
{
    for (int above = pass->aliases.of[object].parent; above >= 0; above = pass->aliases.of[above].parent)
        if (pass->of[above].written_at > pass->of[object].as_of)
            return true;
    return false;
}

static Value fresh(Pass *pass, int object)
{
    Standing *standing = &pass->of[object];

    if (is_stale(pass, object)) {
        ViewStep step = step_to(pass, object);

        standing->now = view_step_apply(&pass->builder, &step, fresh(pass, pass->aliases.of[object].parent));
        standing->as_of = pass->n_writes;
    }
    return standing->now;
}

static Value read_operand(Pass *pass, Value operand)
{
    if (operand.kind == VALUE_REF)
        return fresh(pass, object_of(pass, operand));
    if (!value_has_items(operand))
        return operand;

    Value *items = arena_new(&pass->program->arena, Value, operand.n);

    for (int i = 0; i < operand.n; i++)
        items[i] = read_operand(pass, operand.items[i]);
    operand.items = items;
    return operand;
}

/* Who sees a write */

/* The caller of the program may look at any input afterwards. */
static bool is_read_later(const Pass *pass, int object)
{
    return pass->aliases.of[object].last_read > pass->node ||
           (!pass->graph->nodes[object].op && pass->graph == pass->program->graph);
}

static bool is_live_object(const Pass *pass, int node)
{
    return aliases_is_object(&pass->aliases, node) && is_read_later(pass, node);
}

static void assert_layouts(Pass *pass, Doubts doubts)
{
    Arithmetic arithmetic = {.cx = pass->cx, .builder = &pass->builder};

    for (int i = 0; doubts && i < pass->node; i++)
        if (pass->of[i].now.kind == VALUE_REF)
            arithmetic_offer(&arithmetic, pass->of[i].now, pass->values[i]);
    for (guint i = 0; doubts && i < pass->cx->conditions->len; i++) {
        const Condition *condition = context_condition(pass->cx, i);

        if (condition->kind != CONDITION_LAYOUT || !(doubts >> condition->expr->doubt & 1))
            continue;

        Value truth = arithmetic_operand(&arithmetic, condition->expr);

        if (truth.kind == VALUE_NONE)
            decline(pass, "which tensors see the write depends on strides that are not known here");

        g_autofree char *text = expr_to_string(condition->expr);

        arithmetic_assert(&arithmetic, truth, CONDITION_ASSUMED, text);
    }
}

/* NULL for an input. */
static const Operator *maker_of(const Pass *pass, int object)
{
    return pass->graph->nodes[pass->aliases.of[object].maker].op;
}

/* The doubts on which it rests that an object is a view of that ancestor. */
static Doubts doubts_of_descent(const Pass *pass, int object, int ancestor)
{
    Doubts doubts = 0;

    for (; object != ancestor; object = pass->aliases.of[object].parent)
        doubts |= view_may_copy(maker_of(pass, object)) ? tensor_of(pass, object)->doubts : 0;
    return doubts;
}

/* At any time. Such a view may show any part of the storage. */
static bool has_strided_view(const Pass *pass, int root)
{
    for (int i = root; i < pass->graph->n_nodes; i++)
        if (pass->aliases.of[i].parent >= 0 && aliases_descend(&pass->aliases, i, root) &&
            view_is_strided(maker_of(pass, i)))
            return true;
    return false;
}

static bool is_made_by_subgraph(const Pass *pass, int root)
{
    return maker_of(pass, root) && maker_of(pass, root)->form == FORM_HIGHER_ORDER;
}

/* For two trees whose storages may be one, the doubts on which it rests that they are not. */
static Doubts doubts_of_separation(const Pass *pass, int root, int other_root)
{
    if (!maker_of(pass, root) && !maker_of(pass, other_root))
        decline(pass, "it writes to an input that may share its memory with another");
    if (is_made_by_subgraph(pass, root) || is_made_by_subgraph(pass, other_root))
        decline(pass, "which tensors see the write depends on an earlier branch");
    return tensor_of(pass, MAX(root, other_root))->doubts;
}

/* The lowest ancestor under which lie all the tensors that may see a write to this one. */
static int find_reach(Pass *pass, int written)
{
    const Aliases *aliases = &pass->aliases;
    const Storage *storage = tensor_of(pass, written)->storage;
    int root = aliases_root(aliases, written), reach = written;
    Doubts doubts = 0;

    /* In a subgraph, the caller carries on what is written to an input. */
    if (!pass->graph->nodes[root].op || has_strided_view(pass, root))
        reach = root;
    for (int other = 0; other < pass->node; other++) {
        if (!is_live_object(pass, other) || !storage_may_be(storage, tensor_of(pass, other)->storage))
            continue;
        if (aliases_root(aliases, other) != root) {
            doubts |= doubts_of_separation(pass, root, aliases_root(aliases, other));
            continue;
        }

        int common = written;

        while (!aliases_descend(aliases, other, common))
            common = aliases->of[common].parent;
        doubts |= doubts_of_descent(pass, other, common);
        reach = MIN(reach, common);
    }
    assert_layouts(pass, doubts | doubts_of_descent(pass, written, reach));
    return reach;
}

/* Writing */

/* Marks the call as one that remove_idle_conversions() may drop. */
static Value converted(Pass *pass, const char *name, Arguments arguments)
{
    Value made = aten_call(&pass->builder, name, arguments);

    pass->builder.nodes[made.n].is_edited = true;
    return made;
}

static Value with_strides_of(Pass *pass, int object, Value elements)
{
    const Tensor *t = tensor_of(pass, object);

    if (t->layout->row_major && t->offset == INT(0))
        return converted(pass, "aten::contiguous", ARGUMENTS({NULL, elements}));
    return converted(pass, "aten::copy", ARGUMENTS({NULL, fresh(pass, object)}, {NULL, elements}));
}

static Value in_dtype_of(Pass *pass, int object, Value elements)
{
    return converted(pass, "aten::to.dtype",
                     ARGUMENTS({NULL, elements}, {NULL, dtype_value(tensor_of(pass, object)->dtype)}));
}

static void write_elements(Pass *pass, int object, Value elements)
{
    int reach = find_reach(pass, object);
    Inverse updated = {.operand = in_dtype_of(pass, object, elements)};

    while (object != reach) {
        ViewStep step = step_to(pass, object);

        object = view_is_strided(step.call->op) ? reach : pass->aliases.of[object].parent;
        updated = view_step_invert(&pass->builder, &step, fresh(pass, object), tensor_of(pass, object),
                                   updated.operand);
        if (updated.operand.kind == VALUE_NONE)
            decline(pass, arena_printf(&pass->cx->arena, "it writes through %s", step.call->op->label));
    }
    pass->of[reach].now =
        updated.keeps_strides ? updated.operand : with_strides_of(pass, reach, updated.operand);
    pass->of[reach].as_of = pass->of[reach].written_at = ++pass->n_writes;
}

/* For an `out` or a resize_() that changes the sizes. */
static void replace_object(Pass *pass, int object, Value elements)
{
    bool is_seen = find_reach(pass, object) != object || !pass->graph->nodes[object].op;

    for (int other = object + 1; other < pass->node; other++)
        is_seen |= is_live_object(pass, other) && aliases_descend(&pass->aliases, other, object);
    if (is_seen)
        decline(pass, "it resizes an input, or a tensor that shares its memory with another");
    pass->of[object].now = in_dtype_of(pass, object, elements);
    pass->of[object].as_of = pass->n_writes;
    pass->aliases.of[object].parent = -1;
}

static Value item_of(Pass *pass, Value list, int index)
{
    return builder_python(&pass->builder, "getitem", ARGUMENTS({NULL, list}, {NULL, integer_operand(index)}));
}

/* `after` is the call's own value for this argument, if it gives it back. */
static void write_argument(Pass *pass, Value operand, Value elements, Value after)
{
    for (int i = 0; operand.kind == VALUE_LIST && i < operand.n; i++)
        write_argument(pass, operand.items[i], item_of(pass, elements, i), NONE);
    if (operand.kind != VALUE_REF)
        return;

    int object = object_of(pass, operand);
    const Tensor *before = tensor_of(pass, object);

    if (after.kind == VALUE_TENSOR && after.tensor->storage != before->storage)
        decline(pass, "it gives a tensor another storage");
    if (after.kind == VALUE_TENSOR &&
        layout_current(pass->cx, after.tensor->layout) != layout_current(pass->cx, before->layout)) {
        replace_object(pass, object, elements);
        pass->values[object] = after;
    } else {
        write_elements(pass, object, elements);
    }
}

/* What the writing form takes from its destination, and the functional one as arguments. */
static void supply_options(const Pass *pass, const Node *node, const Functional *functional, Value *args,
                           guint32 *given)
{
    const Operator *op = node->op;
    Value destination = node->args[__builtin_ctz(op->written_params)];
    int dtype = functional->op->roles[ROLE_DTYPE], device = functional->op->roles[ROLE_DEVICE];

    if (destination.kind != VALUE_REF)
        return;

    const Tensor *t = tensor_of(pass, destination.n);

    if (dtype >= 0 && args[dtype].kind == VALUE_NONE &&
        (op->form == FORM_IN_PLACE || functional->source[dtype] < 0 || op->row->flags & OUT_SETS_DTYPE)) {
        args[dtype] = dtype_value(t->dtype);
        *given |= (guint32)1 << dtype;
    }
    if (device >= 0 && functional->source[device] < 0) {
        args[device] = (Value){VALUE_DEVICE, .device = t->device};
        *given |= (guint32)1 << device;
    }
}

static Value call_functional(Pass *pass, const Node *node, const Value *args, const Functional *functional)
{
    const Schema *schema = &functional->op->schema;
    Argument arguments[MAX_PARAMS];
    Value own[MAX_PARAMS];
    guint32 given = 0;
    int n = 0;

    for (int i = 0; i < schema->n_params; i++) {
        int source = functional->source[i];

        own[i] = source >= 0 ? args[source] : NONE;
        given |= (guint32)(source >= 0 && (node->given >> source & 1 || !schema->params[i].has_default)) << i;
    }
    supply_options(pass, node, functional, own, &given);
    for (int i = 0; i < schema->n_params; i++)
        if (given >> i & 1)
            arguments[n++] = (Argument){schema->params[i].name, own[i]};
    return builder_call(&pass->builder, functional->op, (Arguments){arguments, n});
}

static Value replace_write(Pass *pass, const Node *node, const Value *args)
{
    Functional functional = operator_functional(pass->program->operators, node->op);
    Value value = pass->values[pass->node];

    if (!node->op->written_params || !functional.op)
        decline(pass, "the operator has no functional form");

    Value results = call_functional(pass, node, args, &functional);
    bool is_single = functional.op->schema.n_results == 1;
    int position = functional.n_own_results;

    for (guint32 rest = node->op->written_params; rest; rest &= rest - 1, position++) {
        bool is_given_back = position < node->op->schema.n_results;

        write_argument(pass, node->args[__builtin_ctz(rest)],
                       is_single ? results : item_of(pass, results, position),
                       !is_given_back             ? NONE
                       : value.kind == VALUE_LIST ? value.items[position]
                                                  : value);
    }
    return node->op->schema.n_results == 1 && !is_single ? item_of(pass, results, 0) : results;
}

/* Graphs */

static void rewrite_nodes(Pass *pass);

static Pass pass_over(Program *program, const Propagation *propagation, const Graph *graph)
{
    Context *cx = propagation->cx;
    const Frame *frame = propagation_frame(propagation, graph);

    if (!frame || frame->n_done < graph->n_nodes)
        context_fail(cx, ERROR_UNSUPPORTED, "%s writes to a tensor, but never runs to its end", graph->name);

    Pass pass = {.program = program,
                 .propagation = propagation,
                 .cx = cx,
                 .graph = graph,
                 .values = frame->values,
                 .aliases = aliases_find(cx, frame),
                 .current = arena_new(&cx->arena, int, graph->n_nodes),
                 .of = arena_new0(&cx->arena, Standing, graph->n_nodes),
                 .builder = {.program = program}};

    rewrite_nodes(&pass);
    return pass;
}

static bool writes_to_input(const Pass *pass, int place)
{
    return pass->of[pass->graph->inputs[place]].written_at > 0;
}

/* The last values of the inputs that are marked follow the outputs. */
static const Graph *finish(Pass *pass, const bool *is_updated)
{
    const Graph *graph = pass->graph;
    Arena *arena = &pass->program->arena;
    Value outputs = read_operand(pass, graph->outputs);

    for (int i = 0; is_updated && i < graph->n_inputs; i++)
        if (is_updated[i])
            outputs = list_concat(arena, outputs, list_value(&pass->of[graph->inputs[i]].now, 1));
    return builder_finish(&pass->builder, graph->name,
                          graph->returns_bare && outputs.n == 1 ? outputs.items[0] : outputs);
}

/* Both sides give back each operand that either writes to. */
static Value replace_cond(Pass *pass, const Node *node, Value *args)
{
    enum { ARG_THEN = 1, ARG_OTHERWISE, ARG_OPERANDS };
    Pass sides[] = {pass_over(pass->program, pass->propagation, args[ARG_THEN].graph),
                    pass_over(pass->program, pass->propagation, args[ARG_OTHERWISE].graph)};
    Value operands = node->args[ARG_OPERANDS];
    bool *is_updated = arena_new(&pass->cx->arena, bool, operands.n);
    int position = args[ARG_THEN].graph->outputs.n;

    for (int i = 0; i < operands.n; i++)
        is_updated[i] = writes_to_input(&sides[0], i) || writes_to_input(&sides[1], i);
    for (int k = 0; k < 2; k++)
        args[ARG_THEN + k].graph = finish(&sides[k], is_updated);

    Value results = builder_copy(&pass->builder, node, args);

    for (int i = 0; i < operands.n; i++)
        if (is_updated[i])
            write_elements(pass, object_of(pass, operands.items[i]), item_of(pass, results, position++));
    return results;
}

static Value replace_loop(Pass *pass, const Node *node, Value *args)
{
    for (int i = 0; i < node->op->schema.n_params; i++) {
        if (!operand_writes(args[i]))
            continue;

        Pass body = pass_over(pass->program, pass->propagation, args[i].graph);

        for (int place = 0; place < body.graph->n_inputs; place++)
            if (writes_to_input(&body, place))
                decline(pass, "its body writes to an operand");
        args[i].graph = finish(&body, NULL);
    }
    return builder_copy(&pass->builder, node, args);
}

static Value rewrite_call(Pass *pass, const Node *node)
{
    const Alias *alias = &pass->aliases.of[pass->node];
    Value *args = arena_new(&pass->cx->arena, Value, node->op->schema.n_params);

    for (int i = 0; i < node->op->schema.n_params; i++)
        args[i] = read_operand(pass, node->args[i]);
    pass->of[pass->node].args = args;
    if (node->op->form == FORM_IN_PLACE_VIEW) {
        if (!pass->graph->nodes[alias->parent].op)
            decline(pass, "it changes the sizes or the strides of an input");
        return builder_copy(&pass->builder, as_view(pass, node), args);
    }
    if (!node_writes(node))
        return builder_copy(&pass->builder, node, args);
    if (node->op->form != FORM_HIGHER_ORDER)
        return replace_write(pass, node, args);
    return node_is(node, INTRINSIC_COND) ? replace_cond(pass, node, args) : replace_loop(pass, node, args);
}

static void rewrite_nodes(Pass *pass)
{
    for (; pass->node < pass->graph->n_nodes; pass->node++) {
        const Node *node = &pass->graph->nodes[pass->node];
        Standing *standing = &pass->of[pass->node];
        int maker = pass->aliases.of[pass->node].maker;

        pass->builder.location = node->location;
        standing->now = node->op ? rewrite_call(pass, node) : builder_copy(&pass->builder, node, NULL);
        standing->as_of = maker == pass->node ? pass->n_writes : pass->of[maker].as_of;
        aliases_note_replacement(&pass->aliases, pass->current, pass->node);
    }
}

typedef struct {
    Program *program;
    const Propagation *propagation;
    GArray *updated;
} Job;

static void rewrite_top(void *data)
{
    const Job *job = data;
    Pass pass = pass_over(job->program, job->propagation, job->program->graph);
    bool *is_updated = arena_new(&pass.cx->arena, bool, pass.graph->n_inputs);

    for (int i = 0; i < pass.graph->n_inputs; i++)
        if ((is_updated[i] = writes_to_input(&pass, i)))
            g_array_append_val(job->updated, i);
    job->program->graph = finish(&pass, is_updated);
}

bool functionalize_program(Program *program, GArray *updated, GError **error)
{
    const Graph *before = program->graph;

    if (!graph_writes(before))
        return true;

    g_autoptr(Propagation) propagation = propagate_or_fail(program, error);

    if (propagation &&
        trap_run(&propagation->cx->trap, rewrite_top, &(Job){program, propagation, updated}, error) &&
        remove_idle_conversions(program, error) && remove_unused_nodes(program, error))
        return true;
    program->graph = before;
    return false;
}
