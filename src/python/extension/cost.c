/* Program.describe() and Program.cost(). */
#include "python/extension/engine.h"

#include "graph/modules.h"
#include "report/cost.h"
#include "report/report.h"

static bool describe_input(Program *program, GHashTable *known, Node *node, PyObject *description)
{
    static const char *const roles[] = {
        [INPUT_USER] = "user", [INPUT_PARAMETER] = "parameter", [INPUT_BUFFER] = "buffer"};
    Input *input = arena_copy(&program->arena, node->input, sizeof *input);
    const char *role, *name;

    if (!description || !PyArg_ParseTuple(description, "ss", &role, &name))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(roles); i++)
        if (g_str_equal(role, roles[i]) && input->role != INPUT_CONSTANT)
            input->role = i;
    input->module = program_module_owning(program, known, name);
    node->input = input;
    return true;
}

static bool describe_call(Program *program, GHashTable *known, Node *node, PyObject *paths)
{
    int key = program->is_trace ? node->location.scope : node->source_index;
    PyObject *item = key >= 0 ? PyList_GetItem(paths, key) : NULL;
    Py_ssize_t length;
    const char *path = item ? PyUnicode_AsUTF8AndSize(item, &length) : NULL;

    if (path)
        node->location.module = program_module_at(program, known, path, (size_t)length);
    return !PyErr_Occurred();
}

PyObject *describe_program(PyObject *self, PyObject *args)
{
    Program *program = ((ProgramObject *)self)->program;
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
    PyObject *inputs, *paths;

    if (!PyArg_ParseTuple(args, "O!O!", &PyList_Type, &inputs, &PyList_Type, &paths))
        return NULL;

    Graph *graph = arena_copy(&program->arena, program->graph, sizeof *graph);
    Node *nodes = arena_copy(&program->arena, graph->nodes, sizeof(Node) * (size_t)graph->n_nodes);

    for (int i = 0; i < graph->n_inputs; i++)
        if (!describe_input(program, known, &nodes[graph->inputs[i]], PyList_GetItem(inputs, i)))
            return NULL;
    for (int i = 0; i < graph->n_nodes; i++)
        if (nodes[i].op && !describe_call(program, known, &nodes[i], paths))
            return NULL;
    graph->nodes = nodes;
    program->graph = graph;
    Py_RETURN_NONE;
}

PyObject *cost_program(PyObject *self, PyObject *args)
{
    Program *program = ((ProgramObject *)self)->program;
    const char *gpu, *budget;
    const Options options = {0};
    g_auto(Fit) fit = {NULL};
    GError *error = NULL;

    if (!PyArg_ParseTuple(args, "zzz", &gpu, &budget, &fit.name))
        return NULL;
    if ((gpu && !gpu_parse(gpu, &program->gpu, &error)) ||
        (budget && !budget_parse(budget, &fit.budget, &error)))
        return set_exception(error);

    g_autoptr(Cost) cost = cost_of(program, &options);
    g_autoptr(GString) text = g_string_new(NULL);

    if (cost->propagation->error)
        report_json(text, cost->propagation);
    else if (budget && !cost_fit(cost, &options, &fit, &error))
        return set_exception(error);
    else
        report_cost_json(text, cost, budget ? &fit : NULL);
    return PyUnicode_DecodeUTF8(text->str, (Py_ssize_t)text->len, "replace");
}

PyObject *capability_of_gpu(PyObject *module, PyObject *args)
{
    const char *name;
    guint8 capability;
    GError *error = NULL;

    if (!PyArg_ParseTuple(args, "s", &name))
        return NULL;
    return gpu_parse(name, &capability, &error) ? PyLong_FromLong(capability) : set_exception(error);
}
