#include "formats/outline.h"

#include <stdbool.h>

enum { TAB_WIDTH = 8, MAX_CLASS_DEPTH = 64 };

static char *normalize(Arena *arena, const char *text, size_t length)
{
    char *source = arena_alloc(arena, length + 1), *out = source;
    size_t i = length >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;

    for (; i < length; i++)
        if (text[i] != '\r' || i + 1 == length || text[i + 1] != '\n')
            *out++ = (char)(text[i] == '\r' ? '\n' : text[i]);
    *out = '\0';
    return source;
}

static void split_lines(Arena *arena, Outline *outline)
{
    int n = 1;

    for (const char *c = outline->source; (c = strchr(c, '\n')); c++)
        n++;
    Line *lines = arena_new(arena, Line, n);
    const char *at = outline->source;
    for (int i = 0; i < n; i++) {
        int indent = 0;
        for (; *at == ' ' || *at == '\t'; at++)
            indent = *at == ' ' ? indent + 1 : (indent / TAB_WIDTH + 1) * TAB_WIDTH;
        lines[i] = (Line){at, indent};
        at += strcspn(at, "\n") + 1;
    }
    outline->lines = lines;
    outline->n_lines = n;
}

static bool is_idle(const Line *line)
{
    return *line->start == '\n' || *line->start == '#' || !*line->start;
}

/* The line after the block that starts at `first`. A closing bracket in the margin still belongs to it. */
static int block_end(const Outline *outline, int first)
{
    int end = first + 1;

    while (end < outline->n_lines &&
           (is_idle(&outline->lines[end]) || strchr(")]", *outline->lines[end].start) ||
            outline->lines[end].indent > outline->lines[first].indent))
        end++;
    return end;
}

typedef struct {
    const char *name;
    int end_line;
    const Function *forward;
} Class;

Outline outline_new(Arena *arena, const char *text, size_t length)
{
    Outline outline = {.source = normalize(arena, text, length)};
    Class classes[MAX_CLASS_DEPTH];
    Function *last = NULL;
    int depth = 0;

    split_lines(arena, &outline);
    for (int i = 0; i < outline.n_lines; i++) {
        const char *start = outline.lines[i].start;
        while (depth > 0 && i >= classes[depth - 1].end_line)
            depth--;
        if (g_str_has_prefix(start, "class ") && depth < MAX_CLASS_DEPTH) {
            start += strlen("class ");
            classes[depth++] =
                (Class){arena_strndup(arena, start, strcspn(start, "(:\n")), block_end(&outline, i), NULL};
        } else if (g_str_has_prefix(start, "def forward(")) {
            Function *function = arena_new(arena, Function, 1);
            *function =
                (Function){depth > 0 ? classes[depth - 1].name : NULL,
                           depth > 1 ? classes[depth - 2].forward : NULL, i, block_end(&outline, i), NULL};
            if (depth > 0)
                classes[depth - 1].forward = function;
            if (last)
                last->next = function;
            else
                outline.functions = function;
            last = function;
            i = function->end_line - 1;
        }
    }
    return outline;
}
