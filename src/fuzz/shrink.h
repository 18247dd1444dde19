/* From a program with a finding to the file that is saved of it. */
#pragma once

#include "fuzz/examine.h"
#include "minify/minify.h"

/* minify() at each of the sizes that examine() uses, until the failure shows at one. NULL if it does at none.
 */
Candidate *shrink_finding(const Program *program, const MinifyOptions *options);

/* The operator of a program's last call of ATen, or NULL. */
const Node *last_aten_call(const Program *program);
