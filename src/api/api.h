/* What the files of the public API share. */
#pragma once

#include "symshape/symshape.h"
#include "trace/tracer.h"

struct SymshapeValue {
    Value value;
    Value operand; /* in a recorder, the same shape of lists with a node for each tensor; else None */
    const SymshapeContext *owner;
};

typedef struct Recorder Recorder;

/* The user's, or one that is lent to a rule. */
struct SymshapeContext {
    Context *cx;
    Tracer *tracer;     /* which records nothing */
    Recorder *recorder; /* or NULL */
    GError *error;
    bool is_busy;   /* a call is under way, so only a rule can be asking */
    bool has_ended; /* it was freed while it had programs, or its rule has returned */

    /* The user's context, which alone has the fields below. */
    SymshapeContext *root;

    /* All that is handed out, also to rules. What a rule has kept can thus still be told to be stale. And this
     * arena has no quota, so it never raises across the user's code. */
    Arena handles;
    int n_programs;
    int n_open_rules;
    bool has_runaway_rule; /* until the outermost one returns */
};

/* context.c */

/* Takes the error, and gives its status. */
SymshapeStatus api_fail(SymshapeContext *context, GError *error);
SymshapeStatus api_refuse(SymshapeContext *context, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* A context that is busy until the variable's scope ends. NULL if it cannot be used now. */
typedef SymshapeContext Turn;
Turn *api_take_turn(SymshapeContext *context);
void api_end_turn(Turn *turn);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Turn, api_end_turn)

/* Frees a context that has ended, if that was its last program. */
void api_drop_program(SymshapeContext *context);

/* A call of the API that may raise. Its function reads the fields that it needs. */
typedef struct Request {
    Value (*serve)(Context *cx, struct Request *request);
    SymshapeContext *context;
    const char *name, *text;
    SymshapeValue *const *values; /* each must be the context's own */
    size_t count;
    const void *detail;
    Value result, operand; /* the function sets the second, if it records a call */
} Request;

/* NULL after a failure. */
SymshapeValue *api_serve(Request request);
SymshapeStatus api_serve_for_status(Request request);

SymshapeValue *api_value(SymshapeContext *context, Value value, Value operand);

/* These raise. The first gives a copy of the user's text, if that is UTF-8. */
const char *api_text(Context *cx, const char *text, const char *what);
void api_require_root(const Request *request, const char *action);

/* Converts as an operator's parameter of that name would. */
Value api_bind(Context *cx, Value value, Param param);

/* recorder.c. From recorder_commit() on, these raise. */

Recorder *recorder_new(Context *cx);
void recorder_free(Recorder *recorder);

/* The one that has the context's symbols and calls. */
Tracer *api_tracer(const SymshapeContext *context);

/* Takes back all that a failed request has recorded. */
void recorder_roll_back(Recorder *recorder);

/* Around each request. The second asserts the new conditions, as far as the program can compute them yet. */
void recorder_begin(Recorder *recorder);
void recorder_commit(Recorder *recorder);

/* Has the range of a new symbol asserted, once an input gives it. */
void recorder_note_symbol(Recorder *recorder, Expr symbol);

Value recorder_operand(Recorder *recorder, const SymshapeValue *value);

/* Records and propagates a call on operands. The operand of its result goes to the request. */
Value recorder_call(Request *request, const char *path, Arguments arguments);

/* program.c: takes the program, which may be a draft of a recorder's. */
SymshapeProgram *api_program(SymshapeContext *context, Program *program, bool is_draft);
