#include "support.h"

static void an_extremum_bounds_its_arguments(Context *cx)
{
    assert_proved("max(h, g) >= g");
    assert_proved("min(h, g) + max(h, g) == h + g");
    assert_undecided("max(h, g) > g");
}

static void rounding_up_never_shrinks(Context *cx)
{
    assert_proved("32*((max(h, g) + 31)//32) >= h");
    assert_refuted("32*((h + 31)//32) - h >= 32");
    assert_proved("k*((h + k - 1)//k) >= h");
    assert_proved("h % k < k");
}

static void order_is_transitive(Context *cx)
{
    given(cx, "a <= b");
    given(cx, "b <= c");
    assert_proved("a <= c");
    assert_undecided("a < c");
}

static void a_known_multiple_divides_exactly(Context *cx)
{
    assert_undecided("4*(u//4) == u");
    given(cx, "u % 4 == 0");
    assert_proved("4*(u//4) == u");
    assert_proved("u % 2 == 0");
    assert_undecided("u % 8 == 0");
}

static void a_symbolic_divisor_divides_exactly_too(Context *cx)
{
    given(cx, "n % k == 0");
    assert_proved("k*(n//k) == n");
    assert_proved("n//k >= 1");
}

static void a_slice_inside_its_dimension_keeps_its_length(Context *cx)
{
    given(cx, "u < 4");
    assert_shown(parse(cx, "max(min(u + 1, 4) - min(u, 4), 0)"), "1");
}

static void pieces_cut_at_ordered_offsets_sum_to_the_whole(Context *cx)
{
    given(cx, "u0 <= u1");
    given(cx, "u1 <= u2");
    assert_proved("min(u0, n) + max(min(u1, n) - min(u0, n), 0) + max(min(u2, n) - min(u1, n), 0) + (n - "
                  "min(u2, n)) == n");
}

static void sections_sum_to_the_whole(Context *cx)
{
    assert_proved("n//2 + (n + 1)//2 == n");
    assert_proved("n//3 + (n + 1)//3 + (n + 2)//3 == n");
}

static void an_equation_replaces_a_symbol(Context *cx)
{
    Expr product = parse(cx, "a*b");

    given(cx, "b == 2*a");
    assert_ptr_equal(expr_current(cx, product), parse(cx, "2*a*a"));
}

static void a_scope_leaks_no_fact(Context *cx)
{
    Scope scope = scope_enter(cx, parse(cx, "a >= b + 5"));

    assert_proved("a > 5");
    scope_leave(cx, scope);
    assert_undecided("a > 5");
}

static const char *recorded(Context *cx)
{
    const char *text = "";

    conditions_prune(cx);
    for (guint i = 0; i < cx->conditions->len; i++)
        text = arena_printf(&cx->arena, "%s%s %s; ", text, condition_kind_name(context_condition(cx, i)->kind),
                            shown(cx, context_condition(cx, i)->expr));
    return text;
}

static void implied_conditions_are_dropped(Context *cx)
{
    require(cx, parse(cx, "h//2 >= 1"), "too small");
    require(cx, parse(cx, "(h - 1)//32 >= 1"), "too small");
    choose(cx, CONDITION_LAYOUT, parse(cx, "h == 1"));
    assert_string_equal(recorded(cx), "required h >= 33; ");
}

static void a_condition_in_a_branch_is_an_implication(Context *cx)
{
    Scope scope = scope_enter(cx, parse(cx, "a >= 10"));

    require(cx, parse(cx, "b >= 3"), "too small");
    scope_leave(cx, scope);
    assert_undecided("b >= 3");
    assert_string_equal(recorded(cx), "required a <= 9 or b >= 3; ");
}

static void an_undecided_question_follows_the_example(Context *cx)
{
    symbol_new_input(cx, "n", TYPE_INT, (Range){1, G_MAXINT64}, number_int(1));
    assert_true(choose(cx, CONDITION_ASSUMED, parse(cx, "n == 1")));
    assert_false(choose(cx, CONDITION_ASSUMED, parse(cx, "m == 1")));
    assert_string_equal(recorded(cx), "assumed n == 1; assumed m >= 2; ");
}

static void a_layout_condition_never_becomes_a_fact(Context *cx)
{
    assert_false(choose(cx, CONDITION_LAYOUT, parse(cx, "n == 1")));
    assert_undecided("n == 1");
}

RUN_TESTS(TEST(an_extremum_bounds_its_arguments), TEST(rounding_up_never_shrinks), TEST(order_is_transitive),
          TEST(a_known_multiple_divides_exactly), TEST(a_symbolic_divisor_divides_exactly_too),
          TEST(a_slice_inside_its_dimension_keeps_its_length),
          TEST(pieces_cut_at_ordered_offsets_sum_to_the_whole), TEST(sections_sum_to_the_whole),
          TEST(an_equation_replaces_a_symbol), TEST(a_scope_leaks_no_fact),
          TEST(implied_conditions_are_dropped), TEST(a_condition_in_a_branch_is_an_implication),
          TEST(an_undecided_question_follows_the_example), TEST(a_layout_condition_never_becomes_a_fact))
