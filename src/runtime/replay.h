/* What a plan gains at its second use: an instruction for each launch, and tensors that last from replay to
 * replay. */
#pragma once

#include "runtime/buffers.h"
#include "runtime/execution.h"
#include "runtime/placement.h"

typedef struct {
    Decision decision;
    int first_result, n_results; /* the launch's, at hand */
    int *dying, n_dying;         /* the registers that it is the last to use, but for those that are prebuilt */
    const Launch *launch;

    /* These are made when they are first needed. */
    RealCall *call;
    RealCall *call_after_loops;
    RealTensor *alias;
} Instruction;

typedef struct Replay {
    Placement placement;
    Instruction *instructions; /* by launch */
    int *loaded, n_loaded;     /* the registers of the key that are used */
    int *kept, n_kept;         /* those that hold the results of the stretch */
    bool *is_held;             /* by register: the plan has a reference to its tensor */
    void **elements;           /* by register, for loops; that of a prebuilt one lasts */

    Buffer *buffer;
    bool is_prebuilt;
    const char *memory; /* that the prebuilt tensors lie in */
} Replay;

/* instruction.c. The first two leave the results in the plan's registers. */

bool instruction_run(Instruction *instruction, Plan *plan, Execution *execution);

/* For the results that last. `memory` is the buffer's. */
bool instruction_prebuild(Instruction *instruction, Plan *plan, char *memory, Execution *execution);

void instruction_clear(Instruction *instruction, const BackendTable *backend);
