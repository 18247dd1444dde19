#include "graph/graph.h"

Program *program_new(const char *path)
{
    Program *program = g_new0(Program, 1);

    program->operators = operator_table_new();
    program->path = g_strdup(path);
    program->symbols = g_array_new(FALSE, FALSE, sizeof(SymbolDecl));
    return program;
}

void program_free(Program *program)
{
    if (program->archive)
        program->release_archive(program->archive);
    g_array_unref(program->symbols);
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
    SymbolDecl symbol = {arena_strdup(&program->arena, name), type,
                         type == TYPE_INT ? (Range){from_data ? 0 : 1, G_MAXINT64} : RANGE_ALL};
    g_array_append_val(program->symbols, symbol);
    return (int)program->symbols->len - 1;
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
    if (param == op->schema.params && node_is(node, "higher_order::cond"))
        return true;
    /* What is subscripted or split is not read, though it may have one element. */
    return op->row && op->row->flags & READS_DATA && (op->schema.n_params == 1 || param != op->schema.params);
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
    Uses uses = {arena_new(arena, int, graph->n_nodes), 0};

    for (; uses.user < graph->n_nodes; uses.user++) {
        uses.last_uses[uses.user] = uses.user;
        node_visit_operands(&graph->nodes[uses.user], note_use, &uses);
    }
    operand_visit(graph->outputs, NULL, note_use, &uses);
    return uses.last_uses;
}

Expr formula_evaluate(Context *cx, const Formula *formula, const Expr *symbols)
{
    if (formula->kind != FORMULA_APPLY)
        return formula->kind == FORMULA_SYMBOL ? symbols[formula->value] : expr_int(cx, formula->value);

    Expr a = expr_convert(cx, formula_evaluate(cx, formula->a, symbols), TYPE_INT);
    Expr b = expr_convert(cx, formula_evaluate(cx, formula->b, symbols), TYPE_INT);
    Expr result = number_apply(cx, formula->op, a, b);
    if (!result)
        context_fail(cx, ERROR_INPUT, "an input's size has the negative exponent %E", b);
    return result;
}

bool formula_solve(const Formula *formula, gint64 value, int *symbol, gint64 *solution)
{
    if (formula->kind != FORMULA_APPLY) {
        *symbol = (int)formula->value;
        *solution = value;
        return formula->kind == FORMULA_SYMBOL;
    }
    bool constant_first = formula->a->kind == FORMULA_CONSTANT;
    const Formula *constant = constant_first ? formula->a : formula->b,
                  *rest = constant_first ? formula->b : formula->a;
    if (constant->kind != FORMULA_CONSTANT || magnitude(constant->value) > G_MAXINT32 ||
        magnitude(value) > G_MAXINT64 / 2)
        return false;
    switch (formula->op) {
    case ELEMENT_ADD: return formula_solve(rest, value - constant->value, symbol, solution);
    case ELEMENT_SUB:
        return formula_solve(rest, constant_first ? constant->value - value : value + constant->value, symbol,
                             solution);
    case ELEMENT_MUL:
        return constant->value != 0 && value % constant->value == 0 &&
               formula_solve(rest, value / constant->value, symbol, solution);
    default: return false;
    }
}
