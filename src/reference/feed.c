/* Real values for a program's inputs: from a file, from the archive, or invented. */
#include "formats/archive.h"
#include "formats/formats.h"
#include "formats/tensors/npy.h"
#include "formats/tensors/pickle.h"
#include "ops/bind.h"
#include "ops/rules/shape/shape.h"
#include "reference/exec.h"
#include "tensor/contents.h"

typedef struct {
    Run *run;
    Machine *machine;
    Context *cx;
    const Graph *graph;
    Value *given;  /* by input; None where nothing is */
    GBytes *bytes; /* these three are kept here so that a failure frees them */
    Archive *samples;
    Arena unpacked;
    Integers integers;
    const Value *declared; /* the inputs as fake tensors, at the real sizes */
    Value inputs;
} Feed;

static const Node *input_node(const Feed *feed, int i)
{
    return &feed->graph->nodes[feed->graph->inputs[i]];
}

/* Takes over the hold on `self`. */
static const Tensor *transform(Feed *feed, const Tensor *self, const char *name, const NamedValue *args, int n)
{
    NamedValue all[4] = {{"self", tensor_value(self)}};

    memcpy(all + 1, args, sizeof *args * (size_t)n);
    Value result = machine_call_named(feed->machine, name, "", all, n + 1);
    machine_drop(feed->machine, tensor_value(self));
    return result.tensor;
}

static const Tensor *view_storage(Feed *feed, const Tensor *flat, const Layout *layout, Expr offset)
{
    const NamedValue args[] = {{"size", ints_value(layout_sizes(layout))},
                               {"stride", ints_value(layout_strides(layout))},
                               {"storage_offset", number_value(offset)}};
    return transform(feed, flat, "aten::as_strided", args, G_N_ELEMENTS(args));
}

/* Another tensor in the storage of `first`, of any dtype. Both are held afterwards. */
static const Tensor *view_beside(Feed *feed, const Tensor *first, DType dtype, const Layout *layout,
                                 Expr offset)
{
    machine_hold(feed->machine, tensor_value(first));

    const Tensor *empty = view_storage(feed, first, layout_contiguous(feed->cx, INTS(INT(0))), INT(0));
    Value typed = machine_call(feed->machine, "aten::view", "dtype", {"self", tensor_value(empty)},
                               {"dtype", dtype_value(dtype)});
    Tensor *view = (Tensor *)view_storage(feed, typed.tensor, layout, offset);

    machine_drop(feed->machine, tensor_value(empty));
    view->storage = first->storage;
    return view;
}

static const Tensor *convert_like(Feed *feed, const Tensor *t, const Tensor *like)
{
    const NamedValue args[] = {{"dtype", dtype_value(like->dtype)},
                               {"device", {VALUE_DEVICE, .device = like->device}}};

    return t->dtype == like->dtype && device_equal(t->device, like->device)
               ? t
               : transform(feed, t, "aten::_to_copy", args, G_N_ELEMENTS(args));
}

/* Takes a reader's result. */
static const void *keep_bytes(Feed *feed, GBytes *bytes, GError *error, gsize *size)
{
    g_clear_pointer(&feed->bytes, g_bytes_unref);
    if (!bytes)
        trap_raise_error(&feed->cx->trap, error);
    feed->bytes = bytes;
    return g_bytes_get_data(bytes, size);
}

static const void *load_entry(Feed *feed, Archive *archive, const char *entry, gsize *size)
{
    GError *error = NULL;
    GBytes *bytes = archive_load(archive, entry, &error);

    return keep_bytes(feed, bytes, error, size);
}

/* What is given */

static bool is_missing(const Feed *feed, int i)
{
    const Input *input = input_node(feed, i)->input;

    return input->role == INPUT_USER && input->kind == INPUT_TENSOR && feed->given[i].kind == VALUE_NONE;
}

/* An array without a name of its own is for the next input that has no tensor yet. */
static int input_for(const Feed *feed, const char *path, const StoredTensor *stored)
{
    for (int i = 0; i < feed->graph->n_inputs; i++)
        if (strcmp(input_node(feed, i)->name, stored->name) == 0)
            return i;
    for (int i = 0; i < feed->graph->n_inputs && stored->is_unnamed; i++)
        if (is_missing(feed, i))
            return i;
    context_fail(feed->cx, ERROR_INPUT, "%s holds %s, which is no input of the program", path, stored->name);
}

