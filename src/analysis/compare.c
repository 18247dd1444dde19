/* Records are compared after propagation has ended, because PyTorch rewrites earlier records with what later
 * assertions tell it. */
#include "analysis/check.h"
#include "expr/facts.h"
#include "expr/print.h"
#include "ops/cuda.h"

/* What is known of one node, over all the frames of its graph. */
typedef struct {
    Agreement agreement;
    bool strides_differ;
    const char *message; /* in the context's arena; NULL if there is nothing to say */
} Outcome;

typedef struct {
    Check *check;
    Context *cx;
    Judge judge;
    GHashTable *premises; /* Frame -> what the enclosing branches take for granted */
    GHashTable *bindings; /* Frame -> what the program's symbols stand for in it */
    GHashTable *outcomes; /* Node -> Outcome */
    GHashTable *graphs;   /* those that have been counted */
    GString *scratch;

    /* The comparison at hand. */
    const Frame *frame;
    const Node *node;
    Expr *symbols, premise;
    const Input *record;
    Value value;
    Outcome outcome;
} Comparison;

/* A backward graph is no part of the call, but it has records too. */
static Value watch(Propagation *propagation, const Node *node)
{
    Value args[MAX_PARAMS];

    g_hash_table_insert(propagation->step_data, propagation->current, propagation->cx->premise);

    Value result = records_trust_foreign(propagation, node, args);

    if (node_is(node, INTRINSIC_AUTOGRAD_FUNCTION))
        autograd_function_try_backward(propagation, args);
    return result;
}

/* Recorded symbols */

/* What `rest` is if the formula, which is one operation on it and the constant, has that value. */
static Expr solve_step(Context *cx, const Formula *formula, const Formula *rest, Expr constant, Expr value)
{
    if (formula->op == ELEMENT_MUL)
        return expr_floordiv(cx, value, constant);
    if (formula->op == ELEMENT_ADD)
        return expr_sub(cx, value, constant);
    return rest == formula->a ? expr_add(cx, value, constant) : expr_sub(cx, constant, value);
}

/* With `solving`, a symbol is also found from the likes of 2*u0 + 1, and from Eq(u0, 1) for a truth value. */
static void bind_formula(Comparison *c, const Formula *formula, Expr value, bool solving)
{
    Context *cx = c->cx;
    const Formula *rest;
    gint64 constant;

    if (formula->kind == FORMULA_SYMBOL && !c->symbols[formula->value])
        c->symbols[formula->value] = value;
    if (!solving || formula->kind != FORMULA_APPLY)
        return;
    if (formula->op == ELEMENT_EQ && formula->b->kind == FORMULA_CONSTANT && formula->b->value == 1 &&
        expr_type(value) == TYPE_BOOL)
        bind_formula(c, formula->a, expr_convert(cx, value, TYPE_INT), false);
    if (expr_type(value) != TYPE_INT || !formula_is_linear_step(formula, &constant, &rest))
        return;
    bind_formula(c, rest, solve_step(cx, formula, rest, INT(constant), value), true);
}

static void bind_frame(Comparison *c, bool solving)
{
    for (int i = 0; i < c->frame->n_done; i++) {
        const Input *record = c->frame->graph->nodes[i].record;
        Value value = c->frame->values[i];

        if (record && record->kind == INPUT_NUMBER && value.kind == VALUE_NUMBER)
            bind_formula(c, &record->number, value.number, solving);
        if (!record || record->kind != INPUT_TENSOR || value.kind != VALUE_TENSOR ||
            record->rank != value.tensor->rank)
            continue;
        for (int d = 0; d < record->rank; d++)
            bind_formula(c, &record->sizes[d], value.tensor->sizes[d], solving);
        for (int d = 0; solving && record->strides && d < record->rank; d++)
            bind_formula(c, &record->strides[d], value.tensor->strides[d], false);
    }
}

/* Each frame defines its symbols anew, since each round of a loop has other values for them. */
static void bind_symbols(void *data)
{
    Comparison *c = data;
    const Expr *outer = g_hash_table_lookup(c->bindings, c->frame->caller);

    bind_frame(c, false);
    for (guint i = 0; outer && i < c->check->program->symbols->len; i++)
        c->symbols[i] = c->symbols[i] ? c->symbols[i] : outer[i];
    bind_frame(c, true);
}

/* One value */

static void conclude(Comparison *c, Agreement agreement, const char *message)
{
    if (agreement > c->outcome.agreement)
        c->outcome = (Outcome){.agreement = agreement, .strides_differ = false, .message = message};
}

static const char *contrast(Comparison *c, const char *what, const char *recorded, const char *inferred)
{
    return arena_printf(&c->cx->arena, "%s is recorded as %s, but is inferred as %s", what, recorded, inferred);
}

static const char *printed(Comparison *c, Expr e)
{
    expr_print(g_string_truncate(c->scratch, 0), expr_current(c->cx, e));
    text_abridge(c->scratch, 0, MAX_QUOTED_BYTES);
    return arena_strdup(&c->cx->arena, c->scratch->str);
}

