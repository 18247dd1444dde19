/* Running a command that may crash, hang or leave processes behind. */
#pragma once

#include <glib.h>
#include <signal.h>
#include <stdbool.h>

typedef struct {
    char **argv;
    const char *match;                        /* what to look for in its output and error output, or NULL */
    double timeout;                           /* in seconds */
    const volatile sig_atomic_t *interrupted; /* a signal handler may set this; or NULL */
} Process;

typedef struct {
    enum { ENDED_BY_EXIT, ENDED_BY_SIGNAL, ENDED_BY_TIMEOUT, ENDED_BY_INTERRUPT } how;
    int code; /* the exit status or the signal */
    bool matched;
    double seconds;
} Ending;

/* A copy of a command with the path in the place of each {}. */
char **words_with_path(char *const *words, const char *path);

/* It runs in a process group of its own, all of which is killed when it ends. Fails if it cannot be started. */
bool process_run(const Process *process, Ending *ending, GError **error);
