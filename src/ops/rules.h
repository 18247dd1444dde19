/* What rules are written with: access to arguments, checks, and the operations that other rules are composed
 * of.
 *
 * A rule checks, then builds its result. A check that cannot hold raises, so a rule has no error paths, and one
 * that may or may not hold becomes a condition, so a rule is the same for concrete and symbolic sizes. */
#pragma once

#include "ops/call.h"
#include "ops/flops.h"
#include "ops/rules/families.h"
#include "tensor/contents.h"

/* The commonest values of a row's last column. */
#define LOWER .autocast = {AUTOCAST_LOWER, AUTOCAST_LOWER}
#define LOWER_ON_CPU .autocast = {[DEVICE_CPU] = AUTOCAST_LOWER}
#define LOWER_ON_CUDA .autocast = {[DEVICE_CUDA] = AUTOCAST_LOWER}
#define F32_ON_CPU .autocast = {[DEVICE_CPU] = AUTOCAST_FLOAT32}
#define F32_ON_CUDA .autocast = {[DEVICE_CUDA] = AUTOCAST_FLOAT32}
#define F32_ON_BOTH .autocast = {AUTOCAST_FLOAT32, AUTOCAST_FLOAT32}
#define F32_DTYPE_ON_CUDA .autocast = {[DEVICE_CUDA] = AUTOCAST_FLOAT32_DTYPE}
#define WIDEST_ON_CPU .autocast = {[DEVICE_CPU] = AUTOCAST_WIDEST}
#define WIDEST_ON_CUDA .autocast = {[DEVICE_CUDA] = AUTOCAST_WIDEST}

/* Arguments. Binding has given each the type that the schema declares. */

static inline bool arg_given(const Call *call, int i)
{
    return i < call->op->schema.n_params && call->args[i].kind != VALUE_NONE;
}

static inline const Tensor *arg_tensor(const Call *call, int i)
{
    return call->args[i].tensor;
}

/* NULL for None, and past the last argument. */
static inline const Tensor *arg_optional(const Call *call, int i)
{
    return i < call->op->schema.n_params && call->args[i].kind == VALUE_TENSOR ? call->args[i].tensor : NULL;
}

/* An int, float or bool; NULL for None or a complex number. */
static inline Expr arg_number(const Call *call, int i)
{
    return call->args[i].kind == VALUE_NUMBER ? call->args[i].number : NULL;
}

/* Empty for None. */
static inline Ints value_ints(Value value)
{
    return value.kind == VALUE_INTS ? (Ints){value.ints, value.n} : NO_INTS;
}

static inline Ints arg_ints(const Call *call, int i)
{
    return value_ints(call->args[i]);
}

/* NULL for None. */
static inline const char *arg_string(const Call *call, int i)
{
    return call->args[i].kind == VALUE_STRING ? call->args[i].string : NULL;
}

/* None where the overload has no such parameter. */
static inline Value arg_role(const Call *call, Role role)
{
    return call->op->roles[role] >= 0 ? call->args[call->op->roles[role]] : NONE;
}

/* As arg_role(), for a parameter that is rarely needed. */
Value arg_named(const Call *call, const char *name);

static inline const char *param_name(const Call *call, int i)
{
    return call->op->schema.params[i].name;
}

/* NULL for None, and where the overload has no such parameter. */
static inline const Tensor *named_tensor(const Call *call, const char *name)
{
    Value arg = arg_named(call, name);
    return arg.kind == VALUE_TENSOR ? arg.tensor : NULL;
}

static inline DType value_dtype(Value value, DType otherwise)
{
    return value.kind == VALUE_DTYPE ? value.dtype : otherwise;
}

static inline DType arg_dtype(const Call *call, DType otherwise)
{
    return value_dtype(arg_role(call, ROLE_DTYPE), otherwise);
}

