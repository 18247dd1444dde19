/* Counting floating-point operations: two for each multiply-add of a matrix product, a convolution or
 * attention, and none for anything else, which is torch.utils.flop_counter's convention.
 *
 * A kernel's row names one of these functions. A composite operator needs none where its rule calls
 * tensor_matmul() or convolves, since those note their own work while a tally is kept. */
#pragma once

#include "ops/call.h"

/* A count is kept as factors, because their product may not fit in 64 bits. */
typedef struct Work {
    Ints factors;
    bool is_bound; /* the data may make it less */
    const struct Work *next;
} Work;

typedef struct Tally {
    const Work *work;
    Value temporaries; /* a list of the large tensors that a call makes and frees, or None */
} Tally;

/* The context has a tally. */
void tally_note_temporary(Context *cx, const Tensor *t);

/* Notes as many multiply-adds as the product of both lists. The context has a tally. */
Work *flops_note(Context *cx, Ints outer, Ints inner);

/* The weight is applied once at each position of `points`, which is [batch, channels, ...]. */
void flops_note_convolution(Context *cx, Ints points, const Tensor *weight);

/* Adds what the row of a call that has been applied says of it. */
void flops_note_call(Context *cx, const Call *call, Value result);

/* For the `flops` column. */
void flops_of_product(Context *cx, const Call *call, Value result);
void flops_of_added_product(Context *cx, const Call *call, Value result);
void flops_of_tensordot(Context *cx, const Call *call, Value result);
void flops_of_convolution_backward(Context *cx, const Call *call, Value result);
void flops_of_time_first_convolution(Context *cx, const Call *call, Value result);
void flops_of_attention(Context *cx, const Call *call, Value result);
void flops_of_self_attention(Context *cx, const Call *call, Value result);
void flops_of_recurrence(Context *cx, const Call *call, Value result);
