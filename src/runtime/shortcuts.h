/* A few operators that are made of others take much of a model's time, and a plan can do more with their parts.
 * In their usual cases on the CPU, a shortcut makes the very calls that PyTorch would, and the out= forms of
 * those do. */
#pragma once

#include "decompose/decompose.h"

/* For a call that its rule has accepted, outside autocast. It has no steps if there is none. */
Decomposition shortcut_of(Context *cx, const Operator *op, const Value *args, Value predicted);
