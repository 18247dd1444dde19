#include "python/extension/engine.h"

#include "cli/command.h"
#include "ops/python_operators.h"
#include "python/extension/capture.h"

Types types;

void object_free(PyObject *self)
{
    PyObject *type = (PyObject *)Py_TYPE(self);

    PyObject_Free(self);
    Py_DECREF(type);
}

PyObject *named_tuple(PyTypeObject *type, PyObject *items)
{
    PyObject *named = items ? PyStructSequence_New(type) : NULL;

    for (Py_ssize_t i = 0; named && i < PyTuple_Size(items); i++)
        PyStructSequence_SetItem(named, i, Py_NewRef(PyTuple_GetItem(items, i)));
    Py_XDECREF(items);
    return named;
}

PyObject *set_exception(GError *error)
{
    static const char *const class_names[] = {[ERROR_SHAPE] = "ShapeError",
                                              [ERROR_INPUT] = "InputError",
                                              [ERROR_UNSUPPORTED] = "UnsupportedError",
                                              [ERROR_MISMATCH] = "Error"};
    g_autoptr(PyObject) errors = PyErr_Occurred() ? NULL : PyImport_ImportModule("symshape._errors");
    g_autoptr(PyObject) class = errors ? PyObject_GetAttrString(errors, class_names[error->code]) : NULL;

    if (class)
        PyErr_Format(class, "%s", error->message);
    g_error_free(error);
    return NULL;
}

static PyObject *run_command_line(PyObject *module, PyObject *list)
{
    g_autoptr(GPtrArray) owned = g_ptr_array_new_with_free_func(g_free);

    for (Py_ssize_t i = 0; i < PyList_Size(list) && !PyErr_Occurred(); i++)
        g_ptr_array_add(owned, g_strdup(PyBytes_AsString(PyList_GetItem(list, i))));
    if (PyErr_Occurred())
        return NULL;
    g_ptr_array_add(owned, NULL);

    /* Parsing takes items out of it. */
    g_autofree char **argv = g_memdup2(owned->pdata, owned->len * sizeof(char *));

    return PyLong_FromLong(command_main((int)owned->len - 1, argv));
}

static PyObject *python_function(PyObject *module, PyObject *args)
{
    const char *name;

    return PyArg_ParseTuple(args, "s", &name) ? Py_BuildValue("z", python_function_path(name)) : NULL;
}

static bool add_types(PyObject *module)
{
    static const struct {
        PyTypeObject **type;
        PyType_Spec *spec;
        PyStructSequence_Desc *fields;
    } all[] = {
        {&types.builder, .spec = &builder_spec},       {&types.executor, .spec = &executor_spec},
        {&types.expression, .spec = &expression_spec}, {&types.operand, .spec = &operand_spec},
        {&types.program, .spec = &program_spec},       {&types.propagation, .spec = &propagation_spec},
        {&types.registers, .spec = &registers_spec},   {&types.tensor, .spec = &tensor_spec},
        {&types.tracer, .spec = &tracer_spec},         {&types.condition, .fields = &condition_fields},
        {&types.guard, .spec = &guard_spec},           {&types.hook, .spec = &hook_spec},
        {&types.node, .fields = &node_fields},         {&types.reference, .fields = &reference_fields},
        {&types.subgraph, .fields = &subgraph_fields}, {&types.tensor_info, .fields = &tensor_info_fields},
    };

    tracer_collect_methods();
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++) {
        *all[i].type = all[i].spec ? (PyTypeObject *)PyType_FromSpec(all[i].spec)
                                   : PyStructSequence_NewType(all[i].fields);
        if (!*all[i].type || PyModule_AddType(module, *all[i].type) < 0)
            return false;
    }
    return true;
}

static bool add_constants(PyObject *module)
{
#define CONSTANT(name) \
    { \
#name, name \
    }
    static const struct {
        const char *name;
        int value;
    } all[] = {CONSTANT(READ_DICT),      CONSTANT(READ_SEQUENCE), CONSTANT(READ_ENTRY),
               CONSTANT(READ_NAMESPACE), CONSTANT(READ_FIELDS),   CONSTANT(READ_CALL),
               CONSTANT(READ_LENGTH),    CONSTANT(NODE_UNREAD),   CONSTANT(NODE_OBJECT),
               CONSTANT(NODE_VALUE),     CONSTANT(NODE_EMPTY),    CONSTANT(NODE_FIXED),
               CONSTANT(CODE_WATCHED),   CONSTANT(CODE_LIBRARY),  CONSTANT(CODE_TRUSTED),
               CONSTANT(CODE_IGNORED),   CONSTANT(CODE_SEALED),   CONSTANT(CODE_REPORTED)};
#undef CONSTANT

    for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
        if (PyModule_AddIntConstant(module, all[i].name, all[i].value) < 0)
            return false;
    return PyModule_AddStringConstant(module, "version", SYMSHAPE_VERSION) == 0;
}

static PyMethodDef functions[] = {
    {"capability_of", capability_of_gpu, METH_VARARGS},
    {"load", load_programs, METH_VARARGS},
    {"load_native_backend", load_native_backend, METH_VARARGS},
    {"pick", (PyCFunction)(void (*)(void))pick_objects, METH_FASTCALL},
    {"check", check_files, METH_VARARGS},
    {"python_function", python_function, METH_VARARGS},
    {"main", run_command_line, METH_O},
    {NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "symshape._engine", .m_size = -1,
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit__engine(void);

PyMODINIT_FUNC PyInit__engine(void)
{
    g_autoptr(PyObject) module = PyModule_Create(&definition);

    if (!module || !add_types(module) || !add_constants(module))
        return NULL;
    return g_steal_pointer(&module);
}
