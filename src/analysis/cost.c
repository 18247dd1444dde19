/* The cost is found in two steps. A propagation notes the work of each call and the frames that it entered.
 * Then, once all the facts are in, a walk goes over the frames that stand for real runs. */
#include "analysis/memory.h"
#include "base/decimal.h"
#include "ops/flops.h"
#include "tensor/batch.h"

typedef struct {
    Tally tally;
    const Frame **frames; /* that it entered, in order */
    int n_frames;
    const Graph *body;  /* of a loop */
    Expr length;        /* of a scan or a map, whose last frame stands for each round; else NULL */
    const Batch *batch; /* of its result under vmap, whose tally is for one example; else NULL */
} Record;

/* The records of one frame, by node. */
typedef struct {
    guint32 scope_depth;
    Record records[];
} Run;

typedef struct {
    Cost *cost;
    Context *cx;
    GHashTable *runs;  /* Frame -> Run; none for a frame without calls */
    GPtrArray *rounds; /* the symbols that count a loop's */
    Memory memory;
    Ledger *flops; /* by module; each branch has a ledger of its own */
    int n_modules;
} Walk;

/* Noting */

static Record *record_of(Propagation *propagation, const Node *node)
{
    Context *cx = propagation->cx;
    const Frame *frame = propagation->current;
    Run *run = g_hash_table_lookup(propagation->step_data, frame);

    if (!run) {
        run = arena_alloc0(&cx->arena, sizeof(Run) + sizeof(Record) * (size_t)frame->graph->n_nodes);
        run->scope_depth = cx->scope_depth;
        g_hash_table_insert(propagation->step_data, (Frame *)frame, run);
    }
    return &run->records[node - frame->graph->nodes];
}

/* A frame that was left unfinished is of a branch that raises, and so never runs. */
static bool was_run_by(const Frame *frame, const Frame *caller)
{
    return frame->caller == caller && frame->n_done == frame->graph->n_nodes;
}

static void note_frames(Propagation *propagation, Record *record, const Frame *before)
{
    int n = 0;

    for (const Frame *frame = propagation->frames; frame != before; frame = frame->older)
        n += was_run_by(frame, propagation->current);
    record->frames = arena_new(&propagation->cx->arena, const Frame *, n);
    record->n_frames = n;
    for (const Frame *frame = propagation->frames; frame != before; frame = frame->older)
        if (was_run_by(frame, propagation->current))
            record->frames[--n] = frame;
}

static void note_batch(Value value, const Param *param, void *record)
{
    if (value.kind == VALUE_TENSOR && value.tensor->storage->batch)
        ((Record *)record)->batch = value.tensor->storage->batch;
}

static void note_repetition(Context *cx, Record *record, const Node *node, const Value *args)
{
    switch (node->op->intrinsic) {
    case INTRINSIC_WHILE_LOOP:
    case INTRINSIC_STACKING_LOOP: record->body = args[1].graph; break;
    case INTRINSIC_SCAN: record->length = args[2].items[0].tensor->sizes[0]; break;
    case INTRINSIC_MAP: record->length = args[1].items[0].tensor->sizes[0]; break;
    /* Its tree of pairs combines fewer than twice as many rows as there are. */
    case INTRINSIC_ASSOCIATIVE_SCAN:
        record->length = expr_mul(cx, INT(2), args[1].items[0].tensor->sizes[0]);
        break;
    case INTRINSIC_GRADIENT:
    case INTRINSIC_UNPACK_DUAL:
        context_fail(cx, ERROR_UNSUPPORTED,
                     "the graph does not show what differentiating costs; use its AOT graph");
    default: break;
    }
}

static Value watch(Propagation *propagation, const Node *node)
{
    Context *cx = propagation->cx;
    Record *record = record_of(propagation, node);
    const Frame *before = propagation->frames;
    Value args[MAX_PARAMS];

    cx->tally = &record->tally;
    node_bind(propagation, node, args);

    Value result = node_apply(propagation, node, args);

    flops_note_call(cx, &(Call){node->op, args}, result);
    note_frames(propagation, record, before);
    note_repetition(cx, record, node, args);
    operand_visit(result, NULL, note_batch, record);
    return result;
}

/* Walking */

static void walk_frame(Walk *walk, const Frame *frame, int module);

typedef struct {
    Walk *walk;
    const Frame *frame;
    int *last_uses;
    int user;
} Release;

/* Releases a value if its last use is this one, and only once. */
static void release_operand(Value operand, const Param *param, void *data)
{
    const Release *release = data;

    if (operand.kind != VALUE_REF || release->last_uses[operand.n] != release->user)
        return;
    memory_release(&release->walk->memory, release->frame->values[operand.n]);
    release->last_uses[operand.n] = -1;
}

