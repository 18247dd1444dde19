/* What the files of the public API share. */
#pragma once

#include "symshape/symshape.h"
#include "trace/tracer.h"

struct SymshapeValue {
    Value value;
};

struct SymshapeContext {
    Context *cx;
    Tracer *tracer;
    GError *error;
};

/* Takes the error, and gives its status. */
SymshapeStatus api_fail(SymshapeContext *context, GError *error);

/* A call of the API that may raise. Its function reads the fields that it needs. */
typedef struct Request {
    Value (*serve)(Context *cx, const struct Request *request);
    SymshapeContext *context;
    const char *name, *text;
    SymshapeValue *const *values; /* none of them may be NULL */
    size_t count;
    const void *detail;
    Value result;
} Request;

/* NULL after a failure. */
SymshapeValue *api_serve(Request request);

SymshapeValue *api_value(SymshapeContext *context, Value value);
