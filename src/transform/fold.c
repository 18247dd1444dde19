/* A formula only holds under the conditions that were recorded before it. So each required or assumed condition
 * is asserted, at the top if it can be computed there and else just before the node that it belongs to. A
 * required one that cannot be is left to its kernel. After an assumed one that cannot be, nothing is folded. */
#include "transform/fold.h"

#include "expr/print.h"
#include "expr/symbol.h"
#include "graph/arithmetic.h"
#include "graph/partial.h"
#include "graph/rewrite.h"
#include "interp/survey.h"

/* Asserts change what later rules can prove, so a round may leave work for another. */
enum { MAX_ROUNDS = 8 };

typedef struct {
    Expr statement;
    ConditionKind kind;
    const Node *owner; /* the node of the top graph that it arose in */
    bool is_asserted;
} Pending;

typedef struct {
    Program *program;
    FoldTarget target;
    const Range *checked;
    Survey survey;
    FoldReport *report;
    Pending *pending; /* in the order of their owners */
    int n_pending, n_passed;
    bool started, stopped;
    int n_asserted;
} Folding;

/* For one graph. */
typedef struct {
    const Frame *frame;
    Arithmetic arithmetic;
} Local;

static Arithmetic *arithmetic_of(Rewriter *rewriter)
{
    return &((Local *)rewriter->local)->arithmetic;
}

static Value value_of(Rewriter *rewriter, const Node *node)
{
    return ((Local *)rewriter->local)->frame->values[node - rewriter->graph->nodes];
}

/* None if Python cannot compute the formula here, or may raise where the kernels did not. */
static Value compute_number(Rewriter *rewriter, Expr e)
{
    Arithmetic *arithmetic = arithmetic_of(rewriter);

    return arithmetic_may_raise(arithmetic, e) ? NONE : arithmetic_operand(arithmetic, e);
}

/* Conditions */

static const Node *owner_of(const Propagation *propagation, const Node *subject)
{
    for (const Frame *frame = propagation->frames; frame; frame = frame->older)
        if (frame->caller && subject >= frame->graph->nodes &&
            subject < frame->graph->nodes + frame->graph->n_nodes)
            return owner_of(propagation, frame->call);
    return subject;
}

static void collect_conditions(Folding *folding)
{
    const Propagation *propagation = folding->survey.propagation;
    Context *cx = propagation->cx;

    folding->pending = arena_new(&cx->arena, Pending, cx->conditions->len);
    for (guint i = 0; i < cx->conditions->len; i++) {
        const Condition *condition = context_condition(cx, i);
        const Node *owner = owner_of(propagation, condition->subject);

        /* An input's own condition, that its sizes are not negative, holds for any tensor. */
        if (condition->kind != CONDITION_LAYOUT && owner->op)
            folding->pending[folding->n_pending++] =
                (Pending){condition->expr, condition->kind, owner, node_is(owner, INTRINSIC_ASSERT)};
    }
}

static bool add_assert(Rewriter *rewriter, Value truth, ConditionKind kind, const char *text)
{
    Folding *folding = rewriter->rewrite->data;

    if (truth.kind == VALUE_NONE)
        return false;
    arithmetic_assert(arithmetic_of(rewriter), truth, kind, text);
    folding->n_asserted++;
    return true;
}

/* What is asserted keeps later arithmetic from raising. */
static void take_as_fact(Folding *folding, const Pending *pending)
{
    Context *cx = folding->survey.propagation->cx;

    /* In a scope, no equation replaces a symbol. The scope lasts as long as the survey. */
    if (cx->scope_depth == 0)
        scope_enter(cx, EXPR_TRUE);
    if (pending->is_asserted)
        facts_add(cx, pending->statement);
}

static void try_to_assert(Rewriter *rewriter, Pending *pending)
{
    if (pending->is_asserted)
        return;

    rewriter->builder.location = pending->owner->location;

    Value truth = compute_number(rewriter, pending->statement);
    g_autofree char *text = expr_to_string(pending->statement);

    pending->is_asserted = add_assert(rewriter, truth, pending->kind, text);
    take_as_fact(rewriter->rewrite->data, pending);
}

static void assert_bound(Rewriter *rewriter, guint index, const char *comparison, gint64 *bound, gint64 checked)
{
    Folding *folding = rewriter->rewrite->data;
    Arithmetic *arithmetic = arithmetic_of(rewriter);

    if (*bound == checked)
        return;

    Value symbol = arithmetic_operand(arithmetic, folding->survey.propagation->symbols[index]);
    Value truth = APPLY(arithmetic, *comparison == '<' ? "le" : "ge", symbol, integer_operand(*bound));
    const char *text = arena_printf(&arithmetic->cx->arena, "%s %s %" G_GINT64_FORMAT,
                                    program_symbol(folding->program, index)->name, comparison, *bound);

    if (add_assert(rewriter, truth, CONDITION_REQUIRED, text))
        *bound = checked;
}

