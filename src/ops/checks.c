#include "ops/checks.h"

#include "tensor/element.h"

#include <float.h>
#include <math.h>

void require_rank_between(Context *cx, const Tensor *t, int least, int most, const char *what)
{
    if (t->rank >= least && t->rank <= most)
        return;
    if (least == most || most == MAX_RANK)
        refuse(cx, "%s must have %s%d dimension%s, but its sizes are %I", what,
               least == most ? "" : "at least ", least, least == 1 ? "" : "s", sizes_of(t));
    refuse(cx, "%s must have %d to %d dimensions, but its sizes are %I", what, least, most, sizes_of(t));
}

void require_within(Context *cx, Expr value, double least, double most, const char *what)
{
    Expr real = expr_convert(cx, value, TYPE_FLOAT);

    if (expr_is_constant(real) && real->real >= least && real->real <= most)
        return;
    require(cx,
            expr_and(cx, expr_float_binary(cx, EXPR_FLOAT_LE, expr_real(cx, least), real),
                     isinf(most) ? EXPR_TRUE : expr_float_binary(cx, EXPR_FLOAT_LE, real, expr_real(cx, most))),
            "%s must lie between %g and %g, but is %E", what, least, most, value);
}

void require_positive(Context *cx, Expr value, const char *what)
{
    require(cx, number_apply(cx, ELEMENT_GT, value, expr_convert(cx, INT(0), expr_type(value))),
            "%s must be positive, but is %E", what, value);
}

Expr same_sizes(Context *cx, Ints a, Ints b)
{
    Expr same = expr_bool(a.n == b.n);

    for (int d = 0; d < a.n && same != EXPR_FALSE; d++)
        same = expr_and(cx, same, expr_eq(cx, a.at[d], b.at[d]));
    return same;
}

void require_sizes(Context *cx, const Tensor *t, Ints sizes, const char *what)
{
    require(cx, same_sizes(cx, sizes_of(t), sizes), "%s must have the sizes %I, but has %I", what, sizes,
            sizes_of(t));
}

void require_valid_sizes(Context *cx, Ints sizes)
{
    for (int d = 0; d < sizes.n; d++)
        require(cx, expr_ge(cx, sizes.at[d], INT(0)), "the size %E in %I is negative", sizes.at[d], sizes);
}

void require_length(Context *cx, Ints list, int length, const char *what)
{
    if (list.n != length)
        refuse(cx, "%s must hold %d number%s, but is %I", what, length, length == 1 ? "" : "s", list);
}

void require_nonempty(Context *cx, const Tensor *t, int from, const char *what)
{
    for (int d = MAX(from, 0); d < t->rank; d++)
        require(cx, expr_gt(cx, t->sizes[d], INT(0)),
                "%s has the sizes %I, but must not be empty in dimension %d", what, sizes_of(t), d);
}

void require_same_dtype(Context *cx, const Tensor *a, const Tensor *b)
{
    if (b && a->dtype != b->dtype)
        refuse(cx, "dtypes differ: %s and %s", dtype_name(a->dtype), dtype_name(b->dtype));
}

void require_same_device(Context *cx, const Tensor *a, const Tensor *b)
{
    if (b && !device_equal(a->device, b->device))
        refuse(cx, "devices differ: %s and %s", device_name(a->device).text, device_name(b->device).text);
}

void require_dtype(Context *cx, const Tensor *t, DTypeSet allowed, const char *what)
{
    if (!t || dtype_in(t->dtype, allowed))
        return;
    const char *names = NULL;
    for (DType dtype = DTYPE_BOOL; dtype < N_DTYPES; dtype++) {
        if (!dtype_in(dtype, allowed))
            continue;
        allowed &= ~DTYPE_BIT(dtype);
        names = names ? arena_printf(&cx->arena, "%s%s%s", names, allowed ? ", " : " or ", dtype_name(dtype))
                      : dtype_name(dtype);
    }
    refuse(cx, "%s must be %s, but is %s", what, names, dtype_name(t->dtype));
}

void require_kernel(Context *cx, DType dtype, DTypeSet implemented)
{
    if (dtype_in(dtype, implemented | cx->gained_dtypes))
        return;
    if (dtype_is_opaque(dtype))
        fail_on_opaque_dtype(cx, dtype);
    refuse(cx, "there is no kernel for %s", dtype_name(dtype));
}

void require_no_overlap(Context *cx, const Tensor *t)
{
    if (G_UNLIKELY(t->may_be_expanded))
        conditions_promote(cx, t->doubts);
    for (int d = 0; d < t->rank && !t->layout->row_major; d++) {
        if (t->strides[d] != INT(0))
            continue;
        conditions_promote(cx, t->doubts);
        require(cx, expr_or(cx, expr_le(cx, t->sizes[d], INT(1)), expr_eq(cx, numel_of(t), INT(0))),
                "the tensor written to is expanded in dimension %d, so its elements share memory", d);
    }
}

static bool is_representable(Context *cx, Value number, DType dtype)
{
    if (number.kind == VALUE_COMPLEX)
        return dtype_is_complex(dtype) || number.parts[1] == 0;
    Expr e = number.number;
    if (expr_type(e) == TYPE_BOOL)
        return true;
    if (dtype_is_integral(dtype) && expr_type(e) == TYPE_INT) {
        /* A negative number wraps into an unsigned type. */
        gint64 least = dtype_table[dtype].is_signed ? dtype_min(dtype) : -dtype_max(dtype);
        return dtype_bytes(dtype) == 8 ||
               condition_add(cx, CONDITION_REQUIRED, expr_between(cx, INT(least), e, INT(dtype_max(dtype))));
    }
    if (!expr_is_constant(e))
        return true;
    double value = expr_type(e) == TYPE_INT ? (double)expr_value(e) : e->real;
    if (dtype_is_integral(dtype))
        return value >= (double)dtype_min(dtype) && value <= (double)dtype_max(dtype);
    return !isfinite(value) || dtype_to_real(dtype) == DTYPE_FLOAT64 ||
           fabs(value) <= (dtype_to_real(dtype) == DTYPE_FLOAT16 ? 65504 : FLT_MAX);
}

void require_representable(Context *cx, Value number, DType dtype)
{
    if (dtype == DTYPE_BOOL || is_representable(cx, number, dtype))
        return;
    if (number.kind == VALUE_COMPLEX)
        refuse(cx, "a complex number cannot be converted to %s", dtype_name(dtype));
    refuse(cx, "%E cannot be converted to %s without overflow", number.number, dtype_name(dtype));
}

int require_choice(Context *cx, const char *given, const char *choices, const char *what)
{
    const char *choice = choices;

    for (int i = 0; *choice; i++) {
        size_t length = strcspn(choice, " ");
        if (strlen(given) == length && strncmp(given, choice, length) == 0)
            return i;
        choice += length + (choice[length] == ' ');
    }
    refuse(cx, "%s is \"%s\", which is none of: %s", what, given, choices);
}

Expr divide_exactly(Context *cx, Expr size, Expr divisor, const char *what)
{
    require(cx, expr_eq(cx, expr_mod(cx, size, divisor), INT(0)), "%s is %E, which %E does not divide", what,
            size, divisor);
    return expr_floordiv(cx, size, divisor);
}
