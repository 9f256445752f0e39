#include "depprof/openmp/c_loop.h"

#include <string.h>

#include "base/binary_search.h"
#include "depprof/openmp/c_header.h"

#define OPENMP "pragma omp "
/* OpenMP's directives that govern no statement, and other directives that govern a loop. */
#define STANDALONE "barrier,flush,taskwait,threadprivate,declare"
#define LOOP_HINTS "GCC ivdep,GCC unroll,GCC novector,clang loop,unroll,ivdep,acc,simd"
#define MAX_NESTING 256

static uint32_t skip_statement(const CText *c, uint32_t at, unsigned depth);

static uint32_t skip_if(const CText *c, uint32_t at, unsigned depth)
{
    do {
        at += 1 + c_is(c, at + 1, "constexpr");
        at = skip_statement(c, c_skip(c, at), depth);
        if (!c_is(c, at, "else"))
            return at;
    } while (c_is(c, ++at, "if"));
    return skip_statement(c, at, depth);
}

static uint32_t skip_try(const CText *c, uint32_t at)
{
    at = c_skip(c, at + 1);
    while (c_is(c, at, "catch"))
        at = c_skip(c, c_skip(c, at + 1));
    return at;
}

/*
 * Whether a word and parentheses govern the next statement, as in `while (...)`. A macro counts if
 * a statement follows it without a semicolon, which after a function call would be an error.
 */
static bool has_header(const CText *c, uint32_t at)
{
    if (!c_token(c, at)->is_word || !c_is(c, at + 1, "(") || c_is_any(c, at, "return decltype"))
        return false;
    uint32_t next = c_skip(c, at + 1);
    return c_is_any(c, at, "for while switch") || c_is(c, next, "{") || c_token(c, next)->is_word;
}

/* The token after the statement, or NO_TOKEN. */
static uint32_t skip_statement(const CText *c, uint32_t at, unsigned depth)
{
    if (at >= c->tokens->len || ++depth > MAX_NESTING)
        return NO_TOKEN;
    if (c_is(c, at, "{"))
        return c_skip(c, at);
    if (c_is(c, at, "if"))
        return skip_if(c, at, depth);
    if (c_is(c, at, "try"))
        return skip_try(c, at);
    if (c_is(c, at, "do"))
        return skip_statement(c, skip_statement(c, at + 1, depth), depth);
    if (has_header(c, at))
        return skip_statement(c, c_skip(c, at + 1), depth);
    if (c_token(c, at)->is_word && c_is(c, at + 1, ":"))
        return skip_statement(c, at + 2, depth);
    uint32_t end = c_find(c, at, c->tokens->len, "; }");
    /* A macro may bring its own semicolon. */
    return c_is(c, end, ";") ? end + 1 : c_is(c, end, "}") && end > at ? end : NO_TOKEN;
}

/* The token after the lambda that begins here, or `at`. */
static uint32_t skip_lambda(const CText *c, uint32_t at, uint32_t end)
{
    if (!c_is(c, at, "[") || c_token(c, at - 1)->is_word || c_is_any(c, at - 1, ") ] [") ||
        !c_is_any(c, c_skip(c, at), "( { <"))
        return at;
    uint32_t body = c_find(c, at, end, "{ ;");
    return c_is(c, body, "{") ? c_skip(c, body) : at;
}

static bool is_label(const CText *c, uint32_t at)
{
    return c_token(c, at)->is_word && c_is(c, at + 1, ":") && !c_is(c, at, "default") &&
           c_is_any(c, at - 1, "; { } ) : else");
}

static uint32_t outermost_block(const CText *c, uint32_t at)
{
    while (c_token(c, at)->parent != NO_TOKEN)
        at = c_token(c, at)->parent;
    return at;
}

/* Every goto must lie on the same side of the body's bounds as its label. */
static const char *check_gotos(const CText *c, uint32_t from, uint32_t to)
{
    g_autoptr(GHashTable) labels = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (uint32_t i = from; i < to; i++)
        if (is_label(c, i))
            g_hash_table_add(labels, c_spelling(c, i));
    bool has_labels = g_hash_table_size(labels) > 0;
    uint32_t first = has_labels ? outermost_block(c, from) : from;
    uint32_t last = has_labels ? MIN(c_skip(c, first), c->tokens->len) : to;
    for (uint32_t i = first; i < MAX(last, to); i++) {
        if (!c_is(c, i, "goto"))
            continue;
        g_autofree char *label = c_spelling(c, i + 1);
        bool is_inside = i >= from && i < to;
        if (is_inside != (bool)g_hash_table_contains(labels, label))
            return is_inside ? SITE_JUMPS_OUT : "a goto jumps into it";
    }
    return NULL;
}

