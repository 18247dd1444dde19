#include "base/error.h"

GQuark engine_error_quark(void)
{
    return g_quark_from_static_string("symshape-error");
}

const char *error_kind_name(ErrorKind kind)
{
    static const char *const names[] = {"shape", "input", "unsupported", "mismatch"};
    return names[kind];
}

gboolean error_set(GError **error, ErrorKind kind, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_propagate_error(error, g_error_new_valist(SYMSHAPE_ERROR, (int)kind, format, args));
    va_end(args);
    return FALSE;
}

gboolean trap_run(Trap *trap, void (*body)(void *data), void *data, GError **error)
{
    jmp_buf target;
    jmp_buf *outer = trap->target;

    trap->target = &target;
    if (setjmp(target)) {
        trap->target = outer;
        g_propagate_error(error, g_steal_pointer(&trap->error));
        return FALSE;
    }
    body(data);
    trap->target = outer;
    return TRUE;
}

void trap_raise_error(Trap *trap, GError *error)
{
    trap->error = error;
    longjmp(*trap->target, 1);
}

void trap_raise(Trap *trap, ErrorKind kind, char *message)
{
    GError *error = g_error_new_literal(SYMSHAPE_ERROR, (int)kind, message);

    g_free(message);
    trap_raise_error(trap, error);
}
