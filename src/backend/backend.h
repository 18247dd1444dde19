/* The boundary to libtorch. The back end is one small module, loaded on demand, so that everything but
 * execution works without it. It only moves values in and out of the dispatcher; even making a tensor is an
 * operator call. Its callers have turned gradients off, or have no tensor that needs one.
 *
 * A function that fails returns false and leaves a message for last_error(). This header is C and C++. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { BACKEND_VERSION = 6 };

/* A counted reference. All references to one tensor object are equal. */
typedef struct RealTensor RealTensor;

/* A call whose operator has been looked up, and whose constants have been converted. */
typedef struct RealCall RealCall;

typedef enum {
    REAL_NONE,
    REAL_TENSOR,
    REAL_INT, /* also a dtype, a layout or a memory format, by its code in c10 */
    REAL_BOOL,
    REAL_FLOAT,
    REAL_COMPLEX,
    REAL_STRING, /* also a device */
    REAL_LIST,
    REAL_REGISTER, /* in a prepared call: the tensor that has the index `integer` when it is performed */
    REAL_OTHER,    /* a value of the engine's that no back end is given, such as a graph */
} RealKind;

/* In a result, `items` comes from malloc() and each tensor is a new reference; both are the caller's to free.
 */
typedef struct Real {
    RealKind kind;
    int n;
    union {
        RealTensor *tensor;
        int64_t integer;
        double parts[2];
        const char *string;
        struct Real *items;
        unsigned char other[16];
    };
} Real;

/* Arguments go by name, so a torch whose schema has gained or lost a default parameter still fits. */
typedef struct {
    const char *name;
    Real value;
} RealArgument;

/* Its arrays last until the tensor changes or this thread describes another. */
typedef struct {
    int dtype;
    char device[16];
    int rank;
    const int64_t *sizes, *strides;
    int64_t offset;
    const void *storage; /* only to be compared */
    void *data;          /* of its first element */
    bool is_conjugated, is_negated, requires_grad;
} RealInfo;

typedef struct {
    int version;
    const char *(*last_error)(void);

    /* Calls an operator of the dispatcher, or python::tensor. */
    bool (*call)(const char *name, const char *overload, const RealArgument *args, int n_args, Real *result);

    /* A uint8 tensor with a copy of the bytes. */
    bool (*from_bytes)(const void *data, size_t size, Real *result);

    bool (*describe)(const RealTensor *tensor, RealInfo *info);
    void (*retain)(RealTensor *tensor);
    void (*release)(RealTensor *tensor);

    /* A tensor with the dtype, device, sizes and strides of `info`. It lies in the caller's memory at `data`,
     * or in new memory on the CPU if that is NULL. */
    bool (*from_memory)(const RealInfo *info, Real *result);

    /* call() in two steps, for a call that is made often. It borrows its arguments, and is for one thread at a
     * time. A private call may skip autograd's bookkeeping of views and writes, since nobody will ask for it.
     */
    bool (*prepare)(const char *name, const char *overload, const RealArgument *args, int n_args,
                    bool is_private, RealCall **call);
    bool (*perform)(RealCall *call, RealTensor *const *registers, Real *result);
    void (*forget)(RealCall *call);

    /* Whether PyTorch generates the operator and its out= form from one kernel, so that they compute alike. */
    bool (*is_structured)(const char *name, const char *overload);

    /* For this thread. A negative dtype turns autocast off. */
    void (*set_autocast)(bool cuda, int dtype);
    bool (*seed)(uint64_t seed);

    /* The rest may be NULL, in a table whose owner has no use for them, or sees to them itself. */

    /* For tensors on the CPU, and both or neither. The first gives the address of the elements, or NULL unless
     * the tensor has the strides of `expected`. The second points a tensor from from_memory() at other memory.
     */
    void *(*locate)(const RealTensor *tensor, const RealInfo *expected);
    void (*move)(RealTensor *tensor, void *data);

    /* What Python would raise for the last error, such as "IndexError". */
    const char *(*last_error_class)(void);

    /* The oldest of this thread's warnings, which lasts until the next call; NULL if there is none. Only the
     * first few are kept. */
    const char *(*take_warning)(void);

    /* The schemas of all operators in the dispatcher, one a line. They last until the next call. */
    const char *(*schemas)(void);

    /* How many GPUs libtorch can use; -1 if it was built without CUDA. */
    int (*count_gpus)(void);

    /* From now on this thread's kernels on that GPU go to a cudaStream_t; NULL is the default stream. */
    bool (*set_stream)(int gpu, void *stream);

    /* Waits for all kernels on that GPU, and fails if one has. */
    bool (*wait)(int gpu);

    /* Between the first two, this thread's kernels are recorded as a CUDA graph instead of run, and what they
     * allocate comes from a pool of the graph's own. The second must follow even after an error. The stream may
     * not be the default one. A thread has one graph, until it drops that. */
    bool (*begin_capture)(void);
    bool (*end_capture)(void);
    bool (*replay)(void);
    void (*drop_capture)(void);

    /* Whether the dispatcher has the operator, and a kernel for it on that type of device. */
    bool (*has_kernel)(const char *name, const char *overload, bool cuda);

    /* From now on kernels start no threads, which fork() would leave behind. */
    bool (*use_one_thread)(void);
} BackendTable;

/* How the error starts if the dispatcher does not know an operator. */
#define BACKEND_LACKS_OPERATOR "this libtorch has no operator "

/* The module's one export. */
#define BACKEND_SYMBOL "symshape_backend"
