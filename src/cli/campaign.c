/* The process that keeps a campaign's books: it starts workers, saves what they find, and prints. */
#include "cli/campaign.h"

#include "backend/modules.h"
#include "formats/fxtext/write.h"

#include <glib/gstdio.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>

enum { POLL_MICROSECONDS = 2000, TERMINAL_SECONDS = 1, LOG_SECONDS = 30 };

/* A finding, and how often one like it came up. */
typedef struct {
    Finding finding;
    int count;
    char *path; /* NULL until it is saved */
} Record;

/* For the signal handler, which the workers inherit. */
static Tally *running_tally;

static void note_signal(int number)
{
    running_tally->stops = true;
    running_tally->is_interrupted = number;
}

static void record_free(void *record)
{
    g_free(((Record *)record)->path);
    g_free(record);
}

/* Setting up */

static size_t shared_size(const Campaign *campaign)
{
    return sizeof(Tally) + sizeof(Slot) * (size_t)campaign->plan.n_jobs + campaign->catalog->targets->len;
}

/* Where kernels are run, only the operators that have one can be reached. */
static void list_targets(Campaign *campaign)
{
    const GPtrArray *targets = campaign->catalog->targets;
    bool cuda = campaign->plan.generating.device.type == DEVICE_CUDA;

    for (guint i = 0; i < targets->len; i++) {
        const Operator *op = targets->pdata[i];

        if (!campaign->backend || campaign->backend->has_kernel(op->schema.name, op->schema.overload, cuda))
            g_hash_table_insert(campaign->targets, (Operator *)op, &campaign->reached[i]);
    }
}

static bool make_folder(const char *path, GError **error)
{
    return g_mkdir_with_parents(path, 0777) == 0 ||
           error_set(error, ERROR_INPUT, "cannot make the folder %s: %s", path, g_strerror(errno));
}

static bool campaign_open(Campaign *campaign, GError **error)
{
    const Plan *plan = &campaign->plan;

    campaign->pid = getpid();
    campaign->targets = g_hash_table_new(NULL, NULL);
    campaign->records = g_ptr_array_new_with_free_func(record_free);
    campaign->catalog = catalog_new(plan->pattern, NULL, error);
    if (!campaign->catalog || (plan->emit && !make_folder(plan->emit, error)))
        return false;
    if (plan->command && !(campaign->scratch = g_dir_make_tmp("symshape-fuzz-XXXXXX", error)))
        return false;
    if (!plan->generating.valid_only && !(campaign->backend = backend_load(error)))
        return false;
    if (campaign->backend && !campaign->backend->use_one_thread())
        return error_set(error, ERROR_INPUT, "libtorch: %s", campaign->backend->last_error());
    running_tally = campaign->tally = shared_new(shared_size(campaign));
    if (!campaign->tally)
        return error_set(error, ERROR_INPUT, "cannot share memory with the workers: %s", g_strerror(errno));
    campaign->slots = (Slot *)(campaign->tally + 1);
    campaign->reached = (bool *)(campaign->slots + plan->n_jobs);
    list_targets(campaign);
    handle_interruptions(note_signal);
    return true;
}

static void remove_scratch(const char *folder)
{
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);

    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);

        g_remove(path);
    }
    g_rmdir(folder);
}

static void campaign_close(Campaign *campaign)
{
    int interrupt = campaign->tally ? campaign->tally->is_interrupted : 0;

    handle_interruptions(SIG_DFL);
    if (campaign->scratch)
        remove_scratch(campaign->scratch);
    if (campaign->tally)
        munmap(campaign->tally, shared_size(campaign));
    g_free(campaign->scratch);
    g_clear_pointer(&campaign->catalog, catalog_free);
    g_ptr_array_unref(campaign->records);
    g_hash_table_unref(campaign->targets);
    /* A shell only leaves its loop if the command died of the signal. */
    if (interrupt && fflush(stdout) == 0)
        raise(interrupt);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Campaign, campaign_close)

/* True in the new process. */
static bool fork_for(Slot *slot)
{
    fflush(NULL);

    pid_t pid = fork();

    if (pid < 0)
        g_snprintf(slot->failure, sizeof slot->failure, "cannot start a worker: %s", g_strerror(errno));
    if (pid > 0)
        slot->pid = pid;
    return pid == 0;
}

/* Findings */

static void describe_finding(GString *out, const Finding *finding)
{
    g_string_append_printf(out, "%s: %s: ", oracle_name(finding->oracle), finding->label);
    text_write_printable(out, finding->message);
}

/* Without minifying there may be several, and then it is one that is not saved yet. */
static Record *find_record(const Campaign *campaign, const Finding *finding)
{
    Record *found = NULL;

    for (guint i = 0; i < campaign->records->len; i++) {
        Record *record = campaign->records->pdata[i];

        if (findings_alike(&record->finding, finding) && (!found || found->path))
            found = record;
    }
    return found;
}

