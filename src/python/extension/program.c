/* Program: a graph that was read, built or traced. */
#include "python/extension/engine.h"

#include "formats/formats.h"
#include "graph/rewrite.h"
#include "report/report.h"
#include "report/verdicts.h"
#include "runtime/executor.h"
#include "transform/fold.h"
#include "transform/functionalize.h"
#include "transform/specialize.h"
#include "transform/tidy.h"

PyObject *program_object(Program *program, PyObject *rules)
{
    ProgramObject *self = PyObject_New(ProgramObject, types.program);

    if (!self) {
        program_free(program);
        return NULL;
    }
    self->program = program;
    self->rules = Py_NewRef(rules);
    self->is_draft = false;
    return (PyObject *)self;
}

static Program *program_of(PyObject *self)
{
    return ((ProgramObject *)self)->program;
}

static PyObject *take_first_program(int index, const void *programs)
{
    return program_object(g_ptr_array_steal_index((GPtrArray *)programs, 0), Py_None);
}

PyObject *load_programs(PyObject *module, PyObject *args)
{
    g_autoptr(PyObject) path = NULL;
    GError *error = NULL;

    if (!PyArg_ParseTuple(args, "O&", PyUnicode_FSConverter, &path))
        return NULL;

    g_autoptr(GPtrArray) programs =
        programs_read(PyBytes_AsString(path), &(ReadOptions){.records = true, .modules = true}, &error);

    return programs ? list_of((int)programs->len, take_first_program, programs) : set_exception(error);
}

/* Propagating and checking */

