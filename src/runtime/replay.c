/* Running a plan again. */
#include "runtime/buffers.h"
#include "runtime/execution.h"
#include "runtime/placement.h"

typedef struct {
    RealCall *call;
    const Launch *launch;
    LaunchKind kind;
    int *dying, n_dying; /* the registers that it is the last to use, but for those that are prebuilt */
} Instruction;

typedef struct Replay {
    Placement placement;
    Instruction *instructions; /* by launch */
    int *loaded, n_loaded;     /* the registers of the key that are used */
    int *kept, n_kept;         /* those that hold the results of the stretch */
    bool *is_held;             /* by register: the plan has a reference to its tensor */
    bool is_prepared;

    Buffer *buffer;
    const char *built_in; /* the memory that the prebuilt tensors lie in; NULL if there are none yet */
} Replay;

static void release(Plan *plan, int index)
{
    if (plan->replay->is_held[index])
        plan->backend->release(plan->tensors[index]);
    plan->replay->is_held[index] = false;
}

static void release_all(Plan *plan)
{
    for (guint i = 0; i < plan->registers->len; i++)
        release(plan, (int)i);
    plan->replay->built_in = NULL;
}

void replay_free(Plan *plan)
{
    release_all(plan);
    for (guint i = 0; i < plan->launches->len; i++)
        if (plan->replay->instructions[i].call)
            plan->backend->forget(plan->replay->instructions[i].call);
    buffer_give_up(&plan->replay->buffer);
}

/* Preparing, which is done once */

static void append(Arena *arena, int **list, int *n, int item)
{
    /* The array is full whenever its length is 0 or a power of two. */
    if ((*n & (*n - 1)) == 0) {
        int *grown = arena_new(arena, int, MAX(2 * *n, 1));

        *list = *n ? memcpy(grown, *list, sizeof(int) * (size_t)*n) : grown;
    }
    (*list)[(*n)++] = item;
}

static void note_lifetimes(Plan *plan, Replay *replay)
{
    int n_launches = (int)plan->launches->len;
    g_autofree bool *is_result = g_new0(bool, plan->registers->len + 1);

    for (int i = 0; i < n_launches; i++)
        memset(&is_result[plan_launch(plan, i)->first_result], true, (size_t)plan_launch(plan, i)->n_results);
    for (int i = 0; i < (int)plan->registers->len; i++) {
        int last_use = plan_register(plan, i)->last_use;

        if (last_use == NO_LAUNCH || replay->placement.is_prebuilt[i])
            continue;
        if (!is_result[i])
            append(&plan->arena, &replay->loaded, &replay->n_loaded, i);
        if (last_use == n_launches)
            append(&plan->arena, &replay->kept, &replay->n_kept, i);
        else
            append(&plan->arena, &replay->instructions[last_use].dying, &replay->instructions[last_use].n_dying,
                   i);
    }
}

static Replay *replay_new(Plan *plan, OperatorTable *operators)
{
    Replay *replay = arena_new(&plan->arena, Replay, 1);

    *replay = (Replay){.placement = plan_place(plan, operators),
                       .instructions = arena_new0(&plan->arena, Instruction, plan->launches->len),
                       .is_held = arena_new0(&plan->arena, bool, plan->registers->len)};
    for (int i = 0; i < (int)plan->launches->len; i++)
        replay->instructions[i] =
            (Instruction){.launch = plan_launch(plan, i), .kind = replay->placement.decisions[i].kind};
    note_lifetimes(plan, replay);
    return replay;
}

static bool prepare(Plan *plan, Instruction *instruction, const Decision *decision)
{
    const Launch *launch = instruction->launch;

    if (decision->kind != LAUNCH_INTO)
        return plan->backend->prepare(launch->name, launch->overload, launch->args, launch->n_args,
                                      decision->is_private, &instruction->call);

    const Schema *schema = &decision->out_form->schema;
    const Param *outs = schema->params + schema->n_params - launch->n_results;
    RealArgument *args = arena_new(&plan->arena, RealArgument, launch->n_args + launch->n_results);

    memcpy(args, launch->args, sizeof *args * (size_t)launch->n_args);
    for (int i = 0; i < launch->n_results; i++)
        args[launch->n_args + i] =
            (RealArgument){outs[i].name, {REAL_REGISTER, .integer = launch->first_result + i}};
    return plan->backend->prepare(schema->name, schema->overload, args, launch->n_args + launch->n_results,
                                  decision->is_private, &instruction->call);
}

static bool prepare_all(Plan *plan, Execution *execution)
{
    Replay *replay = plan->replay;

    for (guint i = 0; i < plan->launches->len; i++)
        if (!replay->instructions[i].call &&
            !prepare(plan, &replay->instructions[i], &replay->placement.decisions[i]))
            return execution_fail_in_kernel(execution, replay->instructions[i].launch->node);
    replay->is_prepared = true;
    return true;
}

/* Launching */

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

