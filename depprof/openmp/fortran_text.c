#include "depprof/openmp/fortran_text.h"

#include <string.h>

enum {
    LABEL_COLUMNS = 5,
    FIXED_COLUMNS = 72,
};

typedef struct {
    const SourceFile *file;
    bool is_fixed_form;
    GArray *statements;
    GString *text;
    FortranStatement open; /* all but its text */
    char quote;            /* that of a string that is open, or 0 */
    bool continues;        /* the last line ended with & */
} Reader;

static void close_statement(Reader *reader)
{
    if (reader->text->len > 0) {
        char *rest = NULL;
        reader->open.label = g_ascii_isdigit(*reader->text->str)
                                 ? g_ascii_strtoull(reader->text->str, &rest, 10)
                                 : 0;
        reader->open.text = g_strdup(rest ?: reader->text->str);
        g_array_append_val(reader->statements, reader->open);
    }
    g_string_truncate(reader->text, 0);
    reader->quote = 0;
}

static void keep(Reader *reader, uint32_t line, size_t at)
{
    if (reader->text->len == 0)
        reader->open = (FortranStatement){.offset = at, .first_line = line};
    reader->open.last_line = line;
    g_string_append_c(reader->text, g_ascii_tolower(reader->file->text[at]));
}

static void read_code(Reader *reader, uint32_t line, size_t at, size_t end)
{
    reader->continues = false;
    for (; at < end; at++) {
        char byte = reader->file->text[at];
        if (byte == '!' && !reader->quote)
            break;
        if (g_ascii_isspace(byte))
            continue;
        reader->continues = !reader->is_fixed_form && byte == '&';
        if (reader->continues || (reader->quote && byte != reader->quote))
            continue;
        if (byte == ';') {
            close_statement(reader);
            continue;
        }
        if (byte == '"' || byte == '\'')
            reader->quote = reader->quote ? 0 : byte;
        keep(reader, line, at);
    }
}

/* Keeps a comment that is a directive as a statement. `at` is where the comment begins. */
static void read_comment(Reader *reader, uint32_t line, size_t at, size_t end)
{
    const char *text = reader->file->text + at + 1;
    if (reader->continues ||
        (g_ascii_strncasecmp(text, "$omp", 4) != 0 && g_ascii_strncasecmp(text, "$acc", 4) != 0 &&
         g_ascii_strncasecmp(text, "gcc$", 4) != 0))
        return;
    close_statement(reader);
    keep(reader, line, at);
    reader->text->str[0] = '!';
    read_code(reader, line, at + 1, end);
    close_statement(reader);
    reader->continues = false;
}

static void read_free_line(Reader *reader, uint32_t line, size_t start, size_t end)
{
    const char *text = reader->file->text;
    size_t first = start + strspn(text + start, " \t");
    if (first < end && text[first] == '!') {
        read_comment(reader, line, first, end);
    } else if (first < end) {
        if (!reader->continues)
            close_statement(reader);
        read_code(reader, line, first, end);
    }
}

/* A tab may end the label's field, and a digit after it then marks a continuation. */
static void read_fixed_line(Reader *reader, uint32_t line, size_t start, size_t end)
{
    const char *text = reader->file->text;
    size_t first = start + strspn(text + start, " \t");
    if (first >= end)
        return;
    if (strchr("cC*", text[start]) || (text[first] == '!' && first != start + LABEL_COLUMNS)) {
        read_comment(reader, line, first, end);
        return;
    }
    const char *tab = memchr(text + start, '\t', MIN(end - start, LABEL_COLUMNS + 1));
    size_t label_end = tab ? (size_t)(tab - text) : MIN(start + LABEL_COLUMNS, end);
    bool continues = tab ? tab[1] >= '1' && tab[1] <= '9'
                         : label_end < end && text[label_end] != ' ' && text[label_end] != '0';
    if (!continues) {
        close_statement(reader);
        read_code(reader, line, start, label_end);
    }
    size_t code = label_end + 1 + (tab && continues);
    read_code(reader, line, code, MIN(end, code + FIXED_COLUMNS - LABEL_COLUMNS - 1));
}

