/* What the forked processes of a campaign do. */
#include "cli/campaign.h"

#include "fuzz/shrink.h"
#include "minify/process.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <math.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

typedef struct {
    const Campaign *campaign;
    Slot *slot;
    Finding *finding; /* of the latest test, in shared memory */
    bool is_hasty;    /* as in Examiner */
} Worker;

/* One seed in this many gets the oracles that seldom find anything. */
enum { THOROUGH_PERIOD = 8, SECONDS_APART = 2 };

void *shared_new(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    return memory == MAP_FAILED ? NULL : memory;
}

void note_ending(Finding *finding, int wait_status)
{
    int number = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;

    if (wait_status == 0)
        return;
    finding->oracle = number == SIGALRM ? ORACLE_HANG : ORACLE_CRASH;
    if (number == SIGALRM)
        g_strlcpy(finding->message, "it does not end in time", sizeof finding->message);
    else if (number)
        g_snprintf(finding->message, sizeof finding->message, "signal %d (%s)", number, g_strsignal(number));
    else
        g_snprintf(finding->message, sizeof finding->message, "it exits with status %d",
                   WEXITSTATUS(wait_status));
}

/* Kernels print their last words, and each crash would leave a core file. */
static Worker worker_start(const Campaign *campaign, Slot *slot)
{
    int null = open("/dev/null", O_WRONLY);

    dup2(null, STDOUT_FILENO);
    dup2(null, STDERR_FILENO);
    close(null);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal(SIGALRM, SIG_DFL);
    return (Worker){campaign, slot, &slot->finding};
}

G_NORETURN static void give_up(const Worker *worker, const GError *error)
{
    g_strlcpy(worker->slot->failure, error->message, sizeof worker->slot->failure);
    _exit(0);
}

static bool must_stop(const Campaign *campaign)
{
    return campaign->tally->stops || getppid() != campaign->pid;
}

static void note_launch(const Operator *op, void *data)
{
    Finding *finding = ((Worker *)data)->finding;

    g_strlcpy(finding->label, op ? op->label : "engine", sizeof finding->label);
}

/* Until alarm(0), a hang ends the process. */
static void start_watch(Worker *worker)
{
    worker->finding->oracle = ORACLE_NONE;
    note_launch(NULL, worker);
    alarm((unsigned)ceil(worker->campaign->plan.timeout));
}

static void note_reached(const Operator *op, void *data)
{
    bool *flag = g_hash_table_lookup(((Worker *)data)->campaign->targets, op);

    if (flag)
        *flag = true;
}