static void take_stored(Feed *feed, const char *path, const StoredTensor *stored)
{
    int i = input_for(feed, path, stored), order[MAX_RANK];
    Expr sizes[MAX_RANK];

    if (feed->given[i].kind != VALUE_NONE)
        context_fail(feed->cx, ERROR_INPUT, "%s holds %s, which is given already", path, stored->name);
    for (int d = 0; d < stored->rank; d++) {
        sizes[d] = expr_int(feed->cx, stored->sizes[d]);
        order[d] = stored->is_column_major ? d : stored->rank - 1 - d;
    }
    const Tensor *flat = machine_from_bytes(feed->machine, stored->data, stored->size, stored->dtype);
    feed->given[i] = tensor_value(
        view_storage(feed, flat, layout_ordered(feed->cx, (Ints){sizes, stored->rank}, order), INT(0)));
    if (input_node(feed, i)->input->kind != INPUT_TENSOR)
        feed->given[i] = machine_call(feed->machine, "aten::item", "", {"self", feed->given[i]});
}

static void take_file(Feed *feed, const char *path)
{
    GError *error = NULL;
    GBytes *bytes = file_read(path, &error);
    gsize size;
    int n;
    const void *data = keep_bytes(feed, bytes, error, &size);
    const StoredTensor *stored = is_numpy_file(data, size)
                                     ? numpy_parse(&feed->unpacked, path, bytes, &n, &error)
                                     : safetensors_parse(&feed->unpacked, path, data, size, &n, &error);

    if (!stored)
        trap_raise_error(&feed->cx->trap, error);
    for (int i = 0; i < n; i++)
        take_stored(feed, path, &stored[i]);
    arena_clear(&feed->unpacked);
}

static void take_files(Feed *feed, const char *const *paths)
{
    int n = 0;

    while (paths[n])
        take_file(feed, paths[n++]);
    for (int i = 0; i < feed->graph->n_inputs; i++)
        if (is_missing(feed, i))
            context_fail(feed->cx, ERROR_INPUT, "%s the input %s",
                         n == 1 ? arena_printf(&feed->cx->arena, "%s lacks", paths[0]) : "the files lack",
                         input_node(feed, i)->name);
}

/* The archive's samples, which are the file that torch.save((args, kwargs)) writes */

static const char *samples_entry(Feed *feed)
{
    return arena_printf(&feed->cx->arena, "data/sample_inputs/%s.pt", feed->run->program->model_name);
}

/* Opens the file, and sets *folder to the one that its entries lie in. */
static const PickledLeaf *read_samples(Feed *feed, const char **folder, int *n)
{
    GError *error = NULL;
    gsize size;

    load_entry(feed, feed->run->program->archive, samples_entry(feed), &size);
    if (!(feed->samples = archive_open(samples_entry(feed), feed->bytes, &error)))
        trap_raise_error(&feed->cx->trap, error);

    const char *const *entry = archive_entries(feed->samples);

    while (*entry && !g_str_has_suffix(*entry, "/data.pkl"))
        entry++;
    if (!*entry)
        context_fail(feed->cx, ERROR_INPUT, "it has no data.pkl");
    *folder = arena_strndup(&feed->unpacked, *entry, strlen(*entry) - strlen("/data.pkl"));

    const void *pickle = load_entry(feed, feed->samples, *entry, &size);
    const PickledLeaf *leaves = pickle_leaves(&feed->unpacked, pickle, size, n, &error);

    if (!leaves)
        trap_raise_error(&feed->cx->trap, error);
    return leaves;
}

/* The leaf for each input, or NULL. The leaves are the user's inputs in order. But PyTorch may flatten an
 * object of another class in its own way, and then only the tensors can be told. */
static const PickledLeaf **match_samples(Feed *feed, const PickledLeaf *leaves, int n)
{
    const PickledLeaf **matches = arena_new0(&feed->cx->arena, const PickledLeaf *, feed->graph->n_inputs);
    int n_users = 0, next = 0;

    for (int i = 0; i < feed->graph->n_inputs; i++)
        n_users += input_node(feed, i)->input->role == INPUT_USER;
    for (int i = 0; i < feed->graph->n_inputs; i++) {
        const Input *input = input_node(feed, i)->input;

        while (n != n_users && next < n && !leaves[next].storage)
            next++;
        if (input->role != INPUT_USER || (n != n_users && input->kind != INPUT_TENSOR))
            continue;
        if (next == n || (input->kind == INPUT_TENSOR) != (leaves[next].storage != NULL))
            context_fail(feed->cx, ERROR_INPUT, "nothing in it fits the input %s", input_node(feed, i)->name);
        matches[i] = &leaves[next++];
    }
    for (; next < n; next++)
        if (leaves[next].storage)
            context_fail(feed->cx, ERROR_INPUT, "it holds more tensors than the program takes");
    return matches;
}

