/* Tracer: records calls into a program, and propagates each as it comes. */
#include "python/extension/tracer.h"

#include "decompose/decompose.h"
#include "expr/symbol.h"

typedef struct {
    const Frame *frame;
    GString *text;
} Operands;

static void show_operand(Value operand, const Param *param, void *data)
{
    const Operands *shown = data;
    Value value = operand.kind == VALUE_REF ? shown->frame->values[operand.n] : NONE;

    if (value.kind == VALUE_TENSOR || value.kind == VALUE_NUMBER) {
        g_string_append_printf(shown->text, "\n  %s: ", param->name);
        describe_value(shown->text, value);
    }
}

/* Adds the operator and its tensors to the error of a call. */
static void add_operands(const Propagation *propagation, GError *error)
{
    const Frame *frame = propagation->current;
    const Node *node = propagation->cx->subject;

    if (frame->n_done >= frame->graph->n_nodes || node != &frame->graph->nodes[frame->n_done] || !node->op)
        return;

    Operands shown = {frame, g_string_new(error->message)};

    g_string_append_printf(shown.text, "\nin %s, with", node->op->label);
    node_visit_operands(node, show_operand, &shown);
    g_free(error->message);
    error->message = g_string_free(shown.text, false);
}

PyObject *under_trap(PyObject *object, PyObject *args, void (*body)(void *method))
{
    TracerObject *self = (TracerObject *)object;
    GError *error = NULL;

    if (!owner_is_alive(&self->owner))
        return NULL;
    if (self->depth++ == 0)
        tracer_begin(self->tracer);

    Context *cx = self->owner.cx;
    TracerConverter operands = converter_for(self, true);
    Method method = {
        .self = self, .tracer = self->tracer, .cx = cx, .operands = &operands.converter, .args = args};
    Checkpoint before = conditions_checkpoint(cx);
    bool finished = trap_run(&cx->trap, body, &method, &error);

    self->depth--;
    if (finished)
        return tracer_value_to_python(self, method.result, method.operand);
    if (error->code == ERROR_SHAPE)
        add_operands(&self->tracer->propagation, error);
    conditions_roll_back(cx, before);
    return set_exception(error);
}

Value value_of_kind(const Method *method, PyObject *object, ValueKind kind)
{
    Value value = tracer_value_from_python(method->self, object);

    if (value.kind != kind)
        context_fail(method->cx, ERROR_INPUT, "this cannot be done with %s", value_describe(value));
    return kind == VALUE_NUMBER ? number_value(expr_current(method->cx, value.number)) : value;
}

Expr number_of(const Method *method, PyObject *object)
{
    return value_of_kind(method, object, VALUE_NUMBER).number;
}

Value only_argument(const Method *method, ValueKind kind)
{
    PyObject *object;

    parse_arguments(&method->cx->trap, method->args, "O", &object);
    return value_of_kind(method, object, kind);
}

Value list_in_context(Context *cx, const Value *items, int n)
{
    return list_value(arena_copy(&cx->arena, items, sizeof(Value) * (size_t)n), n);
}

void locate(Tracer *tracer, const char *source)
{
    const char *last = tracer->builder.location.origin;

    if (g_strcmp0(last, source) != 0)
        tracer->builder.location.origin = source ? arena_strdup(&tracer->program->arena, source) : NULL;
}

/* Inputs */

static void symbol(void *data)
{
    Method *method = data;
    long long min, max, example;
    const char *name;

    parse_arguments(&method->cx->trap, method->args, "sLLL", &name, &min, &max, &example);

    SymbolDecl declared = {
        .name = name, .type = TYPE_INT, .range = {min, max}, .has_hint = true, .hint = example};

    method->result = number_value(tracer_symbol(method->tracer, declared));
}

static void float_symbol(void *data)
{
    Method *method = data;
    const char *name;
    PyObject *example;

    parse_arguments(&method->cx->trap, method->args, "sO", &name, &example);

    SymbolDecl declared = {.name = name, .type = TYPE_FLOAT, .range = {G_MININT64, G_MAXINT64}};
    Expr made = tracer_symbol(method->tracer, declared);

    symbol_observe(method->cx, made->symbol, number_of(method, example));
    method->result = number_value(made);
}

static void input(void *data)
{
    Method *method = data;
    Tracer *tracer = method->tracer;
    Program *program = tracer->program;
    guint n_symbols = program->symbols->len;
    PyObject *declaration, *elements = Py_None;
    const char *name;
    int shares_with = -1;

    parse_arguments(&method->cx->trap, method->args, "sO|Oi", &name, &declaration, &elements, &shares_with);

    Input declared = input_from_python(method->operands, declaration, elements);

    declared.shares_with = shares_with;
    if (program->symbols->len > n_symbols)
        context_fail(method->cx, ERROR_INPUT, "%s has a size that has not been declared", name);
    method->operand = builder_name(&tracer->builder, builder_input(&tracer->builder, &declared),
                                   arena_strdup(&program->arena, name));
    method->result = tracer_advance(tracer, method->operand);
}

