/* The differences that are not the engine's fault. docs/fuzzing.md has a program for each of PyTorch's own
 * faults. */
#pragma once

#include "interp/interp.h"

/* Whether the kernel of a valid call writes out of bounds, which need not show at once. */
bool torch_overruns(const Call *call);

/* Whether it may die of a signal. */
bool torch_may_crash(const Call *call);

/* Whether a known fault is why the kernel of a valid call disagrees with the engine in these words. */
bool torch_fault_explains(const Call *call, const char *disagreement);

/* Whether the kernel is known to lack the check by which the engine refuses a call in these words. */
bool torch_may_not_check(const Call *call, const char *refusal);

/* The same, for a check without which the kernel may crash or run out of bounds. */
bool torch_may_run_wild(const Call *call, const char *refusal);

/* Whether any call of a valid program may meet a fault, as far as its sizes are known. */
bool program_meets_torch_fault(const Program *program, const Options *sizes);

/* Whether a kernel's message is about the values of elements, of which the engine says nothing. */
bool is_about_elements(const Operator *op, const char *message);

/* Whether two runs on the same inputs may give other elements. */
bool leaves_elements_undefined(const Frame *frame);
