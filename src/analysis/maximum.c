/* Comparing amounts, so that a maximum keeps only those that are the greatest at some size.
 *
 * One amount covers another if their difference is never negative. The solver is linear, and memory is not, so
 * the main proof is by payment: each negative term is paid for out of positive ones, at a rate that compares
 * two monomials atom by atom. So 8*n*m pays for 2*n, as m >= 1, and for 8*n*((m + 1)//2). */
#include "analysis/amount.h"

enum { MAX_RATIO = 64, MAX_ATOMS = 64, MAX_PAYING_TERMS = 64, MAX_THINNED = 24, MIN_THINNED = 12 };

/* debt*gives <= funds*takes, for the two monomials. `gives` is 0 where no such rate is known. */
typedef struct {
    Wide takes, gives;
} Rate;

/* The least power of two for which ratio*funds >= debt; 0 if there is none. */
static int atom_ratio(Context *cx, Expr funds, Expr debt)
{
    if (funds == debt)
        return 1;
    if (expr_is(funds, EXPR_SYMBOL) && expr_is(debt, EXPR_SYMBOL))
        return proves(cx, expr_ge(cx, funds, debt));
    if (!proves(cx, expr_ge(cx, expr_mul(cx, INT(MAX_RATIO), funds), debt)))
        return 0;

    int ratio = 1;

    while (ratio < MAX_RATIO && !proves(cx, expr_ge(cx, expr_mul(cx, INT(ratio), funds), debt)))
        ratio *= 2;
    return ratio;
}

/* What one atom of a debt takes: the ratio to the best atom that is not yet `used`, or else its own bound. */
static gint64 match_atom(Context *cx, Ints funds, guint64 *used, Expr debt)
{
    Range range = expr_range(cx, debt);
    gint64 least = range.max;
    int best = -1;

    for (int i = 0; i < funds.n; i++) {
        int ratio = *used >> i & 1 ? 0 : atom_ratio(cx, funds.at[i], debt);

        if (ratio && (ratio < least || funds.at[i] == debt)) {
            least = ratio;
            best = i;
        }
    }
    *used |= best >= 0 ? (guint64)1 << best : 0;
    return least;
}

static Rate rate_of(Context *cx, Expr paying, Expr owed)
{
    Ints funds = atoms_of(&paying), debt = atoms_of(&owed);
    Rate rate = {.takes = 1, .gives = funds.n <= MAX_ATOMS};
    guint64 used = 0;

    for (int i = 0; i < debt.n && rate.gives; i++) {
        gint64 takes = match_atom(cx, funds, &used, debt.at[i]);

        if (takes == G_MAXINT64 || takes < 1 || rate.takes * takes > G_MAXINT64)
            return (Rate){.takes = 1, .gives = 0};
        rate.takes *= takes;
    }
    for (int i = 0; i < funds.n && rate.gives; i++)
        if (!(used >> i & 1))
            rate.gives = MIN(rate.gives * expr_range(cx, funds.at[i]).min, G_MAXINT32);
    return rate;
}

/* Pays from the terms of lowest degree first, since the others can pay for more. Rounding is against the payer.
 */
static bool pay(Context *cx, Amount difference, Wide *funds, AmountTerm term)
{
    Wide debt = -term.coef;

    for (int i = difference.n - 1; i >= 0 && debt > 0; i--) {
        Rate rate = funds[i] > 0 ? rate_of(cx, difference.terms[i].monomial, term.monomial)
                                 : (Rate){.takes = 1, .gives = 0};
        Wide paid = MIN(debt, funds[i] * rate.gives / rate.takes);

        if (paid > 0) {
            funds[i] -= (paid * rate.takes + rate.gives - 1) / rate.gives;
            debt -= paid;
        }
    }
    return debt == 0;
}

static bool has_natural_atoms(Context *cx, Amount a)
{
    for (int i = 0; i < a.n; i++) {
        Expr monomial = a.terms[i].monomial;

        if (!are_natural(cx, atoms_of(&monomial)))
            return false;
    }
    return true;
}

static bool is_paid(Context *cx, Amount difference)
{
    Wide funds[MAX_PAYING_TERMS];

    /* Leaving some funds unused keeps their products within 128 bits. */
    for (int i = 0; i < difference.n; i++)
        funds[i] = CLAMP(difference.terms[i].coef, 0, (Wide)1 << 95);
    for (int i = 0; i < difference.n; i++)
        if (difference.terms[i].coef < 0 && !pay(cx, difference, funds, difference.terms[i]))
            return false;
    return true;
}

/* Whether a debt is a plain symbol without a bound that no other term has. No proof could cover that, short of
 * a condition between symbols. */
static bool has_lone_debt(Context *cx, Amount difference)
{
    for (int i = 0; i < difference.n; i++) {
        Expr monomial = difference.terms[i].monomial;

        if (monomial != INT(1) && !expr_is(monomial, EXPR_SYMBOL))
            return false;
    }
    for (int i = 0; i < difference.n; i++)
        if (difference.terms[i].coef < 0 && expr_range(cx, difference.terms[i].monomial).max == G_MAXINT64)
            return true;
    return false;
}

