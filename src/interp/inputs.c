/* From a program's declared inputs to symbols and fake tensors. */
#include "expr/symbol.h"
#include "graph/alike.h"
#include "interp/interp.h"
#include "ops/bind.h"
#include "ops/checks.h"
#include "tensor/contents.h"

static const Dim *find_dim(const Options *options, const char *name)
{
    for (int i = options->n_dims - 1; i >= 0; i--)
        if (strcmp(options->dims[i].name, name) == 0)
            return &options->dims[i];
    return NULL;
}

Expr declare_symbol(Context *cx, const Options *options, const SymbolDecl *symbol)
{
    const Dim *dim = find_dim(options, symbol->name);

    if (!dim)
        return symbol_new_input(cx, symbol->name, symbol->type, symbol->range,
                                symbol->has_hint ? number_int(symbol->hint) : (Number){0});
    /* The formulas leave size 0 aside, but a given size needs no formula. */
    if (dim->value < (symbol->range.min == 1 ? 0 : symbol->range.min))
        refuse(cx, "%s is %E, but must be at least %E", dim->name, expr_int(cx, dim->value),
               expr_int(cx, symbol->range.min));
    if (dim->value > symbol->range.max)
        refuse(cx, "%s is %E, but must be at most %E", dim->name, expr_int(cx, dim->value),
               expr_int(cx, symbol->range.max));
    g_hash_table_add(cx->names, (char *)symbol->name);
    return expr_convert(cx, expr_int(cx, dim->value), symbol->type);
}

/* A symbol such as x_size0 for a constant, which becomes its example. */
static Expr make_dynamic(Context *cx, const Options *options, const char *input, const char *kind, int dim,
                         Expr constant)
{
    if (!expr_is_small(constant) || expr_small(constant) <= 0)
        return constant;
    const char *name = arena_printf(&cx->arena, "%s_%s%d", input, kind, dim);
    while (g_hash_table_contains(cx->names, name))
        name = arena_printf(&cx->arena, "%s_", name);
    return declare_symbol(cx, options,
                          &(SymbolDecl){.name = name,
                                        .type = TYPE_INT,
                                        .range = {1, G_MAXINT64},
                                        .has_hint = true,
                                        .hint = expr_small(constant)});
}

/* The order of all dimensions of a dense concrete layout, innermost first. One of length 1 goes inside a longer
 * one of the same stride. */
static bool dense_order(Context *cx, const Layout *layout, int *order)
{
    if (!layout->concrete || !layout_is_dense(cx, layout))
        return false;
    for (int n = 0, d = layout->rank - 1; d >= 0; d--) {
        int i = n++;
        for (; i > 0 && !layout->row_major; i--) {
            int other = order[i - 1];
            if (layout->strides[other] == layout->strides[d]
                    ? layout->sizes[d] != INT(1) || layout->sizes[other] == INT(1)
                    : expr_small(layout->strides[other]) < expr_small(layout->strides[d]))
                break;
            order[i] = other;
        }
        order[i] = d;
    }
    return true;
}

static const Layout *dynamic_layout(Context *cx, const Options *options, const char *name, const Layout *layout)
{
    Expr sizes[MAX_RANK], strides[MAX_RANK];
    int order[MAX_RANK];

    for (int d = 0; d < layout->rank; d++)
        sizes[d] = make_dynamic(cx, options, name, "size", d, layout->sizes[d]);
    if (layout->row_major)
        return layout_contiguous(cx, (Ints){sizes, layout->rank});
    if (dense_order(cx, layout, order))
        return layout_ordered(cx, (Ints){sizes, layout->rank}, order);
    for (int d = 0; d < layout->rank; d++)
        strides[d] = make_dynamic(cx, options, name, "stride", d, layout->strides[d]);
    return layout_new(cx, (Ints){sizes, layout->rank}, strides);
}

static Ints evaluate_all(Context *cx, const Formula *formulas, int n, const Expr *symbols, Expr *values)
{
    for (int d = 0; d < n; d++) {
        if (formulas[d].kind == FORMULA_CONSTANT && formulas[d].value >= 0) {
            values[d] = expr_int(cx, formulas[d].value);
            continue;
        }
        values[d] = expr_convert(cx, formula_evaluate(cx, &formulas[d], symbols), TYPE_INT);
        require_at_least(cx, values[d], INT(0), "a size or stride");
    }
    return (Ints){values, n};
}

