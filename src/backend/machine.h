/* Real tensors beside fake ones. Each real tensor is known by the fake tensor that describes it exactly, so a
 * program's real values are the same Values that the interpreter works with.
 *
 * Everything but machine_new() and machine_free() raises to the context's trap. */
#pragma once

#include "backend/real.h"
#include "ops/operator.h"

/* Hears of each kernel that a machine has run, and of each real tensor that it adopts. */
typedef struct {
    void (*launched)(void *data, const char *name, const char *overload, const RealArgument *args, int n_args,
                     Real result);
    void (*described)(void *data, const RealTensor *tensor, const RealInfo *info);
    void *data;
} Listener;

typedef struct {
    Context *cx;
    const BackendTable *backend;
    GHashTable *handles; /* Tensor -> Handle */
    Real pending;        /* a result that has not been adopted yet */
    Arena scratch;
    Listener listener;     /* optional */
    bool has_kernel_error; /* what it has raised came from the back end */
} Machine;

Machine *machine_new(Context *cx, const BackendTable *backend);
void machine_free(Machine *machine);

/* A real tensor lives while something holds a value that contains it. */
void machine_hold(Machine *machine, Value value);
void machine_drop(Machine *machine, Value value);

typedef struct {
    const char *name;
    Value value;
} NamedValue;

/* Runs a real kernel on bound arguments, and leaves the result pending. */
void machine_launch(Machine *machine, const char *name, const char *overload, const NamedValue *args, int n);

/* The pending result as a value that is not held yet. Whatever of `predicted` is right is kept, with its
 * contents. */
Value machine_adopt(Machine *machine, Value predicted);

/* The same, and held. */
Value machine_take(Machine *machine, Value predicted);

/* Leaves pending a value that this machine or another holds. The tensors share their memory with it. */
void machine_offer(Machine *machine, Machine *owner, Value value);

/* A held value for one of the caller's, with the very same tensors. */
Value machine_receive(Machine *machine, Real real);

/* The reverse, which lasts while the value is held. */
Real machine_lend(Machine *machine, Value value);

/* A fake tensor with a real one's dtype, device and layout, and a storage of its own. */
Tensor *machine_describe(Machine *machine, const RealTensor *real, const void **storage);

/* What identifies the real storage of a live tensor. */
const void *machine_storage(Machine *machine, const Tensor *t);

/* Calls an ATen operator that gives one value, and holds it. The arguments are pairs of a name and a Value. */
Value machine_call_named(Machine *machine, const char *name, const char *overload, const NamedValue *args,
                         int n);

#define machine_call(machine, name, overload, ...) \
    machine_call_named(machine, name, overload, (const NamedValue[]){__VA_ARGS__}, \
                       sizeof((const NamedValue[]){__VA_ARGS__}) / sizeof(NamedValue))

/* These hold their result too. The first gives a 1-D tensor on the CPU. */
const Tensor *machine_from_bytes(Machine *machine, const void *data, size_t size, DType dtype);

/* The elements in row-major order, converted to that dtype. They last until *copy is dropped. */
const void *machine_bytes(Machine *machine, const Tensor *t, DType dtype, Value *copy);

/* Whether a tensor of plain sizes repeats an element by a stride of 0, so that it cannot be written to. */
static inline bool tensor_is_expanded(const Tensor *t)
{
    for (int d = 0; d < t->rank; d++)
        if (t->strides[d] == INT(0) && t->sizes[d] != INT(1))
            return true;
    return false;
}
