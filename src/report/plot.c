/* Live memory along a program, as SVG. What is there from the start is left out of the curve, since a large
 * model's weights would flatten it. The peak's largest storages are bands, each as long as it lives. */
#include "expr/print.h"
#include "report/cost.h"
#include "report/report.h"

#include <math.h>

enum { WIDTH = 900, LEFT = 84, RIGHT = 876, TOP = 92, BOTTOM = 312, LEGEND = 378, LINE = 21, MARGIN = 24 };
enum { MAX_BANDS = 5, MAX_COLUMNS = (RIGHT - LEFT) / 2, CHARACTER_WIDTH = 7 };

/* Okabe and Ito's, which colour-blind readers can tell apart. */
static const char *const band_colours[MAX_BANDS] = {"#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9"};
#define REST_COLOUR "#ccd3db"
#define FAINT "fill='#59636e'"

typedef struct {
    GString *out;
    const Cost *cost;
    Wide *live; /* by moment, above the base */
    Wide base, ceiling, tick;
    int n_moments, peak;
    int shown[MAX_COLUMNS], n_columns; /* the highest moment in each column */
    const Block *bands[MAX_BANDS];
    int n_bands, n_others;
} Plot;

static Wide value_of(Amount amount)
{
    Wide value;

    return amount_evaluate(amount, &value) ? value : 0;
}

static bool is_live(const Block *block, int moment)
{
    return block->born <= moment && moment < block->died;
}

/* Largest first. */
static void choose_bands(Plot *plot)
{
    for (guint i = 0; i < plot->cost->blocks->len; i++) {
        const Block *block = &g_array_index(plot->cost->blocks, Block, i);
        Wide bytes = value_of(block->bytes);
        int place = plot->n_bands;

        if (!is_live(block, plot->peak) || bytes == 0)
            continue;
        plot->n_others += plot->n_bands == MAX_BANDS;
        plot->n_bands = MIN(plot->n_bands + 1, MAX_BANDS);
        for (; place > 0 && value_of(plot->bands[place - 1]->bytes) < bytes; place--)
            if (place < MAX_BANDS)
                plot->bands[place] = plot->bands[place - 1];
        if (place < MAX_BANDS)
            plot->bands[place] = block;
    }
}

static int column_of(const Plot *plot, int moment)
{
    return (int)((gint64)moment * plot->n_columns / plot->n_moments);
}

static void choose_scales(Plot *plot)
{
    plot->n_columns = MIN(plot->n_moments, MAX_COLUMNS);
    for (int i = 0; i < plot->n_moments; i++) {
        int column = column_of(plot, i);

        if (i == 0 || column != column_of(plot, i - 1) || plot->live[i] > plot->live[plot->shown[column]])
            plot->shown[column] = i;
    }
    for (plot->tick = 1; plot->live[plot->peak] / plot->tick > 5;)
        plot->tick *= 2;
    plot->ceiling = MAX((plot->live[plot->peak] + plot->tick - 1) / plot->tick, 1) * plot->tick;
}

/* Whole pixels keep edges sharp, and need no decimal point, which a locale could change. */
static int x_of(const Plot *plot, int column)
{
    return LEFT + (RIGHT - LEFT) * column / plot->n_columns;
}

static int y_of(const Plot *plot, Wide bytes)
{
    return BOTTOM - (int)lround((BOTTOM - TOP) * (double)bytes / (double)plot->ceiling);
}

/* Draws `text`, which may come from a file, cut to that many characters, and empties it. */
static void draw_text(const Plot *plot, int x, int y, const char *style, GString *text, int room)
{
    g_autofree char *valid = g_utf8_make_valid(text->str, -1);
    glong length = g_utf8_strlen(valid, -1);

    g_string_append_printf(plot->out, "<text x='%d' y='%d' %s>%s", x, y, style, length > room ? "…" : "");
    describe_in_markup(plot->out, length > room ? g_utf8_offset_to_pointer(valid, length - room + 1) : valid);
    g_string_append(plot->out, "</text>\n");
    g_string_truncate(text, 0);
}

static void draw_heading(const Plot *plot, GString *text)
{
    g_autofree char *file = g_path_get_basename(plot->cost->propagation->program->path);
    g_autoptr(GString) example = g_string_new(NULL);

    describe_example(example, plot->cost);
    g_string_printf(text, "Live memory of %s%s%s", file, example->len ? " at " : "", example->str);
    draw_text(plot, MARGIN, 34, "font-size='17' font-weight='bold'", text, 84);
    g_string_append(text, plot->cost->is_bound ? "The peak is at most " : "The peak is ");
    describe_quantity(text, plot->base + plot->live[plot->peak], UNIT_BYTES);
    describe_quantity(g_string_append(text, ". Weights and inputs take "), plot->base, UNIT_BYTES);
    g_string_append(text, " throughout, and the curve is what comes on top of them.");
    draw_text(plot, MARGIN, 56, FAINT, text, G_MAXINT);
}

