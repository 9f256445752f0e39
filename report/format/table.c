#include "report/format/table.h"

#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/figure.h"
#include "base/text.h"

enum {
    COLUMN_GAP = 2,
    MAX_COLUMNS = 12,
    MAX_PADDED_WIDTH = 48, /* one very long cell must not push every other row aside */
    LEAST_TRAILING_WIDTH = 12,
};

typedef struct {
    char *text;
    Emphasis emphasis;
} Cell;

typedef struct {
    char *margin;
    bool is_note;
    guint cell_count;
    Cell cells[MAX_COLUMNS];
} Row;

struct Table {
    const Console *console;
    const char *layout;
    GArray *rows;
};

Console console_for_stream(FILE *stream)
{
    Console console = {.stream = stream, .unicode = g_get_charset(NULL)};
    struct winsize size;
    if (ioctl(fileno(stream), TIOCGWINSZ, &size) == 0) {
        console.width = size.ws_col;
        console.emphasis =
            !*(g_getenv("NO_COLOR") ?: "") && strcmp(g_getenv("TERM") ?: "dumb", "dumb") != 0;
    }
    return console;
}

static char *G_GNUC_PRINTF(2, 0)
    format_safely(const Console *console, const char *format, va_list arguments)
{
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    g_autofree char *printable = text_printable(raw);
    if (console->unicode || g_str_is_ascii(printable))
        return g_steal_pointer(&printable);
    GString *ascii = g_string_new(NULL);
    for (const char *at = printable; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        if (character < 0x80)
            g_string_append_c(ascii, *at);
        else
            g_string_append_printf(ascii, "\\u{%x}", character);
    }
    return g_string_free(ascii, FALSE);
}

void console_line(const Console *console, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = format_safely(console, format, arguments);
    va_end(arguments);
    fprintf(console->stream, "%s\n", line);
}

void console_blank(const Console *console)
{
    fputc('\n', console->stream);
}

void console_top_hint(const Console *console, unsigned shown, unsigned all)
{
    if (shown == all)
        return;
    console_blank(console);
    console_line(console, "%s more; --top %u lists them all.", figure_count(all - shown).text, all);
}

static void row_clear(void *data)
{
    Row *row = data;
    g_free(row->margin);
    for (guint i = 0; i < row->cell_count; i++)
        g_free(row->cells[i].text);
}

Table *table_new(const Console *console, const char *layout)
{
    Table *table = g_new(Table, 1);
    *table = (Table){console, layout, g_array_new(FALSE, FALSE, sizeof(Row))};
    g_array_set_clear_func(table->rows, row_clear);
    return table;
}

void table_free(Table *table)
{
    if (!table)
        return;
    g_array_unref(table->rows);
    g_free(table);
}

static Row *last_row(const Table *table)
{
    return &g_array_index(table->rows, Row, table->rows->len - 1);
}

void table_row(Table *table, const char *margin)
{
    Row row = {.margin = g_strdup(margin)};
    g_array_append_val(table->rows, row);
}

static void G_GNUC_PRINTF(3, 0)
    add_cell(Table *table, Emphasis emphasis, const char *format, va_list arguments)
{
    Row *row = last_row(table);
    g_assert(row->cell_count < (row->is_note ? MAX_COLUMNS : strlen(table->layout)));
    row->cells[row->cell_count++] =
        (Cell){format_safely(table->console, format, arguments), emphasis};
}

void table_cell(Table *table, Emphasis emphasis, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_cell(table, emphasis, format, arguments);
    va_end(arguments);
}

void table_texts(Table *table, Emphasis emphasis, ...)
{
    va_list texts;
    va_start(texts, emphasis);
    for (const char *text; (text = va_arg(texts, const char *));)
        table_cell(table, emphasis, "%s", text);
    va_end(texts);
}

void table_titles(Table *table, const char *margin, ...)
{
    table_row(table, margin);
    va_list titles;
    va_start(titles, margin);
    for (const char *title; (title = va_arg(titles, const char *));)
        table_cell(table, EMPHASIS_FAINT, "%s", title);
    va_end(titles);
}