static void take_inputs_of(void *data)
{
    Method *method = data;
    Tracer *tracer = method->tracer;
    ProgramObject *other;

    parse_arguments(&method->cx->trap, method->args, "O!", types.program, &other);
    if (PyList_Append(method->self->rules, (PyObject *)other) < 0)
        raise_python(&method->cx->trap);
    method->operand = tracer_take_inputs_of(tracer, other->program);
    method->result = tracer_advance(tracer, method->operand);
}

/* Calls */

void finish_call(Method *method, Value operand)
{
    method->result = tracer_advance(method->tracer, operand);
    method->operand = tracer_unpack(method->tracer, operand, method->result);
    tracer_advance(method->tracer, NONE);
}

static void call(void *data)
{
    Method *method = data;
    Tracer *tracer = method->tracer;
    const char *path, *source;
    PyObject *args, *kwargs;

    parse_arguments(&method->cx->trap, method->args, "sO!O!z", &path, &PyTuple_Type, &args, &PyDict_Type,
                    &kwargs, &source);
    locate(tracer, source);

    Arguments arguments = arguments_from_python(method->operands, args, kwargs);

    tracer_advance(tracer, NONE);

    int first = method->self->last_call = tracer->builder.n_nodes;

    method->self->before_last_call = conditions_checkpoint(method->cx);

    Value operand = decompose_function(&tracer->builder, path, arguments);

    /* The caller may find another way, so nothing of a call is propagated unless all of it has rules. */
    for (int i = first; i < tracer->builder.n_nodes; i++)
        if (tracer->builder.nodes[i].op->form == FORM_UNSUPPORTED)
            context_fail(method->cx, ERROR_UNSUPPORTED, "there is no rule for %s",
                         tracer->builder.nodes[i].op->label);
    finish_call(method, operand);
}

static void retract(void *data)
{
    const Method *method = data;
    TracerObject *self = method->self;

    tracer_retract(method->tracer, self->last_call);
    conditions_roll_back(method->cx, self->before_last_call);
    self->n_conditions_seen = method->cx->conditions->len;
}

static void is_unconditional(void *data)
{
    Method *method = data;
    bool has_added = false;

    for (guint i = method->self->before_last_call.n_conditions; i < method->cx->conditions->len; i++)
        has_added |= context_condition(method->cx, i)->kind != CONDITION_LAYOUT;
    method->result = number_value(expr_bool(!has_added));
}

