/* Amounts of work or memory: polynomials over a context's monomials, with coefficients of 128 bits.
 *
 * A size fits in 64 bits, but the FLOPs of a large model do not, so an Expr cannot hold them. Amounts live in
 * the context's arena and never change. Arithmetic raises to the context's trap where 128 bits overflow. */
#pragma once

#include "expr/facts.h"
#include "expr/poly.h"
#include "expr/symbol.h"

typedef __int128 Wide;

typedef struct {
    Expr monomial; /* INT(1) for the constant */
    Wide coef;     /* not 0 */
} __attribute__((packed, aligned(8))) AmountTerm;

/* The terms are in order of falling degree. A zeroed Amount is 0. */
typedef struct {
    const AmountTerm *terms;
    int n;
} Amount;

static inline Ints atoms_of(const Expr *monomial)
{
    return *monomial == INT(1) ? NO_INTS : factors_of(monomial);
}

static inline bool are_natural(Context *cx, Ints atoms)
{
    for (int i = 0; i < atoms.n; i++)
        if (expr_range(cx, atoms.at[i]).min < 0)
            return false;
    return true;
}

Amount amount_of(Context *cx, Expr e);
Amount amount_add(Context *cx, Amount a, Amount b);
Amount amount_sub(Context *cx, Amount a, Amount b);
Amount amount_mul(Context *cx, Amount a, Amount b);

/* The greatest amount with positive coefficients that is, term by term, part of both. */
Amount amount_common(Context *cx, Amount a, Amount b);

/* NULL if a coefficient is too large for an Expr to work with. */
Expr amount_to_expr(Context *cx, Amount a);

static inline bool amount_is_constant(Amount a)
{
    return a.n == 0 || a.terms[0].monomial == INT(1);
}

/* The value at the example sizes. False if a symbol has no example or the value overflows. Never raises. */
bool amount_evaluate(Amount a, Wide *value);

/* As Python. */
void amount_print(GString *out, Amount a);
void wide_print(GString *out, Wide value);

/* An amount that changes in place, so that a long sum takes memory once. A zeroed Ledger is 0. */
typedef struct {
    AmountTerm *terms;
    int n, capacity;
} Ledger;

/* It holds until the ledger changes. */
static inline Amount ledger_amount(const Ledger *ledger)
{
    return (Amount){ledger->terms, ledger->n};
}

void ledger_add(Context *cx, Ledger *ledger, Amount a);
void ledger_sub(Context *cx, Ledger *ledger, Amount a);

/* Makes it a - b. Neither may be its own amount. */
void ledger_set_difference(Context *cx, Ledger *ledger, Amount a, Amount b);

/* maximum.c */

/* A base, plus the greatest of some cases, of which none is known to cover another. A zeroed Maximum is 0. */
typedef struct {
    Amount base;
    Ledger *cases;
    int n, capacity;
    int n_when_thinned;
} Maximum;

/* Adds a copy of the amount as a case. False, changing nothing, if one that is there covers it. */
bool maximum_add(Context *cx, Maximum *maximum, Amount a, Ledger *scratch);

/* Drops the cases that are never the greatest, as far as it can tell, and moves what the others share into the
 * base. Then there are no cases, or several. */
void maximum_finish(Context *cx, Maximum *maximum);

/* One amount that is at least both. */
Amount amount_max(Context *cx, Amount a, Amount b);

/* As amount_evaluate(). */
bool maximum_evaluate(const Maximum *maximum, Wide *value);

/* ceiling.c */

/* An amount that is at least `a` whatever the data are. Symbols of origin data that have no bound stay in it.
 * Each that it meets is added to `met`, unless it is there. */
Amount amount_ceiling(Context *cx, Amount a, GPtrArray *met);

/* The most that a symbol of origin data can be, over the input sizes; NULL if there is no such bound. */
Expr symbol_ceiling(Context *cx, const Symbol *symbol);
