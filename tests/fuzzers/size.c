/* A size expression in Python's or sympy's spelling. Its canonical form must have the value that the formula
 * has when numbers are put in first, so this also catches a wrong simplification and a wrapped number. */
#include "exercise.h"

#include "expr/print.h"
#include "expr/symbol.h"
#include "interp/interp.h"
#include "syntax/annotation.h"

typedef struct {
    Context *cx;
    Program *program;
    const char *text;
} Trial;

static void compare_at(const Trial *trial, const Formula *formula, Expr canonical, gint64 first)
{
    Context *cx = trial->cx;
    guint n = trial->program->symbols->len;
    Expr *constants = arena_new(&cx->arena, Expr, n);
    Number *bindings = arena_new(&cx->arena, Number, n), found;

    for (guint i = 0; i < n; i++) {
        gint64 value = first + 3 * (gint64)i;
        bool is_float = program_symbol(trial->program, i)->type == TYPE_FLOAT;

        bindings[i] = is_float ? number_real((double)value) : number_int(value);
        constants[i] = expr_from_number(cx, bindings[i]);
    }

    Expr expected = formula_evaluate(cx, formula, constants);

    if (expr_is_constant(expected) && expr_evaluate(canonical, bindings, &found))
        g_assert(expr_from_number(cx, found) == expected);
}

static bool has_floats(const Formula *formula)
{
    if (formula->kind == FORMULA_REAL || (formula->kind == FORMULA_CONVERT && formula->value == TYPE_FLOAT) ||
        (formula->kind == FORMULA_APPLY && formula->op == ELEMENT_DIV))
        return true;
    return (formula->a && has_floats(formula->a)) || (formula->b && has_floats(formula->b)) ||
           (formula->c && has_floats(formula->c));
}

static void try_formula(void *data)
{
    const Trial *trial = data;
    Context *cx = trial->cx;
    Formula formula =
        parse_formula(&(Parser){&cx->arena, &cx->trap, "size", .at = trial->text}, trial->program);
    Expr *symbols = arena_new(&cx->arena, Expr, trial->program->symbols->len);

    for (guint i = 0; i < trial->program->symbols->len; i++)
        symbols[i] = declare_symbol(cx, &(Options){0}, program_symbol(trial->program, i));
    program_note_example(trial->program, &formula, 64);

    Expr canonical = formula_evaluate(cx, &formula, symbols);

    g_free(expr_to_string(canonical));
    decide(cx, expr_ge(cx, expr_convert(cx, canonical, TYPE_INT), INT(1)));

    /* Rounding a float is simplified for sizes whose product a tensor can have. */
    gint64 limit = has_floats(&formula) ? 1 << 13 : G_MAXINT32;

    for (gint64 first = 1; first < limit; first = 37 * first + 1)
        compare_at(trial, &formula, canonical, first);
}

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
    g_autofree char *text = g_utf8_make_valid(size ? (const char *)data : "", (gssize)size);
    g_autoptr(Context) cx = context_new();
    g_autoptr(Program) program = program_new("fuzzed");

    trap_run(&cx->trap, try_formula, &(Trial){cx, program, text}, NULL);
    return 0;
}