static void hold_arguments(Walk *walk, const Frame *frame, int module)
{
    const Graph *graph = frame->graph;

    for (int i = 0; i < graph->n_inputs; i++)
        memory_hold(&walk->memory, frame->values[graph->inputs[i]], &graph->nodes[graph->inputs[i]], module);
}

static void release_outputs(Walk *walk, const Frame *frame)
{
    if (frame)
        operand_visit(frame->graph->outputs, NULL, release_operand,
                      &(Release){.walk = walk,
                                 .frame = frame,
                                 .last_uses = graph_last_uses(frame->graph, &walk->cx->arena),
                                 .user = frame->graph->n_nodes});
}

/* Walks a frame, and returns its FLOPs in a ledger of their own. Its outputs are not kept. */
static Ledger *walk_apart(Walk *walk, const Frame *frame, int module)
{
    Ledger *outer = walk->flops, *own = arena_new0(&walk->cx->arena, Ledger, walk->n_modules);

    walk->flops = own;
    walk_frame(walk, frame, module);
    release_outputs(walk, frame);
    walk->flops = outer;
    return own;
}

static void walk_branches(Walk *walk, const Record *record, int module)
{
    Context *cx = walk->cx;
    const Ledger *then = walk_apart(walk, record->frames[0], module),
                 *otherwise = walk_apart(walk, record->frames[1], module);

    for (int i = 0; i < walk->n_modules; i++)
        ledger_add(cx, &walk->flops[i], amount_max(cx, ledger_amount(&then[i]), ledger_amount(&otherwise[i])));
    walk->cost->is_bound = true;
}

/* Whether the interpreter made the frame to stand for any round, and not for one that it followed. */
static bool is_summary(const Walk *walk, const Frame *frame)
{
    const Run *run = g_hash_table_lookup(walk->runs, frame),
              *outer = g_hash_table_lookup(walk->runs, frame->caller);

    return run && run->scope_depth > outer->scope_depth;
}

/* The loop holds what it carries until the round ends. */
static const Ledger *walk_round(Walk *walk, const Frame *frame, int module)
{
    hold_arguments(walk, frame, module);

    const Ledger *flops = walk_apart(walk, frame, module);

    for (int i = 0; i < frame->graph->n_inputs; i++)
        memory_release(&walk->memory, frame->values[frame->graph->inputs[i]]);
    return flops;
}

static void walk_rounds(Walk *walk, const Frame *frame, int module, Expr rounds)
{
    Context *cx = walk->cx;
    const Ledger *each = walk_round(walk, frame, module);

    for (int i = 0; i < walk->n_modules; i++)
        ledger_add(cx, &walk->flops[i], amount_mul(cx, ledger_amount(&each[i]), amount_of(cx, rounds)));
}

static void walk_summary(Walk *walk, const Frame *frame, int module, Expr *rounds)
{
    if (!*rounds) {
        walk->cx->subject = frame->call;
        *rounds = symbol_new_size(walk->cx, INT(0), NULL);
        g_ptr_array_add(walk->rounds, (*rounds)->symbol);
    }
    walk_rounds(walk, frame, module, *rounds);
}

/* A summary is tried until it holds for every round, so only its last test and body count. */
static const Frame *walk_loop(Walk *walk, const Record *record, int module)
{
    const Frame *carried = NULL;
    Expr rounds = NULL;

    for (int i = 0; i < record->n_frames; i++) {
        const Frame *frame = record->frames[i];

        if (is_summary(walk, frame)) {
            release_outputs(walk, g_steal_pointer(&carried));
            if (i >= record->n_frames - 2)
                walk_summary(walk, frame, module, &rounds);
            continue;
        }
        walk_frame(walk, frame, module);
        release_outputs(walk, frame->graph == record->body ? carried : frame);
        carried = frame->graph == record->body ? frame : carried;
    }
    return carried;
}

/* Returns the frame whose outputs are still held, if there is one. */
static const Frame *walk_subgraphs(Walk *walk, const Node *node, const Record *record, int module)
{
    /* Its functions are part of the kernel. */
    if (node_is(node, INTRINSIC_FLEX_ATTENTION) || node_is(node, INTRINSIC_FLEX_ATTENTION_BACKWARD))
        return NULL;
    if (record->length) {
        walk_rounds(walk, record->frames[record->n_frames - 1], module, expr_current(walk->cx, record->length));
        walk->cost->is_bound |= node_is(node, INTRINSIC_ASSOCIATIVE_SCAN);
        return NULL;
    }
    if (record->body)
        return walk_loop(walk, record, module);
    if (record->n_frames == 0)
        return NULL;
    if (record->n_frames == 2 && record->frames[0]->graph != record->frames[1]->graph) {
        walk_branches(walk, record, module);
        return NULL;
    }
    walk_frame(walk, record->frames[record->n_frames - 1], module);
    return record->frames[record->n_frames - 1];
}

