/* The public API, used as an embedder does: through its header and the shared library alone. */
#include <symshape/symshape.h>

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>
#include <glib.h>
#include <glib/gstdio.h>

#define APPLY(cx, name, ...) \
    symshape_apply(cx, name, (SymshapeValue *[]){__VA_ARGS__}, NULL, \
                   sizeof((SymshapeValue *[]){__VA_ARGS__}) / sizeof(void *))

static int set_up(void **state)
{
    const int64_t example = 5;

    *state = symshape_context_new();
    return !symshape_symbol(*state, "n", 1, INT64_MAX, &example);
}

static int tear_down(void **state)
{
    symshape_context_free(*state);
    return 0;
}

static SymshapeValue *tensor(SymshapeContext *cx, const char *dtype, const char *sizes)
{
    return symshape_tensor(cx, dtype, "cpu", symshape_parse(cx, sizes), symshape_parse(cx, "None"));
}

static void assert_prints(SymshapeContext *cx, const SymshapeValue *value, const char *expected)
{
    const char *text = symshape_print(cx, value);

    if (!text)
        symshape_error(cx, &text);
    assert_string_equal(text, expected);
}

static void assert_error(SymshapeContext *cx, SymshapeStatus status, const char *part)
{
    const char *message;

    assert_int_equal(symshape_error(cx, &message), status);
    if (!strstr(message, part))
        fail_msg("\"%s\" lacks \"%s\"", message, part);
}

static void an_operator_is_found_by_any_of_its_spellings(void **state)
{
    SymshapeContext *cx = *state;
    SymshapeValue *x = tensor(cx, "float32", "[n, 3]"), *half = symshape_float(cx, 0.5);
    const char *names[] = {"aten.mul.Tensor", "aten.mul", "torch.mul", "Tensor.mul", "operator.mul"};

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        assert_prints(cx, APPLY(cx, names[i], x, half), "f32[n, 3]");
}

static void keywords_and_several_results(void **state)
{
    SymshapeContext *cx = *state;
    SymshapeValue *args[] = {tensor(cx, "float16", "[n, 3]"), symshape_parse(cx, "True"), symshape_int(cx, 1)};
    SymshapeValue *pair = symshape_apply(cx, "torch.max", args, (const char *[]){NULL, "keepdim", "dim"}, 3);

    assert_int_equal(symshape_length(pair), 2);
    assert_prints(cx, symshape_item(cx, pair, 1), "i64[n, 1]");
    assert_null(symshape_item(cx, pair, 2));
}

static void a_view_shares_its_storage(void **state)
{
    SymshapeContext *cx = *state;
    SymshapeValue *x = tensor(cx, "float32", "[3, n]");
    SymshapeValue *row = APPLY(cx, "aten.select", x, symshape_int(cx, 0), symshape_int(cx, 2));

    assert_true(symshape_shares_storage(x, row));
    assert_false(symshape_shares_storage(x, APPLY(cx, "aten.clone", x)));
    assert_prints(cx, symshape_get(cx, row, "offset"), "2*n");
    assert_prints(cx, symshape_get(cx, row, "dtype"), "torch.float32");
    assert_null(symshape_get(cx, row, "colour"));
}

static void a_tensor_becomes_a_formula_or_a_symbol_from_data(void **state)
{
    SymshapeContext *cx = *state;
    SymshapeValue *sizes = APPLY(cx, "torch.tensor", symshape_parse(cx, "[n, 4]"));
    SymshapeValue *data = tensor(cx, "int64", "[]");
    int64_t constant;

    assert_prints(cx, symshape_to_int(cx, APPLY(cx, "aten.prod", sizes)), "4*n");
    assert_true(symshape_is_constant(
        cx, symshape_to_int(cx, APPLY(cx, "operator.getitem", sizes, symshape_int(cx, 1))), &constant));
    assert_int_equal(constant, 4);
    assert_prints(cx, symshape_to_int(cx, data), "u0");
    assert_prints(cx, symshape_to_int(cx, data), "u0");
    assert_null(symshape_to_int(cx, sizes));
}

