/* The back end of the Python package: the kernels of the torch that Python imports, through
 * symshape/_runtime/kernels.py. A wheel thus needs no libtorch to build, and fits every version of torch. */
#include "python/extension/kernels.h"

struct RealCall {
    PyObject *function, *keywords; /* It takes the first arguments by position, and one for each of these. */
    const RealArgument *args;
    int n_args;
};

/* Of this thread's last error. */
static _Thread_local char *message;
static _Thread_local PyObject *exception;

static _Thread_local char *all_schemas;

PyObject *kernels_take_exception(void)
{
    return g_steal_pointer(&exception);
}

/* Takes the reference, and keeps the exception if there is none. */
static bool succeeded(PyObject *result)
{
    PyObject *type, *traceback;

    Py_XDECREF(result);
    if (result)
        return true;
    Py_CLEAR(exception);
    PyErr_Fetch(&type, &exception, &traceback);
    PyErr_NormalizeException(&type, &exception, &traceback);
    if (traceback)
        PyException_SetTraceback(exception, traceback);

    g_autoptr(PyObject) text = PyObject_Str(exception);

    g_free(message);
    message = g_strdup(text ? PyUnicode_AsUTF8AndSize(text, NULL) : NULL);
    Py_XDECREF(type);
    Py_XDECREF(traceback);
    PyErr_Clear();
    return false;
}

static PyObject *invoke(const char *function, const char *format, ...)
{
    static PyObject *module;
    va_list list;

    va_start(list, format);

    g_autoptr(PyObject) args = Py_VaBuildValue(format, list);

    va_end(list);
    if (args && !module)
        module = PyImport_ImportModule("symshape._runtime.kernels");

    g_autoptr(PyObject) callable = args && module ? PyObject_GetAttrString(module, function) : NULL;

    return callable ? PyObject_CallObject(callable, args) : NULL;
}

/* Values. A RealTensor is a PyObject. */

static PyObject *tensor_to_python(RealTensor *tensor)
{
    return Py_NewRef((PyObject *)tensor);
}

static RealTensor *tensor_from_python(PyObject *object)
{
    return (RealTensor *)Py_NewRef(object);
}

const Bridge linked_bridge = {.to_python = tensor_to_python, .from_python = tensor_from_python};

PyObject *real_to_python(const Bridge *bridge, Real real, RealTensor *const *registers)
{
    switch (real.kind) {
    case REAL_NONE: return Py_NewRef(Py_None);
    case REAL_TENSOR: return bridge->to_python(real.tensor);
    case REAL_REGISTER: return bridge->to_python(registers[real.integer]);
    case REAL_INT: return PyLong_FromLongLong(real.integer);
    case REAL_BOOL: return PyBool_FromLong(real.integer != 0);
    case REAL_FLOAT: return PyFloat_FromDouble(real.parts[0]);
    case REAL_COMPLEX: return PyComplex_FromDoubles(real.parts[0], real.parts[1]);
    case REAL_STRING: return PyUnicode_FromString(real.string);
    case REAL_OTHER: return constant_to_python(real_to_other(real));
    case REAL_LIST: break;
    }

    g_autoptr(PyObject) list = PyList_New(real.n);

    for (int i = 0; list && i < real.n; i++) {
        PyObject *item = real_to_python(bridge, real.items[i], registers);

        if (!item)
            return NULL;
        PyList_SetItem(list, i, item);
    }
    return g_steal_pointer(&list);
}

static bool list_from_python(const Bridge *bridge, PyObject *object, Real *list)
{
    bool is_list = PyList_Check(object);

    *list = real_new_list((int)(is_list ? PyList_Size(object) : PyTuple_Size(object)));
    for (int i = 0; i < list->n; i++)
        if (!real_from_python(bridge, is_list ? PyList_GetItem(object, i) : PyTuple_GetItem(object, i),
                              &list->items[i]))
            return false;
    return true;
}

