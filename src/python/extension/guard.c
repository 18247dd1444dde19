/* Guard: whether Python's objects are now as they were when a trace was made.
 *
 * What was seen then is a graph. Its nodes are objects, each with a register, and its edges come from readings,
 * such as "the keys and values of the dict in register 7". A check repeats the readings in order, and so binds
 * each register to the object that now has that place. It holds if the two graphs are isomorphic: the objects
 * have the same types, those that were one are one, those that were distinct are distinct, and the leaves are
 * equal. Only fixed nodes and leaves are kept alive. */
#include "python/extension/engine.h"

#include "python/extension/capture.h"

typedef enum {
    EXPECT_LEAF,  /* `object`, or a number or string that equals it */
    EXPECT_NEW,   /* an object of the type `object` that is in no register yet; it is bound to `node` */
    EXPECT_VALUE, /* the same, but one whose identity means nothing, such as a tuple */
    EXPECT_EMPTY, /* an empty container of the type `object` */
    EXPECT_SEEN,  /* what is in the register `node` */
    EXPECT_ANY,
} ExpectationKind;

typedef struct {
    PyObject *object;
    int node;
    ExpectationKind kind;
} Expectation;

typedef struct {
    ReadingKind kind;
    int holder;
    PyObject *operand;
    int n_items;  /* whose expectations follow those of the reading before */
    int position; /* of a READ_ENTRY: where PyDict_Next() last found its key, or one of the two below */
} Reading;

enum { NOT_SOUGHT = -1, NOWHERE = -2 /* the dict has an equal key that is another object */ };

/* A set of objects, with open addressing. */
typedef struct {
    PyObject **slots;
    gsize mask;
} Addresses;

typedef struct {
    PyObject_HEAD
    PyObject *kept; /* a list that owns the objects of the fields below */
    PyObject *absent;
    int n_nodes;
    PyObject **fixed; /* for each node its object, or NULL if a check binds it */
    Addresses fixed_addresses;
    GArray *readings, *expectations;
} GuardObject;

static inline bool addresses_add(const Addresses *set, PyObject *object)
{
    gsize slot = (gsize)(((guintptr)object * G_GUINT64_CONSTANT(0x9E3779B97F4A7C15)) >> 40) & set->mask;

    for (; set->slots[slot]; slot = (slot + 1) & set->mask)
        if (set->slots[slot] == object)
            return false;
    set->slots[slot] = object;
    return true;
}

/* Registers: what a check gives, a sequence with the object of each node, or None where it has bound none. */

typedef struct {
    PyObject_HEAD
    GuardObject *guard;
    PyObject **bound; /* It owns those that are not fixed. */
} RegistersObject;

static PyObject *registers_item(PyObject *object, Py_ssize_t node)
{
    const RegistersObject *self = (RegistersObject *)object;

    if (node < 0 || node >= self->guard->n_nodes)
        return PyErr_Format(PyExc_IndexError, "there is no node %zd", node);
    return Py_NewRef(self->bound[node] ? self->bound[node] : Py_None);
}

PyObject *pick_objects(PyObject *module, PyObject *const *args, Py_ssize_t n_args)
{
    g_autoptr(PyObject) picked = n_args == 2 ? PyTuple_New(PyTuple_Size(args[1]))
                                             : PyErr_Format(PyExc_TypeError, "it takes two arguments");

    for (Py_ssize_t i = 0; picked && i < PyTuple_Size(picked); i++) {
        PyObject *place = PyTuple_GetItem(args[1], i);
        PyObject *item =
            PyLong_CheckExact(place) ? PySequence_GetItem(args[0], PyLong_AsSsize_t(place)) : Py_NewRef(place);

        if (!item)
            return NULL;
        PyTuple_SetItem(picked, i, item);
    }
    return g_steal_pointer(&picked);
}

static void registers_dealloc(PyObject *object)
{
    RegistersObject *self = (RegistersObject *)object;
    PyObject *const *fixed = self->guard->fixed;

    for (int node = 0, n = self->guard->n_nodes; node < n; node++)
        if (self->bound[node] != fixed[node])
            Py_DECREF(self->bound[node]);
    g_free(self->bound);
    Py_DECREF(self->guard);
    object_free(object);
}

static PyType_Slot registers_slots[] = {{Py_sq_item, registers_item}, {Py_tp_dealloc, registers_dealloc}, {0}};

PyType_Spec registers_spec = {.name = "symshape._engine.Registers",
                              .basicsize = sizeof(RegistersObject),
                              .flags = MADE_BY_ENGINE,
                              .slots = registers_slots};