const Tensor *give_declared_elements(Context *cx, const Tensor *t, const Input *input)
{
    Expr *elements = arena_new(&cx->arena, Expr, expr_small(numel_of(t)));

    for (gint64 i = 0; i < expr_small(numel_of(t)); i++)
        elements[i] = operand_resolve(cx, input->elements[i], NULL).number;
    return contents_list(cx, t, elements);
}

static Tensor *new_as_declared(Propagation *propagation, const Options *options, const Node *node)
{
    Context *cx = propagation->cx;
    const Input *input = node->input;
    Expr sizes[MAX_RANK], strides[MAX_RANK];
    const Layout *layout = layout_new(
        cx, evaluate_all(cx, input->sizes, input->rank, propagation->symbols, sizes),
        input->strides ? evaluate_all(cx, input->strides, input->rank, propagation->symbols, strides).at
                       : NULL);

    if (options->dynamic && input->role == INPUT_USER)
        layout = dynamic_layout(cx, options, node->name, layout);
    Tensor *t = tensor_new(cx, input->dtype, input->device, layout);
    evaluate_all(cx, &input->offset, 1, propagation->symbols, &t->offset);
    return t;
}

/* `alike` is NULL, or an earlier input with the same layout and offset. */
static inline Value make_tensor(Propagation *propagation, const Options *options, const Node *node,
                                const Value *earlier, const Tensor *alike)
{
    const Input *input = node->input;
    Tensor *t = alike ? tensor_new(propagation->cx, input->dtype, input->device, alike->layout)
                      : new_as_declared(propagation, options, node);

    t->offset = alike ? alike->offset : t->offset;
    t->storage->is_input = true;
    if (input->shares_with >= 0 && earlier[input->shares_with].kind == VALUE_TENSOR)
        t->storage = earlier[input->shares_with].tensor->storage;
    return tensor_value(input->elements ? give_declared_elements(propagation->cx, t, input) : t);
}

enum { MAX_SUGGESTED = 100 };

static void check_dims(Context *cx, const Options *options)
{
    for (int i = 0; i < options->n_dims; i++) {
        if (g_hash_table_contains(cx->names, options->dims[i].name))
            continue;
        const char *known = "";
        for (guint j = 0; j < MIN(cx->symbols->len, MAX_SUGGESTED); j++)
            known = arena_printf(&cx->arena, "%s%s%s", known, j ? ", " : "; the unbound ones are ",
                                 context_symbol(cx, j)->name);
        context_fail(cx, ERROR_INPUT, "the inputs have no symbol %s%s", options->dims[i].name, known);
    }
}

Value make_input(Propagation *propagation, const Options *options, const Node *node, const Value *earlier)
{
    propagation->cx->subject = node;
    if (node->input->kind == INPUT_TENSOR)
        return make_tensor(propagation, options, node, earlier, NULL);
    if (node->input->kind == INPUT_NUMBER)
        return number_value(formula_evaluate(propagation->cx, &node->input->number, propagation->symbols));
    return operand_resolve(propagation->cx, node->input->literal, earlier);
}

/* Inputs mostly come first, so that the index of such a node is its place among them too. */
static const Tensor *earlier_alike(const Graph *graph, const Options *options, const Value *values, int place)
{
    int first = graph->likenesses && !options->dynamic ? graph->likenesses[graph->inputs[place]].first : UNIQUE;

    return first != UNIQUE && first < place && graph->inputs[first] == first ? values[first].tensor : NULL;
}

const Value *make_inputs(Propagation *propagation, const Options *options)
{
    Context *cx = propagation->cx;
    const Program *program = propagation->program;
    const Graph *graph = program->graph;
    Expr *symbols = arena_new(&cx->arena, Expr, program->symbols->len);
    Value *values = arena_new(&cx->arena, Value, graph->n_inputs);

    for (guint i = 0; i < program->symbols->len; i++)
        symbols[i] = program_symbol(program, i)->is_recorded
                         ? NULL
                         : declare_symbol(cx, options, program_symbol(program, i));
    propagation->symbols = symbols;
    for (int i = 0; i < graph->n_inputs; i++) {
        const Node *node = &graph->nodes[graph->inputs[i]];
        const Tensor *alike = earlier_alike(graph, options, values, i);

        cx->subject = node;
        values[i] = alike ? make_tensor(propagation, options, node, values, alike)
                          : make_input(propagation, options, node, values);
    }
    cx->subject = NULL;
    check_dims(cx, options);
    return values;
}
