/* Tracer's methods for asking about its numbers and tensors. */
#include "python/extension/tracer.h"

#include "expr/symbol.h"
#include "ops/bind.h"
#include "ops/rules/shape/shape.h"

/* Numbers */

static void arithmetic(void *data)
{
    enum { MAX_OPERANDS = 3 };
    Method *method = data;
    const char *name;
    PyObject *objects[MAX_OPERANDS] = {NULL};
    Value args[MAX_OPERANDS];

    parse_arguments(&method->cx->trap, method->args, "sO|OO", &name, &objects[0], &objects[1], &objects[2]);

    const Operator *op = operator_find(method->tracer->program->operators, name, "");

    for (int i = 0; i < MAX_OPERANDS; i++) {
        if (!op || !op->row || (i < op->schema.n_params) != (objects[i] != NULL))
            context_fail(method->cx, ERROR_INPUT, "there is no %s of these operands", name);
        args[i] = objects[i] ? value_of_kind(method, objects[i], VALUE_NUMBER) : NONE;
    }
    method->result = operator_apply(method->cx, &(Call){.op = op, .args = args});
}

static void answer(void *data)
{
    Method *method = data;
    Expr question = expr_convert(method->cx, only_argument(method, VALUE_NUMBER).number, TYPE_BOOL);
    Expr refined = refine(method->cx, question);

    method->result = expr_is_node(refined) ? NONE : number_value(refined);
}

static void refined(void *data)
{
    Method *method = data;

    method->result = number_value(
        refine(method->cx, expr_convert(method->cx, only_argument(method, VALUE_NUMBER).number, TYPE_BOOL)));
}

static Expr statement_argument(const Method *method)
{
    const char *source;
    PyObject *statement;

    parse_arguments(&method->cx->trap, method->args, "Oz", &statement, &source);
    locate(method->tracer, source);
    return expr_convert(method->cx, number_of(method, statement), TYPE_BOOL);
}

static void guard(void *data)
{
    Method *method = data;

    method->result = number_value(expr_bool(tracer_guard(method->tracer, statement_argument(method))));
}

static void require_statement(void *data)
{
    Method *method = data;

    tracer_state(method->tracer, CONDITION_REQUIRED, statement_argument(method));
}

static void assume(void *data)
{
    Method *method = data;

    tracer_state(method->tracer, CONDITION_ASSUMED, statement_argument(method));
}

static void bounds(void *data)
{
    Method *method = data;
    Range range =
        expr_range(method->cx, expr_convert(method->cx, only_argument(method, VALUE_NUMBER).number, TYPE_INT));
    const Value ends[] = {range.min == G_MININT64 ? NONE : integer_operand(range.min),
                          range.max == G_MAXINT64 ? NONE : integer_operand(range.max)};

    method->result = list_in_context(method->cx, ends, G_N_ELEMENTS(ends));
}

static void choice(void *data)
{
    Method *method = data;
    Expr e = only_argument(method, VALUE_NUMBER).number;

    if (!expr_is(e, EXPR_SELECT))
        return;

    const Value parts[] = {number_value(e->args[0]), number_value(e->args[1]), number_value(e->args[2])};

    method->result = list_in_context(method->cx, parts, G_N_ELEMENTS(parts));
}

static void example(void *data)
{
    Method *method = data;
    Expr e = only_argument(method, VALUE_NUMBER).number;
    Number value;

    if (!expr_evaluate(e, NULL, &value))
        context_fail(method->cx, ERROR_SHAPE, "%E has no value at the example", e);
    method->result = number_value(expr_from_number(method->cx, value));
}

