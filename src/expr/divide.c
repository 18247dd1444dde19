/* Floor division, and the operations that are written with it.
 *
 * With a constant divisor d, the canonical x//d has d >= 2, coefficients in (-d/2, d/2] that share no factor
 * with d, a constant in [0, d), and no directly nested quotient. Whole multiples of d move out in front. */
#include "expr/facts.h"
#include "expr/poly.h"

static Expr divide_by_constant(Context *cx, Expr a, gint64 d);

/* The residue of c modulo d that lies in (-d/2, d/2]. */
static gint64 centred_residue(gint64 c, gint64 d)
{
    gint64 residue = floor_mod(c, d);
    return residue > d / 2 ? residue - d : residue;
}

/* Of x//d and -((d - 1 - x)//d), which are equal, the canonical one has its first signed residue positive. */
static bool leans_negative(Terms terms, gint64 d)
{
    for (int i = 0; i < terms.n; i++) {
        gint64 residue = centred_residue(terms.coefs[i], d);
        if (residue != 0 && 2 * residue != d)
            return residue < 0;
    }
    return false;
}

/* (x//k + rest)//d == (x + k*rest)//(k*d). NULL unless exactly one term is such a quotient. */
static Expr merge_nested(Context *cx, Expr a, gint64 d)
{
    Terms terms = terms_of(&a);
    Expr inner = NULL;

    for (int i = 0; i < terms.n; i++) {
        if (!expr_is_quotient(terms.monomials[i]))
            continue;
        if (inner || terms.coefs[i] != 1)
            return NULL;
        inner = terms.monomials[i];
    }
    if (!inner || expr_has(a, HAS_LARGE) || d > G_MAXINT32)
        return NULL;
    Expr k = inner->args[1];
    Expr numerator = expr_add(cx, inner->args[0], expr_mul(cx, k, expr_sub(cx, a, inner)));
    return divide_by_constant(cx, numerator, expr_small(k) * d);
}

/* a//d, where a holds no multiple of d any more. */
static Expr divide_residue(Context *cx, Expr a, gint64 d)
{
    Terms terms = terms_of(&a);
    gint64 common = gcd(terms_content(terms), d);

    if (terms.n == 0)
        return INT(0);
    if (common > 1)
        return divide_by_constant(cx, poly_scale_down(cx, terms, common, terms.constant / common), d / common);
    Expr merged = merge_nested(cx, a, d);
    return merged ? merged : node_binary(cx, EXPR_FLOORDIV, TYPE_INT, a, expr_int(cx, d));
}

/* For d > 0. This uses no facts. */
static Expr divide_by_constant(Context *cx, Expr a, gint64 d)
{
    Terms terms = terms_of(&a);

    if (d == 1)
        return a;
    if (terms.n > 0 && (d > G_MAXINT64 / 4 || magnitude(terms.constant) > G_MAXINT64 / 4))
        return node_binary(cx, EXPR_FLOORDIV, TYPE_INT, a, expr_int(cx, d));
    if (leans_negative(terms, d))
        return expr_neg(cx, divide_by_constant(cx, expr_sub(cx, INT(d - 1), a), d));

    Poly whole, residue;
    poly_init(&whole, floor_div(terms.constant, d));
    poly_init(&residue, floor_mod(terms.constant, d));
    for (int i = 0; i < terms.n; i++) {
        gint64 rest = centred_residue(terms.coefs[i], d);
        poly_add(cx, &whole, terms.monomials[i], floor_div(terms.coefs[i], d) + (rest < 0));
        poly_add(cx, &residue, terms.monomials[i], rest);
    }
    poly_add(cx, &whole, divide_residue(cx, poly_finish(cx, &residue), d), 1);
    return poly_finish(cx, &whole);
}

