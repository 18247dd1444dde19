/* What a graph computes without a kernel: Python's arithmetic, questions about a tensor, and asserts. */
#include "expr/symbol.h"
#include "ops/bind.h"
#include "ops/rules.h"

#include <math.h>

/* Numbers */

enum { ON_FLOATS = 1, ON_BOOLS = 2 };

static Expr real_number(Context *cx, Value value)
{
    if (value.kind != VALUE_NUMBER)
        context_fail(cx, ERROR_UNSUPPORTED, "there is no arithmetic on complex Python numbers");
    return value.number;
}

/* Bools count as ints unless the operation is defined on them, and an int beside a float becomes one. */
static ExprType common_type(Expr a, Expr b, int variant)
{
    if (variant == ON_FLOATS || expr_type(a) == TYPE_FLOAT || expr_type(b) == TYPE_FLOAT)
        return TYPE_FLOAT;
    return variant == ON_BOOLS && expr_type(a) == TYPE_BOOL && expr_type(b) == TYPE_BOOL ? TYPE_BOOL : TYPE_INT;
}

static Value arithmetic(Context *cx, const Call *call)
{
    ElementOp op = call->op->row->element;
    Expr a = real_number(cx, call->args[0]), b = element_op_is_binary(op) ? real_number(cx, call->args[1]) : a;
    ExprType type = common_type(a, b, variant_of(call));

    if (op == ELEMENT_POW && type == TYPE_INT &&
        choose_rare(cx, CONDITION_ASSUMED, expr_lt(cx, expr_convert(cx, b, type), INT(0))))
        type = TYPE_FLOAT;
    if (op == ELEMENT_DIV || op == ELEMENT_FLOOR_DIV || op == ELEMENT_MOD)
        require(cx, expr_convert(cx, b, TYPE_BOOL), "division by zero");
    if ((op == ELEMENT_SHIFT_LEFT || op == ELEMENT_SHIFT_RIGHT) && type == TYPE_INT)
        require_at_least(cx, expr_convert(cx, b, type), INT(0), "the shift");
    a = expr_convert(cx, a, type);
    b = expr_convert(cx, b, type);

    Expr result = number_apply(cx, op, a, b);
    if (!result)
        refuse(cx, "it is not defined on floats");
    return number_value(result);
}

static Value convert(Context *cx, const Call *call)
{
    return number_value(expr_convert(cx, real_number(cx, call->args[0]), (ExprType)variant_of(call)));
}

static Value round_to_int(Context *cx, const Call *call)
{
    Expr a = real_number(cx, call->args[0]);

    return number_value(expr_type(a) == TYPE_FLOAT ? expr_float_unary(cx, (ExprKind)variant_of(call), a)
                                                   : expr_convert(cx, a, TYPE_INT));
}

/* The helper that folded programs define. */
static Value round_to_float32(Context *cx, const Call *call)
{
    return number_value(element_cast(cx, real_number(cx, call->args[0]), DTYPE_FLOAT32));
}

/* Of a constant, an infinite result stands for an error of Python's. */
static Value transcendental(Context *cx, const Call *call)
{
    Expr x = expr_convert(cx, real_number(cx, call->args[0]), TYPE_FLOAT);
    Expr result = expr_float_unary(cx, (ExprKind)variant_of(call), x);

    if (expr_is_constant(x) && expr_is_constant(result) && isfinite(x->real) && !isfinite(result->real))
        refuse(cx, "%E is outside the function's domain", x);
    return number_value(result);
}

static Value if_then_else(Context *cx, const Call *call)
{
    Expr condition = expr_convert(cx, real_number(cx, call->args[0]), TYPE_BOOL);
    Expr then = real_number(cx, call->args[1]), otherwise = real_number(cx, call->args[2]);
    ExprType type = common_type(then, otherwise, ON_BOOLS);

    return number_value(
        expr_select(cx, condition, expr_convert(cx, then, type), expr_convert(cx, otherwise, type)));
}

/* Sequences */

