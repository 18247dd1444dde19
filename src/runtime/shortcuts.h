/* A few composite operators make most of a model's intermediates, and have no out= form that computes alike. In
 * their usual cases on the CPU, a shortcut makes the very calls that PyTorch would, and the out= forms of those
 * do. */
#pragma once

#include "decompose/decompose.h"

/* For a call that its rule has accepted, outside autocast. It has no steps if there is none. */
Decomposition shortcut_of(Context *cx, const Operator *op, const Value *args);