static int parent_of(const Walk *walk, int module)
{
    return program_module(walk->cost->propagation->program, module)->parent;
}

static void add_work(Walk *walk, const Record *record, int module)
{
    Context *cx = walk->cx;

    for (const Work *work = record->tally.work; work; work = work->next) {
        Amount flops = amount_of(cx, INT(2));

        for (int i = 0; record->batch && i < record->batch->n; i++)
            flops = amount_mul(cx, flops, amount_of(cx, expr_current(cx, record->batch->dims[i].size)));
        for (int i = 0; i < work->factors.n; i++)
            flops = amount_mul(cx, flops, amount_of(cx, expr_current(cx, work->factors.at[i])));
        for (int i = module; i >= 0; i = parent_of(walk, i))
            ledger_add(cx, &walk->flops[i], flops);
        walk->cost->is_bound |= work->is_bound;
    }
}

/* A call that names no module belongs to the one that entered the graph. */
static void walk_call(Walk *walk, const Node *node, Value value, const Record *record, int module)
{
    int own = node->location.module ? node->location.module : module;
    const Frame *inner = walk_subgraphs(walk, node, record, own);

    walk->cx->subject = node;
    add_work(walk, record, own);
    memory_hold(&walk->memory, value, node, own);
    memory_hold(&walk->memory, record->tally.temporaries, node, own);
    release_outputs(walk, inner);
    memory_mark(&walk->memory, node, own);
    memory_release(&walk->memory, record->tally.temporaries);
}

static void note_release(Walk *walk, const Frame *frame, const Node *node)
{
    for (Part part = 0; part < N_PARTS && node->args[0].kind == VALUE_REF; part++)
        if (node->args[1].kind == VALUE_STRING && g_str_equal(node->args[1].string, part_names[part]))
            memory_assign(&walk->memory, frame->values[node->args[0].n].tensor, part);
}

static void begin_step(Walk *walk)
{
    for (int i = 0; i < walk->n_modules; i++)
        walk->flops[i].n = 0;
    memory_start_over(&walk->memory);
}

/* Leaves the outputs held. */
static void walk_frame(Walk *walk, const Frame *frame, int module)
{
    const Graph *graph = frame->graph;
    const Run *run = g_hash_table_lookup(walk->runs, frame);
    Release release = {.walk = walk, .frame = frame, .last_uses = graph_last_uses(graph, &walk->cx->arena)};

    hold_arguments(walk, frame, module);
    for (int i = 0; i < graph->n_nodes; i++) {
        const Node *node = &graph->nodes[i];

        if (node_is(node, INTRINSIC_RELEASE))
            note_release(walk, frame, node);
        else if (node_is(node, INTRINSIC_BEGIN_STEP))
            begin_step(walk);
        else if (node->op)
            walk_call(walk, node, frame->values[i], &run->records[i], module);
        release.user = i;
        node_visit_operands(node, release_operand, &release);
        release_operand(ref_operand(i), NULL, &release);
    }
}

static void hold_inputs(Walk *walk, const Frame *top)
{
    Cost *cost = walk->cost;
    Ledger *parameters = arena_new0(&walk->cx->arena, Ledger, walk->n_modules), inputs = {0}, buffers = {0};

    for (int i = 0; i < top->graph->n_inputs; i++) {
        int index = top->graph->inputs[i];
        const Input *input = top->graph->nodes[index].input;
        Ledger *weights = input->role == INPUT_PARAMETER ? &parameters[input->module] : &buffers;

        if (input->role == INPUT_USER)
            memory_hold_input(&walk->memory, top->values[index], PART_INPUTS, &inputs);
        else
            memory_hold_input(&walk->memory, top->values[index], PART_WEIGHTS, weights);
    }
    for (int i = walk->n_modules - 1; i >= 0; i--) {
        cost->modules[i].parameters = ledger_amount(&parameters[i]);
        if (i > 0)
            ledger_add(walk->cx, &parameters[parent_of(walk, i)], cost->modules[i].parameters);
    }
    cost->inputs = ledger_amount(&inputs);
    cost->buffers = ledger_amount(&buffers);
}

/* Totals */

static void list_data_sizes(Walk *walk)
{
    for (guint i = 0; i < walk->memory.met->len; i++) {
        const Symbol *symbol = g_ptr_array_index(walk->memory.met, i);
        DataSize size = {.symbol = symbol,
                         .ceiling = symbol_ceiling(walk->cx, symbol),
                         .is_rounds = g_ptr_array_find(walk->rounds, symbol, NULL)};

        g_array_append_val(walk->cost->data_sizes, size);
        walk->cost->is_bound = true;
    }
}

