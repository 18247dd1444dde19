/* Changing single bytes mostly breaks the syntax. Python and JSON both stay valid if a number, a word, a
 * bracket with its contents or a line takes the place of another, so most mutations do that. */
#include <glib.h>
#include <stdbool.h>
#include <string.h>

size_t LLVMFuzzerMutate(guint8 *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(guint8 *data, size_t size, size_t max_size, unsigned seed);

typedef enum { PIECE_NUMBER, PIECE_WORD, PIECE_GROUP, PIECE_ITEM, PIECE_LINE, N_PIECE_KINDS } PieceKind;

typedef struct {
    const char *at;
    size_t length;
} Piece;

static bool is_among(char c, const char *set)
{
    return c && strchr(set, c);
}

static bool is_word_part(char c)
{
    return g_ascii_isalnum(c) || c == '_' || c == '.';
}

static bool starts_piece(PieceKind kind, char before, char first)
{
    switch (kind) {
    case PIECE_NUMBER:
        return !is_word_part(before) && before != '-' && (g_ascii_isdigit(first) || first == '-');
    case PIECE_WORD: return !is_word_part(before) && g_ascii_isalpha(first);
    case PIECE_GROUP: return is_among(first, "([{");
    case PIECE_ITEM: return first == ',';
    default: return first == '\n';
    }
}

static bool continues_piece(PieceKind kind, int depth, char next)
{
    switch (kind) {
    case PIECE_GROUP: return depth > 0;
    case PIECE_ITEM: return depth > 0 || !is_among(next, ",)]}\n");
    case PIECE_LINE: return next != '\n';
    default: return is_word_part(next);
    }
}

/* The first one from a random place on; its length is 0 if there is none. */
static Piece find_piece(const char *text, size_t size, PieceKind kind, GRand *random)
{
    size_t start = (size_t)g_rand_int_range(random, 1, (gint32)size), end;
    int depth = 0;

    while (start < size && !starts_piece(kind, text[start - 1], text[start]))
        start++;
    for (end = start; end < size && (end == start || continues_piece(kind, depth, text[end])); end++)
        depth += is_among(text[end], "([{") - is_among(text[end], ")]}");
    return (Piece){text + start, end - start};
}

static Piece unusual_piece(PieceKind kind, GRand *random)
{
    static const char *const numbers[] = {"0",
                                          "1",
                                          "-1",
                                          "2",
                                          "-2",
                                          "3",
                                          "5",
                                          "63",
                                          "64",
                                          "65",
                                          "-65",
                                          "1025",
                                          "0.5",
                                          "1e300",
                                          "2147483647",
                                          "2147483648",
                                          "-2147483649",
                                          "4294967296",
                                          "4611686018427387903",
                                          "4611686018427387904",
                                          "-4611686018427387905",
                                          "9223372036854775807",
                                          "-9223372036854775808"};
    static const char *const words[] = {"None", "null", "True", "false", "n", "u0", "i64", "b8", "c64", "-1"};
    static const char *const groups[] = {"[]",    "()", "{}", "[0]", "[1]", "[[]]", "[1, 1, 1, 1, 1, 1]",
                                         "[0, 0]"};
    guint32 choice = g_rand_int(random);
    const char *text = kind == PIECE_NUMBER  ? numbers[choice % G_N_ELEMENTS(numbers)]
                       : kind == PIECE_WORD  ? words[choice % G_N_ELEMENTS(words)]
                       : kind == PIECE_GROUP ? groups[choice % G_N_ELEMENTS(groups)]
                                             : "";

    return (Piece){text, strlen(text)};
}

size_t LLVMFuzzerCustomMutator(guint8 *data, size_t size, size_t max_size, unsigned seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    const char *text = (const char *)data;

    if (size < 2 || g_rand_int_range(random, 0, 4) == 0)
        return LLVMFuzzerMutate(data, size, max_size);

    PieceKind kind = g_rand_int_range(random, 0, N_PIECE_KINDS);
    Piece old = find_piece(text, size, kind, random);
    Piece new = g_rand_boolean(random) ? find_piece(text, size, kind, random) : unusual_piece(kind, random);
    size_t kept = kind >= PIECE_ITEM && new.length > 0 && g_rand_boolean(random) ? old.length : 0;

    if (old.length == 0 || size - old.length + kept + new.length > max_size)
        return LLVMFuzzerMutate(data, size, max_size);

    g_autoptr(GString) result = g_string_new_len(text, old.at + kept - text);

    g_string_append_len(result, new.at, (gssize) new.length);
    g_string_append_len(result, old.at + old.length, text + size - (old.at + old.length));
    memcpy(data, result->str, result->len);
    return result->len;
}