/* Checking */

typedef struct {
    const GuardObject *guard;
    PyObject *misses; /* a list of (reading, item, what was found, the leaf or type that was expected) */
    PyObject **bound;
    Addresses distinct;
    int reading;
} Check;

/* An item of -1 stands for the reading as a whole. Returns false with an exception. */
static bool add_miss(Check *check, int item, PyObject *found, PyObject *expected)
{
    g_autoptr(PyObject) miss = Py_BuildValue("(iiOO)", check->reading, item, found, expected);

    return miss && PyList_Append(check->misses, miss) == 0;
}

static bool are_equal_leaves(PyObject *a, PyObject *b)
{
    if (!Py_IS_TYPE(a, Py_TYPE(b)))
        return false;
    if (PyFloat_CheckExact(a)) {
        double x = PyFloat_AsDouble(a), y = PyFloat_AsDouble(b);

        return x == y && !signbit(x) == !signbit(y);
    }
    return (PyLong_CheckExact(a) || PyUnicode_CheckExact(a) || PyBytes_CheckExact(a)) &&
           PyObject_RichCompareBool(a, b, Py_EQ) == 1;
}

G_GNUC_NO_INLINE static bool compare_closely(Check *check, const Expectation *expected, int item,
                                             PyObject *found)
{
    if (expected->kind == EXPECT_LEAF)
        return are_equal_leaves(found, expected->object) || add_miss(check, item, found, expected->object);
    add_miss(check, item, found, expected->object);
    return false;
}

/* Whether the check can go on. It can after a leaf that differs, so that all such leaves are found at once. */
G_ALWAYS_INLINE static inline bool meets(Check *check, const Expectation *expectations, int item,
                                         PyObject *found)
{
    const Expectation *expected = &expectations[item];
    ExpectationKind kind = expected->kind;

    if (kind == EXPECT_ANY || (kind == EXPECT_LEAF && found == expected->object))
        return true;
    if (kind == EXPECT_SEEN && found == check->bound[expected->node])
        return true;
    if (kind == EXPECT_LEAF || kind == EXPECT_SEEN || (PyObject *)Py_TYPE(found) != expected->object)
        return compare_closely(check, expected, item, found);
    if (kind == EXPECT_EMPTY)
        return (Py_IS_TYPE(found, &PySet_Type) ? PySet_Size(found) : PyDict_Size(found)) == 0 ||
               compare_closely(check, expected, item, found);
    if (kind == EXPECT_NEW && !addresses_add(&check->distinct, found))
        return compare_closely(check, expected, item, found);
    check->bound[expected->node] = Py_NewRef(found);
    return true;
}

static bool misses_whole(Check *check, PyObject *holder)
{
    add_miss(check, -1, holder, Py_None);
    return false;
}

static bool check_dict(Check *check, PyObject *dict, const Expectation *expected, int n_items)
{
    Py_ssize_t position = 0;
    PyObject *key, *value;

    if (2 * PyDict_Size(dict) != n_items)
        return misses_whole(check, dict);
    for (int i = 0; i < n_items; i += 2)
        if (!PyDict_Next(dict, &position, &key, &value) || !meets(check, expected, i, key) ||
            !meets(check, expected, i + 1, value))
            return false;
    return true;
}

static bool check_sequence(Check *check, PyObject *sequence, const Expectation *expected, int n_items)
{
    bool is_tuple = PyTuple_Check(sequence);

    if ((is_tuple ? PyTuple_Size(sequence) : PyList_Check(sequence) ? PyList_Size(sequence) : -1) != n_items)
        return misses_whole(check, sequence);
    for (int i = 0; i < n_items; i++) {
        PyObject *item = is_tuple ? PyTuple_GetItem(sequence, i) : PyList_GetItem(sequence, i);

        if (!item || !meets(check, expected, i, item))
            return false;
    }
    return true;
}

static bool check_fields(Check *check, PyObject *holder, const Reading *reading, const Expectation *expected)
{
    for (int i = 0; i < reading->n_items; i++) {
        PyObject *descriptor = PyTuple_GetItem(reading->operand, i);
        descrgetfunc get = (descrgetfunc)PyType_GetSlot(Py_TYPE(descriptor), Py_tp_descr_get);
        g_autoptr(PyObject) value = get(descriptor, holder, NULL);

        if (!value)
            PyErr_Clear();
        if (!meets(check, expected, i, value ? value : check->guard->absent))
            return false;
    }
    return true;
}