static void statement_clear(void *statement)
{
    g_free(((FortranStatement *)statement)->text);
}

FortranText *fortran_text_new(const SourceFile *file, Syntax syntax)
{
    FortranText *text = g_new(FortranText, 1);
    *text = (FortranText){g_array_new(FALSE, FALSE, sizeof(FortranStatement)),
                          syntax == SYNTAX_FIXED_FORTRAN};
    g_array_set_clear_func(text->statements, statement_clear);
    g_autoptr(GString) buffer = g_string_new(NULL);
    Reader reader = {file, text->is_fixed_form, text->statements, buffer, .quote = 0};
    for (uint32_t line = 1; line <= source_file_lines(file); line++) {
        size_t start = source_line_text(file, line);
        if (file->text[start] == '#')
            continue;
        if (!text->is_fixed_form)
            read_free_line(&reader, line, start, source_line_end(file, line));
        else
            read_fixed_line(&reader, line, start, source_line_end(file, line));
    }
    close_statement(&reader);
    return text;
}

void fortran_text_free(FortranText *text)
{
    if (!text)
        return;
    g_array_unref(text->statements);
    g_free(text);
}

const char *fortran_procedure_keyword(const char *text)
{
    if (*text == '!' || g_str_has_prefix(text, "end") || g_str_has_prefix(text, "call") ||
        g_str_has_prefix(text, "use") || g_str_has_prefix(text, "if(") || is_assignment(text) ||
        strstr(text, "::"))
        return NULL;
    const char *function = strstr(text, "function");
    return strstr(text, "subroutine") ?: function && strchr(function, '(') ? function : NULL;
}

static bool opens_scope(const char *text)
{
    return (g_str_has_prefix(text, "program") && !is_assignment(text)) ||
           fortran_procedure_keyword(text);
}

static bool closes_scope(const char *text)
{
    return strcmp(text, "end") == 0 ||
           (!is_assignment(text) &&
            (g_str_has_prefix(text, "endsubroutine") || g_str_has_prefix(text, "endfunction") ||
             g_str_has_prefix(text, "endprogram")));
}

uint32_t fortran_find_procedure(const FortranText *text, uint32_t index)
{
    for (unsigned closed = 0; index > 0; index--) {
        const char *statement = statement_at(text, index)->text;
        if (closes_scope(statement))
            closed++;
        else if (opens_scope(statement) && closed-- == 0)
            break;
    }
    return index;
}

/* Whether the name is an item of a list, right after one of these bytes. */
static bool lists(const char *text, const char *openers, const char *name)
{
    size_t length = strlen(name);
    for (; (text = strpbrk(text, openers)); text++)
        if (strncmp(text + 1, name, length) == 0 && strchr(",/", text[1 + length]))
            return true;
    return false;
}

bool fortran_declares(const FortranText *text, uint32_t line, FortranDeclaration kind,
                      const char *name)
{
    const char *keyword = kind == FORTRAN_NAMELIST ? "namelist/" : "use";
    const char *openers = kind == FORTRAN_NAMELIST ? ",/" : ">";
    unsigned depth = 0, declared_at = UINT_MAX;
    for (uint32_t i = 0; i < text->statements->len && statement_at(text, i)->first_line < line;
         i++) {
        const char *statement = statement_at(text, i)->text;
        if (g_str_has_prefix(statement, keyword) && lists(statement, openers, name))
            declared_at = MIN(declared_at, depth);
        else if (opens_scope(statement))
            depth++;
        else if (closes_scope(statement) && depth > 0 && declared_at == depth--)
            declared_at = UINT_MAX;
    }
    return declared_at != UINT_MAX;
}
