#include "ops/rules/families.h"

const Row *const operator_families[] = {
#define FAMILY(name) name##_rows,
#include "ops/rules/families.inc"
    NULL,
};
