/* The guards of a call from C. A program is only right for the dtypes, devices, sizes and strides that it
 * declares, and takes its inputs to lie apart. */
#include "api/program.h"

#include "expr/print.h"
#include "expr/symbol.h"
#include "reference/sample.h"
#include "transform/functionalize.h"

struct Signature {
    const Graph *graph;
    Options options;
    Propagation *propagation; /* of the inputs alone */
    const Value *declared;    /* by input */
    bool writes_to_inputs;
};

static const Node *input_node(const Signature *signature, int i)
{
    return &signature->graph->nodes[signature->graph->inputs[i]];
}

typedef struct {
    const Frame *frame;
    bool is_found;
} Writes;

static void note_input_storage(Value value, const Param *param, void *is_found)
{
    const Storage *first = value.kind == VALUE_TENSOR ? value.tensor->storage : NULL;

    for (const Storage *each = first; each; each = each->twin == first ? NULL : each->twin)
        *(bool *)is_found |= each->is_input;
}

static void note_write(Value operand, const Param *param, void *data)
{
    Writes *writes = data;

    if (param->is_written && operand.kind == VALUE_REF)
        operand_visit(writes->frame->values[operand.n], NULL, note_input_storage, &writes->is_found);
}

static bool may_write_to_inputs(const Program *program)
{
    if (!graph_writes(program->graph))
        return false;

    g_autoptr(Propagation) propagation = propagate(program, &(Options){0});
    Writes writes = {propagation->top, propagation->error || graph_has_subgraphs(program->graph)};

    for (int i = 0; i < program->graph->n_nodes && !writes.is_found; i++)
        node_visit_operands(&program->graph->nodes[i], note_write, &writes);
    return writes.is_found;
}

static void declare(void *data)
{
    Signature *signature = data;

    signature->declared = make_inputs(signature->propagation, &signature->options);
    for (int i = 0; i < signature->graph->n_inputs; i++) {
        const Node *node = input_node(signature, i);

        if (input_is_given(node->input) && node->input->kind == INPUT_TENSOR &&
            (node->input->shares_with >= 0 || signature->declared[i].tensor->offset != INT(0)))
            context_fail(signature->propagation->cx, ERROR_UNSUPPORTED,
                         "%s is declared to lie in a larger storage, which DLPack cannot describe", node->name);
    }
}

Signature *signature_new(const SymshapeProgram *program, GError **error)
{
    Signature *signature = g_new(Signature, 1);

    *signature =
        (Signature){.graph = program->program->graph,
                    .options = program_options(program),
                    .propagation = propagation_new(program->program),
                    .writes_to_inputs = program->updates_inputs || may_write_to_inputs(program->program)};
    if (!trap_run(&signature->propagation->cx->trap, declare, signature, error))
        g_clear_pointer(&signature, signature_free);
    return signature;
}

void signature_free(Signature *signature)
{
    propagation_free(signature->propagation);
    g_free(signature);
}

/* Symbols */

static bool has_elements(const Given *given)
{
    for (int d = 0; d < given->rank; d++)
        if (given->sizes[d] == 0)
            return false;
    return true;
}

static void solve_from(Number *bindings, Value declared, const Given *given, bool uses_strides)
{
    if (declared.kind == VALUE_NUMBER)
        solve_binding(bindings, declared.number, given->number);
    for (int d = 0; declared.kind == VALUE_TENSOR && d < given->rank; d++) {
        solve_binding(bindings, declared.tensor->sizes[d], number_int(given->sizes[d]));
        if (uses_strides)
            solve_binding(bindings, declared.tensor->strides[d], number_int(given->strides[d]));
    }
}

/* A size such as n + m is solved once another has given n. Strides only give the symbols that no size has. */
static void solve_symbols(const Signature *signature, const Given *given, Number *bindings)
{
    enum { N_PASSES = 3 };

    for (int pass = 1; pass <= N_PASSES; pass++)
        for (int i = 0; i < signature->graph->n_inputs; i++)
            if (input_is_given(input_node(signature, i)->input))
                solve_from(bindings, signature->declared[i], &given[i], pass == N_PASSES);
}

static bool check_ranges(const Context *cx, const Number *bindings, GError **error)
{
    for (guint i = 0; i < cx->symbols->len; i++) {
        const Symbol *symbol = context_symbol(cx, i);
        gint64 value = bindings[i].integer, nearest = CLAMP(value, symbol->declared.min, symbol->declared.max);

        if (bindings[i].known && bindings[i].type == TYPE_INT && value != nearest)
            return error_set(error, ERROR_INPUT,
                             "%s is %" G_GINT64_FORMAT ", but must be at %s %" G_GINT64_FORMAT, symbol->name,
                             value, value < nearest ? "least" : "most", nearest);
    }
    return true;
}

/* One input. The errors leave out its name. */

