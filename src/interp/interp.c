#include "interp/interp.h"

#include "decompose/decompose.h"
#include "expr/symbol.h"
#include "interp/control.h"
#include "interp/recall.h"
#include "ops/bind.h"

static void take_settings(Context *cx, const Program *program)
{
    cx->is_trace = program->is_trace;
    cx->sizes_are_apart = program->sizes_are_apart;
    cx->default_dtype = program->default_dtype;
    cx->gpu = program->gpu;
}

Propagation *propagation_new(const Program *program)
{
    Context *cx = context_new();
    Propagation *propagation = arena_new0(&cx->arena, Propagation, 1);

    propagation->program = program;
    propagation->cx = cx;
    take_settings(cx, program);
    return propagation;
}

void propagation_free(Propagation *propagation)
{
    g_clear_error(&propagation->error);
    g_clear_pointer(&propagation->trusted, g_ptr_array_unref);
    context_free(propagation->cx);
}

const Frame *propagation_frame(const Propagation *propagation, const Graph *graph)
{
    const Frame *frame = propagation->frames;

    while (frame && frame->graph != graph)
        frame = frame->older;
    return frame;
}

typedef struct {
    GString *message;
    GHashTable *labels, *graphs; /* those that have been met */
} Unsupported;

static void list_unsupported(Value operand, const Param *param, void *data)
{
    Unsupported *found = data;
    const Graph *graph = operand.graph;

    if (operand.kind != VALUE_GRAPH || !g_hash_table_add(found->graphs, (Graph *)graph))
        return;
    for (const Node *node = graph->nodes; node < graph->nodes + graph->n_nodes; node++) {
        if (node->op && node->op->form == FORM_UNSUPPORTED &&
            g_hash_table_add(found->labels, (char *)node->op->label))
            g_string_append_printf(found->message, "%s %s", g_hash_table_size(found->labels) > 1 ? "," : "",
                                   node->op->label);
        node_visit_operands(node, list_unsupported, found);
    }
}

/* Names them all, so that the user does not meet them one at a time. */
G_NORETURN static void fail_on_unsupported(Propagation *propagation)
{
    Unsupported found = {g_string_new("there is no rule for"), g_hash_table_new(g_str_hash, g_str_equal),
                         g_hash_table_new(NULL, NULL)};

    list_unsupported((Value){VALUE_GRAPH, .graph = propagation->program->graph}, NULL, &found);
    g_hash_table_unref(found.labels);
    g_hash_table_unref(found.graphs);
    trap_raise(&propagation->cx->trap, ERROR_UNSUPPORTED, g_string_free(found.message, FALSE));
}

void node_bind(Propagation *propagation, const Node *node, Value *args)
{
    Context *cx = propagation->cx;
    const Operator *op = node->op;
    const Value *frame = propagation->current->values;

    cx->subject = node;
    cx->assumed = EXPR_TRUE;
    cx->doubts = 0;
    if (G_UNLIKELY(op->form == FORM_UNSUPPORTED))
        fail_on_unsupported(propagation);
    if (G_UNLIKELY(node->fault))
        context_fail(cx, ERROR_SHAPE, "%s", node->fault);

    /* In locals, since a write to `args` could change any of these for all that the compiler knows. */
    const Param *params = op->schema.params;
    const Value *operands = node->args;
    guint32 unbound = node->unbound;

    for (int i = 0, n = op->schema.n_params; i < n; i++, unbound >>= 1)
        args[i] = unbound & 1 ? bind_operand(cx, op, &params[i], operands[i], frame) : operands[i];
}

void node_mark_trusted(Propagation *propagation, const Node *node)
{
    propagation->trusted = propagation->trusted ? propagation->trusted : g_ptr_array_new();
    if (!g_ptr_array_find(propagation->trusted, node, NULL))
        g_ptr_array_add(propagation->trusted, (Node *)node);
}

G_GNUC_NO_INLINE static Value apply_decomposed(Propagation *propagation, const Node *node, const Value *args)
{
    Decomposition decomposition = decompose_call(propagation->cx, node->op, args);

    return decomposition_apply(propagation->cx, &decomposition, propagation->modes);
}

/* Rules then choose as they did in the trace, so that the program stays right for the call that was traced. */
static void take_example(Context *cx, const Node *node, Value result)
{
    if (result.kind == VALUE_NUMBER && expr_is(result.number, EXPR_SYMBOL) && !result.number->symbol->has_hint)
        symbol_observe(cx, result.number->symbol, operand_resolve(cx, *node->example, NULL).number);
}