static void walk_program(void *data)
{
    Walk *walk = data;
    const Frame *top = walk->cost->propagation->top;

    hold_inputs(walk, top);
    walk_frame(walk, top, 0);
    for (int i = 0; i < walk->n_modules; i++)
        walk->cost->modules[i].flops =
            amount_ceiling(walk->cx, ledger_amount(&walk->flops[i]), walk->memory.met);
    memory_finish(&walk->memory);
    list_data_sizes(walk);
}

/* The last value of a name is the one that counts. */
static GArray *effective_dims(const Options *options)
{
    GArray *dims = g_array_new(FALSE, FALSE, sizeof(Dim));

    for (int i = 0; i < options->n_dims; i++) {
        bool is_last = true;

        for (int j = i + 1; j < options->n_dims; j++)
            is_last &= strcmp(options->dims[i].name, options->dims[j].name) != 0;
        if (is_last)
            g_array_append_vals(dims, &options->dims[i], 1);
    }
    return dims;
}

Cost *cost_of(const Program *program, const Options *options)
{
    Propagation *propagation = propagation_new(program);
    Context *cx = propagation->cx;
    Cost *cost = arena_new(&cx->arena, Cost, 1);
    g_autoptr(GHashTable) runs = g_hash_table_new(NULL, NULL), storages = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) rounds = g_ptr_array_new(), met = g_ptr_array_new();
    int n_modules = (int)program->modules->len;
    Walk walk = {.cost = cost,
                 .cx = cx,
                 .runs = runs,
                 .rounds = rounds,
                 .memory = {cost, storages, met},
                 .flops = arena_new0(&cx->arena, Ledger, n_modules),
                 .n_modules = n_modules};

    *cost = (Cost){.propagation = propagation,
                   .modules = arena_new0(&cx->arena, ModuleCost, n_modules),
                   .moments = g_array_new(FALSE, FALSE, sizeof(Moment)),
                   .blocks = g_array_new(FALSE, FALSE, sizeof(Block)),
                   .data_sizes = g_array_new(FALSE, FALSE, sizeof(DataSize)),
                   .dims = effective_dims(options)};
    propagation->step = watch;
    propagation->step_data = runs;
    propagation_run(propagation, options);
    cx->tally = NULL;
    if (!propagation->error) {
        propagation->current = (Frame *)propagation->top;
        trap_run(&cx->trap, walk_program, &walk, &propagation->error);
    }
    propagation_finish(propagation);
    return cost;
}

void cost_free(Cost *cost)
{
    g_array_unref(cost->moments);
    g_array_unref(cost->blocks);
    g_array_unref(cost->data_sizes);
    g_array_unref(cost->dims);
    propagation_free(cost->propagation);
}

int cost_peak_moment(const Cost *cost)
{
    Wide peak;

    if (!maximum_evaluate(&cost->modules[0].peak, &peak))
        return -1;
    for (guint i = 0; i < cost->moments->len; i++)
        if (cost_moment(cost, i)->live == peak)
            return (int)i;
    return -1;
}

bool cost_explain_unknown(const Cost *cost, GError **error)
{
    const Context *cx = cost->propagation->cx;

    for (guint i = 0; i < cost->data_sizes->len; i++) {
        const DataSize *size = &g_array_index(cost->data_sizes, DataSize, i);

        if (!size->ceiling && !size->is_rounds)
            return error_set(error, ERROR_INPUT,
                             "the peak has no bound, as %s, which %s takes from data, has none",
                             size->symbol->name, ((const Node *)size->symbol->subject)->name);
    }
    for (guint i = 0; i < cx->symbols->len; i++) {
        const Symbol *symbol = context_symbol(cx, i);

        if (symbol->origin == ORIGIN_INPUT && !symbol->has_hint && expr_type(symbol->expr) == TYPE_INT)
            return error_set(error, ERROR_INPUT, "%s has no example size; give it one with --dim %s=N",
                             symbol->name, symbol->name);
    }
    return error_set(error, ERROR_INPUT, "the peak is no number at these sizes");
}

bool gpu_parse(const char *text, guint8 *capability, GError **error)
{
    gint64 number;

    if (!g_str_has_prefix(text, "sm_") || !decimal_parse(text + strlen("sm_"), 50, 200, &number))
        return error_set(
            error, ERROR_INPUT,
            "a GPU goes by its architecture, such as sm_80 for an A100 or sm_90 for an H100, not %s", text);
    *capability = (guint8)number;
    return true;
}
