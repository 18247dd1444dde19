/* Building a program and propagating it at once, a call at a time, as a tracing compiler does.
 *
 * A tracer that records gives each tensor a node, but no symbolic number: arithmetic on those is free, and only
 * becomes nodes where a call needs the result. One that does not record takes any value of its context as an
 * operand, and keeps no graph. Everything but tracer_new() and tracer_free() raises to the context's trap. */
#pragma once

#include "graph/arithmetic.h"
#include "interp/interp.h"

typedef struct {
    Program *program;
    Builder builder;
    Propagation propagation;
    Graph graph; /* the nodes so far */
    Frame frame;
    int n_values, n_symbols; /* the capacities of the frame and of the propagation's symbols */
    bool records;
    Arithmetic arithmetic;
    GHashTable *n_named; /* an operator's name -> how many nodes are called after it */

    /* See bodies.h. */
    struct OpenBody *open;
    GPtrArray *bodies;
    GHashTable *input_places;
    int n_graphs;
} Tracer;

/* It borrows the context. */
Tracer *tracer_new(Context *cx, bool records);
void tracer_free(Tracer *tracer);

/* Drops all nodes and symbols, and goes on in another context. The operators and the bodies stay. */
void tracer_start_again(Tracer *tracer, Context *cx);

/* The name must be free. */
Expr tracer_symbol(Tracer *tracer, SymbolDecl symbol);

/* For a new tracer: takes over the symbols, the inputs, the settings and the rules of a program, which it
 * borrows. Returns the list of the inputs' operands. */
Value tracer_take_inputs_of(Tracer *tracer, const Program *other);

/* The operand for a number of the context. If the graph cannot compute it, the second gives None. */
Value tracer_number(Tracer *tracer, Expr number);
Value tracer_number_if_any(Tracer *tracer, Expr number);

/* A step starts here. Then nodes are added through the builder, and tracer_advance() propagates them. After a
 * failure, the next step drops the node that failed and those after it. */
void tracer_begin(Tracer *tracer);

/* Returns the operand's value. */
Value tracer_advance(Tracer *tracer, Value operand);

/* Takes this as the value of the next node, and so passes it. */
void tracer_accept(Tracer *tracer, Value value);

/* Puts a node's number, or its sizes, at the disposal of tracer_number(). */
void tracer_offer(Tracer *tracer, int node);

/* Forgets the contents of what the nodes from this one on have written to. */
void tracer_forget_writes(Tracer *tracer, int first);

/* Whether, written as text, a value of that name would hide Python's own function or the text's helper. */
bool tracer_reserves_name(const char *name);

/* Gives the node of an operand a name from its operator, as FX does, if it has none. */
void tracer_name(Tracer *tracer, Value operand);

/* Names a call's operand and gives each tensor and number in its value a node of its own. Returns the operand,
 * with those in the place of a list. */
Value tracer_unpack(Tracer *tracer, Value operand, Value value);

/* Drops the nodes from this one on, although they were propagated. */
void tracer_retract(Tracer *tracer, int first);

/* Gives a symbol of origin data its value in the example, here and whenever the program is propagated. */
void tracer_observe(Tracer *tracer, Expr symbol, Expr constant);

/* The answer at the examples, which becomes an assumed condition and an assert unless it is proved. */
bool tracer_guard(Tracer *tracer, Expr question);

/* Makes a statement a condition and an assert, unless it is proved. */
void tracer_state(Tracer *tracer, ConditionKind kind, Expr statement);

/* The recorded program, which the caller now owns. The tracer can only be freed after this. */
Program *tracer_finish(Tracer *tracer, Value outputs);
