#include "base/decimal.h"
#include "expr/conditions.h"
#include "expr/print.h"
#include "formats/fxtext/write.h"
#include "report/cost.h"
#include "report/report.h"

enum { LABEL_WIDTH = 13, NUMBER_WIDTH = 12, MAX_FORMULA = 64, MAX_CASES = 5, MAX_CONDITIONS = 3 };

/* The value at the example sizes, or a blank. */
static void write_cell(GString *out, const Maximum *maximum, Unit unit)
{
    g_autoptr(GString) cell = g_string_new(NULL);
    Wide value;

    if ((maximum->n || maximum->base.n) && maximum_evaluate(maximum, &value))
        describe_quantity(cell, value, unit);
    g_string_append_printf(out, "%*s", NUMBER_WIDTH, cell->len ? cell->str : "-");
}

static void write_total(GString *out, const char *label, Amount amount, Unit unit)
{
    write_cell(out, &(Maximum){.base = amount}, unit);
    g_string_append_printf(out, "  %-*s", LABEL_WIDTH, label);
    amount_print(out, amount);
    g_string_append_c(out, '\n');
}

/* The cases of a long maximum get a line each. */
static void write_peak(GString *out, const Cost *cost)
{
    const Maximum *peak = &cost->modules[0].peak;
    g_autofree char *separator =
        g_strdup_printf(",\n%*s", NUMBER_WIDTH + LABEL_WIDTH + (int)strlen("  max("), "");

    write_cell(out, peak, UNIT_BYTES);
    g_string_append_printf(out, "  %-*s", LABEL_WIDTH, "peak memory");

    gsize start = out->len;

    if (peak->n > MAX_CASES) {
        g_string_append_printf(out, "the greatest of %d formulas, which --json lists", peak->n);
    } else {
        describe_maximum(out, peak, ", ");
        if (out->len - start > MAX_FORMULA)
            describe_maximum(g_string_truncate(out, start), peak, separator);
    }
    g_string_append_c(out, '\n');
}

/* Those on layouts, which only decide whether some copy is made, are left out. */
static void write_conditions(GString *out, const Context *cx)
{
    int n = 0;

    for (guint i = 0; i < cx->conditions->len; i++) {
        const Condition *condition = context_condition(cx, i);

        if (condition->kind == CONDITION_LAYOUT || ++n > MAX_CONDITIONS)
            continue;
        g_string_append_printf(out, "%*s  %-*s", NUMBER_WIDTH, "", LABEL_WIDTH, n == 1 ? "where" : "and");
        expr_print(out, condition->expr);
        g_string_append_printf(out, "  (%s)\n", condition_kind_name(condition->kind));
    }
    if (n > MAX_CONDITIONS)
        g_string_append_printf(out, "%*s  and %d more, which --json lists\n", NUMBER_WIDTH, "",
                               n - MAX_CONDITIONS);
}

static void write_totals(GString *out, const Cost *cost)
{
    write_total(out, "FLOPs", cost->modules[0].flops, UNIT_FLOPS);
    write_total(out, "parameters", cost->modules[0].parameters, UNIT_BYTES);
    if (cost->buffers.n)
        write_total(out, "buffers", cost->buffers, UNIT_BYTES);
    write_total(out, "inputs", cost->inputs, UNIT_BYTES);
    write_peak(out, cost);
    write_conditions(out, cost->propagation->cx);
}

static void write_peak_place(GString *out, const Cost *cost, const Moment *moment)
{
    const Program *program = cost->propagation->program;

    g_string_append_printf(out, "The peak comes with %s, ", moment->node->name);
    if (moment->module)
        text_write_printable(g_string_append(out, "in "), program_module(program, moment->module)->path);
    else
        describe_maker(out, program, moment->node);
    g_string_append(out, ".\n");
}

