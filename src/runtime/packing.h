/* Giving blocks of memory offsets in one buffer, such that no two overlap while both are alive. */
#pragma once

#include <glib.h>

typedef struct {
    gsize size;
    int first, last; /* the times at which it is alive, with both ends */
    gsize offset;
} Block;

/* Sets their offsets, and returns the size of the buffer. It sorts the array of pointers. */
gsize blocks_pack(Block **blocks, int n);

/* The most bytes that are alive at a time, which no packing can beat. All times are below `n_times`. */
gsize blocks_peak(Block *const *blocks, int n, int n_times);