static void options_clear(Options *options)
{
    g_free((Dim *)options->dims);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

/* A converter for PyArg_ParseTuple(), of (dims, dynamic, trust_recorded). The names are borrowed. */
static int convert_options(PyObject *tuple, void *result)
{
    PyObject *bound, *name, *value;
    Py_ssize_t position = 0;
    int dynamic, trust, n = 0;

    if (!PyArg_ParseTuple(tuple, "O!pp", &PyDict_Type, &bound, &dynamic, &trust))
        return false;

    Dim *dims = g_new(Dim, PyDict_Size(bound));

    while (!PyErr_Occurred() && PyDict_Next(bound, &position, &name, &value))
        dims[n++] = (Dim){.name = PyUnicode_AsUTF8AndSize(name, NULL), .value = PyLong_AsLongLong(value)};
    *(Options *)result = (Options){.dims = dims, .n_dims = n, .dynamic = dynamic, .trust_recorded = trust};
    return !PyErr_Occurred();
}

static PyObject *propagate_method(PyObject *self, PyObject *args)
{
    g_auto(Options) options = {0};

    if (!PyArg_ParseTuple(args, "|O&", convert_options, &options))
        return NULL;

    Propagation *propagation = propagate(program_of(self), &options);

    propagation_finish(propagation);
    return propagation_object(propagation, self);
}

static void append_verdict(const Check *check, void *text)
{
    report_check_json(text, check);
}

static PyObject *check_method(PyObject *self, PyObject *args)
{
    g_auto(Options) options = {0};

    if (!PyArg_ParseTuple(args, "O&", convert_options, &options))
        return NULL;

    g_autoptr(Check) check = check_program(program_of(self), &options);
    g_autoptr(GString) text = g_string_new(NULL);

    append_verdict(check, text);
    return text_to_python(text->str);
}

PyObject *check_files(PyObject *module, PyObject *args)
{
    g_auto(Options) options = {0};
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(PyObject) path = NULL;

    if (!PyArg_ParseTuple(args, "O&O&", PyUnicode_FSConverter, &path, convert_options, &options))
        return NULL;
    check_path(&(CheckRun){.options = options, .report = append_verdict, .data = text}, PyBytes_AsString(path));
    return text_to_python(text->str);
}

/* Folding */

static PyObject *fold_method(PyObject *self, PyObject *nothing)
{
    g_auto(FoldReport) report = {0};

    if (!fold_program(program_of(self), FOLD_FOR_COMPILER, &report))
        return set_exception(report_as_error(report.failed));
    return PyLong_FromLong(report.removed);
}

static PyObject *fold_to_method(PyObject *self, PyObject *args)
{
    g_auto(FoldReport) report = {0};
    g_autoptr(PyObject) path = NULL;
    GError *error = NULL;

    if (!PyArg_ParseTuple(args, "O&", PyUnicode_FSConverter, &path))
        return NULL;
    if (!fold_to_file(program_of(self), PyBytes_AsString(path), &report, &error))
        return set_exception(error ? error : report_as_error(report.failed));
    return PyLong_FromLong(report.removed);
}

/* Other passes */

static PyObject *copy_method(PyObject *self, PyObject *nothing)
{
    ProgramObject *copy = PyObject_New(ProgramObject, types.program);

    if (copy) {
        copy->program = draft_new(program_of(self));
        copy->rules = Py_NewRef(self);
        copy->is_draft = true;
    }
    return (PyObject *)copy;
}

static PyObject *specialize_method(PyObject *self, PyObject *args)
{
    long long min, max, example;
    const char *name;

    if (!PyArg_ParseTuple(args, "sLLL", &name, &min, &max, &example))
        return NULL;

    int symbol = program_find_symbol(program_of(self), name);

    if (symbol >= 0)
        program_specialize(program_of(self), symbol, (Range){min, max}, example);
    Py_RETURN_NONE;
}

static PyObject *run_pass(PyObject *self, bool (*pass)(Program *program, GError **error))
{
    GError *error = NULL;

    return pass(program_of(self), &error) ? Py_NewRef(Py_None) : set_exception(error);
}

static PyObject *inline_decided_branches_method(PyObject *self, PyObject *nothing)
{
    return run_pass(self, inline_decided_branches);
}

static PyObject *remove_unused_method(PyObject *self, PyObject *nothing)
{
    return run_pass(self, remove_unused_nodes);
}

static PyObject *int_of_array(int index, const void *array)
{
    return PyLong_FromLong(g_array_index((GArray *)array, int, index));
}

static PyObject *functionalize_method(PyObject *self, PyObject *nothing)
{
    g_autoptr(GArray) updated = g_array_new(false, false, sizeof(int));
    GError *error = NULL;

    return functionalize_program(program_of(self), updated, &error)
               ? list_of((int)updated->len, int_of_array, updated)
               : set_exception(error);
}

/* The graph */

static PyObject *writes_method(PyObject *self, PyObject *nothing)
{
    return PyBool_FromLong(graph_writes(program_of(self)->graph));
}

static PyObject *has_subgraphs_method(PyObject *self, PyObject *nothing)
{
    return PyBool_FromLong(graph_has_subgraphs(program_of(self)->graph));
}

static PyObject *can_run_method(PyObject *self, PyObject *nothing)
{
    return PyBool_FromLong(graph_can_run(program_of(self)->graph));
}

static PyObject *has_unruled_method(PyObject *self, PyObject *nothing)
{
    return PyBool_FromLong(graph_has_unruled(program_of(self)->graph));
}

static PyObject *node_method(PyObject *self, PyObject *args)
{
    const Graph *graph = program_of(self)->graph;
    PyObject *known;
    int index;

    if (!PyArg_ParseTuple(args, "iO", &index, &known))
        return NULL;
    if (index < 0 || index >= graph->n_nodes)
        return PyErr_Format(PyExc_IndexError, "there is no node %d", index);
    return node_to_python(graph->nodes, index, known);
}

static PyObject *outputs_method(PyObject *self, PyObject *known)
{
    return operand_to_python(program_of(self)->graph->outputs, known);
}

static Py_ssize_t length(PyObject *self)
{
    return program_of(self)->graph->n_nodes;
}

static void dealloc(PyObject *self)
{
    (((ProgramObject *)self)->is_draft ? draft_free : program_free)(program_of(self));
    Py_DECREF(((ProgramObject *)self)->rules);
    object_free(self);
}

static PyMethodDef methods[] = {
    {"propagate", propagate_method, METH_VARARGS},
    {"check", check_method, METH_VARARGS},
    {"describe", describe_program, METH_VARARGS},
    {"cost", cost_program, METH_VARARGS},
    {"fold", fold_method, METH_NOARGS},
    {"fold_to", fold_to_method, METH_VARARGS},
    {"copy", copy_method, METH_NOARGS},
    {"specialize", specialize_method, METH_VARARGS},
    {"inline_decided_branches", inline_decided_branches_method, METH_NOARGS},
    {"remove_unused", remove_unused_method, METH_NOARGS},
    {"functionalize", functionalize_method, METH_NOARGS},
    {"writes", writes_method, METH_NOARGS},
    {"has_subgraphs", has_subgraphs_method, METH_NOARGS},
    {"can_run", can_run_method, METH_NOARGS},
    {"has_unruled", has_unruled_method, METH_NOARGS},
    {"node", node_method, METH_VARARGS},
    {"outputs", outputs_method, METH_O},
    {NULL},
};

static PyType_Slot slots[] = {{Py_tp_dealloc, dealloc}, {Py_tp_methods, methods}, {Py_sq_length, length}, {0}};

PyType_Spec program_spec = {.name = "symshape._engine.Program",
                            .basicsize = sizeof(ProgramObject),
                            .flags = MADE_BY_ENGINE,
                            .slots = slots};
