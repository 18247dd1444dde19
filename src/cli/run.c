#include "cli/command.h"

#include "formats/fxtext/write.h"
#include "reference/exec.h"
#include "report/report.h"

enum { MAX_REPEAT = 10000000 };

static void describe_gpu(GString *out, const Gpu *gpu, bool has_toolkit)
{
    g_string_append_printf(out, "device: cuda:%d", gpu->index);
    if (has_toolkit)
        g_string_append_printf(out, ", %s, sm_%d%d, %zu of %zu MiB free", gpu->info.name, gpu->info.major,
                               gpu->info.minor, gpu->info.free_bytes >> 20, gpu->info.total_bytes >> 20);
    g_string_append_c(out, '\n');
}

static void describe_inputs(GString *out, const Run *run)
{
    static const char *const sources[] = {
        [SOURCE_SAMPLES] = "the archive's samples", [SOURCE_RANDOM] = "random"};
    g_autofree char *files = run->source == SOURCE_FILE ? g_strjoinv(" ", (char **)run->options->inputs) : NULL;

    text_write_printable(g_string_append(out, "inputs: "), files ? files : sources[run->source]);
    for (int i = 0; i < run->bound.n_dims; i++)
        g_string_append_printf(out, "%s%s=%" G_GINT64_FORMAT, i ? " " : ", ", run->bound.dims[i].name,
                               run->bound.dims[i].value);
    if (run->samples_fault)
        text_write_printable(g_string_append(out, "\nsamples: the archive's file of them cannot be used: "),
                             run->samples_fault);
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

static void describe_checks(GString *out, const Run *run)
{
    int unruled = run->counts.unruled;
    const char *caveat = unruled > 0 ? " at these sizes, as far as they have rules"
                                     : " at these sizes, which lie outside the formulas' assumptions";

    if (unruled > 0)
        g_string_append_printf(out,
                               "took the results of %d custom operator%s as they came, for lack of a rule\n",
                               unruled, plural(unruled));
    if (run->options->verify)
        g_string_append_printf(out, "verified %d value%s%s\n", run->n_verified, plural(run->n_verified),
                               run->formulas_apply ? "" : caveat);
    if (run->options->compare)
        g_string_append_printf(out, "compared %d tensor%s with the CPU's\n", run->n_compared,
                               plural(run->n_compared));
}

static void describe_times(GString *out, const Run *run)
{
    int n = run->options->repeat;

    g_string_append_printf(out, "timed %d %s%s: median %.1f us, least %.1f us, most %.1f us\n", n,
                           run->options->cuda_graph ? "replay" : "run", plural(n),
                           (run->seconds[(n - 1) / 2] + run->seconds[n / 2]) / 2 * 1e6, run->seconds[0] * 1e6,
                           run->seconds[n - 1] * 1e6);
}

static void print_summary(const Run *run)
{
    g_autoptr(GString) text = g_string_new(NULL);
    Counts counts = run->counts;

    for (int i = 0; run->gpus && i < run->gpus->n; i++)
        describe_gpu(text, &run->gpus->at[i], run->gpus->toolkit);
    describe_inputs(text, run);
    describe_outputs(text, run->program->graph, run->program->graph->outputs, run->outputs);
    g_string_append_printf(text, "ran %d operator%s and %d .item() call%s\n", counts.launches,
                           plural(counts.launches), counts.reads, plural(counts.reads));
    describe_checks(text, run);
    if (run->options->cuda_graph)
        g_string_append(text, "captured and replayed a CUDA graph\n");
    if (run->options->repeat)
        describe_times(text, run);
    print_text(text);
}

static Status run_file(const char *path, ReadOptions reading, char *const *libraries, const RunOptions *options)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(OperatorTable) custom = libraries_load(libraries, &error);
    Status status = STATUS_FINE;

    if (!custom)
        return show_error(error);
    reading.registered = custom;

    g_autoptr(GPtrArray) programs = read_one_program(path, &reading, &status);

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
    g_auto(GStrv) inputs = NULL, libraries = NULL;
    g_autofree char *outputs = NULL, *device_text = NULL, *compare = NULL;
    gboolean verify = FALSE, cuda_graph = FALSE;
    int seed = 0, repeat = 0;
    Device device;
    const GOptionEntry entries[] = {
        {"verify", 0, 0, G_OPTION_ARG_NONE, &verify, "Compare every real result with its prediction", NULL},
        {"inputs", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &inputs,
         "Take the inputs from a safetensors, .npy or .npz file; may be repeated", "FILE"},
        {"outputs", 0, 0, G_OPTION_ARG_FILENAME, &outputs, "Save the results as a safetensors file", "FILE"},
        {"seed", 0, 0, G_OPTION_ARG_INT, &seed, "Seed the random inputs and operators (default 0)", "N"},
        {"load", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &libraries,
         "Load a library of custom operators; may be repeated", "LIB.so"},
        {"device", 0, 0, G_OPTION_ARG_STRING, &device_text, "Run there (default: where it was traced)",
         "cpu|cuda"},
        {"compare", 0, 0, G_OPTION_ARG_STRING, &compare,
         "Also run on the CPU, and name the first value that differs", "cpu"},
        {"cuda-graph", 0, 0, G_OPTION_ARG_NONE, &cuda_graph,
         "Capture the kernels as a CUDA graph, and replay it", NULL},
        {"repeat", 0, 0, G_OPTION_ARG_INT, &repeat, "After the first run, time this many more", "N"},
        {NULL},
    };

    if (!parse_flags(&run_command, entries, &sizes, &argc, &argv, 1, 1) ||
        !spares_inputs(&run_command, outputs, (char *[]){argv[1], NULL}) ||
        !spares_inputs(&run_command, outputs, inputs) || !spares_inputs(&run_command, outputs, libraries))
        return STATUS_USAGE;
    if (device_text && (!device_parse(device_text, &device) || device.type == DEVICE_META))
        return complain(&run_command, "--device takes cpu, cuda or cuda:N, not %s", device_text);
    if (compare && strcmp(compare, "cpu") != 0)
        return complain(&run_command, "--compare takes cpu, not %s", compare);
    if (repeat < 0 || repeat > MAX_REPEAT)
        return complain(&run_command, "--repeat takes a number up to %d, not %d", MAX_REPEAT, repeat);
    return run_file(argv[1], sizes.reading, libraries,
                    &(RunOptions){.sizes = sizes.options,
                                  .inputs = (const char *const *)inputs,
                                  .outputs = outputs,
                                  .verify = verify,
                                  .seed = (guint32)seed,
                                  .device = device_text ? &device : NULL,
                                  .compare = compare,
                                  .cuda_graph = cuda_graph,
                                  .repeat = repeat});
}

const Command run_command = {
    .name = "run",
    .operands = "FILE",
    .summary = "Run a program on libtorch's kernels",
    .examples = "  symshape run --verify model.pt2\n"
                "  symshape run --inputs in.safetensors --outputs out.safetensors model.pt2\n"
                "  symshape run --dim h=37 --dim w=50 graph.py\n"
                "  symshape run --device cuda --compare cpu fx_graph_runnable.py\n"
                "  symshape run --device cuda --cuda-graph --repeat 100 model.pt2\n",
    .run = run,
};
