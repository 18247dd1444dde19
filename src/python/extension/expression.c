/* Expression: a symbolic number of a trace or of a propagation. Equal canonical forms are equal objects. */
#include "python/extension/engine.h"

#include "expr/print.h"
#include "expr/symbol.h"
#include "report/report.h"

bool owner_is_alive(const Owner *owner)
{
    if (!owner->cx)
        PyErr_SetString(PyExc_RuntimeError, "a tensor or a size is used after its trace has ended");
    return owner->cx;
}

GPtrArray *symbols_in(Expr e)
{
    GPtrArray *symbols = g_ptr_array_new();

    /* This also collects the symbols that only bound those of the expression. */
    collect_symbols(symbols, number_value(e));
    for (guint i = symbols->len; i-- > 0;)
        if (!expr_contains(e, ((const Symbol *)g_ptr_array_index(symbols, i))->expr))
            g_ptr_array_remove_index(symbols, i);
    return symbols;
}

Number *bindings_from_python(const Context *cx, PyObject *values)
{
    if (!PyDict_Check(values)) {
        PyErr_SetString(PyExc_TypeError, "the symbols' values must be a dict");
        return NULL;
    }

    g_autofree Number *bindings = g_new0(Number, cx->symbols->len + 1);

    for (guint i = 0; i < cx->symbols->len && !PyErr_Occurred(); i++) {
        const Symbol *symbol = context_symbol(cx, i);
        PyObject *value = symbol->name ? PyDict_GetItemString(values, symbol->name) : NULL;

        if (value)
            bindings[i] = expr_type(symbol->expr) == TYPE_FLOAT ? number_real(PyFloat_AsDouble(value))
                                                                : number_int(PyLong_AsLongLong(value));
    }
    return PyErr_Occurred() ? NULL : g_steal_pointer(&bindings);
}

/* NULL, with an exception, once its trace has ended. */
static Expr expr_of(PyObject *object)
{
    const ExpressionObject *self = (ExpressionObject *)object;

    return owner_is_alive(self->owner) ? self->expr : NULL;
}

static Owner *owner_of(PyObject *object)
{
    return ((ExpressionObject *)object)->owner;
}

static PyObject *get_type(PyObject *self, void *closure)
{
    PyTypeObject *const classes[] = {
        [TYPE_INT] = &PyLong_Type, [TYPE_BOOL] = &PyBool_Type, [TYPE_FLOAT] = &PyFloat_Type};
    Expr e = expr_of(self);

    return e ? Py_NewRef((PyObject *)classes[expr_type(e)]) : NULL;
}

static PyObject *get_depends_on_data(PyObject *self, void *closure)
{
    Expr e = expr_of(self);

    return e ? PyBool_FromLong(expr_has(e, HAS_DATA)) : NULL;
}

static PyObject *get_symbols(PyObject *self, void *closure)
{
    Expr e = expr_of(self);

    if (!e)
        return NULL;

    g_autoptr(GPtrArray) symbols = symbols_in(e);
    g_autofree Expr *exprs = g_new(Expr, symbols->len);

    for (guint i = 0; i < symbols->len; i++)
        exprs[i] = ((const Symbol *)g_ptr_array_index(symbols, i))->expr;
    return ints_to_python(owner_of(self), (Ints){exprs, (int)symbols->len});
}

static PyObject *evaluate(PyObject *self, PyObject *values)
{
    Expr e = expr_of(self);
    g_autofree Number *bindings = e ? bindings_from_python(owner_of(self)->cx, values) : NULL;
    Number result;

    if (!bindings)
        return NULL;
    if (!expr_evaluate(e, bindings, &result))
        Py_RETURN_NONE;
    switch (result.type) {
    case TYPE_INT: return PyLong_FromLongLong(result.integer);
    case TYPE_BOOL: return PyBool_FromLong(result.integer != 0);
    default: return PyFloat_FromDouble(result.real);
    }
}

