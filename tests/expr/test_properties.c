/* Every simplification, bound and decision of seeded random problems, against plain evaluation. */
#include "expr/terms.h"

enum { POINTS = 40 };

typedef struct {
    bool huge;
    int points, decisions;
} Tally;

static bool fits(__int128 value)
{
    return value == (gint64)value;
}

/* Results are promised for programs in which no step overflows. */
static bool evaluate_within_word(const Term *term, const gint64 *at, __int128 *result)
{
    for (int i = 0; i < 3 && term->args[i]; i++)
        if (!evaluate_within_word(term->args[i], at, result))
            return false;
    return term_evaluate(term, at, result) && fits(*result);
}

/* A formula may fail to evaluate where it overflows, but never gives a wrapped number. */
static void check_value(const Problem *problem, const Tally *tally, Expr e, const Number *bindings,
                        __int128 exact)
{
    Number value;

    if (expr_evaluate(e, bindings, &value) ? value.integer != exact : !tally->huge)
        fail_msg("seed %u: %s is not %" G_GINT64_FORMAT, problem->seed, shown(problem->cx, e), (gint64)exact);
}

static void check_point(const Problem *problem, Tally *tally, const gint64 *at)
{
    Number bindings[N_VARIABLES];
    Context *cx = problem->cx;
    __int128 exact;

    for (int i = 0; i < problem->n_facts; i++)
        if (!evaluate_within_word(problem->facts[i], at, &exact) || !exact)
            return;
    for (int i = 0; i < N_VARIABLES; i++)
        bindings[i] = number_int(at[i]);
    for (guint i = 0; i < cx->conditions->len; i++)
        check_value(problem, tally, context_condition(cx, i)->expr, bindings, true);
    tally->points++;
    if (evaluate_within_word(problem->integer, at, &exact)) {
        check_value(problem, tally, problem->simplified, bindings, exact);
        if (exact < problem->range.min || exact > problem->range.max)
            fail_msg("seed %u: %s leaves its interval", problem->seed, shown(cx, problem->simplified));
    }
    if (evaluate_within_word(problem->statement, at, &exact)) {
        check_value(problem, tally, problem->stated, bindings, exact);
        if (problem->truth == (exact ? TRUTH_FALSE : TRUTH_TRUE))
            fail_msg("seed %u: %s is decided wrongly", problem->seed, shown(cx, problem->stated));
    }
}

static void check_problem(const Problem *problem, void *data)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(problem->seed);
    Tally *tally = data;

    tally->decisions += problem->truth != TRUTH_UNKNOWN && expr_is_node(problem->stated);
    for (int point = 0; point < POINTS; point++) {
        gint32 spread = point < POINTS / 2 ? 4 : 70;
        gint64 at[N_VARIABLES];

        for (int i = 0; i < N_VARIABLES; i++) {
            at[i] = g_rand_int_range(random, (gint32)MAX(variable_ranges[i].min, -spread), spread);
            if (tally->huge && g_rand_int_range(random, 0, 4) == 0)
                at[i] *= (gint64)1 << g_rand_int_range(random, 20, 56);
        }
        check_point(problem, tally, at);
    }
}

static void check_problems(bool huge)
{
    Tally tally = {huge};

    for_each_problem(20000, huge, check_problem, &tally);
    assert_true(tally.points > 100000);
    assert_true(tally.decisions > 200);
}

static void results_agree_with_plain_evaluation(Context *cx)
{
    check_problems(false);
}

static void results_near_overflow_are_exact_or_refused(Context *cx)
{
    check_problems(true);
}

RUN_TESTS(TEST(results_agree_with_plain_evaluation), TEST(results_near_overflow_are_exact_or_refused))
