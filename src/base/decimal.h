/* Reading an integer from text. */
#pragma once

#include <errno.h>
#include <glib.h>
#include <stdbool.h>

/* Whether all of `text` is a decimal integer from `min` to `max`. Only ERANGE counts as a failure: where
 * threads race for GLib's first conversion, its lock leaves EAGAIN in errno, and g_ascii_string_to_signed()
 * fails on that. */
static inline bool decimal_parse(const char *text, gint64 min, gint64 max, gint64 *value)
{
    char *end;

    errno = 0;
    gint64 number = g_ascii_strtoll(text, &end, 10);

    if (errno == ERANGE || !g_ascii_isdigit(text[*text == '-']) || *end || number < min || number > max)
        return false;
    *value = number;
    return true;
}