static void conditions_become_facts(void **state)
{
    SymshapeContext *cx = *state;

    assert_int_equal(symshape_decide(cx, symshape_parse(cx, "n >= 2")), SYMSHAPE_UNKNOWN);
    assert_int_equal(symshape_require(cx, symshape_parse(cx, "n >= 4")), SYMSHAPE_OK);
    assert_int_equal(symshape_decide(cx, symshape_parse(cx, "n >= 2")), SYMSHAPE_TRUE);
    assert_int_equal(symshape_choose(cx, symshape_parse(cx, "n > 9")), SYMSHAPE_FALSE);
    assert_int_equal(symshape_require(cx, symshape_parse(cx, "n == 1")), SYMSHAPE_ERROR_SHAPE);
    assert_prints(cx, symshape_conditions(cx, SYMSHAPE_REQUIRED), "[n >= 4]");
    assert_prints(cx, symshape_conditions(cx, SYMSHAPE_ASSUMED), "[n <= 9]");
}

static void an_error_survives_nested_calls_and_leaves_the_context_usable(void **state)
{
    SymshapeContext *cx = *state;
    SymshapeValue *x = tensor(cx, "float32", "[n, 3]");

    assert_null(APPLY(cx, "aten.relu", APPLY(cx, "aten.mm", x, tensor(cx, "float32", "[4, 2]"))));
    assert_error(cx, SYMSHAPE_ERROR_SHAPE, "3 and 4");
    assert_null(APPLY(cx, "mine.unknown", x));
    assert_error(cx, SYMSHAPE_ERROR_UNSUPPORTED, "mine.unknown");
    assert_null(symshape_parse(cx, "m + 1"));
    assert_error(cx, SYMSHAPE_ERROR_INPUT, "m");
    assert_null(symshape_symbol(cx, "n", 1, 2, NULL));
    assert_null(tensor(cx, "float33", "[1]"));
    assert_null(tensor(cx, "float32", "[-1]"));
    assert_prints(cx, APPLY(cx, "aten.t", x), "f32[3, n]");
}

static void a_call_that_fails_leaves_no_condition(void **state)
{
    SymshapeContext *cx = *state;

    assert_null(APPLY(cx, "aten.add", tensor(cx, "float32", "[2, n, 2]"), tensor(cx, "float32", "[3, 5, 2]")));
    assert_null(APPLY(cx, "aten.add", tensor(cx, "float32", "[2, n, 2]"), tensor(cx, "float32", "[2, 5, 3]")));
    assert_null(APPLY(cx, "aten.bmm", tensor(cx, "float32", "[n, 2, 3]"), tensor(cx, "float32", "[5, 4, 2]")));
    assert_int_equal(symshape_decide(cx, symshape_parse(cx, "n == 5")), SYMSHAPE_UNKNOWN);
    assert_prints(cx, symshape_conditions(cx, SYMSHAPE_REQUIRED), "[]");
}

/* Keeps some of the rows. */
static SymshapeValue *some_rows(SymshapeContext *cx, SymshapeValue *const *args, size_t count, void *calls)
{
    SymshapeValue *sizes = symshape_get(cx, args[0], "sizes");
    SymshapeValue *kept[] = {symshape_data_size(cx, symshape_item(cx, sizes, 0)), symshape_item(cx, sizes, 1)};

    ++*(int *)calls;
    return APPLY(cx, "aten.new_empty", args[0], symshape_list(cx, kept, 2));
}

static char *file_with(const char *text)
{
    char *path;

    g_close(g_file_open_tmp("symshape-XXXXXX.py", &path, NULL), NULL);
    assert_true(g_file_set_contents(path, text, -1, NULL));
    return path;
}

