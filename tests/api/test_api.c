/* The public API, used as an embedder does. */
#include "embedding.h"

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

static void describe_formula(SymshapeContext *cx, SymshapeValue *number, GString *out)
{
    SymshapeValue *operands;
    const char *name = symshape_operation(cx, number, &operands);

    g_string_append(out, symshape_length(operands) > 0 ? name : symshape_print(cx, number));
    for (size_t i = 0; i < symshape_length(operands); i++) {
        describe_formula(cx, symshape_item(cx, operands, i), g_string_append(out, i == 0 ? "(" : ", "));
        g_string_append(out, i + 1 == symshape_length(operands) ? ")" : "");
    }
}

static void a_formula_is_walked_by_its_operations(void **state)
{
    SymshapeContext *cx = *state;
    const char *const cases[][2] = {
        {"32*((n + 31)//32) - n", "add(mul(-1, n), mul(32, floordiv(add(n, 31), 32)))"},
        {"min(n*n, 9)", "min(mul(n, n), 9)"},
        {"n > 4 and n != 7", "and_(ge(n, 5), ne(n, 7))"},
        {"math.floor(n*0.3)", "floor(mul(float(n), 0.3))"},
    };
    double constant;

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GString) found = g_string_new(NULL);

        describe_formula(cx, symshape_parse(cx, cases[i][0]), found);
        assert_string_equal(found->str, cases[i][1]);
    }
    assert_string_equal(symshape_operation(cx, symshape_parse(cx, "n"), NULL), "symbol");
    assert_string_equal(symshape_operation(cx, symshape_parse(cx, "True"), NULL), "constant");
    assert_true(symshape_is_constant_float(cx, symshape_parse(cx, "1/4"), &constant) && constant == 0.25);
    assert_null(symshape_operation(cx, tensor(cx, "float32", "[n]"), NULL));
}

static void an_observed_value_settles_questions(void **state)
{
    SymshapeContext *cx = *state;
    SymshapeValue *kept = APPLY(cx, "aten.nonzero", tensor(cx, "bool", "[9]"));
    SymshapeValue *count = symshape_item(cx, symshape_get(cx, kept, "sizes"), 0);

    assert_int_equal(symshape_observe(cx, count, symshape_int(cx, 10)), SYMSHAPE_ERROR_SHAPE);
    assert_int_equal(symshape_observe(cx, symshape_parse(cx, "n"), symshape_int(cx, 2)), SYMSHAPE_ERROR_INPUT);
    assert_int_equal(symshape_observe(cx, count, symshape_int(cx, 2)), SYMSHAPE_OK);
    assert_int_equal(symshape_choose(cx, symshape_parse(cx, "u0 > 3")), SYMSHAPE_FALSE);
    assert_prints(cx, symshape_conditions(cx, SYMSHAPE_ASSUMED), "[u0 <= 3]");
}

static void given_elements_become_sizes(void **state)
{
    SymshapeContext *cx = *state;
    SymshapeValue *sizes = tensor(cx, "int64", "[2]");

    assert_int_equal(symshape_set_elements(cx, sizes, symshape_parse(cx, "[1, 2, 3]")), SYMSHAPE_ERROR_INPUT);
    assert_int_equal(symshape_set_elements(cx, sizes, symshape_parse(cx, "[n, 4]")), SYMSHAPE_OK);
    assert_prints(cx, APPLY(cx, "torch.zeros", APPLY(cx, "Tensor.tolist", sizes)), "f32[n, 4]");
}

static void a_programs_nodes_lead_to_their_operands_and_subgraphs(void **state)
{
    SymshapeContext *cx = *state;
    SymshapeProgram *program =
        parse_program(cx, "class Top(torch.nn.Module):\n"
                          "    def forward(self, p: \"b8[]\", x: \"f32[m, 3]\"):\n"
                          "        s = torch.ops.aten.sum.dim_IntList(x, [1], dtype = torch.float64)\n"
                          "        c = torch.ops.higher_order.cond(p, self.side, self.side, (s,))\n"
                          "        return (c[0],)\n"
                          "    class side(torch.nn.Module):\n"
                          "        def forward(self, a):\n"
                          "            return (a.sin(),)\n");
    const SymshapeNode *x = symshape_program_nodes(program)->next, *sum = x->next, *cond = sum->next;

    symshape_program_free(program);
    assert_string_equal(x->target, "input");
    assert_string_equal(sum->target, "aten.sum.dim_IntList");
    assert_string_equal(sum->annotation, "f64[m]");
    assert_int_equal(sum->count, 3);
    assert_ptr_equal(symshape_node_of(sum->args[0]), x);
    assert_null(symshape_node_of(sum->args[1]));
    assert_null(sum->keywords[1]);
    assert_string_equal(sum->keywords[2], "dtype");
    assert_prints(cx, cond->args[3], "[s]");
    assert_string_equal(symshape_node_of(cond->args[1])->target, "input");
    assert_string_equal(symshape_node_of(cond->args[1])->next->target, "aten.sin.default");
    assert_string_equal(cond->next->next->target, "output");
    assert_null(cond->next->next->next);
}

static void a_program_is_costed_at_its_bound_sizes(void **state)
{
    SymshapeProgram *program = parse_program(*state, "def forward(self, a: \"f32[m, 5]\", b: \"f32[5, 7]\"):\n"
                                                     "    return (a @ b,)\n");
    const char *cost;

    assert_int_equal(symshape_program_cost(program, NULL, &cost), SYMSHAPE_OK);
    assert_non_null(strstr(cost, "70*m"));
    symshape_program_bind(program, "m", 11);
    assert_int_equal(symshape_program_cost(program, "sm_90", &cost), SYMSHAPE_OK);
    assert_non_null(strstr(cost, "770"));
    assert_int_equal(symshape_program_cost(program, "fast", &cost), SYMSHAPE_ERROR_INPUT);
    symshape_program_free(program);
}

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
        TEST(a_formula_is_walked_by_its_operations),
        TEST(an_observed_value_settles_questions),
        TEST(given_elements_become_sizes),
        TEST(a_programs_nodes_lead_to_their_operands_and_subgraphs),
        TEST(a_program_is_costed_at_its_bound_sizes),
        TEST(a_program_that_could_not_be_loaded_keeps_its_error),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
