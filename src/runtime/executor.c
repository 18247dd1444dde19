#include "runtime/execution.h"

#include "transform/functionalize.h"

/* One cache serves one call at a time, so this many calls can overlap without planning again. */
enum { MAX_IDLE_CACHES = 32 };

static void check_operand(Value operand, const Param *param, void *can_run)
{
    if (operand.kind == VALUE_OBJECT || (operand.kind == VALUE_GRAPH && !graph_can_run(operand.graph)))
        *(bool *)can_run = false;
}

bool graph_can_run(const Graph *graph)
{
    bool can_run = true;

    for (const Node *node = graph->nodes; can_run && node < graph->nodes + graph->n_nodes; node++) {
        if (!node->op)
            can_run =
                !node->input || node->input->kind != INPUT_LITERAL || node->input->literal.kind != VALUE_OBJECT;
        else if (node->op->form == FORM_HIGHER_ORDER)
            can_run = node_calls_graphs(node) || node_switches_mode(node);
        else
            can_run = (node->op->row || operator_is_custom(node->op)) && !node_has(node, EFFECT_COMMUNICATES);
        node_visit_operands(node, check_operand, &can_run);
    }
    return can_run;
}

static void find_unruled(Value operand, const Param *param, void *is_found)
{
    *(bool *)is_found |= operand.kind == VALUE_GRAPH && graph_has_unruled(operand.graph);
}

bool graph_has_unruled(const Graph *graph)
{
    bool is_found = false;

    for (const Node *node = graph->nodes; !is_found && node < graph->nodes + graph->n_nodes; node++) {
        is_found = node->op && node_is_unruled(node);
        node_visit_operands(node, find_unruled, &is_found);
    }
    return is_found;
}

Executor *executor_new(const Program *program, const ExecutorOptions *options)
{
    Executor *executor = g_new0(Executor, 1);

    executor->program = program;
    executor->options = *options;
    executor->writes = graph_writes(program->graph);
    executor->idle = g_ptr_array_new_with_free_func((GDestroyNotify)cache_free);
    executor->is_fixed = g_new0(bool, program->graph->n_nodes);
    for (int i = 0; options->is_fixed && i < program->graph->n_inputs; i++)
        executor->is_fixed[program->graph->inputs[i]] = options->is_fixed[i];
    g_mutex_init(&executor->mutex);
    return executor;
}

void executor_free(Executor *executor)
{
    g_ptr_array_unref(executor->idle);
    g_mutex_clear(&executor->mutex);
    g_free(executor->is_fixed);
    g_free(executor);
}

static Cache *take_cache(Executor *executor)
{
    g_mutex_lock(&executor->mutex);

    Cache *idle =
        executor->idle->len > 0 ? g_ptr_array_steal_index(executor->idle, executor->idle->len - 1) : NULL;

    g_mutex_unlock(&executor->mutex);
    return idle ? idle : cache_new(executor->program);
}

/* Freeing tensors may run the host's code, so that is not done under the lock. */
static void return_cache(Executor *executor, Cache *cache)
{
    g_mutex_lock(&executor->mutex);

    bool is_kept = executor->idle->len < MAX_IDLE_CACHES;

    if (is_kept)
        g_ptr_array_add(executor->idle, cache);
    g_mutex_unlock(&executor->mutex);
    if (!is_kept)
        cache_free(cache);
}

Outcome executor_run(Executor *executor, Real inputs)
{
    Execution execution = {
        .executor = executor, .backend = executor->options.backend, .cache = take_cache(executor)};

    walk_graph(&execution, NULL, executor->program->graph, inputs, &execution.outcome.outputs);
    if (execution.modes.autocast[DEVICE_CPU] || execution.modes.autocast[DEVICE_CUDA])
        backend_set_modes(execution.backend, (Modes){0});
    execution.outcome.n_plans = cache_count_plans(execution.cache);
    return_cache(executor, execution.cache);
    return execution.outcome;
}

void outcome_clear(const BackendTable *backend, Outcome *outcome)
{
    real_clear(backend, &outcome->outputs);
    g_clear_pointer(&outcome->failed, propagation_free);
}

bool execution_fail(Execution *execution, const Node *node, GError *error)
{
    Propagation *failed = execution->outcome.failed = propagation_new(execution->executor->program);

    failed->cx->subject = node;
    failed->error = error;
    return false;
}

bool execution_fail_in_kernel(Execution *execution, const Node *node)
{
    execution->outcome.has_kernel_error = true;
    return execution_fail(execution, node, backend_error(execution->backend));
}
