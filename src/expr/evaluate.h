/* The value of an expression at given values of its symbols. This allocates nothing and never raises. */
#pragma once

#include "expr/expr.h"

typedef struct {
    bool known;
    ExprType type;
    union {
        gint64 integer; /* also a truth value */
        double real;
    };
} Number;

static inline Number number_int(gint64 value)
{
    return (Number){true, TYPE_INT, .integer = value};
}

static inline Number number_bool(bool value)
{
    return (Number){true, TYPE_BOOL, .integer = value};
}

static inline Number number_real(double value)
{
    return (Number){true, TYPE_FLOAT, .real = value};
}

/* `bindings` has a Number for each symbol, by its index; NULL stands for the symbols' probes. Fails on a symbol
 * that is not known, on overflow and on integer division by zero. */
bool expr_evaluate(Expr e, const Number *bindings, Number *result);

/* The float operations of two arguments. */
double real_apply(ExprKind kind, double a, double b);

/* The float operations of one argument, and rounding. */
double real_apply_unary(ExprKind kind, double a);

Expr expr_from_number(Context *cx, Number number);
