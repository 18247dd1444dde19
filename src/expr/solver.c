/* Refutation by linear arithmetic and case splits.
 *
 * Each monomial becomes a variable, and brings with it its interval, the inequalities that define it and the
 * facts filed under it. Disjunctions wait until the inequalities alone have proved too weak. Whatever does not
 * fit is left out: fewer constraints can lose a refutation but never invent one. */
#include "expr/solver.h"

#include "expr/linear.h"
#include "expr/poly.h"

enum { MAX_SPLITS = 24, MAX_FACTS = 48, MAX_STATED_ROWS = MAX_ROWS * 2 / 3 };

/* How much of a Problem is filled, which is all that backtracking has to restore. */
typedef struct {
    int rows, variables, defined, splits, facts;
} Extent;

typedef struct {
    Context *cx;
    int budget;
    Extent n;
    Row rows[MAX_STATED_ROWS];
    Expr variables[MAX_VARIABLES];
    Expr splits[MAX_SPLITS]; /* an OR, an NE, or an atom with several cases */
    Expr facts[MAX_FACTS];
} Problem;

static int variable_of(Problem *problem, Expr monomial)
{
    for (int v = 0; v < problem->n.variables; v++)
        if (problem->variables[v] == monomial)
            return v;
    if (problem->n.variables == MAX_VARIABLES)
        return -1;
    problem->variables[problem->n.variables] = monomial;
    return problem->n.variables++;
}

typedef struct {
    gint64 scale;
    Expr e;
} Part;

/* The sum of the scaled parts is not negative. */
static void add_row(Problem *problem, const Part *parts, size_t n_parts)
{
    if (problem->n.rows == MAX_STATED_ROWS)
        return;
    Row *row = &problem->rows[problem->n.rows];
    row->variables = 0;
    row->constant = 0;
    for (const Part *part = parts; part < parts + n_parts; part++) {
        Terms terms = terms_of(&part->e);
        if (__builtin_add_overflow((__int128)terms.constant * part->scale, row->constant, &row->constant))
            return;
        for (int i = 0; i < terms.n; i++) {
            int v = variable_of(problem, terms.monomials[i]);
            if (v < 0 || !row_add_term(row, (guint32)v, terms.coefs[i], part->scale))
                return;
        }
    }
    problem->n.rows++;
}

#define NONNEGATIVE(problem, ...) \
    add_row(problem, (const Part[]){__VA_ARGS__}, sizeof((const Part[]){__VA_ARGS__}) / sizeof(Part))

static void add_range(Problem *problem, Expr e, Range range)
{
    if (range.min != G_MININT64)
        NONNEGATIVE(problem, {1, e}, {range.min, INT(-1)});
    if (range.max != G_MAXINT64)
        NONNEGATIVE(problem, {-1, e}, {range.max, INT(1)});
}

static void add_split(Problem *problem, Expr split)
{
    if (problem->n.splits < MAX_SPLITS)
        problem->splits[problem->n.splits++] = split;
}

static void add_statement(Problem *problem, Expr statement)
{
    switch (statement->kind) {
    case EXPR_GE:
    case EXPR_LE:
    case EXPR_EQ: add_range(problem, statement->args[0], comparison_range(statement)); break;
    case EXPR_NE:
    case EXPR_OR: add_split(problem, statement); break;
    case EXPR_AND:
        for (int i = 0; i < statement->n; i++)
            add_statement(problem, statement->args[i]);
        break;
    default:
        if (decide_by_intervals(problem->cx, statement) == TRUTH_FALSE)
            NONNEGATIVE(problem, {1, INT(-1)});
    }
}

static void add_fact(Problem *problem, Expr fact)
{
    for (int i = 0; i < problem->n.facts; i++)
        if (problem->facts[i] == fact)
            return;
    problem->facts[problem->n.facts++] = fact;
    add_statement(problem, fact);
}

/* 0 <= a - b*q < b, for a positive b. */
static void define_quotient(Problem *problem, Expr q)
{
    Expr a = q->args[0], b = q->args[1];

    if (expr_is_constant(b)) {
        NONNEGATIVE(problem, {1, a}, {-expr_value(b), q});
        NONNEGATIVE(problem, {-1, a}, {expr_value(b), q}, {1, b}, {1, INT(-1)});
    } else if (expr_range(problem->cx, b).min > 0) {
        Expr product = expr_mul(problem->cx, b, q);
        NONNEGATIVE(problem, {1, a}, {-1, product});
        NONNEGATIVE(problem, {-1, a}, {1, product}, {1, b}, {1, INT(-1)});
    }
}