static inline Device arg_device(const Call *call, Device otherwise)
{
    Value device = arg_role(call, ROLE_DEVICE);
    return device.kind == VALUE_DEVICE ? device.device : otherwise;
}

static inline MemoryFormat arg_format(const Call *call, MemoryFormat otherwise)
{
    Value format = arg_role(call, ROLE_MEMORY_FORMAT);
    return format.kind == VALUE_FORMAT ? format.format : otherwise;
}

/* The next three are for arguments that decide the structure of the result. A symbolic one is assumed to have
 * its example value. */

static inline gint64 constant_int(Context *cx, Expr e)
{
    return expr_is_small(e) ? expr_small(e) : expr_value(choose_value(cx, e));
}

static inline gint64 arg_constant(Context *cx, const Call *call, int i)
{
    return constant_int(cx, call->args[i].number);
}

/* False for None. */
static inline bool value_flag(Context *cx, Value value)
{
    return value.kind == VALUE_NUMBER && choose(cx, CONDITION_ASSUMED, value.number);
}

static inline bool arg_flag(Context *cx, const Call *call, int i)
{
    return value_flag(cx, call->args[i]);
}

static inline bool named_flag(Context *cx, const Call *call, const char *name)
{
    return value_flag(cx, arg_named(call, name));
}

static inline int variant_of(const Call *call)
{
    return call->op->row->variant;
}

typedef struct {
    const Tensor **at;
    int n;
} Tensors;

/* None in the list gives NULL. */
Tensors arg_tensors(Context *cx, const Call *call, int i);

/* Results. NULL gives None. */

Value tensors_value(Context *cx, const Tensor *const *tensors, int n);

#define TENSORS(...) \
    (const Tensor *const[]){__VA_ARGS__}, (int)(sizeof((const Tensor *const[]){__VA_ARGS__}) / sizeof(Tensor *))
#define tuple(cx, ...) tensors_value(cx, TENSORS(__VA_ARGS__))

/* As many of these as the overload has results. */
static inline Value leading_results(Context *cx, const Call *call, const Tensor *const *tensors, int n)
{
    n = MIN(n, call->op->schema.n_results);
    return n == 1 ? tensor_value(tensors[0]) : tensors_value(cx, tensors, n);
}

/* What a kernel gives for a result that is not asked for. */
static inline Tensor *new_empty(Context *cx, const Tensor *like, DType dtype)
{
    return new_typed(cx, like, dtype, INTS(INT(0)));
}

/* A backward operator's gradients, with None for those that the output_mask at `mask` does not ask for. */
Value masked_results(Context *cx, const Call *call, int mask, const Tensor *const *tensors, int n);

/* Checks. `what` names the argument in the message. */

#define refuse(cx, ...) context_fail(cx, ERROR_SHAPE, __VA_ARGS__)

G_NORETURN static inline void fail_on_sparse_gradient(Context *cx)
{
    context_fail(cx, ERROR_UNSUPPORTED, "the gradient is sparse, and only strided tensors are supported");
}

G_NORETURN void fail_on_dim(Context *cx, gint64 dim, int rank);

/* A dimension counted from either end. A 0-d tensor counts as having one. */
static inline int wrap_dim(Context *cx, Expr dim, int rank)
{
    gint64 d = constant_int(cx, dim), n = MAX(rank, 1);

    if (G_UNLIKELY(d < -n || d >= n))
        fail_on_dim(cx, d, rank);
    return (int)(d < 0 ? d + n : d);
}

static inline int arg_dim(Context *cx, const Call *call, int i, const Tensor *t)
{
    return wrap_dim(cx, call->args[i].number, t->rank);
}

/* The size along a dimension from wrap_dim(). */
static inline Expr size_at(const Tensor *t, int dim)
{
    return t->rank ? t->sizes[dim] : INT(1);
}

/* One bit a dimension. */
typedef guint64 DimSet;

static inline bool dim_in(int dim, DimSet set)
{
    return set >> dim & 1;
}

