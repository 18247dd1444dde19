/* The plans of one program. It keeps those that were used last, within a budget. It is for one thread at a
 * time. */
#pragma once

#include "runtime/plan.h"

/* What is kept of one graph. */
typedef struct {
    const int *last_uses;
    Plan **plans; /* by the node that they start at, the one that was used last; `older` leads to the others */
} Route;

typedef struct Cache Cache;

Cache *cache_new(const Program *program);
void cache_free(Cache *cache);

Route *cache_route(Cache *cache, const Graph *graph);

/* NULL if none matches. */
Plan *cache_find(Cache *cache, Route *route, int start, const Situation *situation);

/* It takes the plan, and may free others. */
void cache_add(Cache *cache, Route *route, int start, Plan *plan);

int cache_count_plans(const Cache *cache);

/* A table that fills as it is asked, which a program's may not do while other threads read it. */
OperatorTable *cache_operators(Cache *cache);
