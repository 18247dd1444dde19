/* All state is in the context, so propagations of one program cannot disturb each other. */
#include "support.h"

#include "formats/formats.h"
#include "report/report.h"

enum { N_THREADS = 4, ROUNDS = 50 };

static const char source[] = "def forward(self, x: \"f32[n, m]\", y: \"f32[k, 8]\"):\n"
                             "    kept = x[x.sum(1) > 0]\n"
                             "    product = kept @ y\n"
                             "    rows = torch.tensor([x.size(0)]) * 2\n"
                             "    padded = torch.nn.functional.pad(product, [0, 0, 0, rows[0]])\n"
                             "    return (padded.t().reshape(-1),)\n";

static char *report_of(const Program *program)
{
    g_autoptr(Propagation) propagation = propagate(program, &(Options){0});
    GString *out = g_string_new(NULL);

    propagation_finish(propagation);
    report_json(out, propagation);
    return g_string_free(out, FALSE);
}

/* NULL if two reports differ. */
static void *report_often(void *program)
{
    g_autofree char *first = report_of(program);

    for (int round = 0; round < ROUNDS; round++) {
        g_autofree char *again = report_of(program);

        if (strcmp(first, again) != 0)
            return NULL;
    }
    return g_steal_pointer(&first);
}

static void threads_and_repeats_give_one_report(Context *cx)
{
    g_autoptr(GPtrArray) programs = text_read("source", source, strlen(source), NULL);
    g_autofree char *expected = report_of(programs->pdata[0]);
    GThread *threads[N_THREADS];

    assert_non_null(strstr(expected, "\"2*n + u0\""));
    for (int i = 0; i < N_THREADS; i++)
        threads[i] = g_thread_new(NULL, report_often, programs->pdata[0]);
    for (int i = 0; i < N_THREADS; i++) {
        g_autofree char *found = g_thread_join(threads[i]);

        assert_non_null(found);
        assert_string_equal(found, expected);
    }
}

/* Reading either fails with a message or gives programs, and none of that crashes or leaks. */
static void every_prefix_of_a_program_is_read_or_refused(Context *cx)
{
    int refused = 0;

    for (size_t length = 0; length < strlen(source); length++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(GPtrArray) programs = text_read("source", source, length, &error);

        if (programs)
            g_free(report_of(programs->pdata[0]));
        else
            refused += g_str_has_prefix(error->message, "source:");
        assert_true(!programs != !error);
    }
    assert_true(refused > 200);
}

RUN_TESTS(TEST(threads_and_repeats_give_one_report), TEST(every_prefix_of_a_program_is_read_or_refused))
