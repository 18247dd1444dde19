/* Holding what files record of their values against what is inferred. report/verdicts.h renders the results. */
#pragma once

#include "analysis/agreement.h"
#include "formats/formats.h"
#include "interp/interp.h"

typedef enum {
    VERDICT_PASSED,
    VERDICT_FAILED, /* PyTorch would raise, or a record differs */
    VERDICT_UNSUPPORTED,
    VERDICT_UNREADABLE,
    VERDICT_SKIPPED, /* something in a folder that is no program */
    N_VERDICTS,
} Verdict;

const char *verdict_name(Verdict verdict);

typedef enum {
    FINDING_DIFFERS,
    FINDING_UNCOMPARED,
    FINDING_STRIDES,   /* they differ, which fails nothing: FakeTensor's are not always the kernels' */
    FINDING_TOLERATED, /* a GPU's kernel would do otherwise, but FakeTensor or Inductor is known to record so */
    N_FINDING_KINDS,
} FindingKind;

typedef struct {
    FindingKind kind;
    const Node *node;
    char *message;
} Finding;

typedef struct {
    Verdict verdict;
    char *message; /* why, in one line */
    char *path;
    const Program *program;   /* borrowed; NULL if the file gave none */
    Propagation *propagation; /* NULL if the program could not be read */

    int records[N_AGREEMENTS]; /* each value that has a record counts once, under its weakest agreement */
    GArray *findings;          /* of Finding */
} Check;

/* The program has been read with ReadOptions.records, and may have a fault. */
Check *check_program(const Program *program, const Options *options);
void check_free(Check *check);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Check, check_free)

/* How many records it has, whether they could be compared or not. */
int check_count_records(const Check *check);

typedef struct {
    ReadOptions reading; /* `records` and `partial` need not be set */
    Options options;

    /* Gets each result in turn, which it may not keep. */
    void (*report)(const Check *check, void *data);
    void *data;

    int totals[N_VERDICTS];
} CheckRun;

/* Checks each program of a file, or of the files under a folder in the order of their names. */
void check_path(CheckRun *run, const char *path);

/* A file that gave no program counts as one that is unreadable. */
int check_count_programs(const CheckRun *run);

/* Whether there was a program, and each has passed. */
bool check_run_passed(const CheckRun *run);

/* compare.c */

/* Propagates check->program, and unless that fails, fills in the records and the findings. */
void compare_records(Check *check, const Options *options);
