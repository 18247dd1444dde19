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
    bool is_written, is_constant;
    bool escapes; /* something outside the plan may see it, or a kernel may do more to it than read and write */
} Memory;

typedef struct {
    Plan *plan;
    OperatorTable *operators;
    const Operator **ops; /* by launch; NULL where there is no schema */
    Memory *own;          /* by register, for one that is the first in its storage */
    Memory **memories;    /* by register */
    Memory outside;       /* stands for all that the key has */
} Survey;

/* The most bytes of a constant that a plan keeps. */
enum { MAX_KEPT_BYTES = 1 << 14 };

/* 0 unless its elements fill a block of memory on the CPU. */
static gsize dense_bytes(const RealInfo *info)
{
    gint64 extent = 1;

    for (int d = 0; d < info->rank; d++)
        extent += (info->sizes[d] - 1) * info->strides[d];
    return real_count(info) == extent && info->data && real_is_on_cpu(info)
               ? (gsize)extent * (gsize)dtype_bytes(dtype_from_c10(info->dtype))
               : 0;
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

/* A copy on write has a storage of its own, over its operand's memory. That of an empty view has no address to
 * tell it by, so each empty result of an empty operand counts. */
static void note_borrowing(Survey *survey, const Launch *launch, int result)
{
    const RealInfo *made = &plan_register(survey->plan, result)->info;

    for (int i = 0; i < launch->n_uses; i++) {
        const RealInfo *used = &plan_register(survey->plan, launch->uses[i])->info;

        if (used->data == made->data && used->storage != made->storage)
            survey->memories[launch->uses[i]]->escapes = survey->memories[result]->escapes = true;
    }
}

static void survey_launch(Survey *survey, int time)
{
    const Plan *plan = survey->plan;
    const Launch *launch = plan_launch(plan, time);

    survey->ops[time] = operator_find(survey->operators, launch->name, launch->overload);
    for (int i = 0; i < launch->n_uses; i++) {
        Memory *memory = survey->memories[launch->uses[i]];

        memory->escapes |= !is_tame(survey->ops[time]);
        memory->is_written |= launch->node->op->written_params != 0;
    }
    for (int result = launch->first_result; result < launch->first_result + launch->n_results; result++) {
        Memory *memory = survey->memories[result] = memory_of_result(survey, launch, time, result);
        int last_use = plan_register(plan, result)->last_use;

        memory->block.last = MAX(memory->block.last, last_use);
        memory->escapes |= last_use == (int)plan->launches->len;
        note_borrowing(survey, launch, result);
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
            info->offset != 0 || (memory->block.size == 0 && real_count(info) > 0))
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

/* Such as positions and masks. Floats are left out, since settings that change between calls affect their
 * rounding. */
static bool makes_constants(const Survey *survey, const Launch *launch, const Operator *op,
                            const bool *is_prebuilt)
{
    for (int i = 0; i < launch->n_uses; i++)
        if (!survey->memories[launch->uses[i]]->is_constant || !is_prebuilt[launch->uses[i]])
            return false;
    for (int result = launch->first_result; result < launch->first_result + launch->n_results; result++) {
        const Memory *memory = survey->memories[result];

        if (memory != &survey->own[result] || memory->escapes || memory->is_written ||
            memory->block.size == 0 || memory->block.size > MAX_KEPT_BYTES ||
            !dtype_is_integral(dtype_from_c10(plan_register(survey->plan, result)->info.dtype)))
            return false;
    }
    return launch->n_results > 0 && op->row->effects == 0;
}

static bool can_be_alias(const Survey *survey, const Launch *launch, int time)
{
    const Plan *plan = survey->plan;

    if (!launch->is_shortcut || !plan->backend->locate || launch->n_uses != 1 || launch->n_results != 1)
        return false;

    const Register *operand = plan_register(plan, launch->uses[0]),
                   *result = plan_register(plan, launch->first_result);

    return result->info.data == operand->info.data && dense_bytes(&result->info) > 0 &&
           result->last_use > time && result->last_use < (int)plan->launches->len &&
           plan_launch(plan, result->last_use)->node == launch->node;
}

/* A back end that cannot locate a tensor quickly leaves them to launches whose tensors are all prebuilt. */
static Loops choose_loops(Plan *plan, const Launch *launch, LaunchKind kind, const bool *is_prebuilt)
{
    bool are_prebuilt = kind == LAUNCH_INTO;

    for (int i = 0; i < launch->n_uses; i++)
        are_prebuilt &= is_prebuilt[launch->uses[i]];

    Loops loops = are_prebuilt || plan->backend->locate ? loops_for(plan, launch) : (Loops){0};

    return loops.precede_kernel && kind != LAUNCH_INTO ? (Loops){0} : loops;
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
 * on to views, by which matmul chooses its method where an operand is not contiguous. And without
 * it, a lazy conj() is carried out before a composite operator, which rounds otherwise. */
static bool can_be_private(const Survey *survey, const Launch *launch, const Operator *op)
{
    bool needs_grad = false, are_contiguous = true, sees_outside = false;

    if (launch->is_shortcut)
        return true;
    for (int i = 0; i < launch->n_uses; i++) {
        const RealInfo *info = &plan_register(survey->plan, launch->uses[i])->info;

        if (info->is_conjugated || info->is_negated || !info->data)
            return false;
        needs_grad |= info->requires_grad;
        are_contiguous &= is_contiguous(info);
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
    if (only_views_prebuilt(survey, launch, is_prebuilt)) {
        decision.kind = LAUNCH_ONCE;
    } else if (makes_constants(survey, launch, op, is_prebuilt)) {
        decision.kind = LAUNCH_ONCE;
        for (int i = 0; i < launch->n_results; i++)
            survey->memories[launch->first_result + i]->is_constant = true;
    } else if (can_be_alias(survey, launch, time)) {
        Register *operand = plan_register(survey->plan, launch->uses[0]);

        decision.kind = LAUNCH_ALIAS;
        operand->last_use = MAX(operand->last_use, plan_register(survey->plan, launch->first_result)->last_use);
    } else {
        decision.out_form = can_place_results(survey, launch) ? faithful_out_form(survey, launch, op) : NULL;
        decision.kind = decision.out_form ? LAUNCH_INTO : LAUNCH_ORDINARY;
        decision.loops = choose_loops(survey->plan, launch, decision.kind, is_prebuilt);
    }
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
        if (placement->is_prebuilt[i] && !survey->own[i].is_constant)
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

        LaunchKind kind = placement.decisions[time].kind;

        for (int i = 0; i < launch->n_results; i++)
            placement.is_prebuilt[launch->first_result + i] = kind == LAUNCH_INTO || kind == LAUNCH_ONCE;
    }
    assign_offsets(&survey, &placement);
    return placement;
}