static gint64 sequence_position(Context *cx, Value index, gint64 otherwise, int length)
{
    if (index.kind == VALUE_NONE)
        return otherwise;
    if (index.kind == VALUE_TENSOR)
        index = tensor_to_number(cx, index.tensor);
    if (index.kind != VALUE_NUMBER || expr_type(index.number) == TYPE_FLOAT)
        refuse(cx, "a list cannot be indexed by %s", value_describe(index));
    gint64 position = constant_int(cx, expr_convert(cx, index.number, TYPE_INT));
    return position < 0 ? position + length : position;
}

static Value slice_sequence(Context *cx, Value list, const Value *slice)
{
    gint64 step = sequence_position(cx, slice[2], 1, 0), lowest = step < 0 ? -1 : 0, highest = list.n + lowest;
    gint64 start = sequence_position(cx, slice[0], step < 0 ? highest : lowest, list.n);
    gint64 end = sequence_position(cx, slice[1], step < 0 ? lowest : highest, list.n);
    Value *items = arena_new(&cx->arena, Value, list.n);
    int n = 0;

    if (step == 0)
        refuse(cx, "the step of a slice is 0");
    end = CLAMP(end, lowest, highest);
    step = CLAMP(step, G_MININT32, G_MAXINT32);
    for (gint64 i = CLAMP(start, lowest, highest); step > 0 ? i < end : i > end; i += step)
        items[n++] = value_item(list, (int)i);
    return list_value(items, n);
}

static Value getitem(Context *cx, const Call *call)
{
    Value list = call->args[0], index = call->args[1];

    if (list.kind == VALUE_DICT && index.kind == VALUE_STRING) {
        if (!dict_find(list, index.string))
            refuse(cx, "the dict has no key '%s'", index.string);
        return *dict_find(list, index.string);
    }
    if (!value_is_list(list))
        refuse(cx, "%s has no items", value_describe(list));
    if (index.kind == VALUE_SLICE)
        return slice_sequence(cx, list, index.items);
    gint64 position = sequence_position(cx, index, -1, list.n);
    if (position < 0 || position >= list.n)
        refuse(cx, "there are %d results, so there is no item %E", list.n,
               expr_int(cx, position < 0 ? position - list.n : position));
    return value_item(list, (int)position);
}

static Value concat(Context *cx, const Call *call)
{
    if (!value_is_list(call->args[0]) || !value_is_list(call->args[1]))
        refuse(cx, "%s and %s cannot be joined", value_describe(call->args[0]), value_describe(call->args[1]));
    return list_within_limits(cx, list_concat(&cx->arena, call->args[0], call->args[1]));
}

static Value identity(Context *cx, const Call *call)
{
    return call->args[0];
}

/* Questions about a tensor */

static Value ints_or_one(Context *cx, const Call *call, Ints list)
{
    if (!arg_given(call, 1))
        return ints_value(list);
    if (list.n == 0)
        refuse(cx, "a 0-d tensor has no dimension %E", arg_number(call, 1));
    return number_value(list.at[wrap_dim(cx, arg_number(call, 1), list.n)]);
}

static Value size(Context *cx, const Call *call)
{
    return ints_or_one(cx, call, sizes_of(arg_tensor(call, 0)));
}

/* Row-major strides count an empty dimension as one element. */
static const Layout *none_empty(Context *cx, const Tensor *t)
{
    Expr sizes[MAX_RANK];

    for (int d = 0; d < t->rank; d++)
        sizes[d] = expr_max(cx, t->sizes[d], INT(1));
    return layout_contiguous(cx, (Ints){sizes, t->rank});
}

static Ints unknown_strides(Context *cx, int rank)
{
    Expr *strides = arena_new(&cx->arena, Expr, rank);

    for (int d = 0; d < rank; d++)
        strides[d] = symbol_new_size(cx, INT(0), NULL);
    return (Ints){strides, rank};
}

static bool is_inexact(Context *cx, const Layout *layout)
{
    return choose_rare(cx, CONDITION_ASSUMED, expr_not(cx, layout->exact_if));
}