static PyObject *enter_scope_method(PyObject *object, PyObject *number)
{
    const TracerObject *self = (TracerObject *)object;

    if (owner_is_alive(&self->owner))
        self->tracer->builder.location.scope = (int)PyLong_AsLong(number);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

/* The graph */

static void node_of(void *data)
{
    Method *method = data;
    PyObject *value;

    parse_arguments(&method->cx->trap, method->args, "O", &value);
    method->result = number_value(INT(operand_from_python(method->operands, value).n));
    tracer_advance(method->tracer, NONE);
}

static PyObject *node_method(PyObject *object, PyObject *args)
{
    const TracerObject *self = (TracerObject *)object;
    PyObject *known;
    int index;

    if (!owner_is_alive(&self->owner) || !PyArg_ParseTuple(args, "iO", &index, &known))
        return NULL;
    if (index < 0 || index >= self->tracer->frame.n_done)
        return PyErr_Format(PyExc_IndexError, "there is no node %d", index);
    return node_to_python(self->tracer->builder.nodes, index, known);
}

static Py_ssize_t count_nodes(PyObject *object)
{
    const TracerObject *self = (TracerObject *)object;

    return owner_is_alive(&self->owner) ? self->tracer->frame.n_done : -1;
}

static void set_outputs(void *data)
{
    const Method *method = data;
    PyObject *outputs;

    parse_arguments(&method->cx->trap, method->args, "O!", &PyList_Type, &outputs);

    Value operands = operand_from_python(method->operands, outputs);

    method->tracer->graph.outputs = operands;
}

static PyObject *finish_method(PyObject *object, PyObject *args)
{
    TracerObject *self = (TracerObject *)object;
    g_autoptr(PyObject) done = under_trap(object, args, set_outputs);

    if (!done)
        return NULL;

    PyObject *program = program_object(tracer_finish(self->tracer, self->tracer->graph.outputs), self->rules);

    tracer_object_end(self);
    return program;
}

/* The type */

TracerObject *tracer_object(Tracer *tracer)
{
    g_autoptr(PyObject) rules = PyList_New(0);
    TracerObject *self = rules ? (TracerObject *)PyType_GenericAlloc(types.tracer, 0) : NULL;

    if (self) {
        self->owner.cx = tracer->propagation.cx;
        self->tracer = tracer;
        self->unwrap = Py_NewRef(Py_None);
        self->rules = g_steal_pointer(&rules);
    }
    return self;
}

void tracer_object_end(TracerObject *self)
{
    if (self->owns_context) {
        g_clear_pointer(&self->tracer, tracer_free);
        g_clear_pointer(&self->owner.cx, context_free);
    }
    self->tracer = NULL;
    self->owner.cx = NULL;
    Py_CLEAR(self->unwrap);
}

static PyObject *own_context(TracerObject *self)
{
    Context *cx = self->owner.cx;
    Program *program = self->tracer->program;

    self->owns_context = cx->examples_run = true;
    program->is_trace = cx->is_trace = true;
    return (PyObject *)self;
}

static void configure(void *data)
{
    const Method *method = data;
    Program *program = method->tracer->program;
    PyObject *object;
    int sizes_are_apart;

    parse_arguments(&method->cx->trap, method->args, "Opb", &object, &sizes_are_apart, &program->gpu);

    DType dtype = value_of_kind(method, object, VALUE_DTYPE).dtype;

    method->cx->default_dtype = program->default_dtype = dtype == DTYPE_FLOAT32 ? DTYPE_NONE : dtype;
    method->cx->gpu = program->gpu;
    method->cx->sizes_are_apart = program->sizes_are_apart = sizes_are_apart;
}

static PyObject *create(PyTypeObject *type, PyObject *args, PyObject *kwargs)
{
    if (!PyArg_ParseTuple(args, ""))
        return NULL;

    Context *cx = context_new();
    Tracer *tracer = tracer_new(cx, true);
    TracerObject *self = tracer_object(tracer);

    if (self)
        return own_context(self);
    tracer_free(tracer);
    context_free(cx);
    return NULL;
}

/* It is another object, so that the tensors and numbers of the last run are known to be dead. */
static PyObject *start_again_method(PyObject *object, PyObject *nothing)
{
    TracerObject *old = (TracerObject *)object;
    TracerObject *self = owner_is_alive(&old->owner) ? tracer_object(old->tracer) : NULL;

    if (!self)
        return NULL;
    self->owner.cx = context_new();
    tracer_start_again(g_steal_pointer(&old->tracer), self->owner.cx);
    tracer_object_end(old);
    Py_DECREF(self->rules);
    self->rules = Py_NewRef(old->rules);
    return own_context(self);
}

static PyObject *close_method(PyObject *self, PyObject *nothing)
{
    tracer_object_end((TracerObject *)self);
    Py_RETURN_NONE;
}

static PyObject *unwrap_with_method(PyObject *object, PyObject *function)
{
    TracerObject *self = (TracerObject *)object;
    PyObject *former = self->unwrap;

    self->unwrap = Py_NewRef(function);
    Py_XDECREF(former);
    Py_RETURN_NONE;
}

static void tracer_dealloc(PyObject *self)
{
    tracer_object_end((TracerObject *)self);
    Py_DECREF(((TracerObject *)self)->rules);
    object_free(self);
}

static void tensor_dealloc(PyObject *self)
{
    Py_DECREF(((TensorObject *)self)->owner);
    object_free(self);
}

TRAPPED(symbol)
TRAPPED(float_symbol)
TRAPPED(input)
TRAPPED(take_inputs_of)
TRAPPED(is_unconditional)
TRAPPED(call)
TRAPPED(retract)
TRAPPED(configure)
TRAPPED(node_of)

static const PyMethodDef own_methods[] = {
    {"start_again", start_again_method, METH_NOARGS},
    {"configure", configure_method, METH_VARARGS},
    {"retract", retract_method, METH_VARARGS},
    {"symbol", symbol_method, METH_VARARGS},
    {"float_symbol", float_symbol_method, METH_VARARGS},
    {"input", input_method, METH_VARARGS},
    {"take_inputs_of", take_inputs_of_method, METH_VARARGS},
    {"is_unconditional", is_unconditional_method, METH_VARARGS},
    {"enter_scope", enter_scope_method, METH_O},
    {"call", call_method, METH_VARARGS},
    {"node_of", node_of_method, METH_VARARGS},
    {"node", node_method, METH_VARARGS},
    {"finish", finish_method, METH_VARARGS},
    {"decompose", decompose_in_python, METH_VARARGS},
    {"register", register_rule, METH_VARARGS},
    {"unwrap_with", unwrap_with_method, METH_O},
    {"close", close_method, METH_NOARGS},
    {NULL},
};

enum { MAX_METHODS = 48 };

static PyMethodDef methods[MAX_METHODS + 1];

void tracer_collect_methods(void)
{
    const PyMethodDef *const tables[] = {own_methods, tracer_question_methods, tracer_body_methods};
    int n = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        for (const PyMethodDef *each = tables[i]; each->ml_name && n < MAX_METHODS; each++)
            methods[n++] = *each;
}

static PyType_Slot tracer_slots[] = {{Py_tp_new, create},
                                     {Py_tp_dealloc, tracer_dealloc},
                                     {Py_sq_length, count_nodes},
                                     {Py_tp_methods, methods},
                                     {0}};

PyType_Spec tracer_spec = {.name = "symshape._engine.Tracer",
                           .basicsize = sizeof(TracerObject),
                           .flags = Py_TPFLAGS_DEFAULT,
                           .slots = tracer_slots};

static PyType_Slot tensor_slots[] = {{Py_tp_dealloc, tensor_dealloc}, {0}};

PyType_Spec tensor_spec = {.name = "symshape._engine.Tensor",
                           .basicsize = sizeof(TensorObject),
                           .flags = MADE_BY_ENGINE,
                           .slots = tensor_slots};
