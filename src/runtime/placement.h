/* Deciding which of a plan's tensors lie in its buffer, and so exist before it runs. */
#pragma once

#include "runtime/executor.h"
#include "runtime/loops.h"

typedef enum {
    LAUNCH_ORDINARY, /* its kernel makes its results */
    LAUNCH_INTO,     /* its out= form writes them to the buffer */
    LAUNCH_ONCE,     /* its results serve every replay, being views of the buffer, or constants */
    LAUNCH_ALIAS, /* it makes a view for a shortcut's own use, so one tensor can be pointed at each new operand
                   */
} LaunchKind;

typedef struct {
    LaunchKind kind;
    bool is_private;          /* as the back end's prepare() takes it */
    const Operator *out_form; /* for LAUNCH_INTO */
    Loops loops;              /* that may do the kernel's work */
} Decision;

typedef struct {
    Decision *decisions; /* by launch */
    bool *is_prebuilt;   /* by register */
    gsize *offsets;      /* by register, for the results of a LAUNCH_INTO */
    Footprint footprint;
} Placement;

/* The result is in the plan's arena. The operand of an alias gets that alias's last use. */
Placement plan_place(Plan *plan, OperatorTable *operators);
