#include "analysis/memory.h"

#include "ops/rules/shape/shape.h"
#include "tensor/batch.h"

const char *const part_names[N_PARTS] = {"weights",         "inputs",      "gradients",
                                         "optimizer_state", "activations", "temporaries"};

enum { GPU_BLOCK_BYTES = 512 };

typedef struct {
    int holders;
    Part part;
    int block;     /* its latest; -1 for an input */
    Expr extent;   /* in bytes */
    Amount bytes;  /* the most that the extent can be */
    bool is_named; /* by a name from the file */
} Use;

static Block *block_at(const Memory *memory, int index)
{
    return &g_array_index(memory->cost->blocks, Block, index);
}

/* The bytes of its storage that a tensor needs. */
static Expr extent_in_bytes(Context *cx, const Tensor *t)
{
    if (numel_of(t) == INT(0))
        return INT(0);

    Expr elements = layout_is_dense(cx, t->layout) ? expr_add(cx, t->offset, numel_of(t))
                                                   : extent_of(cx, t->layout, t->offset);

    return expr_current(cx, expr_mul(cx, elements, INT(dtype_bytes(t->dtype))));
}

/* A formula is rounded by the most that rounding can add, so that it stays a polynomial. */
static Amount in_whole_blocks(Context *cx, Amount bytes)
{
    Wide constant = 0;
    int step = GPU_BLOCK_BYTES;

    for (int i = 0; i < bytes.n; i++) {
        if (bytes.terms[i].monomial == INT(1))
            constant = bytes.terms[i].coef;
        while (bytes.terms[i].monomial != INT(1) && bytes.terms[i].coef % step != 0)
            step /= 2;
    }
    return amount_add(cx, bytes, amount_of(cx, INT(GPU_BLOCK_BYTES - step + (gint64)(-constant & (step - 1)))));
}

static void set_extent(Memory *memory, Use *use, Expr extent)
{
    Context *cx = memory->cost->propagation->cx;

    use->extent = extent;
    use->bytes = amount_ceiling(cx, amount_of(cx, extent), memory->met);
    if (cx->gpu)
        use->bytes = in_whole_blocks(cx, use->bytes);
}

/* Counts a storage in a ledger if `sign` is 1, and takes it out again if that is -1. */
static void count(Memory *memory, Ledger *ledger, const Use *use, int sign)
{
    Wide value;

    (sign > 0 ? ledger_add : ledger_sub)(memory->cost->propagation->cx, ledger, use->bytes);
    if (amount_evaluate(use->bytes, &value))
        memory->live += sign * value;
    else
        memory->n_unknown += sign;
}

static Use *use_of(Memory *memory, const Tensor *t)
{
    Context *cx = memory->cost->propagation->cx;
    Storage *storage = storage_whole(t->storage);
    Use *use = g_hash_table_lookup(memory->storages, storage);

    if (!use) {
        use = arena_copy(&cx->arena, &(Use){.block = -1, .part = PART_TEMPORARIES}, sizeof *use);
        set_extent(memory, use, extent_in_bytes(cx, storage->base));
        g_hash_table_insert(memory->storages, storage, use);
    }
    return use;
}

/* A storage grows by resize_() or as an `out`, and one that inputs share is as long as the longest needs. */
static void grow(Memory *memory, Ledger *ledger, Use *use, const Tensor *t)
{
    Context *cx = memory->cost->propagation->cx;
    Expr extent = extent_in_bytes(cx, t);

    if (extent == use->extent || !proves(cx, expr_ge(cx, extent, use->extent)))
        return;
    count(memory, ledger, use, -1);
    set_extent(memory, use, extent);
    count(memory, ledger, use, 1);
    if (use->block >= 0) {
        block_at(memory, use->block)->tensor = t;
        block_at(memory, use->block)->bytes = use->bytes;
    }
}

void memory_hold_input(Memory *memory, Value value, Part part, Ledger *total)
{
    Context *cx = memory->cost->propagation->cx;

    if (value.kind != VALUE_TENSOR)
        return;

    Use *use = use_of(memory, value.tensor);

    if (use->holders++ == 0) {
        use->part = part;
        count(memory, &memory->inputs, use, 1);
    } else {
        ledger_sub(cx, total, use->bytes);
    }
    grow(memory, &memory->inputs, use, value.tensor);
    ledger_add(cx, total, use->bytes);
}

