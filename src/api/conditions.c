/* Questions, conditions, and what a front end knows of data. */
#include "api/api.h"

#include "expr/symbol.h"
#include "ops/arguments.h"
#include "tensor/contents.h"

static Expr statement_of(Context *cx, const Request *request)
{
    Value value = request->values[0]->value;

    if (value.kind != VALUE_NUMBER)
        context_fail(cx, ERROR_INPUT, "a statement must be a bool, but is %s", value_describe(value));
    return expr_convert(cx, expr_current(cx, value.number), TYPE_BOOL);
}

static Value serve_decide(Context *cx, Request *request)
{
    return number_value(refine(cx, statement_of(cx, request)));
}

static Value serve_choose(Context *cx, Request *request)
{
    return number_value(expr_bool(tracer_guard(request->context->tracer, statement_of(cx, request))));
}

static Value serve_require(Context *cx, Request *request)
{
    tracer_state(request->context->tracer, CONDITION_REQUIRED, statement_of(cx, request));
    return NONE;
}

static SymshapeTruth truth_of(const SymshapeValue *answer)
{
    if (!answer || expr_is_node(answer->value.number))
        return SYMSHAPE_UNKNOWN;
    return answer->value.number == EXPR_TRUE ? SYMSHAPE_TRUE : SYMSHAPE_FALSE;
}

SymshapeTruth symshape_decide(SymshapeContext *context, SymshapeValue *statement)
{
    return truth_of(
        api_serve((Request){.serve = serve_decide, .context = context, .values = &statement, .count = 1}));
}

SymshapeTruth symshape_choose(SymshapeContext *context, SymshapeValue *question)
{
    return truth_of(
        api_serve((Request){.serve = serve_choose, .context = context, .values = &question, .count = 1}));
}

SymshapeStatus symshape_require(SymshapeContext *context, SymshapeValue *statement)
{
    return api_serve_for_status(
        (Request){.serve = serve_require, .context = context, .values = &statement, .count = 1});
}

static Value serve_conditions(Context *cx, Request *request)
{
    SymshapeConditionKind kind = *(const SymshapeConditionKind *)request->detail;
    Value *items = arena_new(&cx->arena, Value, cx->conditions->len);
    int n = 0;

    if ((unsigned)kind > SYMSHAPE_LAYOUT)
        context_fail(cx, ERROR_INPUT, "there is no kind of condition with the number %d", (int)kind);
    for (guint i = 0; i < cx->conditions->len; i++)
        if (context_condition(cx, i)->kind == (ConditionKind)kind)
            items[n++] = number_value(context_condition(cx, i)->expr);
    return list_value(items, n);
}

SymshapeValue *symshape_conditions(SymshapeContext *context, SymshapeConditionKind kind)
{
    return api_serve((Request){.serve = serve_conditions, .context = context, .detail = &kind});
}

/* Data */

static Expr equality(Context *cx, Expr a, Expr b)
{
    ExprType type = expr_type(a) == TYPE_FLOAT || expr_type(b) == TYPE_FLOAT ? TYPE_FLOAT : TYPE_INT;

    return number_apply(cx, ELEMENT_EQ, expr_convert(cx, a, type), expr_convert(cx, b, type));
}

static Value serve_observe(Context *cx, Request *request)
{
    Value observed = request->values[0]->value, constant = request->values[1]->value;
    Expr symbol = observed.kind == VALUE_NUMBER ? observed.number : NULL;

    /* A truth value from data is a comparison of a symbol that is 0 or 1. */
    if (symbol && expr_is_truth_of_bit(cx, symbol))
        symbol = symbol->args[0];
    if (!symbol || !expr_is(symbol, EXPR_SYMBOL) || symbol->symbol->origin != ORIGIN_DATA)
        context_fail(cx, ERROR_INPUT, "only a symbol of origin data can be observed");
    if (constant.kind != VALUE_NUMBER || !expr_is_constant(constant.number) ||
        (expr_type(constant.number) == TYPE_FLOAT && expr_type(symbol) != TYPE_FLOAT))
        context_fail(cx, ERROR_INPUT, "the value of %E must be a constant of its type", symbol);
    if (expr_type(symbol) == TYPE_INT &&
        refine(cx, equality(cx, expr_current(cx, symbol), constant.number)) == EXPR_FALSE)
        context_fail(cx, ERROR_SHAPE, "%E cannot be %E", symbol, constant.number);
    tracer_observe(api_tracer(request->context), symbol, constant.number);
    return NONE;
}

SymshapeStatus symshape_observe(SymshapeContext *context, SymshapeValue *symbol, SymshapeValue *constant)
{
    return api_serve_for_status((Request){.serve = serve_observe,
                                          .context = context,
                                          .values = (SymshapeValue *[]){symbol, constant},
                                          .count = 2});
}

/* As a tensor of that dtype holds them. */
static Expr *elements_for(Context *cx, const Tensor *t, Value list)
{
    if (!value_is_list(list) || !t->layout->concrete || numel_of(t) != INT(list.n))
        context_fail(cx, ERROR_INPUT, "the sizes %I must be constants, and need a flat list of %E elements",
                     sizes_of(t), numel_of(t));

    Expr *elements = arena_new(&cx->arena, Expr, list.n);

    for (int i = 0; i < list.n; i++) {
        Value item = value_item(list, i);

        if (item.kind != VALUE_NUMBER)
            context_fail(cx, ERROR_INPUT, "an element must be a number, but is %s", value_describe(item));
        elements[i] = element_apply(cx, ELEMENT_SAME, t->dtype, expr_current(cx, item.number), NULL);
        if (!elements[i])
            context_fail(cx, ERROR_UNSUPPORTED, "%E has no formula as a %s", item.number, dtype_name(t->dtype));
    }
    return elements;
}

/* The recorded program reads each element, and so checks what it was told. */
static void assume_elements(Request *request, const Expr *elements, int n)
{
    const SymshapeContext *context = request->context;
    Value tensor = recorder_operand(context->recorder, request->values[0]);

    recorder_call(request, "torch.flatten", ARGUMENTS({NULL, tensor}));

    Value held = recorder_call(request, "torch.Tensor.tolist", ARGUMENTS({NULL, request->operand}));

    for (int i = 0; i < n; i++)
        tracer_state(context->tracer, CONDITION_ASSUMED,
                     equality(context->cx, value_item(held, i).number, elements[i]));
}

static Value serve_set_elements(Context *cx, Request *request)
{
    const Tensor *t = api_bind(cx, request->values[0]->value, (Param){"the value", PARAM_TENSOR}).tensor;
    Value list = request->values[1]->value;
    const Expr *elements = elements_for(cx, t, list);

    if (request->context->recorder)
        assume_elements(request, elements, list.n);
    contents_list(cx, t, elements);
    return NONE;
}

SymshapeStatus symshape_set_elements(SymshapeContext *context, SymshapeValue *tensor, SymshapeValue *elements)
{
    return api_serve_for_status((Request){.serve = serve_set_elements,
                                          .context = context,
                                          .values = (SymshapeValue *[]){tensor, elements},
                                          .count = 2});
}