/* Returns whether it is the first of its kind. */
static bool count_finding(Campaign *campaign, const Finding *finding)
{
    Record *record = campaign->plan.minifies ? find_record(campaign, finding) : NULL;

    if (record)
        record->count++;
    else
        g_ptr_array_add(campaign->records,
                        g_memdup2(&(Record){.finding = *finding, .count = 1}, sizeof(Record)));
    return !record;
}

/* The seed is in the name, so that campaigns over other seeds can share a folder. */
static void save_finding(const Campaign *campaign, Slot *slot)
{
    const Plan *plan = &campaign->plan;
    Record *record = find_record(campaign, &slot->finding);
    g_autofree char *path = g_strdup_printf("%s/%s-%s-%" G_GUINT64_FORMAT ".py", plan->findings,
                                            oracle_name(slot->finding.oracle), slot->finding.label, slot->seed);
    g_autofree char *quoted = g_shell_quote(path), *pattern = g_shell_quote(plan->pattern);
    g_autoptr(GString) text = g_string_new("# ");
    g_autoptr(GError) error = NULL;

    describe_finding(text, &slot->finding);
    if (*slot->text) {
        text_write_printable(g_string_append(text, "\n# Replay: symshape fuzz"), plan->flags);
        text_write_printable(g_string_append_c(g_string_append(text, slot->dims), ' '), quoted);
    }
    text_write_printable(g_string_append(text, "\n# Found by version " SYMSHAPE_VERSION ": symshape fuzz"),
                         plan->flags);
    if (*plan->pattern)
        text_write_printable(g_string_append(text, " --ops "), pattern);
    if (plan->generating.most_targets != USUAL_TARGETS)
        g_string_append_printf(text, " --targets %d", plan->generating.most_targets);
    g_string_append_printf(text, " --seed %" G_GUINT64_FORMAT " --programs 1\n%s", slot->seed, slot->text);
    record->finding = slot->finding;
    if (make_folder(plan->findings, &error) && file_write(path, text, &error))
        record->path = g_steal_pointer(&path);
    else
        g_strlcpy(slot->failure, error->message, sizeof slot->failure);
}

/* A command's failure can only be told from others once it is small. */
static void follow_up(Campaign *campaign, Slot *slot, int wait_status)
{
    bool is_late = campaign->plan.command;

    if (slot->is_minifying) {
        slot->is_minifying = false;
        if (!is_late || count_finding(campaign, &slot->finding))
            save_finding(campaign, slot);
        return;
    }
    note_ending(&slot->finding, wait_status);
    if (!slot->finding.oracle || (!is_late && !count_finding(campaign, &slot->finding)))
        return;
    slot->is_minifying = true;
    *slot->text = '\0';
    if (fork_for(slot))
        minify_finding(campaign, slot);
}

/* Reports */

static guint count_reached(const Campaign *campaign)
{
    guint n = 0;

    for (guint i = 0; i < campaign->catalog->targets->len; i++)
        n += campaign->reached[i];
    return n;
}