void table_note(Table *table, const char *margin, Emphasis emphasis, const char *format, ...)
{
    table_row(table, margin);
    last_row(table)->is_note = true;
    va_list arguments;
    va_start(arguments, format);
    add_cell(table, emphasis, format, arguments);
    va_end(arguments);
}

void table_fact(Table *table, const char *margin, Emphasis emphasis, const char *label,
                const char *format, ...)
{
    table_row(table, margin);
    table_cell(table, emphasis, "%s", label);
    va_list arguments;
    va_start(arguments, format);
    add_cell(table, EMPHASIS_NONE, format, arguments);
    va_end(arguments);
}

static unsigned character_width(const char *at)
{
    gunichar character = g_utf8_get_char(at);
    return g_unichar_iszerowidth(character) ? 0 : g_unichar_iswide(character) ? 2 : 1;
}

static unsigned text_width(const char *text)
{
    unsigned width = 0;
    for (const char *at = text; *at; at = g_utf8_next_char(at))
        width += character_width(at);
    return width;
}

/* As much of the text as fits between `column` and the right edge. */
static char *cut_to_fit(const Console *console, const char *text, unsigned column)
{
    if (console->width == 0 || column + text_width(text) <= console->width)
        return g_strdup(text);
    if (column + LEAST_TRAILING_WIDTH > console->width)
        return g_strdup("");
    const char *ellipsis = console_pick(console, "…", "...");
    const char *end = text;
    for (column += text_width(ellipsis); column + character_width(end) <= console->width;
         end = g_utf8_next_char(end))
        column += character_width(end);
    return g_strdup_printf("%.*s%s", (int)(end - text), text, ellipsis);
}

static void print_row(const Table *table, const Row *row, const unsigned *widths)
{
    static const char *const sequences[] = {"", "\033[1m", "\033[2m"};
    const Console *console = table->console;
    fputs(row->margin, console->stream);
    unsigned printed = text_width(row->margin);
    unsigned column = row->is_note ? printed : 0;
    for (guint i = 0; i < row->cell_count; i++) {
        const Cell *cell = &row->cells[i];
        int alignment = row->is_note ? 'l' : table->layout[i];
        unsigned width = text_width(cell->text);
        unsigned room = row->is_note ? width : widths[i];
        unsigned start = alignment == 'r' && room > width ? column + room - width : column;
        start = MAX(start, printed + (i > 0 ? COLUMN_GAP : 0));
        column += room ? room + COLUMN_GAP : 0;

        g_autofree char *cut = alignment == 't' ? cut_to_fit(console, cell->text, start) : NULL;
        const char *text = cut ?: cell->text;
        if (!*text)
            continue;
        bool emphasised = console->emphasis && cell->emphasis != EMPHASIS_NONE;
        fprintf(console->stream, "%*s%s%s%s", (int)(start - printed), "",
                emphasised ? sequences[cell->emphasis] : "", text, emphasised ? "\033[m" : "");
        printed = start + text_width(text);
    }
    fputc('\n', console->stream);
}

void table_print(const Table *table)
{
    unsigned widths[MAX_COLUMNS] = {0};
    for (guint r = 0; r < table->rows->len; r++) {
        const Row *row = &g_array_index(table->rows, Row, r);
        for (guint i = 0; !row->is_note && i < row->cell_count; i++) {
            unsigned width = text_width(row->cells[i].text) + (i ? 0 : text_width(row->margin));
            widths[i] = MAX(widths[i], MIN(width, MAX_PADDED_WIDTH));
        }
    }
    for (guint r = 0; r < table->rows->len; r++)
        print_row(table, &g_array_index(table->rows, Row, r), widths);
}

void table_print_section(const Table *table, const char *title)
{
    g_autoptr(Table) heading = table_new(table->console, "");
    table_note(heading, "", EMPHASIS_BOLD, "%s", title);
    console_blank(table->console);
    table_print(heading);
    table_print(table);
}
