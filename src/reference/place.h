/* The devices that a program runs on. */
#pragma once

#include "graph/rewrite.h"

/* The indices of the GPUs that its inputs and arguments name, as ints, in order of their first use. */
GArray *program_gpus(const Program *program);

/* The program with its inputs, factories and autocast regions on that device; its nodes keep their places. One
 * that was traced on a GPU and goes to a GPU leaves on the CPU what it had there. */
Draft *program_placed(const Program *program, Device device);
