/* Which characters from a file may be shown as they are. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* False for what drives a terminal, changes the direction of writing, or ends a line. */
static inline bool character_is_plain(gunichar code)
{
    GUnicodeType type = g_unichar_type(code);

    return g_unichar_isprint(code) && type != G_UNICODE_LINE_SEPARATOR && type != G_UNICODE_PARAGRAPH_SEPARATOR;
}