static PyObject *coefficient(int index, const void *e)
{
    return PyLong_FromLongLong(((const struct ExprNode *)e)->coefs[index]);
}

static PyObject *parts(PyObject *self, PyObject *nothing)
{
    static const char *const names[] = {
        [EXPR_SYMBOL] = "symbol",
        [EXPR_SELECT] = "select",
        [EXPR_MIN] = "min",
        [EXPR_MAX] = "max",
        [EXPR_POW] = "pow",
        [EXPR_SUM] = "sum",
        [EXPR_PRODUCT] = "product",
        [EXPR_GROUP] = "product",
        [EXPR_FLOORDIV] = "floordiv",
        [EXPR_GE] = "ge",
        [EXPR_LE] = "le",
        [EXPR_EQ] = "eq",
        [EXPR_NE] = "ne",
        [EXPR_AND] = "and",
        [EXPR_OR] = "or",
        [EXPR_TO_FLOAT] = "float",
        [EXPR_SQRT] = "sqrt",
        [EXPR_FLOAT_ADD] = "add",
        [EXPR_FLOAT_SUB] = "sub",
        [EXPR_FLOAT_MUL] = "product",
        [EXPR_FLOAT_DIV] = "div",
    };
    Expr e = expr_of(self);

    if (!e)
        return NULL;

    bool has_constant = e->kind == EXPR_SUM || expr_is_comparison(e);

    return Py_BuildValue("(zNNL)", e->kind < G_N_ELEMENTS(names) ? names[e->kind] : NULL,
                         ints_to_python(owner_of(self), (Ints){e->args, e->n}),
                         list_of(e->coefs ? e->n : 0, coefficient, e),
                         (long long)(has_constant ? e->value : 0));
}

static PyObject *get_range(PyObject *self, void *closure)
{
    Expr e = expr_of(self);
    Range range = RANGE_ALL;

    if (e && expr_type(e) == TYPE_INT)
        range = e->kind == EXPR_SYMBOL ? e->symbol->declared : expr_range(owner_of(self)->cx, e);

    return e ? Py_BuildValue("(LL)", (long long)range.min, (long long)range.max) : NULL;
}

static PyObject *represent(PyObject *self)
{
    g_autofree char *text = expr_of(self) ? expr_to_string(expr_of(self)) : NULL;

    return text ? PyUnicode_FromString(text) : NULL;
}

static Py_hash_t hash(PyObject *self)
{
    return (Py_hash_t)((guintptr)((ExpressionObject *)self)->expr / sizeof(void *));
}

static PyObject *compare(PyObject *self, PyObject *other, int question)
{
    if (!Py_IS_TYPE(other, types.expression) || (question != Py_EQ && question != Py_NE))
        Py_RETURN_NOTIMPLEMENTED;

    const ExpressionObject *a = (ExpressionObject *)self, *b = (ExpressionObject *)other;

    return PyBool_FromLong((a->owner == b->owner && a->expr == b->expr) == (question == Py_EQ));
}

static void dealloc(PyObject *self)
{
    Py_DECREF(owner_of(self));
    object_free(self);
}

static PyGetSetDef properties[] = {
    {"type", get_type},
    {"depends_on_data", get_depends_on_data},
    {"symbols", get_symbols},
    {"range", get_range},
    {NULL},
};

static PyMethodDef methods[] = {
    {"evaluate", evaluate, METH_O},
    {"parts", parts, METH_NOARGS},
    {NULL},
};

static PyType_Slot slots[] = {
    {Py_tp_dealloc, dealloc},
    {Py_tp_repr, represent},
    {Py_tp_hash, hash},
    {Py_tp_richcompare, compare},
    {Py_tp_getset, properties},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec expression_spec = {.name = "symshape._engine.Expression",
                               .basicsize = sizeof(ExpressionObject),
                               .flags = MADE_BY_ENGINE,
                               .slots = slots};
