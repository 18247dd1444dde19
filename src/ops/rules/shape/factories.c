/* Tensors made from sizes and numbers. */
#include "ops/bind.h"
#include "ops/rules.h"

#include <math.h>

static const Tensor *first_tensor(const Call *call)
{
    return strcmp(param_name(call, 0), "self") == 0 ? arg_optional(call, 0) : NULL;
}

/* The arguments override what `like`, which may be NULL, would give. */
static Tensor *new_by_options(Context *cx, const Call *call, const Tensor *like, DType otherwise,
                              const Layout *layout)
{
    return tensor_new(cx, arg_dtype(call, like ? like->dtype : otherwise),
                      arg_device(call, like ? like->device : CPU), layout);
}

/* zeros(size), new_zeros(self, size) and zeros_like(self) alike. */
Tensor *new_by_arguments(Context *cx, const Call *call, DType otherwise)
{
    const Tensor *like = first_tensor(call);
    Value size = arg_role(call, ROLE_SIZE);

    if (size.kind == VALUE_NONE)
        return new_by_options(cx, call, like, otherwise,
                              layout_like(cx, like, arg_format(call, FORMAT_PRESERVE)));
    require_valid_sizes(cx, value_ints(size));
    return new_by_options(cx, call, like, otherwise,
                          layout_in_format(cx, value_ints(size), arg_format(call, FORMAT_CONTIGUOUS)));
}

/* The dtype that a Python number has in a tensor of its own. */
static DType default_dtype(const Context *cx, Value number)
{
    DType dtype = scalar_dtype(number);
    return dtype == DTYPE_FLOAT64 ? default_float(cx) : dtype == DTYPE_COMPLEX128 ? default_complex(cx) : dtype;
}

static Value filled_with(Context *cx, const Tensor *t, Value number)
{
    require_representable(cx, number, t->dtype);
    return tensor_value(contents_fill(cx, t, number.kind == VALUE_NUMBER ? number.number : NULL));
}

static Value empty(Context *cx, const Call *call)
{
    if (call->outs && arg_role(call, ROLE_MEMORY_FORMAT).kind != VALUE_NONE)
        refuse(cx, "memory_format cannot be given with out");
    return tensor_value(new_by_arguments(cx, call, default_float(cx)));
}

static Value zeros_or_ones(Context *cx, const Call *call)
{
    return tensor_value(
        contents_fill(cx, new_by_arguments(cx, call, default_float(cx)), INT(variant_of(call))));
}

/* A row's variant is the place of the fill value among the arguments. */
static Value full(Context *cx, const Call *call)
{
    Value number = call->args[variant_of(call)];
    return filled_with(cx, new_by_arguments(cx, call, default_dtype(cx, number)), number);
}

static Value scalar_tensor(Context *cx, const Call *call)
{
    return filled_with(cx, new_by_options(cx, call, NULL, default_float(cx), layout_contiguous(cx, NO_INTS)),
                       call->args[0]);
}

static Value empty_strided(Context *cx, const Call *call)
{
    int size = call->op->roles[ROLE_SIZE];
    const Layout *layout = checked_layout(cx, arg_ints(call, size), arg_ints(call, size + 1));

    return tensor_value(new_by_options(cx, call, first_tensor(call), default_float(cx), layout));
}

static Value empty_permuted(Context *cx, const Call *call)
{
    Ints sizes = arg_ints(call, 0), outermost_first = arg_ints(call, 1);
    int order[MAX_RANK];

    if (sizes.n > MAX_RANK)
        fail_on_rank(cx);
    require_valid_sizes(cx, sizes);
    require_valid_sizes(cx, outermost_first);
    require_length(cx, outermost_first, sizes.n, "physical_layout");
    wrap_dims(cx, outermost_first, sizes.n);
    for (int i = 0; i < sizes.n; i++)
        order[sizes.n - 1 - i] = wrap_dim(cx, outermost_first.at[i], sizes.n);
    return tensor_value(new_by_options(cx, call, NULL, default_float(cx), layout_ordered(cx, sizes, order)));
}

static Expr identity_element(Context *cx, const void *data, const Expr *index)
{
    return expr_eq(cx, index[0], index[1]);
}

static Value eye(Context *cx, const Call *call)
{
    Expr rows = arg_number(call, 0),
         columns = call->op->schema.params[1].type == PARAM_INT ? arg_number(call, 1) : rows;

    require_valid_sizes(cx, INTS(rows, columns));
    const Tensor *result =
        new_by_options(cx, call, NULL, default_float(cx), layout_contiguous(cx, INTS(rows, columns)));
    return tensor_value(contents_define(cx, result, identity_element, NULL));
}

