#include "base/table.h"

void table_grow(Table *table, Arena *arena)
{
    guint32 capacity = table->capacity ? 2 * table->capacity : 256;
    TableSlot *slots = arena_new0(arena, TableSlot, capacity);

    for (guint32 old = 0; old < table->capacity; old++) {
        if (!table->slots[old].record)
            continue;
        guint64 i = table->slots[old].hash;
        while (slots[i & (capacity - 1)].record)
            i++;
        slots[i & (capacity - 1)] = table->slots[old];
    }
    table->slots = slots;
    table->capacity = capacity;
}
