#include "transform/specialize.h"

#include "graph/rewrite.h"

typedef struct {
    Arena *arena;
    gint64 symbol, value;
} Binding;

/* A copy of `n` formulas with the value for the symbol. NULL gives NULL. */
static const Formula *bound(const Binding *binding, const Formula *formulas, int n)
{
    Formula *copies = formulas ? arena_new(binding->arena, Formula, n) : NULL;

    for (int i = 0; formulas && i < n; i++) {
        Formula *copy = &copies[i];

        *copy = formulas[i];
        if (copy->kind == FORMULA_SYMBOL && copy->value == binding->symbol)
            *copy = (Formula){FORMULA_CONSTANT, .value = binding->value};
        copy->a = bound(binding, copy->a, 1);
        copy->b = bound(binding, copy->b, 1);
        copy->c = bound(binding, copy->c, 1);
    }
    return copies;
}

static bool bind_input(Rewriter *rewriter, const Node *node, Value *replacement)
{
    const Binding *binding = rewriter->rewrite->data;
    Input *input = arena_copy(binding->arena, node->input, sizeof *input);
    Node changed = *node;

    input->sizes = bound(binding, input->sizes, input->rank);
    input->strides = bound(binding, input->strides, input->rank);
    input->offset = *bound(binding, &input->offset, 1);
    input->number = *bound(binding, &input->number, 1);
    changed.input = input;
    *replacement = builder_copy(&rewriter->builder, &changed, NULL);
    return true;
}

void program_specialize(Program *program, int symbol, Range range, gint64 example)
{
    static const RewriteRule rule = {EVERY_INPUT, bind_input};
    SymbolDecl *declared = program_symbol(program, symbol);
    Binding binding = {.arena = &program->arena, .symbol = symbol, .value = example};

    declared->range = range;
    declared->has_hint = true;
    declared->hint = example;
    if (range.min == range.max)
        rewrite_program(program, &(Rewrite){.rules = &rule, .n_rules = 1, .data = &binding});
}