/* Refuses a dimension that appears twice. */
DimSet wrap_dims(Context *cx, Ints dims, int rank);

void require_rank_between(Context *cx, const Tensor *t, int least, int most, const char *what);

static inline void require_rank(Context *cx, const Tensor *t, int rank, const char *what)
{
    if (G_UNLIKELY(t->rank != rank))
        require_rank_between(cx, t, rank, rank, what);
}

static inline void require_min_rank(Context *cx, const Tensor *t, int rank, const char *what)
{
    if (G_UNLIKELY(t->rank < rank))
        require_rank_between(cx, t, rank, MAX_RANK, what);
}

static inline void require_equal(Context *cx, Expr a, Expr b, const char *what)
{
    require(cx, expr_eq(cx, a, b), "%s differ: %E and %E", what, a, b);
}

static inline void require_at_least(Context *cx, Expr value, Expr least, const char *what)
{
    require(cx, expr_ge(cx, value, least), "%s must be at least %E, but is %E", what, least, value);
}

/* least <= value <= most, for an int or a float. */
void require_within(Context *cx, Expr value, double least, double most, const char *what);

/* An int or a float above 0. */
void require_positive(Context *cx, Expr value, const char *what);

static inline void require_numel(Context *cx, const Tensor *t, Expr numel, const char *what)
{
    require(cx, expr_eq(cx, numel_of(t), numel), "%s must have %E element%s, but has the sizes %I", what, numel,
            numel == INT(1) ? "" : "s", sizes_of(t));
}

Expr same_sizes(Context *cx, Ints a, Ints b);
void require_sizes(Context *cx, const Tensor *t, Ints sizes, const char *what);
void require_valid_sizes(Context *cx, Ints sizes);
void require_length(Context *cx, Ints list, int length, const char *what);

/* The sizes from dimension `from` on are not 0. */
void require_nonempty(Context *cx, const Tensor *t, int from, const char *what);

/* `b` may be NULL. */
void require_same_dtype(Context *cx, const Tensor *a, const Tensor *b);
void require_same_device(Context *cx, const Tensor *a, const Tensor *b);
void require_dtype(Context *cx, const Tensor *t, DTypeSet allowed, const char *what);
void require_kernel(Context *cx, DType dtype, DTypeSet implemented);

/* No dimension is expanded, so each element can be written on its own. */
void require_no_overlap(Context *cx, const Tensor *t);

/* The number can be converted to the dtype without overflow. */
void require_representable(Context *cx, Value number, DType dtype);

/* size // divisor, which must leave nothing over. */
Expr divide_exactly(Context *cx, Expr size, Expr divisor, const char *what);

/* The position of a string among these, which are separated by spaces. */
int require_choice(Context *cx, const char *given, const char *choices, const char *what);

/* broadcast.c */

/* Widens `shape` to take in these sizes. */
void broadcast_into(Context *cx, Shape *shape, Ints sizes);
void require_broadcasts_to(Context *cx, Ints sizes, Ints target, const char *what);

/* elementwise.c */

/* A new tensor for an elementwise function of these operands, of which some may be NULL. */
Tensor *elementwise(Context *cx, DType dtype, const Tensor *const *operands, int n);

/* The usual arithmetic, with its promotion and its contents. `b` is NULL for one operand. */
const Tensor *tensor_apply(Context *cx, ElementOp op, const Tensor *a, const Tensor *b);

/* These stand for a step of a composite operator: the promoted dtype and the layout, but no contents. */
const Tensor *tensor_combine(Context *cx, const Tensor *a, const Tensor *b);
const Tensor *tensor_difference(Context *cx, const Tensor *a, const Tensor *b);

/* copies.c */

const Tensor *tensor_clone(Context *cx, const Tensor *t, MemoryFormat format);
const Tensor *tensor_clone_strides(Context *cx, const Tensor *t); /* keeps gaps and the offset too */
const Tensor *tensor_contiguous(Context *cx, const Tensor *t, MemoryFormat format);
const Tensor *tensor_cast(Context *cx, const Tensor *t, DType dtype);
const Tensor *tensor_copy_into(Context *cx, const Tensor *destination, const Tensor *source);

