/* A hash set of arena records, for interning. GHashTable would cost two indirect calls a probe and a key
 * object a look-up; here the comparison is inlined and the key can stay in pieces on the caller's stack. */
#pragma once

#include "base/arena.h"

#include <stdbool.h>

typedef struct {
    guint64 hash;
    void *record;
} TableSlot;

/* A zeroed Table is empty and ready for use. */
typedef struct {
    TableSlot *slots;
    guint32 capacity, count;
} Table;

static inline guint64 hash_mix(guint64 hash, guint64 word)
{
    hash = (hash ^ word) * G_GUINT64_CONSTANT(0x9e3779b97f4a7c15);
    return hash ^ (hash >> 29);
}

void table_grow(Table *table, Arena *arena);

/* The slot of the record that matches the key. If its record is NULL there is none, and the caller may
 * table_fill() the slot before it next uses the table. */
static inline TableSlot *table_find(Table *table, Arena *arena, guint64 hash,
                                    bool (*matches)(const void *record, const void *key), const void *key)
{
    if (G_UNLIKELY(table->count >= table->capacity / 2))
        table_grow(table, arena);
    for (guint64 i = hash;; i++) {
        TableSlot *slot = &table->slots[i & (table->capacity - 1)];
        if (!slot->record || (slot->hash == hash && matches(slot->record, key)))
            return slot;
    }
}

static inline void table_fill(Table *table, TableSlot *slot, guint64 hash, void *record)
{
    *slot = (TableSlot){hash, record};
    table->count++;
}
