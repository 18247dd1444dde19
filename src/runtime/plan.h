/* A plan: the launches of one stretch of a graph, for the layouts and numbers that it started with.
 *
 * Its tensors are registers, each of which is assigned once: by the key if the stretch found it there, and else
 * by a launch. Their layouts are those that the kernels gave, and not predictions, so a plan is right wherever
 * the kernels repeat themselves. */
#pragma once

#include "backend/machine.h"
#include "graph/graph.h"

enum { NO_LAUNCH = -1 };

typedef struct {
    RealInfo info;
    int origin;   /* the first register that held the same object */
    int last_use; /* a launch; the number of launches for a result of the stretch; or NO_LAUNCH */
    bool is_described;
} Register;

typedef struct {
    const Node *node;
    const char *name, *overload;
    RealArgument *args; /* with registers for tensors */
    int n_args;
    int *uses, n_uses;           /* those registers */
    int first_result, n_results; /* the registers of the tensors in its result, in order */
    bool is_shortcut;            /* see shortcuts.h */
} Launch;

/* The value of a node, with registers for tensors. */
typedef struct {
    int node;
    Real value;
    bool is_fixed; /* as in ExecutorOptions */
} Binding;

typedef struct Plan {
    Arena arena;
    const BackendTable *backend;
    Modes modes;
    GArray *key;     /* of Binding: what it uses of earlier nodes */
    GArray *results; /* of Binding: what later nodes use of its own */
    GArray *registers, *launches;
    int n_launching_nodes;
    int end; /* the node after its last */
    bool is_before_irregular;

    /* While it is written. */
    GHashTable *newest; /* RealTensor -> the last register that got it, plus 1 */
    const Node *node;
    bool is_in_shortcut;
    bool is_unrepeatable; /* as where a launch has given a number */

    /* Once it is finished. */
    RealTensor **tensors;  /* by register; between replays, only those that lie in a buffer */
    struct Replay *replay; /* made at its second use */

    /* For cache.c. */
    struct Plan *older, **newest_at_start;
    GList by_last_use;
} Plan;

Plan *plan_new(const BackendTable *backend, Modes modes);
void plan_free(Plan *plan);

static inline Register *plan_register(const Plan *plan, int index)
{
    return &g_array_index(plan->registers, Register, index);
}

static inline const Launch *plan_launch(const Plan *plan, int index)
{
    return &g_array_index(plan->launches, Launch, index);
}

/* Writing one. Each tensor in the key must then be adopted by the machine that has the listener. */

Listener plan_listener(Plan *plan);
void plan_add_to_key(Plan *plan, int node, Real value, bool is_fixed);
void plan_add_result(Plan *plan, int node, Real value);
void plan_finish(Plan *plan, int end, bool is_before_irregular);

/* Using one. */

typedef struct {
    const Real *slots; /* by node */
    Modes modes;
    bool trusts_fixed;
} Situation;

/* If it does, the key's registers hold the slots' tensors, without references. */
bool plan_matches(Plan *plan, const Situation *situation);

/* replay.c */
void replay_free(Plan *plan);
