#include "runtime/plan.h"

Plan *plan_new(const BackendTable *backend, Modes modes)
{
    Plan *plan = g_new0(Plan, 1);

    plan->backend = backend;
    plan->modes = modes;
    plan->key = g_array_new(false, false, sizeof(Binding));
    plan->results = g_array_new(false, false, sizeof(Binding));
    plan->registers = g_array_new(false, false, sizeof(Register));
    plan->launches = g_array_new(false, false, sizeof(Launch));
    plan->newest = g_hash_table_new(NULL, NULL);
    return plan;
}

void plan_free(Plan *plan)
{
    if (plan->replay)
        replay_free(plan);
    g_array_unref(plan->key);
    g_array_unref(plan->results);
    g_array_unref(plan->registers);
    g_array_unref(plan->launches);
    g_clear_pointer(&plan->newest, g_hash_table_unref);
    arena_clear(&plan->arena);
    g_free(plan);
}

/* Writing */

/* -1 if there is none. One that is found may be of a tensor that has died, and whose address is in use again.
 */
static int newest_register(const Plan *plan, const RealTensor *tensor)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(plan->newest, tensor)) - 1;
}

/* `earlier` is a register that holds the same object, or -1. */
static int add_register(Plan *plan, RealTensor *tensor, int earlier)
{
    int index = (int)plan->registers->len;
    Register added = {.origin = earlier >= 0 ? plan_register(plan, earlier)->origin : index,
                      .last_use = NO_LAUNCH};

    g_array_append_val(plan->registers, added);
    g_hash_table_insert(plan->newest, tensor, GINT_TO_POINTER(index + 1));
    return index;
}

typedef int (*RegisterOf)(Plan *plan, RealTensor *tensor);

/* A copy in the plan's arena. */
static Real with_registers(Plan *plan, Real value, RegisterOf register_of)
{
    if (value.kind == REAL_TENSOR)
        return (Real){REAL_REGISTER, .integer = register_of(plan, value.tensor)};
    if (value.kind == REAL_STRING)
        value.string = arena_strdup(&plan->arena, value.string);
    if (value.kind != REAL_LIST)
        return value;

    Real *items = arena_new(&plan->arena, Real, value.n);

    for (int i = 0; i < value.n; i++)
        items[i] = with_registers(plan, value.items[i], register_of);
    return real_list(items, value.n);
}

/* The tensor has lived since before the stretch, so no other has had its address. */
static int register_in_key(Plan *plan, RealTensor *tensor)
{
    int known = newest_register(plan, tensor);

    return known >= 0 ? plan_register(plan, known)->origin : add_register(plan, tensor, -1);
}

/* By the launch that comes next, or by the nodes after the stretch if none does. */
static int register_in_use(Plan *plan, RealTensor *tensor)
{
    int index = newest_register(plan, tensor);

    plan_register(plan, index)->last_use = (int)plan->launches->len;
    return index;
}

void plan_add_to_key(Plan *plan, int node, Real value, bool is_fixed)
{
    Binding binding = {
        .node = node, .value = with_registers(plan, value, register_in_key), .is_fixed = is_fixed};

    g_array_append_val(plan->key, binding);
}

void plan_add_result(Plan *plan, int node, Real value)
{
    Binding binding = {.node = node, .value = with_registers(plan, value, register_in_use)};

    g_array_append_val(plan->results, binding);
}

static void note_uses(Plan *plan, Launch *launch, Real arg, int *capacity)
{
    for (int i = 0; arg.kind == REAL_LIST && i < arg.n; i++)
        note_uses(plan, launch, arg.items[i], capacity);
    if (arg.kind != REAL_REGISTER)
        return;
    launch->uses = arena_extend(&plan->arena, launch->uses, sizeof(int), launch->n_uses, capacity);
    launch->uses[launch->n_uses++] = (int)arg.integer;
}

static void note_results(Plan *plan, Launch *launch, Real result)
{
    plan->is_unrepeatable |= real_is_number(result);
    for (int i = 0; result.kind == REAL_LIST && i < result.n; i++)
        note_results(plan, launch, result.items[i]);
    if (result.kind != REAL_TENSOR)
        return;

    int known = newest_register(plan, result.tensor), launch_index = (int)plan->launches->len;
    bool is_operand = known >= 0 && plan_register(plan, known)->last_use == launch_index;

    plan_register(plan, add_register(plan, result.tensor, is_operand ? known : -1))->last_use = launch_index;
    launch->n_results++;
}

