#include "expr/conditions.h"

#include "expr/print.h"
#include "expr/symbol.h"

enum { LAST_DOUBT = 63 };

const char *condition_kind_name(ConditionKind kind)
{
    static const char *const names[] = {"required", "assumed", "layout"};
    return names[kind];
}

static void record(Context *cx, ConditionKind kind, Expr statement)
{
    if (expr_is(statement, EXPR_AND)) {
        for (int i = 0; i < statement->n; i++)
            record(cx, kind, statement->args[i]);
        return;
    }
    /* What an operator requires after it has assumed something, it may not require otherwise. */
    Expr premise = kind == CONDITION_REQUIRED ? expr_and(cx, cx->premise, cx->assumed) : cx->premise;
    Expr stated = expr_implies(cx, premise, statement);
    if (!expr_is_node(stated))
        return;
    if (!(stated->recorded & 1 << kind)) {
        Condition condition = {kind, stated, cx->subject};
        stated->recorded |= 1 << kind;
        g_array_append_val(cx->conditions, condition);
        if (kind == CONDITION_LAYOUT)
            stated->doubt = MIN(cx->n_doubts, LAST_DOUBT), cx->n_doubts++;
    }
    if (kind == CONDITION_LAYOUT) {
        cx->doubts |= (Doubts)1 << stated->doubt;
        cx->format_doubts &= ~((Doubts)1 << stated->doubt);
    }
}

static void adopt(Context *cx, ConditionKind kind, Expr statement)
{
    record(cx, kind, statement);
    if (kind == CONDITION_ASSUMED)
        cx->assumed = expr_and(cx, cx->assumed, statement);
    if (kind != CONDITION_LAYOUT)
        facts_add(cx, statement);
}

static bool is_turned(const Context *cx, Expr statement)
{
    g_autofree char *text = cx->turned ? expr_to_string(statement) : NULL;

    for (const Turned *turned = cx->turned; turned; turned = turned->next)
        if (strcmp(turned->statement, text) == 0)
            return true;
    return false;
}

static bool guess(Context *cx, ConditionKind kind, Expr statement)
{
    Doubts before = cx->doubts;

    if (is_turned(cx, statement)) {
        adopt(cx, kind, expr_not(cx, statement));
        return false;
    }
    cx->doubts = 0;
    adopt(cx, kind, statement);
    cx->guesses =
        arena_copy(&cx->arena, &(Guess){kind, statement, cx->subject, cx->doubts, cx->guesses}, sizeof(Guess));
    cx->doubts |= before;
    return true;
}

static Expr still_open(Context *cx, Expr statement)
{
    return refine(cx, expr_current(cx, statement));
}

bool condition_add(Context *cx, ConditionKind kind, Expr statement)
{
    statement = still_open(cx, statement);
    if (!expr_is_node(statement))
        return statement == EXPR_TRUE;
    if (kind != CONDITION_REQUIRED && expr_has(statement, HAS_UNHINTED))
        return guess(cx, kind, statement);
    if (cx->examples_run && kind == CONDITION_REQUIRED && !expr_has(statement, HAS_UNHINTED) &&
        !holds_at_probes(statement))
        return false;
    adopt(cx, kind, statement);
    return true;
}

void condition_add_format(Context *cx, Expr statement)
{
    Doubts doubts = cx->doubts, format_doubts = cx->format_doubts;
    guint32 first_new = cx->n_doubts;

    Expr open = still_open(cx, statement);

    /* One that the facts rule out is listed as it was, since the strides are then in doubt at all sizes. */
    statement = open == EXPR_FALSE ? statement : open;
    record(cx, CONDITION_LAYOUT, statement);
    cx->format_doubts = format_doubts;
    for (guint32 bit = first_new; bit < MIN(cx->n_doubts, LAST_DOUBT); bit++)
        cx->format_doubts |= (Doubts)1 << bit;
    if (!holds_at_probes(statement))
        cx->doubts = doubts;
}

static bool answer(Context *cx, ConditionKind kind, Expr question, bool preferred)
{
    if (condition_add(cx, kind, preferred ? question : expr_not(cx, question)))
        return preferred;
    return !preferred;
}

bool symbolic_choose(Context *cx, ConditionKind kind, Expr question)
{
    return answer(cx, kind, question, holds_at_probes(question));
}

bool choose_usual(Context *cx, ConditionKind kind, Expr question)
{
    if (!expr_is_node(question))
        return question == EXPR_TRUE;
    return answer(cx, kind, question, expr_has(question, HAS_UNHINTED) || holds_at_probes(question));
}

/* The flags do not show that a symbol from data was observed. */
static bool has_example(Expr e)
{
    if (!expr_has(e, HAS_UNHINTED))
        return true;
    for (int i = 0; i < e->n; i++)
        if (!has_example(e->args[i]))
            return false;
    return e->kind != EXPR_SYMBOL || e->symbol->has_hint;
}

bool symbolic_choose_rare(Context *cx, ConditionKind kind, Expr question)
{
    return answer(cx, kind, question, has_example(question) && holds_at_probes(question));
}

gint64 nearest_possible(Context *cx, Expr e, gint64 probe)
{
    enum { MAX_STEPS = 64 };

    if (cx->scope_depth == 0)
        return probe;
    e = expr_current(cx, e);
    probe = CLAMP(probe, expr_range(cx, e).min, expr_range(cx, e).max);
    for (int i = 0; i < MAX_STEPS && proves(cx, expr_lt(cx, e, expr_int(cx, probe))); i++)
        probe--;
    for (int i = 0; i < MAX_STEPS && proves(cx, expr_lt(cx, expr_int(cx, probe), e)); i++)
        probe++;
    return probe;
}

Expr choose_value(Context *cx, Expr e)
{
    Number probe;

    e = expr_current(cx, e);
    if (expr_is_constant(e))
        return e;
    if (expr_type(e) == TYPE_BOOL)
        return expr_bool(choose(cx, CONDITION_ASSUMED, e));
    if (expr_evaluate(e, NULL, &probe)) {
        if (probe.type == TYPE_INT)
            probe.integer = nearest_possible(cx, e, probe.integer);

        Expr value = expr_from_number(cx, probe);
        Expr equal =
            probe.type == TYPE_INT ? expr_eq(cx, e, value) : expr_float_binary(cx, EXPR_FLOAT_EQ, e, value);
        if (condition_add(cx, CONDITION_ASSUMED, equal))
            return value;
    }
    context_fail(cx, ERROR_UNSUPPORTED, "the result's structure depends on %E, which has no example value", e);
}

/* This is no new guess: the strides were made on this side, so only the layout condition can be turned. */
void conditions_promote(Context *cx, Doubts doubts)
{
    cx->promoted |= doubts;
    for (guint i = 0, n = cx->conditions->len; i < n && doubts; i++) {
        Condition condition = *context_condition(cx, i);
        if (condition.kind != CONDITION_LAYOUT || !(doubts >> condition.expr->doubt & 1))
            continue;
        Expr open = still_open(cx, condition.expr);
        if (expr_is_node(open))
            adopt(cx, CONDITION_ASSUMED, open);
    }
}

void conditions_roll_back(Context *cx, Checkpoint checkpoint)
{
    for (guint i = checkpoint.n_conditions; i < cx->conditions->len; i++)
        context_condition(cx, i)->expr->recorded &= ~(1 << context_condition(cx, i)->kind);
    g_array_set_size(cx->conditions, checkpoint.n_conditions);
    cx->n_doubts = checkpoint.n_doubts;
    facts_restore(cx, checkpoint.facts, checkpoint.scope_depth);
}
