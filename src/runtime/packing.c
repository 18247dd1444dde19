/* The largest blocks go first, each into the smallest gap that takes it. */
#include "runtime/packing.h"

#include <stdlib.h>

static int compare_largest_first(const void *a, const void *b)
{
    const Block *x = *(Block *const *)a, *y = *(Block *const *)b;

    return x->size != y->size ? (x->size < y->size) - (x->size > y->size) : x->first - y->first;
}

/* `placed` is in the order of offsets. */
static gsize best_offset(const Block *block, Block *const *placed, int n)
{
    gsize top = 0, best = 0, smallest_gap = G_MAXSIZE;

    for (int i = 0; i < n; i++) {
        const Block *other = placed[i];

        if (other->last < block->first || block->last < other->first)
            continue;
        if (other->offset >= top + block->size && other->offset - top < smallest_gap) {
            smallest_gap = other->offset - top;
            best = top;
        }
        top = MAX(top, other->offset + other->size);
    }
    return smallest_gap == G_MAXSIZE ? top : best;
}

gsize blocks_pack(Block **blocks, int n)
{
    gsize size = 0;

    if (n > 1)
        qsort((void *)blocks, (size_t)n, sizeof(Block *), compare_largest_first);
    for (int n_placed = 0; n_placed < n; n_placed++) {
        Block *block = blocks[n_placed];
        int i = n_placed;

        block->offset = best_offset(block, blocks, n_placed);
        size = MAX(size, block->offset + block->size);
        for (; i > 0 && blocks[i - 1]->offset > block->offset; i--)
            blocks[i] = blocks[i - 1];
        blocks[i] = block;
    }
    return size;
}

gsize blocks_peak(Block *const *blocks, int n, int n_times)
{
    g_autofree gssize *changes = g_new0(gssize, n_times + 1);
    gssize alive = 0, peak = 0;

    for (int i = 0; i < n; i++) {
        changes[blocks[i]->first] += (gssize)blocks[i]->size;
        changes[blocks[i]->last + 1] -= (gssize)blocks[i]->size;
    }
    for (int time = 0; time < n_times; time++) {
        alive += changes[time];
        peak = MAX(peak, alive);
    }
    return (gsize)peak;
}
