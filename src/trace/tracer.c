#include "trace/tracer.h"

#include "expr/print.h"
#include "expr/symbol.h"
#include "ops/bind.h"
#include "syntax/python.h"
#include "syntax/spelling.h"
#include "tensor/contents.h"
#include "trace/bodies.h"

/* Of what the tracer had before, only `lasting` stays. */
static void start(Tracer *tracer, Context *cx, Tracer lasting)
{
    Program *program = lasting.program;

    *tracer = (Tracer){
        .program = program,
        .builder = {.program = program},
        .propagation = {.program = program, .cx = cx, .top = &tracer->frame, .current = &tracer->frame},
        .frame = {.graph = &tracer->graph},
        .records = lasting.records,
        .arithmetic = {cx, &tracer->builder},
        .n_named = g_hash_table_new(g_str_hash, g_str_equal),
        .bodies = lasting.bodies,
        .input_places = lasting.input_places,
        .n_graphs = lasting.n_graphs};
    program->graph = &tracer->graph;
}

static void stop(Tracer *tracer)
{
    g_clear_pointer(&tracer->propagation.trusted, g_ptr_array_unref);
    g_hash_table_unref(tracer->n_named);
}

Tracer *tracer_new(Context *cx, bool records)
{
    Tracer *tracer = g_new(Tracer, 1);

    start(tracer, cx,
          (Tracer){.program = program_new("trace"),
                   .records = records,
                   .bodies = g_ptr_array_new(),
                   .input_places = g_hash_table_new(g_str_hash, g_str_equal)});
    return tracer;
}

void tracer_start_again(Tracer *tracer, Context *cx)
{
    stop(tracer);
    g_array_set_size(tracer->program->symbols, 0);
    tracer->program->n_built = 0;
    start(tracer, cx, *tracer);
}

void tracer_free(Tracer *tracer)
{
    stop(tracer);
    g_clear_pointer(&tracer->program, program_free);
    g_ptr_array_unref(tracer->bodies);
    g_hash_table_unref(tracer->input_places);
    g_free(tracer);
}

static void *with_room(Context *cx, void *items, size_t size, int *capacity, int needed)
{
    int old = *capacity;

    if (needed <= old)
        return items;
    *capacity = 2 * needed + 16;

    void *grown = arena_alloc(&cx->arena, size * (size_t)*capacity);

    return old ? memcpy(grown, items, size * (size_t)old) : grown;
}

Expr tracer_symbol(Tracer *tracer, SymbolDecl symbol)
{
    Propagation *propagation = &tracer->propagation;
    Context *cx = propagation->cx;

    if (!python_names_size(symbol.name) || g_hash_table_contains(cx->names, symbol.name))
        context_fail(cx, ERROR_INPUT, "\"%s\" is taken, or cannot be the name of a size", symbol.name);
    if (symbol.range.min > symbol.range.max ||
        (symbol.has_hint && (symbol.hint < symbol.range.min || symbol.hint > symbol.range.max)))
        context_fail(cx, ERROR_INPUT, "the range of %s is empty or lacks its example", symbol.name);

    int index = program_declare_symbol(tracer->program, symbol.name, symbol.type);

    symbol.name = program_symbol(tracer->program, index)->name;
    *program_symbol(tracer->program, index) = symbol;
    symbol.name = arena_strdup(&cx->arena, symbol.name);
    propagation->symbols = with_room(cx, propagation->symbols, sizeof(Expr), &tracer->n_symbols, index + 1);
    return propagation->symbols[index] = declare_symbol(cx, &(Options){0}, &symbol);
}

Value tracer_take_inputs_of(Tracer *tracer, const Program *other)
{
    Program *program = tracer->program;
    Context *cx = tracer->propagation.cx;
    const Graph *graph = other->graph;
    Value *inputs = arena_new(&program->arena, Value, graph->n_inputs);

    cx->default_dtype = program->default_dtype = other->default_dtype;
    cx->sizes_are_apart = program->sizes_are_apart = other->sizes_are_apart;
    operator_register_all(program->operators, other->operators);
    for (guint i = 0; i < other->symbols->len; i++)
        tracer_symbol(tracer, *program_symbol(other, i));
    for (int i = 0; i < graph->n_inputs; i++) {
        inputs[i] = builder_copy(&tracer->builder, &graph->nodes[graph->inputs[i]], NULL);
        tracer_advance(tracer, NONE);
    }
    return list_value(inputs, graph->n_inputs);
}