static bool perform(Plan *plan, const Instruction *instruction, Execution *execution)
{
    const Launch *launch = instruction->launch;
    int next = launch->first_result, end = next + launch->n_results;
    Real result;

    if (!plan->backend->perform(instruction->call, plan->tensors, &result))
        return execution_fail_in_kernel(execution, launch->node);
    if (instruction->kind != LAUNCH_INTO)
        scatter(plan, &result, &next, end);
    if (result.kind != REAL_NONE)
        real_clear(plan->backend, &result);
    return instruction->kind == LAUNCH_INTO || next == end ||
           execution_fail(execution, launch->node,
                          g_error_new(SYMSHAPE_ERROR, ERROR_MISMATCH,
                                      "it gave %d tensors before, and gives %d now", launch->n_results,
                                      next - launch->first_result));
}

static bool place_results(Plan *plan, const Launch *launch, char *memory, Execution *execution)
{
    for (int next = launch->first_result, end = next + launch->n_results; next < end;) {
        RealInfo info = plan_register(plan, next)->info;
        Real placed;

        info.data = memory + plan->replay->placement.offsets[next];
        if (!plan->backend->from_memory(&info, &placed))
            return execution_fail_in_kernel(execution, launch->node);
        scatter(plan, &placed, &next, end);
    }
    return true;
}

static bool prebuild(Plan *plan, char *memory, Execution *execution)
{
    release_all(plan);
    for (guint i = 0; i < plan->launches->len; i++) {
        const Instruction *instruction = &plan->replay->instructions[i];

        if ((instruction->kind == LAUNCH_INTO &&
             !place_results(plan, instruction->launch, memory, execution)) ||
            (instruction->kind == LAUNCH_ONCE && !perform(plan, instruction, execution)))
            return false;
    }
    plan->replay->built_in = memory;
    return true;
}

static bool launch_all(Plan *plan, Execution *execution)
{
    const Gpus *gpus = execution->executor->options.gpus;

    for (guint i = 0; i < plan->launches->len; i++) {
        const Instruction *instruction = &plan->replay->instructions[i];

        if (instruction->kind == LAUNCH_ONCE)
            continue;
        gpus_push_range(gpus, instruction->launch->node->name);

        bool has_run = perform(plan, instruction, execution);

        gpus_pop_range(gpus);
        if (!has_run)
            return false;
        for (int j = 0; j < instruction->n_dying; j++)
            release(plan, instruction->dying[j]);
    }
    return true;
}

/* From and to the slots */

/* The registers take over, so that each tensor is freed after its last launch. */
static void load(Plan *plan, Pass *pass)
{
    Replay *replay = plan->replay;

    for (int i = 0; i < replay->n_loaded; i++) {
        plan->backend->retain(plan->tensors[replay->loaded[i]]);
        replay->is_held[replay->loaded[i]] = true;
    }
    for (guint i = 0; i < plan->key->len; i++)
        pass_release(pass, g_array_index(plan->key, Binding, i).node, plan->end);
}

static Real with_tensors(const Plan *plan, Real value)
{
    if (value.kind == REAL_REGISTER)
        return real_copy(plan->backend, real_tensor(plan->tensors[value.integer]));
    if (value.kind != REAL_LIST)
        return value;

    Real list = real_new_list(value.n);

    for (int i = 0; i < value.n; i++)
        list.items[i] = with_tensors(plan, value.items[i]);
    return list;
}

static void store(Plan *plan, Pass *pass)
{
    Outcome *outcome = &pass->execution->outcome;
    const Footprint *footprint = &plan->replay->placement.footprint;

    for (guint i = 0; i < plan->results->len; i++) {
        const Binding *result = &g_array_index(plan->results, Binding, i);

        pass->slots[result->node] = with_tensors(plan, result->value);
    }
    for (int i = 0; i < plan->replay->n_kept; i++)
        release(plan, plan->replay->kept[i]);
    pass->next = plan->end;
    outcome->counts.launches += plan->n_launching_nodes;
    outcome->n_replayed += plan->n_launching_nodes;
    if (footprint->intermediate > outcome->footprint.intermediate)
        outcome->footprint = *footprint;
}

static bool replay_in(Plan *plan, char *memory, Pass *pass)
{
    bool has_run = memory == plan->replay->built_in || prebuild(plan, memory, pass->execution);

    if (has_run) {
        load(plan, pass);
        has_run = launch_all(plan, pass->execution);
    }
    if (has_run)
        store(plan, pass);
    else
        release_all(plan);
    return has_run;
}

bool plan_replay(Plan *plan, Pass *pass)
{
    Execution *execution = pass->execution;
    Replay *replay = plan->replay =
        plan->replay ? plan->replay : replay_new(plan, cache_operators(execution->cache));
    gsize size = replay->placement.footprint.buffer;

    if (!replay->is_prepared && !prepare_all(plan, execution))
        return false;
    if (size == 0)
        return replay_in(plan, NULL, pass);

    char *memory = buffer_enter(&replay->buffer, size);

    if (!memory)
        return execution_fail(execution, &pass->graph->nodes[pass->next],
                              g_error_new(SYMSHAPE_ERROR, ERROR_INPUT,
                                          "out of memory at these sizes; their intermediates take %zu bytes",
                                          size));

    bool has_run = replay_in(plan, memory, pass);

    buffer_leave(replay->buffer);
    return has_run;
}