static void assert_ranges(Rewriter *rewriter)
{
    const Folding *folding = rewriter->rewrite->data;

    for (guint i = 0; i < folding->program->symbols->len; i++) {
        Range *range = &program_symbol(folding->program, i)->range;

        assert_bound(rewriter, i, ">=", &range->min, folding->checked[i].min);
        assert_bound(rewriter, i, "<=", &range->max, folding->checked[i].max);
    }
}

/* The conditions after an assumed one may be wrong without it, so they do not overtake it. */
static void assert_early(Rewriter *rewriter)
{
    const Folding *folding = rewriter->rewrite->data;

    for (Pending *pending = folding->pending; pending < folding->pending + folding->n_pending; pending++) {
        try_to_assert(rewriter, pending);
        if (!pending->is_asserted && pending->kind == CONDITION_ASSUMED)
            return;
    }
}

static void assert_conditions(Rewriter *rewriter, const Node *node)
{
    Folding *folding = rewriter->rewrite->data;
    const Graph *graph = rewriter->graph;

    if (graph != folding->program->graph || !node->op)
        return;
    if (!folding->started &&
        (graph->n_inputs == 0 || node > &graph->nodes[graph->inputs[graph->n_inputs - 1]])) {
        rewriter->builder.location = (Location){0};
        assert_ranges(rewriter);
        assert_early(rewriter);
        folding->started = true;
    }
    for (; folding->n_passed < folding->n_pending && folding->pending[folding->n_passed].owner <= node;
         folding->n_passed++) {
        Pending *pending = &folding->pending[folding->n_passed];

        take_as_fact(folding, pending);
        if (!folding->stopped)
            try_to_assert(rewriter, pending);
        folding->stopped |= !pending->is_asserted && pending->kind == CONDITION_ASSUMED;
    }
    rewriter->builder.location = node->location;
}

/* An assert goes if it is proved or another has taken its place. PyTorch needs those about data to trace again.
 */
static bool drop_assert(Rewriter *rewriter, const Node *node, Value *replacement)
{
    Folding *folding = rewriter->rewrite->data;
    const Findings *findings = survey_findings(&folding->survey, node);

    if (!node_has(node, EFFECT_ASSERTS) || rewriter->graph != folding->program->graph ||
        findings->rests_on_data || folding->stopped)
        return false;
    for (int i = folding->n_passed - 1; i >= 0 && folding->pending[i].owner == node; i--)
        if (!folding->pending[i].is_asserted || node_is(node, INTRINSIC_ASSERT))
            return false;
    folding->report->removed += findings->reads != NULL;
    return true;
}

/* Reads */

static bool has_data(Value value)
{
    for (int i = 0; value.kind == VALUE_INTS && i < value.n; i++)
        if (expr_has(value.ints[i], HAS_DATA))
            return true;
    return value.kind == VALUE_NONE || (value.kind == VALUE_NUMBER && expr_has(value.number, HAS_DATA));
}

static Value compute(Rewriter *rewriter, Value value)
{
    if (value.kind != VALUE_INTS)
        return value.kind == VALUE_NUMBER ? compute_number(rewriter, value.number) : NONE;

    Value *items = arena_new(&rewriter->builder.program->arena, Value, value.n);

    for (int i = 0; i < value.n; i++)
        if ((items[i] = compute(rewriter, value_item(value, i))).kind == VALUE_NONE)
            return NONE;
    return list_value(items, value.n);
}

/* The operand that takes the place of one read, or None. Either way the read is counted. */
static Value resolve(Rewriter *rewriter, Value value)
{
    Folding *folding = rewriter->rewrite->data;
    FoldReport *report = folding->report;
    Value operand = folding->stopped ? NONE : compute(rewriter, value);

    ++*(operand.kind != VALUE_NONE ? &report->removed
        : has_data(value)          ? &report->of_data
                                   : &report->unspellable);
    return operand;
}

/* item(), and whatever else makes a number of a tensor's elements. */
static bool replace_read(Rewriter *rewriter, const Node *node, Value *replacement)
{
    const Operator *op = node->op;
    Value value = value_of(rewriter, node);

    if (value.kind != VALUE_NUMBER || !op->tensor_params || op->row->flags & NO_KERNEL)
        return false;
    *replacement = resolve(rewriter, value);
    return replacement->kind != VALUE_NONE;
}

typedef struct {
    Rewriter *rewriter;
    const Node *node;
    bool changed;
} Substitution;