/* Going straight to an entry touches less memory than looking its key up. NULL if there is none. */
static PyObject *read_entry(PyObject *dict, Reading *reading)
{
    Py_ssize_t position = reading->position;
    PyObject *key, *value, *sought;

    if (position >= 0 && PyDict_Next(dict, &position, &key, &value) && key == reading->operand)
        return value;
    if (!(sought = PyDict_GetItem(dict, reading->operand)) || reading->position == NOWHERE)
        return sought;
    reading->position = NOWHERE;
    for (position = 0; reading->position == NOWHERE && PyDict_Next(dict, &position, &key, &value);)
        reading->position = key == reading->operand ? (int)position - 1 : NOWHERE;
    return sought;
}

static bool check_reading(Check *check, Reading *reading, const Expectation *expected)
{
    PyObject *holder = check->bound[reading->holder];
    g_autoptr(PyObject) read = NULL;

    switch (reading->kind) {
    case READ_DICT: return check_dict(check, holder, expected, reading->n_items);
    case READ_SEQUENCE: return check_sequence(check, holder, expected, reading->n_items);
    case READ_ENTRY: {
        PyObject *value = read_entry(holder, reading);

        return meets(check, expected, 0, value ? value : check->guard->absent);
    }
    case READ_LENGTH:
        read = PyLong_FromSsize_t(PyDict_Size(holder));
        return read && meets(check, expected, 0, read);
    case READ_NAMESPACE:
        read = PyObject_GenericGetDict(holder, NULL);
        return read && meets(check, expected, 0, read);
    case READ_FIELDS: return check_fields(check, holder, reading, expected);
    case READ_CALL:
        read = PyObject_CallFunctionObjArgs(reading->operand, holder, NULL);
        return read && check_sequence(check, read, expected, reading->n_items);
    }
    return false;
}

static PyObject *check_method(PyObject *object, PyObject *root)
{
    const GuardObject *self = (GuardObject *)object;
    const Addresses *fixed = &self->fixed_addresses;
    g_autofree PyObject **slots = g_memdup2(fixed->slots, (fixed->mask + 1) * sizeof(PyObject *));
    g_autoptr(PyObject) misses = PyList_New(0);
    g_autoptr(PyObject) registers = misses ? (PyObject *)PyObject_New(RegistersObject, types.registers) : NULL;
    Check check = {.guard = self, .misses = misses, .distinct = {slots, fixed->mask}};
    const Expectation *expected = (const Expectation *)self->expectations->data;
    bool goes_on = true;

    if (!registers)
        return NULL;
    check.bound = g_memdup2(self->fixed, (gsize)self->n_nodes * sizeof(PyObject *));
    check.bound[0] = Py_NewRef(root);
    ((RegistersObject *)registers)->guard = (GuardObject *)Py_NewRef(object);
    ((RegistersObject *)registers)->bound = check.bound;
    for (; goes_on && check.reading < (int)self->readings->len; check.reading++) {
        Reading *reading = &g_array_index(self->readings, Reading, check.reading);

        goes_on = check_reading(&check, reading, expected);
        expected += reading->n_items;
    }
    return PyErr_Occurred() ? NULL : PyTuple_Pack(3, goes_on ? Py_True : Py_False, registers, misses);
}

/* Building */

typedef struct {
    GuardObject *guard;
    PyObject *nodes; /* a list of (object, NodeKind) */
    bool *is_bound;
} Construction;

static PyObject *keep(GuardObject *self, PyObject *object)
{
    return PyList_Append(self->kept, object) == 0 ? object : NULL;
}

static bool node_at(const Construction *construction, int node, PyObject **object, int *kind)
{
    PyObject *pair = PyList_GetItem(construction->nodes, node);

    return pair && PyArg_ParseTuple(pair, "Oi", object, kind);
}

static ExpectationKind first_expectation(NodeKind kind)
{
    switch (kind) {
    case NODE_VALUE: return EXPECT_VALUE;
    case NODE_EMPTY: return EXPECT_EMPTY;
    case NODE_UNREAD: return EXPECT_ANY;
    default: return EXPECT_NEW;
    }
}

/* `link` is the item's node, or None for a leaf. */
static bool add_expectation(Construction *construction, PyObject *item, PyObject *link)
{
    Expectation expected = {.kind = EXPECT_LEAF, .object = item};
    int kind;

    if (link != Py_None) {
        expected.node = (int)PyLong_AsLong(link);
        if (!node_at(construction, expected.node, &item, &kind))
            return false;
        expected.object = (PyObject *)Py_TYPE(item);
        expected.kind = construction->is_bound[expected.node] ? EXPECT_SEEN : first_expectation(kind);
        construction->is_bound[expected.node] = true;
    }
    g_array_append_val(construction->guard->expectations, expected);
    return keep(construction->guard, expected.object);
}