static void allocate(Memory *memory, Use *use, const Tensor *t, const Node *node, int module)
{
    Block block = {.name = node->name,
                   .tensor = t,
                   .module = module,
                   .part = use->part,
                   .bytes = use->bytes,
                   .born = (int)memory->cost->moments->len,
                   .died = G_MAXINT};

    count(memory, &memory->made, use, 1);
    use->block = (int)memory->cost->blocks->len;
    g_array_append_val(memory->cost->blocks, block);
}

void memory_hold(Memory *memory, Value value, const Node *node, int module)
{
    for (int i = 0; value_has_items(value) && i < value.n; i++)
        memory_hold(memory, value.items[i], node, module);
    if (value.kind != VALUE_TENSOR || value.tensor->is_wrapped)
        return;

    Use *use = use_of(memory, value.tensor);

    if (use->holders++ == 0)
        allocate(memory, use, value.tensor, node, module);
    if (node->op && node->op->written_params)
        grow(memory, &memory->made, use, value.tensor);
    if (use->block >= 0 && !node->is_temporary && !use->is_named) {
        block_at(memory, use->block)->name = node->name;
        use->is_named = true;
    }
}

void memory_release(Memory *memory, Value value)
{
    for (int i = 0; value_has_items(value) && i < value.n; i++)
        memory_release(memory, value.items[i]);
    if (value.kind != VALUE_TENSOR || value.tensor->is_wrapped)
        return;

    Use *use = use_of(memory, value.tensor);

    if (--use->holders > 0)
        return;
    count(memory, &memory->made, use, -1);
    block_at(memory, use->block)->died = (int)memory->cost->moments->len;
}

void memory_assign(Memory *memory, const Tensor *t, Part part)
{
    Use *use = use_of(memory, t);

    use->part = part;
    if (use->block >= 0)
        block_at(memory, use->block)->part = part;
}

void memory_mark(Memory *memory, const Node *node, int module)
{
    Cost *cost = memory->cost;
    Context *cx = cost->propagation->cx;
    Moment moment = {node, module, memory->n_unknown ? -1 : memory->live};

    g_array_append_val(cost->moments, moment);
    /* What covers it in a module has been offered to the ancestors. */
    while (module >= 0 &&
           maximum_add(cx, &cost->modules[module].peak, ledger_amount(&memory->made), &memory->scratch))
        module = program_module(cost->propagation->program, module)->parent;
}

void memory_start_over(Memory *memory)
{
    Cost *cost = memory->cost;

    for (guint i = 0; i < cost->blocks->len; i++) {
        Block *block = block_at(memory, (int)i);

        block->born = 0;
        block->died = block->died == G_MAXINT ? G_MAXINT : 0;
    }
    for (guint i = 0; i < cost->propagation->program->modules->len; i++)
        cost->modules[i].peak = (Maximum){0};
    g_array_set_size(cost->moments, 0);
}

static void find_parts(Memory *memory, int moment)
{
    Cost *cost = memory->cost;
    Context *cx = cost->propagation->cx;
    Ledger parts[N_PARTS] = {0};
    GHashTableIter uses;
    Use *use;

    for (g_hash_table_iter_init(&uses, memory->storages); g_hash_table_iter_next(&uses, NULL, (void **)&use);)
        if (use->block < 0)
            ledger_add(cx, &parts[use->part], use->bytes);
    for (guint i = 0; i < cost->blocks->len; i++) {
        const Block *block = block_at(memory, (int)i);

        if (block->born <= moment && moment < block->died)
            ledger_add(cx, &parts[block->part], block->bytes);
    }
    for (Part part = 0; part < N_PARTS; part++)
        cost->parts[part] = ledger_amount(&parts[part]);
}

void memory_finish(Memory *memory)
{
    Cost *cost = memory->cost;

    for (guint i = 0; i < cost->propagation->program->modules->len; i++) {
        Maximum *peak = &cost->modules[i].peak;

        if (i == 0 || peak->n > 0)
            peak->base = ledger_amount(&memory->inputs);
        maximum_finish(cost->propagation->cx, peak);
    }
    if (cost_peak_moment(cost) >= 0)
        find_parts(memory, cost_peak_moment(cost));
}
