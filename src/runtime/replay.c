/* Running a plan again. */
#include "runtime/replay.h"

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
    plan->replay->is_prebuilt = false;
}

void replay_free(Plan *plan)
{
    release_all(plan);
    for (guint i = 0; i < plan->launches->len; i++)
        instruction_clear(&plan->replay->instructions[i], plan->backend);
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
                       .instructions = arena_new(&plan->arena, Instruction, plan->launches->len),
                       .is_held = arena_new0(&plan->arena, bool, plan->registers->len),
                       .elements = arena_new0(&plan->arena, void *, plan->registers->len)};
    for (int i = 0; i < (int)plan->launches->len; i++) {
        const Launch *launch = plan_launch(plan, i);

        replay->instructions[i] = (Instruction){.decision = replay->placement.decisions[i],
                                                .first_result = launch->first_result,
                                                .n_results = launch->n_results,
                                                .launch = launch};
    }
    note_lifetimes(plan, replay);
    return replay;
}

static bool prebuild(Plan *plan, char *memory, Execution *execution)
{
    release_all(plan);
    for (guint i = 0; i < plan->launches->len; i++)
        if (!instruction_prebuild(&plan->replay->instructions[i], plan, memory, execution))
            return false;
    plan->replay->is_prebuilt = true;
    plan->replay->memory = memory;
    return true;
}

/* Launching */

static bool launch_all(Plan *plan, Execution *execution)
{
    const Gpus *gpus = execution->executor->options.gpus;

    for (guint i = 0; i < plan->launches->len; i++) {
        Instruction *instruction = &plan->replay->instructions[i];

        if (instruction->decision.kind == LAUNCH_ONCE)
            continue;
        if (gpus)
            gpus_push_range(gpus, instruction->launch->node->name);

        bool has_run = instruction_run(instruction, plan, execution);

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
    bool has_run = (plan->replay->is_prebuilt && memory == plan->replay->memory) ||
                   prebuild(plan, memory, pass->execution);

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
