#include "graph/graph.h"

Program *program_new(const char *path)
{
    Program *program = g_new0(Program, 1);

    program->operators = operator_table_new();
    program->path = g_strdup(path);
    program->symbols = g_array_new(FALSE, FALSE, sizeof(SymbolDecl));
    program->modules =
        g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(Module)), &(Module){.path = "", .parent = -1}, 1);
    return program;
}

void program_free(Program *program)
{
    if (program->archive)
        program->release_archive(program->archive);
    g_clear_error(&program->fault);
    g_array_unref(program->symbols);
    g_array_unref(program->modules);
    g_free(program->path);
    operator_table_free(program->operators);
    arena_clear(&program->arena);
    g_free(program);
}

int program_find_symbol(const Program *program, const char *name)
{
    for (guint i = 0; i < program->symbols->len; i++)
        if (strcmp(program_symbol(program, i)->name, name) == 0)
            return (int)i;
    return -1;
}

int program_declare_symbol(Program *program, const char *name, ExprType type)
{
    int index = program_find_symbol(program, name);

    if (index >= 0)
        return index;
    /* PyTorch calls a size that an earlier graph took from data u0, u1 and so on, and such a size may be 0. */
    bool from_data = name[0] == 'u' && g_ascii_isdigit(name[1]);
    SymbolDecl symbol = {.name = arena_strdup(&program->arena, name),
                         .type = type,
                         .range = type == TYPE_INT ? (Range){from_data ? 0 : 1, G_MAXINT64} : RANGE_ALL};
    g_array_append_val(program->symbols, symbol);
    return (int)program->symbols->len - 1;
}

void program_note_example(Program *program, const Formula *formula, gint64 value)
{
    gint64 solution;
    int index;

    if (!formula_solve(formula, value, &index, &solution))
        return;
    program_symbol(program, index)->has_hint = true;
    program_symbol(program, index)->hint = solution;
}

bool graph_has_subgraphs(const Graph *graph)
{
    for (int i = 0; i < graph->n_nodes; i++)
        if (graph->nodes[i].op && graph->nodes[i].op->form == FORM_HIGHER_ORDER)
            return true;
    return false;
}

int graph_find_node(const Graph *graph, const char *name)
{
    for (int i = graph->n_nodes - 1; i >= 0; i--)
        if (strcmp(graph->nodes[i].name, name) == 0)
            return i;
    return -1;
}

void operand_visit(Value operand, const Param *param, OperandVisitor visit, void *data)
{
    if (!value_has_items(operand))
        visit(operand, param, data);
    for (int i = 0; value_has_items(operand) && i < operand.n; i++)
        operand_visit(operand.items[i], param, visit, data);
}

void node_visit_operands(const Node *node, OperandVisitor visit, void *data)
{
    for (int i = 0; node->op && i < node->op->schema.n_params; i++)
        operand_visit(node->args[i], &node->op->schema.params[i], visit, data);
}

bool node_reads(const Node *node, const Param *param)
{
    const Operator *op = node->op;

    if (param->type != PARAM_TENSOR && param->type != PARAM_ANY)
        return true;
    if (param == op->schema.params && node_is(node, INTRINSIC_COND))
        return true;
    /* What is subscripted or split is not read, though it may have one element. */
    return operator_has(op, EFFECT_READS_DATA) && (op->schema.n_params == 1 || param != op->schema.params);
}

/* Whether it has an argument of that name, which is the constant 0 or False. */
static bool is_switched_off(const Node *node, const char *name)
{
    int param = schema_find_param(&node->op->schema, name);
    Value arg = param >= 0 ? node->args[param] : NONE;

    if (arg.kind == VALUE_REAL)
        return arg.real == 0;
    return arg.kind == VALUE_NUMBER && (arg.number == INT(0) || arg.number == EXPR_FALSE);
}

bool node_updates_statistics(const Node *node)
{
    return node_has(node, EFFECT_KEEPS_STATISTICS) && !node->op->written_params &&
           !is_switched_off(node, "training") && !is_switched_off(node, "use_input_stats") &&
           node->args[schema_find_param(&node->op->schema, "running_mean")].kind != VALUE_NONE;
}

bool node_draws(const Node *node)
{
    static const char *const switches[] = {"p", "dropout", "dropout_p", "train"};

    if (!node_has(node, EFFECT_DROPS_OUT))
        return node_has(node, EFFECT_DRAWS);
    for (size_t i = 0; i < G_N_ELEMENTS(switches); i++)
        if (is_switched_off(node, switches[i]))
            return false;
    return true;
}

typedef struct {
    int *last_uses;
    int user;
} Uses;

static void note_use(Value operand, const Param *param, void *data)
{
    Uses *uses = data;

    if (operand.kind == VALUE_REF)
        uses->last_uses[operand.n] = uses->user;
}

int *graph_last_uses(const Graph *graph, Arena *arena)
{
    Uses uses = {.last_uses = arena_new(arena, int, graph->n_nodes), .user = 0};

    for (; uses.user < graph->n_nodes; uses.user++) {
        uses.last_uses[uses.user] = uses.user;
        node_visit_operands(&graph->nodes[uses.user], note_use, &uses);
    }
    operand_visit(graph->outputs, NULL, note_use, &uses);
    return uses.last_uses;
}