Expr poly_merge_halves(Context *cx, Expr sum)
{
    if (!expr_is(sum, EXPR_SUM) || sum->n != 2 || expr_has(sum, HAS_LARGE) || sum->coefs[0] != -sum->coefs[1])
        return sum;
    for (int i = 0; i < 2; i++) {
        Expr whole = sum->args[i], half = sum->args[1 - i];
        gint64 step = expr_is_quotient(whole) ? expr_small(whole->args[1]) : 1;
        if (!expr_is_quotient(half) || expr_small(half->args[1]) != 2 * step)
            continue;
        Expr down = divide_by_constant(cx, whole, 2),
             up = divide_by_constant(cx, expr_add(cx, whole, INT(1)), 2);
        if (half == down || half == up)
            return expr_add(cx, expr_mul(cx, INT(sum->coefs[i]), half == up ? down : up), INT(sum->value));
    }
    return sum;
}

static Expr divide_by_polynomial(Context *cx, Expr a, Expr b)
{
    Expr rest, quotient = poly_divide(cx, a, b, &rest);

    if (rest == INT(0) || proves(cx, expr_and(cx, expr_ge(cx, rest, INT(0)), expr_lt(cx, rest, b))))
        return quotient;
    if (proves(cx, expr_and(cx, expr_lt(cx, rest, INT(0)), expr_ge(cx, expr_add(cx, rest, b), INT(0)))))
        return expr_sub(cx, quotient, INT(1));

    Terms x = terms_of(&rest), y = terms_of(&b);
    gint64 common = gcd(gcd(terms_content(x), x.constant), gcd(terms_content(y), y.constant));
    Expr atom = node_binary(cx, EXPR_FLOORDIV, TYPE_INT, poly_scale_down(cx, x, common, x.constant / common),
                            poly_scale_down(cx, y, common, y.constant / common));
    return expr_add(cx, quotient, atom);
}

Expr symbolic_floordiv(Context *cx, Expr a, Expr b)
{
    Expr result = memo_get(cx, MEMO_FLOORDIV, a, b);

    if (result)
        return result;
    if (b == INT(0))
        context_fail(cx, ERROR_SHAPE, "integer division by zero");
    if (!expr_is_constant(b) && expr_has(a, HAS_GROUP))
        result = poly_ungroup(cx, divide_by_polynomial(cx, a, poly_group(cx, b)));
    else if (!expr_is_constant(b))
        result = divide_by_polynomial(cx, a, b);
    else if (b == INT(-1))
        result = expr_neg(cx, a);
    else if (expr_is_constant(a))
        result = expr_int(cx, floor_div(expr_value(a), expr_value(b)));
    else if (expr_value(b) < 0)
        result = symbolic_floordiv(cx, expr_neg(cx, a), expr_neg(cx, b));
    else
        result = poly_merge_halves(cx, divide_by_constant(cx, a, expr_value(b)));

    Range range = expr_range(cx, result);
    return memo_put(cx, MEMO_FLOORDIV, a, b, range_is_point(range) ? expr_int(cx, range.min) : result);
}

Expr expr_mod(Context *cx, Expr a, Expr b)
{
    if (expr_is_constant(a) && expr_is_constant(b) && b != INT(0))
        return expr_int(cx, floor_mod(expr_value(a), expr_value(b)));
    return expr_sub(cx, a, expr_mul(cx, b, expr_floordiv(cx, a, b)));
}

Expr expr_ceildiv(Context *cx, Expr a, Expr b)
{
    if (proves(cx, expr_gt(cx, b, INT(0))))
        return expr_add(cx, expr_floordiv(cx, expr_sub(cx, a, INT(1)), b), INT(1));
    return expr_neg(cx, expr_floordiv(cx, expr_neg(cx, a), b));
}

Expr expr_truncdiv(Context *cx, Expr a, Expr b)
{
    Expr zero = INT(0);
    Expr same_sign = expr_select(cx, expr_gt(cx, b, zero), expr_ge(cx, a, zero), expr_le(cx, a, zero));

    if (proves(cx, same_sign))
        return expr_floordiv(cx, a, b);
    return expr_select(cx, same_sign, expr_floordiv(cx, a, b), expr_ceildiv(cx, a, b));
}
