/* The programs of one file as a reader comes upon them. ReadOptions.only and ReadOptions.partial act here. */
#pragma once

#include "formats/formats.h"

typedef struct {
    const char *path;
    const ReadOptions *options;
    GPtrArray *programs;
    int count; /* also of those that are not wanted */
} Collection;

Collection collection_new(const char *path, const ReadOptions *options);

/* An empty program, which the reader gives a graph or a fault; NULL if the next one is not wanted. */
Program *collection_next(Collection *collection);

/* What the reader returns. `why_none` is the cause to give if it came upon no program. */
GPtrArray *collection_finish(Collection *collection, const char *why_none, GError **error);
