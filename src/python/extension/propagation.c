/* Propagation: the values and conditions of a program. */
#include "python/extension/engine.h"

#include "report/report.h"

typedef struct {
    Owner owner;
    Propagation *propagation;
    PyObject *program; /* which the propagation borrows */
} PropagationObject;

static PyStructSequence_Field condition_field_names[] = {
    {"kind"}, {"expression"}, {"node"}, {"source"}, {NULL}};

PyStructSequence_Desc condition_fields = {.name = "symshape._engine.Condition",
                                          .fields = condition_field_names,
                                          .n_in_sequence = G_N_ELEMENTS(condition_field_names) - 1};

static PyStructSequence_Field tensor_info_field_names[] = {
    {"dtype"}, {"device"}, {"sizes"}, {"strides"}, {"offset"}, {"layout"}, {"storage"}, {"family"}, {NULL}};

/* The others are only there where the engine has inferred it. */
enum { N_DECLARED_FIELDS = 5 };

PyStructSequence_Desc tensor_info_fields = {.name = "symshape._engine.TensorInfo",
                                            .fields = tensor_info_field_names,
                                            .n_in_sequence = N_DECLARED_FIELDS};

PyObject *propagation_object(Propagation *propagation, PyObject *program)
{
    PropagationObject *self = PyObject_New(PropagationObject, types.propagation);

    if (!self) {
        propagation_free(propagation);
        return NULL;
    }
    self->owner.cx = propagation->cx;
    self->propagation = propagation;
    self->program = Py_NewRef(program);
    return (PyObject *)self;
}

static const Propagation *propagation_of(PyObject *self)
{
    return ((PropagationObject *)self)->propagation;
}

/* Only a report can be had of a propagation that has failed. Anything else raises its error. */
static bool has_succeeded(PyObject *self)
{
    if (propagation_of(self)->error)
        set_exception(report_as_error(propagation_of(self)));
    return !propagation_of(self)->error;
}

static PyObject *report(PyObject *self, PyObject *nothing)
{
    g_autoptr(GString) text = g_string_new(NULL);

    report_json(text, propagation_of(self));
    return text_to_python(text->str);
}

/* Values */

typedef struct {
    Owner *owner;
    Value value;
} OwnedValue;

static PyObject *value_to_python(Owner *owner, Value value);

static PyObject *value_item_to_python(int i, const void *data)
{
    const OwnedValue *list = data;

    return value_to_python(list->owner, value_item(list->value, i));
}

static Storage *first_of_twins(Storage *storage)
{
    Storage *first = storage;

    for (Storage *twin = storage->twin; twin && twin != storage; twin = twin->twin)
        first = (guintptr)twin < (guintptr)first ? twin : first;
    return first;
}

static PyObject *tensor_to_python(Owner *owner, const Tensor *t)
{
    return named_tuple(
        types.tensor_info,
        Py_BuildValue("(NNNNNNNN)", constant_to_python(dtype_value(t->dtype)),
                      constant_to_python((Value){.kind = VALUE_DEVICE, .device = t->device}),
                      ints_to_python(owner, sizes_of(t)), ints_to_python(owner, layout_strides(t->layout)),
                      number_to_python(owner, t->offset), PyLong_FromVoidPtr((void *)t->layout),
                      PyLong_FromVoidPtr(t->storage), PyLong_FromVoidPtr(first_of_twins(t->storage))));
}

static PyObject *value_to_python(Owner *owner, Value value)
{
    if (value_is_list(value))
        return list_of(value.n, value_item_to_python, &(OwnedValue){owner, value});
    if (value.kind == VALUE_TENSOR)
        return tensor_to_python(owner, value.tensor);
    return value.kind == VALUE_NUMBER ? number_to_python(owner, value.number) : constant_to_python(value);
}

static PyObject *values(PyObject *self, PyObject *args)
{
    const char *name = NULL;

    if (!PyArg_ParseTuple(args, "|s", &name) || !has_succeeded(self))
        return NULL;

    const Frame *frame = name ? propagation_of(self)->frames : propagation_of(self)->top;

    while (frame && name && (!frame->caller || strcmp(frame->graph->name, name) != 0))
        frame = frame->older;
    if (!frame || frame->n_done < frame->graph->n_nodes)
        return set_exception(g_error_new(SYMSHAPE_ERROR, ERROR_UNSUPPORTED, "%s never runs to its end", name));
    return value_to_python((Owner *)self, list_value(frame->values, frame->n_done));
}

/* Conditions */

static PyObject *condition_to_python(int index, const void *owner)
{
    const Condition *condition = context_condition(((const Owner *)owner)->cx, (guint)index);
    const Node *node = condition->subject;

    return named_tuple(types.condition, Py_BuildValue("(sNsz)", condition_kind_name(condition->kind),
                                                      number_to_python((Owner *)owner, condition->expr),
                                                      node->name, node->location.origin));
}

static PyObject *conditions(PyObject *self, PyObject *nothing)
{
    const Context *cx = propagation_of(self)->cx;

    return has_succeeded(self) ? list_of((int)cx->conditions->len, condition_to_python, self) : NULL;
}

static PyObject *broken_condition(PyObject *self, PyObject *symbols)
{
    const Context *cx = propagation_of(self)->cx;
    g_autofree Number *bindings = has_succeeded(self) ? bindings_from_python(cx, symbols) : NULL;

    if (!bindings)
        return NULL;
    for (guint i = 0; i < cx->conditions->len; i++) {
        const Condition *condition = context_condition(cx, i);
        Number truth;

        if (condition->kind == CONDITION_LAYOUT || expr_has(condition->expr, HAS_DATA))
            continue;
        if (!expr_evaluate(condition->expr, bindings, &truth) || !truth.integer)
            return condition_to_python((int)i, self);
    }
    Py_RETURN_NONE;
}

static void dealloc(PyObject *object)
{
    PropagationObject *self = (PropagationObject *)object;

    propagation_free(self->propagation);
    Py_DECREF(self->program);
    object_free(object);
}

static PyMethodDef methods[] = {
    {"report", report, METH_NOARGS},
    {"values", values, METH_VARARGS},
    {"conditions", conditions, METH_NOARGS},
    {"broken_condition", broken_condition, METH_O},
    {NULL},
};

static PyType_Slot slots[] = {{Py_tp_dealloc, dealloc}, {Py_tp_methods, methods}, {0}};

PyType_Spec propagation_spec = {.name = "symshape._engine.Propagation",
                                .basicsize = sizeof(PropagationObject),
                                .flags = MADE_BY_ENGINE,
                                .slots = slots};
