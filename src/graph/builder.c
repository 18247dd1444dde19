#include "graph/builder.h"

#include "graph/alike.h"
#include "ops/bind.h"

static Value append(Builder *builder, Node node)
{
    if (builder->n_nodes == builder->capacity) {
        Node *old = builder->nodes;
        builder->capacity = MAX(4 * builder->capacity, 16);
        builder->nodes = arena_new(&builder->program->arena, Node, builder->capacity);
        if (old)
            memcpy(builder->nodes, old, sizeof(Node) * (size_t)builder->n_nodes);
    }
    builder->program->n_built++;
    builder->nodes[builder->n_nodes] = node;
    return ref_operand(builder->n_nodes++);
}

Sort builder_sort(const Builder *builder, Value operand)
{
    static const ParamType numbers[] = {
        [TYPE_INT] = PARAM_INT, [TYPE_BOOL] = PARAM_BOOL, [TYPE_FLOAT] = PARAM_FLOAT};

    switch (operand.kind) {
    case VALUE_REF: return builder->nodes[operand.n].sort;
    case VALUE_NUMBER: return (Sort){numbers[expr_type(operand.number)]};
    case VALUE_TENSOR: return (Sort){PARAM_TENSOR};
    case VALUE_WIDE: return (Sort){PARAM_INT};
    case VALUE_REAL: return (Sort){PARAM_FLOAT};
    case VALUE_COMPLEX: return (Sort){PARAM_SCALAR};
    case VALUE_INTS: return (Sort){PARAM_INT, true};
    case VALUE_LIST: return (Sort){operand.n ? builder_sort(builder, operand.items[0]).type : PARAM_ANY, true};
    case VALUE_STRING: return (Sort){PARAM_STRING};
    case VALUE_DTYPE: return (Sort){PARAM_DTYPE};
    case VALUE_DEVICE: return (Sort){PARAM_DEVICE};
    case VALUE_FORMAT: return (Sort){PARAM_FORMAT};
    case VALUE_STRIDED: return (Sort){PARAM_LAYOUT};
    default: return (Sort){PARAM_OPAQUE};
    }
}

/* For a call that gives what one of its graphs returns, that operand, and a builder that can tell its sort. */
static bool find_returned(const Node *call, Builder *inner, Value *returned)
{
    bool is_function = node_is(call, INTRINSIC_AUTOGRAD_FUNCTION);
    const Graph *graph = NULL;

    if (!call->op || call->op->form != FORM_HIGHER_ORDER || call->op->schema.n_results != 1 ||
        call->op->schema.results[0].type != PARAM_ANY)
        return false;
    /* It is the last graph, but the first of an autograd.Function, which also returns what it saves. */
    for (int i = 0; i < call->op->schema.n_params && !(graph && is_function); i++)
        graph = call->args[i].kind == VALUE_GRAPH ? call->args[i].graph : graph;
    if (!graph || graph->outputs.n == 0)
        return false;
    *inner = (Builder){.nodes = (Node *)graph->nodes};
    *returned = is_function || (graph->returns_bare && !node_is(call, INTRINSIC_WHILE_LOOP))
                    ? graph->outputs.items[0]
                    : graph->outputs;
    return true;
}

Value builder_behind_names(const Builder *builder, Value operand)
{
    while (operand.kind == VALUE_REF && node_is(&builder->nodes[operand.n], INTRINSIC_IDENTITY))
        operand = builder->nodes[operand.n].args[0];
    return operand;
}

/* The item of a list or a dict that the text spells out, whose items may be of several sorts; else NULL. */
static const Value *written_item(const Builder *builder, Value sequence, Value index)
{
    sequence = builder_behind_names(builder, sequence);
    if (index.kind == VALUE_STRING)
        return dict_find(sequence, index.string);
    if (sequence.kind != VALUE_LIST || index.kind != VALUE_NUMBER || !expr_is_small(index.number))
        return NULL;

    gint64 position = expr_small(index.number) + (expr_small(index.number) < 0 ? sequence.n : 0);

    return position >= 0 && position < sequence.n ? &sequence.items[position] : NULL;
}

static Sort item_sort(Builder *builder, Value sequence, Value index)
{
    Sort sort = builder_sort(builder, sequence);
    Node *source = sequence.kind == VALUE_REF ? &builder->nodes[sequence.n] : NULL;
    gint64 position = index.kind == VALUE_NUMBER && expr_is_small(index.number) ? expr_small(index.number) : -1;

    if (source && position >= 0 && position < G_MAXINT)
        source->n_unpacked = MAX(source->n_unpacked, (int)position + 1);
    if (index.kind == VALUE_SLICE)
        return sort;

    const Value *written = written_item(builder, sequence, index);

    if (written)
        return builder_sort(builder, *written);

    Builder inner;
    Value returned;

    if (source && find_returned(source, &inner, &returned) && returned.kind == VALUE_LIST && position >= 0 &&
        position < returned.n)
        return builder_sort(&inner, returned.items[position]);
    if (source && source->op && source->op->schema.n_results > MAX(position, 1) && position >= 0)
        return (Sort){source->op->schema.results[position].type, source->op->schema.results[position].is_list};
    return (Sort){sort.type};
}