Value node_apply(Propagation *propagation, const Node *node, const Value *args)
{
    if (G_UNLIKELY(propagation->vmap))
        return vmap_apply(propagation, node, args);
    if (G_UNLIKELY(node->op->form == FORM_HIGHER_ORDER))
        return control_apply(propagation, node, args);
    if (G_UNLIKELY(node->op->row->flags & (IS_DECOMPOSED | IS_BORROWED))) {
        if (node->op->row->flags & IS_DECOMPOSED)
            return apply_decomposed(propagation, node, args);
        node_mark_trusted(propagation, node);
    }

    Call call = node_call(propagation, node, args);
    Value result = operator_apply(propagation->cx, &call);

    if (G_UNLIKELY(node->example))
        take_example(propagation->cx, node, result);
    return result;
}

Frame *frame_enter(Propagation *propagation, const Graph *graph, Value inputs)
{
    Context *cx = propagation->cx;
    Frame *frame = arena_new(&cx->arena, Frame, 1);

    if (inputs.n != graph->n_inputs)
        context_fail(cx, ERROR_SHAPE, "%s takes %d inputs, but is given %d", graph->name, graph->n_inputs,
                     inputs.n);
    if (propagation->depth == MAX_GRAPH_DEPTH)
        context_fail(cx, ERROR_UNSUPPORTED, "graphs are nested more than %d deep", MAX_GRAPH_DEPTH);
    *frame = (Frame){
        graph,      arena_new(&cx->arena, Value, graph->n_nodes), 0, propagation->frames, propagation->current,
        cx->subject};
    for (int i = 0; i < inputs.n; i++)
        frame->values[graph->inputs[i]] = value_item(inputs, i);
    propagation->top = propagation->top ? propagation->top : frame;
    propagation->depth++;
    return propagation->frames = propagation->current = frame;
}

Value frame_leave(Propagation *propagation)
{
    const Frame *frame = propagation->current;

    propagation->cx->subject = frame->call;
    propagation->cx->assumed = EXPR_TRUE;
    propagation->current = frame->caller;
    propagation->depth--;
    return operand_resolve(propagation->cx, frame->graph->outputs, frame->values);
}

Value node_run(Propagation *propagation, const Node *node)
{
    Value args[MAX_PARAMS];

    node_bind(propagation, node, args);
    return node_apply(propagation, node, args);
}

Value graph_apply(Propagation *propagation, const Graph *graph, Value inputs)
{
    Frame *frame = frame_enter(propagation, graph, inputs);

    /* A subgraph is mostly too short to repeat itself, and may be entered often. */
    if (propagation->depth == 1 && graph->likenesses && !propagation->step && !propagation->cx->tally)
        recall_run_nodes(propagation);
    for (; frame->n_done < graph->n_nodes; frame->n_done++) {
        const Node *node = &graph->nodes[frame->n_done];

        if (node->op)
            frame->values[frame->n_done] =
                (propagation->step ? propagation->step : node_run)(propagation, node);
    }
    return frame_leave(propagation);
}

typedef struct {
    Propagation *propagation;
    const Options *options;
} Request;

static void propagate_request(void *data)
{
    const Request *request = data;
    const Graph *graph = request->propagation->program->graph;

    graph_apply(request->propagation, graph,
                list_value(make_inputs(request->propagation, request->options), graph->n_inputs));
    quota_check_report(request->propagation);
}

void propagation_run_once(Propagation *propagation, const Options *options)
{
    if (options->trust_recorded && !propagation->step)
        propagation->step = records_trust;
    quota_run(propagation, propagate_request, &(Request){propagation, options}, &propagation->error);
}

static void restart(Propagation *propagation, const struct Turned *turned)
{
    Context *cx = propagation->cx;

    g_clear_error(&propagation->error);
    g_clear_pointer(&propagation->trusted, g_ptr_array_unref);
    *propagation =
        (Propagation){propagation->program, cx, .step = propagation->step, .step_data = propagation->step_data};
    context_restart(cx);
    take_settings(cx, propagation->program);
    cx->turned = turned;
}

void propagation_run(Propagation *propagation, const Options *options)
{
    propagation_run_once(propagation, options);
    if (!propagation->error || propagation->error->code != ERROR_SHAPE)
        return;

    const struct Turned *turned = guesses_reconsider(propagation, options);

    if (turned) {
        restart(propagation, turned);
        propagation_run_once(propagation, options);
    }
}

Propagation *propagate(const Program *program, const Options *options)
{
    Propagation *propagation = propagation_new(program);

    propagation_run(propagation, options);
    return propagation;
}

static void prune(void *cx)
{
    conditions_prune(cx);
}

void propagation_finish(Propagation *propagation)
{
    /* If this fails on a limit, the conditions that are left are still right. */
    if (!propagation->error)
        quota_run(propagation, prune, propagation->cx, NULL);
}
