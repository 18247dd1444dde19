/* Comparing the outputs of two runs. */
#include "fuzz/examine.h"
#include "fuzz/faults.h"

#include <malloc.h>

typedef struct {
    Run *original, *other;
} Outputs;

/* As integers or as doubles, in the memory of the other run. */
static void compare_elements(Machine *machine, const Tensor *found, const Tensor *expected)
{
    DType wide = dtype_is_integral(found->dtype)  ? DTYPE_INT64
                 : dtype_is_complex(found->dtype) ? DTYPE_COMPLEX128
                                                  : DTYPE_FLOAT64;
    gint64 n = expr_value(numel_of(found)) * (dtype_is_complex(wide) ? 2 : 1);
    Value copies[2];
    const void *a = machine_bytes(machine, found, wide, &copies[0]);
    const void *b = machine_bytes(machine, expected, wide, &copies[1]);

    for (gint64 i = 0; i < n; i++)
        if (wide == DTYPE_INT64 ? ((const gint64 *)a)[i] != ((const gint64 *)b)[i]
                                : !reals_alike(((const double *)a)[i], ((const double *)b)[i]))
            context_fail(machine->cx, ERROR_MISMATCH, "it gives other elements");
}

static void compare_outputs(void *data)
{
    const Outputs *outputs = data;
    Machine *machine = outputs->other->machine;
    const Graph *graph = outputs->original->program->graph;

    machine_offer(machine, outputs->original->machine, outputs->original->outputs);

    Value expected = machine_take(machine, NONE), found = outputs->other->outputs;

    for (int i = 0; i < expected.n; i++) {
        Value a = found.items[i], b = expected.items[i], operand = graph->outputs.items[i];

        machine->cx->subject = operand.kind == VALUE_REF ? &graph->nodes[operand.n] : NULL;
        if (a.kind == VALUE_NUMBER && b.kind == VALUE_NUMBER && a.number != b.number)
            context_fail(machine->cx, ERROR_MISMATCH, "it gives %E for %E", a.number, b.number);
        if (a.kind != VALUE_TENSOR || b.kind != VALUE_TENSOR)
            continue;
        if (a.tensor->dtype != b.tensor->dtype || !ints_identical(sizes_of(a.tensor), sizes_of(b.tensor)))
            context_fail(machine->cx, ERROR_MISMATCH, "it gives %s%I for %s%I",
                         dtype_table[a.tensor->dtype].short_name, sizes_of(a.tensor),
                         dtype_table[b.tensor->dtype].short_name, sizes_of(b.tensor));
        if (dtype_in(a.tensor->dtype, STANDARD))
            compare_elements(machine, a.tensor, b.tensor);
    }
}

bool outputs_agree(Run *original, Run *other, GError **error)
{
    return trap_run(&other->running->cx->trap, compare_outputs, &(Outputs){original, other}, error);
}

/* From now on, memory is filled with a pattern when it is allocated or freed; 0 for none. */
static void perturb_memory(int pattern)
{
#ifdef M_PERTURB
    mallopt(M_PERTURB, pattern);
#endif
}

/* Some kernels leave a part of a result unwritten, or read past an operand. A second run would mostly get the
 * memory of the first, so that is overwritten. */
bool repeats_its_results(Run *original)
{
    static const int patterns[] = {0x40, 0xbf};
    const RunOptions options = {.sizes = original->options->sizes,
                                .is_reference = true,
                                .backend = original->options->backend,
                                .formulas = original->formulas};
    bool repeats = !leaves_elements_undefined(original->running->top);

    for (size_t i = 0; i < G_N_ELEMENTS(patterns) && repeats; i++) {
        perturb_memory(patterns[i]);

        g_autoptr(Run) again = run_program(original->program, &options, NULL);

        repeats = !again->failed && outputs_agree(original, again, NULL);
    }
    perturb_memory(0);
    return repeats;
}