/* It is made on the input's device, wherever it was saved. */
static const Tensor *load_sample(Feed *feed, const PickledLeaf *const *matches, int i, const char *folder)
{
    const PickledLeaf *leaf = matches[i];
    Expr sizes[MAX_RANK], strides[MAX_RANK];
    gsize size;

    for (int d = 0; d < leaf->rank; d++) {
        sizes[d] = INT(leaf->sizes[d]);
        strides[d] = INT(leaf->strides[d]);
    }

    const Layout *layout = layout_new(feed->cx, (Ints){sizes, leaf->rank}, strides);

    for (int j = 0; j < i; j++)
        if (matches[j] && g_strcmp0(matches[j]->storage, leaf->storage) == 0)
            return view_beside(feed, feed->given[j].tensor, leaf->dtype, layout, INT(leaf->offset));

    const void *data = load_entry(feed, feed->samples,
                                  arena_printf(&feed->unpacked, "%s/data/%s", folder, leaf->storage), &size);
    const Tensor *flat = machine_from_bytes(feed->machine, data, size, leaf->dtype);

    flat =
        convert_like(feed, flat, &(Tensor){.dtype = leaf->dtype, .device = input_node(feed, i)->input->device});
    return view_storage(feed, flat, layout, INT(leaf->offset));
}

static void take_samples(void *data)
{
    Feed *feed = data;
    const char *folder;
    int n;
    const PickledLeaf *leaves = read_samples(feed, &folder, &n), **matches = match_samples(feed, leaves, n);

    for (int i = 0; i < feed->graph->n_inputs; i++)
        if (matches[i])
            feed->given[i] = matches[i]->storage ? tensor_value(load_sample(feed, matches, i, folder))
                                                 : operand_resolve(feed->cx, matches[i]->number, NULL);
}

static InputSource take_given(Feed *feed)
{
    const RunOptions *options = feed->run->options;
    Archive *archive = feed->run->program->archive;
    GError *error = NULL;

    if (options->inputs) {
        take_files(feed, options->inputs);
        return SOURCE_FILE;
    }
    if (!archive || options->sizes.n_dims > 0 || archive_entry_size(archive, samples_entry(feed)) <= 0)
        return SOURCE_RANDOM;
    if (trap_run(&feed->cx->trap, take_samples, feed, &error))
        return SOURCE_SAMPLES;
    feed->run->samples_fault = arena_strdup(&feed->cx->arena, error->message);
    g_error_free(error);
    for (int i = 0; i < feed->graph->n_inputs; i++) {
        machine_drop(feed->machine, feed->given[i]);
        feed->given[i] = NONE;
    }
    return SOURCE_RANDOM;
}

/* The program was traced for its declared strides, and may take views that need them. */
static const Tensor *fit_given(Feed *feed, const Tensor *given, const Tensor *declared)
{
    if (given->dtype != declared->dtype || !ints_identical(sizes_of(given), sizes_of(declared)))
        context_fail(feed->cx, ERROR_INPUT, "the program takes %s%I, but is given %s%I",
                     dtype_table[declared->dtype].short_name, sizes_of(declared),
                     dtype_table[given->dtype].short_name, sizes_of(given));
    given = convert_like(feed, given, declared);
    if (given->layout == declared->layout || tensor_is_expanded(declared))
        return given;
    Value fitted = machine_call(feed->machine, "aten::new_empty_strided", "", {"self", tensor_value(given)},
                                {"size", ints_value(sizes_of(declared))},
                                {"stride", ints_value(layout_strides(declared->layout))});
    machine_drop(feed->machine, machine_call(feed->machine, "aten::copy_", "", {"self", fitted},
                                             {"src", tensor_value(given)}));
    machine_drop(feed->machine, tensor_value(given));
    return fitted.tensor;
}

/* What is invented */

static bool is_invented(const Feed *feed, int i)
{
    const Input *input = input_node(feed, i)->input;
    return input->kind == INPUT_TENSOR && feed->given[i].kind != VALUE_TENSOR && !input->payload.entry;
}

static Expr storage_length(Context *cx, const Tensor *t)
{
    return numel_of(t) == INT(0) ? t->offset : extent_of(cx, t->layout, t->offset);
}

static void choose_integers(Feed *feed)
{
    bool *invented = arena_new(&feed->cx->arena, bool, feed->graph->n_inputs);

    for (int i = 0; i < feed->graph->n_inputs; i++)
        invented[i] = is_invented(feed, i);
    feed->integers = (Integers){invented, feed->run->options->seed};
    propagation_free(integers_choose(&feed->integers, feed->run->program, &feed->run->bound));
}