/* With a symbol for the stride of each dimension of length 1. */
static Ints strides_but_of_ones(Context *cx, const Tensor *t)
{
    Expr *strides = arena_new(&cx->arena, Expr, t->rank);

    for (int d = 0; d < t->rank; d++)
        strides[d] = choose_rare(cx, CONDITION_ASSUMED, expr_eq(cx, t->sizes[d], INT(1)))
                         ? symbol_new_size(cx, INT(0), NULL)
                         : t->strides[d];
    return (Ints){strides, t->rank};
}

/* A stride that becomes a number has to be exact, which those of dimensions of length 1 or of empty tensors are
 * not. */
static Value stride(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);

    conditions_promote(cx, self->doubts);
    if (self != self->storage->base || !self->storage->is_input) {
        if (choose_rare(cx, CONDITION_ASSUMED, expr_eq(cx, numel_of(self), INT(0))) && !self->layout->concrete)
            return ints_or_one(cx, call, unknown_strides(cx, self->rank));
        if (!self->layout->row_major && self->layout->exact_if && is_inexact(cx, self->layout))
            return ints_or_one(cx, call, strides_but_of_ones(cx, self));
        for (int d = 0; d < self->rank && !(self->layout->row_major && self == self->storage->base); d++)
            choose_rare(cx, CONDITION_ASSUMED, expr_eq(cx, self->sizes[d], INT(1)));
    }
    return ints_or_one(cx, call, layout_strides(self->layout->row_major ? none_empty(cx, self) : self->layout));
}

static Value storage_offset(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);

    conditions_promote(cx, self->doubts);
    return number_value(tensor_exact_offset(cx, self));
}

static Value is_contiguous(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    MemoryFormat format = arg_format(call, FORMAT_CONTIGUOUS);

    conditions_promote(cx, self->doubts);
    /* The formulas do not have the strides of an empty tensor, which only channels-last asks for. */
    if ((format == FORMAT_CHANNELS_LAST || format == FORMAT_CHANNELS_LAST_3D) && !self->layout->concrete &&
        choose_rare(cx, CONDITION_ASSUMED, expr_eq(cx, numel_of(self), INT(0))))
        return number_value(symbol_new_value(cx, TYPE_BOOL, RANGE_ALL));
    return number_value(
        layout_is_contiguous(cx, self->layout, format == FORMAT_PRESERVE ? FORMAT_CONTIGUOUS : format));
}

enum { NUMEL, RANK, DTYPE, DEVICE, IS_FLOAT, IS_COMPLEX, SAME_SIZE };

static Value property(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);

    switch (variant_of(call)) {
    case NUMEL: return number_value(numel_of(self));
    case RANK: return number_value(INT(self->rank));
    case DTYPE: return dtype_value(self->dtype);
    case DEVICE: return (Value){VALUE_DEVICE, .device = self->device};
    case IS_FLOAT: return number_value(expr_bool(dtype_is_float(self->dtype)));
    case IS_COMPLEX: return number_value(expr_bool(dtype_is_complex(self->dtype)));
    default: return number_value(same_sizes(cx, sizes_of(self), sizes_of(arg_tensor(call, 1))));
    }
}

static const Tensor *typed_operand(Context *cx, Value value)
{
    if (value.kind == VALUE_DTYPE)
        return tensor_new(cx, value.dtype, CPU, layout_contiguous(cx, NO_INTS));
    return value.kind == VALUE_TENSOR ? value.tensor : number_to_tensor(cx, value);
}

static Value result_type(Context *cx, const Call *call)
{
    return dtype_value(
        tensor_result_type(cx, TENSORS(typed_operand(cx, call->args[0]), typed_operand(cx, call->args[1]))));
}

static Value item(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);

    /* Unlike item(), _local_scalar_dense takes the first element of any tensor that has one. */
    for (int d = 0; d < self->rank && variant_of(call); d++)
        self = tensor_narrow(cx, self, d, INT(0), INT(1));
    return tensor_to_number(cx, self);
}

static Value is_nonzero(Context *cx, const Call *call)
{
    Value value = tensor_to_number(cx, arg_tensor(call, 0));

    return number_value(value.kind == VALUE_NUMBER ? expr_convert(cx, value.number, TYPE_BOOL)
                                                   : symbol_new_value(cx, TYPE_BOOL, RANGE_ALL));
}

