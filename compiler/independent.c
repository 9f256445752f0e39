#include "compiler/independent.h"

#include <json.h>
#include <string.h>

#include "base/json/read.h"
#include "base/loop.h"
#include "depprof/openmp/parsed_source.h"

struct IndependentSet {
    GHashTable *loops; /* IndependentLoop, by key_of() */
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
char *independent_list(json_object *loops)
{
    g_autoptr(GHashTable) outer_loops = list_outer_loops(loops);
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < json_list_length(loops); i++) {
        json_object *loop = json_object_array_get_idx(loops, i);
        g_autofree char *key =
            key_of(json_get_text(loop, "source_hash"), json_get_count(loop, "line"),
                   is_in_c(loop) ? json_get_count(loop, "column") : 0);
        g_autoptr(GString) names = g_string_new(NULL);
        bool independent = is_independent(loop, names);
        g_string_append_printf(text, "%s %d%d%d%s\n",
                               is_word(json_get_text(loop, "source_hash")) ? key : "-", independent,
                               json_get_number(loop, "share") >= HOT_LOOP_SHARE,
                               allows_ivdep(loop, outer_loops), names->str);
    }
    return g_string_free(text, FALSE);
}

/* Copies of one file at several paths share their keys, so a loop must be independent in all. */
static void add_line(IndependentSet *set, char **words)
{
    IndependentLoop *loop = g_hash_table_lookup(set->loops, words[0]);
    if (!loop) {
        loop = g_memdup2(&(IndependentLoop){true, false, true, g_new0(char *, 1)}, sizeof *loop);
        g_hash_table_insert(set->loops, g_strdup(words[0]), loop);
    }
    loop->is_independent &= words[1][0] == '1';
    loop->is_hot |= words[1][1] == '1';
    loop->allows_ivdep &= words[1][2] == '1';
    g_auto(GStrv) earlier = loop->variables;
    g_autoptr(GStrvBuilder) variables = g_strv_builder_new();
    g_strv_builder_addv(variables, (const char **)earlier);
    g_strv_builder_addv(variables, (const char **)words + 2);
    loop->variables = g_strv_builder_end(variables);
}

IndependentSet *independent_set_load(const char *path)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        return NULL;
    IndependentSet *set = g_new(IndependentSet, 1);
    *set = (IndependentSet){g_hash_table_new(g_str_hash, g_str_equal), parsed_source_cache_new()};
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) words = g_strsplit(*line, " ", -1);
        if (g_strv_length(words) >= 2 && strlen(words[1]) == 3)
            add_line(set, words);
    }
    return set;
}

const IndependentLoop *independent_set_find(IndependentSet *set, const char *file, Syntax syntax,
                                            uint32_t line, uint32_t column)
{
    const ParsedSource *source = parsed_source_get(set->sources, file, syntax);
    if (!source || !parsed_source_find_keyword(source, &line, &column))
        return NULL;
    g_autofree char *key = key_of(source->file->hash, line, column);
    const IndependentLoop *loop = g_hash_table_lookup(set->loops, key);
    return loop && loop->is_independent ? loop : NULL;
}
