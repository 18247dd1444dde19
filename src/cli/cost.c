#include "cli/command.h"

#include "report/cost.h"
#include "report/report.h"

typedef struct {
    SizeFlags sizes;
    gboolean json;
    char *budget, *vary, *plot, *gpu;
} Request;

static bool write_plot(const Cost *cost, const char *path, GError **error)
{
    g_autoptr(GString) svg = g_string_new(NULL);

    return report_cost_plot(svg, cost, error) && file_write(path, svg, error);
}

static Status show_cost(const Request *request, const Program *program, Fit *fit)
{
    g_autoptr(Cost) cost = cost_of(program, &request->sizes.options);
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GError) error = NULL;
    const Propagation *propagation = cost->propagation;

    if (propagation->error && !request->json)
        return show_failure(propagation);
    if (propagation->error)
        report_json(text, propagation);
    else if ((fit && !cost_fit(cost, &request->sizes.options, fit, &error)) ||
             (request->plot && !write_plot(fit ? fit->cost : cost, request->plot, &error)))
        return show_unread(program->path, error, request->json);
    else
        (request->json ? report_cost_json : report_cost_text)(text, cost, fit);
    print_text(text);
    return propagation->error || !fit || fit->found ? status_of(propagation->error) : STATUS_WRONG;
}

static Status cost_file(Request *request, const char *path)
{
    g_autoptr(GPtrArray) programs = NULL;
    g_auto(Fit) fit = {request->vary};
    g_autoptr(GError) error = NULL;
    Status status = STATUS_FINE;
    guint8 gpu = 0;

    if (!request->budget != !request->vary)
        return complain(&cost_command, "--fit and --vary go together");
    if (request->budget && !budget_parse(request->budget, &fit.budget, NULL))
        return complain(&cost_command, "--fit takes a size such as 24GiB, 80GB or 1000000, not %s",
                        request->budget);
    if (request->gpu && !gpu_parse(request->gpu, &gpu, &error))
        return complain(&cost_command, "%s", error->message);
    request->sizes.reading.modules = true;
    programs = read_one_program(path, &request->sizes.reading, &status);
    if (!programs)
        return status;

    Program *program = programs->pdata[0];

    program->gpu = gpu;
    return show_cost(request, program, request->budget ? &fit : NULL);
}

static Status cost(int argc, char **argv)
{
    Request request = {0};
    const GOptionEntry entries[] = {
        {"json", 0, 0, G_OPTION_ARG_NONE, &request.json, "Print one line of JSON", NULL},
        {"fit", 0, 0, G_OPTION_ARG_STRING, &request.budget, "Find the largest size whose peak is within this",
         "BYTES"},
        {"vary", 0, 0, G_OPTION_ARG_STRING, &request.vary, "The input symbol that --fit varies", "NAME"},
        {"gpu", 0, 0, G_OPTION_ARG_STRING, &request.gpu, "Count as this GPU's kernels and allocator would",
         "sm_90"},
        {"plot", 0, 0, G_OPTION_ARG_FILENAME, &request.plot, "Draw the live memory along the program",
         "OUT.svg"},
        {NULL},
    };
    Status status = parse_flags(&cost_command, entries, &request.sizes, &argc, &argv, 1, 1) &&
                            spares_inputs(&cost_command, request.plot, (char *[]){argv[1], NULL})
                        ? cost_file(&request, argv[1])
                        : STATUS_USAGE;

    size_flags_clear(&request.sizes);
    g_free(request.budget);
    g_free(request.vary);
    g_free(request.plot);
    g_free(request.gpu);
    return status;
}

const Command cost_command = {
    .name = "cost",
    .operands = "FILE",
    .summary = "Print FLOPs, parameter bytes and peak memory as formulas, and find what fits",
    .examples = "  symshape cost model.pt2\n"
                "  symshape cost --dim seq=4096 --fit 24GiB --vary batch model.pt2\n"
                "  symshape cost --dim h=224 --dim w=224 --plot memory.svg graph.py\n",
    .run = cost,
};