/* Asserts, which become facts */

static Value assert_scalar(Context *cx, const Call *call)
{
    Expr statement = expr_convert(cx, real_number(cx, call->args[0]), TYPE_BOOL);

    if (!condition_add(cx, call->asserts, statement))
        refuse(cx, "%s", call->args[1].kind == VALUE_STRING ? arg_string(call, 1) : "an assertion fails");
    return NONE;
}

static Value assert_tensor(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);

    require_equal(cx, numel_of(self), INT(1), "the number of elements and 1");
    Expr value = element_cast(cx, tensor_peek(cx, self), DTYPE_BOOL);
    if (value)
        require(cx, value, "%s", arg_given(call, 1) ? arg_string(call, 1) : "an assertion fails");
    return NONE;
}

static Value constrain_range(Context *cx, const Call *call)
{
    Expr value = expr_convert(cx, real_number(cx, call->args[0]), TYPE_INT);
    Expr least = arg_given(call, 1) ? arg_number(call, 1)
                 : variant_of(call) ? INT(0)
                                    : NULL,
         most = arg_number(call, 2);

    if (least)
        require_at_least(cx, value, least, "the value");
    if (most)
        require(cx, expr_le(cx, value, most), "the value must be at most %E, but is %E", most, value);
    return NONE;
}

static Value assert_metadata(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    DType dtype = arg_dtype(call, self->dtype);
    Device device = arg_device(call, self->device);

    if (arg_given(call, 1))
        require_sizes(cx, self, arg_ints(call, 1), "the tensor");
    if (arg_given(call, 2)) {
        conditions_promote(cx, self->doubts);
        require(cx, same_sizes(cx, layout_strides(self->layout), arg_ints(call, 2)),
                "the tensor must have the strides %I, but has %I", arg_ints(call, 2),
                layout_strides(self->layout));
    }
    if (dtype != self->dtype)
        refuse(cx, "the tensor must be %s, but is %s", dtype_name(dtype), dtype_name(self->dtype));
    if (device.type != self->device.type)
        refuse(cx, "the tensor must be on %s, but is on %s", device_name(device).text,
               device_name(self->device).text);
    return NONE;
}

static Value print(Context *cx, const Call *call)
{
    return NONE;
}

#define ARITHMETIC(name, op, types) \
    { \
        name, arithmetic, .variant = (types), NO_KERNEL, op \
    }