/* An operator may have read a tensor as a number. No node has that number, but the tensor may still hold it. */
static void offer_numbers_read(Tracer *tracer)
{
    Context *cx = tracer->propagation.cx;
    const Operator *item = operator_find(tracer->program->operators, "aten::item", "");

    for (int i = 0; i < tracer->frame.n_done; i++) {
        Value value = tracer->frame.values[i];
        const Tensor *t = value.kind == VALUE_TENSOR ? tensor_current(cx, value.tensor) : NULL;
        Expr held = t && numel_of(t) == INT(1) ? tensor_peek(cx, t) : NULL;

        if (held && expr_is(held, EXPR_SYMBOL) && !arithmetic_has_at_hand(&tracer->arithmetic, held))
            arithmetic_offer(&tracer->arithmetic,
                             builder_call(&tracer->builder, item, ARGUMENTS({NULL, ref_operand(i)})),
                             number_value(held));
    }
}

Value tracer_number_if_any(Tracer *tracer, Expr number)
{
    Value operand = tracer->records ? arithmetic_operand(&tracer->arithmetic, number) : number_value(number);

    if (operand.kind != VALUE_NONE || !expr_has(number, HAS_DATA))
        return operand;
    offer_numbers_read(tracer);
    return arithmetic_operand(&tracer->arithmetic, number);
}

Value tracer_number(Tracer *tracer, Expr number)
{
    Value operand = tracer_number_if_any(tracer, number);

    if (operand.kind == VALUE_NONE)
        context_fail(tracer->propagation.cx, ERROR_UNSUPPORTED,
                     "%E does not follow from any value that the graph has", number);
    return operand;
}

void tracer_begin(Tracer *tracer)
{
    if (!tracer->records)
        tracer->frame.n_done = 0;
    else if (tracer->builder.n_nodes > tracer->frame.n_done)
        arithmetic_forget_from(&tracer->arithmetic, tracer->frame.n_done);
    tracer->builder.n_nodes = tracer->frame.n_done;
}

static Value step_input(Tracer *tracer, const Node *node)
{
    Value *earlier = NULL;

    if (node->input->shares_with >= 0) {
        earlier = arena_new0(&tracer->propagation.cx->arena, Value, tracer->frame.n_done);
        for (int i = 0, n_inputs = 0; i < tracer->frame.n_done; i++)
            if (node_is_program_input(&tracer->builder.nodes[i]))
                earlier[n_inputs++] = tracer->frame.values[i];
    }
    return make_input(&tracer->propagation, &(Options){0}, node, earlier);
}

/* An input that is not dense has strides that follow from no size. */
static void offer_strides(Tracer *tracer, Value operand, const Tensor *t)
{
    const Operator *stride = operator_find(tracer->program->operators, "aten::sym_stride", "int");

    for (int d = 0; d < t->rank; d++)
        if (expr_is(t->strides[d], EXPR_SYMBOL) && !arithmetic_has_at_hand(&tracer->arithmetic, t->strides[d]))
            builder_call(&tracer->builder, stride, ARGUMENTS({NULL, operand}, {NULL, integer_operand(d)}));
}

static Value step(Tracer *tracer, const Node *node)
{
    Value args[MAX_PARAMS];

    if (!node->op)
        return step_input(tracer, node);
    node_bind(&tracer->propagation, node, args);
    return node_apply(&tracer->propagation, node, args);
}

void tracer_offer(Tracer *tracer, int node)
{
    Value value = tracer->frame.values[node];

    arithmetic_offer(&tracer->arithmetic, ref_operand(node), value);
    if (!tracer->builder.nodes[node].op && value.kind == VALUE_TENSOR)
        offer_strides(tracer, ref_operand(node), value.tensor);
}

void tracer_accept(Tracer *tracer, Value value)
{
    Frame *frame = &tracer->frame;

    frame->values =
        with_room(tracer->propagation.cx, frame->values, sizeof(Value), &tracer->n_values, frame->n_done + 1);
    frame->values[frame->n_done++] = value;
    if (tracer->records)
        tracer_offer(tracer, frame->n_done - 1);
}

Value tracer_advance(Tracer *tracer, Value operand)
{
    Context *cx = tracer->propagation.cx;
    const Builder *builder = &tracer->builder;
    const void *subject = cx->subject;

    while (tracer->frame.n_done < builder->n_nodes) {
        tracer->graph.nodes = builder->nodes;
        tracer->graph.n_nodes = builder->n_nodes;
        tracer_accept(tracer, step(tracer, &builder->nodes[tracer->frame.n_done]));
    }
    cx->subject = subject;
    return operand_resolve(cx, operand, tracer->frame.values);
}

