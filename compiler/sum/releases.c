/*
 * Each function that two modules share, by its name and the base name of its unit, votes for the
 * two folders that are left when the common ending of its paths is cut off. The winner is taken for
 * a move only if the modules are evidently builds of one source: two libraries may well both have a
 * util.c with a static `grow`. To miss a move does little harm, as the functions are then namesakes
 * and each source takes the nearer one.
 *
 * A move also holds for the other modules of that release, which may share no function with any.
 */
#include "compiler/sum/releases.h"

#include <string.h>

#include "base/compare.h"

enum {
    /* Of modules whose names differ. */
    LEAST_SHARED_FUNCTIONS = 8,
    /* A name that more modules have, such as `main`, says nothing about the rest. */
    MAX_VOTES_OF_FUNCTION = 16,
};

#define SEVERAL_LINES GSIZE_TO_POINTER(SIZE_MAX)

static bool lies_below(const char *path, const char *folder)
{
    return *folder ? g_str_has_prefix(path, folder) : *path && *path != '/';
}

const char *tree_move_path(TreeMove move, const char *path)
{
    if (!move.from || !lies_below(path, move.from))
        return path;
    g_autofree char *moved = g_strconcat(move.to, path + strlen(move.from), NULL);
    return g_intern_string(moved);
}

/* The folders end in a slash, or are empty. */
static TreeMove move_between(const char *from, const char *to)
{
    size_t i = strlen(from), j = strlen(to), ending = 0;
    for (size_t same = 0;; same++, i--, j--) {
        if ((i == 0 || from[i - 1] == '/') && (j == 0 || to[j - 1] == '/'))
            ending = same;
        if (i == 0 || j == 0 || from[i - 1] != to[j - 1])
            break;
    }
    g_autofree char *old = g_strndup(from, strlen(from) - ending);
    g_autofree char *new = g_strndup(to, strlen(to) - ending);
    return (TreeMove){g_intern_string(old), g_intern_string(new)};
}

char *name_without_version(const char *path)
{
    GString *name = g_string_new(NULL);
    for (const char *at = basename(path); *at; at++)
        if (!strchr(G_CSET_DIGITS ".-_", *at))
            g_string_append_c(name, *at);
    return g_string_free(name, FALSE);
}

static bool have_same_name(const ModuleProfile *first, const ModuleProfile *second)
{
    g_autofree char *a = name_without_version(first->module->path);
    g_autofree char *b = name_without_version(second->module->path);
    return strcmp(a, b) == 0;
}

typedef struct {
    guint module;
    const char *unit;
} Holder;

typedef struct {
    guint module; /* the earlier one */
    TreeMove move;
    guint votes;
} Ballot;

static char *key_of(const ProfiledFunction *function)
{
    return g_strconcat(function->body->name, "\n", basename(function->unit), NULL);
}

static void vote(GHashTable *ballots, const Holder *holder, const char *unit)
{
    TreeMove move = move_between(unit, holder->unit);
    g_autofree char *key = g_strdup_printf("%u\n%s\n%s", holder->module, move.from, move.to);
    Ballot *ballot = g_hash_table_lookup(ballots, key);
    if (!ballot) {
        ballot = g_memdup2(&(Ballot){holder->module, move, 0}, sizeof *ballot);
        g_hash_table_insert(ballots, g_steal_pointer(&key), ballot);
    }
    ballot->votes++;
}

static bool shows_a_release(const Ballot *ballot, const ModuleProfile *own,
                            const ModuleProfile *earlier)
{
    guint fewer = MIN(own->functions->len, earlier->functions->len);
    guint more = MAX(own->functions->len, earlier->functions->len);
    return have_same_name(own, earlier)
               ? 3 * ballot->votes > fewer
               : 2 * ballot->votes > more && ballot->votes >= LEAST_SHARED_FUNCTIONS;
}

static TreeMove find_move(const GPtrArray *modules, guint index, GHashTable *holders)
{
    const ModuleProfile *own = modules->pdata[index];
    g_autoptr(GHashTable) ballots = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    FOR_EACH_PROFILED_FUNCTION (function, own) {
        g_autofree char *key = key_of(function);
        const GArray *others = g_hash_table_lookup(holders, key);
        for (guint i = 0; others && i < others->len; i++)
            vote(ballots, &g_array_index(others, Holder, i), function->unit);
    }
    Ballot best = {0};
    GHashTableIter each;
    g_hash_table_iter_init(&each, ballots);
    for (const Ballot *ballot; g_hash_table_iter_next(&each, NULL, (void **)&ballot);)
        if (ballot->votes > best.votes &&
            shows_a_release(ballot, own, modules->pdata[ballot->module]))
            best = *ballot;
    return best.move.from == best.move.to ? (TreeMove){0} : best.move;
}

static void add_holders(GHashTable *holders, const ModuleProfile *profile, guint index)
{
    FOR_EACH_PROFILED_FUNCTION (function, profile) {
        g_autofree char *key = key_of(function);
        GArray *others = g_hash_table_lookup(holders, key);
        if (!others) {
            others = g_array_new(FALSE, FALSE, sizeof(Holder));
            g_hash_table_insert(holders, g_steal_pointer(&key), others);
        }
        if (others->len < MAX_VOTES_OF_FUNCTION)
            g_array_append_vals(others, &(Holder){index, function->unit}, 1);
    }
}

/* `joined` leads from each tree to another of the same source, and so at last to one for all. */
static const char *final_tree(GHashTable *joined, const char *tree)
{
    for (const char *next; (next = g_hash_table_lookup(joined, tree));)
        tree = next;
    return tree;
}