/* The number of (row, column) with column - row <= offset. */
static Expr lower_triangle_size(Context *cx, Expr rows, Expr columns, Expr offset)
{
    /* Rows from `first` on hold something, and rows from `filled` on hold everything. */
    Expr first = expr_min(cx, expr_max(cx, expr_neg(cx, offset), INT(0)), rows);
    Expr filled = expr_min(cx, expr_max(cx, expr_sub(cx, columns, offset), first), rows);
    Expr ends = expr_add(cx, expr_add(cx, first, filled), expr_add(cx, expr_mul(cx, INT(2), offset), INT(1)));

    return expr_add(cx, expr_floordiv(cx, expr_mul(cx, expr_sub(cx, filled, first), ends), INT(2)),
                    expr_mul(cx, expr_sub(cx, rows, filled), columns));
}

static Value triangle_indices(Context *cx, const Call *call)
{
    Expr rows = arg_number(call, 0), columns = arg_number(call, 1), offset = arg_number(call, 2);

    require_valid_sizes(cx, INTS(rows, columns));
    Expr count = variant_of(call) ? lower_triangle_size(cx, columns, rows, expr_neg(cx, offset))
                                  : lower_triangle_size(cx, rows, columns, offset);
    const Tensor *result =
        new_by_options(cx, call, NULL, DTYPE_INT64, layout_contiguous(cx, INTS(INT(2), count)));
    require_kernel(cx, result->dtype, INDICES);
    return tensor_value(result);
}

/* Progressions */

typedef struct {
    Expr start, step;
    double unit; /* a power of two */
} Progression;

static Expr progression_element(Context *cx, const void *data, const Expr *index)
{
    const Progression *progression = data;
    Expr units = expr_add(cx, progression->start, expr_mul(cx, progression->step, index[0]));

    if (progression->unit == 1)
        return units;
    return expr_float_binary(cx, EXPR_FLOAT_MUL, expr_convert(cx, units, TYPE_FLOAT),
                             expr_real(cx, progression->unit));
}

/* NULL unless the number is an int, or a float that is a small whole number. */
static Expr as_integer(Context *cx, Expr number)
{
    if (expr_type(number) != TYPE_FLOAT)
        return expr_convert(cx, number, TYPE_INT);
    if (expr_is_constant(number))
        return fabs(number->real) < 0x1p40 && number->real == floor(number->real) ? INT(number->real) : NULL;
    return expr_is(number, EXPR_TO_FLOAT) ? number->args[0] : NULL;
}

/* Kernels differ in how they round a progression, so it is only known where they do not have to: where it
 * counts whole numbers, or halves, quarters and so on. */
static const Tensor *define_progression(Context *cx, const Tensor *result, Expr start, Expr step)
{
    for (int shift = 0; shift <= 8; shift++) {
        Expr units[] = {start, step};

        for (int i = 0; i < 2; i++)
            units[i] =
                as_integer(cx, shift ? number_apply(cx, ELEMENT_MUL, expr_convert(cx, units[i], TYPE_FLOAT),
                                                    expr_real(cx, 1 << shift))
                                     : units[i]);
        if (units[0] && units[1] && (shift == 0 || dtype_is_float(result->dtype)))
            return contents_define(cx, result, progression_element,
                                   arena_copy(&cx->arena,
                                              &(Progression){units[0], units[1], 1.0 / (1 << shift)},
                                              sizeof(Progression)));
    }
    return result;
}

static Expr real_of(Context *cx, Value number, DType dtype, const char *what)
{
    if (number.kind == VALUE_COMPLEX && number.parts[1] == 0)
        number = number_value(expr_real(cx, number.parts[0]));
    if (number.kind == VALUE_COMPLEX && dtype_is_complex(dtype))
        context_fail(cx, ERROR_UNSUPPORTED, "%s has an imaginary part, which is not supported", what);
    if (number.kind == VALUE_COMPLEX)
        refuse(cx, "%s is complex", what);
    if (expr_type(number.number) == TYPE_FLOAT && expr_is_constant(number.number) &&
        !isfinite(number.number->real))
        refuse(cx, "%s is %E", what, number.number);
    return number.number;
}

/* Whether the step leads from start toward end. */
static Expr leads_to(Context *cx, Expr start, Expr end, Expr step)
{
    Expr zero = expr_convert(cx, INT(0), expr_type(step));

    return expr_or(
        cx, expr_and(cx, number_apply(cx, ELEMENT_GT, step, zero), number_apply(cx, ELEMENT_GE, end, start)),
        expr_and(cx, number_apply(cx, ELEMENT_LT, step, zero), number_apply(cx, ELEMENT_LE, end, start)));
}

