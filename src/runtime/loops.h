/* On a small tensor, libtorch spends ten times as long setting a kernel up as running it. A plan knows the
 * layouts already, so for float32 on the CPU it runs a plain loop instead. It does so only for copies and for
 * the operations whose result IEEE 754 fixes, so the bits are the kernel's. */
#pragma once

#include "runtime/plan.h"

typedef struct Loop Loop;

typedef struct {
    const Loop *at;
    int n; /* 0 if the launch has none */

    /* For addmm, they only put the bias in the result, to which the kernel then adds. */
    bool precede_kernel;
} Loops;

/* The result is in the plan's arena. */
Loops loops_for(Plan *plan, const Launch *launch);

/* `elements` has, by register, the address of the first element of each of the launch's tensors. */
void loops_run(Loops loops, void *const *elements);
