/* Random problems for the expression engine, as plain trees that nothing simplifies. */
#pragma once

#include "support.h"

enum { N_VARIABLES = 4, MAX_GIVEN = 3 };

typedef enum {
    TERM_CONSTANT,
    TERM_VARIABLE,
    TERM_ADD,
    TERM_SUB,
    TERM_MUL,
    TERM_MIN,
    TERM_MAX,
    TERM_FLOORDIV,
    TERM_MOD,
    TERM_CEILDIV,
    TERM_TRUNCDIV, /* their divisors are never 0 */
    TERM_SELECT,
    TERM_GE,
    TERM_EQ,
    TERM_AND,
    TERM_OR,
    TERM_NOT,
} TermKind;

typedef struct Term {
    TermKind kind;
    gint64 value; /* the constant, or the variable's index */
    const struct Term *args[3];
} Term;

/* The variables' ranges: two sizes, a size from data, and any integer. */
extern const Range variable_ranges[N_VARIABLES];

typedef struct {
    guint32 seed;
    Context *cx;
    const Term *facts[MAX_GIVEN], *integer, *statement;
    int n_facts;

    /* What the engine makes of them, with the facts given. */
    Expr simplified, stated;
    Range range;
    Truth truth;
} Problem;

/* Hands check() the problem of each seed below `count`, but for those that overflow. With `huge`, constants
 * reach the ends of 64 bits. $SYMSHAPE_SEEDS multiplies the count, for a longer search. */
void for_each_problem(guint32 count, bool huge, void (*check)(const Problem *problem, void *data), void *data);

/* Exact arithmetic. False if a part does not fit in 127 bits. */
bool term_evaluate(const Term *term, const gint64 *variables, __int128 *result);
