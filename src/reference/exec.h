/* Running a program from a file on real kernels: finding its inputs, and saving its outputs. A run that checks
 * its results is made by the reference executor (lockstep.c), and any other by the planned one (planned.c). */
#pragma once

#include "reference/place.h"
#include "reference/sample.h"
#include "runtime/executor.h"

struct Run;

typedef struct {
    Options sizes;
    const char *const *inputs; /* safetensors, .npy or .npz files, ended by NULL; or NULL */
    const char *outputs;       /* a safetensors file, or NULL */
    bool verify;
    bool is_reference; /* use that executor, although nothing is checked */
    guint32 seed;

    const BackendTable *backend; /* NULL loads the libtorch module */
    const Device *device;        /* NULL for the devices that the program was traced on */
    bool compare;                /* compare each value with the CPU's */
    bool cuda_graph;             /* after the first run, capture the kernels and replay them */
    int repeat;                  /* how many runs to time after that */

    /* A propagation of the program over its symbols, for a caller that has one; else NULL. It is borrowed. */
    Propagation *formulas;

    /* Likewise an executor of the program, whose plans then serve several runs. */
    Executor *executor;

    /* If it is set, this sees each bound call before its rule does, and may raise. A program that is certain to
     * fail then runs as far as it can. */
    void (*watch)(struct Run *run, const Node *node, const Value *args, void *data);
    void *watch_data;
} RunOptions;

typedef enum { SOURCE_FILE, SOURCE_SAMPLES, SOURCE_RANDOM } InputSource;

typedef struct Run {
    const Program *program;
    Draft *placed; /* which is then the program; or NULL */
    const RunOptions *options;

    Propagation *formulas;     /* over the input symbols, as `shapes` reports it */
    Propagation *checked;      /* at the real sizes, before anything is launched; NULL under a watch */
    Propagation *running;      /* at the real sizes, in step with the kernels */
    const Propagation *failed; /* the one whose error ended the run, or NULL */
    Machine *machine;
    Executor *executor;    /* NULL until it is needed */
    Outcome outcome;       /* of its last call */
    Gpus *gpus;            /* NULL if the program uses none */
    struct Run *reference; /* the run on the CPU that this one is compared with, or NULL */

    Number *bindings; /* the real value of each symbol of `formulas`, once it is known */
    Options bound;    /* the same for the input symbols, as the interpreter takes them */
    InputSource source;
    const char *samples_fault; /* why the archive's samples could not be used, or NULL */
    int n_invented_weights;

    Value outputs;
    Counts counts; /* of the first run */
    int n_verified, n_compared;
    bool formulas_apply; /* no assumed condition was false */
    double *seconds;     /* of each timed run, in rising order */
} Run;

/* Fails only where the back end or the device cannot be had; any other error is in `failed`. The run borrows
 * both arguments. */
Run *run_program(const Program *program, const RunOptions *options, GError **error);
void run_free(Run *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Run, run_free)

/* A list by input, which the caller owns: the tensor that the program's archive stores for it, or None. */
bool weights_load(const Program *program, const BackendTable *backend, Real *weights, GError **error);

/* The steps of a run, which raise to the trap of running->cx. */

/* feed.c: seeds the generators, and gives a held value for each of the program's inputs. */
Value feed_inputs(Run *run);

/* The same for the inputs that the archive stores, with None for the others. */
Value feed_weights(Run *run);

/* lockstep.c */

/* Runs a graph on held inputs, which it drops, and gives its outputs, held. */
Value run_graph(Run *run, const Graph *graph, Value inputs);

/* The same, a node at a time: the value of node frame->n_done lives from walk_compute() to walk_advance(). */
typedef struct {
    Run *run;
    Frame *frame;
    int *last_uses;
} Walk;

Walk walk_start(Run *run, const Graph *graph, Value inputs);
Value walk_compute(Walk *walk);
void walk_advance(Walk *walk);
Value walk_finish(Walk *walk);

/* Tells both the rules and libtorch. */
void run_set_modes(Run *run, Modes modes);

/* scan.c: the held results of a call of scan or map. */
Value run_scan(Run *run, const Node *node, const Value *args);

/* apart.c: calls the task in a new context, so that what it allocates goes when it returns. The task finds
 * `args` pending, and what it returns comes back held. */
Value run_apart(Run *run, Value args, Value (*task)(Run *inner, void *data), void *data);

/* planned.c */

/* Runs the program with the planned executor on held inputs, which stay held, and gives its outputs, held. */
Value run_planned(Run *run, Value inputs);

/* What runs after the first need: the inputs, and for a capture their elements from before any write. */
typedef struct {
    Value inputs, elements; /* held lists */
} Spares;

Spares spare_inputs(Run *run, Value inputs);

/* The first records a run as a CUDA graph, replays it, and gives its outputs, held. */
Value run_captured(Run *run, Spares spares);
void time_runs(Run *run, Value inputs);

/* compare.c: run_graph() for the whole program, in step with run->reference. */
Value run_compared(Run *run, Value inputs);

/* verify.c: compares the pending result with a node's prediction, and the adopted one with its formulas. */
void verify_prediction(Run *run, const Node *node, const Value *args, Value predicted);
void verify_formulas(Run *run, int node, Value real);
void verify_conditions(Run *run);
