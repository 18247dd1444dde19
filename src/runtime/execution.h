/* One call of an executor. A function here that returns false has left the reason in the call's outcome. */
#pragma once

#include "runtime/cache.h"
#include "runtime/executor.h"

struct Executor {
    const Program *program;
    ExecutorOptions options;
    bool *is_fixed; /* as in the options, but by node of the top graph */
    bool writes;    /* some node of the program does */

    GMutex mutex;
    GPtrArray *idle; /* the Caches that no call is using */
};

typedef struct {
    Executor *executor;
    const BackendTable *backend;
    Cache *cache; /* this call's alone */
    Modes modes;
    bool has_changed_layouts; /* in place, so perhaps that of an input which was fixed */
    int depth;
    Outcome outcome;
} Execution;

/* One pass through one graph. */
typedef struct {
    Execution *execution;
    const Graph *graph;
    const int *last_uses;
    int next; /* the node to run */

    /* By node, the values that pass from one stretch to another. A number stays to the end, for messages. */
    Real *slots;

    /* For stretch.c: by node, its value in the stretch with that serial number. They are made on demand. */
    Value *values;
    int *serials;
    int n_stretches;
} Pass;

/* A rule that is borrowed from the host is slow, and is not needed where the kernel runs. */
static inline bool node_is_unruled(const Node *node)
{
    return operator_is_custom(node->op) || (node->op->row && node->op->row->flags & IS_BORROWED);
}

/* executor.c. These return false. The first takes the error, and the second the back end's last one. */

bool execution_fail(Execution *execution, const Node *node, GError *error);
bool execution_fail_in_kernel(Execution *execution, const Node *node);

/* walk.c */

/* Runs a graph for the node `caller`, which is NULL at the top. It borrows the list of inputs. */
bool walk_graph(Execution *execution, const Node *caller, const Graph *graph, Real inputs, Real *outputs);

/* An operand's value, which the caller owns. */
Real pass_resolve(const Pass *pass, Value operand);

/* Empties the slot of a node, if no node from `first_user` on needs it. */
void pass_release(Pass *pass, int node, int first_user);

/* stretch.c */

/* Runs nodes up to the first that is irregular, and writes them down. *plan is NULL if they cannot be repeated.
 */
bool stretch_record(Pass *pass, Plan **plan, bool *is_before_irregular);

/* Runs one node whatever it is, and the arithmetic that follows it. */
bool stretch_run_singly(Pass *pass);

/* replay.c: for a plan that has just matched the pass's slots. */
bool plan_replay(Plan *plan, Pass *pass);

/* control.c */

bool node_calls_graphs(const Node *node);
bool node_switches_mode(const Node *node);

/* For a node that calls graphs. The caller clears the result, which starts as None, also after a failure. */
bool control_run(Pass *pass, const Node *node, Real *result);
