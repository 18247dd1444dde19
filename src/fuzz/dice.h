/* Random choices that follow from a seed on every machine. C leaves the order of a call's arguments open, so no
 * expression may roll twice. */
#pragma once

#include "base/table.h"

typedef struct {
    guint64 state;
} Dice;

static inline Dice dice_new(guint64 seed)
{
    return (Dice){hash_mix(hash_mix(1, seed), 2)};
}

/* From least to most, which is no less. */
static inline int dice_between(Dice *dice, int least, int most)
{
    dice->state += G_GUINT64_CONSTANT(0x9e3779b97f4a7c15);
    return least + (int)((hash_mix(hash_mix(0, dice->state), 0) >> 32) % (guint64)(most - least + 1));
}

static inline int dice_below(Dice *dice, int limit)
{
    return dice_between(dice, 0, limit - 1);
}

static inline bool dice_chance(Dice *dice, int percent)
{
    return dice_below(dice, 100) < percent;
}

#define dice_pick(dice, array) ((array)[dice_below(dice, (int)G_N_ELEMENTS(array))])

/* The numbers below n in any order. */
static inline void dice_permute(Dice *dice, int *order, int n)
{
    for (int i = 0; i < n; i++) {
        int j = dice_below(dice, i + 1);

        order[i] = j < i ? order[j] : i;
        order[j] = i;
    }
}
