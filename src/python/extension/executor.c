/* Executor: the planned executor, on Python's tensors. */
#include "python/extension/kernels.h"

#include "backend/modules.h"
#include "runtime/executor.h"

typedef struct {
    PyObject_HEAD
    Executor *executor;
    PyObject *program; /* which the executor borrows */
    const BackendTable *backend;
    Outcome last; /* its counts alone */
} ExecutorObject;

/* The libtorch module, whose RealTensor is a TensorImpl. Its kernels run without the GIL. */

static const BackendTable *native_backend;
static PyObject *address_of_tensor, *tensor_at_address;

static PyObject *native_to_python(RealTensor *tensor)
{
    g_autoptr(PyObject) capsule = PyCapsule_New(tensor, NULL, NULL);

    return capsule ? PyObject_CallFunctionObjArgs(tensor_at_address, capsule, NULL) : NULL;
}

static RealTensor *native_from_python(PyObject *tensor)
{
    descrgetfunc get = (descrgetfunc)PyType_GetSlot(Py_TYPE(address_of_tensor), Py_tp_descr_get);
    g_autoptr(PyObject) address = get(address_of_tensor, tensor, NULL);
    RealTensor *real = address ? PyLong_AsVoidPtr(address) : NULL;

    if (real)
        native_backend->retain(real);
    return real;
}

static const Bridge native_bridge = {.to_python = native_to_python, .from_python = native_from_python};

PyObject *load_native_backend(PyObject *module, PyObject *args)
{
    g_autoptr(PyObject) path = NULL;
    PyObject *descriptor, *function;
    GError *error = NULL;

    if (!PyArg_ParseTuple(args, "O&OO", PyUnicode_FSConverter, &path, &descriptor, &function))
        return NULL;
    if (native_backend)
        Py_RETURN_NONE;
    if (!(native_backend = backend_load_from(PyBytes_AsString(path), &error)))
        return set_exception(error);
    address_of_tensor = Py_NewRef(descriptor);
    tensor_at_address = Py_NewRef(function);
    Py_RETURN_NONE;
}

static bool pass_on_warnings(const BackendTable *backend)
{
    bool may_go_on = !PyErr_Occurred();

    for (const char *warning; backend->take_warning && (warning = backend->take_warning());)
        may_go_on = may_go_on && PyErr_WarnEx(PyExc_UserWarning, warning, 1) == 0;
    return may_go_on;
}

/* A signal's exception stays set until the call has ended. */
static bool is_interrupted(void)
{
    PyGILState_STATE state = PyGILState_Ensure();
    bool is = PyErr_CheckSignals() < 0;

    PyGILState_Release(state);
    return is;
}

/* Failures */

static PyObject *number_of_node(int index, const void *frame)
{
    Value value = ((const Frame *)frame)->values[index];

    return value.kind == VALUE_NUMBER && expr_is_constant(value.number)
               ? real_to_python(&linked_bridge, real_from_constant(value), NULL)
               : Py_NewRef(Py_None);
}

static void raise_made_by(const char *function, PyObject *args)
{
    g_autoptr(PyObject) owned = args;
    g_autoptr(PyObject) module = args ? PyImport_ImportModule("symshape._runtime.kernels") : NULL;
    g_autoptr(PyObject) make = module ? PyObject_GetAttrString(module, function) : NULL;
    g_autoptr(PyObject) exception = make ? PyObject_CallObject(make, owned) : NULL;

    if (exception)
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
}

/* A kernel's exception is the one that it raises in eager PyTorch. Anything else is a HostError. */
static void raise_failure(const ExecutorObject *self, const Outcome *outcome)
{
    const Propagation *failed = outcome->failed;
    const Frame *frame = failed->current;
    const BackendTable *backend = self->backend;
    g_autoptr(PyObject) kept = kernels_take_exception();

    if (PyErr_Occurred())
        return;
    if (outcome->has_kernel_error && backend->last_error_class)
        raise_made_by("kernel_error", Py_BuildValue("(sN)", backend->last_error_class(),
                                                    text_to_python(backend->last_error())));
    else if (outcome->has_kernel_error && kept)
        PyErr_SetObject((PyObject *)Py_TYPE(kept), kept);
    else
        raise_made_by("HostError",
                      Py_BuildValue("(NzN)", text_to_python(failed->error->message),
                                    frame && frame->graph != failed->program->graph ? frame->graph->name : NULL,
                                    list_of(frame ? frame->n_done : 0, number_of_node, frame)));
}

