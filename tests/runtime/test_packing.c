#include "runtime/packing.h"
#include "support.h"

enum { N_BLOCKS = 60, N_TIMES = 40 };

static void blocks_that_live_together_lie_apart(void **state)
{
    for (guint32 seed = 0; seed < 200; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        Block blocks[N_BLOCKS], *pointers[N_BLOCKS];

        for (int i = 0; i < N_BLOCKS; i++) {
            int first = g_rand_int_range(random, 0, N_TIMES);

            blocks[i] = (Block){.size = 64 * (gsize)g_rand_int_range(random, 0, 9),
                                .first = first,
                                .last = g_rand_int_range(random, first, N_TIMES)};
            pointers[i] = &blocks[i];
        }

        gsize size = blocks_pack(pointers, N_BLOCKS);

        assert_true(size >= blocks_peak(pointers, N_BLOCKS, N_TIMES));
        for (const Block *a = blocks; a < blocks + N_BLOCKS; a++) {
            assert_true(a->offset + a->size <= size);
            for (const Block *b = blocks; b < a; b++)
                assert_true(a->size == 0 || b->size == 0 || a->last < b->first || b->last < a->first ||
                            a->offset + a->size <= b->offset || b->offset + b->size <= a->offset);
        }
    }
}

static void a_chain_needs_room_for_two(void **state)
{
    Block blocks[N_BLOCKS], *pointers[N_BLOCKS];

    for (int i = 0; i < N_BLOCKS; i++) {
        blocks[i] = (Block){.size = 64, .first = i, .last = i + 1};
        pointers[i] = &blocks[i];
    }
    assert_int_equal(blocks_pack(pointers, N_BLOCKS), 128);
    assert_int_equal(blocks_peak(pointers, N_BLOCKS, N_BLOCKS + 1), 128);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_that_live_together_lie_apart),
        cmocka_unit_test(a_chain_needs_room_for_two),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
