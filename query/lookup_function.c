/* What --function means. */
#include "query/lookup.h"

#include <string.h>

#include "base/error.h"
#include "report/symbols/function_name.h"

typedef struct {
    const Query *query;
    const char *function;
    GHashTable *tried;     /* each name that was tried, and whether it matched */
    GHashTable *addresses; /* those in the function */
} FunctionSearch;

static void try_name(CodeAddress address, const char *name, void *context)
{
    FunctionSearch *search = context;
    if (search->query->module != ANY_MODULE && search->query->module != code_module(address))
        return;
    void *matches = NULL;
    if (!g_hash_table_lookup_extended(search->tried, name, NULL, &matches)) {
        matches = GINT_TO_POINTER(name_matches(name, search->function));
        g_hash_table_insert(search->tried, g_strdup(name), matches);
    }
    if (matches)
        g_hash_table_add(search->addresses, GSIZE_TO_POINTER(address));
}

/* Stripped functions go by the names that the views make up for them, which are not stored. */
static bool try_made_up_names(FunctionSearch *search, GError **error)
{
    SymbolizedProfile *symbols = search->query->symbols;
    for (guint i = 0; i < search->query->profile->transfers->len; i++) {
        CodeAddress address = symbolized_transfer(symbols, i)->from;
        g_autofree char *name = symbolized_function(symbols, address, 0);
        try_name(address, name, search);
    }
    return symbolized_profile_check(symbols, error);
}

static bool explain_no_edges(const FunctionSearch *search, GError **error)
{
    const char *function = search->function;
    const char *where =
        search->query->module == ANY_MODULE ? "the profile" : "that binary's profile";
    if (g_hash_table_size(search->addresses) > 0)
        return fail(error,
                    "'%s' ran, but %s holds no conditional or indirect branch of it, so it is on "
                    "no path; try its caller",
                    function, where);
    g_autofree void **names = g_hash_table_get_keys_as_array(search->tried, NULL);
    g_autofree char *near = name_suggest((const char *const *)names, function);
    if (near)
        return fail(error, "%s has no function '%s'; did you mean %s?", where, function, near);
    return fail(error,
                "%s has no function '%s': it was never sampled, or has no symbol; "
                "'pathprof branches' names those that ran",
                where, function);
}

uint8_t *query_function_edges(Query *query, const char *function, GError **error)
{
    g_autoptr(GHashTable) tried = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) addresses = g_hash_table_new(NULL, NULL);
    FunctionSearch search = {query, function, tried, addresses};
    if (!(strstr(function, "+0x")
              ? try_made_up_names(&search, error)
              : snapshot_each_function(query->snapshot, try_name, &search, error)))
        return NULL;

    g_autofree uint8_t *flags = g_new0(uint8_t, query->profile->transfers->len);
    bool found = false;
    for (guint i = 0; i < query->profile->transfers->len; i++) {
        const Transfer *transfer = symbolized_transfer(query->symbols, i);
        flags[i] = transfer_is_edge(transfer) &&
                   g_hash_table_contains(addresses, GSIZE_TO_POINTER(transfer->from));
        found |= flags[i];
    }
    return found || explain_no_edges(&search, error) ? g_steal_pointer(&flags) : NULL;
}
