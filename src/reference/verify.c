/* --verify. Each real result is compared with the rule's result at the real sizes, and each value of the top
 * graph against its formulas, as far as their conditions hold. */
#include "expr/print.h"
#include "expr/symbol.h"
#include "reference/exec.h"

#include <math.h>

static const char *shown(Context *cx, const Tensor *t)
{
    g_autoptr(GString) text = g_string_new(NULL);

    tensor_print(text, t, true);
    if (t->offset != INT(0))
        expr_print(g_string_append(text, " at offset "), t->offset);
    return arena_strdup(&cx->arena, text->str);
}

/* Whether a predicted number can be the real one. A NULL `bindings` asks the context. */
static bool agrees(Context *cx, Number *bindings, Expr predicted, Expr real)
{
    Number expected, found;

    expr_evaluate(real, NULL, &found);
    if (expr_type(predicted) != found.type)
        return false;
    if (!bindings && !expr_is_constant(predicted))
        return found.type != TYPE_INT || decide(cx, expr_eq(cx, predicted, real)) != TRUTH_FALSE;
    if (bindings)
        solve_binding(bindings, predicted, found);
    if (!expr_evaluate(predicted, bindings, &expected))
        return true;
    return found.type == TYPE_FLOAT ? reals_alike(expected.real, found.real)
                                    : expected.integer == found.integer;
}

static bool sizes_agree(Context *cx, Number *bindings, const Tensor *predicted, const Tensor *real)
{
    bool same = predicted->dtype == real->dtype && device_equal(predicted->device, real->device) &&
                predicted->rank == real->rank;

    for (int d = 0; d < real->rank && same; d++)
        same = agrees(cx, bindings, predicted->sizes[d], real->sizes[d]);
    return same;
}

static bool strides_agree(Context *cx, Number *bindings, const Tensor *predicted, const Tensor *real)
{
    bool same = true;

    for (int d = 0; d < real->rank && same; d++)
        same = real->sizes[d] == INT(1) || agrees(cx, bindings, predicted->strides[d], real->strides[d]);
    return numel_of(real) == INT(0) || (same && agrees(cx, bindings, predicted->offset, real->offset));
}

/* Predictions at the real sizes */

static void check_aliasing(Run *run, Value arg, const Tensor *predicted, const void *real_storage)
{
    for (int i = 0; value_has_items(arg) && i < arg.n; i++)
        check_aliasing(run, arg.items[i], predicted, real_storage);
    if (arg.kind != VALUE_TENSOR || arg.tensor->is_wrapped || numel_of(arg.tensor) == INT(0))
        return;
    bool shares = arg.tensor->storage == predicted->storage;
    /* Other arguments may share memory with the one that the result is a view of, unknown to the rules. */
    if ((shares || predicted == predicted->storage->base) &&
        shares != (machine_storage(run->machine, arg.tensor) == real_storage))
        context_fail(run->running->cx, ERROR_MISMATCH,
                     "the result was predicted %s memory with an argument, but %s",
                     shares ? "to share" : "not to share", shares ? "does not" : "does");
}

static void check_result(Run *run, Value args, Value predicted, const Real *real)
{
    Context *cx = run->running->cx;
    /* What depends on data may rest on a guess. */
    bool guessed = cx->assumed != EXPR_TRUE;

    if (predicted.kind == VALUE_LIST && real->kind == REAL_LIST && predicted.n == real->n) {
        for (int i = 0; i < real->n; i++)
            check_result(run, args, predicted.items[i], &real->items[i]);
    } else if (predicted.kind == VALUE_TENSOR && real->kind == REAL_TENSOR) {
        const void *storage;
        const Tensor *t = machine_describe(run->machine, real->tensor, &storage);
        bool sure_of_layout = !guessed && predicted.tensor->doubts == 0 && numel_of(t) != INT(0);
        if ((!guessed && !sizes_agree(cx, NULL, predicted.tensor, t)) ||
            (sure_of_layout && !strides_agree(cx, NULL, predicted.tensor, t)))
            context_fail(cx, ERROR_MISMATCH, "predicted %s, but the kernel gave %s",
                         shown(cx, predicted.tensor), shown(cx, t));
        if (sure_of_layout)
            check_aliasing(run, args, predicted.tensor, storage);
    } else if (predicted.kind == VALUE_NUMBER && (real->kind == REAL_INT || real->kind == REAL_BOOL)) {
        Expr number = real->kind == REAL_INT ? expr_int(cx, real->integer) : expr_bool(real->integer);
        if (!agrees(cx, NULL, predicted.number, number))
            context_fail(cx, ERROR_MISMATCH, "predicted %E, but the kernel gave %E", predicted.number, number);
    } else if (!guessed && (predicted.kind == VALUE_TENSOR || predicted.kind == VALUE_LIST)) {
        context_fail(cx, ERROR_MISMATCH, "predicted %s, but the kernel gave something else",
                     value_describe(predicted));
    }
}

