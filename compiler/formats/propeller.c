/*
 * Each trace is laid out in a row. What enlargement added to it is cloned where that saves taken
 * branches. Blocks that never ran are not listed, so Clang moves them to a section of their own.
 */
#include "compiler/formats/propeller.h"

#include <string.h>

#include "base/error.h"
#include "base/sorted.h"

#define NONE UINT32_MAX
#define LEAST_REACH 0.5 /* of a clone, among the runs that leave the trace's end */

enum {
    LEAST_BRANCHES_SAVED = 2, /* the jump back from the clones costs one */
};

typedef struct {
    LlvmBlock block;
    uint32_t next;       /* in its trace */
    uint32_t redirected; /* the successor in whose place it now reaches a clone */
    uint32_t clones;
    uint32_t visit;
    bool follows, placed;
    GString *cloned_tail; /* the clones that are laid out after it, or NULL */
} Node;

typedef struct {
    uint32_t node;
    double count;
    bool in_trace;
} Step;

typedef struct {
    const ModuleProfile *profile;
    GArray *nodes;   /* Node, by address */
    GString **paths; /* the `p` lines of each function, or NULL */
    uint32_t visit;
} Layout;

static Node *node_at(const Layout *layout, uint32_t index)
{
    return &g_array_index(layout->nodes, Node, index);
}

/* Stops where the blocks are not certain: an empty one shares its address with the next. */
static void list_steps(const Layout *layout, const Superblock *superblock, GArray *steps)
{
    g_array_set_size(steps, 0);
    /* A mode gains only from branches that are folded, and Clang folds none. */
    for (guint i = 0; i < superblock->steps->len && superblock->trace_length > 0; i++) {
        const SuperblockStep *step = superblock_step(superblock, i);
        guint at = first_at_least(layout->nodes, offsetof(LlvmBlock, end), step->start + 1);
        if (at == layout->nodes->len || node_at(layout, at)->block.start >= step->end)
            return;
        for (; at < layout->nodes->len && node_at(layout, at)->block.start < step->end; at++) {
            const LlvmBlock *block = &node_at(layout, at)->block;
            const Step *last = steps->len ? &g_array_index(steps, Step, steps->len - 1) : NULL;
            if (last && block->start < step->start)
                continue;
            bool follows_empty = at > 0 && node_at(layout, at - 1)->block.start == block->start;
            if (last &&
                (follows_empty || node_at(layout, last->node)->block.function != block->function))
                return;
            g_array_append_vals(steps, &(Step){at, step->count, i < superblock->trace_length}, 1);
        }
    }
}

static bool leads_to(const Layout *layout, uint32_t from, uint32_t to)
{
    while (from != NONE && from != to)
        from = node_at(layout, from)->next;
    return from == to;
}

static void link_trace(Layout *layout, const GArray *steps)
{
    const Step *step = (const Step *)steps->data;
    for (guint i = 1; i < steps->len && step[i].in_trace; i++) {
        Node *from = node_at(layout, step[i - 1].node), *to = node_at(layout, step[i].node);
        if (from->next != NONE || to->follows || to->block.id == 0 ||
            leads_to(layout, step[i].node, step[i - 1].node))
            continue;
        from->next = step[i].node;
        to->follows = true;
    }
}

/* The last step that is worth a clone, or `fork`. Clang can clone a block only once in a path. */
static guint last_to_clone(Layout *layout, const GArray *steps, guint fork)
{
    const Step *step = (const Step *)steps->data;
    guint last = fork, saved = 0;
    layout->visit++;
    for (guint i = 0; i < steps->len; i++) {
        Node *node = node_at(layout, step[i].node);
        const Node *before = i > fork ? node_at(layout, step[i - 1].node) : NULL;
        if (before && (node->visit == layout->visit || node->block.id == 0 ||
                       before->redirected == step[i].node ||
                       ((before->block.flags | node->block.flags) & LLVM_BLOCK_ENDS_INDIRECTLY) ||
                       step[i].count < LEAST_REACH * step[fork].count))
            break;
        node->visit = layout->visit;
        if (before && before->next != step[i].node && ++saved > LEAST_BRANCHES_SAVED)
            last = i;
    }
    return last;
}

static void clone_tail(Layout *layout, const GArray *steps)
{
    const Step *step = (const Step *)steps->data;
    guint fork = 0;
    while (fork + 1 < steps->len && node_at(layout, step[fork].node)->next == step[fork + 1].node)
        fork++;
    Node *from = steps->len > 0 ? node_at(layout, step[fork].node) : NULL;
    guint last = from && from->next == NONE && !from->cloned_tail
                     ? last_to_clone(layout, steps, fork)
                     : fork;
    if (last == fork)
        return;
    GString **paths = &layout->paths[from->block.function];
    *paths = *paths ?: g_string_new(NULL);
    from->redirected = step[fork + 1].node;
    from->cloned_tail = g_string_new(NULL);
    g_string_append_printf(*paths, "p %u", from->block.id);
    for (guint i = fork + 1; i <= last; i++) {
        Node *node = node_at(layout, step[i].node);
        g_string_append_printf(*paths, " %u", node->block.id);
        g_string_append_printf(from->cloned_tail, " %u.%u", node->block.id, ++node->clones);
    }
    g_string_append_c(*paths, '\n');
}

