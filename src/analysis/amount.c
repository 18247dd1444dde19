#include "analysis/amount.h"

#include "expr/print.h"

/* Graded lexicographic order, with the constant last. */
static int compare_monomials(Expr a, Expr b)
{
    Ints x = atoms_of(&a), y = atoms_of(&b);

    for (int i = 0; x.n == y.n && i < x.n; i++)
        if (x.at[i] != y.at[i])
            return x.at[i]->id < y.at[i]->id ? -1 : 1;
    return y.n - x.n;
}

/* sum + a*b */
static Wide multiply_add(Context *cx, Wide sum, Wide a, Wide b)
{
    if (__builtin_mul_overflow(a, b, &a) || __builtin_add_overflow(sum, a, &sum))
        context_fail(cx, ERROR_UNSUPPORTED, "the cost overflows 128 bits");
    return sum;
}

Amount amount_of(Context *cx, Expr e)
{
    Terms given = terms_of(&e);
    AmountTerm *terms = arena_new(&cx->arena, AmountTerm, given.n + 1);

    for (int i = 0; i < given.n; i++)
        terms[i] = (AmountTerm){given.monomials[i], given.coefs[i]};
    terms[given.n] = (AmountTerm){INT(1), given.constant};
    return (Amount){terms, given.n + (given.constant != 0)};
}

/* Writes a + scale*b, and returns how many terms that has. Multiplying by a monomial keeps their order. */
static int merge_scaled(Context *cx, Amount a, Amount b, AmountTerm scale, AmountTerm *terms)
{
    int n = 0, i = 0;

    for (int j = 0; j < b.n; j++) {
        Expr monomial = expr_mul(cx, b.terms[j].monomial, scale.monomial);

        while (i < a.n && compare_monomials(a.terms[i].monomial, monomial) < 0)
            terms[n++] = a.terms[i++];

        Wide before = i < a.n && a.terms[i].monomial == monomial ? a.terms[i++].coef : 0;

        terms[n] = (AmountTerm){monomial, multiply_add(cx, before, b.terms[j].coef, scale.coef)};
        n += terms[n].coef != 0;
    }
    while (i < a.n)
        terms[n++] = a.terms[i++];
    return n;
}

static Amount add_scaled(Context *cx, Amount a, Amount b, AmountTerm scale)
{
    AmountTerm *terms = arena_new(&cx->arena, AmountTerm, a.n + b.n);

    return (Amount){terms, merge_scaled(cx, a, b, scale, terms)};
}

static void reserve(Context *cx, Ledger *ledger, int n)
{
    if (n <= ledger->capacity)
        return;

    AmountTerm *terms = arena_new(&cx->arena, AmountTerm, ledger->capacity = MAX(n, 2 * ledger->capacity));

    for (int i = 0; i < ledger->n; i++)
        terms[i] = ledger->terms[i];
    ledger->terms = terms;
}

/* The old terms move up first, so that the merge never writes over one that it has yet to read. */
static void post(Context *cx, Ledger *ledger, Amount a, Wide sign)
{
    if (a.n == 0)
        return;
    reserve(cx, ledger, ledger->n + a.n);

    Amount old = {memmove(ledger->terms + a.n, ledger->terms, sizeof(AmountTerm) * (size_t)ledger->n),
                  ledger->n};

    ledger->n = merge_scaled(cx, old, a, (AmountTerm){INT(1), sign}, ledger->terms);
}

void ledger_add(Context *cx, Ledger *ledger, Amount a)
{
    post(cx, ledger, a, 1);
}

void ledger_sub(Context *cx, Ledger *ledger, Amount a)
{
    post(cx, ledger, a, -1);
}

void ledger_set_difference(Context *cx, Ledger *ledger, Amount a, Amount b)
{
    reserve(cx, ledger, a.n + b.n);
    ledger->n = merge_scaled(cx, a, b, (AmountTerm){INT(1), -1}, ledger->terms);
}

Amount amount_add(Context *cx, Amount a, Amount b)
{
    return b.n ? add_scaled(cx, a, b, (AmountTerm){INT(1), 1}) : a;
}

Amount amount_sub(Context *cx, Amount a, Amount b)
{
    return add_scaled(cx, a, b, (AmountTerm){INT(1), -1});
}

