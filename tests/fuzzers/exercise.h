/* What the fuzzers do with a file. Besides what the sanitizers catch, each broken promise aborts. */
#pragma once

#include "formats/formats.h"

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size);

/* Reads it as `shapes`, `check` and `fold` do, and makes each of their reports. */
void exercise_file(GBytes *bytes);
