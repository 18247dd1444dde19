/* The oracle `plan`: the planned executor gives the very bits and strides that the reference executor gives,
 * both when it writes its plans and when it replays them. */
#include "fuzz/examine.h"

static bool have_same_strides(const Run *original, const Run *planned, int output)
{
    Value a = original->outputs.items[output], b = planned->outputs.items[output];

    for (int d = 0; a.kind == VALUE_TENSOR && numel_of(a.tensor) != INT(0) && d < a.tensor->rank; d++)
        if (a.tensor->sizes[d] != INT(1) &&
            expr_value(a.tensor->strides[d]) != expr_value(b.tensor->strides[d]))
            return false;
    return true;
}

static bool check_once(Run *original, const RunOptions *options, const char *occasion, Finding *finding)
{
    g_autoptr(Run) run = run_program(original->program, options, NULL);
    g_autoptr(GError) error = NULL;
    const Graph *graph = original->program->graph;

    if (run->failed)
        return !repeats_its_results(original) ||
               finding_set(finding, ORACLE_PLAN, run->failed->cx->subject, "%s, it fails: %s", occasion,
                           run->failed->error->message);
    if (!outputs_agree(original, run, &error))
        return !repeats_its_results(original) ||
               finding_set(finding, ORACLE_PLAN, run->running->cx->subject, "%s, %s", occasion, error->message);
    for (int i = 0; i < graph->outputs.n; i++)
        if (!have_same_strides(original, run, i))
            return finding_set(finding, ORACLE_PLAN, &graph->nodes[graph->outputs.items[i].n],
                               "%s, it gives other strides", occasion);
    return true;
}

bool check_planned(Executor *executor, Run *original, Finding *finding)
{
    static const char *const occasions[] = {"planned", "replayed", "replayed again"};
    const RunOptions options = {.sizes = original->options->sizes,
                                .backend = original->options->backend,
                                .formulas = original->formulas,
                                .executor = executor};

    for (size_t i = 0; i < G_N_ELEMENTS(occasions); i++)
        if (!check_once(original, &options, occasions[i], finding))
            return false;
    return true;
}
