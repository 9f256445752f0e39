/*
 * The patch has no "diff --git" lines. With them, git takes paths to start at the top of the
 * repository, and silently skips the files when it is run in a subfolder.
 */
#include "depprof/openmp/patch.h"

#include <string.h>

enum {
    CONTEXT_LINES = 3,
    WIDTH = 100,
    FIXED_WIDTH = 72,
    MAX_FORTRAN_INDENT = 40,
};

typedef struct {
    const char *comment, *start, *line_end, *continuation;
    size_t width;
} Spelling;

static const Spelling spellings[] = {
    [SYNTAX_C] = {"/* ", "#pragma omp parallel for", " \\", "   ", WIDTH},
    [SYNTAX_FREE_FORTRAN] = {"! ", "!$omp parallel do", " &", "!$omp&", WIDTH},
    [SYNTAX_FIXED_FORTRAN] = {"! ", "!$omp parallel do", "", "!$omp&", FIXED_WIDTH},
};

/* The lines that go before one line, or that take its place. */
typedef struct {
    uint32_t line;
    bool replaces;
    GString *text;
} Change;

static void append_directive(GString *text, Syntax syntax, const Insertion *insertion,
                             const char *indent, const char *ending)
{
    const Spelling *spelling = &spellings[syntax];
    if (syntax == SYNTAX_FIXED_FORTRAN ||
        (syntax == SYNTAX_FREE_FORTRAN && strlen(indent) > MAX_FORTRAN_INDENT))
        indent = "";
    if (insertion->comment)
        g_string_append_printf(text, "%s%s%s%s%s", indent, spelling->comment, insertion->comment,
                               syntax == SYNTAX_C ? " */" : "", ending);
    size_t line_start = text->len;
    g_string_append_printf(text, "%s%s", indent, spelling->start);
    g_auto(GStrv) words = g_strsplit(insertion->clauses, " ", -1);
    for (char **word = words; *word; word++) {
        if (text->len - line_start + 1 + strlen(*word) + strlen(spelling->line_end) >
            spelling->width) {
            g_string_append_printf(text, "%s%s", spelling->line_end, ending);
            line_start = text->len;
            g_string_append_printf(text, "%s%s", indent, spelling->continuation);
        }
        g_string_append_printf(text, " %s", *word);
    }
    g_string_append(text, ending);
}

static bool continues_last_line(const SourceFile *file, uint32_t line)
{
    size_t end = line > 1 ? source_line_end(file, line - 1) : 0;
    while (end > 0 && (file->text[end - 1] == ' ' || file->text[end - 1] == '\t'))
        end--;
    return file->syntax == SYNTAX_C && end > 0 && file->text[end - 1] == '\\';
}

static void append_trimmed(GString *text, const char *start, const char *end, const char *ending)
{
    while (end > start && (end[-1] == ' ' || end[-1] == '\t'))
        end--;
    g_string_append_len(text, start, end - start);
    g_string_append(text, ending);
}

/* Takes every insertion of one line, from `*next` on. A loop in mid-line gets a line of its own. */
static Change change_line(const SourceFile *file, const GPtrArray *insertions, guint *next)
{
    uint32_t line = source_line_at(file, ((const Insertion *)insertions->pdata[*next])->offset);
    size_t start = source_line_start(file, line), end = source_line_start(file, line + 1);
    g_autofree char *indent = g_strndup(file->text + start, strspn(file->text + start, " \t"));
    const char *ending = source_line_ending(file, line);
    Change change = {line, false, g_string_new(NULL)};
    size_t copied = start;
    for (; *next < insertions->len; ++*next) {
        const Insertion *insertion = insertions->pdata[*next];
        if (insertion->offset >= end)
            break;
        bool begins_line =
            file->syntax == SYNTAX_FIXED_FORTRAN ||
            (insertion->offset == start + strlen(indent) && !continues_last_line(file, line));
        if (!begins_line) {
            append_trimmed(change.text, file->text + copied, file->text + insertion->offset,
                           ending);
            copied = insertion->offset;
            change.replaces = true;
        }
        append_directive(change.text, file->syntax, insertion, indent, ending);
        if (!begins_line)
            g_string_append(change.text, indent);
    }
    if (change.replaces)
        g_string_append_len(change.text, file->text + copied, end - copied);
    return change;
}

