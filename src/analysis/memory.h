/* Which storages are live, by counting the values that lie in each. It fills a Cost's moments and blocks. */
#pragma once

#include "analysis/cost.h"

typedef struct {
    Cost *cost;
    GHashTable *storages; /* Storage -> what is known of it */
    GPtrArray *met;       /* the symbols of origin data in any amount */
    Ledger inputs, made;  /* the bytes that are live throughout, and the others that are live now */
    Wide live;            /* the sum of both at the example sizes, but for those storages that have no number */
    int n_unknown;        /* how many such storages are live */
    Ledger scratch;       /* for comparing amounts */
} Memory;

/* Holds an input of the program for good, and adds to `total` the bytes that this takes. */
void memory_hold_input(Memory *memory, Value value, Part part, Ledger *total);

/* Each release undoes one hold. `node` names a storage that the value is the first to hold. */
void memory_hold(Memory *memory, Value value, const Node *node, int module);
void memory_release(Memory *memory, Value value);

/* Says what a tensor's storage is for. The last word counts. */
void memory_assign(Memory *memory, const Tensor *t, Part part);

/* Records what is live now as a moment, and in the peaks of the module and its ancestors. */
void memory_mark(Memory *memory, const Node *node, int module);

/* Forgets the moments and the peaks so far. */
void memory_start_over(Memory *memory);

/* Completes the peaks, and finds the parts of the whole program's. */
void memory_finish(Memory *memory);