static void unobserved(void *data)
{
    Method *method = data;
    Expr e = only_argument(method, VALUE_NUMBER).number;

    method->result = list_value(NULL, 0);
    if (!expr_has(e, HAS_DATA))
        return;

    GPtrArray *symbols = symbols_in(e);
    Value *items = arena_new(&method->cx->arena, Value, symbols->len);
    int n = 0;

    for (guint i = 0; i < symbols->len; i++) {
        const Symbol *each = g_ptr_array_index(symbols, i);

        if (!each->has_hint)
            items[n++] = number_value(each->expr);
    }
    g_ptr_array_unref(symbols);
    method->result = list_value(items, n);
}

static void observe(void *data)
{
    const Method *method = data;
    PyObject *object, *value;

    parse_arguments(&method->cx->trap, method->args, "O!O", types.expression, &object, &value);

    const ExpressionObject *observed = (ExpressionObject *)object;

    require_own(method->self, observed->owner);
    if (!expr_is(observed->expr, EXPR_SYMBOL))
        context_fail(method->cx, ERROR_INPUT, "only a symbol can be observed");
    tracer_observe(method->tracer, observed->expr, number_of(method, value));
}

static void new_guesses(void *data)
{
    Method *method = data;
    Context *cx = method->cx;
    guint first = MIN(method->self->n_conditions_seen, cx->conditions->len);
    Value *items = arena_new(&cx->arena, Value, cx->conditions->len - first);
    int n = 0;

    for (guint i = first; i < cx->conditions->len; i++) {
        const Condition *condition = context_condition(cx, i);

        if (condition->kind == CONDITION_ASSUMED)
            items[n++] = number_value(condition->expr);
    }
    method->self->n_conditions_seen = cx->conditions->len;
    method->result = list_value(items, n);
}

static void data_size(void *data)
{
    Method *method = data;
    PyObject *least, *most;

    parse_arguments(&method->cx->trap, method->args, "OO", &least, &most);

    Expr low = number_of(method, least), high = most == Py_None ? NULL : number_of(method, most);

    method->result = number_value(symbol_new_size(method->cx, low, high));
}

/* Tensors */

static void describe(void *data)
{
    Method *method = data;
    const Tensor *t = only_argument(method, VALUE_TENSOR).tensor;
    /* Layouts are interned, so an address tells them apart. */
    Expr layout_key = INT((guintptr)t->layout / sizeof(void *));
    const Value items[] = {number_value(layout_key),
                           dtype_value(t->dtype),
                           {.kind = VALUE_DEVICE, .device = t->device},
                           number_value(t->offset)};

    method->result = list_in_context(method->cx, items, G_N_ELEMENTS(items));
}

static void summary(void *data)
{
    Method *method = data;
    const Tensor *t = only_argument(method, VALUE_TENSOR).tensor;
    const char *text = arena_printf(&method->cx->arena, "%p %p %" G_GINT64_MODIFIER "x %d %s %d%d%d",
                                    (void *)t->layout, (void *)t->offset, (guint64)t->doubts, t->dtype,
                                    device_name(t->device).text, t->is_conjugated, t->is_negated, t->is_packed);

    method->result = (Value){VALUE_STRING, .string = text};
}

static void has_sure_strides(void *data)
{
    Method *method = data;

    method->result = number_value(expr_bool(!only_argument(method, VALUE_TENSOR).tensor->doubts));
}

static void storages(void *data)
{
    Method *method = data;
    const Storage *own = only_argument(method, VALUE_TENSOR).tensor->storage, *each = own;
    int n = 1;

    while (each->twin && (each = each->twin) != own)
        n++;

    Value *keys = arena_new(&method->cx->arena, Value, n);

    for (int i = 0; i < n; i++, own = own->twin)
        keys[i] = number_value(INT((guintptr)own / sizeof(void *)));
    method->result = list_value(keys, n);
}

static void is_same(void *data)
{
    Method *method = data;
    PyObject *first, *second;

    parse_arguments(&method->cx->trap, method->args, "OO", &first, &second);

    const Tensor *t = value_of_kind(method, first, VALUE_TENSOR).tensor;

    method->result =
        number_value(expr_bool(t == value_of_kind(method, second, VALUE_TENSOR).tensor && !t->doubts));
}