/* The layout of empty_like(t, memory_format=format). */
const Layout *layout_like(Context *cx, const Tensor *t, MemoryFormat format);

/* The same object with another layout, and a storage that has grown if it had to. */
const Tensor *tensor_resize(Context *cx, const Tensor *t, const Layout *layout);

/* New, in the memory format that `like` suggests. */
static inline Tensor *new_suggested(Context *cx, const Tensor *like, Ints sizes)
{
    MemoryFormat format = layout_suggest_format(cx, like->layout);
    return new_in_format(cx, like, sizes, format);
}

/* views.c and slices.c. Dimensions are already wrapped. */

const Tensor *tensor_permute(Context *cx, const Tensor *t, const int *order);
const Tensor *tensor_transpose(Context *cx, const Tensor *t, int a, int b);
const Tensor *tensor_unsqueeze(Context *cx, const Tensor *t, int dim);
const Tensor *tensor_drop_dims(Context *cx, const Tensor *t, DimSet dims);
const Tensor *tensor_expand(Context *cx, const Tensor *t, Ints sizes);
const Tensor *tensor_diagonal(Context *cx, const Tensor *t, Expr offset, int a, int b);
const Tensor *tensor_as_strided(Context *cx, const Tensor *t, Ints sizes, Ints strides, Expr offset);
const Tensor *tensor_as_real(Context *cx, const Tensor *t);
const Tensor *tensor_conjugate(Context *cx, const Tensor *t);
const Tensor *tensor_at_least(Context *cx, const Tensor *t, int rank);
const Tensor *tensor_select(Context *cx, const Tensor *t, int dim, Expr index);

/* Python's t[start:end:step] along a dimension. The ends may be NULL. */
const Tensor *tensor_slice(Context *cx, const Tensor *t, int dim, Expr start, Expr end, Expr step);

/* The part must lie inside. */
const Tensor *tensor_narrow(Context *cx, const Tensor *t, int dim, Expr start, Expr length);

/* An index that may count from the back, as a position. */
Expr wrap_index(Context *cx, Expr index, Expr size);

/* Whether one of the `sizes` is the -1 that stands for "whatever fits". Requires it not to be below that. */
bool is_minus_one(Context *cx, Expr size, Ints sizes);

/* One past the last element that a layout reaches, if it has any. */
Expr extent_of(Context *cx, const Layout *layout, Expr offset);

/* Requires the sizes and strides to be as many, and none to be negative. */
const Layout *checked_layout(Context *cx, Ints sizes, Ints strides);

/* factories.c */

/* The new tensor that a factory's `self`, `size`, `dtype`, `device` and `memory_format` describe. */
Tensor *new_by_arguments(Context *cx, const Call *call, DType otherwise);

/* reshape.c. One size may be -1. */

const Tensor *tensor_reshape(Context *cx, const Tensor *t, Ints wanted);
const Tensor *tensor_view_as(Context *cx, const Tensor *t, Ints wanted);
const Tensor *tensor_flatten(Context *cx, const Tensor *t, int first, int last);

/* A new vector of the elements in row-major order, which rests on no layout condition. */
const Tensor *flat_copy(Context *cx, const Tensor *t);

/* join.c */

const Tensor *tensor_cat(Context *cx, Tensors tensors, Expr dim);
const Tensor *tensor_stack(Context *cx, Tensors tensors, Expr dim);

/* rearrange.c */

const Tensor *tensor_roll(Context *cx, const Tensor *t, Expr shift, int dim);

/* reductions.c */

/* The sizes that are left of t's after reducing these dimensions. */
void reduced_shape(const Tensor *t, DimSet dims, bool keepdim, Shape *shape);

