/* Looking into values. */
#include "api/api.h"

#include "formats/fxtext/write.h"
#include "ops/arguments.h"
#include "ops/bind.h"
#include "ops/checks.h"

SymshapeKind symshape_kind(const SymshapeValue *value)
{
    static const SymshapeKind numbers[] = {
        [TYPE_INT] = SYMSHAPE_INT, [TYPE_BOOL] = SYMSHAPE_BOOL, [TYPE_FLOAT] = SYMSHAPE_FLOAT};

    switch (value && !value->owner->has_ended ? value->value.kind : VALUE_NONE) {
    case VALUE_NONE: return SYMSHAPE_NONE;
    case VALUE_TENSOR: return SYMSHAPE_TENSOR;
    case VALUE_NUMBER: return numbers[expr_type(value->value.number)];
    default: return value_is_list(value->value) ? SYMSHAPE_LIST : SYMSHAPE_OTHER;
    }
}

size_t symshape_length(const SymshapeValue *list)
{
    return symshape_kind(list) == SYMSHAPE_LIST ? (size_t)list->value.n : 0;
}

static Value serve_item(Context *cx, Request *request)
{
    const SymshapeValue *list = request->values[0];
    size_t index = *(const size_t *)request->detail;

    if (index >= symshape_length(list))
        context_fail(cx, ERROR_INPUT, "%s has no such item", value_describe(list->value));
    if (list->operand.kind == VALUE_LIST)
        request->operand = list->operand.items[index];
    return value_item(list->value, (int)index);
}

SymshapeValue *symshape_item(SymshapeContext *context, SymshapeValue *list, size_t index)
{
    return api_serve(
        (Request){.serve = serve_item, .context = context, .values = &list, .count = 1, .detail = &index});
}

static Value serve_get(Context *cx, Request *request)
{
    const char *name = api_text(cx, request->name, "the property");
    const Tensor *t = api_bind(cx, request->values[0]->value, (Param){"the value", PARAM_TENSOR}).tensor;
    const Value properties[] = {ints_value(sizes_of(t)),
                                ints_value(layout_strides(t->layout)),
                                number_value(t->offset),
                                dtype_value(t->dtype),
                                {VALUE_DEVICE, .device = t->device}};

    /* The recorded program may come to rest on them. */
    if (request->context->recorder && (g_str_equal(name, "strides") || g_str_equal(name, "offset")))
        conditions_promote(cx, t->doubts);
    return properties[require_choice(cx, name, "sizes strides offset dtype device", "the property")];
}

SymshapeValue *symshape_get(SymshapeContext *context, SymshapeValue *tensor, const char *property)
{
    return api_serve(
        (Request){.serve = serve_get, .context = context, .name = property, .values = &tensor, .count = 1});
}

int symshape_shares_storage(const SymshapeValue *a, const SymshapeValue *b)
{
    return symshape_kind(a) == SYMSHAPE_TENSOR && symshape_kind(b) == SYMSHAPE_TENSOR &&
           a->value.tensor->storage == b->value.tensor->storage;
}

/* Constants and text */

static Value serve_current(Context *cx, Request *request)
{
    return operand_resolve(cx, request->values[0]->value, NULL);
}

/* NULL unless it is a number that the facts have settled. */
static Expr constant_of(SymshapeContext *context, const SymshapeValue *value)
{
    const SymshapeValue *current = api_serve(
        (Request){.serve = serve_current, .context = context, .values = (SymshapeValue **)&value, .count = 1});

    return current && current->value.kind == VALUE_NUMBER && expr_is_constant(current->value.number)
               ? current->value.number
               : NULL;
}

int symshape_is_constant(SymshapeContext *context, const SymshapeValue *value, int64_t *constant)
{
    Expr known = constant_of(context, value);

    if (!known || expr_type(known) == TYPE_FLOAT)
        return false;
    if (constant)
        *constant = expr_type(known) == TYPE_INT ? expr_value(known) : known == EXPR_TRUE;
    return true;
}

int symshape_is_constant_float(SymshapeContext *context, const SymshapeValue *value, double *constant)
{
    Expr known = constant_of(context, value);

    if (!known || expr_type(known) != TYPE_FLOAT)
        return false;
    if (constant)
        *constant = known->real;
    return true;
}

static Value serve_print(Context *cx, Request *request)
{
    SymshapeKind kind = symshape_kind(request->values[0]);
    /* A condition is shown as it is, although the facts now make it true. */
    Value value = kind == SYMSHAPE_TENSOR || kind == SYMSHAPE_INT ? serve_current(cx, request)
                                                                  : request->values[0]->value;
    g_autoptr(GString) text = g_string_new(NULL);

    text_write_value(text, value);
    return (Value){VALUE_STRING, .string = arena_strdup(&request->context->root->handles, text->str)};
}

const char *symshape_print(SymshapeContext *context, const SymshapeValue *value)
{
    const SymshapeValue *text = api_serve(
        (Request){.serve = serve_print, .context = context, .values = (SymshapeValue **)&value, .count = 1});

    return text ? text->value.string : NULL;
}

/* Formulas */

static Value operation(Context *cx, const char *name, const Value *operands, int n)
{
    const Value both[] = {{VALUE_STRING, .string = name}, list_value(operands, n)};

    return list_value(arena_copy(&cx->arena, both, sizeof both), G_N_ELEMENTS(both));
}

/* Each term is interned as it stands, so that no simplification leads back to the whole. */
static Value take_sum_apart(Context *cx, Expr sum, Value *operands)
{
    int n = 0;

    if (sum->n == 1 && sum->value == 0) {
        operands[n++] = number_value(expr_int(cx, sum->coefs[0]));
        operands[n++] = number_value(sum->args[0]);
        return operation(cx, "mul", operands, n);
    }
    for (; n < sum->n; n++) {
        NodeKey term = {
            .kind = EXPR_SUM, .type = TYPE_INT, .n = 1, .args = &sum->args[n], .coefs = &sum->coefs[n]};

        operands[n] = number_value(sum->coefs[n] == 1 ? sum->args[n] : node_intern(cx, &term));
    }
    if (sum->value != 0)
        operands[n++] = number_value(expr_int(cx, sum->value));
    return operation(cx, "add", operands, n);
}

static Value take_apart(Context *cx, Expr e)
{
    if (expr_is_constant(e))
        return operation(cx, arithmetic_operation(EXPR_CONSTANT), NULL, 0);
    if (e->kind == EXPR_GROUP)
        return take_apart(cx, e->args[0]);

    Value *operands = arena_new(&cx->arena, Value, e->n + 1);
    int n = 0;

    if (e->kind == EXPR_SUM)
        return take_sum_apart(cx, e, operands);
    for (; n < e->n; n++)
        operands[n] = number_value(e->args[n]);
    if (expr_is_comparison(e))
        operands[n++] = number_value(expr_int(cx, e->value));
    return operation(cx, arithmetic_operation(e->kind), operands, n);
}

static Value serve_operation(Context *cx, Request *request)
{
    Value number = request->values[0]->value;

    if (number.kind != VALUE_NUMBER)
        context_fail(cx, ERROR_INPUT, "only a number has an operation, and this is %s", value_describe(number));
    return take_apart(cx, number.number);
}

const char *symshape_operation(SymshapeContext *context, SymshapeValue *number, SymshapeValue **operands)
{
    const SymshapeValue *both =
        api_serve((Request){.serve = serve_operation, .context = context, .values = &number, .count = 1});

    if (operands)
        *operands = both ? api_value(context, both->value.items[1], NONE) : NULL;
    return both ? both->value.items[0].string : NULL;
}
