/* Running a program on real kernels. */
#pragma once

#include "exec/machine.h"
#include "exec/sample.h"

typedef struct {
    Options sizes;
    const char *inputs;  /* a safetensors file, or NULL */
    const char *outputs; /* likewise */
    bool verify;
    guint32 seed;
} RunOptions;

typedef enum { SOURCE_FILE, SOURCE_SAMPLES, SOURCE_RANDOM } InputSource;

typedef struct {
    const Program *program;
    const RunOptions *options;

    Propagation *formulas;     /* over the input symbols, as `shapes` reports it */
    Propagation *checked;      /* at the real sizes, before anything is launched */
    Propagation *running;      /* at the real sizes, in step with the kernels */
    const Propagation *failed; /* the one whose error ended the run, or NULL */
    Machine *machine;

    Number *bindings; /* the real value of each symbol of `formulas`, once it is known */
    Options bound;    /* the same for the input symbols, as the interpreter takes them */
    InputSource source;
    int n_invented_weights;

    Value outputs;
    int n_launches, n_reads, n_verified;
    bool formulas_apply; /* no assumed condition was false */
} Run;

/* Fails only where the back end cannot be loaded; any other error is in `failed`. The run borrows both
 * arguments. */
Run *run_program(const Program *program, const RunOptions *options, GError **error);
void run_free(Run *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Run, run_free)

/* The steps of a run, which raise to the trap of running->cx. */

/* feed.c: a held value for each of the program's inputs. */
Value feed_inputs(Run *run);

/* launch.c: runs the kernel of a bound node, whose result is predicted, and leaves the real one pending. */
void launch_node(Machine *machine, const Node *node, const Value *args, Value predicted);

/* lockstep.c: runs a graph on held inputs, which it drops, and gives its outputs, held. */
Value run_graph(Run *run, const Graph *graph, Value inputs);

/* verify.c: holds the pending result against a node's prediction, and the adopted one against its formulas. */
void verify_prediction(Run *run, const Node *node, const Value *args, Value predicted);
void verify_formulas(Run *run, int node, Value real);
void verify_conditions(Run *run);
