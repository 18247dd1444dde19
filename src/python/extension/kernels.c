/* The back end of the Python package: the kernels of the torch that Python imports, through
 * symshape/_runtime/kernels.py. A wheel thus needs no libtorch to build, and fits every version of torch. */
#include "python/extension/engine.h"

#include "backend/backend.h"

struct RealTensor {
    PyObject *object;
    int64_t *numbers; /* the sizes and the strides, as last described */
};

static _Thread_local char *message, *all_schemas;

/* Takes the reference, and keeps the exception's text if there is none. */
static bool succeeded(PyObject *result)
{
    PyObject *type, *exception, *traceback;

    Py_XDECREF(result);
    if (!PyErr_Occurred())
        return true;
    PyErr_Fetch(&type, &exception, &traceback);
    PyErr_NormalizeException(&type, &exception, &traceback);

    PyObject *text = PyObject_Str(exception);

    g_free(message);
    message = g_strdup(text ? PyUnicode_AsUTF8AndSize(text, NULL) : NULL);
    Py_XDECREF(text);
    Py_XDECREF(type);
    Py_XDECREF(exception);
    Py_XDECREF(traceback);
    PyErr_Clear();
    return false;
}

static PyObject *invoke(const char *function, const char *format, ...)
{
    va_list list;

    va_start(list, format);

    PyObject *args = Py_VaBuildValue(format, list);
    PyObject *module = args ? PyImport_ImportModule("symshape._runtime.kernels") : NULL;
    PyObject *callable = module ? PyObject_GetAttrString(module, function) : NULL;
    PyObject *result = callable ? PyObject_CallObject(callable, args) : NULL;

    va_end(list);
    Py_XDECREF(callable);
    Py_XDECREF(module);
    Py_XDECREF(args);
    return result;
}

static PyObject *real_to_python(Real real);

static PyObject *real_item(int i, const void *items)
{
    return real_to_python(((const Real *)items)[i]);
}

static PyObject *real_to_python(Real real)
{
    switch (real.kind) {
    case REAL_NONE: return Py_NewRef(Py_None);
    case REAL_ELLIPSIS: return Py_NewRef(Py_Ellipsis);
    case REAL_TENSOR: return Py_NewRef(real.tensor->object);
    case REAL_INT: return PyLong_FromLongLong(real.integer);
    case REAL_BOOL: return PyBool_FromLong(real.integer != 0);
    case REAL_FLOAT: return PyFloat_FromDouble(real.parts[0]);
    case REAL_COMPLEX: return PyComplex_FromDoubles(real.parts[0], real.parts[1]);
    case REAL_STRING: return PyUnicode_FromString(real.string);
    default: break;
    }

    PyObject *items = list_of(real.n, real_item, real.items);

    return real.kind == REAL_SLICE ? slice_of(items) : items;
}

static Real real_from_python(PyObject *object)
{
    if (object == Py_None)
        return (Real){REAL_NONE};
    if (PyLong_Check(object))
        return (Real){PyBool_Check(object) ? REAL_BOOL : REAL_INT,
                      .integer = (int64_t)PyLong_AsUnsignedLongLongMask(object)};
    if (PyFloat_Check(object) || PyComplex_Check(object))
        return (Real){PyFloat_Check(object) ? REAL_FLOAT : REAL_COMPLEX,
                      .parts = {PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object)}};
    if (!PyList_Check(object))
        return (Real){REAL_TENSOR, .tensor = g_memdup2(&(RealTensor){Py_NewRef(object)}, sizeof(RealTensor))};

    Real list = {REAL_LIST, (int)PyList_Size(object), .items = g_new(Real, PyList_Size(object))};

    for (int i = 0; i < list.n; i++)
        list.items[i] = real_from_python(PyList_GetItem(object, i));
    return list;
}

static bool deliver(PyObject *object, Real *result)
{
    if (object)
        *result = real_from_python(object);
    return succeeded(object);
}

static PyObject *named_argument(int i, const void *data)
{
    const RealArgument *args = data;

    return Py_BuildValue("(sN)", args[i].name, real_to_python(args[i].value));
}

static bool call(const char *name, const char *overload, const RealArgument *args, int n_args, Real *result)
{
    return deliver(invoke("call", "(ssN)", name, overload, list_of(n_args, named_argument, args)), result);
}

static bool from_bytes(const void *data, size_t size, Real *result)
{
    return deliver(invoke("from_bytes", "(N)", PyByteArray_FromStringAndSize(data, (Py_ssize_t)size)), result);
}

static bool describe(const RealTensor *tensor, RealInfo *info)
{
    PyObject *description = invoke("describe", "(O)", tensor->object), *numbers;
    unsigned long long storage, data;
    long long offset;
    const char *device;

    if (description && PyArg_ParseTuple(description, "isO!LKK", &info->dtype, &device, &PyTuple_Type, &numbers,
                                        &offset, &storage, &data)) {
        int64_t *kept = ((RealTensor *)tensor)->numbers =
            g_renew(int64_t, tensor->numbers, PyTuple_Size(numbers) + 1);
        int rank = (int)PyTuple_Size(numbers) / 2;

        for (int i = 0; i < 2 * rank; i++)
            kept[i] = PyLong_AsLongLong(PyTuple_GetItem(numbers, i));
        *info =
            (RealInfo){info->dtype,           "", rank, kept, kept + rank, offset, GSIZE_TO_POINTER(storage),
                       GSIZE_TO_POINTER(data)};
        g_strlcpy(info->device, device, sizeof info->device);
    }
    return succeeded(description);
}

static void release(RealTensor *tensor)
{
    Py_DECREF(tensor->object);
    g_free(tensor->numbers);
    g_free(tensor);
}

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
    Real answer;

    return deliver(invoke("has_kernel", "(sss)", name, overload, cuda ? "CUDA" : "CPU"), &answer) &&
           answer.integer;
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
    .release = release,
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