static uint64_t count_of(const Layout *layout, const LlvmBlock *block)
{
    const BlockCount *counted =
        module_profile_block_in(layout->profile, block->start, MAX(block->end, block->start + 1));
    return counted ? counted->count : 0;
}

static void print_trace(Layout *layout, uint32_t first, GString *text)
{
    for (uint32_t at = first; at != NONE && !node_at(layout, at)->placed;
         at = node_at(layout, at)->next) {
        Node *node = node_at(layout, at);
        node->placed = true;
        g_string_append_printf(text, " %u%s", node->block.id,
                               node->cloned_tail ? node->cloned_tail->str : "");
    }
}

/* The traces keep the order in which Clang put their heads, which already suits the loops. */
static void print_function(Layout *layout, const GArray *members, GString *text)
{
    g_string_append_c(text, 'c');
    for (int entry_only = 1; entry_only >= 0; entry_only--) {
        for (guint i = 0; i < members->len; i++) {
            uint32_t index = g_array_index(members, uint32_t, i);
            const Node *node = node_at(layout, index);
            if (entry_only ? node->block.id == 0
                           : !node->follows && count_of(layout, &node->block) > 0)
                print_trace(layout, index, text);
        }
    }
    g_string_append_c(text, '\n');
}

/* The format ends a name at a space or a slash, and Clang refuses a name that comes twice. */
static bool can_name(const char *name, GHashTable *named)
{
    for (const char *at = name; *at; at++)
        if (!g_ascii_isgraph(*at) || *at == '/')
            return false;
    return name[0] && g_hash_table_add(named, (void *)name);
}

static GString *print_functions(Layout *layout, const GPtrArray *names)
{
    g_autoptr(GPtrArray) members = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (guint i = 0; i < names->len; i++)
        g_ptr_array_add(members, g_array_new(FALSE, FALSE, sizeof(uint32_t)));
    for (uint32_t i = 0; i < layout->nodes->len; i++)
        g_array_append_val(members->pdata[node_at(layout, i)->block.function], i);
    GString *text = g_string_new("v1\n");
    g_autoptr(GHashTable) named = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < names->len; i++) {
        if (!can_name(names->pdata[i], named))
            continue;
        g_string_append_printf(text, "f %s\n%s", (const char *)names->pdata[i],
                               layout->paths[i] ? layout->paths[i]->str : "");
        print_function(layout, members->pdata[i], text);
    }
    return text;
}

static int by_start_and_end(const void *left, const void *right)
{
    const LlvmBlock *a = left, *b = right;
    return COMPARE(a->start, b->start) ?: COMPARE(a->end, b->end);
}

static void node_clear(void *data)
{
    Node *node = data;
    if (node->cloned_tail)
        g_string_free(node->cloned_tail, TRUE);
}

GBytes *propeller_write(const ModuleProfile *profile, const LlvmBlocks *map, GError **error)
{
    if (map->blocks->len == 0) {
        fail(error,
             "%s does not list the blocks of the code that ran; build it with Clang 19 or later "
             "and -fbasic-block-address-map, and record that build",
             profile->module->path);
        return NULL;
    }
    g_autoptr(GArray) nodes = g_array_new(FALSE, FALSE, sizeof(Node));
    g_array_set_clear_func(nodes, node_clear);
    for (guint i = 0; i < map->blocks->len; i++) {
        Node node = {g_array_index(map->blocks, LlvmBlock, i), .next = NONE, .redirected = NONE};
        g_array_append_val(nodes, node);
    }
    g_array_sort(nodes, by_start_and_end);
    g_autofree GString **paths = g_new0(GString *, map->names->len + 1);
    Layout layout = {profile, nodes, paths, 0};
    g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(Step));
    for (int cloning = 0; cloning <= 1; cloning++) {
        for (guint i = 0; i < profile->superblocks->len; i++) {
            list_steps(&layout, &g_array_index(profile->superblocks, Superblock, i), steps);
            (cloning ? clone_tail : link_trace)(&layout, steps);
        }
    }
    GString *text = print_functions(&layout, map->names);
    for (guint i = 0; i < map->names->len; i++)
        if (paths[i])
            g_string_free(paths[i], TRUE);
    return g_string_free_to_bytes(text);
}