/* In a subscript, a tensor with dimensions or of truth values is no number, unless it is the end of a slice. */
static bool indexes_as_number(const Tensor *t)
{
    return t->rank == 0 && dtype_in(t->dtype, INTEGERS & ~DTYPE_BIT(DTYPE_UINT8));
}

static Value substitute(Substitution *substitution, Value operand, bool in_subscript)
{
    Rewriter *rewriter = substitution->rewriter;
    const Folding *folding = rewriter->rewrite->data;

    if (value_has_items(operand)) {
        Value *items = arena_new(&folding->program->arena, Value, operand.n);

        for (int i = 0; i < operand.n; i++)
            items[i] = substitute(substitution, operand.items[i], in_subscript && operand.kind != VALUE_SLICE);
        operand.items = items;
        return operand;
    }
    for (const Read *read = survey_findings(&folding->survey, substitution->node)->reads;
         read && operand.kind == VALUE_REF; read = read->next) {
        if (read->node != operand.n ||
            (in_subscript &&
             !indexes_as_number(value_of(rewriter, &rewriter->graph->nodes[read->node]).tensor)))
            continue;

        Value number = resolve(rewriter, read->value);

        if (number.kind == VALUE_NONE && folding->target == FOLD_FOR_COMPILER &&
            !node_has(substitution->node, EFFECT_READS_LIST))
            number =
                builder_call(&rewriter->builder, operator_find(folding->program->operators, "aten::item", ""),
                             ARGUMENTS({NULL, rewriter_operand(rewriter, operand)}));
        substitution->changed |= number.kind != VALUE_NONE;
        return number.kind != VALUE_NONE ? number : rewriter_operand(rewriter, operand);
    }
    return rewriter_operand(rewriter, operand);
}

/* The node with other arguments, under the overload that takes numbers if its own takes tensors there. */
static Value edit(Rewriter *rewriter, Node node, const Value *args)
{
    Argument positional[MAX_PARAMS];
    Arguments arguments = {positional, node.op->schema.n_params};

    for (int i = 0; i < arguments.n; i++)
        positional[i] = (Argument){NULL, args[i]};
    if (node_has(&node, EFFECT_READS_DATA) && node.op->space == NAMESPACE_ATEN) {
        const Operator *chosen = builder_choose(&rewriter->builder, node.op->schema.name, &arguments);

        node.op = chosen ? chosen : node.op;
    }
    node.is_edited = true;
    return builder_copy(&rewriter->builder, &node, args);
}

/* Tensors that stand for numbers among a call's arguments. */
static bool replace_read_arguments(Rewriter *rewriter, const Node *node, Value *replacement)
{
    const Folding *folding = rewriter->rewrite->data;
    const Schema *schema = &node->op->schema;
    bool subscripts = node_is(node, INTRINSIC_SUBSCRIPT) || node_is(node, INTRINSIC_ASSIGN);
    Substitution substitution = {rewriter, node};
    Value args[MAX_PARAMS];
    guint32 read = 0;

    if (!survey_findings(&folding->survey, node)->reads || node_has(node, EFFECT_ASSERTS) ||
        (node->op->tensor_params && value_of(rewriter, node).kind == VALUE_NUMBER))
        return false;
    for (int i = 0; i < schema->n_params; i++) {
        if (subscripts ? i != 1 : !node_reads(node, &schema->params[i]))
            continue;
        args[i] = substitute(&substitution, node->args[i], subscripts);
        read |= (guint32)1 << i;
    }
    for (int i = 0; i < schema->n_params && substitution.changed; i++)
        if (!(read >> i & 1))
            args[i] = rewriter_operand(rewriter, node->args[i]);
    if (substitution.changed)
        *replacement = edit(rewriter, *node, args);
    return substitution.changed;
}

/* Some kernels read their input to find a size, unless the parameter `name` has another value than `open`. */
static bool supply_size(Rewriter *rewriter, const Node *old, const char *name, Value open, Value *replacement)
{
    Node node = *old;
    const Schema *schema = &node.op->schema;
    int param = schema_find_param(schema, name), role = node.op->roles[ROLE_DIM];
    Value dim = role >= 0 && node.args[role].kind != VALUE_NONE ? node.args[role] : integer_operand(-1),
          args[MAX_PARAMS];
    bool is_open = node.args[param].kind == open.kind &&
                   (open.kind == VALUE_NONE || node.args[param].number == open.number);

    if (!is_open || node.op->form != FORM_PLAIN || dim.kind != VALUE_NUMBER)
        return false;

    const Tensor *result = value_of(rewriter, old).tensor;
    Value size =
        resolve(rewriter, number_value(result->sizes[floor_mod(expr_small(dim.number), result->rank)]));

    for (int i = 0; i < schema->n_params; i++)
        args[i] = i == param ? size : rewriter_operand(rewriter, node.args[i]);
    node.given |= (guint32)1 << param;
    if (size.kind != VALUE_NONE)
        *replacement = edit(rewriter, node, args);
    return size.kind != VALUE_NONE;
}