bool real_from_python(const Bridge *bridge, PyObject *object, Real *real)
{
    static PyObject *tensor_class;

    *real = (Real){REAL_NONE};
    if (!tensor_class && !(tensor_class = invoke("tensor_class", "()")))
        return false;
    if (PyType_IsSubtype(Py_TYPE(object), (PyTypeObject *)tensor_class)) {
        real->tensor = bridge->from_python(object);
        real->kind = real->tensor ? REAL_TENSOR : REAL_NONE;
        return real->tensor;
    }
    if (PyList_Check(object) || PyTuple_Check(object))
        return list_from_python(bridge, object, real);
    if (PyLong_Check(object))
        *real = (Real){PyBool_Check(object) ? REAL_BOOL : REAL_INT,
                       .integer = (int64_t)PyLong_AsUnsignedLongLongMask(object)};
    else if (PyFloat_Check(object) || PyComplex_Check(object))
        *real = (Real){PyFloat_Check(object) ? REAL_FLOAT : REAL_COMPLEX,
                       .parts = {PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object)}};
    return true;
}

/* Takes the reference. */
static bool deliver(PyObject *object, Real *result)
{
    if (object && !real_from_python(&linked_bridge, object, result)) {
        real_clear(&linked_backend, result);
        Py_CLEAR(object);
    }
    return succeeded(object);
}

/* Calls */

/* A parameter's name, after a # if it is given a number. */
static char *describe_arguments(const RealArgument *args, int n_args)
{
    GString *text = g_string_new(NULL);

    for (int i = 0; i < n_args; i++)
        g_string_append(g_string_append(text, real_is_number(args[i].value) ? " #" : " "), args[i].name);
    return g_string_free(text, false);
}

static bool prepare(const char *name, const char *overload, const RealArgument *args, int n_args,
                    bool is_private, RealCall **call)
{
    g_autofree char *arguments = describe_arguments(args, n_args);
    PyObject *pair = invoke("prepare", "(sss)", name, overload, arguments);

    if (pair)
        *call = g_memdup2(&(RealCall){.function = Py_NewRef(PyTuple_GetItem(pair, 0)),
                                      .keywords = Py_NewRef(PyTuple_GetItem(pair, 1)),
                                      .args = args,
                                      .n_args = n_args},
                          sizeof(RealCall));
    return succeeded(pair);
}

static PyObject *call_function(const RealCall *call, RealTensor *const *registers)
{
    int n_positional = call->n_args - (int)PyTuple_Size(call->keywords);
    g_autoptr(PyObject) args = PyTuple_New(n_positional);
    g_autoptr(PyObject) kwargs = args && n_positional < call->n_args ? PyDict_New() : NULL;

    if (!args || (!kwargs && n_positional < call->n_args))
        return NULL;
    for (int i = 0; i < call->n_args; i++) {
        g_autoptr(PyObject) arg = real_to_python(&linked_bridge, call->args[i].value, registers);

        if (!arg || (i < n_positional
                         ? PyTuple_SetItem(args, i, Py_NewRef(arg))
                         : PyDict_SetItem(kwargs, PyTuple_GetItem(call->keywords, i - n_positional), arg)) < 0)
            return NULL;
    }
    return PyObject_Call(call->function, args, kwargs);
}

static bool perform(RealCall *call, RealTensor *const *registers, Real *result)
{
    return deliver(call_function(call, registers), result);
}

static void forget(RealCall *call)
{
    Py_DECREF(call->function);
    Py_DECREF(call->keywords);
    g_free(call);
}

static bool call(const char *name, const char *overload, const RealArgument *args, int n_args, Real *result)
{
    RealCall *once;

    if (!prepare(name, overload, args, n_args, false, &once))
        return false;

    bool has_run = perform(once, NULL, result);

    forget(once);
    return has_run;
}

static bool is_true(PyObject *answer)
{
    bool is = answer == Py_True;

    return succeeded(answer) && is;
}

static bool is_structured(const char *name, const char *overload)
{
    return is_true(invoke("is_structured", "(ss)", name, overload));
}

/* Tensors */

static bool from_bytes(const void *data, size_t size, Real *result)
{
    return deliver(invoke("from_bytes", "(N)", PyByteArray_FromStringAndSize(data, (Py_ssize_t)size)), result);
}

static PyObject *int_of_array(int index, const void *array)
{
    return PyLong_FromLongLong(((const int64_t *)array)[index]);
}

static bool from_memory(const RealInfo *info, Real *result)
{
    return deliver(invoke("from_memory", "(NisNN)", PyLong_FromVoidPtr(info->data), info->dtype, info->device,
                          list_of(info->rank, int_of_array, info->sizes),
                          list_of(info->rank, int_of_array, info->strides)),
                   result);
}

