/* A fuzzing campaign: one process that keeps the books, and workers that it forks, which may die at any moment.
 *
 * A worker tests one seed after another until it has a finding, and then ends, since a kernel may have damaged
 * its memory. If the finding is new, a fresh process minifies it. They talk through shared memory only. */
#pragma once

#include "cli/command.h"
#include "fuzz/examine.h"
#include "fuzz/generate.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

enum { MAX_TEXT = 1 << 16 };

typedef struct {
    guint64 first_seed, n_programs;
    double seconds; /* 0 for no limit */
    double timeout;
    int n_jobs;
    bool lists_unreached, minifies;
    const char *pattern, *emit, *findings;
    const char *command; /* as it was given, or NULL */
    char **words;        /* the same, split */
    const char *flags;   /* those that a replay needs too */
    GenerateOptions generating;
} Plan;

/* A worker's place. While the worker lives, only it writes here. */
typedef struct {
    pid_t pid;
    bool is_minifying;
    guint64 seed;
    Finding finding;     /* the label is that of the running kernel until there is an oracle */
    Finding latest;      /* of the candidate that is being judged */
    char text[MAX_TEXT]; /* the smallest program so far that has the finding */
    char dims[256];      /* its --dim flags */
    char failure[512];   /* what keeps the campaign from going on */
} Slot;

typedef struct {
    volatile sig_atomic_t stops;          /* no more seeds are to be taken */
    volatile sig_atomic_t is_interrupted; /* nor is anything to be finished */
    atomic_ullong n_taken, n_programs, n_valid, n_accepted, n_runs, n_refusals, n_exempted, n_undefined,
        n_folded, n_planned;
} Tally;

typedef struct {
    Plan plan;
    Catalog *catalog;
    const BackendTable *backend; /* NULL where the oracles are not used */
    char *scratch;               /* a folder for the command's programs */
    pid_t pid;

    /* Shared with the workers. */
    Tally *tally;
    Slot *slots;
    bool *reached; /* by the index of a target */

    GHashTable *targets; /* Operator -> its flag in `reached` */
    GPtrArray *records;
} Campaign;

/* campaign.c */

Status run_campaign(const Plan *plan);

/* Tests one program, as a campaign would. `sizes` has a value for each symbol. */
Status replay_program(const Plan *plan, const Program *program, const Options *sizes);

/* worker.c. These are for a forked process, which they end. */

G_NORETURN void test_seeds(const Campaign *campaign, Slot *slot);
G_NORETURN void test_one_program(const Campaign *campaign, Slot *slot, const Program *program,
                                 const Options *sizes);
G_NORETURN void minify_finding(const Campaign *campaign, Slot *slot);

/* Turns the way that a worker ended into a finding, unless it ended by itself. */
void note_ending(Finding *finding, int wait_status);

/* Zeroed memory that forked processes share; NULL if there is none. */
void *shared_new(size_t size);
