#include "depprof/openmp/fortran_loop.h"

#include <string.h>

#include "base/binary_search.h"

#define OPENMP "!$omp"

typedef enum {
    DO_NONE,
    DO_COUNTED,
    DO_WHILE,
    DO_CONCURRENT,
} DoKind;

typedef struct {
    DoKind kind;
    uint32_t end_label; /* or 0 */
} DoStatement;

/* What follows "name:". */
static const char *without_name(const char *text)
{
    size_t length = strspn(text, FORTRAN_NAME_BYTES);
    return length > 0 && text[length] == ':' && text[length + 1] != ':' ? text + length + 1 : text;
}

/* What follows "if(...)". */
static const char *without_condition(const char *text)
{
    if (!g_str_has_prefix(text, "if("))
        return text;
    const char *close = find_outside(text + strlen("if("), ')');
    return close + (*close == ')');
}

static DoStatement read_do(const char *statement)
{
    const char *text = without_name(statement);
    if (!g_str_has_prefix(text, "do"))
        return (DoStatement){DO_NONE, 0};
    char *rest = (char *)text + strlen("do");
    uint32_t label = g_ascii_isdigit(*rest) ? g_ascii_strtoull(rest, &rest, 10) : 0;
    rest += *rest == ',';
    if (is_assignment(rest)) {
        bool is_counted = rest[strspn(rest, FORTRAN_NAME_BYTES)] == '=' &&
                          *find_outside(rest, ',') && !strstr(rest, "::");
        return (DoStatement){is_counted ? DO_COUNTED : DO_NONE, label};
    }
    if (g_str_has_prefix(rest, "concurrent("))
        return (DoStatement){DO_CONCURRENT, label};
    return (DoStatement){!*rest || g_str_has_prefix(rest, "while(") ? DO_WHILE : DO_NONE, label};
}

/* Keeps the indices of the do statements that are open after this statement. */
static void follow_loops(const FortranText *text, uint32_t index, GArray *open)
{
    const FortranStatement *statement = statement_at(text, index);
    if (read_do(statement->text).kind != DO_NONE) {
        g_array_append_val(open, index);
        return;
    }
    bool ends = g_str_has_prefix(statement->text, "enddo") && !is_assignment(statement->text);
    for (; open->len > 0; ends = false) {
        const FortranStatement *top =
            statement_at(text, g_array_index(open, uint32_t, open->len - 1));
        uint32_t label = read_do(top->text).end_label;
        if (label ? label != statement->label : !ends)
            break;
        g_array_set_size(open, open->len - 1);
    }
}

static bool names_inner_construct(const FortranText *text, uint32_t from, uint32_t to,
                                  const char *name)
{
    size_t length = strlen(name);
    for (uint32_t i = from; i < to; i++)
        if (!strncmp(statement_at(text, i)->text, name, length) &&
            statement_at(text, i)->text[length] == ':')
            return true;
    return false;
}

/* Whether the statement is a return, exit or cycle that leaves the loop at `first`. */
static bool leaves(const FortranText *text, uint32_t first, uint32_t index, bool is_nested)
{
    const char *action = without_condition(statement_at(text, index)->text);
    if (is_assignment(action))
        return false;
    if (g_str_has_prefix(action, "return"))
        return true;
    if (g_str_has_prefix(action, "exit"))
        return action[4] ? !names_inner_construct(text, first + 1, index, action + 4) : !is_nested;
    return g_str_has_prefix(action, "cycle") && action[5] &&
           !names_inner_construct(text, first, index, action + 5);
}

static bool has_label(const FortranText *text, uint32_t from, uint32_t to, uint64_t label)
{
    for (uint32_t i = from; i <= to; i++)
        if (statement_at(text, i)->label == label)
            return true;
    return false;
}

/* A go to, plain or computed, and an arithmetic if all begin with a list of labels. */
static bool jumps_out(const FortranText *text, uint32_t first, uint32_t last, uint32_t index)
{
    char *list = (char *)without_condition(statement_at(text, index)->text);
    if (g_str_has_prefix(list, "goto") && !is_assignment(list))
        list += strlen("goto") + (list[strlen("goto")] == '(');
    for (; g_ascii_isdigit(*list); list += *list == ',')
        if (!has_label(text, first + 1, last, g_ascii_strtoull(list, &list, 10)))
            return true;
    return false;
}

static void check_body(const FortranText *text, uint32_t first, DirectiveSite *site)
{
    g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    uint32_t last = first;
    for (; last < text->statements->len; last++) {
        if (leaves(text, first, last, open->len > 1))
            site->obstacle = SITE_JUMPS_OUT;
        if (g_str_has_prefix(statement_at(text, last)->text, OPENMP))
            site->obstacle = SITE_HOLDS_DIRECTIVES;
        follow_loops(text, last, open);
        if (open->len == 0)
            break;
    }
    if (open->len > 0) {
        site->obstacle = SITE_UNREADABLE;
        return;
    }
    site->last_line = statement_at(text, last)->last_line;
    for (uint32_t i = first + 1; i <= last; i++)
        if (jumps_out(text, first, last, i))
            site->obstacle = SITE_JUMPS_OUT;
}

