/* The oracles that compare the engine with itself. */
#include "expr/print.h"
#include "expr/symbol.h"
#include "formats/formats.h"
#include "formats/fxtext/write.h"
#include "fuzz/examine.h"
#include "minify/minify.h"
#include "ops/bind.h"
#include "report/report.h"

/* Holds the values of one propagation, at some sizes, against those of another that was given the sizes. */
typedef struct {
    Oracle oracle;
    const Propagation *claims, *bound;
    const Number *bindings, *none;
    bool compares_layouts;
    GHashTable *bound_of, *claimed_of; /* each side's storages -> the other's */
    Finding *finding;
} Comparison;

/* Whether the formula lacks a value only because a step of it passes 64 bits. */
static bool overflows_on_the_way(Expr e, const Number *bindings)
{
    Number number;

    for (int i = 0; i < e->n; i++)
        if (expr_is_node(e->args[i]) && !expr_evaluate(e->args[i], bindings, &number))
            return overflows_on_the_way(e->args[i], bindings);
    return e->kind != EXPR_SYMBOL && e->kind != EXPR_FLOORDIV;
}

/* What depends on data is left to the kernels. Any other formula must have a value. */
static bool numbers_agree(const Comparison *c, Expr claimed, Expr bound)
{
    Number a, b;

    if (!expr_evaluate(bound, c->none, &b))
        return true;
    if (!expr_evaluate(claimed, c->bindings, &a))
        return expr_has(claimed, HAS_DATA) || overflows_on_the_way(claimed, c->bindings);
    return a.type == b.type && (a.type == TYPE_FLOAT ? reals_alike(a.real, b.real) : a.integer == b.integer);
}

/* False if the storage has another partner already. */
static bool take_partner(GHashTable *partners, Storage *storage, Storage *partner)
{
    const Storage *known = g_hash_table_lookup(partners, storage);

    if (!known)
        g_hash_table_insert(partners, storage, partner);
    return !known || known == partner;
}

static bool storages_pair(const Comparison *c, Storage *claimed, Storage *bound)
{
    return take_partner(c->bound_of, claimed, bound) && take_partner(c->claimed_of, bound, claimed);
}

static bool tensors_agree(const Comparison *c, const Tensor *claimed, const Tensor *bound)
{
    bool same = claimed->dtype == bound->dtype && device_equal(claimed->device, bound->device) &&
                claimed->rank == bound->rank;

    for (int d = 0; d < bound->rank && same; d++)
        same = numbers_agree(c, claimed->sizes[d], bound->sizes[d]);
    if (!same || !c->compares_layouts || !expr_is_small(bound->layout->numel) || bound->layout->numel == INT(0))
        return same;
    for (int d = 0; d < bound->rank && same; d++)
        same = bound->sizes[d] == INT(1) || numbers_agree(c, claimed->strides[d], bound->strides[d]);
    return same && numbers_agree(c, claimed->offset, bound->offset) &&
           storages_pair(c, claimed->storage, bound->storage);
}

/* The formulas of a list whose length varies may describe only the items that the program takes. */
static bool values_agree(const Comparison *c, Value claimed, Value bound, ItemUse use)
{
    if (value_is_list(claimed) && value_is_list(bound)) {
        bool same = claimed.n == bound.n || use != ITEMS_ANY;

        for (int i = 0; i < MIN(claimed.n, bound.n) && same; i++)
            same = values_agree(c, value_item(claimed, i), value_item(bound, i), ITEMS_ANY);
        return same;
    }
    if (claimed.kind != bound.kind)
        return false;
    if (bound.kind == VALUE_NUMBER)
        return numbers_agree(c, claimed.number, bound.number);
    return bound.kind != VALUE_TENSOR || tensors_agree(c, claimed.tensor, bound.tensor);
}

static void describe_fully(GString *out, Value value)
{
    for (int i = 0; value_is_list(value) && i < value.n; i++)
        describe_fully(g_string_append(out, i ? ", " : ""), value_item(value, i));
    if (value.kind == VALUE_TENSOR)
        tensor_print(out, value.tensor, true);
    else
        describe_value(out, value);
}

