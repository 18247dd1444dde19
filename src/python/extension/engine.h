/* symshape._engine, the private extension under the Python package. symshape/_engine.pyi describes it.
 *
 * It keeps to CPython's limited API, so one build serves every Python from 3.10 on.
 *
 * Engine code raises by jumping, so a function that runs under a trap holds no Python reference while it calls
 * the engine. A Python exception travels the same way, by raise_python(). */
#pragma once

#ifndef Py_LIMITED_API
#define Py_LIMITED_API 0x030A0000
#endif
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "expr/evaluate.h"
#include "trace/tracer.h"

/* A g_autoptr(PyObject) drops its reference at the end of its scope. It may not be used under a trap. */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PyObject, Py_DecRef)

/* What a Tracer and a Propagation begin with. The expressions and tensors that they give out point here. */
typedef struct {
    PyObject_HEAD
    Context *cx; /* NULL once a trace has ended */
} Owner;

typedef struct {
    Owner owner;
    Tracer *tracer;
    bool owns_context;
    guint n_conditions_seen; /* by new_guesses() */
    int last_call;           /* its first node, for retract() */
    Checkpoint before_last_call;
    int depth;        /* of calls, since `unwrap` may make an input in the middle of one */
    PyObject *unwrap; /* gives the Tensor or the number for an object that the extension does not know */
    PyObject *rules;  /* a list that keeps the registered rules alive */
} TracerObject;

/* A symbolic number. A constant is a plain Python number instead. */
typedef struct {
    PyObject_HEAD
    Owner *owner;
    Expr expr;
} ExpressionObject;

/* A tensor of a trace. */
typedef struct {
    PyObject_HEAD
    Owner *owner;
    Value value;
    Value operand; /* what stands for it in the tracer's graph */
} TensorObject;

typedef struct {
    PyObject_HEAD
    Program *program;
    PyObject *rules; /* or for a draft, the object of its base */
    bool is_draft;
} ProgramObject;

/* module.c */

/* The types, which are made when the module is imported. */
typedef struct {
    PyTypeObject *builder, *executor, *expression, *guard, *hook, *operand, *program, *propagation, *registers,
        *tensor, *tracer;
    PyTypeObject *condition, *node, *reference, *subgraph, *tensor_info; /* named tuples */
} Types;

extern Types types;
extern PyType_Spec builder_spec, executor_spec, expression_spec, guard_spec, hook_spec, operand_spec,
    program_spec, propagation_spec, registers_spec, tensor_spec, tracer_spec;
extern PyStructSequence_Desc condition_fields, node_fields, reference_fields, subgraph_fields,
    tensor_info_fields;

/* The flags of a type whose instances only the extension makes. */
#define MADE_BY_ENGINE (Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION)

/* Defines NAME_method(), which gives the body NAME to its file's under_trap(). */
#define TRAPPED(name) \
    static PyObject *name##_method(PyObject *self, PyObject *args) \
    { \
        return under_trap(self, args, name); \
    }

/* The last step of each type's dealloc. */
void object_free(PyObject *self);

/* A named tuple from a plain one, whose reference it takes. NULL gives NULL. */
PyObject *named_tuple(PyTypeObject *type, PyObject *items);

/* Sets the exception for an error, which it frees, and returns NULL. One that is already set stays. */
PyObject *set_exception(GError *error);

/* from_python.c */

/* Jumps to the trap, with a Python exception set. */
G_NORETURN void raise_python(Trap *trap);

/* PyArg_ParseTuple() that raises. */
void parse_arguments(Trap *trap, PyObject *args, const char *format, ...);

/* Turns Python's objects into operands. All of its functions raise. */
typedef struct Converter {
    Program *program; /* which gets the memory */
    Trap *trap;
    Value (*other)(const struct Converter *converter, PyObject *object); /* for what is no constant or list */
} Converter;

Value operand_from_python(const Converter *converter, PyObject *object);
Arguments arguments_from_python(const Converter *converter, PyObject *args, PyObject *kwargs);

/* The name of an object's type, for a message. */
const char *type_name_of(const Converter *converter, PyObject *object);

/* declarations.c: inputs and records, from a TensorInfo of formulas or from one formula. These raise. */

Input input_from_python(const Converter *converter, PyObject *declaration, PyObject *elements);
Input record_from_python(const Converter *converter, PyObject *declaration);

/* to_python.c */

/* A list of make(i, data) for each i below n. */
PyObject *list_of(int n, PyObject *(*make)(int i, const void *data), const void *data);

/* A slice from a list of its three parts, whose reference it takes. NULL gives NULL. */
PyObject *slice_of(PyObject *parts);

/* Bytes that are not UTF-8 are replaced. */
PyObject *text_to_python(const char *text);

PyObject *constant_to_python(Value value);

/* An Expression, or a plain number for a constant. */
PyObject *number_to_python(Owner *owner, Expr number);
PyObject *ints_to_python(Owner *owner, Ints ints);

/* In these, known[i] stands for a reference to node i, or a Reference does if `known` is NULL. */
PyObject *operand_to_python(Value operand, PyObject *known);
PyObject *node_to_python(const Node *nodes, int index, PyObject *known);

/* expression.c */

/* Sets an exception and returns false once the owner's trace has ended. */
bool owner_is_alive(const Owner *owner);

/* The symbols that occur in an expression. The caller frees the array. */
GPtrArray *symbols_in(Expr e);

/* What expr_evaluate() takes, from a dict by the symbols' names; NULL with an exception. The caller frees it.
 */
Number *bindings_from_python(const Context *cx, PyObject *values);

/* program.c */

/* It takes the program. */
PyObject *program_object(Program *program, PyObject *rules);
PyObject *load_programs(PyObject *module, PyObject *args);
PyObject *check_files(PyObject *module, PyObject *args);

/* executor.c */
PyObject *load_native_backend(PyObject *module, PyObject *args);

/* guard.c */
PyObject *pick_objects(PyObject *module, PyObject *const *args, Py_ssize_t n_args);

/* cost.c */

PyObject *describe_program(PyObject *self, PyObject *args);
PyObject *cost_program(PyObject *self, PyObject *args);
PyObject *capability_of_gpu(PyObject *module, PyObject *args);

/* propagation.c. It takes the propagation, which is of that program. */
PyObject *propagation_object(Propagation *propagation, PyObject *program);

/* tracer.c */

/* It must be called before the type is made. */
void tracer_collect_methods(void);

/* A Tracer over one of the engine's, which the caller frees after tracer_object_end(). */
TracerObject *tracer_object(Tracer *tracer);
void tracer_object_end(TracerObject *self);

/* tracer_values.c */

typedef struct {
    Converter converter;
    TracerObject *self;
    bool records; /* a symbolic number gets nodes that compute it; else it stays an expression */
} TracerConverter;

TracerConverter converter_for(TracerObject *self, bool records);

/* Raises on what belongs to another trace. */
void require_own(const TracerObject *self, const Owner *owner);

/* An object as a value of the tracer's context. This raises. */
Value tracer_value_from_python(TracerObject *self, PyObject *object);

/* A value of the tracer's context, where `operand` is the same tree of operands. */
PyObject *tracer_value_to_python(TracerObject *self, Value value, Value operand);

/* rules.c: Tracer.register(schema, function) */
PyObject *register_rule(PyObject *tracer, PyObject *args);

/* steps.c: Tracer.decompose(operator, args, perform) */
PyObject *decompose_in_python(PyObject *tracer, PyObject *args);
