/* What an embedder may do wrong. Each ends in an error, and leaves the context usable. */
#include "embedding.h"

static void assert_refused(SymshapeContext *cx, const void *result, const char *part)
{
    assert_null(result);
    assert_error(cx, SYMSHAPE_ERROR_INPUT, part);
    assert_prints(cx, symshape_parse(cx, "n + n"), "2*n");
}

static void text_that_is_null_or_no_utf8_is_refused(void **state)
{
    SymshapeContext *cx = *state;
    SymshapeValue *x = tensor(cx, "float32", "[n]"), *none = symshape_parse(cx, "None");

    assert_refused(cx, symshape_parse(cx, NULL), "the expression is NULL");
    assert_refused(cx, symshape_parse(cx, "'\xff'"), "not UTF-8");
    assert_refused(cx, symshape_string(cx, NULL), "the string is NULL");
    assert_refused(cx, symshape_symbol(cx, NULL, 0, 1, NULL), "name is NULL");
    assert_refused(cx, symshape_tensor(cx, "float32", NULL, none, none), "the device is NULL");
    assert_refused(cx, symshape_apply(cx, NULL, &x, NULL, 1), "name is NULL");
    assert_refused(cx, symshape_apply(cx, "aten.relu", NULL, NULL, 1), "an array is NULL");
    assert_refused(cx, symshape_get(cx, x, NULL), "the property is NULL");
    assert_refused(cx, symshape_program_load(cx, NULL, 0), "is NULL");
    assert_refused(cx, symshape_program_parse(cx, NULL, 9, 0), "is NULL");
    assert_refused(cx, symshape_conditions(cx, (SymshapeConditionKind)7), "no kind");
    assert_int_equal(symshape_register(cx, "mine::f(Tensor x) -> Tensor", NULL, NULL), SYMSHAPE_ERROR_INPUT);
}

static void a_null_context_fails(void **state)
{
    const char *message;

    assert_null(symshape_int(NULL, 1));
    assert_null(symshape_program_parse(NULL, "", 0, 0));
    assert_int_equal(symshape_require(NULL, NULL), SYMSHAPE_ERROR_INPUT);
    assert_int_equal(symshape_error(NULL, &message), SYMSHAPE_ERROR_INPUT);
    assert_string_equal(message, "the context is NULL");
}

static void a_value_of_another_context_is_refused(void **state)
{
    SymshapeContext *cx = *state, *other = symshape_context_new();
    SymshapeValue *foreign = tensor(other, "float32", "[2]");

    assert_refused(cx, APPLY(cx, "aten.relu", foreign), "another context");
    assert_refused(cx, symshape_list(cx, &foreign, 1), "another context");
    assert_refused(cx, symshape_print(cx, foreign), "another context");
    symshape_context_free(other);
}

static void a_program_may_be_freed_after_its_context(void **state)
{
    SymshapeContext *cx = symshape_recorder_new();
    SymshapeProgram *program =
        symshape_program_recorded(cx, symshape_input(cx, "x", tensor(cx, "int8", "[2]")));

    symshape_context_free(cx);
    assert_int_equal(symshape_program_propagate(program, NULL), SYMSHAPE_ERROR_INPUT);
    symshape_program_free(program);
}

/* Rules */

static SymshapeValue *apply_rule(SymshapeContext *cx, SymshapeRule rule, void *data)
{
    assert_int_equal(symshape_register(cx, "mine::f(Tensor x) -> Tensor", rule, data), SYMSHAPE_OK);
    return APPLY(cx, "mine.f", tensor(cx, "float32", "[n]"));
}

static SymshapeValue *itself_until_it_works(SymshapeContext *cx, SymshapeValue *const *args, size_t count,
                                            void *data)
{
    SymshapeValue *first = APPLY(cx, "mine.f", args[0]);

    return first ? first : APPLY(cx, "mine.f", args[0]);
}

static void a_rule_that_applies_itself_is_stopped(void **state)
{
    assert_refused(*state, apply_rule(*state, itself_until_it_works, NULL),
                   "does that of mine.f.default apply itself?");
}

