/* A result gets a place if it dies within the plan, and if the out= form is known to compute the very same
 * bits. Any other out= form either makes the result and copies it, which is slower, or is separate code that
 * may round otherwise.
 *
 * On a GPU nothing gets one. PyTorch's allocator is a planned buffer already, and knows of streams and
 * captures. */
#include "runtime/placement.h"

#include "runtime/buffers.h"
#include "runtime/packing.h"

/* A storage that the plan's registers have. */
typedef struct {
    Block block;
    bool escapes; /* something outside the plan may see it, or a kernel may do more to it than read and write */
} Memory;

typedef struct {
    const Plan *plan;
    OperatorTable *operators;
    const Operator **ops; /* by launch; NULL where there is no schema */
    Memory *own;          /* by register, for one that is the first in its storage */
    Memory **memories;    /* by register */
    Memory outside;       /* stands for all that the key has */
} Survey;

/* 0 unless its elements fill a storage of its own, on the CPU. */
static gsize dense_bytes(const RealInfo *info)
{
    DType dtype = dtype_from_c10(info->dtype);
    gint64 count = 1, extent = 1;

    for (int d = 0; d < info->rank; d++) {
        count *= info->sizes[d];
        extent += (info->sizes[d] - 1) * info->strides[d];
    }
    return count == extent && info->offset == 0 && info->data && strcmp(info->device, "cpu") == 0
               ? (gsize)count * (gsize)dtype_bytes(dtype)
               : 0;
}

static bool is_empty(const RealInfo *info)
{
    for (int d = 0; d < info->rank; d++)
        if (info->sizes[d] == 0)
            return true;
    return false;
}

/* Storages */

static Memory *memory_of_result(Survey *survey, const Launch *launch, int time, int result)
{
    const RealInfo *info = &plan_register(survey->plan, result)->info;
    gsize size = (dense_bytes(info) + BUFFER_ALIGNMENT - 1) / BUFFER_ALIGNMENT * BUFFER_ALIGNMENT;

    for (int i = 0; i < launch->n_uses; i++)
        if (plan_register(survey->plan, launch->uses[i])->info.storage == info->storage)
            return survey->memories[launch->uses[i]];
    for (int earlier = launch->first_result; earlier < result; earlier++)
        if (plan_register(survey->plan, earlier)->info.storage == info->storage)
            return survey->memories[earlier];
    survey->own[result] = (Memory){.block = {.size = size, .first = time, .last = time}};
    return &survey->own[result];
}

/* Whether it reads its operands, and at most writes to the elements that they have. */
static bool is_tame(const Operator *op)
{
    return op && op->row && (!op->written_params || op->form == FORM_IN_PLACE || op->form == FORM_FOREACH);
}

static void survey_launch(Survey *survey, int time)
{
    const Plan *plan = survey->plan;
    const Launch *launch = plan_launch(plan, time);

    survey->ops[time] = operator_find(survey->operators, launch->name, launch->overload);
    for (int i = 0; i < launch->n_uses && !is_tame(survey->ops[time]); i++)
        survey->memories[launch->uses[i]]->escapes = true;
    for (int result = launch->first_result; result < launch->first_result + launch->n_results; result++) {
        Memory *memory = survey->memories[result] = memory_of_result(survey, launch, time, result);
        int last_use = plan_register(plan, result)->last_use;

        memory->block.last = MAX(memory->block.last, last_use);
        memory->escapes |= last_use == (int)plan->launches->len;
    }
}

/* Launches */

static bool takes_arguments_of(const Operator *out_form, const Launch *launch)
{
    for (int i = 0; i < launch->n_args; i++)
        if (schema_find_param(&out_form->schema, launch->args[i].name) < 0)
            return false;
    return out_form->schema.n_results == launch->n_results;
}

static const Operator *faithful_out_form(const Survey *survey, const Launch *launch, const Operator *op)
{
    Overloads overloads = operator_overloads(survey->operators, launch->name);

    for (int i = 0; i < overloads.n; i++) {
        const Operator *form = overloads.at[i];

        if (form->form == FORM_OUT && form->base == op && !form->schema.is_generated &&
            takes_arguments_of(form, launch))
            return launch->is_shortcut || survey->plan->backend->is_structured(launch->name, launch->overload)
                       ? form
                       : NULL;
    }
    return NULL;
}

static bool can_place_results(const Survey *survey, const Launch *launch)
{
    gsize total = 0;

    for (int result = launch->first_result; result < launch->first_result + launch->n_results; result++) {
        const Memory *memory = survey->memories[result];
        const RealInfo *info = &plan_register(survey->plan, result)->info;

        if (memory != &survey->own[result] || memory->escapes || info->is_conjugated || info->is_negated ||
            (memory->block.size == 0 && !is_empty(info)))
            return false;
        total += memory->block.size;
    }
    return total > 0;
}

