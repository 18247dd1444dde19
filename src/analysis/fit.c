/* The search for the largest size that fits. The conditions say which sizes are admitted. Each of those that is
 * tried is propagated anew, so that a copy which the formulas leave to a layout condition is counted too. */
#include "analysis/cost.h"
#include "expr/conditions.h"

/* How far apart two admitted sizes may lie, as the multiples of some number do. */
enum { MAX_GAP = 1 << 16 };

typedef struct {
    const Cost *cost;
    Context *cx;
    Options options;
    const Symbol *varied;
    Range range;
    Number *bindings; /* by symbol */
    Expr *currents;   /* what each input symbol has been shown to equal */
    Fit *fit;
} Search;

bool budget_parse(const char *text, gint64 *bytes, GError **error)
{
    static const struct {
        const char *name;
        double bytes;
    } units[] = {{"", 1},      {"B", 1},        {"kB", 1e3},     {"MB", 1e6},     {"GB", 1e9},
                 {"TB", 1e12}, {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40}};
    char *unit;
    double number = g_ascii_strtod(text, &unit);
    bool is_plain = unit != text && unit == text + strspn(text, "0123456789.");

    for (size_t i = 0; is_plain && i < G_N_ELEMENTS(units); i++) {
        if (g_ascii_strcasecmp(unit + (*unit == ' '), units[i].name) == 0 && number * units[i].bytes < 0x1p63) {
            *bytes = (gint64)(number * units[i].bytes);
            return true;
        }
    }
    return error_set(error, ERROR_INPUT, "what is to fit is a size such as 24GiB, 80GB or 1000000, not %s",
                     text);
}

void fit_clear(Fit *fit)
{
    g_clear_pointer(&fit->cost, cost_free);
}

static const Symbol *find_input_symbol(const Context *cx, const char *name)
{
    for (guint i = 0; i < cx->symbols->len; i++) {
        const Symbol *symbol = context_symbol(cx, i);

        if (symbol->origin == ORIGIN_INPUT && expr_type(symbol->expr) == TYPE_INT &&
            strcmp(symbol->name, name) == 0)
            return symbol;
    }
    return NULL;
}

/* torch.export does not save the names of its Dims, so this is what `batch` means where nothing has that name.
 */
static const Symbol *find_batch(const Cost *cost)
{
    const Frame *top = cost->propagation->top;

    for (int i = 0; i < top->graph->n_inputs; i++) {
        int node = top->graph->inputs[i];
        Value value = top->values[node];

        if (top->graph->nodes[node].input->role == INPUT_USER && value.kind == VALUE_TENSOR &&
            value.tensor->rank > 0)
            return expr_is(value.tensor->sizes[0], EXPR_SYMBOL) ? value.tensor->sizes[0]->symbol : NULL;
    }
    return NULL;
}

static const Symbol *find_varied(const Cost *cost, const char *name, GError **error)
{
    const Context *cx = cost->propagation->cx;
    const Symbol *symbol = find_input_symbol(cx, name);
    g_autoptr(GString) known = g_string_new(NULL);

    if (!symbol && strcmp(name, "batch") == 0 && !g_hash_table_contains(cx->names, name))
        symbol = find_batch(cost);
    for (guint i = 0; i < cx->symbols->len && context_symbol(cx, i)->origin == ORIGIN_INPUT; i++)
        g_string_append_printf(known, "%s%s", i ? ", " : "the unbound ones are ", context_symbol(cx, i)->name);
    if (!symbol)
        error_set(error, ERROR_INPUT, "the inputs have no size %s to vary; %s", name,
                  known->len ? known->str : "they are all fixed, unless --dynamic frees them");
    return symbol;
}

/* Where the conditions equate two symbols, the one that stands for both is varied, and the other follows. */
static void prepare(void *data)
{
    Search *search = data;
    Context *cx = search->cx;
    Expr current = expr_current(cx, search->varied->expr);

    search->range = range_intersect(search->varied->declared, expr_range(cx, current));
    search->range = range_intersect(search->range, (Range){0, G_MAXINT64 / 2});
    search->varied =
        expr_is(current, EXPR_SYMBOL) && !expr_has(current, HAS_DATA) ? current->symbol : search->varied;
    search->bindings = arena_new0(&cx->arena, Number, cx->symbols->len);
    search->currents = arena_new0(&cx->arena, Expr, cx->symbols->len);
    for (guint i = 0; i < cx->symbols->len; i++) {
        const Symbol *symbol = context_symbol(cx, i);

        if (symbol->origin == ORIGIN_INPUT && symbol->has_hint)
            search->bindings[i] = symbol->probe;
        if (symbol->origin == ORIGIN_INPUT && symbol->replacement && symbol != search->varied)
            search->currents[i] = expr_current(cx, symbol->expr);
    }
}