static void layout(void *data)
{
    Method *method = data;
    const Tensor *t = only_argument(method, VALUE_TENSOR).tensor;
    const Value items[] = {ints_value(sizes_of(t)), ints_value(layout_strides(t->layout))};

    method->result = list_in_context(method->cx, items, G_N_ELEMENTS(items));
}

static Ints ints_of(const Method *method, PyObject *list)
{
    static const Param ints = {.name = "sizes", .type = PARAM_INT, .is_list = true};

    return value_ints(
        bind_argument(method->cx, &(Operator){0}, &ints, tracer_value_from_python(method->self, list), NULL));
}

/* The arguments are sizes, strides and, unless `format` is NULL, a memory format. */
static const Layout *layout_argument(const Method *method, MemoryFormat *format)
{
    PyObject *size_list, *stride_list, *format_object;

    parse_arguments(&method->cx->trap, method->args, format ? "OOO" : "OO", &size_list, &stride_list,
                    &format_object);
    if (format)
        *format = value_of_kind(method, format_object, VALUE_FORMAT).format;

    Ints sizes = ints_of(method, size_list);

    return checked_layout(method->cx, sizes, ints_of(method, stride_list));
}

static void is_contiguous(void *data)
{
    Method *method = data;
    MemoryFormat format;
    const Layout *asked = layout_argument(method, &format);

    method->result = number_value(layout_is_contiguous(method->cx, asked, format));
}

static void suggests_format(void *data)
{
    Method *method = data;
    MemoryFormat format;
    const Layout *asked = layout_argument(method, &format);

    method->result = number_value(expr_bool(layout_suggest_format(method->cx, asked) == format));
}

static void is_dense(void *data)
{
    Method *method = data;

    method->result = number_value(expr_bool(layout_is_dense(method->cx, layout_argument(method, NULL))));
}

TRAPPED(arithmetic)
TRAPPED(answer)
TRAPPED(refined)
TRAPPED(guard)
TRAPPED(require_statement)
TRAPPED(example)
TRAPPED(unobserved)
TRAPPED(observe)
TRAPPED(new_guesses)
TRAPPED(data_size)
TRAPPED(describe)
TRAPPED(summary)
TRAPPED(has_sure_strides)
TRAPPED(storages)
TRAPPED(is_same)
TRAPPED(layout)
TRAPPED(is_contiguous)
TRAPPED(suggests_format)
TRAPPED(is_dense)
TRAPPED(assume)
TRAPPED(bounds)
TRAPPED(choice)

const PyMethodDef tracer_question_methods[] = {
    {"arithmetic", arithmetic_method, METH_VARARGS},
    {"decide", answer_method, METH_VARARGS},
    {"refined", refined_method, METH_VARARGS},
    {"guard", guard_method, METH_VARARGS},
    {"require", require_statement_method, METH_VARARGS},
    {"example", example_method, METH_VARARGS},
    {"unobserved", unobserved_method, METH_VARARGS},
    {"observe", observe_method, METH_VARARGS},
    {"new_guesses", new_guesses_method, METH_VARARGS},
    {"data_size", data_size_method, METH_VARARGS},
    {"describe", describe_method, METH_VARARGS},
    {"storages", storages_method, METH_VARARGS},
    {"summary", summary_method, METH_VARARGS},
    {"has_sure_strides", has_sure_strides_method, METH_VARARGS},
    {"is_same", is_same_method, METH_VARARGS},
    {"layout", layout_method, METH_VARARGS},
    {"is_contiguous", is_contiguous_method, METH_VARARGS},
    {"suggests_format", suggests_format_method, METH_VARARGS},
    {"is_dense", is_dense_method, METH_VARARGS},
    {"assume", assume_method, METH_VARARGS},
    {"choice", choice_method, METH_VARARGS},
    {"bounds", bounds_method, METH_VARARGS},
    {NULL},
};
