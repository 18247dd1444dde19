#include "graph/rewrite.h"

static bool matches(const Node *node, const char *pattern)
{
    if (!node->op)
        return strcmp(pattern, EVERY_INPUT) == 0;
    return strcmp(pattern, EVERY_CALL) == 0 || strcmp(pattern, node->op->schema.name) == 0;
}

static const Graph *rewrite_graph(Program *program, Rewrite *rewrite, const Graph *graph);

Value rewriter_operand(Rewriter *rewriter, Value operand)
{
    Program *program = rewriter->builder.program;

    if (operand.kind == VALUE_REF)
        return rewriter->now[operand.n];
    if (operand.kind == VALUE_GRAPH)
        operand.graph = rewrite_graph(program, rewriter->rewrite, operand.graph);
    if (!value_has_items(operand))
        return operand;

    Value *items = arena_new(&program->arena, Value, operand.n);

    for (int i = 0; i < operand.n; i++)
        items[i] = rewriter_operand(rewriter, operand.items[i]);
    operand.items = items;
    return operand;
}

/* A replacement takes over the name, so that the program's values keep theirs. */
static Value rewrite_node(Rewriter *rewriter, const Node *node)
{
    Rewrite *rewrite = rewriter->rewrite;
    Value args[MAX_PARAMS];

    for (const RewriteRule *rule = rewrite->rules; rule < rewrite->rules + rewrite->n_rules; rule++) {
        Value replacement = NONE;

        if (!matches(node, rule->pattern) || !rule->replace(rewriter, node, &replacement))
            continue;
        rewrite->n_matches++;

        bool named = replacement.kind == VALUE_REF && rewriter->builder.nodes[replacement.n].name == node->name;

        return replacement.kind == VALUE_NONE || node->is_temporary || named
                   ? replacement
                   : builder_name(&rewriter->builder, replacement, node->name);
    }
    for (int i = 0; node->op && i < node->op->schema.n_params; i++)
        args[i] = rewriter_operand(rewriter, node->args[i]);
    return builder_copy(&rewriter->builder, node, args);
}

static const Graph *rewrite_graph(Program *program, Rewrite *rewrite, const Graph *graph)
{
    Rewriter rewriter = {.rewrite = rewrite,
                         .graph = graph,
                         .builder = {.program = program},
                         .now = arena_new(&program->arena, Value, graph->n_nodes)};

    if (rewrite->enter && !rewrite->enter(&rewriter))
        return graph;
    for (int i = 0; i < graph->n_nodes; i++) {
        const Node *node = &graph->nodes[i];

        rewriter.builder.location = node->location;
        if (rewrite->before)
            rewrite->before(&rewriter, node);
        rewriter.now[i] = rewrite_node(&rewriter, node);
        if (rewrite->after)
            rewrite->after(&rewriter, node, rewriter.now[i]);
    }

    Value outputs = rewriter_operand(&rewriter, graph->outputs);

    return builder_finish(&rewriter.builder, graph->name, graph->returns_bare ? outputs.items[0] : outputs);
}

int rewrite_program(Program *program, Rewrite *rewrite)
{
    rewrite->n_matches = 0;
    program->graph = rewrite_graph(program, rewrite, program->graph);
    return rewrite->n_matches;
}

Draft *draft_new(const Program *base)
{
    Draft *draft = g_memdup2(base, sizeof *base);

    draft->arena = (Arena){0};
    draft->symbols = g_array_copy(base->symbols);
    draft->modules = g_array_copy(base->modules);
    return draft;
}

void draft_free(Draft *draft)
{
    g_array_unref(draft->symbols);
    g_array_unref(draft->modules);
    arena_clear(&draft->arena);
    g_free(draft);
}
