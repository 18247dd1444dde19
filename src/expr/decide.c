/* Decisions, cheapest first: a statement that is itself a fact, intervals, then the solver. */
#include "expr/evaluate.h"
#include "expr/facts.h"
#include "expr/solver.h"

static Truth truth_of(bool value)
{
    return value ? TRUTH_TRUE : TRUTH_FALSE;
}

static Truth opposite(Truth truth)
{
    return truth == TRUTH_UNKNOWN ? truth : truth_of(truth == TRUTH_FALSE);
}

bool holds_at_probes(Expr statement)
{
    Number value;
    return expr_evaluate(statement, NULL, &value) && value.integer;
}

static Truth comparison_by_intervals(Context *cx, Expr comparison)
{
    Range core = expr_range(cx, comparison->args[0]), allowed = comparison_range(comparison);

    if (comparison->kind == EXPR_NE)
        allowed = (Range){comparison->value, comparison->value};
    Truth inside = core.min >= allowed.min && core.max <= allowed.max ? TRUTH_TRUE
                   : core.min > allowed.max || core.max < allowed.min ? TRUTH_FALSE
                                                                      : TRUTH_UNKNOWN;
    return comparison->kind == EXPR_NE ? opposite(inside) : inside;
}

Truth decide_by_intervals(Context *cx, Expr statement)
{
    if (statement->stated.min == statement->stated.max)
        return truth_of(statement->stated.min);
    if (expr_is_comparison(statement))
        return comparison_by_intervals(cx, statement);
    if (statement->kind == EXPR_NOT)
        return opposite(decide_by_intervals(cx, statement->args[0]));
    if (statement->kind != EXPR_AND && statement->kind != EXPR_OR)
        return float_comparison_truth(cx, statement);

    Truth settling = truth_of(statement->kind == EXPR_OR), result = opposite(settling);
    for (int i = 0; i < statement->n; i++) {
        Truth part = decide_by_intervals(cx, statement->args[i]);
        if (part == settling)
            return settling;
        if (part == TRUTH_UNKNOWN)
            result = part;
    }
    return result;
}

/* A bound on one symbol that no fact relates to another: its interval is all there is to know. */
static bool is_plain_bound(Expr statement)
{
    return expr_is_comparison(statement) && statement->args[0]->kind == EXPR_SYMBOL &&
           !statement->args[0]->facts;
}

static Truth decide_by_solver(Context *cx, Expr statement)
{
    /* Probes that fit the facts are a counterexample to one of the two answers. */
    Number sample = {0};
    bool has_sample = cx->probes_fit && expr_evaluate(statement, NULL, &sample);

    if ((!has_sample || sample.integer) && solver_refutes(cx, expr_not(cx, statement)))
        return TRUTH_TRUE;
    if ((!has_sample || !sample.integer) && solver_refutes(cx, statement))
        return TRUTH_FALSE;
    return TRUTH_UNKNOWN;
}

Truth symbolic_decide(Context *cx, Expr statement)
{
    Truth truth = decide_by_intervals(cx, statement);

    if (truth != TRUTH_UNKNOWN || is_plain_bound(statement))
        return truth;
    Expr known = memo_get(cx, MEMO_DECIDE, statement, NULL);
    if (!known) {
        Expr current = expr_current(cx, statement);
        truth = current == statement ? decide_by_solver(cx, statement) : decide(cx, current);
        known = memo_put(cx, MEMO_DECIDE, statement, NULL, INT(truth));
    }
    return (Truth)expr_small(known);
}

bool symbolic_proves(Context *cx, Expr statement)
{
    Number sample;

    if (cx->probes_fit && expr_evaluate(statement, NULL, &sample) && !sample.integer)
        return false;
    return symbolic_decide(cx, statement) == TRUTH_TRUE;
}

Expr refine(Context *cx, Expr statement)
{
    Truth truth = decide(cx, statement);

    if (truth != TRUTH_UNKNOWN)
        return expr_bool(truth == TRUTH_TRUE);
    if (statement->kind != EXPR_AND && statement->kind != EXPR_OR)
        return statement;
    Expr result = memo_get(cx, MEMO_REFINE, statement, NULL);
    if (result)
        return result;
    result = expr_bool(statement->kind == EXPR_AND);
    for (int i = 0; i < statement->n; i++)
        result = (statement->kind == EXPR_AND ? expr_and : expr_or)(cx, result, refine(cx, statement->args[i]));
    return memo_put(cx, MEMO_REFINE, statement, NULL, result);
}
