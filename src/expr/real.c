/* Floats, and conversions between the three types. */
#include "expr/evaluate.h"
#include "expr/facts.h"

#include <math.h>
#include <stdlib.h>

enum { MAX_EXACT_NUMERATOR = 1024, MAX_COUNTED_FACTORS = 3 };

/* Doubles hold all integers up to this. */
#define EXACT_MAGNITUDE 0x1p53

Expr expr_real(Context *cx, double value)
{
    NodeKey key = {.kind = EXPR_CONSTANT, .type = TYPE_FLOAT, .n = 0};

    memcpy(&key.value, &value, sizeof value);
    return node_intern(cx, &key);
}

static bool is_real(Expr e, double value)
{
    return expr_is(e, EXPR_CONSTANT) && e->real == value;
}

/* A node whose arguments are all constant becomes its value. */
static Expr fold(Context *cx, Expr node)
{
    Number value;

    for (int i = 0; i < node->n; i++)
        if (!expr_is_constant(node->args[i]))
            return node;
    if (!expr_evaluate(node, NULL, &value))
        context_fail(cx, ERROR_SHAPE, "%E does not fit in an integer", node->args[0]);
    return expr_from_number(cx, value);
}

Expr expr_float_binary(Context *cx, ExprKind kind, Expr a, Expr b)
{
    bool compares = kind == EXPR_FLOAT_LT || kind == EXPR_FLOAT_LE || kind == EXPR_FLOAT_EQ;

    if ((kind == EXPR_FLOAT_MUL || kind == EXPR_FLOAT_DIV) && is_real(b, 1))
        return a;
    if (kind == EXPR_FLOAT_MUL && node_precedes(b, a))
        return expr_float_binary(cx, kind, b, a);
    return fold(cx, node_binary(cx, kind, compares ? TYPE_BOOL : TYPE_FLOAT, a, b));
}

/* A bound on an integer's magnitude. A symbol that cannot be negative is a size, and a product of a few sizes
 * counts elements, so neither exceeds MAX_REAL_ELEMENTS. Any other integer, such as a hash, has only its range.
 */
static double magnitude_as_size(Context *cx, Expr e)
{
    Range range = expr_range(cx, e);
    double by_range = fmax(-(double)range.min, (double)range.max), bound = 0;

    if (by_range <= MAX_REAL_ELEMENTS || !expr_is_node(e))
        return by_range;
    switch (e->kind) {
    case EXPR_SYMBOL: return range.min >= 0 ? MAX_REAL_ELEMENTS : by_range;
    case EXPR_SUM:
        for (int i = 0; i < e->n; i++)
            bound += fabs((double)e->coefs[i]) * magnitude_as_size(cx, e->args[i]);
        return bound + fabs((double)e->value);
    case EXPR_GROUP:
    case EXPR_FLOORDIV: return magnitude_as_size(cx, e->args[0]);
    case EXPR_PRODUCT:
        for (int i = 0; i < e->n; i++)
            if (e->n > MAX_COUNTED_FACTORS || !expr_is(e->args[i], EXPR_SYMBOL) ||
                magnitude_as_size(cx, e->args[i]) > MAX_REAL_ELEMENTS)
                return by_range;
        return MAX_REAL_ELEMENTS;
    case EXPR_MIN:
    case EXPR_MAX:
    case EXPR_SELECT:
        for (int i = e->kind == EXPR_SELECT; i < e->n; i++)
            bound = fmax(bound, magnitude_as_size(cx, e->args[i]));
        return bound;
    default: return by_range;
    }
}

/* Whether rounding e to an integer gives the same as rounding the fraction *numerator / *denominator. That is
 * so for an integer times a short binary fraction, which is exact, and for an integer over a small one, whose
 * error is less than its distance from the next integer. */