static const Tensor *invent_integers(Feed *feed, int input, gint64 length)
{
    gint64 *elements = g_try_new(gint64, (gsize)length + 1);

    if (!elements)
        context_fail(feed->cx, ERROR_INPUT, "there is not enough memory for %E elements",
                     expr_int(feed->cx, length));
    for (gint64 j = 0; j < length; j++)
        elements[j] = integers_element(&feed->integers, input, j, length);
    gsize size;
    const void *data =
        keep_bytes(feed, g_bytes_new_take(elements, sizeof(gint64) * (gsize)length), NULL, &size);
    return machine_from_bytes(feed->machine, data, size, DTYPE_INT64);
}

/* In elements of the input's dtype, enough for each later input that lies in its storage too. */
static Expr shared_length(Feed *feed, int input)
{
    Context *cx = feed->cx;
    const Tensor *first = feed->declared[input].tensor;
    Expr length = storage_length(cx, first);

    for (int i = input + 1; i < feed->graph->n_inputs; i++) {
        const Tensor *t = input_node(feed, i)->input->shares_with == input ? feed->declared[i].tensor : NULL;
        Expr bytes = t ? expr_mul(cx, storage_length(cx, t), INT(dtype_bytes(t->dtype))) : INT(0);

        length = expr_max(cx, length, expr_ceildiv(cx, bytes, INT(dtype_bytes(first->dtype))));
    }
    return length;
}

static const Tensor *invent(Feed *feed, int input, const Tensor *declared)
{
    Expr length = shared_length(feed, input);
    NamedValue size = {"size", ints_value(INTS(length))};
    InputRole role = input_node(feed, input)->input->role;
    const Tensor *flat;

    if (dtype_category(declared->dtype) == CATEGORY_INT)
        flat = invent_integers(feed, input, expr_value(length));
    else if (declared->dtype == DTYPE_BOOL)
        flat = machine_call(feed->machine, "aten::randint", "", {"high", number_value(INT(2))}, size).tensor;
    else /* A buffer may be a variance, which must not be negative. */
        flat =
            machine_call(feed->machine, role == INPUT_BUFFER ? "aten::rand" : "aten::randn", "", size).tensor;
    feed->run->n_invented_weights += role != INPUT_USER && length != INT(0);
    return view_storage(feed, convert_like(feed, flat, declared), declared->layout, declared->offset);
}

/* What the archive stores */

static const Tensor *load_weight(Feed *feed, const Input *input, const Tensor *declared)
{
    gsize size;
    const void *data = load_entry(feed, feed->run->program->archive, input->payload.entry, &size);
    if (!proves(feed->cx, expr_le(feed->cx, storage_length(feed->cx, declared),
                                  INT(size / (gsize)dtype_bytes(declared->dtype)))))
        context_fail(feed->cx, ERROR_INPUT, "%s is too short for the sizes %I", input->payload.entry,
                     sizes_of(declared));
    const Tensor *flat =
        convert_like(feed, machine_from_bytes(feed->machine, data, size, declared->dtype), declared);
    return contents_copy(feed->cx, view_storage(feed, flat, declared->layout, declared->offset), declared);
}

/* Inputs in one storage */

static bool shares_storage(const Feed *feed, int input)
{
    for (int i = input + 1; i < feed->graph->n_inputs; i++)
        if (input_node(feed, i)->input->shares_with == input)
            return true;
    return input_node(feed, input)->input->shares_with >= 0;
}

/* A weight that is given takes the place of the stored one, and leaves those that are tied to it as they are.
 */
static bool stands_alone(const Feed *feed, int i)
{
    return feed->given[i].kind == VALUE_TENSOR &&
           (input_node(feed, i)->input->payload.entry || tensor_is_expanded(feed->declared[i].tensor) ||
            !shares_storage(feed, i));
}

static const Tensor *feed_tensor(Feed *feed, int i, const Value *earlier)
{
    const Input *input = input_node(feed, i)->input;
    const Tensor *declared = feed->declared[i].tensor;
    int first = input->shares_with;

    if (feed->given[i].kind == VALUE_TENSOR)
        feed->given[i].tensor = fit_given(feed, feed->given[i].tensor, declared);
    if (stands_alone(feed, i))
        return feed->given[i].tensor;
    if (first >= 0 && earlier[first].kind == VALUE_TENSOR && !stands_alone(feed, first))
        return view_beside(feed, earlier[first].tensor, declared->dtype, declared->layout, declared->offset);
    return input->payload.entry ? load_weight(feed, input, declared) : invent(feed, i, declared);
}