static Sort result_sort(Builder *builder, const Node *node)
{
    const Schema *schema = &node->op->schema;
    Builder inner;
    Value returned;

    if (node_is(node, INTRINSIC_CONCAT) && builder_sort(builder, node->args[0]).type == PARAM_ANY)
        return (Sort){builder_sort(builder, node->args[1]).type, true};
    if (node_is(node, INTRINSIC_IDENTITY) || node_is(node, INTRINSIC_CONCAT) || node_is(node, INTRINSIC_REPEAT))
        return builder_sort(builder, node->args[0]);
    if (find_returned(node, &inner, &returned))
        return builder_sort(&inner, returned);
    if (node_is(node, INTRINSIC_GETITEM))
        return item_sort(builder, node->args[0], node->args[1]);
    if (schema->n_results == 0)
        return (Sort){PARAM_OPAQUE};
    return (Sort){schema->results[0].type, schema->n_results > 1 || schema->results[0].is_list};
}

static Value append_call(Builder *builder, Node node, const Value *operands)
{
    const Schema *schema = &node.op->schema;
    Value *args = arena_copy(&builder->program->arena, operands, sizeof(Value) * (size_t)schema->n_params);

    node.args = args;
    node.unbound = 0;
    for (int i = 0; i < schema->n_params; i++)
        node.unbound |= (guint32)!operand_prepare(&builder->program->arena, &schema->params[i], &args[i]) << i;
    node.sort = result_sort(builder, &node);
    if (node_has(&node, EFFECT_ASSERTS) && schema->n_params > 1 && args[1].kind == VALUE_STRING &&
        g_str_has_prefix(args[1].string, ASSUMED_PREFIX))
        node.guard_kind = CONDITION_ASSUMED;
    return append(builder, node);
}

static Node new_node(const Builder *builder, const Operator *op)
{
    return (Node){.op = op, .is_temporary = true, .location = builder->location, .source_index = -1};
}

Value builder_input(Builder *builder, const Input *input)
{
    Node node = new_node(builder, NULL);

    node.input = arena_copy(&builder->program->arena, input, sizeof *input);
    node.sort = input->kind == INPUT_LITERAL
                    ? builder_sort(builder, input->literal)
                    : (Sort){input->kind == INPUT_TENSOR ? PARAM_TENSOR : PARAM_SCALAR};
    return append(builder, node);
}

/* The regions take their operands one by one, where their schemas have a list. An unknown operator keeps the
 * values of its keywords there too. */
static Arguments gather_operands(Builder *builder, const Operator *op, Arguments arguments)
{
    int fixed = schema_count_positional(&op->schema) - 1, n = fixed + 1, n_operands = 0;

    if (arguments.n < fixed)
        return arguments;

    Argument *gathered = arena_new(&builder->program->arena, Argument, arguments.n + 1);
    Value *operands = arena_new(&builder->program->arena, Value, arguments.n - fixed);

    for (int i = 0; i < arguments.n; i++) {
        if (i < fixed)
            gathered[i] = arguments.at[i];
        else if (arguments.at[i].keyword && !operator_is_unknown(op))
            gathered[n++] = arguments.at[i];
        else
            operands[n_operands++] = arguments.at[i].value;
    }
    gathered[fixed] = (Argument){NULL, list_value(operands, n_operands)};
    return (Arguments){gathered, n};
}

/* NULL unless the arguments fit the overload as an older torch declared it. */
static const Operator *older_that_fits(Builder *builder, const Operator *op, Arguments arguments)
{
    const Operator *older = operator_older(builder->program->operators, op);
    Value args[MAX_PARAMS];
    guint32 given;

    return older && !match_arguments(&builder->program->arena, &older->schema, arguments, args, &given) ? older
                                                                                                        : NULL;
}

Value builder_call(Builder *builder, const Operator *op, Arguments arguments)
{
    Node node = new_node(builder, op);
    Value args[MAX_PARAMS];

    if (operator_takes_varargs(op))
        arguments = gather_operands(builder, op, arguments);
    node.fault = match_arguments(&builder->program->arena, &op->schema, arguments, args, &node.given);

    const Operator *older = node.fault ? older_that_fits(builder, op, arguments) : NULL;

    return older ? builder_call(builder, older, arguments) : append_call(builder, node, args);
}

Value builder_python(Builder *builder, const char *name, Arguments arguments)
{
    char full_name[32];

    g_snprintf(full_name, sizeof full_name, "python::%s", name);
    return builder_call(builder, operator_find(builder->program->operators, full_name, ""), arguments);
}

Value builder_unknown(Builder *builder, const char *label, Arguments arguments)
{
    return builder_call(builder, operator_unknown(builder->program->operators, label), arguments);
}

Value builder_foreign(Builder *builder, const char *label, Arguments arguments)
{
    return builder_call(builder, operator_foreign(builder->program->operators, label), arguments);
}