/* `dim` is -1 for a value that is a number. */
static void compare_number(Comparison *c, const Formula *formula, Expr inferred, int dim)
{
    Expr recorded = formula_evaluate(c->cx, formula, c->symbols);
    Agreement agreement = judge_agreement(&c->judge, c->premise, recorded, inferred);

    if (agreement == AGREEMENT_NONE)
        conclude(c, agreement,
                 contrast(c, dim < 0 ? "its value" : arena_printf(&c->cx->arena, "size %d", dim),
                          printed(c, recorded), printed(c, inferred)));
    else
        conclude(c, agreement,
                 agreement == AGREEMENT_UNKNOWN ? "no sample sizes were found that the conditions admit"
                                                : NULL);
}

/* FakeTensor records all results of a GPU's kernel on the GPU, also the random state that attention keeps on
 * the CPU. */
static bool is_left_on_cpu(const Comparison *c)
{
    const Node *node = c->node;

    if (node_is(node, INTRINSIC_GETITEM) && node->args[0].kind == VALUE_REF)
        node = &c->frame->graph->nodes[node->args[0].n];
    return node->op && node->op->row && node->op->row->flags & GPU_ONLY && is_on_cpu(c->value.tensor) &&
           c->record->device.type == DEVICE_CUDA;
}

static void compare_sizes(void *data)
{
    Comparison *c = data;
    const Input *record = c->record;
    const Tensor *t = c->value.tensor;
    Arena *arena = &c->cx->arena;

    if (c->value.kind != (record->kind == INPUT_TENSOR ? VALUE_TENSOR : VALUE_NUMBER))
        conclude(c, AGREEMENT_NONE,
                 contrast(c, "it", record->kind == INPUT_TENSOR ? "a tensor" : "a number",
                          value_describe(c->value)));
    else if (record->kind == INPUT_NUMBER)
        compare_number(c, &record->number, c->value.number, -1);
    else if (record->dtype != t->dtype)
        conclude(c, AGREEMENT_NONE, contrast(c, "its dtype", dtype_name(record->dtype), dtype_name(t->dtype)));
    else if (!record->omits_device && !device_equal(record->device, t->device) && !is_left_on_cpu(c))
        conclude(c, AGREEMENT_NONE,
                 contrast(c, "its device", device_name(record->device).text, device_name(t->device).text));
    else if (record->rank != t->rank)
        conclude(c, AGREEMENT_NONE,
                 contrast(c, "its rank", arena_printf(arena, "%d", record->rank),
                          arena_printf(arena, "%d", t->rank)));
    else
        for (int d = 0; d < t->rank; d++)
            compare_number(c, &record->sizes[d], t->sizes[d], d);
}

/* A stride means nothing on a dimension of length 1, or in an empty tensor. */
static void compare_strides(void *data)
{
    Comparison *c = data;
    Context *cx = c->cx;
    const Tensor *t = c->value.tensor;

    for (int d = 0; d < t->rank && !c->outcome.strides_differ; d++) {
        Expr recorded = formula_evaluate(cx, &c->record->strides[d], c->symbols);

        if (recorded == t->strides[d])
            continue;

        Expr matters = expr_and(cx, expr_ge(cx, t->sizes[d], INT(2)), expr_ge(cx, numel_of(t), INT(1)));

        if (judge_agreement(&c->judge, expr_and(cx, c->premise, matters), recorded, t->strides[d]) !=
            AGREEMENT_NONE)
            continue;
        c->outcome.strides_differ = true;
        c->outcome.message = contrast(c, arena_printf(&cx->arena, "stride %d", d), printed(c, recorded),
                                      printed(c, t->strides[d]));
    }
}

static Outcome compare_value(Comparison *c, const Input *record, Value value)
{
    g_autoptr(GError) error = NULL;

    c->record = record;
    c->value = value;
    c->outcome = (Outcome){AGREEMENT_PROVED};
    if (!trap_run(&c->cx->trap, compare_sizes, c, &error))
        conclude(c, AGREEMENT_UNKNOWN, arena_strdup(&c->cx->arena, error->message));
    if (c->outcome.agreement < AGREEMENT_UNKNOWN && record->strides)
        trap_run(&c->cx->trap, compare_strides, c, NULL);
    return c->outcome;
}

static bool is_worse(const Outcome *a, const Outcome *b)
{
    return a->agreement != b->agreement ? a->agreement > b->agreement : a->strides_differ > b->strides_differ;
}

/* Dynamo records a tensor as it is at the end, after t_() or the like. */
static void compare_node(Comparison *c, const Node *node, Value value)
{
    c->node = c->cx->subject = node;

    Outcome outcome = compare_value(c, node->record, value);
    const Outcome *known = g_hash_table_lookup(c->outcomes, node);

    if (value.kind == VALUE_TENSOR && node->record->kind == INPUT_TENSOR && is_left_on_cpu(c))
        cuda_refuse(c->cx, "it is recorded on the GPU, but the kernel leaves it on the CPU");
    while (outcome.message && value.kind == VALUE_TENSOR && value.tensor->successor) {
        value.tensor = value.tensor->successor;

        Outcome later = compare_value(c, node->record, value);

        outcome = is_worse(&outcome, &later) ? later : outcome;
    }
    if (!known || is_worse(&outcome, known))
        g_hash_table_insert(c->outcomes, (Node *)node, arena_copy(&c->cx->arena, &outcome, sizeof outcome));
}