static void change_clear(void *change)
{
    g_string_free(((Change *)change)->text, TRUE);
}

static GArray *list_changes(const SourceFile *file, const GPtrArray *insertions)
{
    GArray *changes = g_array_new(FALSE, FALSE, sizeof(Change));
    g_array_set_clear_func(changes, change_clear);
    for (guint next = 0; next < insertions->len;) {
        Change change = change_line(file, insertions, &next);
        g_array_append_val(changes, change);
    }
    return changes;
}

GString *patch_apply(const SourceFile *file, const GPtrArray *insertions)
{
    g_autoptr(GArray) changes = list_changes(file, insertions);
    GString *text = g_string_new(NULL);
    size_t copied = 0;
    for (guint i = 0; i < changes->len; i++) {
        const Change *change = &g_array_index(changes, Change, i);
        g_string_append_len(text, file->text + copied,
                            source_line_start(file, change->line) - copied);
        g_string_append_len(text, change->text->str, change->text->len);
        copied = source_line_start(file, change->line + change->replaces);
    }
    return g_string_append_len(text, file->text + copied, file->size - copied);
}

/* Returns how many lines there were. */
static uint32_t append_prefixed(GString *hunk, char prefix, const char *text, size_t size)
{
    uint32_t count = 0;
    for (const char *end = text + size; text < end; count++) {
        const char *newline = memchr(text, '\n', end - text), *next = newline ? newline + 1 : end;
        g_string_append_c(hunk, prefix);
        g_string_append_len(hunk, text, next - text);
        if (!newline)
            g_string_append(hunk, "\n\\ No newline at end of file\n");
        text = next;
    }
    return count;
}

static uint32_t append_lines(GString *hunk, char prefix, const SourceFile *file, uint32_t from,
                             uint32_t to)
{
    size_t start = source_line_start(file, from);
    return append_prefixed(hunk, prefix, file->text + start, source_line_start(file, to) - start);
}

/* Takes the changes from `*next` on whose contexts touch. `*growth` counts the lines added. */
static void append_hunk(GString *patch, const SourceFile *file, const GArray *changes, guint *next,
                        uint32_t *growth)
{
    g_autoptr(GString) hunk = g_string_new(NULL);
    uint32_t line = g_array_index(changes, Change, *next).line;
    uint32_t first = line > CONTEXT_LINES ? line - CONTEXT_LINES : 1, at = first, added = 0;
    for (; *next < changes->len; ++*next) {
        const Change *change = &g_array_index(changes, Change, *next);
        if (change->line > at + 2 * CONTEXT_LINES)
            break;
        append_lines(hunk, ' ', file, at, change->line);
        at = change->line + change->replaces;
        added -= append_lines(hunk, '-', file, change->line, at);
        added += append_prefixed(hunk, '+', change->text->str, change->text->len);
    }
    uint32_t end = MIN(at + CONTEXT_LINES, source_file_lines(file) + 1);
    append_lines(hunk, ' ', file, at, end);
    g_string_append_printf(patch, "@@ -%u,%u +%u,%u @@\n", first, end - first, first + *growth,
                           end - first + added);
    g_string_append_len(patch, hunk->str, hunk->len);
    *growth += added;
}

/* As git spells names: quoted and escaped where needed, and ended by a tab if they have spaces. */
static void append_name(GString *patch, const char *prefix, const char *side, const char *name)
{
    g_autofree char *escaped = g_strescape(name, NULL);
    const char *quote = strcmp(escaped, name) != 0 || g_str_has_suffix(name, " ") ? "\"" : "";
    g_string_append_printf(patch, "%s %s%s/%s%s%s\n", prefix, quote, side, escaped, quote,
                           strchr(name, ' ') ? "\t" : "");
}

void patch_append(GString *patch, const char *name, const SourceFile *file,
                  const GPtrArray *insertions)
{
    g_autoptr(GArray) changes = list_changes(file, insertions);
    if (changes->len == 0)
        return;
    append_name(patch, "---", "a", name);
    append_name(patch, "+++", "b", name);
    uint32_t growth = 0;
    for (guint next = 0; next < changes->len;)
        append_hunk(patch, file, changes, &next, &growth);
}