static void draw_grid(const Plot *plot, GString *text)
{
    for (Wide bytes = 0; bytes <= plot->ceiling; bytes += plot->tick) {
        int y = y_of(plot, bytes);

        g_string_append_printf(plot->out, "<path d='M%d %dH%d' stroke='#e6eaef'/>\n", LEFT, y, RIGHT);
        describe_quantity(text, bytes, UNIT_BYTES);
        draw_text(plot, LEFT - 8, y + 4, FAINT " font-size='12' text-anchor='end'", text, G_MAXINT);
    }
}

/* The top of a band, which rests on those that live longer; for NULL, of all that is live. */
static Wide top_of(const Plot *plot, const Block *band, int moment)
{
    Wide top = 0;

    if (!band)
        return plot->live[moment];
    for (int i = 0; i < plot->n_bands && is_live(band, moment); i++)
        if (plot->bands[i] <= band && is_live(plot->bands[i], moment))
            top += value_of(plot->bands[i]->bytes);
    return top;
}

static void draw_area(const Plot *plot, const Block *band, const char *colour)
{
    g_string_append_printf(plot->out, "<path fill='%s' d='M%d %d", colour, LEFT, BOTTOM);
    for (int column = 0, before = BOTTOM; column < plot->n_columns; column++) {
        int y = y_of(plot, top_of(plot, band, plot->shown[column]));

        if (y != before)
            g_string_append_printf(plot->out, "H%dV%d", x_of(plot, column), y);
        before = y;
    }
    g_string_append_printf(plot->out, "H%dV%dZ'/>\n", RIGHT, BOTTOM);
}

/* Each area reaches down to the axis, so the upper ones are drawn first. Blocks lie in order of birth. */
static void draw_areas(const Plot *plot)
{
    const Block *first = &g_array_index(plot->cost->blocks, Block, 0);

    draw_area(plot, NULL, REST_COLOUR);
    for (guint b = plot->cost->blocks->len; b-- > 0;)
        for (int i = 0; i < plot->n_bands; i++)
            if (plot->bands[i] == first + b)
                draw_area(plot, plot->bands[i], band_colours[i]);
}

static void draw_peak(const Plot *plot, GString *text)
{
    int column = column_of(plot, plot->peak), x = (x_of(plot, column) + x_of(plot, column + 1)) / 2,
        y = y_of(plot, plot->live[plot->peak]);
    bool leftwards = x > (LEFT + RIGHT) / 2;

    g_string_append_printf(plot->out, "<path d='M%d %dl-5 -8h10Z'/>\n", x, y - 3);
    describe_quantity(text, plot->live[plot->peak], UNIT_BYTES);
    g_string_append_printf(text, " at %s", cost_moment(plot->cost, plot->peak)->node->name);
    draw_text(plot, x + (leftwards ? -10 : 10), y - 5, leftwards ? "text-anchor='end'" : "", text, 50);
}

/* The axis */

/* The module's ancestor that many steps below the whole program, or the module if it is not so deep. */
static int module_at_depth(const Program *program, int module, int depth)
{
    int own = 0;

    for (int i = module; i > 0; i = program_module(program, i)->parent)
        own++;
    for (; own > depth; own--)
        module = program_module(program, module)->parent;
    return module;
}

static int column_module(const Plot *plot, int column, int depth)
{
    return module_at_depth(plot->cost->propagation->program,
                           cost_moment(plot->cost, plot->shown[column])->module, depth);
}

static int span_end(const Plot *plot, int start, int depth)
{
    int end = start + 1;

    while (end < plot->n_columns && column_module(plot, end, depth) == column_module(plot, start, depth))
        end++;
    return end;
}

/* The least depth at which no module takes up half of the axis. */
static int telling_depth(const Plot *plot)
{
    enum { MAX_DEPTH = 8 };
    int depth = 1;

    for (int start = 0; start < plot->n_columns && depth < MAX_DEPTH;) {
        int end = span_end(plot, start, depth);
        bool is_wide = 2 * (end - start) > plot->n_columns;

        start = is_wide ? 0 : end;
        depth += is_wide;
    }
    return depth;
}

/* The end of a path that names a module to a reader: "mlp", or "layers.3". */
static const char *short_path(const char *path)
{
    const char *name = path + strlen(path);

    do {
        for (name -= name > path; name > path && name[-1] != '.';)
            name--;
    } while (name > path && g_ascii_isdigit(*name));
    return name;
}

