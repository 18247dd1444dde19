/* What the C tests share. A test is a function of a fresh context, and fails if it raises. */
#pragma once

#include "expr/conditions.h"
#include "expr/symbol.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

typedef struct {
    void (*body)(Context *cx);
    Context *cx;
} Test;

void run_in_context(void **state);
int free_context(void **state);

#define TEST(function) \
    { \
#function, run_in_context, NULL, free_context, &(Test) \
        { \
            function \
        } \
    }

#define RUN_TESTS(...) \
    int main(void) \
    { \
        const struct CMUnitTest tests[] = {__VA_ARGS__}; \
        return cmocka_run_group_tests(tests, NULL, NULL); \
    }

/* A Python expression. A new name is an input symbol: u... from 0, z... of any sign, and the others from 1. */
Expr parse(Context *cx, const char *text);

/* "2, n, 3" */
Ints parse_ints(Context *cx, const char *text);

/* These last as long as the context. */
const char *shown(Context *cx, Expr e);
const char *ints_shown(Context *cx, Ints list);

#define assert_shown(e, text) assert_string_equal(shown(cx, e), text)
#define assert_proved(text) assert_int_equal(decide(cx, parse(cx, text)), TRUTH_TRUE)
#define assert_refuted(text) assert_int_equal(decide(cx, parse(cx, text)), TRUTH_FALSE)
#define assert_undecided(text) assert_int_equal(decide(cx, parse(cx, text)), TRUTH_UNKNOWN)

static inline void given(Context *cx, const char *fact)
{
    facts_add(cx, parse(cx, fact));
}
