/* Deciding which of a plan's tensors lie in its buffer, and so exist before it runs. */
#pragma once

#include "runtime/executor.h"
#include "runtime/plan.h"

typedef enum {
    LAUNCH_ORDINARY, /* its kernel makes its results */
    LAUNCH_INTO,     /* its out= form writes them to the buffer */
    LAUNCH_ONCE,     /* it makes views of the buffer, which serve every replay */
} LaunchKind;

typedef struct {
    LaunchKind kind;
    const Operator *out_form; /* for LAUNCH_INTO */
    bool is_private;          /* as the back end's prepare() takes it */
} Decision;

typedef struct {
    Decision *decisions; /* by launch */
    bool *is_prebuilt;   /* by register */
    gsize *offsets;      /* by register, for the results of a LAUNCH_INTO */
    Footprint footprint;
} Placement;

/* The result is in the plan's arena. */
Placement plan_place(Plan *plan, OperatorTable *operators);
