#include "graph/formula.h"

static Expr round_to_integer(Context *cx, ElementOp op, Expr a)
{
    static const ExprKind kinds[] = {[ELEMENT_FLOOR] = EXPR_FLOOR,
                                     [ELEMENT_CEIL] = EXPR_CEIL,
                                     [ELEMENT_TRUNC] = EXPR_TRUNC,
                                     [ELEMENT_ROUND] = EXPR_ROUND};

    return expr_type(a) == TYPE_FLOAT ? expr_float_unary(cx, kinds[op], a) : expr_convert(cx, a, TYPE_INT);
}

/* The type in which Python does the operation. */
static ExprType common_type(ElementOp op, Expr a, Expr b)
{
    if (expr_type(a) == TYPE_FLOAT || expr_type(b) == TYPE_FLOAT || op == ELEMENT_DIV || op == ELEMENT_SQRT ||
        (op == ELEMENT_POW && expr_is_small(b) && expr_small(b) < 0))
        return TYPE_FLOAT;

    bool is_logical = op == ELEMENT_INVERT || (op >= ELEMENT_BIT_AND && op <= ELEMENT_BIT_XOR);

    return is_logical && expr_type(a) == TYPE_BOOL && expr_type(b) == TYPE_BOOL ? TYPE_BOOL : TYPE_INT;
}

static Expr apply(Context *cx, ElementOp op, Expr a, Expr b)
{
    if (op >= ELEMENT_FLOOR && op <= ELEMENT_ROUND)
        return round_to_integer(cx, op, a);

    ExprType type = common_type(op, a, b);
    Expr result = number_apply(cx, op, expr_convert(cx, a, type), expr_convert(cx, b, type));

    if (!result)
        context_fail(cx, ERROR_INPUT, "the file's arithmetic on %E and %E has no formula", a, b);
    return result;
}

static Expr select_between(Context *cx, Expr condition, Expr then, Expr otherwise)
{
    ExprType type = common_type(ELEMENT_BIT_OR, then, otherwise);

    return expr_select(cx, expr_convert(cx, condition, TYPE_BOOL), expr_convert(cx, then, type),
                       expr_convert(cx, otherwise, type));
}

Expr formula_evaluate(Context *cx, const Formula *formula, const Expr *symbols)
{
    if (formula->kind == FORMULA_SYMBOL && !symbols[formula->value])
        context_fail(cx, ERROR_INPUT, "it has a symbol that no input or value defines");
    switch (formula->kind) {
    case FORMULA_CONSTANT: return expr_int(cx, formula->value);
    case FORMULA_SYMBOL: return symbols[formula->value];
    case FORMULA_REAL: return expr_real(cx, formula->real);
    default: break;
    }

    Expr a = formula_evaluate(cx, formula->a, symbols);
    Expr b = formula->b ? formula_evaluate(cx, formula->b, symbols) : a;

    switch (formula->kind) {
    case FORMULA_CONVERT: return expr_convert(cx, a, (ExprType)formula->value);
    case FORMULA_SELECT: return select_between(cx, a, b, formula_evaluate(cx, formula->c, symbols));
    default: return apply(cx, formula->op, a, b);
    }
}

static const Formula *new_formula(Arena *arena, Formula formula)
{
    return arena_copy(arena, &formula, sizeof formula);
}

static const Formula *constant_formula(Arena *arena, gint64 value)
{
    return new_formula(arena, (Formula){FORMULA_CONSTANT, .value = value});
}

static const Formula *binary_formula(Arena *arena, ElementOp op, const Formula *a, const Formula *b)
{
    return new_formula(arena, (Formula){FORMULA_APPLY, op, .a = a, .b = b});
}

const Formula *formula_of(Arena *arena, Expr e, const Expr *symbols, int n_symbols)
{
    static const ElementOp ops[] = {
        [EXPR_MIN] = ELEMENT_MIN,     [EXPR_MAX] = ELEMENT_MAX,    [EXPR_SUM] = ELEMENT_ADD,
        [EXPR_PRODUCT] = ELEMENT_MUL, [EXPR_GROUP] = ELEMENT_SAME, [EXPR_FLOORDIV] = ELEMENT_FLOOR_DIV};
    const Formula *formula = NULL;

    if (expr_type(e) != TYPE_INT)
        return NULL;
    if (expr_is_constant(e))
        return constant_formula(arena, expr_value(e));
    for (int i = 0; e->kind == EXPR_SYMBOL && i < n_symbols; i++)
        if (symbols[i] == e)
            return new_formula(arena, (Formula){FORMULA_SYMBOL, .value = i});
    if (e->kind >= G_N_ELEMENTS(ops) || ops[e->kind] == ELEMENT_UNKNOWN)
        return NULL;
    for (int i = 0; i < e->n; i++) {
        const Formula *part = formula_of(arena, e->args[i], symbols, n_symbols);

        if (!part)
            return NULL;
        if (e->kind == EXPR_SUM && e->coefs[i] != 1)
            part = binary_formula(arena, ELEMENT_MUL, constant_formula(arena, e->coefs[i]), part);
        formula = formula ? binary_formula(arena, ops[e->kind], formula, part) : part;
    }
    return e->kind == EXPR_SUM && e->value != 0
               ? binary_formula(arena, ELEMENT_ADD, formula, constant_formula(arena, e->value))
               : formula;
}

bool formula_is_linear_step(const Formula *formula, gint64 *constant, const Formula **rest)
{
    if (formula->kind != FORMULA_APPLY ||
        (formula->op != ELEMENT_ADD && formula->op != ELEMENT_SUB && formula->op != ELEMENT_MUL))
        return false;

    const Formula *known = formula->a->kind == FORMULA_CONSTANT ? formula->a : formula->b;

    *rest = known == formula->a ? formula->b : formula->a;
    *constant = known->value;
    return known->kind == FORMULA_CONSTANT && magnitude(*constant) <= G_MAXINT32 &&
           (*constant != 0 || formula->op != ELEMENT_MUL);
}

bool formula_solve(const Formula *formula, gint64 value, int *symbol, gint64 *solution)
{
    const Formula *rest;
    gint64 constant;

    if (!formula_is_linear_step(formula, &constant, &rest)) {
        *symbol = (int)formula->value;
        *solution = value;
        return formula->kind == FORMULA_SYMBOL;
    }
    if (magnitude(value) > G_MAXINT64 / 2)
        return false;
    if (formula->op == ELEMENT_MUL)
        return value % constant == 0 && formula_solve(rest, value / constant, symbol, solution);
    if (formula->op == ELEMENT_ADD)
        return formula_solve(rest, value - constant, symbol, solution);
    /* It is rest - constant, or constant - rest. */
    return formula_solve(rest, rest == formula->a ? value + constant : constant - value, symbol, solution);
}
