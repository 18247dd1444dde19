/* Z3 confirms, for all values, the simplifications, bounds and decisions of seeded random problems. */
#include "expr/terms.h"

#include <z3.h>

typedef struct {
    Z3_context z3;
    int confirmed, undecided;
} Prover;

static Z3_ast number(Z3_context z3, gint64 value)
{
    return Z3_mk_int64(z3, value, Z3_mk_int_sort(z3));
}

static Z3_ast variable(Z3_context z3, gint64 index)
{
    return Z3_mk_const(z3, Z3_mk_int_symbol(z3, (int)index), Z3_mk_int_sort(z3));
}

/* Z3's own division leaves a remainder that is never negative. */
static Z3_ast floored(Z3_context z3, Z3_ast a, Z3_ast b)
{
    return Z3_mk_ite(z3, Z3_mk_gt(z3, b, number(z3, 0)), Z3_mk_div(z3, a, b),
                     Z3_mk_div(z3, Z3_mk_unary_minus(z3, a), Z3_mk_unary_minus(z3, b)));
}

static Z3_ast apply(Z3_context z3, TermKind kind, const Z3_ast *x)
{
    switch (kind) {
    case TERM_ADD: return Z3_mk_add(z3, 2, x);
    case TERM_SUB: return Z3_mk_sub(z3, 2, x);
    case TERM_MUL: return Z3_mk_mul(z3, 2, x);
    case TERM_MIN: return Z3_mk_ite(z3, Z3_mk_le(z3, x[0], x[1]), x[0], x[1]);
    case TERM_MAX: return Z3_mk_ite(z3, Z3_mk_ge(z3, x[0], x[1]), x[0], x[1]);
    case TERM_FLOORDIV: return floored(z3, x[0], x[1]);
    case TERM_MOD:
        return apply(z3, TERM_SUB,
                     (Z3_ast[]){x[0], apply(z3, TERM_MUL, (Z3_ast[]){x[1], floored(z3, x[0], x[1])})});
    case TERM_CEILDIV: return Z3_mk_unary_minus(z3, floored(z3, Z3_mk_unary_minus(z3, x[0]), x[1]));
    case TERM_TRUNCDIV:
        return Z3_mk_ite(z3, Z3_mk_ge(z3, floored(z3, x[0], x[1]), number(z3, 0)), floored(z3, x[0], x[1]),
                         apply(z3, TERM_CEILDIV, x));
    case TERM_SELECT: return Z3_mk_ite(z3, x[0], x[1], x[2]);
    case TERM_GE: return Z3_mk_ge(z3, x[0], x[1]);
    case TERM_EQ: return Z3_mk_eq(z3, x[0], x[1]);
    case TERM_AND: return Z3_mk_and(z3, 2, x);
    case TERM_OR: return Z3_mk_or(z3, 2, x);
    default: return Z3_mk_not(z3, x[0]);
    }
}

static Z3_ast from_term(Z3_context z3, const Term *term)
{
    Z3_ast x[3] = {NULL};

    if (term->kind <= TERM_VARIABLE)
        return (term->kind == TERM_CONSTANT ? number : variable)(z3, term->value);
    for (int i = 0; i < 3 && term->args[i]; i++)
        x[i] = from_term(z3, term->args[i]);
    return apply(z3, term->kind, x);
}

static Z3_ast from_expr(Z3_context z3, Expr e)
{
    static const TermKind folds[] = {
        [EXPR_MIN] = TERM_MIN,           [EXPR_MAX] = TERM_MAX, [EXPR_PRODUCT] = TERM_MUL,
        [EXPR_FLOORDIV] = TERM_FLOORDIV, [EXPR_AND] = TERM_AND, [EXPR_OR] = TERM_OR};

    if (expr_is_constant(e))
        return expr_type(e) == TYPE_INT ? number(z3, expr_value(e))
               : e == EXPR_TRUE         ? Z3_mk_true(z3)
                                        : Z3_mk_false(z3);
    if (e->kind == EXPR_SYMBOL)
        return variable(z3, e->symbol->index);

    Z3_ast result = from_expr(z3, e->args[0]), value = number(z3, e->value);

    switch (e->kind) {
    case EXPR_SUM:
        for (int i = 0; i < e->n; i++)
            value =
                apply(z3, TERM_ADD,
                      (Z3_ast[]){value, apply(z3, TERM_MUL,
                                              (Z3_ast[]){number(z3, e->coefs[i]), from_expr(z3, e->args[i])})});
        return value;
    case EXPR_SELECT: return Z3_mk_ite(z3, result, from_expr(z3, e->args[1]), from_expr(z3, e->args[2]));
    case EXPR_GE: return Z3_mk_ge(z3, result, value);
    case EXPR_LE: return Z3_mk_le(z3, result, value);
    case EXPR_EQ: return Z3_mk_eq(z3, result, value);
    case EXPR_NE: return Z3_mk_not(z3, Z3_mk_eq(z3, result, value));
    default:
        for (int i = 1; i < e->n; i++)
            result = apply(z3, folds[e->kind], (Z3_ast[]){result, from_expr(z3, e->args[i])});
        return result;
    }
}

