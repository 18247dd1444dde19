/* Numbers as a file declares or records them, over the program's symbols. They belong to no context. */
#pragma once

#include "tensor/element.h"

typedef enum {
    FORMULA_CONSTANT,
    FORMULA_SYMBOL,
    FORMULA_APPLY, /* Python's `op` of a, and of b unless that is NULL. Rounding gives an integer. */
    FORMULA_REAL,
    FORMULA_CONVERT, /* a as the ExprType in `value` */
    FORMULA_SELECT,  /* b if a else c */
} FormulaKind;

typedef struct Formula {
    FormulaKind kind;
    ElementOp op;
    union {
        gint64 value; /* the constant, or the symbol's index */
        double real;
    };
    const struct Formula *a, *b, *c; /* NULL where there is none */
} Formula;

/* `symbols` has an expression for each of the program's symbols. Raises if one that is needed is NULL. */
Expr formula_evaluate(Context *cx, const Formula *formula, const Expr *symbols);

/* The reverse, for sums, products, quotients, minima and maxima of integer input symbols; else NULL. */
const Formula *formula_of(Arena *arena, Expr e, const Expr *symbols, int n_symbols);

/* For a sum, difference or product of a constant and something else, gives both. */
bool formula_is_linear_step(const Formula *formula, gint64 *constant, const Formula **rest);

/* If the formula is scale*symbol + shift, finds the symbol's value for which it is `value`. */
bool formula_solve(const Formula *formula, gint64 value, int *symbol, gint64 *solution);
