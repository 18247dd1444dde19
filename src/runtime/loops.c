#include "runtime/loops.h"

#include <math.h>

/* Beyond this many elements, the kernels' wider vectors win. */
enum { MAX_ELEMENTS = 2048, LOOP_RANK = 4, A_NUMBER = -1 };

typedef enum { COPY, ADD, SUBTRACT, MULTIPLY, DIVIDE, NEGATE, SQUARE, INVERSE_ROOT } Operation;

typedef struct {
    int source; /* a register, or A_NUMBER */
    float number;
    gint64 offset, strides[LOOP_RANK];
} Operand;

struct Loop {
    Operation operation;
    int sizes[LOOP_RANK];
    Operand result, operands[2];
};

/* Running */

static inline float compute(Operation operation, float a, float b)
{
    switch (operation) {
    case ADD: return a + b;
    case SUBTRACT: return a - b;
    case MULTIPLY: return a * b;
    case DIVIDE: return a / b;
    case NEGATE: return -a;
    case SQUARE: return a * a;
    case INVERSE_ROOT: return 1 / sqrtf(a);
    default: return a;
    }
}

/* Each call of these two has constants for some arguments, and so becomes a loop of its own. */
G_ALWAYS_INLINE static inline void run_row(Operation operation, int n, float *restrict result,
                                           gint64 result_step, const float *a, gint64 a_step, const float *b,
                                           gint64 b_step)
{
    for (int i = 0; i < n; i++)
        result[i * result_step] = compute(operation, a[i * a_step], b[i * b_step]);
}

static const float *start_of(const Operand *operand, void *const *elements)
{
    return operand->source == A_NUMBER ? &operand->number
                                       : (const float *)elements[operand->source] + operand->offset;
}

static inline gint64 row_at(const Operand *operand, int i, int j, int k)
{
    return i * operand->strides[0] + j * operand->strides[1] + k * operand->strides[2];
}

G_ALWAYS_INLINE static inline void run_rows(Operation operation, const Loop *loop, void *const *elements)
{
    enum { INNER = LOOP_RANK - 1 };
    const Operand *a = &loop->operands[0], *b = &loop->operands[1];
    const float *a_start = start_of(a, elements), *b_start = start_of(b, elements);
    float *result_start = (float *)start_of(&loop->result, elements);
    gint64 result_step = loop->result.strides[INNER], a_step = a->strides[INNER], b_step = b->strides[INNER];

    for (int i = 0; i < loop->sizes[0]; i++) {
        for (int j = 0; j < loop->sizes[1]; j++) {
            for (int k = 0; k < loop->sizes[2]; k++) {
                float *result = result_start + row_at(&loop->result, i, j, k);
                const float *a_row = a_start + row_at(a, i, j, k), *b_row = b_start + row_at(b, i, j, k);

                if (result_step == 1 && a_step == 1 && b_step == 1)
                    run_row(operation, loop->sizes[INNER], result, 1, a_row, 1, b_row, 1);
                else if (result_step == 1 && a_step == 1 && b_step == 0)
                    run_row(operation, loop->sizes[INNER], result, 1, a_row, 1, b_row, 0);
                else
                    run_row(operation, loop->sizes[INNER], result, result_step, a_row, a_step, b_row, b_step);
            }
        }
    }
}

void loops_run(Loops loops, void *const *elements)
{
    for (const Loop *loop = loops.at; loop < loops.at + loops.n; loop++) {
        switch (loop->operation) {
        case COPY: run_rows(COPY, loop, elements); break;
        case ADD: run_rows(ADD, loop, elements); break;
        case SUBTRACT: run_rows(SUBTRACT, loop, elements); break;
        case MULTIPLY: run_rows(MULTIPLY, loop, elements); break;
        case DIVIDE: run_rows(DIVIDE, loop, elements); break;
        case NEGATE: run_rows(NEGATE, loop, elements); break;
        case SQUARE: run_rows(SQUARE, loop, elements); break;
        case INVERSE_ROOT: run_rows(INVERSE_ROOT, loop, elements); break;
        }
    }
}

/* Defining */

static bool is_small_float32(const RealInfo *info)
{
    gint64 count = real_count(info);

    return dtype_from_c10(info->dtype) == DTYPE_FLOAT32 && real_is_on_cpu(info) && info->data &&
           !info->is_negated && info->rank <= LOOP_RANK && count > 0 && count <= MAX_ELEMENTS;
}

