#include "formats/formats.h"

#include "formats/archive.h"

#include <errno.h>
#include <glib/gstdio.h>

GBytes *file_read(const char *path, GError **error)
{
    g_autoptr(GError) cause = NULL;
    GStatBuf status;
    char *contents;
    gsize length;

    if (g_stat(path, &status) != 0 || S_ISDIR(status.st_mode)) {
        error_set(error, ERROR_INPUT, "%s: %s", path,
                  g_file_test(path, G_FILE_TEST_IS_DIR) ? "it is a folder" : g_strerror(errno));
        return NULL;
    }
    g_autoptr(GMappedFile) mapped =
        S_ISREG(status.st_mode) && status.st_size > 0 ? g_mapped_file_new(path, FALSE, NULL) : NULL;
    if (mapped)
        return g_mapped_file_get_bytes(mapped);
    if (g_file_get_contents(path, &contents, &length, &cause))
        return g_bytes_new_take(contents, length);
    error_set(error, ERROR_INPUT, "%s: %s", path, cause->message);
    return NULL;
}

bool file_write(const char *path, const GString *contents, GError **error)
{
    g_autoptr(GError) cause = NULL;
    /* Renaming a new file over a device or a pipe would replace it. */
    bool is_special = g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR);

    if (g_file_set_contents_full(path, contents->str, (gssize)contents->len,
                                 is_special ? G_FILE_SET_CONTENTS_NONE : G_FILE_SET_CONTENTS_CONSISTENT, 0666,
                                 &cause))
        return true;
    return error_set(error, ERROR_INPUT, "cannot write %s: %s", path, cause->message);
}

Program *program_for(const char *path, const ReadOptions *options)
{
    Program *program = program_new(path);

    if (options->registered)
        operator_register_all(program->operators, options->registered);
    return program;
}

static const char *why_not_text(const char *data, size_t length)
{
    if (length == 0)
        return "the file is empty";
    if (length > 2 && data[0] == '\x80' && data[1] >= 2 && data[1] <= 5)
        return "it is a pickle, such as an old checkpoint, and no pickle is ever loaded; export the model with "
               "torch.export.save";
    if (length > 2 && memcmp(data, "\x1f\x8b", 2) == 0)
        return "it is compressed with gzip; unpack it";
    if (length > 10 && memcmp(data + 5, "\0\0\0{\"", 5) == 0)
        return "it is a safetensors file, which holds tensors but no graph";
    return "it is neither a .pt2 archive nor FX text";
}

static GPtrArray *read_text(const char *path, const char *data, size_t length, const ReadOptions *options,
                            GError **error)
{
    bool is_utf16 = length >= 2 && (memcmp(data, "\xff\xfe", 2) == 0 || memcmp(data, "\xfe\xff", 2) == 0);
    g_autofree char *converted =
        is_utf16 ? g_convert(data, (gssize)length, "UTF-8", "UTF-16", NULL, NULL, NULL) : NULL;

    if (converted)
        return text_read(path, converted, strlen(converted), options, error);
    if (length == 0 || memchr(data, '\0', length)) {
        error_set(error, ERROR_INPUT, "%s: %s", path, why_not_text(data, length));
        return NULL;
    }
    /* Other encodings can only differ in comments and messages. */
    converted = g_utf8_make_valid(data, (gssize)length);
    return text_read(path, converted, strlen(converted), options, error);
}

GPtrArray *programs_read(const char *path, const ReadOptions *options, GError **error)
{
    g_autoptr(GBytes) bytes = file_read(path, error);
    gsize length;

    if (!bytes)
        return NULL;
    const char *data = g_bytes_get_data(bytes, &length);
    if (length < 4 || memcmp(data, "PK\3\4", 4) != 0)
        return read_text(path, data, length, options, error);
    g_autoptr(Archive) archive = archive_open(path, bytes, error);
    return archive ? archive_read(archive, options, error) : NULL;
}