void verify_prediction(Run *run, const Node *node, const Value *args, Value predicted)
{
    check_result(run, list_value(args, node->op->schema.n_params), predicted, &run->machine->pending);
}

/* Formulas */

/* The first condition of that kind that is false at the symbols' real values; NULL if there is none. */
static const Condition *broken_condition(const Run *run, ConditionKind kind, bool or_unknown)
{
    const Context *cx = run->formulas->cx;
    Number holds;

    for (guint i = 0; i < cx->conditions->len; i++) {
        const Condition *condition = context_condition(cx, i);
        if (condition->kind == kind &&
            (expr_evaluate(condition->expr, run->bindings, &holds) ? !holds.integer : or_unknown))
            return condition;
    }
    return NULL;
}

static bool formulas_apply(Run *run)
{
    const Context *cx = run->formulas->cx;

    for (guint i = 0; i < cx->symbols->len && run->formulas_apply; i++) {
        const Symbol *symbol = context_symbol(cx, i);
        if (symbol->origin == ORIGIN_INPUT && run->bindings[i].type == TYPE_INT &&
            run->bindings[i].integer < symbol->declared.min)
            run->formulas_apply = false;
    }
    return run->formulas_apply = run->formulas_apply && !broken_condition(run, CONDITION_ASSUMED, false);
}

void verify_formulas(Run *run, int node, Value real)
{
    Context *cx = run->running->cx;

    if (real.kind != VALUE_TENSOR && real.kind != VALUE_NUMBER)
        return;
    run->n_verified++;
    if (!run->formulas_apply)
        return;
    Value formula = run->formulas->top->values[node];
    cx->subject = &run->program->graph->nodes[node];
    if (formula.kind == VALUE_NUMBER && real.kind == VALUE_NUMBER &&
        !agrees(cx, run->bindings, formula.number, real.number) && formulas_apply(run))
        context_fail(cx, ERROR_MISMATCH, "its formula is %E, but it is %E", formula.number, real.number);
    if (formula.kind != VALUE_TENSOR || real.kind != VALUE_TENSOR)
        return;

    /* An input whose declared strides overlap is fed as it is given. */
    bool right = sizes_agree(cx, run->bindings, formula.tensor, real.tensor) &&
                 (strides_agree(cx, run->bindings, formula.tensor, real.tensor) ||
                  broken_condition(run, CONDITION_LAYOUT, true));
    if (!right && !run->program->graph->nodes[node].op)
        run->formulas_apply = false;
    if (!right && formulas_apply(run) && !broken_condition(run, CONDITION_ASSUMED, true))
        context_fail(cx, ERROR_MISMATCH, "its formulas are %s, but it is %s", shown(cx, formula.tensor),
                     shown(cx, real.tensor));
}

void verify_conditions(Run *run)
{
    const Condition *broken = formulas_apply(run) ? broken_condition(run, CONDITION_REQUIRED, false) : NULL;

    if (broken) {
        run->running->cx->subject = broken->subject;
        context_fail(run->running->cx, ERROR_MISMATCH,
                     "%E was said to be required, but the program ran without it", broken->expr);
    }
}
