/* FX text, with all that may be around it. */
#include "exercise.h"

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
    g_autoptr(GBytes) bytes = g_bytes_new_static(data, size);

    exercise_file(bytes);
    return 0;
}