static bool check_kind(Value declared, const Given *given, GError **error)
{
    if (declared.kind == VALUE_NUMBER)
        return expr_type(declared.number) == given->number.type ||
               error_set(error, ERROR_INPUT, "it must be %s, but is %s", value_describe(declared),
                         dtype_name(given->dtype));

    const Tensor *t = declared.tensor;

    return (t->dtype == given->dtype && t->rank == given->rank && device_equal(t->device, given->device)) ||
           error_set(error, ERROR_INPUT, "it must be %s of rank %d on %s, but is %s of rank %d on %s",
                     dtype_name(t->dtype), t->rank, device_name(t->device).text, dtype_name(given->dtype),
                     given->rank, device_name(given->device).text);
}

/* `dim` is -1 for the value of an input that is a number. */
static bool check_number(Expr formula, const Number *bindings, const char *what, int dim, gint64 found,
                         GError **error)
{
    Number expected;
    bool is_known = expr_evaluate(formula, bindings, &expected);

    if (is_known && expected.integer == found)
        return true;

    g_autofree char *text = expr_to_string(formula);
    g_autoptr(GString) message = g_string_new(what);

    if (dim >= 0)
        g_string_append_printf(message, " %d", dim);
    g_string_append_printf(message, " is %" G_GINT64_FORMAT ", but must be %s", found, text);
    if (!is_known)
        g_string_append(message, ", which the inputs do not determine");
    else if (!expr_is_constant(formula))
        g_string_append_printf(message, ", which is %" G_GINT64_FORMAT, expected.integer);
    return error_set(error, ERROR_INPUT, "%s", message->str);
}

static bool check_layout(Value declared, const Number *bindings, Given *given, GError **error)
{
    if (declared.kind == VALUE_NUMBER)
        return given->number.type == TYPE_FLOAT ||
               check_number(declared.number, bindings, "it", -1, given->number.integer, error);
    for (int d = 0; d < given->rank; d++)
        if (!check_number(declared.tensor->sizes[d], bindings, "size", d, given->sizes[d], error))
            return false;
    for (int d = 0; d < given->rank; d++) {
        Expr formula = declared.tensor->strides[d];
        Number stride;

        if ((given->sizes[d] == 1 || !has_elements(given)) && expr_evaluate(formula, bindings, &stride))
            given->strides[d] = stride.integer;
        if (!check_number(formula, bindings, "stride", d, given->strides[d], error))
            return false;
    }
    return true;
}

/* Shared memory */

typedef struct {
    guintptr start, end;
    const char *name;
} Span;

static int compare_starts(const void *a, const void *b)
{
    return (((const Span *)a)->start > ((const Span *)b)->start) -
           (((const Span *)a)->start < ((const Span *)b)->start);
}

static Span span_of(const Given *given, const char *name)
{
    guintptr length = 1;

    for (int d = 0; d < given->rank; d++)
        length += (guintptr)(given->sizes[d] - 1) * (guintptr)given->strides[d];
    return (Span){(guintptr)given->data, (guintptr)given->data + length * (guintptr)dtype_bytes(given->dtype),
                  name};
}

static bool check_apart(const Signature *signature, const Given *given, GError **error)
{
    g_autofree Span *spans = g_new(Span, signature->graph->n_inputs + 1);
    size_t n = 0;

    for (int i = 0; i < signature->graph->n_inputs; i++)
        if (given[i].data && !given[i].number.known && has_elements(&given[i]))
            spans[n++] = span_of(&given[i], input_node(signature, i)->name);
    qsort(spans, n, sizeof *spans, compare_starts);
    for (size_t i = 1; i < n; i++)
        if (spans[i].start < spans[i - 1].end)
            return error_set(
                error, ERROR_INPUT,
                "%s and %s overlap in memory, which a program that writes to its inputs does not expect",
                spans[i - 1].name, spans[i].name);
    return true;
}

static bool name_input(const Signature *signature, int i, GError **error)
{
    g_prefix_error(error, "the input %s: ", input_node(signature, i)->name);
    return false;
}

bool signature_check(const Signature *signature, Given *given, GError **error)
{
    const Context *cx = signature->propagation->cx;
    g_autofree Number *bindings = g_new0(Number, cx->symbols->len + 1);
    int n = signature->graph->n_inputs;

    for (int i = 0; i < n; i++)
        if (input_is_given(input_node(signature, i)->input) &&
            !check_kind(signature->declared[i], &given[i], error))
            return name_input(signature, i, error);
    solve_symbols(signature, given, bindings);
    if (!check_ranges(cx, bindings, error))
        return false;
    for (int i = 0; i < n; i++)
        if (input_is_given(input_node(signature, i)->input) &&
            !check_layout(signature->declared[i], bindings, &given[i], error))
            return name_input(signature, i, error);
    return !signature->writes_to_inputs || check_apart(signature, given, error);
}
