#include "tensor/device.h"

#include "base/decimal.h"

#include <string.h>

const char *device_type_name(DeviceType type)
{
    static const char *const names[N_DEVICE_TYPES] = {"cpu", "cuda", "meta"};
    return names[type];
}

bool device_parse(const char *text, Device *device)
{
    for (DeviceType type = DEVICE_CPU; type < N_DEVICE_TYPES; type++) {
        if (!g_str_has_prefix(text, device_type_name(type)))
            continue;
        const char *rest = text + strlen(device_type_name(type));
        gint64 index = 0;
        if (*rest && (*rest != ':' || !decimal_parse(rest + 1, 0, G_MAXINT8, &index)))
            return false;
        *device = (Device){type, type == DEVICE_CUDA ? (guint8)index : 0};
        return true;
    }
    return false;
}

DeviceName device_name(Device device)
{
    DeviceName name;

    if (device.type == DEVICE_CUDA)
        g_snprintf(name.text, sizeof name.text, "cuda:%d", device.index);
    else
        g_strlcpy(name.text, device_type_name(device.type), sizeof name.text);
    return name;
}
