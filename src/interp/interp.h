/* The symbolic interpreter: it carries fake tensors through a program. */
#pragma once

#include "graph/graph.h"
#include "ops/call.h"

typedef struct {
    const char *name;
    gint64 value;
} Dim;

typedef struct {
    const Dim *dims; /* input symbols that are bound to a value */
    int n_dims;
    bool dynamic;        /* each constant size of a user's input becomes a symbol, but for 0 */
    bool trust_recorded; /* an operator without a rule gives what the file records of its result */
} Options;

/* The values of one graph, by node, each as it was when it was made. */
typedef struct Frame {
    const Graph *graph;
    Value *values;
    int n_done;
    struct Frame *older, *caller;
    const Node *call; /* the caller's node */
} Frame;

typedef struct Propagation {
    const Program *program;
    Context *cx;
    Modes modes;
    struct Vmap *vmap; /* the innermost one that is open, or NULL */
    Expr *
        symbols; /* what each of the program's symbols stands for; NULL for a recorded one before it is bound */
    GPtrArray *trusted; /* the Nodes whose results were taken on trust; NULL if there is none */

    const Frame *top;
    Frame *frames; /* the top graph's and each subgraph's, newest first */
    Frame *current;
    int depth;

    /* A pass may watch each call: if this is set, it is what binds and applies the node. */
    Value (*step)(struct Propagation *propagation, const Node *node);
    void *step_data;

    GError *error; /* why it stopped at cx->subject, a node of `current`; or NULL */
} Propagation;

/* The result describes the values that were reached, even if it holds an error. It borrows the program. */
Propagation *propagate(const Program *program, const Options *options);
void propagation_free(Propagation *propagation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Propagation, propagation_free)

/* Appends f32[n, 3] or Sym(n), and nothing for other values. Strides and the device are added unless they are
 * the usual ones. */
void describe_value(GString *out, Value value);

/* An Annotator, for writing a graph with its values, whose data is the propagation. */
void propagation_annotate(GString *out, const Graph *graph, int node, void *propagation);

/* Drops the implied conditions, after which nothing more can be propagated. */
void propagation_finish(Propagation *propagation);

/* The latest frame of a graph; NULL if it was never entered. */
const Frame *propagation_frame(const Propagation *propagation, const Graph *graph);

/* The pieces, for interpreters with a loop of their own. All but the first three raise to the context's trap.
 */

Propagation *propagation_new(const Program *program);

/* What propagate() does with a new propagation. After a wrong guess it starts again, so `step` may see a node
 * twice; what it has kept of the first time stays allocated. */
void propagation_run(Propagation *propagation, const Options *options);

/* The same, but an error stands even if it follows from a guess. */
void propagation_run_once(Propagation *propagation, const Options *options);

/* Declares the program's symbols and makes a value for each of the top graph's inputs. */
const Value *make_inputs(Propagation *propagation, const Options *options);

/* Its two steps, for one symbol and for one input. `earlier` has the values of the inputs before. */
Expr declare_symbol(Context *cx, const Options *options, const SymbolDecl *symbol);
Value make_input(Propagation *propagation, const Options *options, const Node *node, const Value *earlier);

/* For a tensor with the sizes of an input that has `elements`. Returns it. */
const Tensor *give_declared_elements(Context *cx, const Tensor *t, const Input *input);

/* Makes a frame for the graph, with these inputs, the current one. */
Frame *frame_enter(Propagation *propagation, const Graph *graph, Value inputs);

/* Goes back to the caller, and returns the list of the outputs. */
Value frame_leave(Propagation *propagation);

/* Binds the arguments of a node of the current frame, and checks that it can be applied. */
void node_bind(Propagation *propagation, const Node *node, Value *args);

/* Lists the node among those that the report marks. */
void node_mark_trusted(Propagation *propagation, const Node *node);

static inline Call node_call(const Propagation *propagation, const Node *node, const Value *args)
{
    return (Call){.op = node->op,
                  .args = args,
                  .modes = propagation->modes,
                  .n_unpacked = node->n_unpacked,
                  .item_use = node->item_use,
                  .asserts = node->guard_kind};
}

/* The result of a bound node. */
Value node_apply(Propagation *propagation, const Node *node, const Value *args);

/* Both steps. */
Value node_run(Propagation *propagation, const Node *node);

/* Runs a graph on a list of inputs, and returns the list of its outputs. */
Value graph_apply(Propagation *propagation, const Graph *graph, Value inputs);

/* guesses.c */

/* For a propagation that ended in a shape error, the guesses to turn so that it does not. If there are none it
 * returns NULL, and adds to the error any guess that it follows from. */
const struct Turned *guesses_reconsider(Propagation *failed, const Options *options);

/* quota.c */

/* trap_run(), in which the context raises once it holds more memory than the program's length warrants. */
bool quota_run(Propagation *propagation, void (*body)(void *data), void *data, GError **error);

/* Raises if the formulas of the values and conditions are too long to print. */
void quota_check_report(const Propagation *propagation);

/* records.c */

/* Binds each recorded symbol that stands alone in the node's record, and is still free, to the inferred value.
 */
void records_bind(Propagation *propagation, const Node *node, Value value);

/* A `step` under which an operator without a rule gives its record. */
Value records_trust(Propagation *propagation, const Node *node);

/* The same for foreign operators alone. It leaves the bound arguments of any other in `args`. */
Value records_trust_foreign(Propagation *propagation, const Node *node, Value *args);

/* Frees the recorded symbols that those two have bound. */
void records_unbind(Propagation *propagation);

/* control.c */

Value control_apply(Propagation *propagation, const Node *node, const Value *args);

/* These check an argument of a higher-order operator. */
const Graph *control_graph(Context *cx, Value arg);
Expr control_predicate(Context *cx, Value arg);

/* modes.c: the modes inside a region with these arguments. */
Modes control_modes(Context *cx, Modes outside, const Value *args);

/* autograd.c: for the arguments of autograd_function_apply, what its forward graph takes; and what the call
 * gives of that graph's outputs. */
Value autograd_function_inputs(Context *cx, const Value *args);
Value autograd_function_result(Context *cx, Value outputs);

/* After such a call, also follows its backward graph, as a branch that may not be taken. */
void autograd_function_try_backward(Propagation *propagation, const Value *args);

/* A graph's list of outputs as its caller sees them. */
static inline Value control_result(const Graph *graph, Value outputs)
{
    return graph->returns_bare ? outputs.items[0] : outputs;
}
