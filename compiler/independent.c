#include "compiler/independent.h"

#include <json.h>
#include <string.h>

#include "base/json/read.h"
#include "base/loop.h"
#include "depprof/openmp/site.h"

struct IndependentSet {
    GHashTable *loops; /* by key */
    GHashTable *files; /* SiteText, by name */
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
 * In a marked loop GCC also sinks a store past later accesses of the same iteration. So these must
 * not meet, which is known only of a loop that has no other inside it.
 */
static bool is_safe_to_mark(json_object *loop, GHashTable *outer_loops)
{
    g_autofree char *place = place_of(loop);
    return strcmp(json_get_text(loop, "reuses_own_writes"), "false") == 0 &&
           !g_hash_table_contains(outer_loops, place);
}

/* Appends what follows its key. Returns whether it is independent. */
static bool describe(json_object *loop, bool is_safe, GString *text)
{
    json_object *clauses = json_object_object_get(loop, "clauses");
    json_object *variables = json_object_object_get(loop, "variables");
    const char *verdict = json_get_text(loop, "verdict");
    bool is_hot = json_get_number(loop, "share") >= HOT_LOOP_SHARE;
    g_string_append(text, is_hot ? " hot," : " cold,");
    g_string_append(text, is_safe ? "safe" : "risky");
    for (size_t i = 0;
         i < json_list_length(clauses) && json_list_length(clauses) == json_list_length(variables);
         i++) {
        json_object *variable = json_object_array_get_idx(variables, i);
        if (strchr(json_object_get_string(json_object_array_get_idx(clauses, i)) ?: "[", '[') ||
            json_get_flag(variable, "by_hand") || !is_word(json_get_text(variable, "name")))
            return false;
        g_string_append_printf(text, " %s", json_get_text(variable, "name"));
    }
    return strcmp(verdict, "parallel") == 0 ||
           (strcmp(verdict, "parallel-with-clauses") == 0 && json_list_length(clauses) > 0 &&
            json_list_length(clauses) == json_list_length(variables));
}

/* Early profiles do not name the language. */
static bool is_in_c(json_object *loop)
{
    if (!json_object_object_get(loop, "language"))
        return source_syntax(json_get_text(loop, "file")) == SYNTAX_C;
    return strcmp(json_get_text(loop, "language"), syntax_names[SYNTAX_C]) == 0;
}

/* Copies of one file at several paths share their keys, so a loop must be independent in all. */
char *independent_list(json_object *loops)
{
    g_autoptr(GHashTable) outer_loops = list_outer_loops(loops);
    g_autoptr(GHashTable) lines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (size_t i = 0; i < json_list_length(loops); i++) {
        json_object *loop = json_object_array_get_idx(loops, i);
        char *key = key_of(json_get_text(loop, "source_hash"), json_get_count(loop, "line"),
                           is_in_c(loop) ? json_get_count(loop, "column") : 0);
        const char *earlier = NULL;
        bool is_known = g_hash_table_lookup_extended(lines, key, NULL, (void **)&earlier);
        const char *names = earlier ? strchrnul(earlier + 1, ' ') : "";
        bool is_safe =
            is_safe_to_mark(loop, outer_loops) && !(earlier && strstr(earlier, ",risky"));
        GString *rest = g_string_new(NULL);
        bool is_independent = describe(loop, is_safe, rest) &&
                              is_word(json_get_text(loop, "source_hash")) && (earlier || !is_known);
        g_hash_table_insert(lines, key,
                            g_string_free(g_string_append(rest, names), !is_independent));
    }
    GString *text = g_string_new(NULL);
    GHashTableIter each;
    g_hash_table_iter_init(&each, lines);
    for (void *key, *rest; g_hash_table_iter_next(&each, &key, &rest);)
        if (rest)
            g_string_append_printf(text, "%s%s\n", (char *)key, (char *)rest);
    return g_string_free(text, FALSE);
}

static void independent_loop_free(void *loop)
{
    g_strfreev(((IndependentLoop *)loop)->variables);
    g_free(loop);
}

IndependentSet *independent_set_load(const char *path)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        return NULL;
    IndependentSet *set = g_new(IndependentSet, 1);
    *set = (IndependentSet){
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, independent_loop_free),
        site_texts_new(),
    };
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) words = g_strsplit(*line, " ", -1);
        if (g_strv_length(words) < 2)
            continue;
        IndependentLoop loop = {g_str_has_prefix(words[1], "hot"),
                                g_str_has_suffix(words[1], "safe"), g_strdupv(words + 2)};
        g_hash_table_insert(set->loops, g_strdup(words[0]), g_memdup2(&loop, sizeof loop));
    }
    return set;
}

const IndependentLoop *independent_set_find(IndependentSet *set, const char *file, Syntax syntax,
                                            uint32_t line, uint32_t column)
{
    const SiteText *text = site_text_get(set->files, file, syntax);
    if (!text->file || !site_find_keyword(text->finder, &line, &column))
        return NULL;
    g_autofree char *key = key_of(text->hash, line, column);
    return g_hash_table_lookup(set->loops, key);
}