Amount amount_mul(Context *cx, Amount a, Amount b)
{
    Amount product = {0};

    for (int j = 0; j < b.n; j++)
        product = add_scaled(cx, product, a, b.terms[j]);
    return product;
}

Amount amount_common(Context *cx, Amount a, Amount b)
{
    AmountTerm *terms = arena_new(&cx->arena, AmountTerm, a.n);
    int n = 0;

    for (int i = 0; i < a.n; i++)
        for (int j = 0; j < b.n; j++)
            if (a.terms[i].monomial == b.terms[j].monomial && a.terms[i].coef > 0 && b.terms[j].coef > 0)
                terms[n++] = a.terms[i].coef < b.terms[j].coef ? a.terms[i] : b.terms[j];
    return (Amount){terms, n};
}

Expr amount_to_expr(Context *cx, Amount a)
{
    const Wide limit = (Wide)1 << 56;
    Poly sum;

    poly_init(&sum, 0);
    for (int i = 0; i < a.n; i++) {
        if (a.terms[i].coef > limit || a.terms[i].coef < -limit)
            return NULL;
        poly_add(cx, &sum, a.terms[i].monomial, (gint64)a.terms[i].coef);
    }
    return poly_finish(cx, &sum);
}

/* Sizes fit in 64 bits. Their sums and products need not, nor the maximum of two of those. */
static bool evaluate(Expr e, Wide *value)
{
    Number number;

    if (!expr_is(e, EXPR_SUM) && !expr_is(e, EXPR_PRODUCT) && !expr_is(e, EXPR_MAX)) {
        bool known = !expr_has(e, HAS_UNHINTED) && expr_evaluate(e, NULL, &number);

        *value = known ? number.integer : 0;
        return known;
    }
    *value = e->kind == EXPR_SUM ? e->value : 1;
    for (int i = 0; i < e->n; i++) {
        Wide arg;

        if (!evaluate(e->args[i], &arg))
            return false;
        if (e->kind == EXPR_MAX)
            *value = i == 0 ? arg : MAX(*value, arg);
        else if (e->kind == EXPR_PRODUCT ? __builtin_mul_overflow(*value, arg, value)
                                         : __builtin_mul_overflow(arg, e->coefs[i], &arg) ||
                                               __builtin_add_overflow(*value, arg, value))
            return false;
    }
    return true;
}

bool amount_evaluate(Amount a, Wide *value)
{
    *value = 0;
    for (int i = 0; i < a.n; i++) {
        Wide term;

        if (!evaluate(a.terms[i].monomial, &term) || __builtin_mul_overflow(term, a.terms[i].coef, &term) ||
            __builtin_add_overflow(*value, term, value))
            return false;
    }
    return true;
}

static void print_magnitude(GString *out, Wide value)
{
    if (value / 10 != 0)
        print_magnitude(out, value / 10);
    g_string_append_c(out, (char)('0' + ABS((int)(value % 10))));
}

void wide_print(GString *out, Wide value)
{
    print_magnitude(g_string_append(out, value < 0 ? "-" : ""), value);
}

/* Runs of one atom are written as powers. */
static void print_monomial(GString *out, Ints atoms)
{
    for (int i = 0, power; i < atoms.n; i += power) {
        Expr atom = atoms.at[i];
        bool is_bare = atom->kind == EXPR_SYMBOL || atom->kind == EXPR_MIN || atom->kind == EXPR_MAX ||
                       atom->kind == EXPR_GROUP;

        for (power = 1; i + power < atoms.n && atoms.at[i + power] == atom;)
            power++;
        g_string_append(out, i ? "*" : "");
        expr_print(g_string_append(out, is_bare ? "" : "("), atom);
        g_string_append(out, is_bare ? "" : ")");
        if (power > 1)
            g_string_append_printf(out, "**%d", power);
    }
}

void amount_print(GString *out, Amount a)
{
    g_string_append(out, a.n ? "" : "0");
    for (int i = 0; i < a.n; i++) {
        Expr monomial = a.terms[i].monomial;
        Wide coef = a.terms[i].coef;

        g_string_append(out, i ? (coef < 0 ? " - " : " + ") : (coef < 0 ? "-" : ""));
        if (monomial == INT(1) || (coef != 1 && coef != -1)) {
            print_magnitude(out, coef);
            g_string_append(out, monomial == INT(1) ? "" : "*");
        }
        print_monomial(out, atoms_of(&monomial));
    }
}
