#include "expr/terms.h"

const Range variable_ranges[N_VARIABLES] = {
    {1, G_MAXINT64}, {1, G_MAXINT64}, {0, G_MAXINT64}, {G_MININT64, G_MAXINT64}};

typedef struct {
    Problem problem;
    GRand *random;
    bool huge;
} Generator;

static int below(Generator *generator, int n)
{
    return g_rand_int_range(generator->random, 0, n);
}

static const Term *term_new(Generator *generator, Term term)
{
    return arena_copy(&generator->problem.cx->arena, &term, sizeof term);
}

static const Term *constant(Generator *generator, gint64 value)
{
    return term_new(generator, (Term){TERM_CONSTANT, value});
}

static const Term *random_constant(Generator *generator)
{
    static const gint64 common[] = {0, 1, 1, 2, 2, 3, 4, 5, 7, 8, 16, 31, 32};
    static const gint64 huge[] = {G_MAXINT32,         (gint64)1 << 32, G_MAXINT64 / 4, G_MAXINT64 / 2,
                                  G_MAXINT64 / 2 + 1, G_MAXINT64 - 1,  G_MAXINT64};
    gint64 value = generator->huge && below(generator, 3) == 0 ? huge[below(generator, G_N_ELEMENTS(huge))]
                                                               : common[below(generator, G_N_ELEMENTS(common))];

    return constant(generator, below(generator, 4) ? value : -value - below(generator, 2));
}

static const Term *random_integer(Generator *generator, int depth);

static const Term *random_divisor(Generator *generator, int depth)
{
    const Term *term = below(generator, 4) ? random_constant(generator) : random_integer(generator, depth);
    bool negative = below(generator, 5) == 0;

    if (term->kind == TERM_CONSTANT)
        return term->value ? term : constant(generator, 2);
    return term_new(generator, (Term){negative ? TERM_MIN : TERM_MAX,
                                      .args = {term, constant(generator, negative ? -1 : 1)}});
}

static const Term *random_statement(Generator *generator, int depth)
{
    static const TermKind kinds[] = {TERM_GE, TERM_GE, TERM_GE, TERM_EQ, TERM_EQ, TERM_AND, TERM_OR, TERM_NOT};
    Term term = {kinds[below(generator, depth > 0 ? G_N_ELEMENTS(kinds) : 5)]};

    for (int i = 0; i < (term.kind == TERM_NOT ? 1 : 2); i++)
        term.args[i] = term.kind >= TERM_AND ? random_statement(generator, depth - 1)
                                             : random_integer(generator, depth - i);
    return term_new(generator, term);
}

static const Term *random_integer(Generator *generator, int depth)
{
    static const TermKind kinds[] = {TERM_VARIABLE, TERM_ADD, TERM_ADD,     TERM_SUB,      TERM_SUB,
                                     TERM_MUL,      TERM_MUL, TERM_MIN,     TERM_MAX,      TERM_FLOORDIV,
                                     TERM_FLOORDIV, TERM_MOD, TERM_CEILDIV, TERM_TRUNCDIV, TERM_SELECT};
    Term term = {depth > 0 ? kinds[below(generator, G_N_ELEMENTS(kinds))] : TERM_VARIABLE,
                 below(generator, N_VARIABLES)};

    if (term.kind == TERM_VARIABLE)
        return below(generator, 4) ? term_new(generator, term) : random_constant(generator);
    term.args[0] = (term.kind == TERM_SELECT ? random_statement : random_integer)(generator, depth - 1);
    for (int i = 1; i < (term.kind == TERM_SELECT ? 3 : 2); i++)
        term.args[i] = term.kind >= TERM_FLOORDIV && term.kind != TERM_SELECT
                           ? random_divisor(generator, depth - 1)
                       : below(generator, 3) ? random_integer(generator, depth - 1)
                                             : random_constant(generator);
    return term_new(generator, term);
}