static bool describe(const RealTensor *tensor, RealInfo *info)
{
    static _Thread_local int64_t arrays[2][MAX_RANK];
    PyObject *description = invoke("describe", "(O)", tensor), *sizes, *strides;
    unsigned long long storage, data;
    long long offset;
    int dtype, flags[3];
    const char *device;

    if (description && !PyArg_ParseTuple(description, "isOOLKKppp", &dtype, &device, &sizes, &strides, &offset,
                                         &storage, &data, &flags[0], &flags[1], &flags[2]))
        Py_CLEAR(description);
    if (!description)
        return succeeded(NULL);
    *info = (RealInfo){.dtype = dtype,
                       .rank = (int)PyTuple_Size(sizes),
                       .sizes = arrays[0],
                       .strides = arrays[1],
                       .offset = offset,
                       .storage = GSIZE_TO_POINTER(storage),
                       .data = GSIZE_TO_POINTER(data),
                       .is_conjugated = flags[0],
                       .is_negated = flags[1],
                       .requires_grad = flags[2]};
    g_strlcpy(info->device, device, sizeof info->device);
    for (int d = 0; d < MIN(info->rank, MAX_RANK); d++) {
        arrays[0][d] = PyLong_AsLongLong(PyTuple_GetItem(sizes, d));
        arrays[1][d] = PyLong_AsLongLong(PyTuple_GetItem(strides, d));
    }
    return succeeded(description);
}

static void retain(RealTensor *tensor)
{
    Py_INCREF((PyObject *)tensor);
}

static void release(RealTensor *tensor)
{
    Py_DECREF((PyObject *)tensor);
}

/* The state of torch */

static const char *last_error(void)
{
    return message ? message : "Python has raised";
}

static void set_autocast(bool cuda, int dtype)
{
    succeeded(invoke("set_autocast", "(si)", cuda ? "cuda" : "cpu", dtype));
}

static bool seed(uint64_t value)
{
    return succeeded(invoke("seed", "(K)", (unsigned long long)value));
}

static const char *schemas(void)
{
    PyObject *text = invoke("schemas", "()");

    g_free(all_schemas);
    all_schemas = g_strdup(text ? PyUnicode_AsUTF8AndSize(text, NULL) : NULL);
    return succeeded(text) ? all_schemas : "";
}

static int count_gpus(void)
{
    Real count;

    return deliver(invoke("count_gpus", "()"), &count) ? (int)count.integer : -1;
}

static bool set_stream(int gpu, void *stream)
{
    return succeeded(invoke("set_stream", "(iN)", gpu, PyLong_FromVoidPtr(stream)));
}

static bool wait_for(int gpu)
{
    return succeeded(invoke("wait", "(i)", gpu));
}

static bool begin_capture(void)
{
    return succeeded(invoke("begin_capture", "()"));
}

static bool end_capture(void)
{
    return succeeded(invoke("end_capture", "()"));
}

static bool replay(void)
{
    return succeeded(invoke("replay", "()"));
}

static void drop_capture(void)
{
    succeeded(invoke("drop_capture", "()"));
}

static bool has_kernel(const char *name, const char *overload, bool cuda)
{
    return is_true(invoke("has_kernel", "(sss)", name, overload, cuda ? "CUDA" : "CPU"));
}

static bool use_one_thread(void)
{
    return succeeded(invoke("use_one_thread", "()"));
}

const BackendTable linked_backend = {
    .version = BACKEND_VERSION,
    .last_error = last_error,
    .call = call,
    .from_bytes = from_bytes,
    .describe = describe,
    .retain = retain,
    .release = release,
    .from_memory = from_memory,
    .prepare = prepare,
    .perform = perform,
    .forget = forget,
    .is_structured = is_structured,
    .set_autocast = set_autocast,
    .seed = seed,
    .schemas = schemas,
    .count_gpus = count_gpus,
    .set_stream = set_stream,
    .wait = wait_for,
    .begin_capture = begin_capture,
    .end_capture = end_capture,
    .replay = replay,
    .drop_capture = drop_capture,
    .has_kernel = has_kernel,
    .use_one_thread = use_one_thread,
};