static SymshapeProgram *load(SymshapeContext *cx, const char *text)
{
    g_autofree char *path = file_with(text);
    SymshapeProgram *program = symshape_program_load(cx, path, 0);

    g_unlink(path);
    return program;
}

static void a_registered_rule_serves_calls_and_programs(void **state)
{
    SymshapeContext *cx = *state;
    const char *report;
    int calls = 0;

    assert_int_equal(symshape_register(cx, "mine::some_rows(Tensor x) -> Tensor", some_rows, &calls),
                     SYMSHAPE_OK);
    assert_int_equal(symshape_register(cx, "mine::broken(", some_rows, &calls), SYMSHAPE_ERROR_INPUT);
    assert_prints(cx, APPLY(cx, "mine.some_rows", tensor(cx, "int32", "[n, 4]")), "i32[u0, 4]");
    assert_int_equal(symshape_decide(cx, symshape_parse(cx, "u0 <= n")), SYMSHAPE_TRUE);
    assert_null(APPLY(cx, "mine.some_rows", tensor(cx, "int32", "[n]")));

    SymshapeProgram *program = load(cx, "def forward(self, x: \"f32[m, 7]\"):\n"
                                        "    y = torch.ops.mine.some_rows.default(x)\n"
                                        "    return (y,)\n");

    assert_int_equal(symshape_program_propagate(program, &report), SYMSHAPE_OK);
    assert_non_null(strstr(report, "[\"u0\",7]"));
    assert_int_equal(calls, 3);
    symshape_program_free(program);
}

static void a_program_is_propagated_checked_and_folded(void **state)
{
    SymshapeContext *cx = *state;
    SymshapeProgram *program = load(cx, "def forward(self, x: \"f32[m]\"):\n"
                                        "    t = torch.tensor(x.size(0)) * 2\n"
                                        "    y: \"f32[3*m]\" = x.new_zeros([t])\n"
                                        "    return (y,)\n");
    g_autofree char *folded = file_with("");
    const char *report;
    int n_removed;

    assert_int_equal(symshape_program_check(program, &report), SYMSHAPE_ERROR_MISMATCH);
    assert_non_null(strstr(report, "recorded as 3*m, but is inferred as 2*m"));
    assert_int_equal(symshape_program_fold(program, folded, &n_removed), SYMSHAPE_OK);
    assert_int_equal(n_removed, 1);
    assert_int_equal(symshape_program_bind(program, "k", 4), SYMSHAPE_ERROR_INPUT);
    assert_int_equal(symshape_program_bind(program, "m", 4), SYMSHAPE_OK);
    assert_int_equal(symshape_program_bind(program, "m", 21), SYMSHAPE_OK);
    assert_int_equal(symshape_program_propagate(program, &report), SYMSHAPE_OK);
    assert_non_null(strstr(report, "\"sizes\":[42]"));
    assert_null(symshape_program_load(cx, folded, 1));
    assert_error(cx, SYMSHAPE_ERROR_INPUT, "none with the index 1");
    symshape_program_free(program);
    g_unlink(folded);
}

static void a_program_that_could_not_be_loaded_keeps_its_error(void **state)
{
    assert_int_equal(symshape_program_propagate(load(*state, "no graph"), NULL), SYMSHAPE_ERROR_INPUT);
    assert_error(*state, SYMSHAPE_ERROR_INPUT, "no graph");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_operator_is_found_by_any_of_its_spellings),
        TEST(keywords_and_several_results),
        TEST(a_view_shares_its_storage),
        TEST(a_tensor_becomes_a_formula_or_a_symbol_from_data),
        TEST(conditions_become_facts),
        TEST(an_error_survives_nested_calls_and_leaves_the_context_usable),
        TEST(a_call_that_fails_leaves_no_condition),
        TEST(a_registered_rule_serves_calls_and_programs),
        TEST(a_program_is_propagated_checked_and_folded),
        TEST(a_program_that_could_not_be_loaded_keeps_its_error),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