static void write_example(GString *out, const Cost *cost)
{
    const Context *cx = cost->propagation->cx;
    g_autoptr(GString) example = g_string_new(NULL);
    int peak = cost_peak_moment(cost);

    for (guint i = 0; i < cx->symbols->len && context_symbol(cx, i)->origin == ORIGIN_INPUT; i++) {
        g_string_append_printf(out, "%s is ", context_symbol(cx, i)->name);
        describe_symbol_source(out, cost->propagation, context_symbol(cx, i));
        g_string_append(
            out, context_symbol(cx, i)->has_hint ? ".\n" : ", and has no example; --dim gives it a value.\n");
    }
    describe_example(example, cost);
    if (example->len)
        g_string_append_printf(out, "The numbers are at %s.\n", example->str);
    if (peak >= 0)
        write_peak_place(out, cost, cost_moment(cost, peak));
}

static void write_data_size(GString *out, const Cost *cost, const DataSize *size)
{
    g_string_append_printf(out, "%s ", size->symbol->name);
    if (size->is_rounds)
        g_string_append_printf(out, "counts the rounds of %s that could not be followed",
                               ((const Node *)size->symbol->subject)->name);
    else
        describe_symbol_source(out, cost->propagation, size->symbol);
    if (size->ceiling)
        expr_print(g_string_append(out, ", and stands at its bound, "), size->ceiling);
    else
        g_string_append(out, ", and has no bound, so neither has a formula that names it");
    g_string_append(out, ".\n");
}

static void write_fit(GString *out, const Fit *fit)
{
    Wide peak;

    maximum_evaluate(&fit->cost->modules[0].peak, &peak);
    g_string_append_printf(out, fit->found ? "The largest %s that fits in " : "No %s fits in ", fit->name);
    describe_quantity(out, fit->budget, UNIT_BYTES);
    if (fit->found)
        g_string_append_printf(out, " is %" G_GINT64_FORMAT, fit->size);
    describe_example(g_string_append(out, ": at "), fit->cost);
    describe_quantity(g_string_append(out, " the peak is "), peak, UNIT_BYTES);
    g_string_append(out, fit->limit == LIMIT_CONDITIONS ? ", and the program admits none larger.\n" : ".\n");
}

/* The table of modules */

typedef struct {
    const Cost *cost;
    const Program *program;
    int *first_child, *next_sibling; /* 0 for none; modules without FLOPs or parameters are left out */
    GPtrArray *labels, *cells;
} ModuleTable;

static const char *last_name(const ModuleTable *table, int module)
{
    const char *path = program_module(table->program, module)->path, *dot = strrchr(path, '.');

    return dot ? dot + 1 : path;
}

static bool same_amount(Amount a, Amount b)
{
    return a.n == b.n && (a.n == 0 || memcmp(a.terms, b.terms, sizeof *a.terms * (size_t)a.n) == 0);
}

/* Whether they cost the same, part for part. */
static bool are_alike(const ModuleTable *table, int a, int b)
{
    const ModuleCost *costs = table->cost->modules;

    if (!same_amount(costs[a].flops, costs[b].flops) || !same_amount(costs[a].parameters, costs[b].parameters))
        return false;
    for (a = table->first_child[a], b = table->first_child[b]; a && b;
         a = table->next_sibling[a], b = table->next_sibling[b])
        if (strcmp(last_name(table, a), last_name(table, b)) != 0 || !are_alike(table, a, b))
            return false;
    return a == b;
}

static bool follows(const ModuleTable *table, int before, int after)
{
    gint64 a, b;

    return after && decimal_parse(last_name(table, before), 0, G_MAXINT, &a) &&
           decimal_parse(last_name(table, after), 0, G_MAXINT, &b) && b == a + 1 &&
           are_alike(table, before, after);
}

/* A long formula would bury the table, so it is left out where there is a number. */
static void write_flops_formula(GString *out, Amount flops)
{
    gsize start = out->len;
    Wide value;

    if (amount_is_constant(flops))
        return;
    amount_print(g_string_append(out, "  "), flops);
    if (out->len - start > MAX_FORMULA && amount_evaluate(flops, &value))
        g_string_truncate(out, start);
}