static double percent(unsigned long long part, unsigned long long whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

static void print_progress(const Campaign *campaign, double seconds, bool on_terminal)
{
    fprintf(stderr, "%.0f s: %llu programs, %u operators, %u finding%s%s", seconds, campaign->tally->n_programs,
            count_reached(campaign), campaign->records->len, plural((int)campaign->records->len),
            on_terminal ? "\033[K\r" : "\n");
}

static void describe_records(GString *out, const Campaign *campaign)
{
    g_string_append_printf(out, "findings   %u\n", campaign->records->len);
    for (guint i = 0; i < campaign->records->len; i++) {
        const Record *record = campaign->records->pdata[i];

        g_string_append_printf(out, "%7d x  ", record->count);
        describe_finding(out, &record->finding);
        text_write_printable(g_string_append(out, "\n           "),
                             record->path ? record->path : "(not saved)");
        g_string_append_c(out, '\n');
    }
}

static void print_table(const Campaign *campaign, double seconds)
{
    const Tally *tally = campaign->tally;
    const GPtrArray *targets = campaign->catalog->targets;
    guint n_reached = count_reached(campaign), n_targets = g_hash_table_size(campaign->targets);
    g_autoptr(GString) out = g_string_new(NULL);

    g_string_append_printf(out, "programs   %llu from seed %" G_GUINT64_FORMAT ", in %.1f s\n",
                           tally->n_programs, campaign->plan.first_seed, seconds);
    if (campaign->backend)
        g_string_append_printf(
            out,
            "accepted   %llu of the %llu meant to be valid (%.1f%%)\n"
            "runs       %llu, of which %llu confirmed a refusal and %llu (%.2f%%) stopped short "
            "of a fault of PyTorch's\n"
            "elements   %llu runs in which a kernel refused their values\n"
            "folded     %llu runs against the original\n"
            "planned    %llu runs against the reference executor\n",
            tally->n_accepted, tally->n_valid, percent(tally->n_accepted, tally->n_valid), tally->n_runs,
            tally->n_refusals, tally->n_exempted, percent(tally->n_exempted, tally->n_runs), tally->n_undefined,
            tally->n_folded, tally->n_planned);
    g_string_append_printf(out, "operators  %u of the %u with a rule%s (%.1f%%)\n", n_reached, n_targets,
                           campaign->backend ? " and a kernel" : "", percent(n_reached, n_targets));
    for (guint i = 0; i < targets->len && campaign->plan.lists_unreached; i++)
        if (!campaign->reached[i] && g_hash_table_contains(campaign->targets, targets->pdata[i]))
            g_string_append_printf(out, "unreached  %s\n", ((const Operator *)targets->pdata[i])->label);
    describe_records(out, campaign);
    print_text(out);
}

/* Running */

/* Returns whether the slot is still in use. */
static bool tend(Campaign *campaign, Slot *slot)
{
    int status = 0;

    if (slot->pid && waitpid(slot->pid, &status, WNOHANG) != 0) {
        slot->pid = 0;
        follow_up(campaign, slot, status);
    }
    if (*slot->failure)
        campaign->tally->stops = true;
    if (!slot->pid && !campaign->tally->stops && campaign->tally->n_taken < campaign->plan.n_programs) {
        slot->finding.oracle = ORACLE_NONE;
        if (fork_for(slot))
            test_seeds(campaign, slot);
    }
    return slot->pid;
}

static double supervise(Campaign *campaign)
{
    g_autoptr(GTimer) timer = g_timer_new();
    bool on_terminal = isatty(STDERR_FILENO);
    double shown = 0;

    for (bool is_busy = true; is_busy; g_usleep(POLL_MICROSECONDS)) {
        double now = g_timer_elapsed(timer, NULL);

        is_busy = false;
        for (int i = 0; i < campaign->plan.n_jobs; i++)
            is_busy |= tend(campaign, &campaign->slots[i]);
        if (campaign->plan.seconds > 0 && now >= campaign->plan.seconds)
            campaign->tally->stops = true;
        if (now >= shown + (on_terminal ? TERMINAL_SECONDS : LOG_SECONDS))
            print_progress(campaign, shown = now, on_terminal);
    }
    fputs(on_terminal ? "\033[K" : "", stderr);
    return g_timer_elapsed(timer, NULL);
}

/* STATUS_FINE if no worker had to give up. */
static Status show_failure_to_run(const Campaign *campaign)
{
    for (int i = 0; i < campaign->plan.n_jobs; i++)
        if (*campaign->slots[i].failure)
            return show_error(&(GError){SYMSHAPE_ERROR, ERROR_INPUT, campaign->slots[i].failure});
    return STATUS_FINE;
}

Status run_campaign(const Plan *plan)
{
    g_auto(Campaign) campaign = {*plan};
    g_autoptr(GError) error = NULL;

    if (!campaign_open(&campaign, &error))
        return show_error(error);

    double seconds = supervise(&campaign);
    Status status = show_failure_to_run(&campaign);

    if (status == STATUS_FINE || campaign.records->len > 0)
        print_table(&campaign, seconds);
    return MAX(status, campaign.records->len > 0 ? STATUS_WRONG : STATUS_FINE);
}

Status replay_program(const Plan *plan, const Program *program, const Options *sizes)
{
    g_auto(Campaign) campaign = {*plan};
    g_autoptr(GError) error = NULL;
    g_autoptr(GString) out = g_string_new(NULL);
    int wait_status = 0;

    if (!campaign_open(&campaign, &error))
        return show_error(error);

    Slot *slot = campaign.slots;

    if (fork_for(slot))
        test_one_program(&campaign, slot, program, sizes);
    while (slot->pid && waitpid(slot->pid, &wait_status, 0) < 0 && errno == EINTR)
        continue;
    if (*slot->failure)
        return show_failure_to_run(&campaign);
    note_ending(&slot->finding, wait_status);
    text_write_printable(out, program->path);
    g_string_append(out, slot->finding.oracle ? ": " : ": no finding");
    if (slot->finding.oracle)
        describe_finding(out, &slot->finding);
    else if (campaign.tally->n_exempted)
        g_string_append(out, ", but it stopped short of a fault of PyTorch's");
    print_text(g_string_append_c(out, '\n'));
    return slot->finding.oracle ? STATUS_WRONG : STATUS_FINE;
}
