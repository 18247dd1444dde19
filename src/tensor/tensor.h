/* Fake tensors. A Tensor does not change once its rule has returned it, so a report can show each value as it
 * was made. What changes is the contents of its storage, and which Tensor stands for the same object now. */
#pragma once

#include "tensor/device.h"
#include "tensor/dtype.h"
#include "tensor/layout.h"

typedef struct Contents Contents;
typedef struct Tensor Tensor;

typedef struct Storage {
    const Contents *contents; /* NULL while nothing is known */
    const Tensor *base;       /* the tensor that it was made for */
    struct Storage *twin; /* a ring of storages that are one, or several, by a layout condition or a branch */
    const struct Batch *batch; /* if it is one example's part of another storage; see batch.h */
    bool is_input;             /* so its true extent is not known */
} Storage;

/* A new field must also go into a Look, in interp/recall.c. */
struct Tensor {
    const Expr *sizes, *strides; /* the layout's, one step nearer */
    const Layout *layout;
    Expr offset;
    Storage *storage;
    Tensor *successor; /* what the object has become through t_() or the like */
    Doubts doubts;
    guint8 rank;
    DType dtype;
    Device device;
    bool is_wrapped;    /* a Python number in a tensor's place, which has less say in promotion */
    bool is_conjugated; /* a lazy conj() */
    bool is_negated;    /* a lazy neg(), such as the imaginary part of a conjugate */
    bool is_tentative;  /* where a layout condition is false, its strides lead to other elements than it has */
    bool may_be_expanded; /* where a layout condition is false, it has a stride of 0 that its formulas lack */
    bool is_packed;       /* it is contiguous whether or not its layout conditions hold */
};

static inline Ints sizes_of(const Tensor *t)
{
    return (Ints){t->sizes, t->rank};
}

/* sizes[from:to] */
static inline Ints sizes_between(const Tensor *t, int from, int to)
{
    return ints_slice(sizes_of(t), from, to);
}

static inline Expr numel_of(const Tensor *t)
{
    return t->layout->numel;
}

static inline bool is_on_cpu(const Tensor *t)
{
    return t->device.type == DEVICE_CPU;
}

/* Whether it has a lazy conj() or neg(), which all operators but the views carry out on a copy first. */
static inline bool is_unresolved(const Tensor *t)
{
    return t->is_conjugated || t->is_negated;
}

/* A tensor with a storage of its own. */
static inline Tensor *tensor_new(Context *cx, DType dtype, Device device, const Layout *layout)
{
    struct {
        Tensor tensor;
        Storage storage;
    } *both = arena_alloc(&cx->arena, sizeof *both);

    both->storage = (Storage){.base = &both->tensor};
    both->tensor = (Tensor){.sizes = layout->sizes,
                            .strides = layout->strides,
                            .layout = layout,
                            .offset = INT(0),
                            .storage = &both->storage,
                            .doubts = cx->doubts,
                            .rank = (guint8)layout->rank,
                            .dtype = dtype,
                            .device = device};
    return &both->tensor;
}

/* Another view of base's storage. */
static inline Tensor *tensor_view(Context *cx, const Tensor *base, const Layout *layout, Expr offset)
{
    Tensor *view = arena_new(&cx->arena, Tensor, 1);

    *view = (Tensor){.sizes = layout->sizes,
                     .strides = layout->strides,
                     .layout = layout_derived(cx, layout, base->layout),
                     .offset = offset,
                     .storage = base->storage,
                     .doubts = cx->doubts,
                     .rank = (guint8)layout->rank,
                     .dtype = base->dtype,
                     .device = base->device,
                     .is_conjugated = base->is_conjugated,
                     .is_negated = base->is_negated,
                     .is_tentative = base->is_tentative,
                     .may_be_expanded = base->may_be_expanded};
    return view;
}

static inline Tensor *tensor_alias(Context *cx, const Tensor *t)
{
    return tensor_view(cx, t, t->layout, t->offset);
}

/* For a result that has these strides whatever those of the operands are, so that a view of it assumes nothing.
 */
static inline Tensor *beyond_doubt(Tensor *result)
{
    result->doubts = 0;
    return result;
}

/* New, with the dtype and device of `like`. */
static inline Tensor *new_like(Context *cx, const Tensor *like, const Layout *layout)
{
    return tensor_new(cx, like->dtype, like->device, layout);
}

static inline Tensor *new_contiguous(Context *cx, const Tensor *like, Ints sizes)
{
    return new_like(cx, like, layout_contiguous(cx, sizes));
}

/* New and contiguous, on the device of `like`. */
static inline Tensor *new_typed(Context *cx, const Tensor *like, DType dtype, Ints sizes)
{
    return tensor_new(cx, dtype, like->device, layout_contiguous(cx, sizes));
}

static inline Tensor *new_in_format(Context *cx, const Tensor *like, Ints sizes, MemoryFormat format)
{
    return new_like(cx, like, layout_in_format(cx, sizes, format));
}

/* empty_like(t, dtype=dtype) */
static inline Tensor *new_preserved(Context *cx, const Tensor *t, DType dtype)
{
    return tensor_new(cx, dtype, t->device, layout_preserved(cx, t->layout));
}

/* New and contiguous, and otherwise as `t`. NULL gives NULL. */
static inline Tensor *new_same_sizes(Context *cx, const Tensor *t)
{
    return t ? new_contiguous(cx, t, sizes_of(t)) : NULL;
}

/* From now on the object that `t` stood for is `successor`. */
void tensor_become(const Tensor *t, const Tensor *successor);

const Tensor *tensor_refresh(Context *cx, const Tensor *t);

/* The object as it is now, with its sizes in the symbols that are still in use. */
static inline const Tensor *tensor_current(Context *cx, const Tensor *t)
{
    return t->successor || (cx->replacements && !(t->layout->concrete && expr_is_small(t->offset)))
               ? tensor_refresh(cx, t)
               : t;
}

/* The offset as a number to compute with. Its formula need not hold for an empty tensor. */
Expr tensor_exact_offset(Context *cx, const Tensor *t);

/* Whether they are one storage, or twins. */
bool storage_may_be(const Storage *storage, const Storage *other);

/* Notes that a layout condition or a branch decides whether `result` aliases `source`. */
void tensor_may_alias(const Tensor *result, const Tensor *source);

/* torch.get_default_dtype() */
static inline DType default_float(const Context *cx)
{
    return cx->default_dtype ? cx->default_dtype : DTYPE_FLOAT32;
}

/* The dtype of a complex number. There is no complex bfloat16 to be the default. */
static inline DType default_complex(const Context *cx)
{
    return cx->default_dtype == DTYPE_BFLOAT16 ? DTYPE_COMPLEX64 : dtype_to_complex(default_float(cx));
}

/* The default float for an integer or bool; else the dtype itself. */
static inline DType as_float(const Context *cx, DType dtype)
{
    return dtype_is_integral(dtype) ? default_float(cx) : dtype;
}

/* torch.result_type over these tensors, of which some may be NULL. Raises where they have none. */
DType tensor_result_type(Context *cx, const Tensor *const *tensors, int n);

/* f32[n, 3], and with `in_full` f32[n, 3][3, 1]cpu. */
void tensor_print(GString *out, const Tensor *t, bool in_full);