static bool is_pure(const char *heading)
{
    const char *keyword = fortran_procedure_keyword(heading);
    g_autofree char *prefix = g_strndup(heading, keyword ? keyword - heading : 0);
    return (strstr(prefix, "pure") || strstr(prefix, "elemental")) && !strstr(prefix, "impure");
}

static bool opens_region(const char *statement)
{
    return g_str_has_prefix(statement, OPENMP "parallel") &&
           !g_str_has_prefix(statement, OPENMP "paralleldo");
}

static bool follows_directive(const FortranText *text, uint32_t index, const char *sentinel)
{
    const char *before = index > 0 ? statement_at(text, index - 1)->text : "";
    return g_str_has_prefix(before, sentinel) && !g_str_has_prefix(before, OPENMP "end") &&
           !g_str_has_prefix(before, OPENMP "threadprivate");
}

static void check_surroundings(const FortranText *text, uint32_t index, DirectiveSite *site)
{
    uint32_t first = fortran_find_procedure(text, index);
    g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    int regions = 0;
    for (uint32_t i = first; i < index; i++) {
        const char *statement = statement_at(text, i)->text;
        regions += opens_region(statement) - (g_str_has_prefix(statement, OPENMP "endparallel") &&
                                              !g_str_has_prefix(statement, OPENMP "endparalleldo"));
        follow_loops(text, i, open);
    }
    site->is_threaded = regions > 0 || follows_directive(text, index, OPENMP);
    uint32_t end_label = read_do(statement_at(text, index)->text).end_label;
    for (guint i = 0; i < open->len; i++) {
        uint32_t outer = g_array_index(open, uint32_t, i);
        DoStatement loop = read_do(statement_at(text, outer)->text);
        site->is_threaded |= follows_directive(text, outer, OPENMP);
        if (end_label && loop.end_label == end_label)
            site->obstacle = "it shares its last statement with the loop around it";
        if (loop.kind == DO_CONCURRENT)
            site->obstacle = "it stands in a do concurrent";
    }
    if (is_pure(statement_at(text, first)->text))
        site->obstacle = "it stands in a pure procedure";
    if (follows_directive(text, index, "!"))
        site->obstacle = SITE_OTHER_DIRECTIVE;
    if (site->is_threaded)
        site->obstacle = SITE_THREADED;
}

DirectiveSite fortran_find_site(const FortranText *text, uint32_t line)
{
    uint32_t index = 0, found = 0;
    for (uint32_t i =
             FIRST_INDEX(j, text->statements->len, statement_at(text, j)->last_line >= line);
         i < text->statements->len && statement_at(text, i)->first_line <= line; i++)
        if (read_do(statement_at(text, i)->text).kind != DO_NONE) {
            index = i;
            found++;
        }
    if (found != 1)
        return (DirectiveSite){.obstacle = found ? "its line holds several loops"
                                                 : "it is not written as a do loop"};
    const FortranStatement *statement = statement_at(text, index);
    DoKind kind = read_do(statement->text).kind;
    DirectiveSite site = {.offset = statement->offset};
    check_body(text, index, &site);
    if (kind != DO_COUNTED)
        site.obstacle = kind == DO_WHILE ? SITE_WHILE : "it is a do concurrent";
    else if (statement->label)
        site.obstacle = "its do statement has a label, to which a jump would bypass the directive";
    else if (index > 0 && text->is_fixed_form &&
             statement_at(text, index - 1)->last_line == statement->first_line)
        site.obstacle = "another statement precedes it on its line";
    check_surroundings(text, index, &site);
    return site;
}

/* A procedure is taken to reach to the next one. */
GArray *fortran_list_regions(const FortranText *text)
{
    GArray *regions = g_array_new(FALSE, FALSE, sizeof(SourceRegion));
    g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autoptr(GArray) starts = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    SourceRegion procedure = {0};
    for (uint32_t i = 0; i < text->statements->len; i++) {
        const FortranStatement *statement = statement_at(text, i);
        follow_loops(text, i, open);
        if (open->len > starts->len)
            g_array_append_val(starts, statement->first_line);
        for (; starts->len > open->len; g_array_set_size(starts, starts->len - 1))
            g_array_append_val(regions,
                               ((SourceRegion){g_array_index(starts, uint32_t, starts->len - 1),
                                               statement->last_line, NULL}));
        const char *keyword = fortran_procedure_keyword(statement->text);
        if (procedure.function && (keyword || i + 1 == text->statements->len))
            g_array_append_val(regions, procedure);
        if (keyword) {
            const char *start = keyword + strlen(*keyword == 's' ? "subroutine" : "function");
            g_autofree char *name = g_strndup(start, strspn(start, FORTRAN_NAME_BYTES));
            procedure = (SourceRegion){statement->first_line, 0, g_intern_string(name)};
        }
        procedure.last_line = statement->last_line;
    }
    return regions;
}
