#pragma once

#include "expr/evaluate.h"

typedef enum {
    ORIGIN_INPUT, /* known when the program is called */
    ORIGIN_DATA,  /* known once a kernel has run */
    ORIGIN_INDEX, /* a bound variable that ranges over a dimension; it never appears in a result */
} SymbolOrigin;

typedef struct Symbol {
    const char *name;
    Expr expr;
    guint32 index;
    SymbolOrigin origin;
    Range declared;
    Expr at_most; /* a bound that is itself symbolic, or NULL */

    /* Undecided questions are answered at the probe. It is the example value if there is one, and otherwise a
     * large number that avoids coincidences: the general case. */
    Number probe;
    bool has_hint;

    Expr replacement;    /* what a fact has shown it to equal, or NULL */
    const void *subject; /* where it arose */
} Symbol;

/* The name is borrowed, and must not be taken. `hint` may be unknown. */
Expr symbol_new_input(Context *cx, const char *name, ExprType type, Range range, Number hint);

/* A value read from a tensor. A truth value is a comparison of a symbol that is 0 or 1. */
Expr symbol_new_value(Context *cx, ExprType type, Range range);

/* Whether it is such a truth value, `u >= 1`. */
bool expr_is_truth_of_bit(Context *cx, Expr e);

/* An integer that depends on data and lies in [low, high]. `high` may be NULL. */
Expr symbol_new_size(Context *cx, Expr low, Expr high);

/* Gives a symbol of origin data its value in the example, at which later questions are answered. */
void symbol_observe(Context *cx, Symbol *symbol, Expr constant);

/* A variable in [0, size). Call this in a scope, which the variable must not outlive. */
Expr symbol_new_index(Context *cx, Expr size);

static inline const Symbol *context_symbol(const Context *cx, guint index)
{
    return g_ptr_array_index(cx->symbols, index);
}
