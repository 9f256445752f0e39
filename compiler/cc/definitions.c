#include "compiler/cc/definitions.h"

#include <string.h>
#include <xxhash.h>

#include "base/source_file.h"
#include "binary/elf/names.h"
#include "depprof/openmp/c_text.h"

struct Definitions {
    GHashTable *all, *local; /* sets of identifiers */
    uint64_t text_hash;
};

static bool is_in_unnamed_namespace(const CText *c, uint32_t token)
{
    for (uint32_t open = c_token(c, token)->parent; open != NO_TOKEN;
         open = c_token(c, open)->parent)
        if (c_is(c, open - 1, "namespace"))
            return true;
    return false;
}

/* What follows a call is an operator, a bracket or the end of a statement. */
static bool begins_definition(const CText *c, uint32_t name)
{
    uint32_t next = c_skip(c, name + 1);
    return c_token(c, next)->is_word || c_is_any(c, next, "{ : ->");
}

static void scan(const CText *c, Definitions *definitions)
{
    bool is_static = false;
    for (uint32_t i = 0; i < c->tokens->len; i++) {
        if (!c_token(c, i)->is_word) {
            is_static &= !strchr(";{}=", c->text[c_token(c, i)->offset]);
            continue;
        }
        is_static |= c_is(c, i, "static");
        if (!c_is(c, i + 1, "("))
            continue;
        bool defines = begins_definition(c, i);
        if (defines)
            g_hash_table_add(definitions->all, c_spelling(c, i));
        if (is_static || (defines && (c_is(c, i, "main") || is_in_unnamed_namespace(c, i))))
            g_hash_table_add(definitions->local, c_spelling(c, i));
    }
}

Definitions *definitions_read(const char *path)
{
    if (source_syntax(path) != SYNTAX_C || g_str_has_suffix(path, ".pcm"))
        return NULL;
    g_autoptr(SourceFile) file = source_file_load(path, MAX_SOURCE_BYTES);
    if (!file)
        return NULL;
    Definitions *definitions = g_new(Definitions, 1);
    *definitions = (Definitions){g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                                 g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                                 XXH3_64bits(file->text, file->size)};
    g_autoptr(CText) c = c_text_new(file->text, file->size);
    scan(c, definitions);
    return definitions;
}

void definitions_free(Definitions *definitions)
{
    if (!definitions)
        return;
    g_hash_table_unref(definitions->all);
    g_hash_table_unref(definitions->local);
    g_free(definitions);
}

bool definitions_have(const Definitions *definitions, const char *identifier)
{
    return definitions && g_hash_table_contains(definitions->all, identifier);
}

bool definitions_have_local(const Definitions *definitions, const char *identifier)
{
    return definitions && g_hash_table_contains(definitions->local, identifier);
}

bool definitions_have_same_text(const Definitions *first, const Definitions *second)
{
    return first && second && first->text_hash == second->text_hash;
}

GPtrArray *definitions_list(const Definitions *definitions)
{
    GPtrArray *identifiers = g_ptr_array_new();
    if (!definitions)
        return identifiers;
    g_autoptr(GList) all = g_list_sort(g_list_concat(g_hash_table_get_keys(definitions->all),
                                                     g_hash_table_get_keys(definitions->local)),
                                       (GCompareFunc)strcmp);
    for (const GList *each = all; each; each = each->next)
        if (!each->next || strcmp(each->data, each->next->data) != 0)
            g_ptr_array_add(identifiers, each->data);
    return identifiers;
}

char *identifier_of(const char *name)
{
    g_autofree char *plain = g_strndup(name, strcspn(name, "."));
    g_autofree char *qualified = name_of_function(plain);
    GString *word = g_string_new(NULL);
    int depth = 0;
    for (const char *at = strstr(qualified, "operator") && name_is_mangled(name) ? "" : qualified;
         *at; at++) {
        if (strchr("<([{", *at))
            depth++;
        else if (strchr(">)]}", *at))
            depth--;
        else if (depth == 0 && strchr(":~ ", *at))
            g_string_truncate(word, 0);
        else if (depth == 0)
            g_string_append_c(word, *at);
    }
    return g_string_free(word, FALSE);
}