static bool supply_output_size(Rewriter *rewriter, const Node *node, Value *replacement)
{
    const Schema *schema = &node->op->schema;

    return schema->params[schema_find_param(schema, "repeats")].type == PARAM_TENSOR &&
           supply_size(rewriter, node, "output_size", NONE, replacement);
}

static bool supply_num_classes(Rewriter *rewriter, const Node *node, Value *replacement)
{
    return supply_size(rewriter, node, "num_classes", integer_operand(-1), replacement);
}

/* The pass */

static bool enter_graph(Rewriter *rewriter)
{
    const Folding *folding = rewriter->rewrite->data;
    Context *cx = folding->survey.propagation->cx;
    Local local = {survey_frame(&folding->survey, rewriter->graph),
                   {cx, &rewriter->builder, folding->target == FOLD_FOR_ARCHIVE}};

    rewriter->local = arena_copy(&cx->arena, &local, sizeof local);
    return local.frame;
}

static void offer_value(Rewriter *rewriter, const Node *node, Value now)
{
    if (now.kind == VALUE_REF)
        arithmetic_offer(arithmetic_of(rewriter), now, value_of(rewriter, node));
}

/* Returns whether it changed anything. */
static bool fold_once(Folding *folding)
{
    static const RewriteRule rules[] = {
        {EVERY_CALL, drop_assert},
        {EVERY_CALL, replace_read},
        {EVERY_CALL, replace_read_arguments},
        {"aten::repeat_interleave", supply_output_size},
        {"aten::one_hot", supply_num_classes},
    };

    folding->report->of_data = folding->report->unspellable = 0;
    collect_conditions(folding);

    int matches = rewrite_program(folding->program, &(Rewrite){.rules = rules,
                                                               .n_rules = G_N_ELEMENTS(rules),
                                                               .data = folding,
                                                               .enter = enter_graph,
                                                               .before = assert_conditions,
                                                               .after = offer_value});

    return matches + folding->n_asserted > 0;
}

static bool is_of_assert(const Condition *condition)
{
    return condition->subject && node_is(condition->subject, INTRINSIC_ASSERT);
}

/* An assert's condition has been simplified by those before it, so it may say more than the assert checks. It
 * therefore takes no part in pruning: after `n != 1`, `n == 1 or n >= 5` would pass for making that needless.
 */
static void prune_conditions(Propagation *propagation)
{
    GArray *conditions = propagation->cx->conditions;
    g_autoptr(GArray) all = g_array_copy(conditions);

    g_array_set_size(conditions, 0);
    for (guint i = 0; i < all->len; i++)
        if (!is_of_assert(&g_array_index(all, Condition, i)))
            g_array_append_val(conditions, g_array_index(all, Condition, i));
    propagation_finish(propagation);

    g_autoptr(GArray) left = g_array_copy(conditions);

    g_array_set_size(conditions, 0);
    for (guint i = 0, next = 0; i < all->len; i++) {
        const Condition *condition = &g_array_index(all, Condition, i);

        if (is_of_assert(condition))
            g_array_append_val(conditions, *condition);
        else if (next < left->len && g_array_index(left, Condition, next).subject == condition->subject)
            g_array_append_val(conditions, g_array_index(left, Condition, next++));
    }
}

static bool take_survey(const Program *program, Survey *survey, FoldReport *report)
{
    survey_clear(survey);
    *survey = survey_program(program, &(Options){0});
    report->took_other_side |= survey->propagation->cx->turned != NULL;
    if (survey->propagation->error)
        report->failed = g_steal_pointer(&survey->propagation);
    else
        prune_conditions(survey->propagation);
    return !report->failed;
}

bool fold_in_ranges(Program *program, FoldTarget target, const Range *checked, FoldReport *report)
{
    g_auto(Survey) survey = {0};
    bool changed = true;

    for (int round = 0; round < MAX_ROUNDS && changed; round++) {
        if (!take_survey(program, &survey, report))
            return false;
        changed = fold_once(&(Folding){program, target, checked, survey, report});
        if (!take_survey(program, &survey, report))
            return false;

        GraphFacts facts = survey_facts(&survey);

        remove_dead_nodes(program, &facts);
    }
    return true;
}

void fold_report_clear(FoldReport *report)
{
    g_clear_pointer(&report->failed, propagation_free);
}
