#include "python/engine.h"

PyObject *set_exception(GError *error)
{
    static const char *const classes[] = {[ERROR_SHAPE] = "ShapeError",
                                          [ERROR_INPUT] = "InputError",
                                          [ERROR_UNSUPPORTED] = "UnsupportedError",
                                          [ERROR_MISMATCH] = "Error"};
    PyObject *errors = PyErr_Occurred() ? NULL : PyImport_ImportModule("symshape._errors");
    PyObject *class = errors ? PyObject_GetAttrString(errors, classes[error->code]) : NULL;

    if (class)
        PyErr_Format(class, "%s", error->message);
    Py_XDECREF(class);
    Py_XDECREF(errors);
    g_error_free(error);
    return NULL;
}

static PyMethodDef functions[] = {
    {"load", load_programs, METH_VARARGS},
    {"parse", parse_programs, METH_VARARGS},
    {"check", check_files, METH_VARARGS},
    {NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "symshape._engine", .m_size = -1,
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit__engine(void);

PyMODINIT_FUNC PyInit__engine(void)
{
    PyObject *module = PyModule_Create(&definition);

    if (module && (PyModule_AddType(module, &TracerType) < 0 || PyModule_AddType(module, &ValueType) < 0 ||
                   PyModule_AddType(module, &ProgramType) < 0 ||
                   PyModule_AddStringConstant(module, "version", SYMSHAPE_VERSION) < 0))
        Py_CLEAR(module);
    return module;
}
