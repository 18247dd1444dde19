#pragma once

#include <glib.h>
#include <stdbool.h>

typedef enum __attribute__((packed)) { DEVICE_CPU, DEVICE_CUDA, DEVICE_META, N_DEVICE_TYPES } DeviceType;

typedef struct {
    DeviceType type;
    guint8 index; /* "cuda" is cuda:0 */
} Device;

#define CPU ((Device){DEVICE_CPU, 0})

static inline bool device_equal(Device a, Device b)
{
    return a.type == b.type && a.index == b.index;
}

/* "cpu", "cuda", "cuda:1" or "meta". */
bool device_parse(const char *text, Device *device);

const char *device_type_name(DeviceType type);

typedef struct {
    char text[12];
} DeviceName;

DeviceName device_name(Device device);

/* Only a GPU has an index. False if there can be none with that one. */
static inline bool device_set_index(Device *device, gint64 index)
{
    device->index = device->type == DEVICE_CUDA ? (guint8)index : 0;
    return index >= 0 && index <= G_MAXINT8;
}
