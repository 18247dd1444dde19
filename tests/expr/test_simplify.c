#include "support.h"

/* Canonical forms are interned, so equal ones are the same word. */
#define assert_same(a, b) assert_string_equal(shown(cx, parse(cx, a)), shown(cx, parse(cx, b)))

static void polynomials_have_one_form(Context *cx)
{
    assert_ptr_equal(parse(cx, "(a + b)*(a - b)"), parse(cx, "a*a - b*b"));
    assert_ptr_equal(parse(cx, "a + 1 - a"), INT(1));
}

static void constants_round_as_in_python(Context *cx)
{
    assert_shown(parse(cx, "-7//2"), "-4");
    assert_shown(parse(cx, "-7%2"), "1");
    assert_shown(parse(cx, "7%-2"), "-1");
}

static void a_polynomial_divides_its_multiples(Context *cx)
{
    assert_shown(parse(cx, "(a*c + b*c) % (a + b)"), "0");
    assert_shown(parse(cx, "(a*a - b*b) // (a + b)"), "a - b");
}

static void rounding_to_a_multiple_has_one_form(Context *cx)
{
    assert_same("s - s%8", "8*(s//8)");
    assert_same("h + (32 - h%32)%32", "32*((h + 31)//32)");
    assert_same("h + (-h)%7", "7*((h + 6)//7)");
    assert_same("(h + 15) & -16", "16*((h + 15)//16)");
}

static void nested_quotients_merge(Context *cx)
{
    assert_same("((h - 1)//2)//2", "(h - 1)//4");
    assert_same("((h + 1)//2 + 1)//2", "(h + 3)//4");
    assert_same("q + (-q)//2", "q//2");
    assert_same("z - z//2", "(z + 1)//2");
}

static void extrema_drop_what_cannot_win(Context *cx)
{
    assert_same("h + (max(h, g) - h)", "max(h, g)");
    assert_same("min(128*u, 512*u)", "128*u");
    assert_same("max(max(h, g), h)", "max(g, h)");
    assert_same("max(32*h, 32*g) % 32", "0");
    assert_same("h if h >= g else g", "max(h, g)");
}

static void bounds_are_solved_for_their_symbol(Context *cx)
{
    assert_shown(parse(cx, "(((h - 1)//2)//4 + 4)//4 >= 2"), "h >= 33");
    assert_shown(parse(cx, "3*h + 2 > 10"), "h >= 3");
    assert_shown(parse(cx, "2*h == 7"), "False");
}

static void multiply_past_the_word(void *cx)
{
    parse(cx, "4611686018427387904*2");
}

static void overflow_is_an_error(Context *cx)
{
    g_autoptr(GError) error = NULL;

    assert_shown(parse(cx, "4611686018427387903*2 + 1"), "9223372036854775807");
    assert_false(trap_run(&cx->trap, multiply_past_the_word, cx, &error));
    assert_non_null(strstr(error->message, "overflows"));
}

static void floats_round_as_the_kernel_does(Context *cx)
{
    Expr side = expr_float_unary(cx, EXPR_F32, expr_convert(cx, parse(cx, "n"), TYPE_FLOAT));
    Expr inverse =
        expr_float_unary(cx, EXPR_F32, expr_float_binary(cx, EXPR_FLOAT_DIV, expr_real(cx, 1), side));
    Expr one = expr_float_unary(cx, EXPR_F32, expr_float_binary(cx, EXPR_FLOAT_MUL, side, inverse));
    Number value;

    assert_true(expr_evaluate(expr_float_unary(cx, EXPR_FLOOR, one), (Number[]){number_int(41)}, &value));
    assert_int_equal(value.integer, 0);
    assert_true(expr_evaluate(expr_float_unary(cx, EXPR_FLOOR, one), (Number[]){number_int(40)}, &value));
    assert_int_equal(value.integer, 1);
}

static Expr half_rounded_down(Context *cx, const char *whole)
{
    Expr real = expr_convert(cx, parse(cx, whole), TYPE_FLOAT);

    return expr_float_unary(cx, EXPR_FLOOR, expr_float_binary(cx, EXPR_FLOAT_DIV, real, expr_real(cx, 2)));
}

static void only_what_a_double_holds_is_divided_as_an_integer(Context *cx)
{
    Number value;

    assert_true(expr_evaluate(half_rounded_down(cx, "n + 2**60"), (Number[]){number_int(2)}, &value));
    assert_int_equal(value.integer, (gint64)1 << 59);
    assert_shown(half_rounded_down(cx, "n + 1"), "(n + 1)//2");
    assert_shown(half_rounded_down(cx, "h*w"), "(h*w)//2");
}

RUN_TESTS(TEST(polynomials_have_one_form), TEST(constants_round_as_in_python),
          TEST(a_polynomial_divides_its_multiples), TEST(rounding_to_a_multiple_has_one_form),
          TEST(nested_quotients_merge), TEST(extrema_drop_what_cannot_win),
          TEST(bounds_are_solved_for_their_symbol), TEST(overflow_is_an_error),
          TEST(floats_round_as_the_kernel_does), TEST(only_what_a_double_holds_is_divided_as_an_integer))
