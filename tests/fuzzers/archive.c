/* A .pt2 archive. Checksums would turn away each change to the JSON, so an input that is no zip file is packed
 * into one: its lines are the model, the index of the constants, and one constant's bytes. */
#include "exercise.h"

#include <zip.h>

static void add_lines(zip_t *zip, const guint8 *at, const guint8 *end)
{
    static const char *const entries[] = {"m/models/model.json", "m/data/constants/model_constants_config.json",
                                          "m/data/constants/tensor_0", "m/archive_format"};

    for (size_t i = 0; i < G_N_ELEMENTS(entries); i++) {
        const guint8 *newline = memchr(at, '\n', (size_t)(end - at)), *stop = newline ? newline : end;
        zip_int64_t index =
            zip_file_add(zip, entries[i], zip_source_buffer(zip, at, (size_t)(stop - at), 0), 0);

        zip_set_file_compression(zip, (zip_uint64_t)index, ZIP_CM_STORE, 0);
        at = newline ? newline + 1 : end;
    }
}

static GBytes *pack(const guint8 *data, size_t size)
{
    zip_source_t *memory = zip_source_buffer_create(NULL, 0, 0, NULL);
    zip_t *zip = zip_open_from_source(memory, ZIP_TRUNCATE, NULL);
    zip_stat_t status;

    zip_source_keep(memory);
    add_lines(zip, data, data + size);
    g_assert(zip_close(zip) == 0 && zip_source_stat(memory, &status) == 0 && zip_source_open(memory) == 0);

    void *packed = g_malloc(status.size);

    zip_source_read(memory, packed, status.size);
    zip_source_free(memory);
    return g_bytes_new_take(packed, status.size);
}

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
    if (size < 4)
        return 0;

    g_autoptr(GBytes) bytes =
        memcmp(data, "PK\3\4", 4) == 0 ? g_bytes_new_static(data, size) : pack(data, size);

    exercise_file(bytes);
    return 0;
}
