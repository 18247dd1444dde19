/* The integer atoms other than quotients: min, max, conditionals, powers and bit operations. */
#include "expr/facts.h"
#include "expr/poly.h"

enum { MAX_EXTREMUM_ARGS = 16, MAX_EXPANDED_POWER = 64 };

static Ints extremum_args(ExprKind kind, const Expr *e)
{
    return expr_is(*e, kind) ? (Ints){(*e)->args, (*e)->n} : (Ints){e, 1};
}

static bool dominates(Context *cx, ExprKind kind, Expr a, Expr b)
{
    return proves(cx, kind == EXPR_MAX ? expr_ge(cx, a, b) : expr_le(cx, a, b));
}

/* One flat, sorted list of arguments, none of which another makes redundant. */
static Expr extremum_merge(Context *cx, ExprKind kind, Ints first, Ints second)
{
    Expr args[MAX_EXTREMUM_ARGS];
    int n = first.n;

    memcpy(args, first.at, sizeof(Expr) * (size_t)n);
    for (int j = 0; j < second.n; j++) {
        bool needed = true;
        int kept = 0;
        for (int i = 0; i < n && needed; i++)
            needed = !dominates(cx, kind, args[i], second.at[j]);
        if (!needed)
            continue;
        for (int i = 0; i < n; i++)
            if (!dominates(cx, kind, second.at[j], args[i]))
                args[kept++] = args[i];
        n = kept;
        node_insert_sorted(args, &n, second.at[j]);
    }
    return n == 1 ? args[0] : node_intern(cx, &(NodeKey){kind, TYPE_INT, .n = n, .args = args});
}

static Expr extremum_new(Context *cx, ExprKind kind, Expr a, Expr b)
{
    if (dominates(cx, kind, a, b))
        return a;
    if (dominates(cx, kind, b, a))
        return b;

    /* max(32*x, 32*y) is 32*max(x, y), which shows what divides it. */
    Terms x = terms_of(&a), y = terms_of(&b);
    gint64 common = gcd(gcd(terms_content(x), x.constant), gcd(terms_content(y), y.constant));
    if (common > 1)
        return expr_mul(cx, expr_int(cx, common),
                        symbolic_extremum(cx, kind, poly_scale_down(cx, x, common, x.constant / common),
                                          poly_scale_down(cx, y, common, y.constant / common)));

    Ints first = extremum_args(kind, &a), second = extremum_args(kind, &b);
    if (first.n + second.n > MAX_EXTREMUM_ARGS)
        return node_binary(cx, kind, TYPE_INT, a, b);
    return extremum_merge(cx, kind, first, second);
}

Expr symbolic_extremum(Context *cx, ExprKind kind, Expr a, Expr b)
{
    MemoFunction function = kind == EXPR_MIN ? MEMO_MIN : MEMO_MAX;
    Expr known = a == b ? a : memo_get(cx, function, a, b);

    return known ? known : memo_put(cx, function, a, b, extremum_new(cx, kind, a, b));
}

Expr expr_abs(Context *cx, Expr a)
{
    return expr_max(cx, a, expr_neg(cx, a));
}

Expr expr_select(Context *cx, Expr condition, Expr then, Expr otherwise)
{
    Truth truth = then == otherwise ? TRUTH_TRUE : decide(cx, condition);
    ExprType type = expr_type(then);

    if (truth != TRUTH_UNKNOWN)
        return truth == TRUTH_TRUE ? then : otherwise;
    if (type == TYPE_BOOL)
        return expr_or(cx, expr_and(cx, condition, then), expr_and(cx, expr_not(cx, condition), otherwise));
    if (type == TYPE_INT && !expr_has(then, HAS_LARGE) && !expr_has(otherwise, HAS_LARGE)) {
        if (condition == expr_ge(cx, then, otherwise) || condition == expr_gt(cx, then, otherwise))
            return expr_max(cx, then, otherwise);
        if (condition == expr_le(cx, then, otherwise) || condition == expr_lt(cx, then, otherwise))
            return expr_min(cx, then, otherwise);
    }
    return node_intern(cx, &(NodeKey){EXPR_SELECT, type, .n = 3, .args = (Expr[]){condition, then, otherwise}});
}

Expr expr_pow(Context *cx, Expr base, Expr exponent)
{
    if (base == INT(1))
        return base;
    if (!expr_is_small(exponent) || expr_small(exponent) > MAX_EXPANDED_POWER)
        return node_binary(cx, EXPR_POW, TYPE_INT, base, exponent);

    Expr power = INT(1);
    for (gint64 i = 0; i < expr_small(exponent); i++)
        power = expr_mul(cx, power, base);
    return power;
}

Expr expr_bitwise(Context *cx, ExprKind kind, Expr a, Expr b)
{
    if (node_precedes(b, a))
        return expr_bitwise(cx, kind, b, a);
    if (expr_is_constant(a)) {
        gint64 x = expr_value(a), y = expr_value(b);
        return expr_int(cx, kind == EXPR_BIT_AND ? x & y : kind == EXPR_BIT_OR ? x | y : x ^ y);
    }
    if (kind == EXPR_BIT_AND && expr_is_small(b)) {
        /* The two masks that round: x & 7 is x % 8, and x & -8 is x - x % 8. */
        gint64 mask = expr_small(b), low_bits = mask < 0 ? ~mask : mask;
        if (low_bits < G_MAXINT32 && (low_bits & (low_bits + 1)) == 0) {
            Expr rest = expr_mod(cx, a, INT(low_bits + 1));
            return mask < 0 ? expr_sub(cx, a, rest) : rest;
        }
    }
    return node_binary(cx, kind, TYPE_INT, a, b);
}