/* Values pair up by name. */
static bool compare_values(const Comparison *c)
{
    const Frame *claims = c->claims->top, *bound = c->bound->top;

    for (int i = 0; i < bound->n_done; i++) {
        const Node *node = &bound->graph->nodes[i];
        int j = claims->graph == bound->graph ? i : graph_find_node(claims->graph, node->name);

        if (j < 0 || j >= claims->n_done ||
            values_agree(c, claims->values[j], bound->values[i], node->item_use))
            continue;

        g_autoptr(GString) text = g_string_new(NULL);

        describe_fully(text, claims->values[j]);
        describe_fully(g_string_append(text, " stands for "), bound->values[i]);
        return finding_set(c->finding, c->oracle, node, "the sizes, layout or aliasing of %s differ: %s",
                           node->name, text->str);
    }
    return true;
}

static void forget_elements(Value operand, const Param *param, void *data)
{
    const Propagation *bound = data;
    Value value = operand.kind == VALUE_REF ? bound->current->values[operand.n] : NONE;

    if (value.kind == VALUE_TENSOR && !node_reads(bound->cx->subject, param))
        value.tensor->storage->contents = NULL;
}

static void apply_again(void *data)
{
    Propagation *bound = data;
    const Node *node = bound->cx->subject;
    Value args[MAX_PARAMS];

    node_visit_operands(node, forget_elements, bound);
    node_bind(bound, node, args);
    node_apply(bound, node, args);
}

bool is_refused_for_its_elements(const Propagation *bound)
{
    return trap_run(&bound->cx->trap, apply_again, (Propagation *)bound, NULL);
}

bool is_overflow(const GError *error)
{
    return strstr(error->message, "does not fit in an integer") || strstr(error->message, "overflows 64 bits");
}

static bool compare_refusals(const Comparison *c)
{
    const GError *claimed = c->claims->error, *bound = c->bound->error;
    Truth required = claimed ? TRUTH_FALSE : conditions_at(c->claims->cx, CONDITION_REQUIRED, c->bindings);

    if ((claimed && claimed->code != ERROR_SHAPE) ||
        (bound && (bound->code != ERROR_SHAPE || is_overflow(bound))))
        return true;
    if (bound && required == TRUTH_TRUE && !is_refused_for_its_elements(c->bound))
        return finding_set(c->finding, c->oracle, c->bound->cx->subject, "only the given sizes are refused: %s",
                           bound->message);
    if (bound || required != TRUTH_FALSE ||
        conditions_at(c->bound->cx, CONDITION_REQUIRED, c->none) != TRUTH_TRUE)
        return true;
    if (claimed)
        return finding_set(c->finding, c->oracle, c->claims->cx->subject, "a valid call is refused: %s",
                           claimed->message);
    for (guint i = 0;; i++) {
        const Condition *condition = context_condition(c->claims->cx, i);
        Number holds;

        if (condition->kind == CONDITION_REQUIRED && expr_evaluate(condition->expr, c->bindings, &holds) &&
            !holds.integer) {
            g_autofree char *text = expr_to_string(condition->expr);

            return finding_set(c->finding, c->oracle, condition->subject, "%s is required without need", text);
        }
    }
}

/* Formulas may leave an empty size aside, but no value of an int that is no size. */
static bool is_in_range(const Propagation *claims, const Number *bindings)
{
    for (guint i = 0; i < claims->cx->symbols->len; i++) {
        const Symbol *symbol = context_symbol(claims->cx, i);

        if (bindings[i].known && bindings[i].integer < symbol->declared.min &&
            names_size(claims->program, symbol->name))
            return false;
    }
    return true;
}

static bool compare(Oracle oracle, const Propagation *claims, const Propagation *bound, const Options *sizes,
                    Finding *finding)
{
    g_autoptr(GHashTable) ours = g_hash_table_new(NULL, NULL), theirs = g_hash_table_new(NULL, NULL);
    Comparison c = {.oracle = oracle,
                    .claims = claims,
                    .bound = bound,
                    .bindings = bindings_at(claims->cx, sizes),
                    .none = bindings_at(bound->cx, &(Options){0}),
                    .bound_of = ours,
                    .claimed_of = theirs,
                    .finding = finding};

    if (!claims->top || !bound->top || !is_in_range(claims, c.bindings) ||
        conditions_at(claims->cx, CONDITION_ASSUMED, c.bindings) != TRUTH_TRUE ||
        conditions_at(bound->cx, CONDITION_ASSUMED, c.none) != TRUTH_TRUE)
        return true;
    c.compares_layouts = conditions_at(claims->cx, CONDITION_LAYOUT, c.bindings) == TRUTH_TRUE &&
                         conditions_at(bound->cx, CONDITION_LAYOUT, c.none) == TRUTH_TRUE;
    return compare_refusals(&c) &&
           (conditions_at(claims->cx, CONDITION_REQUIRED, c.bindings) == TRUTH_FALSE || compare_values(&c));
}