static int longest_first(const void *left, const void *right)
{
    const char *a = *(const char *const *)left, *b = *(const char *const *)right;
    return COMPARE(strlen(b), strlen(a)) ?: strcmp(a, b);
}

/* The first of the trees that holds one of its units, or NULL. */
static const char *tree_of(const ModuleProfile *profile, const GPtrArray *trees)
{
    for (guint i = 0; i < trees->len; i++)
        FOR_EACH_PROFILED_FUNCTION (function, profile)
            if (lies_below(function->unit, trees->pdata[i]))
                return trees->pdata[i];
    return NULL;
}

static void add_tree(GPtrArray *trees, const char *tree)
{
    if (!g_ptr_array_find(trees, tree, NULL))
        g_ptr_array_add(trees, (void *)tree);
}

TreeMove *releases_find_moves(const GPtrArray *modules)
{
    g_autoptr(GHashTable) holders =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
    g_autoptr(GHashTable) joined = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) trees = g_ptr_array_new();
    TreeMove *moves = g_new0(TreeMove, modules->len + 1);
    for (guint i = 0; i < modules->len; i++) {
        moves[i] = find_move(modules, i, holders);
        add_holders(holders, modules->pdata[i], i);
        if (!moves[i].from)
            continue;
        add_tree(trees, moves[i].from);
        add_tree(trees, moves[i].to);
        const char *from = final_tree(joined, moves[i].from), *to = final_tree(joined, moves[i].to);
        if (from != to)
            g_hash_table_insert(joined, (void *)from, (void *)to);
    }
    g_ptr_array_sort(trees, longest_first);
    for (guint i = 0; i < modules->len; i++) {
        const char *tree = moves[i].from ?: tree_of(modules->pdata[i], trees);
        moves[i] = (TreeMove){tree, final_tree(joined, tree)};
    }
    return moves;
}

/* Its strings are interned. */
typedef struct {
    const char *name, *file;
} Definition;

static guint definition_hash(const void *key)
{
    const Definition *definition = key;
    return 31 * g_direct_hash(definition->name) + g_direct_hash(definition->file);
}

static gboolean definition_equal(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(Definition)) == 0;
}

/* From each Definition to its first line, or to SEVERAL_LINES if it has overloads. */
static GHashTable *line_table_new(void)
{
    return g_hash_table_new_full(definition_hash, definition_equal, g_free, NULL);
}

static void move_and_list(FunctionInstance *instance, TreeMove move, GHashTable *lines)
{
    instance->file = tree_move_path(move, instance->file);
    Definition key = {instance->name, instance->file};
    void *own = GSIZE_TO_POINTER(instance->decl_line), *known = g_hash_table_lookup(lines, &key);
    /* GCC gives all lambdas one name. */
    if (own && known != own && !g_str_has_prefix(instance->name, "operator()"))
        g_hash_table_insert(lines, g_memdup2(&key, sizeof key), known ? SEVERAL_LINES : own);
    for (guint i = 0; i < instance->inlined->len; i++)
        move_and_list(instance->inlined->pdata[i], move, lines);
}

/* Fails if it would lie outside the file. 0 stands for no line, and stays. */
static bool shift_line(uint32_t *line, int64_t shift)
{
    int64_t shifted = *line + shift;
    if (*line == 0)
        return true;
    *line = (uint32_t)shifted;
    return shifted > 0 && shifted <= UINT32_MAX;
}

static void rebase(FunctionInstance *instance, GHashTable *own, GHashTable *first)
{
    Definition key = {instance->name, instance->file};
    void *from = g_hash_table_lookup(own, &key), *to = g_hash_table_lookup(first, &key);
    bool moves = instance->decl_line && from && to && from != SEVERAL_LINES && to != SEVERAL_LINES;
    int64_t shift = moves ? (int64_t)GPOINTER_TO_SIZE(to) - instance->decl_line : 0;
    shift_line(&instance->decl_line, shift);
    for (guint i = instance->lines->len; shift && i-- > 0;)
        if (!shift_line(&g_array_index(instance->lines, LineCount, i).location.line, shift))
            g_array_remove_index(instance->lines, i);
    for (guint i = instance->inlined->len; i-- > 0;) {
        FunctionInstance *callee = instance->inlined->pdata[i];
        if (shift_line(&callee->call.line, shift))
            rebase(callee, own, first);
        else
            g_ptr_array_remove_index(instance->inlined, i);
    }
}

void releases_align(GPtrArray *modules, const TreeMove *moves)
{
    g_autoptr(GHashTable) first = line_table_new();
    for (guint i = 0; i < modules->len; i++) {
        ModuleProfile *profile = modules->pdata[i];
        g_autoptr(GHashTable) own = line_table_new();
        FOR_EACH_PROFILED_FUNCTION (function, profile) {
            function->unit = tree_move_path(moves[i], function->unit);
            move_and_list(function->body, moves[i], own);
        }
        if (profile->probes) {
            FOR_EACH_PROFILED_FUNCTION (function, profile->probes) {
                function->unit = tree_move_path(moves[i], function->unit);
                move_and_list(function->body, moves[i], own);
            }
        }
        FOR_EACH_PROFILED_FUNCTION (function, profile)
            rebase(function->body, own, first);
        GHashTableIter each;
        g_hash_table_iter_init(&each, own);
        for (void *key, *line; g_hash_table_iter_next(&each, &key, &line);)
            if (!g_hash_table_contains(first, key))
                g_hash_table_insert(first, g_memdup2(key, sizeof(Definition)), line);
    }
}