Value builder_copy(Builder *builder, const Node *model, const Value *args)
{
    return model->op ? append_call(builder, *model, args) : append(builder, *model);
}

Value operand_renumbered(Arena *arena, Value operand, const Value *now)
{
    if (operand.kind == VALUE_REF)
        return now[operand.n];
    if (!value_has_items(operand))
        return operand;

    Value *items = arena_new(arena, Value, operand.n);

    for (int i = 0; i < operand.n; i++)
        items[i] = operand_renumbered(arena, operand.items[i], now);
    operand.items = items;
    return operand;
}

Value builder_copy_renumbered(Builder *builder, const Node *model, const Value *now)
{
    Value args[MAX_PARAMS];

    for (int i = 0; model->op && i < model->op->schema.n_params; i++)
        args[i] = operand_renumbered(&builder->program->arena, model->args[i], now);
    return builder_copy(builder, model, args);
}

Value builder_name(Builder *builder, Value value, const char *name)
{
    if (value.kind != VALUE_REF || !builder->nodes[value.n].is_temporary)
        value = builder_python(builder, "identity", ARGUMENTS({NULL, value}));
    builder->nodes[value.n].name = name;
    builder->nodes[value.n].is_temporary = false;
    return value;
}

/* A temporary is named for its operator, with a leading underscore and a number. A name that is assigned again
 * gets a number too, so that each value has a name of its own. */
static void name_uniquely(Builder *builder)
{
    g_autoptr(GHashTable) owners = g_hash_table_new(g_str_hash, g_str_equal);
    Arena *arena = &builder->program->arena;
    int count = 0;

    for (int i = builder->n_nodes - 1; i >= 0; i--)
        if (builder->nodes[i].name)
            g_hash_table_insert(owners, (char *)builder->nodes[i].name, &builder->nodes[i]);
    for (Node *node = builder->nodes; node < builder->nodes + builder->n_nodes; node++) {
        if (node->name && g_hash_table_lookup(owners, node->name) == node)
            continue;

        const char *called = node->op && !operator_is_unknown(node->op) ? node->op->stem : "value";
        const char *stem = node->name ? node->name : arena_printf(arena, "_%s", called + strspn(called, "_"));

        do
            node->name = arena_printf(arena, "%s_%d", stem, ++count);
        while (g_hash_table_contains(owners, node->name));
    }
}

enum { USED_WHOLE = G_MININT };

static void note_whole_use(Value operand, const Param *param, void *n_taken)
{
    if (operand.kind == VALUE_REF)
        ((int *)n_taken)[operand.n] = USED_WHOLE;
}

static bool takes_item_from_front(const Node *node)
{
    return node_is(node, INTRINSIC_GETITEM) && node->args[0].kind == VALUE_REF &&
           node->args[1].kind == VALUE_NUMBER && expr_is_small(node->args[1].number) &&
           (guint64)expr_small(node->args[1].number) < G_MAXINT;
}

static void note_item_uses(Builder *builder, Value outputs)
{
    g_autofree int *n_taken = g_new0(int, builder->n_nodes + 1);

    for (const Node *node = builder->nodes; node < builder->nodes + builder->n_nodes; node++) {
        if (takes_item_from_front(node))
            n_taken[node->args[0].n]++;
        else
            node_visit_operands(node, note_whole_use, n_taken);
    }
    operand_visit(outputs, NULL, note_whole_use, n_taken);
    for (int i = 0; i < builder->n_nodes; i++) {
        Node *node = &builder->nodes[i];
        bool is_leading = node->n_unpacked > 1 && n_taken[i] >= node->n_unpacked;

        node->item_use = n_taken[i] <= 0 ? ITEMS_ANY : is_leading ? ITEMS_LEADING : ITEMS_SOME;
    }
}

const Graph *builder_finish(Builder *builder, const char *name, Value outputs)
{
    Arena *arena = &builder->program->arena;
    Graph *graph = arena_new(arena, Graph, 1);
    int n_inputs = 0;

    if (!builder->nodes)
        builder->nodes = arena_new(arena, Node, 0);
    name_uniquely(builder);
    note_item_uses(builder, outputs);
    for (int i = 0; i < builder->n_nodes; i++)
        n_inputs += !builder->nodes[i].op;
    int *inputs = arena_new(arena, int, n_inputs);
    for (int i = 0, next = 0; i < builder->n_nodes; i++)
        if (!builder->nodes[i].op)
            inputs[next++] = i;
    bool bare = outputs.kind != VALUE_LIST;
    *graph = (Graph){.name = name,
                     .nodes = builder->nodes,
                     .n_nodes = builder->n_nodes,
                     .inputs = inputs,
                     .n_inputs = n_inputs,
                     .outputs = bare ? list_value(arena_copy(arena, &outputs, sizeof outputs), 1) : outputs,
                     .returns_bare = bare,
                     .likenesses = nodes_find_alike(arena, builder->nodes, builder->n_nodes)};
    return graph;
}