const Row python_rows[] = {
    ARITHMETIC("python::add", ELEMENT_ADD, 0),
    ARITHMETIC("python::sub", ELEMENT_SUB, 0),
    ARITHMETIC("python::mul", ELEMENT_MUL, 0),
    ARITHMETIC("python::truediv", ELEMENT_DIV, ON_FLOATS),
    ARITHMETIC("python::floordiv", ELEMENT_FLOOR_DIV, 0),
    ARITHMETIC("python::mod", ELEMENT_MOD, 0),
    ARITHMETIC("python::pow", ELEMENT_POW, 0),
    ARITHMETIC("python::min", ELEMENT_MIN, 0),
    ARITHMETIC("python::max", ELEMENT_MAX, 0),
    ARITHMETIC("python::neg", ELEMENT_NEG, 0),
    ARITHMETIC("python::pos", ELEMENT_SAME, 0),
    ARITHMETIC("python::abs", ELEMENT_ABS, 0),
    ARITHMETIC("python::sqrt", ELEMENT_SQRT, ON_FLOATS),
    ARITHMETIC("python::invert", ELEMENT_INVERT, 0),
    ARITHMETIC("python::not_", ELEMENT_NOT, ON_BOOLS),
    ARITHMETIC("python::and_", ELEMENT_BIT_AND, ON_BOOLS),
    ARITHMETIC("python::or_", ELEMENT_BIT_OR, ON_BOOLS),
    ARITHMETIC("python::xor", ELEMENT_BIT_XOR, ON_BOOLS),
    ARITHMETIC("python::lshift", ELEMENT_SHIFT_LEFT, 0),
    ARITHMETIC("python::rshift", ELEMENT_SHIFT_RIGHT, 0),
    ARITHMETIC("python::eq", ELEMENT_EQ, ON_BOOLS),
    ARITHMETIC("python::ne", ELEMENT_NE, ON_BOOLS),
    ARITHMETIC("python::lt", ELEMENT_LT, 0),
    ARITHMETIC("python::le", ELEMENT_LE, 0),
    ARITHMETIC("python::gt", ELEMENT_GT, 0),
    ARITHMETIC("python::ge", ELEMENT_GE, 0),
    {"python::int", convert, .variant = TYPE_INT, NO_KERNEL},
    {"python::float", convert, .variant = TYPE_FLOAT, NO_KERNEL},
    {"python::bool", convert, .variant = TYPE_BOOL, NO_KERNEL},
    {"python::floor", round_to_int, .variant = EXPR_FLOOR, NO_KERNEL},
    {"python::ceil", round_to_int, .variant = EXPR_CEIL, NO_KERNEL},
    {"python::trunc", round_to_int, .variant = EXPR_TRUNC, NO_KERNEL},
    {"python::round", round_to_int, .variant = EXPR_ROUND, NO_KERNEL},
    {"python::cos", transcendental, .variant = EXPR_COS, .flags = NO_KERNEL},
    {"python::sin", transcendental, .variant = EXPR_SIN, .flags = NO_KERNEL},
    {"python::exp", transcendental, .variant = EXPR_EXP, .flags = NO_KERNEL},
    {"python::log", transcendental, .variant = EXPR_LOG, .flags = NO_KERNEL},
    {"python::f32", round_to_float32, .flags = NO_KERNEL},
    {"python::ite", if_then_else, .flags = NO_KERNEL},
    {"python::getitem", getitem, .flags = NO_KERNEL},
    {"python::concat", concat, .flags = NO_KERNEL},
    {"python::subscript python::assign python::interpolate", .flags = IS_DECOMPOSED,
     .effects = EFFECT_READS_DATA},
    {"python::identity", identity, .flags = NO_KERNEL},

    {"python::size size.int sym_size.int", size, .flags = NO_KERNEL},
    {"python::stride stride.int sym_stride.int", stride, .flags = NO_KERNEL},
    {"sym_storage_offset", storage_offset, .flags = NO_KERNEL | GIVES_OFFSET},
    {"sym_is_contiguous", is_contiguous, .flags = NO_KERNEL},
    {"sym_numel", property, .variant = NUMEL, NO_KERNEL},
    {"python::dim", property, .variant = RANK, NO_KERNEL},
    {"python::dtype", property, .variant = DTYPE, NO_KERNEL},
    {"python::device", property, .variant = DEVICE, NO_KERNEL},
    {"is_floating_point", property, .variant = IS_FLOAT, NO_KERNEL},
    {"is_complex", property, .variant = IS_COMPLEX, NO_KERNEL},
    {"is_same_size", property, .variant = SAME_SIZE, NO_KERNEL | MIXES_DEVICES},
    {"result_type.* promote_types", result_type, .flags = NO_KERNEL | MIXES_DEVICES},
    {"item", item, .effects = EFFECT_READS_DATA},
    {"_local_scalar_dense", item, .variant = true, .effects = EFFECT_READS_DATA},
    {"is_nonzero", is_nonzero, .effects = EFFECT_READS_DATA},

    {"_assert_scalar", assert_scalar, .flags = NO_KERNEL, .effects = EFFECT_ASSERTS},
    {"_assert_async.*", assert_tensor, .effects = EFFECT_ASSERTS},
    {"sym_constrain_range", constrain_range, .flags = NO_KERNEL, .effects = EFFECT_ASSERTS},
    {"sym_constrain_range_for_size", constrain_range, .variant = true, NO_KERNEL, .effects = EFFECT_ASSERTS},
    {"_assert_tensor_metadata", assert_metadata, .flags = NO_KERNEL, .effects = EFFECT_CHECKS_METADATA},
    {"_print", print, .effects = EFFECT_OTHER},
    {"symshape::begin_step symshape::release", print, .flags = NO_KERNEL, .effects = EFFECT_OTHER},
    {NULL},
};
