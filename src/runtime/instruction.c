/* Carrying out one launch of a plan, by the shortest way that its tensors allow. */
#include "runtime/replay.h"

static Real register_at(int index)
{
    return (Real){REAL_REGISTER, .integer = index};
}

/* Kernels */

/* With `accumulates`, its result also takes the place of its first argument. */
static bool prepare(const Instruction *instruction, Plan *plan, bool accumulates, RealCall **call)
{
    const Launch *launch = instruction->launch;
    const Decision *decision = &instruction->decision;

    if (decision->kind != LAUNCH_INTO)
        return plan->backend->prepare(launch->name, launch->overload, launch->args, launch->n_args,
                                      decision->is_private, call);

    const Schema *schema = &decision->out_form->schema;
    const Param *outs = schema->params + schema->n_params - launch->n_results;
    RealArgument *args = arena_new(&plan->arena, RealArgument, launch->n_args + launch->n_results);

    memcpy(args, launch->args, sizeof *args * (size_t)launch->n_args);
    for (int i = 0; i < launch->n_results; i++)
        args[launch->n_args + i] = (RealArgument){outs[i].name, register_at(launch->first_result + i)};
    if (accumulates)
        args[0].value = register_at(launch->first_result);
    return plan->backend->prepare(schema->name, schema->overload, args, launch->n_args + launch->n_results,
                                  decision->is_private, call);
}

/* Moves the tensors of a result to the registers from *next up to `end`, and counts on past that. */
static void scatter(Plan *plan, Real *result, int *next, int end)
{
    for (int i = 0; result->kind == REAL_LIST && i < result->n; i++)
        scatter(plan, &result->items[i], next, end);
    if (result->kind != REAL_TENSOR || (*next)++ >= end)
        return;
    plan->tensors[*next - 1] = result->tensor;
    plan->replay->is_held[*next - 1] = true;
    result->kind = REAL_NONE;
}

static bool run_kernel(Instruction *instruction, Plan *plan, bool accumulates, Execution *execution)
{
    RealCall **call = accumulates ? &instruction->call_after_loops : &instruction->call;
    int next = instruction->first_result, end = next + instruction->n_results;
    bool makes_results = instruction->decision.kind != LAUNCH_INTO;
    Real result;

    if ((!*call && !prepare(instruction, plan, accumulates, call)) ||
        !plan->backend->perform(*call, plan->tensors, &result))
        return execution_fail_in_kernel(execution, instruction->launch->node);
    if (makes_results)
        scatter(plan, &result, &next, end);
    if (result.kind != REAL_NONE)
        real_clear(plan->backend, &result);
    return !makes_results || next == end ||
           execution_fail(execution, instruction->launch->node,
                          g_error_new(SYMSHAPE_ERROR, ERROR_MISMATCH,
                                      "it gave %d tensors before, and gives %d now", instruction->n_results,
                                      next - instruction->first_result));
}

/* Shorter ways */

/* False if it does not have the strides that it had, as it may not where a setting has chosen another kernel.
 */
static bool locate(Plan *plan, int index)
{
    Replay *replay = plan->replay;

    if (!replay->placement.is_prebuilt[index])
        replay->elements[index] =
            plan->backend->locate(plan->tensors[index], &plan_register(plan, index)->info);
    return replay->elements[index];
}

static bool locate_operands(const Instruction *instruction, Plan *plan)
{
    /* The other operands of addmm are the kernel's. */
    int n = instruction->decision.loops.precede_kernel ? 1 : instruction->launch->n_uses;

    for (int i = 0; i < n; i++)
        if (!locate(plan, instruction->launch->uses[i]))
            return false;
    return true;
}

/* With the layout that the register had, over `memory` or, if that is NULL, with memory of its own. */
static bool make_tensor(Plan *plan, int index, void *memory, Real *result)
{
    RealInfo info = plan_register(plan, index)->info;

    info.data = memory;
    return plan->backend->from_memory(&info, result);
}

static bool make_result(const Instruction *instruction, Plan *plan, int index, void *memory,
                        Execution *execution)
{
    Real made;

    if (!make_tensor(plan, index, memory, &made))
        return execution_fail_in_kernel(execution, instruction->launch->node);
    scatter(plan, &made, &index, index + 1);
    return true;
}

static bool run_loops(Instruction *instruction, Plan *plan, Execution *execution)
{
    int result = instruction->first_result;

    if (instruction->decision.kind == LAUNCH_ORDINARY) {
        if (!make_result(instruction, plan, result, NULL, execution))
            return false;
        locate(plan, result);
    }
    loops_run(instruction->decision.loops, plan->replay->elements);
    return !instruction->decision.loops.precede_kernel || run_kernel(instruction, plan, true, execution);
}

static bool point_alias(Instruction *instruction, Plan *plan, Execution *execution)
{
    void *elements = plan->replay->elements[instruction->launch->uses[0]];
    Real made;

    if (!instruction->alias) {
        if (!make_tensor(plan, instruction->first_result, elements, &made))
            return execution_fail_in_kernel(execution, instruction->launch->node);
        instruction->alias = made.tensor;
    }
    plan->backend->move(instruction->alias, elements);
    plan->tensors[instruction->first_result] = instruction->alias;
    return true;
}

bool instruction_run(Instruction *instruction, Plan *plan, Execution *execution)
{
    if (instruction->decision.loops.n > 0 && locate_operands(instruction, plan))
        return run_loops(instruction, plan, execution);
    if (instruction->decision.kind == LAUNCH_ALIAS && locate_operands(instruction, plan))
        return point_alias(instruction, plan, execution);
    return run_kernel(instruction, plan, false, execution);
}

bool instruction_prebuild(Instruction *instruction, Plan *plan, char *memory, Execution *execution)
{
    Replay *replay = plan->replay;
    LaunchKind kind = instruction->decision.kind;

    if (kind == LAUNCH_ONCE && !run_kernel(instruction, plan, false, execution))
        return false;
    for (int i = instruction->first_result; i < instruction->first_result + instruction->n_results; i++) {
        RealInfo info;

        if (kind == LAUNCH_INTO &&
            !make_result(instruction, plan, i, memory + replay->placement.offsets[i], execution))
            return false;
        if (replay->placement.is_prebuilt[i])
            replay->elements[i] = plan->backend->describe(plan->tensors[i], &info) ? info.data : NULL;
    }
    return true;
}

void instruction_clear(Instruction *instruction, const BackendTable *backend)
{
    if (instruction->call)
        backend->forget(instruction->call);
    if (instruction->call_after_loops)
        backend->forget(instruction->call_after_loops);
    if (instruction->alias)
        backend->release(instruction->alias);
}