static bool ask_apart(bool (*question)(void *data), void *data)
{
    pid_t pid = fork();
    int status = 1;

    if (pid == 0) {
        setrlimit(RLIMIT_CPU, &(struct rlimit){SECONDS_APART, SECONDS_APART});
        _exit(!question(data));
    }
    while (pid > 0 && waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    return status == 0;
}

static Examination apply_oracles(Worker *worker, const Program *program, const Options *sizes)
{
    const Examiner examiner = {.backend = worker->campaign->backend,
                               .launching = note_launch,
                               .verified = note_reached,
                               .data = worker,
                               .ask_apart = ask_apart,
                               .is_hasty = worker->is_hasty};
    g_autoptr(GError) error = NULL;
    Examination result;

    start_watch(worker);
    if (!examine(&examiner, program, sizes, &result, &error))
        give_up(worker, error);
    alarm(0);
    *worker->finding = result.finding;
    return result;
}

static void apply_command(Worker *worker, const Candidate *candidate)
{
    const Campaign *campaign = worker->campaign;
    g_autofree char *path =
        g_strdup_printf("%s/program_%td.py", campaign->scratch, worker->slot - campaign->slots);
    g_auto(GStrv) argv = words_with_path(campaign->plan.words, path);
    g_autoptr(GError) error = NULL;
    const Node *last = last_aten_call(candidate->program);
    Ending ending;

    if (!file_write(path, candidate->text, &error) ||
        !process_run(&(Process){.argv = argv,
                                .match = NULL,
                                .timeout = campaign->plan.timeout,
                                .interrupted = &campaign->tally->is_interrupted},
                     &ending, &error))
        give_up(worker, error);
    worker->finding->oracle = ORACLE_NONE;
    if (ending.how == ENDED_BY_TIMEOUT)
        finding_set(worker->finding, ORACLE_COMMAND, last, "it does not end in time");
    else if (ending.how != ENDED_BY_INTERRUPT && ending.code != 0)
        finding_set(worker->finding, ORACLE_COMMAND, last,
                    ending.how == ENDED_BY_EXIT ? "it exits with status %d" : "it dies of signal %d",
                    ending.code);
}

static Candidate *write_whole(const Worker *worker, const Program *program, const Options *sizes)
{
    g_autoptr(GError) error = NULL;
    Candidate *whole = candidate_of(program, sizes, &error);

    if (!whole)
        give_up(worker, error);
    return whole;
}

static void hand_out(Worker *worker, const Program *program, const Options *sizes)
{
    const Plan *plan = &worker->campaign->plan;
    g_autoptr(Candidate) whole = write_whole(worker, program, sizes);
    g_autofree char *path =
        plan->emit ? g_strdup_printf("%s/seed_%" G_GUINT64_FORMAT ".py", plan->emit, worker->slot->seed) : NULL;
    g_autoptr(GError) error = NULL;

    if (path && !file_write(path, whole->text, &error))
        give_up(worker, error);
    for (int i = 0; i < program->graph->n_nodes; i++)
        note_reached(program->graph->nodes[i].op, worker);
    if (plan->command)
        apply_command(worker, whole);
}

static Examination test_program(Worker *worker, const Program *program, const Options *sizes)
{
    if (worker->campaign->backend)
        return apply_oracles(worker, program, sizes);
    hand_out(worker, program, sizes);
    return (Examination){0};
}

static Generated generate(Worker *worker)
{
    start_watch(worker);

    Generated generated =
        generate_program(worker->campaign->catalog, worker->slot->seed, &worker->campaign->plan.generating);

    alarm(0);
    return generated;
}

/* Returns whether this process is still fit for another. */
static bool test_seed(Worker *worker)
{
    Tally *tally = worker->campaign->tally;

    tally->n_programs++;

    g_auto(Generated) generated = generate(worker);

    tally->n_valid += generated.is_valid;

    Examination result = test_program(worker, generated.program, &generated.sizes);

    tally->n_accepted += generated.is_valid && result.is_accepted;
    tally->n_runs += (unsigned)result.n_runs;
    tally->n_refusals += (unsigned)result.n_refusals;
    tally->n_exempted += (unsigned)result.n_exempted;
    tally->n_undefined += (unsigned)result.n_undefined;
    tally->n_folded += (unsigned)result.n_folded;
    tally->n_planned += (unsigned)result.n_planned;
    /* After a failed assert on a GPU, every later kernel fails too. */
    return !worker->finding->oracle &&
           (result.is_accepted || worker->campaign->plan.generating.device.type != DEVICE_CUDA);
}

void test_seeds(const Campaign *campaign, Slot *slot)
{
    Worker worker = worker_start(campaign, slot);

    for (bool is_fit = true; is_fit && !must_stop(campaign);) {
        guint64 index = campaign->tally->n_taken++;

        slot->seed = campaign->plan.first_seed + index;
        worker.is_hasty = slot->seed % THOROUGH_PERIOD != 0;
        is_fit = index < campaign->plan.n_programs && test_seed(&worker);
    }
    _exit(0);
}

void test_one_program(const Campaign *campaign, Slot *slot, const Program *program, const Options *sizes)
{
    Worker worker = worker_start(campaign, slot);

    campaign->tally->n_exempted = (unsigned)test_program(&worker, program, sizes).n_exempted;
    _exit(0);
}

/* Minifying */

static void apply_oracles_apart(Worker *worker, const Candidate *candidate)
{
    worker->finding->oracle = ORACLE_NONE;

    pid_t pid = fork();
    int status = 0;

    if (pid == 0) {
        apply_oracles(worker, candidate->program, &candidate->sizes);
        _exit(0);
    }
    while (pid > 0 && waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    note_ending(worker->finding, status);
}

static Judgement judge(const Candidate *candidate, void *data)
{
    Worker *worker = data;
    const Finding *wanted = &worker->slot->finding, *found = worker->finding;

    if (worker->campaign->tally->is_interrupted || getppid() != worker->campaign->pid)
        return JUDGED_STOP;
    if (wanted->oracle == ORACLE_COMMAND) {
        apply_command(worker, candidate);
        return found->oracle && strcmp(found->message, wanted->message) == 0 ? JUDGED_SAME : JUDGED_DIFFERENT;
    }
    if (wanted->oracle == ORACLE_CRASH || wanted->oracle == ORACLE_HANG ||
        worker->campaign->plan.generating.device.type == DEVICE_CUDA)
        apply_oracles_apart(worker, candidate);
    else
        apply_oracles(worker, candidate->program, &candidate->sizes);
    return findings_alike(found, wanted) ? JUDGED_SAME : JUDGED_DIFFERENT;
}

static void keep_text(Slot *slot, const Candidate *candidate)
{
    g_autoptr(GString) dims = g_string_new(NULL);

    if (candidate->text->len >= sizeof slot->text)
        return;
    for (int i = 0; i < candidate->sizes.n_dims; i++)
        g_string_append_printf(dims, " --dim %s=%" G_GINT64_FORMAT, candidate->sizes.dims[i].name,
                               candidate->sizes.dims[i].value);
    g_strlcpy(slot->dims, dims->str, sizeof slot->dims);
    g_strlcpy(slot->text, candidate->text->str, sizeof slot->text);
}

static void keep_best(const Candidate *best, void *data)
{
    Worker *worker = data;

    keep_text(worker->slot, best);
    worker->slot->finding = *worker->finding;
}

void minify_finding(const Campaign *campaign, Slot *slot)
{
    Worker worker = worker_start(campaign, slot);

    worker.finding = &slot->latest;

    Generated generated = generate(&worker);
    Candidate *whole = candidate_of(generated.program, &generated.sizes, NULL);

    if (whole)
        keep_text(slot, whole);
    if (campaign->plan.minifies)
        shrink_finding(
            generated.program,
            &(MinifyOptions){.judge = judge, .progress = keep_best, .data = &worker, .sizes = generated.sizes});
    _exit(0);
}