static bool is_never_negative(Context *cx, Amount difference)
{
    int n_debts = 0;

    for (int i = 0; i < difference.n; i++)
        n_debts += difference.terms[i].coef < 0;
    if (has_natural_atoms(cx, difference)) {
        if (n_debts == 0 || n_debts == difference.n)
            return n_debts == 0;
        if (cx->symbols->len > MAX_ATOMS && has_lone_debt(cx, difference))
            return false;
        if (difference.n <= MAX_PAYING_TERMS && is_paid(cx, difference))
            return true;
    }

    Expr e = amount_to_expr(cx, difference);

    return e && proves(cx, expr_ge(cx, e, INT(0)));
}

static bool covers(Context *cx, Amount a, Amount b, Ledger *difference)
{
    Wide x, y;

    /* Most questions are settled by a counter-example. */
    if (cx->probes_fit && amount_evaluate(a, &x) && amount_evaluate(b, &y) && x < y)
        return false;
    ledger_set_difference(cx, difference, a, b);
    return is_never_negative(cx, ledger_amount(difference));
}

static Amount case_at(const Maximum *maximum, int index)
{
    return ledger_amount(&maximum->cases[index]);
}

static void thin(Context *cx, Maximum *maximum);

bool maximum_add(Context *cx, Maximum *maximum, Amount a, Ledger *scratch)
{
    Ledger copy = {0};
    int kept = 0;

    for (int i = maximum->n - 1; i >= 0; i--)
        if (covers(cx, case_at(maximum, i), a, scratch))
            return false;
    for (int i = 0; i < maximum->n; i++) {
        if (covers(cx, a, case_at(maximum, i), scratch))
            copy = maximum->cases[i];
        else
            maximum->cases[kept++] = maximum->cases[i];
    }
    ledger_set_difference(cx, &copy, a, (Amount){0});
    maximum->cases = arena_extend(&cx->arena, maximum->cases, sizeof copy, kept, &maximum->capacity);
    maximum->cases[kept] = copy;
    maximum->n = kept + 1;
    if (maximum->n >= MAX(MIN_THINNED, 2 * maximum->n_when_thinned))
        thin(cx, maximum);
    return true;
}

static Amount scaled(Context *cx, Amount a, Wide factor)
{
    return amount_mul(cx, a, (Amount){.terms = &(AmountTerm){INT(1), factor}, .n = 1});
}

/* For gains b - a and c - a. The weights that are tried are those that cancel a term. */
static bool some_mean_gains(Context *cx, Amount b, Amount c)
{
    for (int i = 0; i < b.n; i++) {
        for (int j = 0; j < c.n; j++) {
            Wide up = b.terms[i].coef, down = -c.terms[j].coef;

            if (b.terms[i].monomial == c.terms[j].monomial && up > 0 && down > 0 &&
                is_never_negative(cx, amount_add(cx, scaled(cx, b, down), scaled(cx, c, up))))
                return true;
        }
    }
    return false;
}

static bool lies_between_others(Context *cx, const Maximum *maximum, int index)
{
    Amount gains[MAX_THINNED];

    for (int i = 0; i < maximum->n; i++) {
        gains[i] = amount_sub(cx, case_at(maximum, i), case_at(maximum, index));
        /* Coefficients that fit in an Expr can be multiplied. */
        if (!amount_to_expr(cx, gains[i]))
            return false;
    }
    for (int i = 0; i < maximum->n; i++)
        for (int j = 0; j < maximum->n; j++)
            if (some_mean_gains(cx, gains[i], gains[j]))
                return true;
    return false;
}

/* Drops each case that a weighted mean of two others covers, and which is therefore never above both. */
static void thin(Context *cx, Maximum *maximum)
{
    for (int i = maximum->n - 1; i >= 0 && maximum->n > 2 && maximum->n <= MAX_THINNED; i--)
        if (lies_between_others(cx, maximum, i))
            memmove(maximum->cases + i, maximum->cases + i + 1, sizeof(Ledger) * (size_t)(--maximum->n - i));
    maximum->n_when_thinned = maximum->n;
}

void maximum_finish(Context *cx, Maximum *maximum)
{
    thin(cx, maximum);

    Amount shared = maximum->n ? amount_add(cx, (Amount){0}, case_at(maximum, 0)) : (Amount){0};

    for (int i = 1; i < maximum->n; i++)
        shared = amount_common(cx, shared, case_at(maximum, i));
    for (int i = 0; i < maximum->n; i++)
        ledger_sub(cx, &maximum->cases[i], shared);
    maximum->base = amount_add(cx, maximum->base, shared);
    maximum->n = maximum->n > 1 ? maximum->n : 0;
}

Amount amount_max(Context *cx, Amount a, Amount b)
{
    Ledger scratch = {0};

    if (covers(cx, a, b, &scratch))
        return a;
    if (covers(cx, b, a, &scratch))
        return b;

    Amount common = amount_common(cx, a, b), rest_of_b = amount_sub(cx, b, common);
    Expr x = amount_to_expr(cx, amount_sub(cx, a, common)), y = amount_to_expr(cx, rest_of_b);

    return x && y ? amount_add(cx, common, amount_of(cx, expr_max(cx, x, y))) : amount_add(cx, a, rest_of_b);
}

bool maximum_evaluate(const Maximum *maximum, Wide *value)
{
    Wide greatest = 0, each;

    for (int i = 0; i < maximum->n; i++) {
        if (!amount_evaluate(case_at(maximum, i), &each))
            return false;
        greatest = i ? MAX(greatest, each) : each;
    }
    return amount_evaluate(maximum->base, value) && !__builtin_add_overflow(*value, greatest, value);
}
