/* Each graph is propagated under the premise, and leaves the list of its calls that do something. Tensors are
 * numbered as they first appear, so two graphs agree if their lists are equal, up to proofs about numbers. */
#include "transform/merge.h"

#include "expr/conditions.h"
#include "ops/bind.h"

typedef struct {
    const Operator *op;
    const Value *args;
} Step;

typedef struct {
    Propagation *propagation;
    const Graph *graph;
    Value inputs, outputs;
    GArray *steps;       /* of Step */
    GHashTable *numbers; /* a tensor -> its number, from 1 */
    guint n_tensors;
    GPtrArray *required;
    bool assumes, drops_copy;
} Side;

static void side_clear(Side *side)
{
    g_array_unref(side->steps);
    g_hash_table_unref(side->numbers);
    g_ptr_array_unref(side->required);
}

/* Calls that do nothing */

/* These give their first argument's elements if they give its sizes, dtype and device. */
static const char *const KEEP_ORDER[] = {
    "_to_copy", "_unsafe_view", "alias",   "clone", "contiguous", "expand", "expand_as",
    "narrow",   "repeat",       "reshape", "slice", "to",         "view",   "type_as",
};

/* And these if their second argument is all zeros, too. */
static const char *const PAD[] = {"constant_pad_nd", "pad"};

static bool is_among(const Operator *op, const char *const *stems, size_t n)
{
    for (size_t i = 0; i < n; i++)
        if (op->space == NAMESPACE_ATEN && g_str_equal(op->stem, stems[i]))
            return true;
    return false;
}

static bool are_zeros(Context *cx, Value list)
{
    for (int i = 0; i < list.n; i++)
        if (!proves_equal(cx, value_item(list, i).number, INT(0)))
            return false;
    return true;
}

static bool does_nothing(Context *cx, const Operator *op, const Value *args, Value result)
{
    if (result.kind != VALUE_TENSOR || !(is_among(op, KEEP_ORDER, G_N_ELEMENTS(KEEP_ORDER)) ||
                                         (is_among(op, PAD, G_N_ELEMENTS(PAD)) && are_zeros(cx, args[1]))))
        return false;

    const Tensor *before = args[0].tensor, *after = result.tensor;

    if (before->rank != after->rank || before->dtype != after->dtype ||
        !device_equal(before->device, after->device))
        return false;
    for (int d = 0; d < before->rank; d++)
        if (!proves_equal(cx, before->sizes[d], after->sizes[d]))
            return false;
    return true;
}

/* Following one side */

static void number_tensor(Value value, const Param *param, void *data)
{
    Side *side = data;

    if (value.kind == VALUE_TENSOR && !g_hash_table_contains(side->numbers, value.tensor))
        g_hash_table_insert(side->numbers, (void *)value.tensor, GUINT_TO_POINTER(++side->n_tensors));
}

static Value note_step(Propagation *propagation, const Node *node)
{
    Side *side = propagation->step_data;
    Context *cx = propagation->cx;
    const Operator *op = node->op;
    Value *args = arena_new(&cx->arena, Value, op->schema.n_params);

    if (op->form == FORM_HIGHER_ORDER)
        context_fail(cx, ERROR_UNSUPPORTED, "subgraphs are not compared");
    node_bind(propagation, node, args);
    propagation->step = NULL; /* A decomposed call is one step. */

    Value result = node_apply(propagation, node, args);

    propagation->step = note_step;
    if (does_nothing(cx, op, args, result)) {
        side->drops_copy |= result.tensor->storage != args[0].tensor->storage || result.tensor->doubts;
        g_hash_table_insert(side->numbers, (void *)result.tensor,
                            g_hash_table_lookup(side->numbers, args[0].tensor));
    } else if (!(op->row->flags & NO_KERNEL)) {
        g_array_append_val(side->steps, ((Step){op, args}));
        operand_visit(result, NULL, number_tensor, side);
    }
    return result;
}

static void apply_side(void *data)
{
    Side *side = data;

    operand_visit(side->inputs, NULL, number_tensor, side);
    side->outputs = graph_apply(side->propagation, side->graph, side->inputs);
}

