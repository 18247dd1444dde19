/* Which values of a graph are views of which.
 *
 * The tensors of a graph form a forest: a view's parent is the tensor that it was taken from. Several nodes may
 * stand for one Python object, as an in-place call and its operand do. The first of them represents it. */
#pragma once

#include "interp/interp.h"

typedef struct {
    int object;    /* the node that represents this one's tensor when it is made */
    int parent;    /* the object that it is a view of, or -1 */
    int maker;     /* the call that takes the view: the node itself, or the list that it is an item of */
    int source;    /* the node among the maker's operands that stands for the parent */
    int last_read; /* the last node that looks at its elements; the number of nodes for an output */
} Alias;

typedef struct {
    const Frame *frame;
    Alias *of; /* by node */
} Aliases;

/* The memory is the context's. */
Aliases aliases_find(Context *cx, const Frame *frame);

int aliases_root(const Aliases *aliases, int object);

/* Whether it is that ancestor, or a view of it at any depth. */
bool aliases_descend(const Aliases *aliases, int object, int ancestor);

/* Whether the node's own value is a tensor that no earlier node stands for. */
static inline bool aliases_is_object(const Aliases *aliases, int node)
{
    return aliases->frame->values[node].kind == VALUE_TENSOR && aliases->of[node].object == node;
}

/* An in-place view such as t_() makes a new object, which its operand stands for from then on. `current` has
 * for each object the one that has replaced it, or itself. This notes the effect of one more node there. */
void aliases_note_replacement(const Aliases *aliases, int *current, int node);

/* The object that a node stands for, after the replacements in `current`. */
int aliases_current(const Aliases *aliases, const int *current, int node);