static void note_launch(void *data, const char *name, const char *overload, const RealArgument *args,
                        int n_args, Real result)
{
    Plan *plan = data;
    Launch launch = {.node = plan->node,
                     .name = name,
                     .overload = overload,
                     .args = arena_new(&plan->arena, RealArgument, n_args),
                     .n_args = n_args,
                     .first_result = (int)plan->registers->len,
                     .is_shortcut = plan->is_in_shortcut};
    int capacity = 0;

    for (int i = 0; i < n_args; i++) {
        launch.args[i] = (RealArgument){args[i].name, with_registers(plan, args[i].value, register_in_use)};
        note_uses(plan, &launch, launch.args[i].value, &capacity);
    }
    note_results(plan, &launch, result);
    g_array_append_val(plan->launches, launch);
}

static void note_layout(void *data, const RealTensor *tensor, const RealInfo *info)
{
    Plan *plan = data;
    Register *described = plan_register(plan, newest_register(plan, tensor));
    size_t size = sizeof(int64_t) * (size_t)info->rank;

    described->info = *info;
    described->info.sizes = arena_copy(&plan->arena, info->sizes, size);
    described->info.strides = arena_copy(&plan->arena, info->strides, size);
    described->is_described = true;
}

Listener plan_listener(Plan *plan)
{
    return (Listener){.launched = note_launch, .described = note_layout, .data = plan};
}

void plan_finish(Plan *plan, int end, bool is_before_irregular)
{
    plan->end = end;
    plan->is_before_irregular = is_before_irregular;
    plan->tensors = arena_new0(&plan->arena, RealTensor *, plan->registers->len);
    g_clear_pointer(&plan->newest, g_hash_table_unref);

    /* A launch may give one object twice, and only the second register hears of it. */
    for (int i = (int)plan->registers->len - 1; i >= 0; i--)
        plan->is_unrepeatable |= !plan_register(plan, i)->is_described;
}

/* Matching */

/* The offset is left out, so that one plan serves each slice of a larger tensor. */
static bool is_laid_out_as(const BackendTable *backend, const RealTensor *tensor, const RealInfo *expected)
{
    RealInfo found;

    if (!backend->describe(tensor, &found) || found.rank != expected->rank || found.dtype != expected->dtype)
        return false;
    for (int d = 0; d < found.rank; d++)
        if (found.sizes[d] != expected->sizes[d] || found.strides[d] != expected->strides[d])
            return false;
    return found.is_conjugated == expected->is_conjugated && found.is_negated == expected->is_negated &&
           found.requires_grad == expected->requires_grad && !found.data == !expected->data &&
           strcmp(found.device, expected->device) == 0;
}

/* Registers first appear in the key in rising order, so those below *n_bound have been bound by this match. */
static bool binds(Plan *plan, Real expected, Real found, bool is_trusted, int *n_bound)
{
    if (expected.kind == REAL_LIST) {
        bool does = found.kind == REAL_LIST && found.n == expected.n;

        for (int i = 0; does && i < expected.n; i++)
            does = binds(plan, expected.items[i], found.items[i], is_trusted, n_bound);
        return does;
    }
    if (expected.kind != REAL_REGISTER || found.kind != REAL_TENSOR)
        return real_is_same(expected, found);

    int index = (int)expected.integer;

    if (index < *n_bound)
        return plan->tensors[index] == found.tensor;
    plan->tensors[index] = found.tensor;
    *n_bound = index + 1;
    return is_trusted || is_laid_out_as(plan->backend, found.tensor, &plan_register(plan, index)->info);
}

bool plan_matches(Plan *plan, const Situation *situation)
{
    bool matches = memcmp(plan->modes.autocast, situation->modes.autocast, sizeof plan->modes.autocast) == 0;
    int n_bound = 0;

    for (guint i = 0; matches && i < plan->key->len; i++) {
        const Binding *binding = &g_array_index(plan->key, Binding, i);

        matches = binds(plan, binding->value, situation->slots[binding->node],
                        binding->is_fixed && situation->trusts_fixed, &n_bound);
    }
    return matches;
}