static Expr build(Context *cx, const Term *term)
{
    static Expr (*const binary[])(Context *, Expr, Expr) = {
        [TERM_ADD] = expr_add, [TERM_SUB] = expr_sub,         [TERM_MUL] = expr_mul,
        [TERM_MIN] = expr_min, [TERM_MAX] = expr_max,         [TERM_FLOORDIV] = expr_floordiv,
        [TERM_MOD] = expr_mod, [TERM_CEILDIV] = expr_ceildiv, [TERM_TRUNCDIV] = expr_truncdiv,
        [TERM_GE] = expr_ge,   [TERM_EQ] = expr_eq,           [TERM_AND] = expr_and,
        [TERM_OR] = expr_or,
    };
    Expr args[3] = {NULL};

    for (int i = 0; i < 3 && term->args[i]; i++)
        args[i] = build(cx, term->args[i]);
    switch (term->kind) {
    case TERM_CONSTANT: return expr_int(cx, term->value);
    case TERM_VARIABLE: return expr_current(cx, context_symbol(cx, (guint)term->value)->expr);
    case TERM_SELECT: return expr_select(cx, args[0], args[1], args[2]);
    case TERM_NOT: return expr_not(cx, args[0]);
    default: return binary[term->kind](cx, args[0], args[1]);
    }
}

static void generate(void *data)
{
    static const char *const names[N_VARIABLES] = {"a", "b", "u", "z"};
    Generator *generator = data;
    Problem *problem = &generator->problem;
    Context *cx = problem->cx;

    for (int i = 0; i < N_VARIABLES; i++)
        symbol_new_input(cx, names[i], TYPE_INT, variable_ranges[i],
                         below(generator, 2) ? number_int(1 + below(generator, 9)) : (Number){0});
    for (int i = below(generator, MAX_GIVEN + 1); i > 0; i--) {
        const Term *fact = random_statement(generator, 1 + below(generator, 2));

        if (condition_add(cx, CONDITION_REQUIRED, build(cx, fact)))
            problem->facts[problem->n_facts++] = fact;
    }
    problem->integer = random_integer(generator, 1 + below(generator, 4));
    problem->statement = random_statement(generator, 1 + below(generator, 3));
    problem->simplified = build(cx, problem->integer);
    problem->range = expr_range(cx, problem->simplified);
    problem->stated = build(cx, problem->statement);
    problem->truth = decide(cx, problem->stated);
}

void for_each_problem(guint32 count, bool huge, void (*check)(const Problem *problem, void *data), void *data)
{
    const char *factor = g_getenv("SYMSHAPE_SEEDS");

    count *= factor ? (guint32)g_ascii_strtoull(factor, NULL, 10) : 1;
    for (guint32 seed = 0; seed < count; seed++) {
        g_autoptr(Context) cx = context_new();
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(GError) error = NULL;
        Generator generator = {{seed, cx}, random, huge};

        if (trap_run(&cx->trap, generate, &generator, &error))
            check(&generator.problem, data);
        else if (!huge || !strstr(error->message, "overflows"))
            fail_msg("seed %u raised: %s", seed, error->message);
    }
}

static __int128 divide(TermKind kind, __int128 a, __int128 b)
{
    bool inexact = a % b != 0, negative = (a < 0) != (b < 0);
    __int128 floor = a / b - (inexact && negative);

    switch (kind) {
    case TERM_FLOORDIV: return floor;
    case TERM_MOD: return a - b * floor;
    case TERM_CEILDIV: return floor + inexact;
    default: return a / b;
    }
}

bool term_evaluate(const Term *term, const gint64 *variables, __int128 *result)
{
    __int128 x[3] = {0};

    for (int i = 0; i < 3 && term->args[i]; i++)
        if (!term_evaluate(term->args[i], variables, &x[i]) || x[i] >> 125 != -(x[i] < 0))
            return false;
    switch (term->kind) {
    case TERM_CONSTANT: *result = term->value; break;
    case TERM_VARIABLE: *result = variables[term->value]; break;
    case TERM_ADD: *result = x[0] + x[1]; break;
    case TERM_SUB: *result = x[0] - x[1]; break;
    case TERM_MUL: return !__builtin_mul_overflow(x[0], x[1], result);
    case TERM_MIN: *result = MIN(x[0], x[1]); break;
    case TERM_MAX: *result = MAX(x[0], x[1]); break;
    case TERM_SELECT: *result = x[0] ? x[1] : x[2]; break;
    case TERM_GE: *result = x[0] >= x[1]; break;
    case TERM_EQ: *result = x[0] == x[1]; break;
    case TERM_AND: *result = x[0] && x[1]; break;
    case TERM_OR: *result = x[0] || x[1]; break;
    case TERM_NOT: *result = !x[0]; break;
    default:
        if (x[1] == 0)
            return false;
        *result = divide(term->kind, x[0], x[1]);
    }
    return true;
}