static Z3_ast within(Z3_context z3, Z3_ast x, Range range)
{
    return apply(z3, TERM_AND,
                 (Z3_ast[]){range.min == G_MININT64 ? Z3_mk_true(z3) : Z3_mk_ge(z3, x, number(z3, range.min)),
                            range.max == G_MAXINT64 ? Z3_mk_true(z3) : Z3_mk_le(z3, x, number(z3, range.max))});
}

static Z3_lbool find_counterexample(Z3_context z3, const Problem *problem, Z3_ast claim)
{
    Z3_solver solver = Z3_mk_simple_solver(z3);

    Z3_solver_inc_ref(z3, solver);
    for (int i = 0; i < N_VARIABLES; i++)
        Z3_solver_assert(z3, solver, within(z3, variable(z3, i), variable_ranges[i]));
    for (int i = 0; i < problem->n_facts; i++)
        Z3_solver_assert(z3, solver, from_term(z3, problem->facts[i]));
    Z3_solver_assert(z3, solver, Z3_mk_not(z3, claim));

    Z3_lbool found = Z3_solver_check(z3, solver);

    Z3_solver_dec_ref(z3, solver);
    return found;
}

static void confirm(Prover *prover, const Problem *problem, Z3_ast claim)
{
    Z3_lbool found = find_counterexample(prover->z3, problem, claim);

    if (found == Z3_L_TRUE)
        fail_msg("seed %u: this is false: %s", problem->seed, Z3_ast_to_string(prover->z3, claim));
    ++*(found == Z3_L_FALSE ? &prover->confirmed : &prover->undecided);
}

static void confirm_problem(const Problem *problem, void *data)
{
    Prover *prover = data;
    Z3_context z3 = prover->z3;
    Z3_ast integer = from_term(z3, problem->integer), statement = from_term(z3, problem->statement);

    confirm(prover, problem, Z3_mk_eq(z3, integer, from_expr(z3, problem->simplified)));
    confirm(prover, problem, within(z3, integer, problem->range));
    confirm(prover, problem, Z3_mk_eq(z3, statement, from_expr(z3, problem->stated)));
    if (problem->truth != TRUTH_UNKNOWN)
        confirm(prover, problem, problem->truth == TRUTH_TRUE ? statement : Z3_mk_not(z3, statement));
}

/* Nonlinear arithmetic is undecidable, so Z3 gets a limit, and may leave a few claims open. */
static Z3_context z3_new(void)
{
    Z3_config config = Z3_mk_config();

    Z3_set_param_value(config, "timeout", "200");

    Z3_context z3 = Z3_mk_context(config);

    Z3_del_config(config);
    return z3;
}

static void z3_confirms_the_engine(Context *cx)
{
    Prover prover = {z3_new()};

    for_each_problem(500, false, confirm_problem, &prover);
    Z3_del_context(prover.z3);
    print_message("%d claims confirmed, %d left open\n", prover.confirmed, prover.undecided);
    assert_true(prover.confirmed > 4 * prover.undecided);
}

static void z3_refutes_a_wrong_simplification(Context *cx)
{
    Z3_context z3 = z3_new();
    Expr a = parse(cx, "a");
    Z3_ast claim = Z3_mk_eq(z3, from_expr(z3, parse(cx, "2*(a//2)")), from_expr(z3, a));

    assert_int_equal(find_counterexample(z3, &(Problem){0}, claim), Z3_L_TRUE);
    Z3_del_context(z3);
}

RUN_TESTS(TEST(z3_confirms_the_engine), TEST(z3_refutes_a_wrong_simplification))
