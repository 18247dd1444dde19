/* Each family's rows. FAMILY(name) stands for the array name_rows in name.c. */
#pragma once

#include "ops/operator.h"

#define FAMILY(name) extern const Row name##_rows[];
#include "ops/rules/families.inc"
#undef FAMILY
