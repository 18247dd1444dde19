#include "runtime/cache.h"

enum {
    MAX_PLANS_AT_START = 32, /* which are tried in turn */

    /* Memory is counted in launches, each of which takes about a kilobyte. */
    WEIGHT_OF_EMPTY_PLAN = 32,
    LEAST_BUDGET = 1 << 15,
    BUDGET_PER_NODE = 8,
};

struct Cache {
    Arena arena;
    GHashTable *routes; /* by Graph */
    GQueue by_last_use; /* of all plans, the latest first */
    gint64 weight, budget;
    OperatorTable *operators;
};

Cache *cache_new(const Program *program)
{
    Cache *cache = g_new0(Cache, 1);

    cache->routes = g_hash_table_new(NULL, NULL);
    cache->budget = MAX(LEAST_BUDGET, BUDGET_PER_NODE * program->n_built);
    return cache;
}

static gint64 weight_of(const Plan *plan)
{
    return WEIGHT_OF_EMPTY_PLAN + (gint64)plan->launches->len;
}

static void evict(Cache *cache, Plan *plan)
{
    Plan **link = plan->newest_at_start;

    while (*link != plan)
        link = &(*link)->older;
    *link = plan->older;
    g_queue_unlink(&cache->by_last_use, &plan->by_last_use);
    cache->weight -= weight_of(plan);
    plan_free(plan);
}

void cache_free(Cache *cache)
{
    while (cache->by_last_use.head)
        evict(cache, cache->by_last_use.head->data);
    g_hash_table_unref(cache->routes);
    g_clear_pointer(&cache->operators, operator_table_free);
    arena_clear(&cache->arena);
    g_free(cache);
}

Route *cache_route(Cache *cache, const Graph *graph)
{
    Route *route = g_hash_table_lookup(cache->routes, graph);

    if (route)
        return route;
    route = arena_new(&cache->arena, Route, 1);
    *route = (Route){.last_uses = graph_last_uses(graph, &cache->arena),
                     .plans = arena_new0(&cache->arena, Plan *, graph->n_nodes)};
    g_hash_table_insert(cache->routes, (Graph *)graph, route);
    return route;
}

static void put_first(Cache *cache, Plan *plan)
{
    plan->older = *plan->newest_at_start;
    *plan->newest_at_start = plan;
    g_queue_push_head_link(&cache->by_last_use, &plan->by_last_use);
}

Plan *cache_find(Cache *cache, Route *route, int start, const Situation *situation)
{
    for (Plan **link = &route->plans[start]; *link; link = &(*link)->older) {
        Plan *plan = *link;

        if (!plan_matches(plan, situation))
            continue;
        *link = plan->older;
        g_queue_unlink(&cache->by_last_use, &plan->by_last_use);
        put_first(cache, plan);
        return plan;
    }
    return NULL;
}

/* Sizes that come once should not drive out those that come again. NULL if there is room. */
static Plan *least_wanted(Plan *newest)
{
    Plan *oldest = NULL, *oldest_unused = NULL;
    int n = 0;

    for (Plan *plan = newest; plan; plan = plan->older, n++) {
        oldest = plan;
        oldest_unused = plan->replay ? oldest_unused : plan;
    }
    if (n < MAX_PLANS_AT_START)
        return NULL;
    return oldest_unused && oldest_unused != newest ? oldest_unused : oldest;
}

void cache_add(Cache *cache, Route *route, int start, Plan *plan)
{
    Plan *unwanted = least_wanted(route->plans[start]);

    if (unwanted)
        evict(cache, unwanted);
    cache->weight += weight_of(plan);
    while (cache->weight > cache->budget && cache->by_last_use.tail)
        evict(cache, cache->by_last_use.tail->data);
    plan->newest_at_start = &route->plans[start];
    plan->by_last_use.data = plan;
    put_first(cache, plan);
}

int cache_count_plans(const Cache *cache)
{
    return (int)cache->by_last_use.length;
}

OperatorTable *cache_operators(Cache *cache)
{
    return cache->operators = cache->operators ? cache->operators : operator_table_new();
}
