#include "cli/command.h"

#include <stdio.h>

static void print_operator(const Operator *op, bool with_effects)
{
    static const struct {
        Effects effect;
        const char *word;
    } words[] = {
        {EFFECT_ASSERTS, "asserts"},
        {EFFECT_CHECKS_METADATA, "checks-metadata"},
        {EFFECT_READS_DATA, "reads-data"},
        {EFFECT_DRAWS, "random"},
        {EFFECT_DROPS_OUT, "dropout"},
        {EFFECT_COMMUNICATES, "communicates"},
        {EFFECT_UNINITIALISED, "uninitialised"},
        {EFFECT_KEEPS_STATISTICS, "keeps-statistics"},
        {EFFECT_OTHER, "other"},
    };

    fputs(op->label, stdout);
    for (size_t i = 0; with_effects && i < G_N_ELEMENTS(words); i++)
        if (operator_has(op, words[i].effect))
            printf(" %s", words[i].word);
    putchar('\n');
}

static Status ops(int argc, char **argv)
{
    gboolean missing = FALSE, with_effects = FALSE;
    const GOptionEntry entries[] = {
        {"missing", 0, 0, G_OPTION_ARG_NONE, &missing, "List the operators that have no rule instead", NULL},
        {"effects", 0, 0, G_OPTION_ARG_NONE, &with_effects, "Also print each operator's side effects", NULL},
        {NULL},
    };

    if (!parse_flags(&ops_command, entries, NULL, &argc, &argv, 0, 1))
        return STATUS_USAGE;
    g_autoptr(OperatorTable) table = operator_table_new();
    g_autoptr(GPtrArray) all = operator_list(table);
    const char *pattern = argc > 1 ? argv[1] : "";
    int shown = 0;
    for (guint i = 0; i < all->len; i++) {
        const Operator *op = g_ptr_array_index(all, i);
        if ((op->form == FORM_UNSUPPORTED) == missing && op->space != NAMESPACE_PYTHON &&
            operator_matches(op, pattern)) {
            print_operator(op, with_effects);
            shown++;
        }
    }
    if (shown > 0)
        return STATUS_FINE;
    fprintf(stderr, "symshape: no operator %s a rule matches %s\n", missing ? "without" : "with", pattern);
    return STATUS_WRONG;
}

const Command ops_command = {
    .name = "ops",
    .operands = "[PATTERN]",
    .summary = "List the operators that have rules",
    .examples = "  symshape ops conv\n"
                "  symshape ops --missing 'linalg_*'\n",
    .run = ops,
};