static void add_row(const ModuleTable *table, int first, int last, int shown, int depth)
{
    ModuleCost cost = table->cost->modules[shown];
    GString *label = g_string_new(NULL), *cells = g_string_new(NULL);

    g_string_printf(label, "%*s", 2 * depth, "");
    text_write_printable(label, last_name(table, first));
    if (last != first)
        g_string_append_printf(label, " to %s, each", last_name(table, last));
    write_cell(cells, &(Maximum){.base = cost.flops}, UNIT_FLOPS);
    write_cell(cells, &(Maximum){.base = cost.parameters}, UNIT_BYTES);
    write_cell(cells, &cost.peak, UNIT_BYTES);
    write_flops_formula(cells, cost.flops);
    g_ptr_array_add(table->labels, g_string_free(label, FALSE));
    g_ptr_array_add(table->cells, g_string_free(cells, FALSE));
}

static Wide peak_value(const ModuleTable *table, int module)
{
    Wide value;

    return maximum_evaluate(&table->cost->modules[module].peak, &value) ? value : 0;
}

/* A run of like layers has one row, and is shown by the one whose peak is highest. */
static void add_children(const ModuleTable *table, int parent, int depth)
{
    for (int first = table->first_child[parent], last; first; first = table->next_sibling[last]) {
        int highest = first;

        for (last = first; follows(table, last, table->next_sibling[last]);) {
            last = table->next_sibling[last];
            highest = peak_value(table, last) > peak_value(table, highest) ? last : highest;
        }
        add_row(table, first, last, highest, depth);
        add_children(table, highest, depth + 1);
    }
}

static void write_modules(GString *out, const Cost *cost)
{
    const Program *program = cost->propagation->program;
    g_auto(Arena) arena = {0};
    int *first_child = arena_new0(&arena, int, program->modules->len);
    int *next_sibling = arena_new0(&arena, int, program->modules->len);
    g_autoptr(GPtrArray) labels = g_ptr_array_new_with_free_func(g_free),
                         cells = g_ptr_array_new_with_free_func(g_free);
    int width = (int)strlen("module");

    for (int i = (int)program->modules->len - 1; i > 0; i--) {
        if (cost->modules[i].flops.n || cost->modules[i].parameters.n) {
            next_sibling[i] = first_child[program_module(program, i)->parent];
            first_child[program_module(program, i)->parent] = i;
        }
    }
    add_children(&(ModuleTable){.cost = cost,
                                .program = program,
                                .first_child = first_child,
                                .next_sibling = next_sibling,
                                .labels = labels,
                                .cells = cells},
                 0, 0);
    for (guint i = 0; i < labels->len; i++)
        width = MAX(width, (int)strlen(labels->pdata[i]));
    if (labels->len)
        g_string_append_printf(out, "\n%-*s%*s%*s%*s\n", width, "module", NUMBER_WIDTH, "FLOPs", NUMBER_WIDTH,
                               "parameters", NUMBER_WIDTH, "peak");
    for (guint i = 0; i < labels->len; i++)
        g_string_append_printf(out, "%-*s%s\n", width, (char *)labels->pdata[i], (char *)cells->pdata[i]);
}

void report_cost_text(GString *out, const Cost *cost, const Fit *fit)
{
    g_autoptr(GString) notes = g_string_new(NULL);

    write_example(notes, cost);
    for (guint i = 0; i < cost->data_sizes->len; i++)
        write_data_size(notes, cost, &g_array_index(cost->data_sizes, DataSize, i));
    if (cost->is_bound)
        g_string_append(notes,
                        "These are upper bounds, since the data or the branch taken may make them less.\n");
    write_totals(out, cost);
    g_string_append_printf(out, "%s%s", notes->len ? "\n" : "", notes->str);
    write_modules(out, cost);
    if (fit)
        write_fit(g_string_append_c(out, '\n'), fit);
}
