/* Going through a graph from stretch to stretch. */
#include "runtime/execution.h"

Real pass_resolve(const Pass *pass, Value operand)
{
    if (operand.kind == VALUE_REF)
        return real_copy(pass->execution->backend, pass->slots[operand.n]);
    if (!value_is_list(operand))
        return real_from_constant(operand);

    Real list = real_new_list(operand.n);

    for (int i = 0; i < operand.n; i++)
        list.items[i] = pass_resolve(pass, value_item(operand, i));
    return list;
}

void pass_release(Pass *pass, int node, int first_user)
{
    if (pass->last_uses[node] < first_user && !real_is_number(pass->slots[node]))
        real_clear(pass->execution->backend, &pass->slots[node]);
}

static void release_operand(Value operand, const Param *param, void *data)
{
    Pass *pass = data;

    if (operand.kind == VALUE_REF)
        pass_release(pass, operand.n, pass->next + 1);
}

static bool run_control(Pass *pass, const Node *node)
{
    if (!control_run(pass, node, &pass->slots[pass->next]))
        return false;
    node_visit_operands(node, release_operand, pass);
    release_operand(ref_operand(pass->next), NULL, pass);
    pass->next++;
    return true;
}

static bool run_stretch(Pass *pass, Route *route)
{
    Execution *execution = pass->execution;
    int start = pass->next;
    Plan *plan = cache_find(execution->cache, route, start,
                            &(Situation){.slots = pass->slots,
                                         .modes = execution->modes,
                                         .trusts_fixed = !execution->has_changed_layouts});

    bool is_before_irregular = plan && plan->is_before_irregular;

    if (plan)
        return plan_replay(plan, pass) && (!is_before_irregular || stretch_run_singly(pass));
    if (!stretch_record(pass, &plan, &is_before_irregular))
        return false;
    if (plan)
        cache_add(execution->cache, route, start, plan);
    return !is_before_irregular || stretch_run_singly(pass);
}

static bool run_nodes(Pass *pass, Route *route)
{
    bool goes_on = true;

    while (goes_on && pass->next < pass->graph->n_nodes) {
        const Node *node = &pass->graph->nodes[pass->next];

        if (!node->op)
            pass->next++;
        else
            goes_on = node_calls_graphs(node) ? run_control(pass, node) : run_stretch(pass, route);
    }
    return goes_on;
}

bool walk_graph(Execution *execution, const Node *caller, const Graph *graph, Real inputs, Real *outputs)
{
    if (inputs.n != graph->n_inputs)
        return execution_fail(execution, caller,
                              g_error_new(SYMSHAPE_ERROR, ERROR_SHAPE, "%s takes %d inputs, but is given %d",
                                          graph->name, graph->n_inputs, inputs.n));
    if (execution->depth == MAX_GRAPH_DEPTH)
        return execution_fail(execution, caller,
                              g_error_new(SYMSHAPE_ERROR, ERROR_UNSUPPORTED,
                                          "graphs are nested more than %d deep", MAX_GRAPH_DEPTH));

    Route *route = cache_route(execution->cache, graph);
    Pass pass = {.execution = execution,
                 .graph = graph,
                 .last_uses = route->last_uses,
                 .slots = g_new0(Real, graph->n_nodes)};

    for (int i = 0; i < inputs.n; i++)
        pass.slots[graph->inputs[i]] = real_copy(execution->backend, inputs.items[i]);
    execution->depth++;

    bool has_run = run_nodes(&pass, route);

    execution->depth--;
    if (has_run)
        *outputs = pass_resolve(&pass, graph->outputs);
    for (int i = 0; i < graph->n_nodes; i++)
        if (pass.slots[i].kind != REAL_NONE)
            real_clear(execution->backend, &pass.slots[i]);
    g_free(pass.slots);
    g_free(pass.values);
    g_free(pass.serials);
    return has_run;
}