typedef struct {
    const Tensor *source;
    DimSet dims;
    bool keepdim;
} Reduction;

/* From the first argument, `dim` and `keepdim`. No dimension means all. */
Reduction reduction_of(Context *cx, const Call *call);
Tensor *new_reduced(Context *cx, Reduction reduction, DType dtype);

/* How many elements go into each result. */
Expr reduced_count(Context *cx, Reduction reduction);
void require_something_to_reduce(Context *cx, Reduction reduction);

/* The real dtype of a norm of `t`, given the call's `dtype`. */
DType norm_dtype(Context *cx, const Call *call, const Tensor *t);
const Tensor *vector_norm(Context *cx, Reduction reduction, Value order, DType dtype);

/* indexing.c and scatter.c */

/* Whether an index selects by truth values. */
static inline bool is_mask(const Tensor *index)
{
    return dtype_in(index->dtype, BOOLS | DTYPE_BIT(DTYPE_UINT8));
}

/* t[indices], where NULL takes a whole dimension. */
const Tensor *tensor_index(Context *cx, const Tensor *t, Tensors indices);

const Tensor *tensor_gather(Context *cx, const Tensor *t, int dim, const Tensor *index);

/* These two leave the checks to the caller. */
const Tensor *tensor_index_select(Context *cx, const Tensor *t, int dim, const Tensor *index);
const Tensor *tensor_take(Context *cx, const Tensor *t, const Tensor *index);

/* Known elements of `index` lie in [least, size). */
void require_indices(Context *cx, const Tensor *index, Expr least, Expr size);

/* In each dimension but `except`, the index is no longer than `t`. */
void require_index_within(Context *cx, const Tensor *index, const Tensor *t, int except, const char *what);

/* The same indices with their contents forgotten, for operators that clamp them. */
Tensors unchecked_indices(Context *cx, Tensors indices);

/* A copy of `t` after t[indices] = values, or with ELEMENT_ADD after t[indices] += values. */
const Tensor *tensor_index_put(Context *cx, const Tensor *t, Tensors indices, const Tensor *values,
                               ElementOp combine);
const Tensor *without_leading_ones(Context *cx, const Tensor *values, int rank);

/* convolution.c and pooling.c */

/* The i-th of n, from a list that has one number for each dimension or one for all. */
Expr per_dim(Context *cx, Ints list, int i, int n, const char *what);

/* How many elements a dilated kernel reaches over. */
Expr window_span(Context *cx, Expr kernel, Expr dilation);
Expr pooled_length(Context *cx, Expr length, Expr kernel, Expr stride, Expr padding, Expr dilation,
                   bool ceil_mode);

/* data.c */

/* How many elements are not zero: a formula where the contents give one, else a symbol. */
Expr count_nonzero(Context *cx, const Tensor *t);
const Tensor *tensor_nonzero(Context *cx, const Tensor *t);

/* distances.c */

/* The norm of a - b along the last dimension. */
const Tensor *pairwise_distance(Context *cx, const Tensor *a, const Tensor *b, Value order, bool keepdim);

/* matmul.c */

/* The dtypes suit a matrix product. */
void require_multipliable(Context *cx, const Tensor *a, const Tensor *b);

const Tensor *tensor_matmul(Context *cx, const Tensor *a, const Tensor *b);

/* pad.c */

const Tensor *tensor_pad(Context *cx, const Tensor *t, Ints amounts, Expr value);

/* `mode` is as in torch.nn.functional.pad, with zeros for the constant. */
const Tensor *tensor_pad_by_mode(Context *cx, const Tensor *t, Ints amounts, const char *name);

/* The sizes of `t` with one replaced. */
static inline Ints with_size(const Tensor *t, int dim, Expr size, Shape *shape)
{
    shape->n = t->rank;
    memcpy(shape->at, t->sizes, sizeof(Expr) * t->rank);
    shape->at[dim] = size;
    return shape_ints(shape);
}