/* With a second tensor, as in narrow(x, 0, start, 2), a view may depend on elements. */
static bool only_views_prebuilt(const Survey *survey, const Launch *launch, const bool *is_prebuilt)
{
    if (launch->n_uses != 1 || !is_prebuilt[launch->uses[0]] || launch->n_results == 0)
        return false;
    for (int result = launch->first_result; result < launch->first_result + launch->n_results; result++)
        if (survey->memories[result] != survey->memories[launch->uses[0]])
            return false;
    return true;
}

static bool is_contiguous(const RealInfo *info)
{
    gint64 stride = 1;

    for (int d = info->rank - 1; d >= 0; stride *= info->sizes[d--])
        if (info->strides[d] != stride)
            return false;
    return true;
}

/* Autograd must hear of a write to what escapes, and of a view of it. Its bookkeeping also passes requires_grad
 * on to views, by which matmul chooses its method where an operand is not contiguous. */
static bool can_be_private(const Survey *survey, const Launch *launch, const Operator *op)
{
    bool needs_grad = false, are_contiguous = true, sees_outside = false;

    if (launch->is_shortcut)
        return true;
    for (int i = 0; i < launch->n_uses; i++) {
        needs_grad |= plan_register(survey->plan, launch->uses[i])->info.requires_grad;
        are_contiguous &= is_contiguous(&plan_register(survey->plan, launch->uses[i])->info);
        sees_outside |= survey->memories[launch->uses[i]]->escapes;
    }
    for (int result = launch->first_result; result < launch->first_result + launch->n_results; result++)
        if (survey->memories[result]->escapes && survey->memories[result] != &survey->own[result])
            return false;
    return is_tame(op) && (are_contiguous || !needs_grad) &&
           !(sees_outside && (op->written_params || node_updates_statistics(launch->node)));
}

static Decision decide_launch(const Survey *survey, int time, const bool *is_prebuilt)
{
    const Launch *launch = plan_launch(survey->plan, time);
    const Operator *op = survey->ops[time];
    const Modes *modes = &survey->plan->modes;
    Decision decision = {.kind = LAUNCH_ORDINARY, .is_private = can_be_private(survey, launch, op)};

    /* Autocast passes over out= forms. */
    if (!is_tame(op) || op->written_params || node_draws(launch->node) || modes->autocast[DEVICE_CPU])
        return decision;
    if (only_views_prebuilt(survey, launch, is_prebuilt))
        decision.kind = LAUNCH_ONCE;
    else if (can_place_results(survey, launch) && (decision.out_form = faithful_out_form(survey, launch, op)))
        decision.kind = LAUNCH_INTO;
    return decision;
}

/* Offsets */

static void assign_offsets(Survey *survey, Placement *placement)
{
    const Plan *plan = survey->plan;
    int n_registers = (int)plan->registers->len, n_times = (int)plan->launches->len + 1, n_placed = 0,
        n_all = 0;
    g_autofree Block **placed = g_new(Block *, n_registers), **all = g_new(Block *, n_registers);

    for (int i = 0; i < n_registers; i++) {
        if (survey->memories[i] != &survey->own[i] || survey->own[i].block.last == n_times - 1)
            continue;
        all[n_all++] = &survey->own[i].block;
        if (placement->is_prebuilt[i])
            placed[n_placed++] = &survey->own[i].block;
    }
    placement->footprint = (Footprint){.buffer = blocks_pack(placed, n_placed),
                                       .placed = blocks_peak(placed, n_placed, n_times),
                                       .intermediate = blocks_peak(all, n_all, n_times)};
    for (int i = 0; i < n_registers; i++)
        placement->offsets[i] = survey->own[i].block.offset;
}

Placement plan_place(Plan *plan, OperatorTable *operators)
{
    int n_launches = (int)plan->launches->len, n_registers = (int)plan->registers->len;
    g_auto(Arena) scratch = {0};
    Survey survey = {.plan = plan,
                     .operators = operators,
                     .ops = arena_new(&scratch, const Operator *, n_launches),
                     .own = arena_new0(&scratch, Memory, n_registers),
                     .memories = arena_new(&scratch, Memory *, n_registers),
                     .outside = {.escapes = true}};
    Placement placement = {.decisions = arena_new(&plan->arena, Decision, n_launches),
                           .is_prebuilt = arena_new0(&plan->arena, bool, n_registers),
                           .offsets = arena_new(&plan->arena, gsize, n_registers)};

    for (int i = 0; i < n_registers; i++)
        survey.memories[i] = &survey.outside;
    for (int time = 0; time < n_launches; time++)
        survey_launch(&survey, time);
    for (int time = 0; time < n_launches; time++) {
        const Launch *launch = plan_launch(plan, time);

        placement.decisions[time] = decide_launch(&survey, time, placement.is_prebuilt);
        for (int i = 0; i < launch->n_results; i++)
            placement.is_prebuilt[launch->first_result + i] = placement.decisions[time].kind != LAUNCH_ORDINARY;
    }
    assign_offsets(&survey, &placement);
    return placement;
}
