#include "report/cost.h"

/* The limits are where rounding would add a digit. */
static const char *three_digit_format(double value)
{
    if (value >= 99.95)
        return "%.0f";
    return value >= 9.995 ? "%.1f" : "%.2f";
}

void describe_quantity(GString *out, Wide value, Unit unit)
{
    static const char *const prefixes[][9] = {
        [UNIT_FLOPS] = {"", "k", "M", "G", "T", "P", "E", "Z", "Y"},
        [UNIT_BYTES] = {"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei", "Zi", "Yi"},
    };
    double scaled = (double)value, base = unit == UNIT_BYTES ? 1024 : 1000;
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    size_t power = 0;

    for (; scaled >= base - 0.5 && power + 1 < G_N_ELEMENTS(prefixes[unit]); power++)
        scaled /= base;
    g_ascii_formatd(digits, sizeof digits, power == 0 ? "%.0f" : three_digit_format(scaled), scaled);
    g_string_append_printf(out, "%s %s%s", digits, prefixes[unit][power], unit == UNIT_BYTES ? "B" : "FLOP");
}

void describe_maximum(GString *out, const Maximum *maximum, const char *separator)
{
    for (int i = 0; i < maximum->n; i++)
        amount_print(g_string_append(out, i ? separator : "max("), ledger_amount(&maximum->cases[i]));
    g_string_append(out, maximum->n ? ")" : "");
    if (maximum->base.n || !maximum->n)
        amount_print(g_string_append(out, maximum->n ? " + " : ""), maximum->base);
}

GArray *example_dims(const Cost *cost)
{
    const Context *cx = cost->propagation->cx;
    GArray *dims = g_array_copy(cost->dims);

    for (guint i = 0; i < cx->symbols->len; i++) {
        const Symbol *symbol = context_symbol(cx, i);

        if (symbol->origin == ORIGIN_INPUT && symbol->has_hint && symbol->probe.type == TYPE_INT)
            g_array_append_vals(dims, &(Dim){symbol->name, symbol->probe.integer}, 1);
    }
    return dims;
}

void describe_example(GString *out, const Cost *cost)
{
    g_autoptr(GArray) dims = example_dims(cost);

    for (guint i = 0; i < dims->len; i++)
        g_string_append_printf(out, "%s%s=%" G_GINT64_FORMAT, i ? ", " : "", g_array_index(dims, Dim, i).name,
                               g_array_index(dims, Dim, i).value);
}