/* The dimensions are lined up from the right, and one of size 1 is broadcast. */
static bool define_operand(const Plan *plan, Real arg, Operand *operand)
{
    if (arg.kind == REAL_INT || arg.kind == REAL_FLOAT)
        *operand = (Operand){.source = A_NUMBER,
                             .number = arg.kind == REAL_INT ? (float)arg.integer : (float)arg.parts[0]};
    if (arg.kind != REAL_REGISTER)
        return arg.kind == REAL_INT || arg.kind == REAL_FLOAT;

    const RealInfo *info = &plan_register(plan, (int)arg.integer)->info;

    if (!is_small_float32(info))
        return false;
    *operand = (Operand){.source = (int)arg.integer};
    for (int d = 0; d < info->rank; d++)
        operand->strides[LOOP_RANK - info->rank + d] = info->sizes[d] == 1 ? 0 : info->strides[d];
    return true;
}

/* Over the sizes of `extent`. An operation of one operand is given it twice. */
static bool define_loop(const Plan *plan, const Launch *launch, Operation operation, const RealInfo *extent,
                        Real a, Real b, Loop *loop)
{
    loop->operation = operation;
    for (int d = 0, own = extent->rank - LOOP_RANK; d < LOOP_RANK; d++, own++)
        loop->sizes[d] = own < 0 ? 1 : (int)extent->sizes[own];
    return define_operand(plan, (Real){REAL_REGISTER, .integer = launch->first_result}, &loop->result) &&
           define_operand(plan, a, &loop->operands[0]) && define_operand(plan, b, &loop->operands[1]);
}

static Loops define_cat(Plan *plan, const Launch *launch, const RealInfo *result)
{
    Real pieces = launch->args[0].value;
    gint64 dim = launch->n_args > 1 ? launch->args[1].value.integer : 0, start = 0;
    Loop *loops = arena_new(&plan->arena, Loop, pieces.n);

    dim += dim < 0 ? result->rank : 0;
    for (int i = 0; i < pieces.n; i++) {
        const RealInfo *piece = &plan_register(plan, launch->uses[i])->info;

        if (piece->rank != result->rank ||
            !define_loop(plan, launch, COPY, piece, pieces.items[i], pieces.items[i], &loops[i]))
            return (Loops){0};
        loops[i].result.offset = start * result->strides[dim];
        start += piece->sizes[dim];
    }
    return (Loops){.at = loops, .n = pieces.n};
}

static bool is_two(Real number)
{
    return (number.kind == REAL_INT && number.integer == 2) ||
           (number.kind == REAL_FLOAT && number.parts[0] == 2);
}

/* An argument that has its default is left out of a launch, so their number rules out an alpha or a rounding
 * mode. */
static const struct LoopRow {
    const char *name;
    int n_args;
    Operation operation;
} rows[] = {
    {"aten::add", 2, ADD},    {"aten::sub", 2, SUBTRACT}, {"aten::mul", 2, MULTIPLY},
    {"aten::div", 2, DIVIDE}, {"aten::neg", 1, NEGATE},   {"aten::rsqrt", 1, INVERSE_ROOT},
    {"aten::pow", 2, SQUARE}, {"aten::addmm", 3, COPY},
};

Loops loops_for(Plan *plan, const Launch *launch)
{
    const Register *result = launch->n_results == 1 ? plan_register(plan, launch->first_result) : NULL;

    if (!result || result->origin != launch->first_result || !is_small_float32(&result->info))
        return (Loops){0};
    if (strcmp(launch->name, "aten::cat") == 0)
        return define_cat(plan, launch, &result->info);
    for (const struct LoopRow *row = rows; row < rows + G_N_ELEMENTS(rows); row++) {
        if (strcmp(launch->name, row->name) != 0 || launch->n_args != row->n_args)
            continue;

        Real a = launch->args[0].value, last = launch->args[row->n_args - 1].value;
        bool is_binary = row->operation >= ADD && row->operation <= DIVIDE;
        Loop loop;

        if ((row->operation == SQUARE && !is_two(last)) || (row->operation == COPY && !launch->is_shortcut) ||
            !define_loop(plan, launch, row->operation, &result->info, a, is_binary ? last : a, &loop))
            break;
        return (Loops){.at = arena_copy(&plan->arena, &loop, sizeof loop),
                       .n = 1,
                       .precede_kernel = row->operation == COPY};
    }
    return (Loops){0};
}
