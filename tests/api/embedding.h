/* What the tests of the public API share. They use its header and the shared library alone. */
#pragma once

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

static inline int set_up(void **state)
{
    const int64_t example = 5;

    *state = symshape_context_new();
    return !symshape_symbol(*state, "n", 1, INT64_MAX, &example);
}

static inline int tear_down(void **state)
{
    symshape_context_free(*state);
    return 0;
}

static inline SymshapeValue *tensor(SymshapeContext *cx, const char *dtype, const char *sizes)
{
    return symshape_tensor(cx, dtype, "cpu", symshape_parse(cx, sizes), symshape_parse(cx, "None"));
}

static inline void assert_prints(SymshapeContext *cx, const SymshapeValue *value, const char *expected)
{
    const char *text = symshape_print(cx, value);

    if (!text)
        symshape_error(cx, &text);
    assert_string_equal(text, expected);
}

static inline void assert_error(SymshapeContext *cx, SymshapeStatus status, const char *part)
{
    const char *message;

    assert_int_equal(symshape_error(cx, &message), status);
    if (!strstr(message, part))
        fail_msg("\"%s\" lacks \"%s\"", message, part);
}

static inline SymshapeProgram *parse_program(SymshapeContext *cx, const char *text)
{
    return symshape_program_parse(cx, text, strlen(text), 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