/* For each factor x with the others y: (x - min x)*(y - min y) >= 0 and (max x - x)*(y - min y) >= 0. */
static void define_product(Problem *problem, Expr product)
{
    for (int i = 0; i < product->n; i++) {
        Expr x = product->args[i], rest, y = poly_divide(problem->cx, product, x, &rest);
        Range range = expr_range(problem->cx, x);
        gint64 least = expr_range(problem->cx, y).min;
        if (rest != INT(0) || magnitude(least) > G_MAXINT32)
            continue;
        if (magnitude(range.min) <= G_MAXINT32)
            NONNEGATIVE(problem, {1, product}, {-range.min, y}, {-least, x}, {least, INT(range.min)});
        if (magnitude(range.max) <= G_MAXINT32)
            NONNEGATIVE(problem, {-1, product}, {range.max, y}, {least, x}, {-least, INT(range.max)});
    }
}

/* A factor that may be 0, where none can be negative; else NULL. */
static Expr vanishing_factor(Context *cx, Expr product)
{
    Expr found = NULL;

    for (int i = 0; i < product->n; i++) {
        gint64 least = expr_range(cx, product->args[i]).min;

        if (least < 0)
            return NULL;
        found = least == 0 ? product->args[i] : found;
    }
    return found;
}

/* Either that factor and the product are 0, or the product is at least the other factors'. */
static void add_product_case(Problem *problem, Expr product, bool vanishes)
{
    Expr x = vanishing_factor(problem->cx, product), rest;

    NONNEGATIVE(problem, {vanishes ? -1 : 1, x}, {!vanishes, INT(-1)});
    if (vanishes)
        NONNEGATIVE(problem, {-1, product});
    else if (!expr_has(product, HAS_LARGE))
        NONNEGATIVE(problem, {1, product}, {-1, poly_divide(problem->cx, product, x, &rest)});
}

static void define(Problem *problem, Expr variable)
{
    gint64 sign = variable->kind == EXPR_MAX ? 1 : -1;

    add_range(problem, variable, expr_range(problem->cx, variable));
    switch (variable->kind) {
    case EXPR_FLOORDIV: define_quotient(problem, variable); break;
    case EXPR_PRODUCT:
        define_product(problem, variable);
        if (vanishing_factor(problem->cx, variable))
            add_split(problem, variable);
        break;
    case EXPR_SELECT: add_split(problem, variable); break;
    case EXPR_MIN:
    case EXPR_MAX:
        for (int i = 0; i < variable->n; i++)
            NONNEGATIVE(problem, {sign, variable}, {-sign, variable->args[i]});
        add_split(problem, variable);
        break;
    default: break;
    }
    for (const FactList *entry = variable->facts; entry && problem->n.facts < MAX_FACTS; entry = entry->next)
        add_fact(problem, entry->fact);
}

static int count_cases(Expr split)
{
    return split->kind == EXPR_NE || split->kind == EXPR_SELECT || split->kind == EXPR_PRODUCT ? 2 : split->n;
}

static void add_case(Problem *problem, Expr split, int i)
{
    gint64 sign = split->kind == EXPR_MAX || (split->kind == EXPR_NE && i) ? 1 : -1;

    switch (split->kind) {
    case EXPR_OR: add_statement(problem, split->args[i]); break;
    case EXPR_PRODUCT: add_product_case(problem, split, i); break;
    case EXPR_NE: NONNEGATIVE(problem, {sign, split->args[0]}, {split->value, INT(-sign)}, {1, INT(-1)}); break;
    case EXPR_SELECT:
        add_statement(problem, i ? expr_not(problem->cx, split->args[0]) : split->args[0]);
        NONNEGATIVE(problem, {1, split}, {-1, split->args[1 + i]});
        NONNEGATIVE(problem, {-1, split}, {1, split->args[1 + i]});
        break;
    default: NONNEGATIVE(problem, {-sign, split}, {sign, split->args[i]});
    }
}

/* The splits before `next` have had their case chosen. */
static bool refute(Problem *problem, int next)
{
    while (problem->n.defined < problem->n.variables)
        define(problem, problem->variables[problem->n.defined++]);
    if (linear_infeasible(problem->rows, problem->n.rows, &problem->budget))
        return true;
    if (next == problem->n.splits || problem->budget <= 0)
        return false;

    Extent before = problem->n;
    for (int i = 0; i < count_cases(problem->splits[next]); i++) {
        add_case(problem, problem->splits[next], i);
        if (!refute(problem, next + 1))
            return false;
        problem->n = before;
    }
    return true;
}

bool solver_refutes(Context *cx, Expr statement)
{
    Problem problem;

    if (!expr_is_node(statement))
        return statement == EXPR_FALSE;
    problem.cx = cx;
    problem.budget = MAX_PROOF_STEPS;
    problem.n = (Extent){0};
    add_statement(&problem, statement);
    return refute(&problem, 0);
}
