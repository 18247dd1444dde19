#include "expr/symbol.h"

#include "expr/facts.h"

/* Distinct for distinct symbols, and 1 modulo the small numbers that programs divide by. */
static gint64 general_value(guint32 index, Range range)
{
    return CLAMP(1681 + 840 * (gint64)index, range.min, range.max);
}

static Symbol *symbol_new(Context *cx, const char *name, SymbolOrigin origin, ExprType type, Range range)
{
    if (g_hash_table_size(cx->names) >= MAX_SYMBOLS)
        context_fail(cx, ERROR_UNSUPPORTED, "there would be more than %d symbols", MAX_SYMBOLS);

    Symbol *symbol = arena_new(&cx->arena, Symbol, 1);
    guint32 index = cx->symbols->len;
    gint64 general = general_value(index, range);

    *symbol =
        (Symbol){.name = name, .index = index, .origin = origin, .declared = range, .subject = cx->subject};
    symbol->probe = type == TYPE_FLOAT ? number_real((double)general + 0.5) : number_int(general);
    symbol->expr = node_intern(cx, &(NodeKey){.kind = EXPR_SYMBOL, .type = type, .value = (gintptr)symbol});
    symbol->expr->flags =
        HAS_UNHINTED | (origin == ORIGIN_DATA ? HAS_DATA : 0) | (origin == ORIGIN_INDEX ? HAS_INDEX : 0);
    symbol->expr->stated = range;
    g_ptr_array_add(cx->symbols, symbol);
    g_hash_table_add(cx->names, (char *)name);
    return symbol;
}

Expr symbol_new_input(Context *cx, const char *name, ExprType type, Range range, Number hint)
{
    Symbol *symbol = symbol_new(cx, name, ORIGIN_INPUT, type, range);

    if (hint.known) {
        symbol->probe = hint;
        symbol->has_hint = true;
        symbol->expr->flags = 0;
        cx->probes_fit &= type == TYPE_FLOAT || (hint.integer >= range.min && hint.integer <= range.max);
    }
    return symbol->expr;
}

Expr symbol_new_value(Context *cx, ExprType type, Range range)
{
    const char *name;

    if (type == TYPE_BOOL)
        return expr_ge(cx, symbol_new_value(cx, TYPE_INT, (Range){0, 1}), INT(1));
    do
        name = arena_printf(&cx->arena, "u%u", cx->n_data_symbols++);
    while (g_hash_table_contains(cx->names, name));
    return symbol_new(cx, name, ORIGIN_DATA, type, range)->expr;
}

bool expr_is_truth_of_bit(Context *cx, Expr e)
{
    Expr bit = expr_is_comparison(e) ? e->args[0] : NULL;

    return bit && expr_is(bit, EXPR_SYMBOL) && bit->symbol->declared.min == 0 &&
           bit->symbol->declared.max == 1 && e == expr_ge(cx, bit, INT(1));
}

static void probe_at_most(Symbol *symbol, Expr high)
{
    Number limit;

    if (expr_evaluate(high, NULL, &limit))
        symbol->probe.integer = MAX(MIN(symbol->probe.integer, limit.integer), symbol->declared.min);
}

Expr symbol_new_size(Context *cx, Expr low, Expr high)
{
    if (high && proves(cx, expr_ge(cx, low, high)))
        return high;

    Expr size = symbol_new_value(
        cx, TYPE_INT, (Range){expr_range(cx, low).min, high ? expr_range(cx, high).max : G_MAXINT64});
    if (high && !expr_is_constant(high)) {
        size->symbol->at_most = high;
        probe_at_most(size->symbol, high);
        facts_add(cx, expr_le(cx, size, high));
    }
    facts_add(cx, expr_ge(cx, size, low));
    return size;
}

void symbol_observe(Context *cx, Symbol *symbol, Expr constant)
{
    symbol->has_hint = expr_evaluate(expr_convert(cx, constant, expr_type(symbol->expr)), NULL, &symbol->probe);
    cx->probes_fit = false;
}

Expr symbol_new_index(Context *cx, Expr size)
{
    Symbol *symbol = symbol_new(cx, "index", ORIGIN_INDEX, TYPE_INT, (Range){0, G_MAXINT64});

    symbol->probe.integer = 0;
    symbol->at_most = expr_sub(cx, size, INT(1));
    facts_add(cx, expr_lt(cx, symbol->expr, size));
    return symbol->expr;
}
