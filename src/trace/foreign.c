#include "trace/foreign.h"

#include "expr/symbol.h"
#include "tensor/contents.h"

static bool fits(const Param *declared, Value value)
{
    if (declared->is_list)
        return value_is_list(value);
    return declared->type != PARAM_TENSOR || value.kind == VALUE_TENSOR || value.kind == VALUE_NONE;
}

static void check_result(Context *cx, const Schema *schema, Value result)
{
    bool ok = schema->n_results != 1 || fits(schema->results, result);

    if (schema->n_results > 1)
        ok = value_is_list(result) && result.n == schema->n_results;
    for (int i = 0; schema->n_results > 1 && i < schema->n_results && ok; i++)
        ok = fits(&schema->results[i], value_item(result, i));
    if (!ok)
        context_fail(cx, ERROR_INPUT, "its rule gives %s, which does not fit its schema",
                     value_describe(result));
}

static void forget(Value value, const Param *param, void *cx)
{
    if (value.kind == VALUE_TENSOR)
        contents_forget(cx, value.tensor);
}

/* A rule only describes a new tensor. Its elements, and the storage that it happens to lie in, are not the real
 * ones. */
static Value renewed(Context *cx, Value value)
{
    if (value.kind == VALUE_TENSOR)
        return tensor_value(new_like(cx, value.tensor, value.tensor->layout));
    if (value.kind != VALUE_LIST)
        return value;

    Value *items = arena_new(&cx->arena, Value, value.n);

    for (int i = 0; i < value.n; i++)
        items[i] = renewed(cx, value.items[i]);
    return list_value(items, value.n);
}

static Value apply_foreign(Context *cx, const Call *call)
{
    const ForeignRule *rule = (const ForeignRule *)call->op->row;
    const Schema *schema = &call->op->schema;
    const void *subject = cx->subject;
    guint first_symbol = cx->symbols->len, first_condition = cx->conditions->len;
    Tracer *tracer = tracer_new(cx, false);
    GError *error = NULL;
    Value result = NONE;
    bool applied = rule->apply(rule, tracer, call, &result, &error);

    /* Its nodes go with it, so what arose in them belongs to this call. */
    tracer_free(tracer);
    cx->subject = subject;
    for (guint i = first_symbol; i < cx->symbols->len; i++)
        ((Symbol *)g_ptr_array_index(cx->symbols, i))->subject = subject;
    for (guint i = first_condition; i < cx->conditions->len; i++)
        g_array_index(cx->conditions, Condition, i).subject = subject;
    if (!applied)
        trap_raise_error(&cx->trap, error);
    check_result(cx, schema, result);
    for (int i = 0; i < schema->n_params; i++)
        if (schema->params[i].is_written)
            operand_visit(call->args[i], NULL, forget, cx);
    return schema->n_results == 0 ? NONE : schema->results[0].is_aliased ? result : renewed(cx, result);
}

Row foreign_row(RowFlags flags)
{
    return (Row){"", apply_foreign, .flags = flags | MIXES_DEVICES | IS_FOREIGN};
}
