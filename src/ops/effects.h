/* What passes know of an operator without looking at its name. */
#pragma once

/* What a call does besides computing its results and writing to the arguments that its schema marks. */
typedef enum {
    EFFECT_ASSERTS = 1 << 0,          /* it raises unless its argument holds, and gives nothing */
    EFFECT_CHECKS_METADATA = 1 << 1,  /* it raises unless its tensor has the sizes, dtype and device named */
    EFFECT_READS_DATA = 1 << 2,       /* it takes one-element tensors among its arguments as numbers */
    EFFECT_READS_LIST = 1 << 3,       /* with EFFECT_READS_DATA: and one-dimensional tensors as lists of ints */
    EFFECT_DRAWS = 1 << 4,            /* it draws random numbers */
    EFFECT_DROPS_OUT = 1 << 5,        /* it draws them if it is training and its dropout rate is not 0 */
    EFFECT_COMMUNICATES = 1 << 6,     /* it exchanges tensors with other processes */
    EFFECT_UNINITIALISED = 1 << 7,    /* some elements of its result may be whatever the memory held */
    EFFECT_OTHER = 1 << 8,            /* it is called for something else that no result shows */
    EFFECT_KEEPS_STATISTICS = 1 << 9, /* in training it updates running_mean and running_var, unmarked */
} Effects;

/* The operators that give a graph its structure, for each of which passes have code of their own. */
typedef enum __attribute__((packed)) {
    INTRINSIC_NONE,

    INTRINSIC_IDENTITY,    /* a second name for a value */
    INTRINSIC_GETITEM,     /* an item or a slice of a list */
    INTRINSIC_CONCAT,      /* two lists joined */
    INTRINSIC_REPEAT,      /* a list times an int */
    INTRINSIC_SUBSCRIPT,   /* tensor[index] */
    INTRINSIC_ASSIGN,      /* tensor[index] = value */
    INTRINSIC_INTERPOLATE, /* F.interpolate */
    INTRINSIC_TENSOR,      /* torch.tensor(data) */
    INTRINSIC_TO_LIST,     /* tensor.tolist() */
    INTRINSIC_ASSERT,      /* the assert on a truth value, which is how passes state a condition */

    /* Marks in a trace that is made for its cost. */
    INTRINSIC_BEGIN_STEP, /* what comes before only brings about the steady state */
    INTRINSIC_RELEASE,    /* Python has held a tensor up to here; a string says what it was for */

    /* Those of FORM_HIGHER_ORDER. */
    INTRINSIC_COND,
    INTRINSIC_WHILE_LOOP,
    INTRINSIC_STACKING_LOOP, /* a while_loop that gives what it carried after each round */
    INTRINSIC_SCAN,
    INTRINSIC_MAP,
    INTRINSIC_ASSOCIATIVE_SCAN,
    INTRINSIC_REGION, /* calls a graph once, in another mode if its arguments name one */
    INTRINSIC_AUTOGRAD_FUNCTION,
    INTRINSIC_FLEX_ATTENTION,
    INTRINSIC_FLEX_ATTENTION_BACKWARD,
    INTRINSIC_TRITON_KERNEL,

    /* Dynamo enters and leaves these modes by calls, where others have a subgraph. They have that form too. */
    INTRINSIC_SWITCH_AUTOCAST,
    INTRINSIC_SWITCH_ATTENTION,
    INTRINSIC_ENTER_VMAP,
    INTRINSIC_EXIT_VMAP,
    INTRINSIC_ADD_BATCH_DIM,
    INTRINSIC_REMOVE_BATCH_DIM,
    INTRINSIC_GRADIENT,    /* torch.autograd.grad() */
    INTRINSIC_UNPACK_DUAL, /* a tensor and its tangent */
    INTRINSIC_BOOKKEEPING, /* it only changes what PyTorch keeps for differentiating, and gives its first
                              argument */
} Intrinsic;

typedef enum __attribute__((packed)) {
    NAMESPACE_OTHER,
    NAMESPACE_ATEN,
    NAMESPACE_PRIMS,
    NAMESPACE_PYTHON,
    NAMESPACE_HIGHER_ORDER,
} Namespace;