static bool has_same_bytes(Feed *feed, const Tensor *a, const Tensor *b)
{
    Value copies[2];
    size_t size = (size_t)expr_value(numel_of(a)) * (size_t)dtype_bytes(a->dtype);
    const void *first = machine_bytes(feed->machine, a, a->dtype, &copies[0]);
    const void *second = machine_bytes(feed->machine, b, b->dtype, &copies[1]);
    bool same = size == 0 || memcmp(first, second, size) == 0;

    machine_drop(feed->machine, list_value(copies, 2));
    return same;
}

static bool awaits_copy(const Feed *feed, const Value *values, int i)
{
    return feed->given[i].kind == VALUE_TENSOR && values[i].kind == VALUE_TENSOR &&
           values[i].tensor != feed->given[i].tensor;
}

/* Copies what is given for them to their places, where they must not contradict each other. */
static void fill_shared(Feed *feed, const Value *values)
{
    for (int i = 0; i < feed->graph->n_inputs; i++)
        if (awaits_copy(feed, values, i))
            machine_drop(feed->machine, machine_call(feed->machine, "aten::copy_", "", {"self", values[i]},
                                                     {"src", feed->given[i]}));
    for (int i = 0; i < feed->graph->n_inputs; i++) {
        if (!awaits_copy(feed, values, i))
            continue;
        feed->cx->subject = input_node(feed, i);
        if (!has_same_bytes(feed, values[i].tensor, feed->given[i].tensor))
            context_fail(feed->cx, ERROR_INPUT,
                         "it shares memory with a later input, which is given other elements there");
        machine_drop(feed->machine, feed->given[i]);
    }
}

static void feed_all(void *data)
{
    Feed *feed = data;
    Value *values = arena_new(&feed->cx->arena, Value, feed->graph->n_inputs);

    feed->machine->backend->seed(feed->run->options->seed);
    feed->run->source = take_given(feed);
    feed->run->bound = bind_symbols(&feed->cx->arena, feed->run->formulas, &feed->run->options->sizes,
                                    feed->given, feed->run->options->seed, feed->run->bindings);
    const Value *declared = feed->declared = make_inputs(feed->run->running, &feed->run->bound);
    choose_integers(feed);
    for (int i = 0; i < feed->graph->n_inputs; i++) {
        const Input *input = input_node(feed, i)->input;
        Value given = feed->given[i];
        feed->cx->subject = input_node(feed, i);
        if (input->kind == INPUT_TENSOR)
            values[i] = tensor_value(feed_tensor(feed, i, values));
        else if (input->kind == INPUT_NUMBER && expr_type(declared[i].number) == TYPE_FLOAT)
            values[i] = number_value(expr_from_number(feed->cx, feed->run->bindings[input->number.value]));
        else
            values[i] = declared[i];
        if (input->kind == INPUT_NUMBER && given.kind == VALUE_NUMBER && given.number != values[i].number)
            context_fail(feed->cx, ERROR_INPUT, "it is given as %E, but the other inputs make it %E",
                         given.number, values[i].number);
    }
    fill_shared(feed, values);
    feed->inputs = list_value(values, feed->graph->n_inputs);
}

static void feed_stored(void *data)
{
    Feed *feed = data;
    Value *values = arena_new0(&feed->cx->arena, Value, feed->graph->n_inputs);

    feed->declared = make_inputs(feed->run->running, &(Options){0});
    for (int i = 0; i < feed->graph->n_inputs; i++)
        if (input_node(feed, i)->input->payload.entry)
            values[i] = tensor_value(feed_tensor(feed, i, values));
    feed->inputs = list_value(values, feed->graph->n_inputs);
}

static Value feed_by(Run *run, void (*method)(void *feed))
{
    Context *cx = run->running->cx;
    const Graph *graph = run->program->graph;
    Feed feed = {.run = run,
                 .machine = run->machine,
                 .cx = cx,
                 .graph = graph,
                 .given = arena_new0(&cx->arena, Value, graph->n_inputs)};
    GError *error = NULL;
    bool fed = trap_run(&cx->trap, method, &feed, &error);

    g_clear_pointer(&feed.bytes, g_bytes_unref);
    g_clear_pointer(&feed.samples, archive_unref);
    arena_clear(&feed.unpacked);
    if (!fed)
        trap_raise_error(&cx->trap, error);
    return feed.inputs;
}

Value feed_inputs(Run *run)
{
    return feed_by(run, feed_all);
}

Value feed_weights(Run *run)
{
    return feed_by(run, feed_stored);
}
