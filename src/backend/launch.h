/* From a node to its kernels. These raise to the trap of the machine's context. */
#pragma once

#include "backend/machine.h"
#include "decompose/decompose.h"
#include "interp/interp.h"

/* What a run has done. */
typedef struct {
    int launches; /* nodes that have run kernels */
    int reads;    /* numbers that were read back from tensors */
    int unruled;  /* launches of operators without a rule, whose results are taken as they come */
    bool has_data_sizes;
} Counts;

/* Makes known the element of each tensor that the node takes as a number, and returns how many it had to read
 * for that. If it `verifies`, it also reads those that are known, and raises where one differs. `values` is by
 * node. */
int launch_reads(Machine *machine, const Node *node, const Value *values, bool verifies);

/* The same for the tensors in one value. */
int launch_read(Machine *machine, Value value, bool verifies);

/* These run the kernels of a bound call, and leave the real result pending. */
void launch_node(Machine *machine, const Node *node, const Value *args, Value predicted);
void launch_decomposition(Machine *machine, const Decomposition *decomposition);

/* Runs a node of which nothing is known but its schema, and gives its result, held. */
Value launch_unruled(Machine *machine, const Node *node, const Value *values);

/* Runs a bound node that enters or leaves a mode, both in the propagation and in libtorch. The result is held.
 */
Value launch_mode_switch(Machine *machine, Propagation *propagation, const Node *node, const Value *args);

/* These two do not raise. The first is for this thread, and the second for a higher-order operator. */
void backend_set_modes(const BackendTable *backend, Modes modes);
GError *error_of_unrunnable(const Node *node);