static SymshapeValue *keeping(SymshapeContext *cx, SymshapeValue *const *args, size_t count, void *kept)
{
    ((void **)kept)[0] = cx;
    ((void **)kept)[1] = args[0];
    return args[0];
}

static void what_a_rule_has_kept_is_refused_afterwards(void **state)
{
    SymshapeContext *cx = *state;
    SymshapeProgram *program;
    void *kept[2];

    assert_prints(cx, apply_rule(cx, keeping, kept), "f32[n]");
    program =
        parse_program(cx, "def forward(self, x: \"f32[m]\"):\n    return (torch.ops.mine.f.default(x),)\n");
    assert_int_equal(symshape_program_propagate(program, NULL), SYMSHAPE_OK);
    symshape_program_free(program);
    assert_refused(cx, APPLY(cx, "aten.relu", kept[1]), "outlived");
    assert_int_equal(symshape_kind(kept[1]), SYMSHAPE_NONE);
    assert_null(symshape_int(kept[0], 1));
    assert_error(kept[0], SYMSHAPE_ERROR_INPUT, "has ended");
}

static SymshapeValue *in_the_outer_context(SymshapeContext *cx, SymshapeValue *const *args, size_t count,
                                           void *outer)
{
    assert_null(symshape_int(outer, 1));
    assert_error(outer, SYMSHAPE_ERROR_INPUT, "must work in the context that it is given");
    symshape_context_free(outer);
    symshape_context_free(cx);
    assert_null(symshape_symbol(cx, "k", 0, 9, NULL));
    assert_null(parse_program(cx, "def forward(self):\n    return ()\n"));
    return args[0];
}

static SymshapeValue *giving(SymshapeContext *cx, SymshapeValue *const *args, size_t count, void *value)
{
    return value;
}

static void a_rule_cannot_disturb_the_outer_context(void **state)
{
    SymshapeContext *cx = *state;

    assert_prints(cx, apply_rule(cx, in_the_outer_context, cx), "f32[n]");
    assert_refused(cx, apply_rule(cx, giving, tensor(cx, "float32", "[1]")), "a value of another context");
}

static void an_operator_keeps_its_own_rule(void **state)
{
    assert_int_equal(symshape_register(*state, "aten::item(int x) -> Tensor", giving, NULL),
                     SYMSHAPE_ERROR_INPUT);
    assert_error(*state, SYMSHAPE_ERROR_INPUT, "aten.item.default has a rule already");
}

/* Takes memory until it is refused. A jump across it would skip the last line. */
static SymshapeValue *greedy(SymshapeContext *cx, SymshapeValue *const *args, size_t count, void *has_returned)
{
    g_autofree char *text = g_strnfill(1 << 24, 'a');

    while (symshape_string(cx, text))
        continue;
    *(int *)has_returned = 1;
    return NULL;
}

static void the_memory_quota_does_not_jump_across_a_rule(void **state)
{
    SymshapeContext *cx = *state;
    int has_returned = 0;

    symshape_register(cx, "mine::f(Tensor x) -> Tensor", greedy, &has_returned);

    SymshapeProgram *program =
        parse_program(cx, "def forward(self, x: \"f32[m]\"):\n    return (torch.ops.mine.f.default(x),)\n");

    assert_int_equal(symshape_program_propagate(program, NULL), SYMSHAPE_ERROR_UNSUPPORTED);
    assert_error(cx, SYMSHAPE_ERROR_UNSUPPORTED, "MiB of memory");
    assert_true(has_returned);
    symshape_program_free(program);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(text_that_is_null_or_no_utf8_is_refused),      TEST(a_null_context_fails),
        TEST(a_value_of_another_context_is_refused),        TEST(a_program_may_be_freed_after_its_context),
        TEST(a_rule_that_applies_itself_is_stopped),        TEST(what_a_rule_has_kept_is_refused_afterwards),
        TEST(a_rule_cannot_disturb_the_outer_context),      TEST(an_operator_keeps_its_own_rule),
        TEST(the_memory_quota_does_not_jump_across_a_rule),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