/* arange leaves out the end and range takes it in. Only int64 counts in integers; the rest divide doubles. */
static Value arange(Context *cx, const Call *call)
{
    int n_numbers = call->op->roles[ROLE_DTYPE];
    bool inclusive = variant_of(call);
    DType asked = arg_dtype(call, default_float(cx));
    Expr numbers[3] = {n_numbers > 1 ? real_of(cx, call->args[0], asked, "start") : INT(0),
                       real_of(cx, call->args[n_numbers > 1 ? 1 : 0], asked, "end"),
                       n_numbers > 2 ? real_of(cx, call->args[2], asked, "step") : INT(1)};
    bool integral = true, whole = true;

    for (int i = 0; i < 3; i++) {
        integral &= expr_type(numbers[i]) != TYPE_FLOAT;
        whole &= as_integer(cx, numbers[i]) != NULL;
    }
    DType dtype = arg_dtype(call, integral && !inclusive ? DTYPE_INT64 : default_float(cx));
    require_kernel(cx, dtype, inclusive ? REALS : NUMBERS);
    /* For integers, range checks its arguments as they are given, and then truncates them. */
    if (inclusive && dtype_is_integral(dtype) && !whole) {
        Expr given[3];

        for (int i = 0; i < 3; i++)
            given[i] = expr_convert(cx, numbers[i], TYPE_FLOAT);
        require(cx, leads_to(cx, given[0], given[1], given[2]), "a step of %E does not lead from %E to %E",
                given[2], given[0], given[1]);
    }
    for (int i = 0; i < 3 && inclusive && dtype_is_integral(dtype); i++)
        numbers[i] = expr_convert(cx, numbers[i], TYPE_INT);
    whole |= inclusive && dtype_is_integral(dtype);
    for (int i = 0; i < 3; i++)
        numbers[i] = whole ? as_integer(cx, numbers[i]) : expr_convert(cx, numbers[i], TYPE_FLOAT);
    Expr start = numbers[0], end = numbers[1], step = numbers[2], length;
    require(cx, leads_to(cx, start, end, step), "a step of %E does not lead from %E to %E", step, start, end);

    Expr span = number_apply(cx, ELEMENT_SUB, end, start);
    if (whole)
        length = inclusive ? expr_floordiv(cx, span, step) : expr_ceildiv(cx, span, step);
    else
        length =
            expr_float_unary(cx, inclusive ? EXPR_TRUNC : EXPR_CEIL, number_apply(cx, ELEMENT_DIV, span, step));
    length = expr_add(cx, length, INT(inclusive));

    const Tensor *result = tensor_new(cx, dtype, arg_device(call, CPU), layout_contiguous(cx, INTS(length)));
    return tensor_value(define_progression(cx, result, start, step));
}

/* The distance between neighbours, if dividing for it leaves no remainder; else NULL. */
static Expr exact_step(Context *cx, Expr start, Expr end, Expr steps)
{
    Expr first = as_integer(cx, start), last = as_integer(cx, end), gaps = expr_sub(cx, steps, INT(1));

    if (!first || !last || gaps == INT(0))
        return NULL;

    Expr span = expr_sub(cx, last, first), step = expr_floordiv(cx, span, gaps);

    if (expr_mul(cx, step, gaps) == span)
        return step;
    return expr_is_constant(span) && expr_is_constant(gaps) &&
                   expr_mod(cx, expr_mul(cx, span, INT(256)), gaps) == INT(0)
               ? expr_real(cx, (double)expr_value(span) / (double)expr_value(gaps))
               : NULL;
}

/* One step is a fill, which checks that an integer can hold its value. */
static void require_first_power_fits(Context *cx, const Call *call, DType dtype)
{
    Expr start = arg_number(call, 0), base = arg_number(call, 3);

    if (start && dtype_in(dtype, INTEGERS) &&
        choose_rare(cx, CONDITION_ASSUMED, expr_eq(cx, arg_number(call, 2), INT(1))))
        require_representable(
            cx,
            number_value(
                choose_value(cx, expr_float_binary(cx, EXPR_POW, base, expr_convert(cx, start, TYPE_FLOAT)))),
            dtype);
}

static Value linspace(Context *cx, const Call *call)
{
    Expr steps = arg_number(call, 2);
    DType natural = default_float(cx);

    for (int i = 0; i < 2; i++) {
        const Tensor *end = arg_optional(call, i);
        if (end)
            require_rank(cx, end, 0, "an end");
        if (dtype_is_complex(end ? end->dtype : scalar_dtype(call->args[i])))
            natural = default_complex(cx);
    }
    require_at_least(cx, steps, INT(0), "steps");
    DType dtype = arg_dtype(call, natural);
    if (dtype_is_complex(natural) && !dtype_is_complex(dtype))
        refuse(cx, "complex ends cannot give a %s result", dtype_name(dtype));
    if (!variant_of(call))
        require_first_power_fits(cx, call, dtype);
    if (dtype == DTYPE_BOOL)
        require(cx, expr_le(cx, steps, INT(1)), "there is no kernel for bool");

    const Tensor *result = tensor_new(cx, dtype, arg_device(call, CPU), layout_contiguous(cx, INTS(steps)));
    Expr step = variant_of(call) && arg_number(call, 0) && arg_number(call, 1)
                    ? exact_step(cx, arg_number(call, 0), arg_number(call, 1), steps)
                    : NULL;

    return tensor_value(step ? define_progression(cx, result, arg_number(call, 0), step) : result);
}

