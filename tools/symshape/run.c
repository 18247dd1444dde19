#include "command.h"

#include "exec/exec.h"
#include "report/report.h"

static void describe_inputs(GString *out, const Run *run)
{
    static const char *const sources[] = {
        [SOURCE_SAMPLES] = "the archive's samples", [SOURCE_RANDOM] = "random"};

    g_string_append_printf(out, "inputs: %s",
                           run->source == SOURCE_FILE ? run->options->inputs : sources[run->source]);
    for (int i = 0; i < run->bound.n_dims; i++)
        g_string_append_printf(out, "%s%s=%" G_GINT64_FORMAT, i ? " " : ", ", run->bound.dims[i].name,
                               run->bound.dims[i].value);
    if (run->n_invented_weights > 0)
        g_string_append_printf(out, "\nweights: %d that the file does not hold are random",
                               run->n_invented_weights);
    g_string_append_c(out, '\n');
}

static void describe_outputs(GString *out, const Graph *graph, Value operand, Value value)
{
    for (int i = 0; value_is_list(value) && i < value.n; i++)
        describe_outputs(out, graph, operand.kind == VALUE_LIST ? operand.items[i] : operand,
                         value_item(value, i));
    if (operand.kind == VALUE_REF && (value.kind == VALUE_TENSOR || value.kind == VALUE_NUMBER)) {
        g_string_append_printf(out, "%s: ", graph->nodes[operand.n].name);
        describe_value(out, value);
        g_string_append_c(out, '\n');
    }
}

static void print_summary(const Run *run)
{
    g_autoptr(GString) text = g_string_new(NULL);

    describe_inputs(text, run);
    describe_outputs(text, run->program->graph, run->program->graph->outputs, run->outputs);
    g_string_append_printf(text, "ran %d operator%s and read %d number%s from tensors\n", run->n_launches,
                           plural(run->n_launches), run->n_reads, plural(run->n_reads));
    if (run->options->verify)
        g_string_append_printf(
            text, "verified %d value%s%s\n", run->n_verified, plural(run->n_verified),
            run->formulas_apply ? "" : " at these sizes, which lie outside the formulas' assumptions");
    print_text(text);
}

static Status run_file(const char *path, const ReadOptions *reading, const RunOptions *options)
{
    Status status = STATUS_FINE;
    g_autoptr(GPtrArray) programs = read_one_program(path, reading, &status);
    g_autoptr(GError) error = NULL;

    if (!programs)
        return status;
    g_autoptr(Run) run = run_program(g_ptr_array_index(programs, 0), options, &error);
    if (!run)
        return show_error(error);
    if (run->failed)
        return show_failure(run->failed);
    print_summary(run);
    return STATUS_FINE;
}

static Status run(int argc, char **argv)
{
    g_auto(SizeFlags) sizes = {0};
    g_autofree char *inputs = NULL, *outputs = NULL;
    gboolean verify = FALSE;
    int seed = 0;
    const GOptionEntry entries[] = {
        {"verify", 0, 0, G_OPTION_ARG_NONE, &verify, "Hold every real result against its prediction", NULL},
        {"inputs", 0, 0, G_OPTION_ARG_FILENAME, &inputs, "Take the inputs from a safetensors file", "FILE"},
        {"outputs", 0, 0, G_OPTION_ARG_FILENAME, &outputs, "Save the results as a safetensors file", "FILE"},
        {"seed", 0, 0, G_OPTION_ARG_INT, &seed, "Seed the random inputs and operators (default 0)", "N"},
        {NULL},
    };

    if (!parse_flags(&run_command, entries, &sizes, &argc, &argv, 1, 1))
        return STATUS_USAGE;
    return run_file(argv[1], &sizes.reading,
                    &(RunOptions){sizes.options, inputs, outputs, verify, (guint32)seed});
}

const Command run_command = {
    "run",
    "FILE",
    "Run a program on libtorch's kernels",
    "  symshape run --verify model.pt2\n"
    "  symshape run --inputs in.safetensors --outputs out.safetensors model.pt2\n"
    "  symshape run --dim h=37 --dim w=50 graph.py\n",
    run,
};