/* Binds the symbols for this size. A condition over data, or over a symbol without a value, is passed over. */
static bool admits(const Search *search, gint64 size)
{
    const Context *cx = search->cx;
    Number value;

    search->bindings[search->varied->index] = number_int(size);
    for (guint i = 0; i < cx->symbols->len; i++) {
        if (!search->currents[i] || !expr_evaluate(search->currents[i], search->bindings, &value))
            continue;
        search->bindings[i] = value;
        if (value.integer < context_symbol(cx, i)->declared.min ||
            value.integer > context_symbol(cx, i)->declared.max)
            return false;
    }
    for (guint i = 0; i < cx->conditions->len; i++) {
        const Condition *condition = context_condition(cx, i);

        if (condition->kind != CONDITION_LAYOUT && expr_evaluate(condition->expr, search->bindings, &value) &&
            !value.integer)
            return false;
    }
    return true;
}

/* At the size that was last admitted. */
static Cost *cost_at_bindings(const Search *search)
{
    const Context *cx = search->cx;
    Options options = search->options;
    g_autofree Dim *dims = g_new(Dim, options.n_dims + cx->symbols->len);

    for (int i = 0; i < options.n_dims; i++)
        dims[i] = options.dims[i];
    for (guint i = 0; i < cx->symbols->len; i++)
        if (search->bindings[i].known && search->bindings[i].type == TYPE_INT)
            dims[options.n_dims++] = (Dim){context_symbol(cx, i)->name, search->bindings[i].integer};
    options.dims = dims;
    return cost_of(search->cost->propagation->program, &options);
}

static bool is_within(const Cost *cost, gint64 budget)
{
    Wide peak;

    return maximum_evaluate(&cost->modules[0].peak, &peak) && peak <= budget;
}

/* Whether the answer may be `size` or more, given that it may be `low`. Keeps the best that it sees. */
static bool try_up_to(const Search *search, gint64 low, gint64 size)
{
    Fit *fit = search->fit;
    gint64 admitted = size;

    while (admitted > low && !admits(search, admitted))
        if (size - --admitted > MAX_GAP)
            return false;
    if (admitted == low)
        return true;

    g_autoptr(Cost) cost = cost_at_bindings(search);

    if (cost->propagation->error)
        return false;
    if (!is_within(cost, fit->budget)) {
        fit->limit = LIMIT_MEMORY;
        return false;
    }
    fit_clear(fit);
    fit->cost = g_steal_pointer(&cost);
    fit->size = admitted;
    return true;
}

/* Doubles the step until it is too long, then halves it. */
static void climb(const Search *search)
{
    gint64 low = search->fit->size, step = 1;

    for (; step <= search->range.max - low && try_up_to(search, low, low + step); step *= 2)
        low += step;
    while ((step /= 2) > 0)
        if (step <= search->range.max - low && try_up_to(search, low, low + step))
            low += step;
}

static bool try_least(const Search *search, GError **error)
{
    Fit *fit = search->fit;
    Range range = search->range;
    Wide peak;

    for (fit->size = range.min; !admits(search, fit->size); fit->size++)
        if (fit->size >= MIN(range.max, range.min + MAX_GAP))
            return error_set(error, ERROR_INPUT, "the conditions admit no %s beside the other sizes",
                             fit->name);
    fit->cost = cost_at_bindings(search);
    if (fit->cost->propagation->error) {
        const GError *cause = fit->cost->propagation->error;

        return error_set(error, cause->code, "at %s=%" G_GINT64_FORMAT ", %s", fit->name, fit->size,
                         cause->message);
    }
    if (!maximum_evaluate(&fit->cost->modules[0].peak, &peak))
        return cost_explain_unknown(fit->cost, error);
    fit->found = peak <= fit->budget;
    fit->limit = fit->found ? LIMIT_CONDITIONS : LIMIT_MEMORY;
    return true;
}

bool cost_fit(const Cost *cost, const Options *options, Fit *fit, GError **error)
{
    Context *cx = cost->propagation->cx;
    Search search = {
        .cost = cost, .cx = cx, .options = *options, .varied = find_varied(cost, fit->name, error), .fit = fit};

    if (!search.varied || !trap_run(&cx->trap, prepare, &search, error) || !try_least(&search, error))
        return false;
    if (fit->found)
        climb(&search);
    return true;
}