static void forget_if_written(Value operand, const Param *param, void *data)
{
    Tracer *tracer = data;
    Value value = operand.kind == VALUE_REF ? tracer->frame.values[operand.n] : NONE;

    if (param->is_written && value.kind == VALUE_TENSOR)
        contents_forget(tracer->propagation.cx, value.tensor);
}

void tracer_forget_writes(Tracer *tracer, int first)
{
    for (int i = first; i < tracer->frame.n_done; i++)
        node_visit_operands(&tracer->builder.nodes[i], forget_if_written, tracer);
}

void tracer_retract(Tracer *tracer, int first)
{
    tracer_forget_writes(tracer, first);
    tracer->frame.n_done = first;
    tracer_begin(tracer);
}

bool tracer_reserves_name(const char *name)
{
    static const char *const taken[] = {"abs",     "all", "any",   "bool", "complex", "f32", "float",
                                        "getattr", "int", "len",   "max",  "min",     "pow", "range",
                                        "round",   "set", "slice", "sum",  NULL};

    return g_strv_contains(taken, name);
}

void tracer_name(Tracer *tracer, Value operand)
{
    Node *node = operand.kind == VALUE_REF && tracer->records ? &tracer->builder.nodes[operand.n] : NULL;

    if (!node || node->name || !node->op)
        return;

    const char *stem = node->op->stem;
    int earlier = GPOINTER_TO_INT(g_hash_table_lookup(tracer->n_named, stem));

    earlier += earlier == 0 && tracer_reserves_name(stem);
    g_hash_table_insert(tracer->n_named, (char *)stem, GINT_TO_POINTER(earlier + 1));
    builder_name(&tracer->builder, operand,
                 earlier ? arena_printf(&tracer->program->arena, "%s_%d", stem, earlier) : stem);
}

Value tracer_unpack(Tracer *tracer, Value operand, Value value)
{
    tracer_name(tracer, operand);
    if (value.kind != VALUE_LIST || !tracer->records)
        return operand;

    Value *items = arena_new0(&tracer->program->arena, Value, value.n);

    for (int i = 0; i < value.n; i++) {
        ValueKind kind = value.items[i].kind;

        if (kind == VALUE_TENSOR || kind == VALUE_LIST || kind == VALUE_NUMBER || kind == VALUE_COMPLEX)
            items[i] = tracer_unpack(
                tracer, spell_subscript(&tracer->builder, operand, integer_operand(i), false), value.items[i]);
    }
    return list_value(items, value.n);
}

void tracer_observe(Tracer *tracer, Expr symbol, Expr constant)
{
    Value example = tracer_number(tracer, constant), at = tracer_number(tracer, symbol);

    symbol_observe(tracer->propagation.cx, symbol->symbol, constant);
    tracer_advance(tracer, NONE);
    if (at.kind == VALUE_REF)
        tracer->builder.nodes[at.n].example = arena_copy(&tracer->program->arena, &example, sizeof example);
}

static void add_condition(Tracer *tracer, ConditionKind kind, Expr statement)
{
    Context *cx = tracer->propagation.cx;

    cx->assumed = EXPR_TRUE;
    /* The assert is built first, while its operands are still open questions. */
    if (tracer->records) {
        char *text = expr_to_string(statement), *kept = arena_strdup(&cx->arena, text);

        g_free(text);
        arithmetic_assert(&tracer->arithmetic, tracer_number(tracer, statement), kind, kept);
        tracer_advance(tracer, NONE);
    }
    if (!condition_add(cx, kind, statement))
        context_fail(cx, ERROR_SHAPE, "it is required that %E, which cannot hold", statement);
}

bool tracer_guard(Tracer *tracer, Expr question)
{
    Expr open = refine(tracer->propagation.cx, question);
    bool answer = holds_at_probes(open);

    if (expr_is_node(open))
        add_condition(tracer, CONDITION_ASSUMED, answer ? open : expr_not(tracer->propagation.cx, open));
    return answer;
}

void tracer_state(Tracer *tracer, ConditionKind kind, Expr statement)
{
    Expr open = refine(tracer->propagation.cx, statement);

    if (open != EXPR_TRUE)
        add_condition(tracer, kind, open);
}

Program *tracer_finish(Tracer *tracer, Value outputs)
{
    tracer->program->graph = builder_finish(&tracer->builder, "GraphModule", outputs);
    if (tracer->bodies->len > 0)
        bodies_sweep(tracer->program);
    return g_steal_pointer(&tracer->program);
}
