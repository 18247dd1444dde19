/* Dropping implied conditions.
 *
 * A condition may go if the others that stay imply it and can stand in for it: required ones for any kind,
 * assumed ones for assumed and layout ones, and layout ones for their own kind. Holding each against all the
 * others takes quadratic time, so a long list is only held against what came later, which is where the stronger
 * condition lies, since the earlier ones were facts when each was recorded. */
#include "expr/conditions.h"

enum { MAX_EXHAUSTIVE = 64 };

/* Leaves the survivors of that kind as facts. */
static void prune_against_later(Context *cx, ConditionKind kind)
{
    for (guint i = cx->conditions->len; i-- > 0;) {
        Condition *condition = &g_array_index(cx->conditions, Condition, i);
        if (condition->kind != kind)
            continue;
        Truth truth = decide(cx, condition->expr);
        if (truth == TRUTH_TRUE)
            condition->expr = EXPR_TRUE;
        else if (truth == TRUTH_UNKNOWN)
            facts_add(cx, condition->expr);
    }
}

/* The statement without the alternatives that the other conditions rule out; true if they imply it. */
static Expr refine_against_others(Context *cx, guint index)
{
    const Condition *condition = context_condition(cx, index);
    Scope scope = scope_enter(cx, EXPR_TRUE);

    for (guint i = 0; i < cx->conditions->len; i++) {
        const Condition *other = context_condition(cx, i);
        if (i != index && other->kind <= condition->kind && decide(cx, other->expr) == TRUTH_UNKNOWN)
            facts_add(cx, other->expr);
    }
    Expr refined = refine(cx, condition->expr);
    scope_leave(cx, scope);
    return refined == EXPR_FALSE ? condition->expr : refined;
}

static void remove_dropped(Context *cx)
{
    guint kept = 0;

    for (guint i = 0; i < cx->conditions->len; i++)
        if (context_condition(cx, i)->expr != EXPR_TRUE)
            g_array_index(cx->conditions, Condition, kept++) = *context_condition(cx, i);
    g_array_set_size(cx->conditions, kept);
}

void conditions_prune(Context *cx)
{
    facts_reset(cx);
    Scope scope = scope_enter(cx, EXPR_TRUE);
    for (ConditionKind kind = CONDITION_REQUIRED; kind <= CONDITION_LAYOUT; kind++)
        prune_against_later(cx, kind);
    scope_leave(cx, scope);
    remove_dropped(cx);

    for (guint i = 0; i < cx->conditions->len && cx->conditions->len <= MAX_EXHAUSTIVE; i++)
        g_array_index(cx->conditions, Condition, i).expr = refine_against_others(cx, i);
    remove_dropped(cx);
}
