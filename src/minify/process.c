#include "minify/process.h"

#include "base/error.h"

#include <glib-unix.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CHUNK = 1 << 16, POLL_MILLISECONDS = 5, MAX_LAST_CHUNKS = 64 };

/* Each crash would leave a core file. */
static void prepare_child(void *data)
{
    setpgid(0, 0);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
}

typedef struct {
    int fd;
    const char *match;
    GString *tail; /* the end of what was read, where a match may have begun */
    bool matched;
} Output;

/* False if nothing came within the wait. */
static bool read_chunk(Output *output, int milliseconds)
{
    char chunk[CHUNK];
    ssize_t n =
        poll(&(struct pollfd){output->fd, POLLIN}, 1, milliseconds) > 0 ? read(output->fd, chunk, CHUNK) : -1;

    /* poll() passes over a negative descriptor, and still waits. */
    if (n == 0)
        output->fd = -1;
    if (n <= 0 || !output->match)
        return n > 0;

    GString *tail = g_string_append_len(output->tail, chunk, n);
    size_t length = strlen(output->match);

    for (size_t at = 0; at + length <= tail->len && !output->matched; at++)
        output->matched = memcmp(tail->str + at, output->match, length) == 0;
    g_string_erase(tail, 0, (gssize)(tail->len - MIN(tail->len, length)));
    return true;
}

/* The child is not reaped yet, so its number still names its group. */
static bool has_ended(GPid pid, Ending *ending)
{
    siginfo_t info = {0};

    if (waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid == 0)
        return false;
    ending->how = info.si_code == CLD_EXITED ? ENDED_BY_EXIT : ENDED_BY_SIGNAL;
    ending->code = info.si_status;
    return true;
}

static void watch(const Process *process, GPid pid, int fd, Ending *ending)
{
    g_autoptr(GTimer) timer = g_timer_new();
    g_autoptr(GString) tail = g_string_new(NULL);
    Output output = {fd, process->match, tail};

    *ending = (Ending){ENDED_BY_TIMEOUT};
    while (!has_ended(pid, ending) && g_timer_elapsed(timer, NULL) < process->timeout &&
           !(process->interrupted && *process->interrupted))
        read_chunk(&output, POLL_MILLISECONDS);
    if (process->interrupted && *process->interrupted)
        ending->how = ENDED_BY_INTERRUPT;
    ending->seconds = g_timer_elapsed(timer, NULL);
    kill(-pid, SIGKILL);
    while (waitpid(pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    /* A process that has left the group may write for ever. */
    for (int i = 0; i < MAX_LAST_CHUNKS && read_chunk(&output, 0); i++)
        continue;
    ending->matched = output.matched;
}

char **words_with_path(char *const *words, const char *path)
{
    char **argv = g_new0(char *, g_strv_length((char **)words) + 1);

    for (int i = 0; words[i]; i++) {
        GString *word = g_string_new(words[i]);
        g_string_replace(word, "{}", path, 0);
        argv[i] = g_string_free(word, FALSE);
    }
    return argv;
}

bool process_run(const Process *process, Ending *ending, GError **error)
{
    g_autoptr(GError) cause = NULL;
    int fds[2];
    GPid pid;

    if (!g_unix_open_pipe(fds, FD_CLOEXEC, &cause))
        return error_set(error, ERROR_INPUT, "cannot run %s: %s", process->argv[0], cause->message);

    bool started =
        g_spawn_async_with_fds(NULL, process->argv, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD,
                               prepare_child, NULL, &pid, -1, fds[1], fds[1], &cause);

    close(fds[1]);
    if (started)
        watch(process, pid, fds[0], ending);
    close(fds[0]);
    return started || error_set(error, ERROR_INPUT, "cannot run %s: %s", process->argv[0], cause->message);
}