/* GCC rejects such jumps even in code that it folds away before the plugin can see it. */
static const char *check_body(const CText *c, uint32_t from, uint32_t to)
{
    uint32_t breakable_end = 0, switch_end = 0, try_end = 0;
    for (uint32_t i = from; i < to; i = MAX(i + 1, skip_lambda(c, i, to))) {
        if (!c_token(c, i)->is_word)
            continue;
        if (i >= breakable_end && (c_is(c, i, "do") || (!c_is(c, i, "if") && has_header(c, i))))
            breakable_end = skip_statement(c, i, 0);
        if (i >= switch_end && c_is(c, i, "switch"))
            switch_end = skip_statement(c, i, 0);
        if (i >= try_end && c_is(c, i, "try"))
            try_end = c_skip(c, i + 1);
        if (c_is_any(c, i, "return co_return co_await co_yield") ||
            (c_is(c, i, "break") && i >= breakable_end) || (c_is(c, i, "throw") && i >= try_end))
            return SITE_JUMPS_OUT;
        if (c_is(c, i, "case") && i >= switch_end)
            return "a switch jumps into it";
    }
    return check_gotos(c, from, to);
}

/* Whether the directive is `prefix` and then one of `names`, between which stand commas. */
static bool is_pragma(const char *directive, const char *prefix, const char *names)
{
    g_auto(GStrv) list = g_strsplit(names, ",", -1);
    for (char **name = list; *name && g_str_has_prefix(directive, prefix); name++)
        if (g_str_has_prefix(directive + strlen(prefix), *name))
            return true;
    return false;
}

static void check_directives(const CText *c, uint32_t keyword, uint32_t end, DirectiveSite *site)
{
    const CDirective *all = (const CDirective *)c->directives->data;
    uint32_t start = outermost_block(c, keyword), count = c->directives->len;
    for (uint32_t i = FIRST_INDEX(j, count, all[j].next >= start); i < count && !site->is_threaded;
         i++) {
        const CDirective *directive = &all[i];
        if (directive->next > keyword && directive->next >= end)
            break;
        if (directive->next == keyword && is_pragma(directive->text, "pragma ", LOOP_HINTS))
            site->obstacle = SITE_OTHER_DIRECTIVE;
        if (!g_str_has_prefix(directive->text, OPENMP))
            continue;
        if (directive->next > keyword)
            site->obstacle = SITE_HOLDS_DIRECTIVES;
        else if (!is_pragma(directive->text, OPENMP, STANDALONE))
            site->is_threaded = skip_statement(c, directive->next, 0) > keyword;
    }
    if (site->is_threaded)
        site->obstacle = SITE_THREADED;
    else if (c_is(c, keyword - 1, ")") && c_is(c, c_token(c, keyword - 1)->partner - 1, "_Pragma"))
        site->obstacle = SITE_OTHER_DIRECTIVE;
}

static bool is_macro(const CText *c, uint32_t at)
{
    g_autofree char *name = c_spelling(c, at), *upper = g_ascii_strup(name, -1);
    return c_token(c, at)->is_word &&
           (g_hash_table_contains(c->macros, name) || strcmp(name, upper) == 0);
}

static const char *check_surroundings(const CText *c, uint32_t keyword)
{
    for (uint32_t open = keyword; (open = c_token(c, open)->parent) != NO_TOKEN;) {
        if (c_is(c, open, "(") && is_macro(c, open - 1))
            return "it stands in a macro's argument";
        for (uint32_t i = open; c_is(c, open, "{") && i-- > 0 && !c_is_any(c, i, "; { }");)
            if (c_is_any(c, i, "constexpr consteval") && !c_is(c, i - 1, "if"))
                return "it stands in a constexpr function";
    }
    return NULL;
}

static uint32_t find_keyword(const CText *c, const SourceFile *file, uint32_t line, uint32_t column)
{
    size_t start = source_line_text(file, line);
    size_t end = source_line_end(file, line);
    if (column > 0) {
        uint32_t at = c_token_from(c, start + column - 1);
        size_t offset = c_token(c, at)->offset;
        return offset == start + column - 1 && offset < end ? at : NO_TOKEN;
    }
    for (uint32_t at = c_token_from(c, start); at < c_token_from(c, end); at++)
        if (c_is_any(c, at, "for while do"))
            return at;
    return NO_TOKEN;
}

