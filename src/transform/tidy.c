#include "transform/tidy.h"

#include "graph/dead.h"
#include "graph/rewrite.h"

Propagation *propagate_or_fail(const Program *program, GError **error)
{
    g_autoptr(Propagation) propagation = propagate(program, &(Options){0});
    const Node *node = propagation->cx->subject;

    if (!propagation->error)
        return g_steal_pointer(&propagation);
    g_propagate_prefixed_error(error, g_steal_pointer(&propagation->error),
                               "%s: ", node && node->op ? node->op->label : program->path);
    return NULL;
}

/* NULL unless the graph has run to its end. */
static const Value *values_of(const void *propagation, const Graph *graph)
{
    const Frame *frame = propagation_frame(propagation, graph);

    return frame && frame->n_done == graph->n_nodes ? frame->values : NULL;
}

static bool enter_if_propagated(Rewriter *rewriter)
{
    return (rewriter->local = (Value *)values_of(rewriter->rewrite->data, rewriter->graph));
}

/* Returns the number of matches, or -1. */
static int rewrite_with_values(Program *program, const RewriteRule *rules, int n_rules, GError **error)
{
    g_autoptr(Propagation) propagation = propagate_or_fail(program, error);

    if (!propagation)
        return -1;
    return rewrite_program(
        program,
        &(Rewrite){.rules = rules, .n_rules = n_rules, .data = propagation, .enter = enter_if_propagated});
}

/* Branches */

static Value inline_graph(Builder *builder, const Graph *graph, Value operands)
{
    Arena *arena = &builder->program->arena;
    Value *now = arena_new(arena, Value, graph->n_nodes);

    for (int i = 0; i < graph->n_inputs; i++)
        now[graph->inputs[i]] = value_item(operands, i);
    for (int i = 0; i < graph->n_nodes; i++)
        if (graph->nodes[i].op)
            now[i] = builder_copy_renumbered(builder, &graph->nodes[i], now);
    return control_result(graph, operand_renumbered(arena, graph->outputs, now));
}

static bool inline_if_decided(Rewriter *rewriter, const Node *node, Value *replacement)
{
    enum { ARG_THEN = 1, ARG_OTHERWISE, ARG_OPERANDS };
    const Propagation *propagation = rewriter->rewrite->data;
    bool may_hold = values_of(propagation, node->args[ARG_THEN].graph),
         may_fail = values_of(propagation, node->args[ARG_OTHERWISE].graph);

    if (may_hold == may_fail)
        return false;

    const Graph *side = rewriter_operand(rewriter, node->args[may_hold ? ARG_THEN : ARG_OTHERWISE]).graph;

    *replacement = inline_graph(&rewriter->builder, side, rewriter_operand(rewriter, node->args[ARG_OPERANDS]));
    return true;
}

/* An item of the list that an inlined side gives. */
static bool pick_from_list(Rewriter *rewriter, const Node *node, Value *replacement)
{
    Value list = builder_behind_names(&rewriter->builder, rewriter_operand(rewriter, node->args[0]));

    if (!value_is_list(list) || node->args[1].kind != VALUE_NUMBER)
        return false;
    *replacement = value_item(list, (int)floor_mod(expr_small(node->args[1].number), list.n));
    return true;
}

bool inline_decided_branches(Program *program, GError **error)
{
    static const RewriteRule rules[] = {{"higher_order::cond", inline_if_decided},
                                        {"python::getitem", pick_from_list}};
    int n_matches = graph_has_subgraphs(program->graph)
                        ? rewrite_with_values(program, rules, G_N_ELEMENTS(rules), error)
                        : 0;

    return n_matches == 0 || (n_matches > 0 && remove_unused_nodes(program, error));
}

/* Unused nodes */

static bool has_no_effect(const void *propagation, const Node *node)
{
    const Operator *op = node->op;

    return op && op->form != FORM_HIGHER_ORDER && op->schema.n_results > 0 && !op->written_params &&
           !node_draws(node) && !node_has(node, EFFECT_ASSERTS | EFFECT_COMMUNICATES | EFFECT_OTHER) &&
           !node_updates_statistics(node);
}

bool remove_unused_nodes(Program *program, GError **error)
{
    g_autoptr(Propagation) propagation = propagate_or_fail(program, error);

    if (propagation)
        remove_dead_nodes(
            program,
            &(GraphFacts){.values_of = values_of, .is_disposable = has_no_effect, .data = propagation});
    return propagation;
}

/* Conversions */

/* The tensor that is converted is the last among the arguments. */
static bool drop_if_idle(Rewriter *rewriter, const Node *node, Value *replacement)
{
    const Value *values = rewriter->local;
    Value operand = node->args[31 - __builtin_clz(node->op->tensor_params)];

    if (!node->is_edited || operand.kind != VALUE_REF)
        return false;

    const Tensor *before = values[operand.n].tensor, *after = values[node - rewriter->graph->nodes].tensor;

    *replacement = rewriter_operand(rewriter, operand);
    return before->dtype == after->dtype && before->layout == after->layout && before->offset == after->offset;
}

bool remove_idle_conversions(Program *program, GError **error)
{
    static const RewriteRule rules[] = {
        {"aten::to", drop_if_idle}, {"aten::contiguous", drop_if_idle}, {"aten::copy", drop_if_idle}};

    return rewrite_with_values(program, rules, G_N_ELEMENTS(rules), error) >= 0;
}
