/* What operators take and give. The same type holds a program's operands, which belong to no context and so use
 * the last few kinds in place of expression nodes and tensors. Binding turns operands into values. */
#pragma once

#include "tensor/tensor.h"

typedef enum {
    VALUE_NONE,
    VALUE_TENSOR,
    VALUE_NUMBER, /* an int, bool or float, as an expression */
    VALUE_COMPLEX,
    VALUE_INTS,
    VALUE_LIST, /* or a tuple */
    VALUE_STRING,
    VALUE_DTYPE,
    VALUE_DEVICE,
    VALUE_FORMAT,
    VALUE_STRIDED, /* torch.strided, the only layout */
    VALUE_SLICE,   /* three items */
    VALUE_ELLIPSIS,
    VALUE_GRAPH,
    VALUE_DICT,   /* keys and values in turn */
    VALUE_OBJECT, /* something that is only passed on, such as an operator; `string` says what it is */
    /* operands only */
    VALUE_REAL,
    VALUE_WIDE, /* an integer past 63 bits */
    VALUE_REF,  /* the value of the node with index `n` */
} ValueKind;

typedef struct Value {
    ValueKind kind;
    int n;
    union {
        const Tensor *tensor;
        Expr number;
        const double *parts; /* real and imaginary */
        const Expr *ints;
        const struct Value *items;
        const char *string;
        DType dtype;
        Device device;
        MemoryFormat format;
        const struct Graph *graph;
        double real;
        gint64 wide;
    };
} Value;

/* The `n` of an object by which the C API refers to a node. Its string is the node's name. */
enum { OBJECT_IS_NODE = 1 };

#define NONE ((Value){.kind = VALUE_NONE})

/* NULL gives None. */
static inline Value tensor_value(const Tensor *t)
{
    return (Value){t ? VALUE_TENSOR : VALUE_NONE, .tensor = t};
}

static inline Value number_value(Expr number)
{
    return (Value){VALUE_NUMBER, .number = number};
}

static inline Value list_value(const Value *items, int n)
{
    return (Value){VALUE_LIST, n, .items = items};
}

static inline Value ints_value(Ints ints)
{
    return (Value){VALUE_INTS, ints.n, .ints = ints.at};
}

static inline Value dtype_value(DType dtype)
{
    return (Value){VALUE_DTYPE, .dtype = dtype};
}

static inline Value integer_operand(gint64 value)
{
    return fits_small(value) ? number_value(INT(value)) : (Value){VALUE_WIDE, .wide = value};
}

static inline Value real_operand(double value)
{
    return (Value){VALUE_REAL, .real = value};
}

static inline Value ref_operand(int node)
{
    return (Value){VALUE_REF, .n = node};
}

static inline bool value_is_list(Value value)
{
    return value.kind == VALUE_LIST || value.kind == VALUE_INTS;
}

static inline Value value_item(Value list, int i)
{
    return list.kind == VALUE_INTS ? number_value(list.ints[i]) : list.items[i];
}

/* Whether `items` is in use. */
static inline bool value_has_items(Value value)
{
    return value.kind == VALUE_LIST || value.kind == VALUE_SLICE || value.kind == VALUE_DICT;
}

/* The value that a dict has for a string; NULL if it has none. */
const Value *dict_find(Value dict, const char *key);

Value list_concat(Arena *arena, Value a, Value b);

/* Lists share the lists in them, so a few statements can make one that no walk would finish. This raises on
 * such a list, and returns any other. */
Value list_within_limits(Context *cx, Value list);

/* The dtype of a Python number: bool, int64, float64 or complex128. */
DType scalar_dtype(Value scalar);

/* "a tensor", "an int" and so on, for messages. */
const char *value_describe(Value value);