DirectiveSite c_find_site(const CText *c, const SourceFile *file, uint32_t line, uint32_t column)
{
    if (c->renumbers)
        return (DirectiveSite){.obstacle = "its file renumbers lines with #line"};
    uint32_t keyword = find_keyword(c, file, line, column), body = NO_TOKEN;
    if (!c_token(c, keyword)->is_word)
        return (DirectiveSite){.obstacle =
                                   "it is not written as a loop, or a macro's definition holds it"};
    DirectiveSite site = {c_header_check(c, keyword, &body), .offset = c_token(c, keyword)->offset};
    uint32_t end = site.obstacle ? NO_TOKEN : skip_statement(c, body, 0);
    if (end != NO_TOKEN) {
        site.last_line = source_line_at(file, c_token(c, end - 1)->offset);
        site.obstacle = check_surroundings(c, keyword) ?: check_body(c, body, end);
    } else if (!site.obstacle) {
        site.obstacle = SITE_UNREADABLE;
    }
    check_directives(c, keyword, end == NO_TOKEN ? keyword : end, &site);
    return site;
}

static bool is_set(const CText *c, uint32_t at)
{
    return c_token(c, at)->is_word &&
           (c_is_any(c, at + 1, "= += -= *= /= ++ -- :") || c_is_any(c, at - 1, "++ -- &"));
}

bool c_has_fixed_trips(const CText *c, const SourceFile *file, const SourcePlace *inner,
                       const SourcePlace *outer)
{
    if (outer->line == 0 || outer->line > inner->line || inner->line > source_file_lines(file))
        return false;
    uint32_t first = find_keyword(c, file, outer->line, outer->column);
    uint32_t keyword = find_keyword(c, file, inner->line, inner->column);
    if (!c_is(c, first, "for") || !c_is(c, keyword, "for") || keyword <= first)
        return false;
    uint32_t last = skip_statement(c, first, 0), body = c_skip(c, keyword + 1);
    if (last == NO_TOKEN || body > last)
        return false;
    uint32_t index = c_find(c, keyword + 2, body, "=") - 1;
    for (uint32_t set = first; set < last; set++)
        for (uint32_t at = keyword; at < body && is_set(c, set) && !c_same(c, set, index); at++)
            if (c_same(c, set, at))
                return false;
    return true;
}

/* GCC gives code from a macro the place of the macro's name, which may stand for the keyword. */
bool c_find_keyword(const CText *c, const SourceFile *file, uint32_t *line, uint32_t *column)
{
    size_t offset = source_line_text(file, *line) + *column - 1;
    uint32_t at = c_token_from(c, offset + 1) - 1, open = c_token(c, at)->parent;
    while (c_is_any(c, open, "( [") && !c_is_any(c, open - 1, "for while"))
        open = c_token(c, open)->parent;
    if (c_is(c, open, "("))
        at = open - 1;
    else if (!has_header(c, at))
        return false;
    *line = source_line_at(file, c_token(c, at)->offset);
    *column = c_token(c, at)->offset - source_line_text(file, *line) + 1;
    return *column > 0 && !c->renumbers;
}

GArray *c_list_regions(const CText *c, const SourceFile *file)
{
    GArray *regions = g_array_new(FALSE, FALSE, sizeof(SourceRegion));
    for (uint32_t at = 0; at < c->tokens->len; at++) {
        if (c_is_any(c, at, "if switch catch") || !(c_is(c, at, "do") || has_header(c, at)))
            continue;
        uint32_t end = skip_statement(c, at, 0);
        bool is_loop = c_is_any(c, at, "for while do") || is_macro(c, at);
        if (!is_loop) {
            uint32_t body = c_find(c, at, c->tokens->len, "{ ; }");
            end = c_is(c, body, "{") ? c_skip(c, body) : NO_TOKEN;
        }
        if (end == NO_TOKEN)
            continue;
        g_autofree char *name = c_spelling(c, at), *lower = g_ascii_strdown(name, -1);
        SourceRegion region = {source_line_at(file, c_token(c, at)->offset),
                               source_line_at(file, c_token(c, end - 1)->offset),
                               is_loop ? NULL : g_intern_string(lower)};
        g_array_append_val(regions, region);
    }
    return regions;
}
