/* From values, operands and nodes to Python's objects. torch is only imported for a constant of its own. */
#include "python/extension/engine.h"

PyObject *list_of(int n, PyObject *(*make)(int i, const void *data), const void *data)
{
    g_autoptr(PyObject) list = PyList_New(n);

    for (int i = 0; list && i < n; i++) {
        PyObject *item = make(i, data);

        if (!item)
            return NULL;
        PyList_SetItem(list, i, item);
    }
    return g_steal_pointer(&list);
}

PyObject *slice_of(PyObject *parts)
{
    PyObject *slice =
        parts ? PySlice_New(PyList_GetItem(parts, 0), PyList_GetItem(parts, 1), PyList_GetItem(parts, 2))
              : NULL;

    Py_XDECREF(parts);
    return slice;
}

static PyObject *torch_attribute(const char *name)
{
    g_autoptr(PyObject) torch = PyImport_ImportModule("torch");

    return torch ? PyObject_GetAttrString(torch, name) : NULL;
}

static PyObject *device_to_python(Device device)
{
    g_autoptr(PyObject) class = torch_attribute("device");

    return class ? PyObject_CallFunction(class, "s", device_name(device).text) : NULL;
}

PyObject *text_to_python(const char *text)
{
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
}

PyObject *constant_to_python(Value value)
{
    switch (value.kind) {
    case VALUE_NUMBER: return number_to_python(NULL, value.number);
    case VALUE_WIDE: return PyLong_FromLongLong(value.wide);
    case VALUE_REAL: return PyFloat_FromDouble(value.real);
    case VALUE_COMPLEX: return PyComplex_FromDoubles(value.parts[0], value.parts[1]);
    case VALUE_STRING: return PyUnicode_FromString(value.string);
    case VALUE_DTYPE: return torch_attribute(dtype_name(value.dtype));
    case VALUE_DEVICE: return device_to_python(value.device);
    case VALUE_FORMAT: return torch_attribute(format_name(value.format));
    case VALUE_STRIDED: return torch_attribute("strided");
    case VALUE_ELLIPSIS: return Py_NewRef(Py_Ellipsis);
    default: return Py_NewRef(Py_None);
    }
}

PyObject *number_to_python(Owner *owner, Expr number)
{
    if (expr_is_constant(number)) {
        switch (expr_type(number)) {
        case TYPE_INT: return PyLong_FromLongLong(expr_value(number));
        case TYPE_BOOL: return PyBool_FromLong(number == EXPR_TRUE);
        default: return PyFloat_FromDouble(number->real);
        }
    }

    ExpressionObject *expression = PyObject_New(ExpressionObject, types.expression);

    if (expression) {
        expression->owner = (Owner *)Py_NewRef((PyObject *)owner);
        expression->expr = number;
    }
    return (PyObject *)expression;
}

typedef struct {
    Owner *owner;
    Ints ints;
} OwnedInts;

static PyObject *int_item(int i, const void *data)
{
    const OwnedInts *list = data;

    return number_to_python(list->owner, list->ints.at[i]);
}

PyObject *ints_to_python(Owner *owner, Ints ints)
{
    return list_of(ints.n, int_item, &(OwnedInts){owner, ints});
}

typedef struct {
    Value list;
    PyObject *known;
} Operands;

static PyObject *operand_item(int i, const void *data)
{
    const Operands *operands = data;

    return operand_to_python(value_item(operands->list, i), operands->known);
}

static PyStructSequence_Field reference_field_names[] = {{"node"}, {NULL}};
static PyStructSequence_Field subgraph_field_names[] = {{"name"}, {"nodes"}, {"outputs"}, {NULL}};

PyStructSequence_Desc reference_fields = {.name = "symshape._engine.Reference",
                                          .fields = reference_field_names,
                                          .n_in_sequence = G_N_ELEMENTS(reference_field_names) - 1};
PyStructSequence_Desc subgraph_fields = {.name = "symshape._engine.Subgraph",
                                         .fields = subgraph_field_names,
                                         .n_in_sequence = G_N_ELEMENTS(subgraph_field_names) - 1};

static PyObject *subgraph_node(int i, const void *graph)
{
    return node_to_python(((const Graph *)graph)->nodes, i, NULL);
}

static PyObject *subgraph_to_python(const Graph *graph)
{
    g_autoptr(PyObject) nodes = list_of(graph->n_nodes, subgraph_node, graph);
    g_autoptr(PyObject) outputs =
        nodes ? operand_to_python(graph->returns_bare ? graph->outputs.items[0] : graph->outputs, NULL) : NULL;

    return outputs ? named_tuple(types.subgraph, Py_BuildValue("(sOO)", graph->name, nodes, outputs)) : NULL;
}

PyObject *operand_to_python(Value operand, PyObject *known)
{
    if (operand.kind == VALUE_REF)
        return known ? PySequence_GetItem(known, operand.n)
                     : named_tuple(types.reference, Py_BuildValue("(i)", operand.n));
    if (operand.kind == VALUE_GRAPH)
        return subgraph_to_python(operand.graph);
    if (!value_is_list(operand) && operand.kind != VALUE_SLICE)
        return constant_to_python(operand);

    PyObject *items = list_of(operand.n, operand_item, &(Operands){operand, known});

    return operand.kind == VALUE_SLICE ? slice_of(items) : items;
}

/* An operator's own parser does not take one number for a list, as in int[2]. */
static PyObject *argument_to_python(const Node *nodes, const Param *param, Value operand, PyObject *known)
{
    bool is_single = operand.kind == VALUE_REF ? !nodes[operand.n].sort.is_list
                                               : operand.kind != VALUE_NONE && !value_is_list(operand);

    if (!param->is_list || !is_single)
        return operand_to_python(operand, known);

    g_autoptr(PyObject) once = operand_to_python(list_value(&operand, 1), known);

    return once ? PySequence_Repeat(once, MAX(param->repeat, 1)) : NULL;
}

static PyStructSequence_Field node_field_names[] = {
    {"name"},    {"operator"}, {"args"},      {"kwargs"}, {"source"},
    {"asserts"}, {"origin"},   {"is_edited"}, {"scope"},  {NULL},
};

PyStructSequence_Desc node_fields = {.name = "symshape._engine.Node",
                                     .fields = node_field_names,
                                     .n_in_sequence = G_N_ELEMENTS(node_field_names) - 1};

PyObject *node_to_python(const Node *nodes, int index, PyObject *known)
{
    const Node *node = &nodes[index];
    g_autoptr(PyObject) args = PyList_New(0);
    g_autoptr(PyObject) kwargs = PyDict_New();
    bool by_position = true;

    if (!args || !kwargs)
        return NULL;
    for (int i = 0; node->op && i < node->op->schema.n_params; i++) {
        const Param *param = &node->op->schema.params[i];
        bool is_given = node->given >> i & 1;

        by_position &= is_given && !param->is_keyword_only;
        if (!is_given)
            continue;

        g_autoptr(PyObject) arg = argument_to_python(nodes, param, node->args[i], known);

        if (!arg ||
            (by_position ? PyList_Append(args, arg) : PyDict_SetItemString(kwargs, param->name, arg)) < 0)
            return NULL;
    }

    const char *asserts = node->is_guard ? condition_kind_name(node->guard_kind) : NULL;

    return named_tuple(types.node,
                       Py_BuildValue("(zzOOzziNi)", node->name, node->op ? node->op->label : NULL, args, kwargs,
                                     node->location.origin, asserts, node->source_index,
                                     PyBool_FromLong(node->is_edited), node->location.scope));
}