static void draw_axis(const Plot *plot, GString *text)
{
    const Program *program = plot->cost->propagation->program;
    int depth = telling_depth(plot), free_from = 0;

    g_string_append_printf(plot->out, "<path d='M%d %dH%d' stroke='#59636e'/>\n", LEFT, BOTTOM, RIGHT);
    for (int start = 0; start < plot->n_columns; start = span_end(plot, start, depth)) {
        const char *name = short_path(program_module(program, column_module(plot, start, depth))->path);
        int x = x_of(plot, start), width = CHARACTER_WIDTH * (int)strlen(name);
        bool is_sliver = x_of(plot, span_end(plot, start, depth)) - x < CHARACTER_WIDTH;
        bool is_named = *name && !is_sliver && x >= free_from && x + width < WIDTH;

        g_string_append_printf(plot->out, "<path d='M%d %dv%d' stroke='#59636e'/>\n", x, BOTTOM,
                               is_named ? 18 : 4);
        if (is_named) {
            draw_text(plot, x + 4, BOTTOM + 18, FAINT " font-size='12'", g_string_append(text, name), G_MAXINT);
            free_from = x + width + 12;
        }
    }
    g_string_printf(text, "%d calls, in the order in which they run", plot->n_moments);
    draw_text(plot, RIGHT, BOTTOM + 40, FAINT " font-size='12' text-anchor='end'", text, G_MAXINT);
}

/* The legend */

static int draw_entry(const Plot *plot, int row, const char *colour, Wide bytes, GString *text)
{
    int y = LEGEND + LINE * (row + 1);

    g_string_append_printf(plot->out, "<rect x='%d' y='%d' width='12' height='12' rx='2' fill='%s'/>\n", MARGIN,
                           y - 11, colour);
    describe_quantity(text, bytes, UNIT_BYTES);
    draw_text(plot, 112, y, "text-anchor='end'", text, G_MAXINT);
    return y;
}

static void describe_at_example(GString *text, const Tensor *t)
{
    g_string_append_printf(text, "%s[", dtype_table[t->dtype].short_name);
    for (int d = 0; d < t->rank; d++) {
        Number size;

        g_string_append(text, d ? ", " : "");
        if (!expr_has(t->sizes[d], HAS_UNHINTED) && expr_evaluate(t->sizes[d], NULL, &size))
            wide_print(text, size.integer);
        else
            expr_print(text, t->sizes[d]);
    }
    g_string_append_c(text, ']');
}

static void draw_legend(const Plot *plot, GString *text)
{
    Wide rest = plot->live[plot->peak];

    draw_text(plot, MARGIN, LEGEND, "font-weight='bold'", g_string_append(text, "Live at the peak"), G_MAXINT);
    for (int i = 0; i < plot->n_bands; i++) {
        const Block *block = plot->bands[i];
        int y = draw_entry(plot, i, band_colours[i], value_of(block->bytes), text);

        rest -= value_of(block->bytes);
        draw_text(plot, 128, y, "", g_string_append(text, block->name), 20);
        describe_at_example(text, block->tensor);
        draw_text(plot, 276, y, "", text, 30);
        g_string_append(text, program_module(plot->cost->propagation->program, block->module)->path);
        draw_text(plot, 476, y, FAINT, text, 60);
    }
    if (plot->n_others) {
        int y = draw_entry(plot, plot->n_bands, REST_COLOUR, MAX(rest, 0), text);

        g_string_printf(text, "%d more", plot->n_others);
        draw_text(plot, 128, y, FAINT, text, G_MAXINT);
    }
}

static void draw(const Plot *plot)
{
    g_autoptr(GString) text = g_string_new(NULL);
    int height = LEGEND + LINE * (plot->n_bands + (plot->n_others > 0)) + MARGIN;

    g_string_append_printf(plot->out,
                           "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %d %d' "
                           "font-family='Helvetica, Arial, sans-serif' font-size='13' fill='#1f2328'>\n"
                           "<rect width='100%%' height='100%%' rx='8' fill='white'/>\n",
                           WIDTH, height, WIDTH, height);
    draw_heading(plot, text);
    draw_grid(plot, text);
    draw_areas(plot);
    draw_axis(plot, text);
    draw_peak(plot, text);
    draw_legend(plot, text);
    g_string_append(plot->out, "</svg>\n");
}

bool report_cost_plot(GString *out, const Cost *cost, GError **error)
{
    g_autoptr(GArray) values = g_array_new(FALSE, FALSE, sizeof(Wide));
    Wide *live = (Wide *)g_array_set_size(values, cost->moments->len)->data;
    Plot plot = {.out = out,
                 .cost = cost,
                 .live = live,
                 .base =
                     value_of(cost->modules[0].parameters) + value_of(cost->buffers) + value_of(cost->inputs),
                 .n_moments = (int)cost->moments->len,
                 .peak = cost_peak_moment(cost)};

    if (plot.n_moments == 0)
        return error_set(error, ERROR_INPUT, "the program makes no call, so there is nothing to plot");
    if (plot.peak < 0)
        return cost_explain_unknown(cost, error);
    for (int i = 0; i < plot.n_moments; i++) {
        if (cost_moment(cost, i)->live < 0)
            return cost_explain_unknown(cost, error);
        live[i] = cost_moment(cost, i)->live - plot.base;
    }
    choose_bands(&plot);
    choose_scales(&plot);
    draw(&plot);
    return true;
}