/* Methods */

static Outcome run_unlocked(Executor *executor, Real inputs)
{
    PyThreadState *thread = PyEval_SaveThread();
    Outcome outcome = executor_run(executor, inputs);

    PyEval_RestoreThread(thread);
    return outcome;
}

/* A tensor that Python knows takes the GIL when its second last reference goes. Those of the inputs go here. */
static PyObject *run(PyObject *object, PyObject *list)
{
    ExecutorObject *self = (ExecutorObject *)object;
    bool is_native = self->backend == native_backend;
    const Bridge *bridge = is_native ? &native_bridge : &linked_bridge;
    PyObject *outputs = NULL;
    Real inputs;

    if (real_from_python(bridge, list, &inputs)) {
        Outcome outcome = (is_native ? run_unlocked : executor_run)(self->executor, inputs);

        if (outcome.failed)
            raise_failure(self, &outcome);
        if (pass_on_warnings(self->backend))
            outputs = real_to_python(bridge, outcome.outputs, NULL);
        outcome_clear(self->backend, &outcome);
        self->last = outcome;
    }
    real_clear(self->backend, &inputs);
    return outputs;
}

static PyObject *last_call(PyObject *object, PyObject *nothing)
{
    const Outcome *last = &((ExecutorObject *)object)->last;

    return Py_BuildValue("{sisisisisnsnsn}", "launches", last->counts.launches, "replayed", last->n_replayed,
                         "reads", last->counts.reads, "plans", last->n_plans, "buffer",
                         (Py_ssize_t)last->footprint.buffer, "placed", (Py_ssize_t)last->footprint.placed,
                         "intermediate", (Py_ssize_t)last->footprint.intermediate);
}

static PyObject *create(PyTypeObject *type, PyObject *args, PyObject *kwargs)
{
    PyObject *program, *flags;
    int is_native;

    if (!PyArg_ParseTuple(args, "O!O!p", types.program, &program, &PyList_Type, &flags, &is_native))
        return NULL;

    const Program *own = ((ProgramObject *)program)->program;

    if (PyList_Size(flags) != own->graph->n_inputs || (is_native && !native_backend))
        return PyErr_Format(PyExc_ValueError, "it needs a flag for each input, and a back end that is loaded");

    g_autofree bool *is_fixed = g_new(bool, own->graph->n_inputs + 1);
    ExecutorObject *self = (ExecutorObject *)PyType_GenericAlloc(type, 0);

    if (!self)
        return NULL;
    for (int i = 0; i < own->graph->n_inputs; i++)
        is_fixed[i] = PyList_GetItem(flags, i) == Py_True;
    self->program = Py_NewRef(program);
    self->backend = is_native ? native_backend : &linked_backend;
    self->executor = executor_new(own, &(ExecutorOptions){.backend = self->backend,
                                                          .is_fixed = is_fixed,
                                                          .asks_kernels = true,
                                                          .is_interrupted = is_interrupted});
    return (PyObject *)self;
}

static void dealloc(PyObject *object)
{
    ExecutorObject *self = (ExecutorObject *)object;

    executor_free(self->executor);
    Py_DECREF(self->program);
    object_free(object);
}

static PyMethodDef methods[] = {{"run", run, METH_O}, {"last_call", last_call, METH_NOARGS}, {NULL}};

static PyType_Slot slots[] = {{Py_tp_new, create}, {Py_tp_dealloc, dealloc}, {Py_tp_methods, methods}, {0}};

PyType_Spec executor_spec = {.name = "symshape._engine.Executor",
                             .basicsize = sizeof(ExecutorObject),
                             .flags = Py_TPFLAGS_DEFAULT,
                             .slots = slots};
