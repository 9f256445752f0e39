#include "compiler/independent.h"

#include <json.h>
#include <string.h>

#include "base/json/read.h"
#include "base/loop.h"
#include "base/sorted_lines.h"
#include "depprof/openmp/parsed_source.h"

struct IndependentSet {
    GBytes *list;
    GHashTable *loops; /* IndependentLoop, by key_of(), of those that were looked up */
    GHashTable *sources;
};

static bool is_word(const char *text)
{
    return g_regex_match_simple("^[[:alnum:]_$]+$", text, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0);
}

static char *key_of(const char *hash, uint32_t line, uint32_t column)
{
    return g_strdup_printf("%s:%u:%u", hash, line, column);
}

static char *place_of(json_object *object)
{
    return g_strdup_printf("%s:%s:%s", json_get_text(object, "file"), json_get_text(object, "line"),
                           json_get_text(object, "column"));
}

static GHashTable *list_outer_loops(json_object *loops)
{
    GHashTable *places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < json_list_length(loops); i++) {
        json_object *parents =
            json_object_object_get(json_object_array_get_idx(loops, i), "parents");
        for (size_t j = 0; j < json_list_length(parents); j++)
            g_hash_table_add(places, place_of(json_object_array_get_idx(parents, j)));
    }
    return places;
}

/*
 * Under ivdep GCC also sinks a store past later accesses of the same iteration. So these must
 * not meet, which is known only of a loop that has no other inside it.
 */
static bool allows_ivdep(json_object *loop, GHashTable *outer_loops)
{
    g_autofree char *place = place_of(loop);
    return strcmp(json_get_text(loop, "reuses_own_writes"), "false") == 0 &&
           !g_hash_table_contains(outer_loops, place);
}

/* Also appends the variables of its clauses. The vectorizer can give a copy only to a scalar. */
static bool is_independent(json_object *loop, GString *names)
{
    json_object *clauses = json_object_object_get(loop, "clauses");
    json_object *variables = json_object_object_get(loop, "variables");
    size_t count =
        json_list_length(clauses) == json_list_length(variables) ? json_list_length(clauses) : 0;
    for (size_t i = 0; i < count; i++) {
        json_object *variable = json_object_array_get_idx(variables, i);
        if (strchr(json_object_get_string(json_object_array_get_idx(clauses, i)) ?: "[", '[') ||
            json_get_flag(variable, "by_hand") || !is_word(json_get_text(variable, "name")))
            return false;
        g_string_append_printf(names, " %s", json_get_text(variable, "name"));
    }
    return strcmp(json_get_text(loop, "verdict"), "parallel") == 0 ||
           (strcmp(json_get_text(loop, "verdict"), "parallel-with-clauses") == 0 && count > 0);
}

/* Early profiles do not name the language. */
static bool is_in_c(json_object *loop)
{
    if (!json_object_object_get(loop, "language"))
        return source_syntax(json_get_text(loop, "file")) == SYNTAX_C;
    return strcmp(json_get_text(loop, "language"), syntax_names[SYNTAX_C]) == 0;
}

/* A line is a key, a digit for each flag of IndependentLoop, and the variables. */
GBytes *independent_list(json_object *loops)
{
    g_autoptr(GHashTable) outer_loops = list_outer_loops(loops);
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < json_list_length(loops); i++) {
        json_object *loop = json_object_array_get_idx(loops, i);
        g_autofree char *key =
            key_of(json_get_text(loop, "source_hash"), json_get_count(loop, "line"),
                   is_in_c(loop) ? json_get_count(loop, "column") : 0);
        g_autoptr(GString) names = g_string_new(NULL);
        bool independent = is_independent(loop, names);
        g_ptr_array_add(
            lines,
            g_strdup_printf("%s %d%d%d%s", is_word(json_get_text(loop, "source_hash")) ? key : "-",
                            independent, json_get_number(loop, "share") >= HOT_LOOP_SHARE,
                            allows_ivdep(loop, outer_loops), names->str));
    }
    return sorted_lines_join(lines);
}

/* Copies of one file at several paths share their keys, so a loop must be independent in all. */
static IndependentLoop *read_loop(GBytes *list, const char *key)
{
    g_autoptr(GPtrArray) lines = sorted_lines_find(list, "%s ", key);
    IndependentLoop loop = {lines->len > 0, false, true, NULL};
    g_autoptr(GStrvBuilder) variables = g_strv_builder_new();
    for (guint i = 0; i < lines->len; i++) {
        g_auto(GStrv) words = g_strsplit(lines->pdata[i], " ", -1);
        const char *flags = *words && strlen(*words) == 3 ? *words : "000";
        loop.is_independent &= flags[0] == '1';
        loop.is_hot |= flags[1] == '1';
        loop.allows_ivdep &= flags[2] == '1';
        g_strv_builder_addv(variables, (const char **)words + (*words != NULL));
    }
    loop.variables = g_strv_builder_end(variables);
    return g_memdup2(&loop, sizeof loop);
}

IndependentSet *independent_set_load(const char *path)
{
    GBytes *list = file_map(path, NULL);
    if (!list)
        return NULL;
    IndependentSet *set = g_new(IndependentSet, 1);
    *set = (IndependentSet){list, g_hash_table_new(g_str_hash, g_str_equal),
                            parsed_source_cache_new()};
    return set;
}

const IndependentLoop *independent_set_find(IndependentSet *set, const char *file, Syntax syntax,
                                            uint32_t line, uint32_t column)
{
    const ParsedSource *source = parsed_source_get(set->sources, file, syntax);
    if (!source || !parsed_source_find_keyword(source, &line, &column))
        return NULL;
    g_autofree char *key = key_of(source->file->hash, line, column);
    IndependentLoop *loop = g_hash_table_lookup(set->loops, key);
    if (!loop) {
        loop = read_loop(set->list, key);
        g_hash_table_insert(set->loops, g_steal_pointer(&key), loop);
    }
    return loop->is_independent ? loop : NULL;
}