/* Returns false if it fails, or assumes something. */
static bool follow(Side *side, Propagation *propagation, const Graph *graph, Value inputs)
{
    Context *cx = propagation->cx;
    const Propagation before = *propagation;
    const void *subject = cx->subject;
    Checkpoint start = conditions_checkpoint(cx);
    g_autoptr(GError) error = NULL;

    *side = (Side){.propagation = propagation,
                   .graph = graph,
                   .inputs = inputs,
                   .steps = g_array_new(false, false, sizeof(Step)),
                   .numbers = g_hash_table_new(NULL, NULL),
                   .required = g_ptr_array_new()};
    propagation->step = note_step;
    propagation->step_data = side;

    bool finished = trap_run(&cx->trap, apply_side, side, &error);

    for (guint i = start.n_conditions; i < cx->conditions->len; i++) {
        const Condition *condition = context_condition(cx, i);

        side->assumes |= condition->kind == CONDITION_ASSUMED;
        if (condition->kind == CONDITION_REQUIRED)
            g_ptr_array_add(side->required, (void *)condition->expr);
    }
    conditions_roll_back(cx, start);

    GPtrArray *trusted = propagation->trusted;

    *propagation = before;
    propagation->trusted = trusted;
    cx->subject = subject;
    cx->assumed = EXPR_TRUE;
    return finished && !side->assumes;
}

/* Comparing two */

static bool are_equal_numbers(Context *cx, Expr a, Expr b)
{
    if (a == b || expr_type(a) != expr_type(b))
        return a == b;
    if (expr_type(a) == TYPE_BOOL)
        return refine(cx, a) == refine(cx, b);
    return expr_type(a) == TYPE_INT && proves_equal(cx, a, b);
}

static bool are_equal(const Side *first, Value a, const Side *second, Value b)
{
    if (value_is_list(a) || a.kind == VALUE_SLICE) {
        bool equal = (value_is_list(b) || b.kind == a.kind) && a.n == b.n;

        for (int i = 0; equal && i < a.n; i++)
            equal = are_equal(first, value_item(a, i), second, value_item(b, i));
        return equal;
    }
    if (a.kind != b.kind)
        return false;
    switch (a.kind) {
    case VALUE_TENSOR: {
        if (a.tensor->is_wrapped && b.tensor->is_wrapped)
            return are_equal(first, wrapped_number(a.tensor), second, wrapped_number(b.tensor));

        const void *number = g_hash_table_lookup(first->numbers, a.tensor);

        return number && number == g_hash_table_lookup(second->numbers, b.tensor);
    }
    case VALUE_NUMBER: return are_equal_numbers(first->propagation->cx, a.number, b.number);
    case VALUE_STRING: return g_str_equal(a.string, b.string);
    case VALUE_DTYPE: return a.dtype == b.dtype;
    case VALUE_DEVICE: return device_equal(a.device, b.device);
    case VALUE_FORMAT: return a.format == b.format;
    default: return a.kind == VALUE_NONE || a.kind == VALUE_STRIDED || a.kind == VALUE_ELLIPSIS;
    }
}

static bool agree(const Side *first, const Side *second)
{
    if (first->steps->len != second->steps->len || first->required->len != second->required->len)
        return false;
    for (guint i = 0; i < first->required->len; i++)
        if (first->required->pdata[i] != second->required->pdata[i])
            return false;
    for (guint i = 0; i < first->steps->len; i++) {
        Step a = g_array_index(first->steps, Step, i), b = g_array_index(second->steps, Step, i);
        int n = a.op->schema.n_params;

        if (a.op != b.op || !are_equal(first, list_value(a.args, n), second, list_value(b.args, n)))
            return false;
    }
    return are_equal(first, first->outputs, second, second->outputs);
}

static bool writes(const Graph *graph)
{
    for (int i = 0; i < graph->n_nodes; i++)
        if (graph->nodes[i].op && graph->nodes[i].op->written_params)
            return true;
    return false;
}

Agreement graph_serves_for(Propagation *propagation, const Graph *general, const Graph *special, Value inputs,
                           Expr premise)
{
    Context *cx = propagation->cx;
    Side first, second, anywhere;

    /* Following a write would leave its mark on the contents. */
    if (writes(general) || writes(special))
        return SIDES_DIFFER;

    Scope scope = scope_enter(cx, premise);
    bool is_first_sound = follow(&first, propagation, general, inputs);
    bool is_equal = follow(&second, propagation, special, inputs) && is_first_sound && agree(&first, &second);
    bool drops_copy = first.drops_copy || second.drops_copy;

    scope_leave(cx, scope);
    side_clear(&first);
    side_clear(&second);
    if (!is_equal)
        return SIDES_DIFFER;
    is_equal = follow(&anywhere, propagation, general, inputs);
    side_clear(&anywhere);
    return !is_equal ? SIDES_DIFFER : drops_copy ? SIDES_AGREE_BUT_FOR_COPIES : SIDES_AGREE;
}
