#include "runtime/shortcuts.h"

#include "decompose/definitions.h"
#include "ops/arguments.h"
#include "ops/bind.h"

static bool is_usual(const Tensor *t)
{
    return is_on_cpu(t) && dtype_is_float(t->dtype) && numel_of(t) != INT(0) && !is_unresolved(t);
}

/* One product of matrices, for which the leading dimensions of a contiguous input are flattened. */
static void define_linear(Context *cx, Decomposition *steps, const Value *args, Value predicted)
{
    static NamedOperator t = {"aten::t", ""}, reshape = {"aten::reshape", ""}, view = {"aten::view", ""},
                         mm = {"aten::mm", ""}, addmm = {"aten::addmm", ""};
    const Tensor *input = args[0].tensor, *weight = args[1].tensor;
    const Tensor *bias = args[2].kind == VALUE_TENSOR ? args[2].tensor : NULL;
    bool is_matrix = input->rank == 2;

    if (!is_usual(input) || !is_usual(weight) || weight->rank != 2 || input->rank < 2 ||
        (!is_matrix && !input->layout->row_major) ||
        (bias && (bias->rank != 1 || !bias->layout->row_major || bias->dtype != input->dtype)))
        return;

    Expr *flat_sizes = arena_new(&cx->arena, Expr, 2);

    flat_sizes[1] = input->sizes[input->rank - 1];
    flat_sizes[0] = expr_floordiv(cx, numel_of(input), flat_sizes[1]);

    Value flat =
        is_matrix ? args[0] : ADD_STEP(cx, steps, &reshape, args[0], ints_value((Ints){flat_sizes, 2}));
    Value columns = ADD_STEP(cx, steps, &t, args[1]);
    Value product =
        bias ? ADD_STEP(cx, steps, &addmm, args[2], flat, columns) : ADD_STEP(cx, steps, &mm, flat, columns);

    steps->result =
        is_matrix ? product : ADD_STEP(cx, steps, &view, product, ints_value(sizes_of(predicted.tensor)));
}

static void define_batch_norm(Context *cx, Decomposition *steps, const Value *args, Value predicted)
{
    enum { TRAINING = 5, N_NATIVE_ARGUMENTS = 8 };
    static NamedOperator native = {"aten::native_batch_norm", ""}, getitem = {"python::getitem", ""};

    if (is_usual(args[0].tensor) && !value_flag(cx, args[TRAINING]))
        steps->result =
            ADD_STEP(cx, steps, &getitem, decomposition_add(cx, steps, &native, args, N_NATIVE_ARGUMENTS),
                     number_value(INT(0)));
}

static void define_mean(Context *cx, Decomposition *steps, const Value *args, Value predicted)
{
    enum { N_SUMMED_ARGUMENTS = 3, DTYPE = 3 };
    static NamedOperator sum = {"aten::sum", "dim_IntList"}, divide = {"aten::div", "Tensor"};
    const Tensor *input = args[0].tensor;

    if (is_usual(input) && input->dtype == DTYPE_FLOAT32 && args[DTYPE].kind == VALUE_NONE)
        steps->result =
            ADD_STEP(cx, steps, &divide, decomposition_add(cx, steps, &sum, args, N_SUMMED_ARGUMENTS),
                     tensor_value(number_to_tensor(
                         cx, number_value(expr_floordiv(cx, numel_of(input), numel_of(predicted.tensor))))));
}

Decomposition shortcut_of(Context *cx, const Operator *op, const Value *args, Value predicted)
{
    static const struct {
        const char *label;
        void (*define)(Context *cx, Decomposition *steps, const Value *args, Value predicted);
    } shortcuts[] = {{"aten.linear.default", define_linear},
                     {"aten.batch_norm.default", define_batch_norm},
                     {"aten.mean.dim", define_mean}};
    Decomposition steps = {0};

    for (size_t i = 0; i < G_N_ELEMENTS(shortcuts); i++)
        if (strcmp(op->label, shortcuts[i].label) == 0)
            shortcuts[i].define(cx, &steps, args, predicted);
    return steps;
}