/* Frames and graphs */

static Expr premise_of(const Comparison *c, const Frame *frame)
{
    Expr premise = frame ? g_hash_table_lookup(c->premises, frame) : EXPR_TRUE;

    return premise ? premise : premise_of(c, frame->caller);
}

static void compare_frame(Comparison *c, const Frame *frame)
{
    const Propagation *propagation = c->check->propagation;

    c->frame = frame;
    c->premise = premise_of(c, frame);
    c->symbols =
        arena_copy(&c->cx->arena, propagation->symbols, sizeof(Expr) * propagation->program->symbols->len);
    g_hash_table_insert(c->bindings, (Frame *)frame, c->symbols);
    trap_run(&c->cx->trap, bind_symbols, c, NULL);
    for (int i = 0; i < frame->n_done; i++)
        if (frame->graph->nodes[i].record)
            compare_node(c, &frame->graph->nodes[i], frame->values[i]);
}

static void count_node(Comparison *c, const Node *node)
{
    const Outcome *known = g_hash_table_lookup(c->outcomes, node);
    Outcome outcome = known ? *known
                            : (Outcome){.agreement = AGREEMENT_UNKNOWN,
                                        .strides_differ = false,
                                        .message = "it is never reached at these sizes"};

    if (!node->record)
        outcome.message = arena_printf(&c->cx->arena, "no formula can hold its record, %s", node->record_text);
    c->check->records[outcome.agreement]++;
    if (!outcome.message)
        return;

    Finding finding = {.kind = outcome.agreement == AGREEMENT_NONE ? FINDING_DIFFERS : FINDING_UNCOMPARED,
                       .node = node,
                       .message = g_strdup(outcome.message)};

    if (outcome.strides_differ)
        finding.kind = FINDING_STRIDES;

    g_array_append_val(c->check->findings, finding);
}

/* Whether the node's value is a foreign operator's result or an item of that, and so was made from its record.
 */
static bool is_trusted(const Graph *graph, const Node *node)
{
    while (node_is(node, INTRINSIC_GETITEM) && node->args[0].kind == VALUE_REF) {
        node = &graph->nodes[node->args[0].n];
        if (node->record)
            return false;
    }
    return node->op && node->op->is_foreign;
}

static void count_graph(Value operand, const Param *param, void *data)
{
    Comparison *c = data;

    if (operand.kind != VALUE_GRAPH || !g_hash_table_add(c->graphs, (Graph *)operand.graph))
        return;
    for (const Node *node = operand.graph->nodes; node < operand.graph->nodes + operand.graph->n_nodes;
         node++) {
        if (node->record_text && !(node->record && is_trusted(operand.graph, node)))
            count_node(c, node);
        node_visit_operands(node, count_graph, c);
    }
}

/* A node that is propagated again, as in a loop, is named once. */
static void add_lapses(Check *check)
{
    g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);
    guint end = check->findings->len;

    for (const Lapse *lapse = check->propagation->cx->lapses; lapse; lapse = lapse->older)
        if (g_hash_table_add(named, (void *)lapse->subject))
            g_array_insert_vals(check->findings, end,
                                &(Finding){FINDING_TOLERATED, lapse->subject, g_strdup(lapse->message)}, 1);
}

void compare_records(Check *check, const Options *options)
{
    Propagation *propagation = check->propagation = propagation_new(check->program);
    g_autoptr(GHashTable) premises = g_hash_table_new(NULL, NULL), bindings = g_hash_table_new(NULL, NULL),
                          outcomes = g_hash_table_new(NULL, NULL), graphs = g_hash_table_new(NULL, NULL);
    g_autoptr(GString) scratch = g_string_new(NULL);
    g_autoptr(GPtrArray) frames = g_ptr_array_new();
    Comparison c = {.check = check,
                    .cx = propagation->cx,
                    .judge = {propagation->cx},
                    .premises = premises,
                    .bindings = bindings,
                    .outcomes = outcomes,
                    .graphs = graphs,
                    .scratch = scratch};

    propagation->cx->notes_lapses = true;
    propagation->step = watch;
    propagation->step_data = premises;
    propagation_run(propagation, options);
    propagation->step = NULL;
    if (propagation->error)
        return;
    records_unbind(propagation);
    for (Frame *frame = propagation->frames; frame; frame = frame->older)
        g_ptr_array_add(frames, frame);
    for (guint i = frames->len; i > 0; i--)
        compare_frame(&c, g_ptr_array_index(frames, i - 1));
    count_graph((Value){VALUE_GRAPH, .graph = check->program->graph}, NULL, &c);
    add_lapses(check);
}