static bool as_fraction(Context *cx, Expr e, Expr *numerator, Expr *denominator)
{
    bool scaled = (expr_is(e, EXPR_FLOAT_MUL) || expr_is(e, EXPR_FLOAT_DIV)) && expr_is_constant(e->args[1]);
    Expr whole = scaled ? e->args[0] : e;
    double factor = scaled ? e->args[1]->real : 1;

    if (!expr_is(whole, EXPR_TO_FLOAT) || !(factor > 0))
        return false;
    for (gint64 shift = 1; shift <= MAX_EXACT_NUMERATOR && factor * (double)shift <= MAX_EXACT_NUMERATOR;
         shift *= 2) {
        double top = factor * (double)shift;
        if (top != floor(top))
            continue;
        bool divides = expr_is(e, EXPR_FLOAT_DIV);
        if (magnitude_as_size(cx, whole->args[0]) * (divides ? (double)shift : top) > EXACT_MAGNITUDE)
            return false;
        *numerator = expr_mul(cx, whole->args[0], divides ? INT(shift) : INT(top));
        *denominator = divides ? INT(top) : INT(shift);
        return true;
    }
    return false;
}

/* Scaling an integer by such a factor changes only its exponent. */
static bool is_modest_power_of_two(Expr e)
{
    int exponent;

    return expr_is_constant(e) && fabs(frexp(e->real, &exponent)) == 0.5 && abs(exponent) < 32;
}

static bool is_float32(Context *cx, Expr e)
{
    if (expr_is(e, EXPR_MIN) || expr_is(e, EXPR_MAX))
        return is_float32(cx, e->args[0]) && is_float32(cx, e->args[1]);
    if ((expr_is(e, EXPR_FLOAT_MUL) || expr_is(e, EXPR_FLOAT_DIV)) && is_modest_power_of_two(e->args[1])) {
        Expr scaled = e->args[0];

        return is_float32(cx, scaled) &&
               expr_is(expr_is(scaled, EXPR_F32) ? scaled->args[0] : scaled, EXPR_TO_FLOAT);
    }
    if (expr_is(e, EXPR_TO_FLOAT)) {
        Expr whole = e->args[0];
        Range range = expr_range(cx, whole);
        bool is_rounded = expr_is_node(whole) && whole->kind >= EXPR_FLOOR && whole->kind <= EXPR_ROUND;

        return (range.min >= -(1 << 24) && range.max <= 1 << 24) ||
               (is_rounded && is_float32(cx, whole->args[0]));
    }
    return expr_is(e, EXPR_F32);
}

Expr expr_float_unary(Context *cx, ExprKind kind, Expr a)
{
    Expr numerator, denominator;

    if (kind == EXPR_F32 && is_float32(cx, a))
        return a;
    if (kind == EXPR_F32 || kind == EXPR_SQRT || kind_is_transcendental(kind))
        return fold(cx, node_unary(cx, kind, TYPE_FLOAT, a));
    if (as_fraction(cx, a, &numerator, &denominator) && (kind != EXPR_ROUND || denominator == INT(1))) {
        if (kind == EXPR_TRUNC)
            return expr_truncdiv(cx, numerator, denominator);
        return (kind == EXPR_CEIL ? expr_ceildiv : expr_floordiv)(cx, numerator, denominator);
    }
    return fold(cx, node_unary(cx, kind, TYPE_INT, a));
}

Expr expr_convert(Context *cx, Expr e, ExprType type)
{
    ExprType from = expr_type(e);

    if (from == type)
        return e;
    if (from == TYPE_BOOL)
        return expr_convert(cx, expr_select(cx, e, INT(1), INT(0)), type);
    if (from == TYPE_FLOAT && type == TYPE_INT)
        return expr_float_unary(cx, EXPR_TRUNC, e);
    /* No rounding takes an integer to 0. */
    if (expr_is(e, EXPR_TO_FLOAT) || (expr_is(e, EXPR_F32) && expr_is(e->args[0], EXPR_TO_FLOAT)))
        return expr_convert(cx, e->args[0], TYPE_BOOL);
    if (from == TYPE_FLOAT)
        return expr_not(cx, expr_float_binary(cx, EXPR_FLOAT_EQ, e, expr_real(cx, 0)));
    if (type == TYPE_BOOL)
        return expr_ne(cx, e, INT(0));
    if (expr_is_constant(e))
        return expr_real(cx, (double)expr_value(e));
    return node_unary(cx, EXPR_TO_FLOAT, TYPE_FLOAT, e);
}
