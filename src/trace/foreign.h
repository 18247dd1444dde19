/* Rules that are written outside the engine, in terms of other operators. */
#pragma once

#include "trace/tracer.h"

typedef struct ForeignRule {
    Row row;

    /* Works on a tracer of its own, which records nothing and shares the call's context. It must not raise,
     * since a jump would pass over foreign code. */
    bool (*apply)(const struct ForeignRule *rule, Tracer *tracer, const Call *call, Value *result,
                  GError **error);
} ForeignRule;

/* The `row` of such a rule. */
Row foreign_row(RowFlags flags);