/* Tensors of given numbers */

static Value shape_as_tensor(Context *cx, const Call *call)
{
    const Tensor *self = arg_tensor(call, 0);
    const Tensor *result = tensor_new(cx, DTYPE_INT64, CPU, layout_contiguous(cx, INTS(INT(self->rank))));

    return tensor_value(contents_list(cx, result, self->sizes));
}

typedef struct {
    Shape shape;
    Expr *elements;
    gint64 n;
    DType dtype;
} Literal;

static void collect_literal(Context *cx, Literal *literal, Value data, int depth)
{
    if (depth < literal->shape.n) {
        if (!value_is_list(data) || INT(data.n) != literal->shape.at[depth])
            refuse(cx, "the nested lists are ragged at depth %d", depth);
        for (int i = 0; i < data.n; i++)
            collect_literal(cx, literal, value_item(data, i), depth + 1);
        return;
    }
    if (data.kind != VALUE_NUMBER && data.kind != VALUE_COMPLEX && data.kind != VALUE_TENSOR)
        refuse(cx, "%s cannot be an element of a tensor", value_describe(data));
    DType dtype = data.kind == VALUE_TENSOR ? data.tensor->dtype : default_dtype(cx, data);
    if (data.kind == VALUE_TENSOR)
        require_equal(cx, numel_of(data.tensor), INT(1), "the number of elements of a listed tensor and 1");
    literal->dtype = literal->n == 0 ? dtype : dtype_promote(literal->dtype, dtype);
    literal->elements[literal->n++] = data.kind == VALUE_TENSOR   ? tensor_peek(cx, data.tensor)
                                      : data.kind == VALUE_NUMBER ? data.number
                                                                  : NULL;
}

static gint64 count_leaves(Value data)
{
    gint64 n = !value_is_list(data);

    for (int i = 0; value_is_list(data) && i < data.n; i++)
        n += count_leaves(value_item(data, i));
    return n;
}

/* torch.tensor(data) */
static Value tensor_literal(Context *cx, const Call *call)
{
    Value data = call->args[0];
    Literal literal = {.dtype = default_float(cx)};

    if (data.kind == VALUE_TENSOR) {
        const Layout *layout = layout_preserved(cx, data.tensor->layout);
        return tensor_value(
            contents_copy(cx, new_by_options(cx, call, data.tensor, DTYPE_NONE, layout), data.tensor));
    }
    for (Value inner = data; value_is_list(inner); inner = inner.n ? value_item(inner, 0) : NONE)
        shape_push(cx, &literal.shape, INT(inner.n));
    literal.elements = arena_new(&cx->arena, Expr, count_leaves(data));
    collect_literal(cx, &literal, data, 0);
    if (arg_dtype(call, literal.dtype) == DTYPE_NONE)
        refuse(cx, "the elements have no common dtype");
    const Tensor *result =
        new_by_options(cx, call, NULL, literal.dtype, layout_contiguous(cx, shape_ints(&literal.shape)));
    return tensor_value(contents_list(cx, result, literal.elements));
}

const Row factories_rows[] = {
    {"empty.memory_format empty_like new_empty", empty, .effects = EFFECT_UNINITIALISED, .flags = MOVES_BYTES},
    {"zeros zeros_like new_zeros _efficientzerotensor", zeros_or_ones, .variant = 0},
    {"ones ones_like new_ones", zeros_or_ones, .variant = 1},
    {"full full_like", full, .variant = 1},
    {"new_full", full, .variant = 2},
    {"scalar_tensor", scalar_tensor},
    {"empty_strided new_empty_strided", empty_strided, .effects = EFFECT_UNINITIALISED, .flags = MOVES_BYTES},
    {"empty_permuted", empty_permuted, .effects = EFFECT_UNINITIALISED, .flags = MOVES_BYTES},
    {"eye.*", eye},
    {"tril_indices", triangle_indices},
    {"triu_indices", triangle_indices, .variant = true},
    {"arange.*", arange},
    {"range.*", arange, .variant = true},
    {"linspace.*", linspace, .variant = true, MIXES_DEVICES},
    {"logspace.*", linspace, .flags = MIXES_DEVICES},
    {"_shape_as_tensor", shape_as_tensor},
    {"python::tensor", tensor_literal},
    {NULL},
};
