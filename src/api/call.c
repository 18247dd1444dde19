/* Running a program on the caller's memory. */
#include "api/program.h"

#include "backend/modules.h"
#include "reference/exec.h"
#include "report/report.h"
#include "transform/functionalize.h"

static const Node *input_node(const SymshapeProgram *program, int i)
{
    return &program->program->graph->nodes[program->program->graph->inputs[i]];
}

/* The weights stay when the program changes, since calls may have updated its buffers. */
static bool prepare_executor(SymshapeProgram *program, GError **error)
{
    const Graph *graph = program->program->graph;

    if (program->executor)
        return true;
    if (!graph_can_run(graph))
        return error_set(error, ERROR_UNSUPPORTED,
                         "%s: it has a call that only Python can run, or that has no rule",
                         program->program->path);
    if (!program->backend && !(program->backend = backend_load(error)))
        return false;
    if (program->weights.kind == REAL_NONE &&
        !weights_load(program->program, program->backend, &program->weights, error))
        return false;

    g_autofree bool *is_fixed = g_new(bool, graph->n_inputs + 1);

    for (int i = 0; i < graph->n_inputs; i++)
        is_fixed[i] = program->weights.items[i].kind == REAL_TENSOR && !graph_writes(graph);
    program->executor =
        executor_new(program->program, &(ExecutorOptions){.backend = program->backend, .is_fixed = is_fixed});
    return true;
}

/* Inputs */

static bool read_inputs(const SymshapeProgram *program, const SymshapeTensor *const *inputs, size_t n_inputs,
                        Given *given, GError **error)
{
    int n = program->program->graph->n_inputs;
    size_t n_taken = 0;

    for (int i = 0; i < n; i++)
        n_taken += input_is_given(input_node(program, i)->input);
    if (n_inputs != n_taken || (n_taken > 0 && !inputs))
        return error_set(error, ERROR_INPUT, "the program takes %zu inputs, but is given %zu", n_taken,
                         inputs ? n_inputs : 0);
    for (int i = 0; i < n; i++) {
        const Node *node = input_node(program, i);

        if (input_is_given(node->input) &&
            !dlpack_read(*inputs++, node->input->kind == INPUT_NUMBER, &given[i], error)) {
            g_prefix_error(error, "the input %s: ", node->name);
            return false;
        }
    }
    return signature_check(program->signature, given, error);
}

static bool wrap(const BackendTable *backend, const Given *given, Real *real)
{
    /* For a tensor without elements, since NULL would ask for memory on the CPU. */
    static max_align_t nowhere;
    Number number = given->number;

    if (number.known) {
        *real = number.type == TYPE_FLOAT
                    ? (Real){REAL_FLOAT, .parts = {number.real}}
                    : (Real){number.type == TYPE_INT ? REAL_INT : REAL_BOOL, .integer = number.integer};
        return true;
    }

    RealInfo info = {.dtype = dtype_table[given->dtype].c10,
                     .rank = given->rank,
                     .sizes = given->sizes,
                     .strides = given->strides,
                     .data = given->data ? (void *)given->data : &nowhere};

    g_strlcpy(info.device, device_name(given->device).text, sizeof info.device);
    return backend->from_memory(&info, real);
}

static bool gather_inputs(const SymshapeProgram *program, const Given *given, Real all, GError **error)
{
    for (int i = 0; i < all.n; i++) {
        const Input *input = input_node(program, i)->input;

        if (input->kind == INPUT_LITERAL) {
            all.items[i] = real_from_constant(input->literal);
        } else if (!input_is_given(input)) {
            all.items[i] = real_copy(program->backend, program->weights.items[i]);
        } else if (!wrap(program->backend, &given[i], &all.items[i])) {
            g_propagate_error(error, backend_error(program->backend));
            return false;
        }
    }
    return true;
}

/* Outputs. Lists among them are flattened. */

typedef struct {
    const BackendTable *backend;
    SymshapeTensor **at;
    size_t capacity, n;
} Outputs;

static bool export_outputs(Outputs *outputs, Real value, GError **error)
{
    if (value.kind == REAL_LIST) {
        for (int i = 0; i < value.n; i++)
            if (!export_outputs(outputs, value.items[i], error))
                return false;
        return true;
    }

    size_t place = outputs->n++;

    if (place >= outputs->capacity || value.kind == REAL_NONE ||
        (outputs->at[place] = dlpack_export(outputs->backend, value, error)))
        return true;
    g_prefix_error(error, "output %zu: ", place);
    return false;
}

static void delete_outputs(const Outputs *outputs)
{
    for (size_t i = 0; i < outputs->capacity; i++) {
        if (outputs->at[i])
            outputs->at[i]->deleter(outputs->at[i]);
        outputs->at[i] = NULL;
    }
}

/* The call */

static bool execute(SymshapeProgram *program, Real inputs, Outputs *outputs, GError **error)
{
    Outcome outcome = executor_run(program->executor, inputs);

    outputs->backend = program->backend;
    if (outcome.failed)
        g_propagate_error(error, report_as_error(outcome.failed));

    bool has_outputs = !outcome.failed && export_outputs(outputs, outcome.outputs, error) &&
                       (outputs->n == outputs->capacity ||
                        error_set(error, ERROR_INPUT, "the program has run and given %zu outputs, and not %zu",
                                  outputs->n, outputs->capacity));

    outcome_clear(program->backend, &outcome);
    if (!has_outputs)
        delete_outputs(outputs);
    return has_outputs;
}

SymshapeStatus symshape_program_call(SymshapeProgram *program, const SymshapeTensor *const *inputs,
                                     size_t n_inputs, SymshapeTensor **outputs, size_t n_outputs)
{
    g_autoptr(Turn) context = program_take_turn(program);
    Outputs results = {.at = outputs, .capacity = outputs ? n_outputs : 0};
    GError *error = NULL;

    for (size_t i = 0; i < results.capacity; i++)
        outputs[i] = NULL;
    if (!context)
        return SYMSHAPE_ERROR_INPUT;

    int n = program->program->graph->n_inputs;
    g_autofree Given *given = g_new0(Given, n + 1);

    if ((!program->signature && !(program->signature = signature_new(program, &error))) ||
        !read_inputs(program, inputs, n_inputs, given, &error) || !prepare_executor(program, &error))
        return api_fail(context, error);

    Real all = real_new_list(n);
    bool has_run = gather_inputs(program, given, all, &error) && execute(program, all, &results, &error);

    real_clear(program->backend, &all);
    return has_run ? SYMSHAPE_OK : api_fail(context, error);
}