static bool add_reading(Construction *construction, PyObject *description)
{
    Reading reading;
    PyObject *items, *links;
    int kind;

    if (!PyArg_ParseTuple(description, "iiOO!O!", &kind, &reading.holder, &reading.operand, &PyTuple_Type,
                          &items, &PyList_Type, &links))
        return false;
    reading.kind = kind;
    reading.position = NOT_SOUGHT;
    reading.n_items = (int)PyTuple_Size(items);
    if ((guint)reading.holder >= (guint)construction->guard->n_nodes ||
        !construction->is_bound[reading.holder] || PyList_Size(links) != reading.n_items) {
        PyErr_SetString(PyExc_ValueError, "a reading comes before its holder, or lacks links");
        return false;
    }
    for (int i = 0; i < reading.n_items; i++)
        if (!add_expectation(construction, PyTuple_GetItem(items, i), PyList_GetItem(links, i)))
            return false;
    g_array_append_val(construction->guard->readings, reading);
    return keep(construction->guard, reading.operand);
}

static bool construct(GuardObject *self, PyObject *nodes, PyObject *readings)
{
    g_autofree bool *is_bound = g_new0(bool, self->n_nodes + 1);
    Construction construction = {.guard = self, .nodes = nodes, .is_bound = is_bound};
    PyObject *object;
    int kind, n_distinct = 1;

    if (!node_at(&construction, 0, &object, &kind))
        return false;
    is_bound[0] = true;
    for (int node = 1; node < self->n_nodes; node++) {
        if (!node_at(&construction, node, &object, &kind) || (kind == NODE_FIXED && !keep(self, object)))
            return false;
        is_bound[node] = kind == NODE_FIXED;
        self->fixed[node] = is_bound[node] ? object : NULL;
        n_distinct += kind == NODE_FIXED || kind == NODE_OBJECT;
    }
    self->fixed_addresses.mask = ((gsize)2 << g_bit_storage((gulong)n_distinct)) - 1;
    self->fixed_addresses.slots = g_new0(PyObject *, self->fixed_addresses.mask + 1);
    for (int node = 1; node < self->n_nodes; node++)
        if (self->fixed[node])
            addresses_add(&self->fixed_addresses, self->fixed[node]);
    for (Py_ssize_t i = 0; i < PyList_Size(readings); i++)
        if (!add_reading(&construction, PyList_GetItem(readings, i)))
            return false;
    return true;
}

static PyObject *create(PyTypeObject *type, PyObject *args, PyObject *kwargs)
{
    PyObject *nodes, *readings, *absent;

    if (!PyArg_ParseTuple(args, "O!O!O", &PyList_Type, &nodes, &PyList_Type, &readings, &absent))
        return NULL;

    g_autoptr(PyObject) object = PyType_GenericAlloc(type, 0);
    GuardObject *self = (GuardObject *)object;

    if (!self)
        return NULL;
    self->n_nodes = (int)PyList_Size(nodes);
    self->fixed = g_new0(PyObject *, self->n_nodes);
    self->readings = g_array_new(false, false, sizeof(Reading));
    self->expectations = g_array_new(false, false, sizeof(Expectation));
    self->kept = PyList_New(0);
    self->absent = self->kept ? keep(self, absent) : NULL;
    return self->absent && construct(self, nodes, readings) ? g_steal_pointer(&object) : NULL;
}

/* A fixed node may refer back to the guard, as a module's globals do to a compiled function. */
static int traverse(PyObject *self, visitproc visit, void *arg)
{
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(((GuardObject *)self)->kept);
    return 0;
}

static void dealloc(PyObject *object)
{
    GuardObject *self = (GuardObject *)object;
    PyObject *type = (PyObject *)Py_TYPE(object);

    PyObject_GC_UnTrack(object);
    g_free(self->fixed);
    g_free(self->fixed_addresses.slots);
    g_array_unref(self->readings);
    g_array_unref(self->expectations);
    Py_XDECREF(self->kept);
    PyObject_GC_Del(object);
    Py_DECREF(type);
}

static PyMethodDef methods[] = {{"check", check_method, METH_O}, {NULL}};

static PyType_Slot slots[] = {
    {Py_tp_new, create}, {Py_tp_dealloc, dealloc}, {Py_tp_traverse, traverse}, {Py_tp_methods, methods}, {0}};

PyType_Spec guard_spec = {.name = "symshape._engine.Guard",
                          .basicsize = sizeof(GuardObject),
                          .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
                          .slots = slots};