bool check_bound(const Propagation *formulas, const Propagation *bound, const Options *sizes, Finding *finding)
{
    return compare(ORACLE_BOUND, formulas, bound, sizes, finding);
}

bool check_text(const Propagation *formulas, const Propagation *bound, const Options *sizes, Program **reread,
                Finding *finding)
{
    const Program *program = formulas->program;
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GError) error = NULL;

    text_write_module(text, program->graph, propagation_annotate, (Propagation *)formulas);

    g_autoptr(GPtrArray) programs =
        text_read("the text", text->str, text->len, &(ReadOptions){.registered = program->operators}, &error);

    if (!programs)
        return finding_set(finding, ORACLE_TEXT, NULL, "%s", error->message);
    *reread = g_ptr_array_steal_index(programs, 0);

    Options own = sizes_for(*reread, sizes);
    g_autoptr(Propagation) claims = propagate(*reread, &own);

    return compare(ORACLE_TEXT, claims, bound, sizes, finding);
}

/* Repetition */

typedef struct {
    Propagation *propagation;
    const Options *sizes;
} Stepper;

/* The inputs, or else the next node. */
static void take_step(void *data)
{
    const Stepper *stepper = data;
    Propagation *propagation = stepper->propagation;
    const Graph *graph = propagation->program->graph;
    Frame *frame = propagation->current;
    Value args[MAX_PARAMS];

    if (!frame) {
        frame_enter(propagation, graph, list_value(make_inputs(propagation, stepper->sizes), graph->n_inputs));
        return;
    }

    const Node *node = &graph->nodes[frame->n_done];

    if (node->op) {
        node_bind(propagation, node, args);
        frame->values[frame->n_done] = node_apply(propagation, node, args);
    }
    frame->n_done++;
}

static bool reports_match(const Propagation *first, const Propagation *again, Finding *finding)
{
    g_autoptr(GString) expected = g_string_new(NULL), found = g_string_new(NULL);

    report_json(expected, first);
    report_json(found, again);
    return g_string_equal(expected, found) || finding_set(finding, ORACLE_REPEAT, NULL, "the reports differ");
}

/* Both propagations are made once more, taking turns node by node, with the guesses that they ended with. */
/* A node at a time, in turns, and so without reusing any result. */
static bool steps_give_the_same(const Propagation *formulas, const Propagation *bound, const Options *sizes,
                                Finding *finding)
{
    g_autoptr(Propagation) symbolic = propagation_new(formulas->program),
                           plain = propagation_new(bound->program);
    Stepper steppers[] = {{symbolic, &(Options){0}}, {plain, sizes}};

    symbolic->cx->turned = formulas->cx->turned;
    plain->cx->turned = bound->cx->turned;
    for (int turn = 0; turn < 2 * (formulas->program->graph->n_nodes + 1); turn++) {
        Stepper *stepper = &steppers[turn % 2];
        Propagation *propagation = stepper->propagation;

        if (propagation->error || trap_run(&propagation->cx->trap, take_step, stepper, &propagation->error))
            continue;
        if (propagation->error->code == ERROR_SHAPE && !propagation->cx->turned)
            guesses_reconsider(propagation, stepper->sizes); /* for the message, which names the guess */
    }
    return reports_match(formulas, symbolic, finding) && reports_match(bound, plain, finding);
}

static const Graph *thrice(Draft *draft)
{
    const Graph *graph = draft->graph;
    Builder builder = {.program = draft};
    Value *now = arena_new(&draft->arena, Value, graph->n_nodes);

    for (int round = 0; round < 3; round++)
        for (int i = 0; i < graph->n_nodes; i++)
            if (graph->nodes[i].op || round == 0)
                now[i] = builder_copy_renumbered(&builder, &graph->nodes[i], now);
    return builder_finish(&builder, graph->name, operand_renumbered(&draft->arena, graph->outputs, now));
}

/* A generated program seldom repeats a call, so it is repeated as a whole for the sake of interp/recall.c. */
bool check_repeat(const Propagation *formulas, const Propagation *bound, const Options *sizes, Finding *finding)
{
    if (!steps_give_the_same(formulas, bound, sizes, finding))
        return false;

    g_autoptr(Draft) repeated = draft_new(formulas->program);

    repeated->graph = thrice(repeated);

    g_autoptr(Propagation) symbolic = propagate(repeated, &(Options){0}), plain = propagate(repeated, sizes);

    return steps_give_the_same(symbolic, plain, sizes, finding);
}
