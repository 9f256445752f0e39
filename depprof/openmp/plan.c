#include "depprof/openmp/plan.h"

#include <stdlib.h>
#include <string.h>

#include "base/compare.h"
#include "base/path.h"
#include "depprof/openmp/clauses.h"
#include "depprof/openmp/site.h"

/* Waking threads and waiting for them costs some thousands of instructions. */
#define LEAST_WORK_PER_ENTRY 20000
#define LEAST_SHARE 0.005
/* An inner loop of varying length makes iterations uneven if it has this much of their work. */
#define UNEVEN_PART 0.25

typedef struct {
    Proposal proposal;
    GPtrArray *parents; /* Node */
    bool is_uneven, is_examined, is_threaded;
    unsigned round; /* of the last walk that came by */
    double threaded_work;
} Node;

struct Plan {
    GHashTable *wanted;
    GHashTable *texts;
    GPtrArray *modules; /* SiteFinder, for each Fortran file */
    GArray *nodes;      /* one for each finding, in their order */
    unsigned round;
};

static void node_clear(void *data)
{
    Node *node = data;
    g_ptr_array_unref(node->parents);
    g_free(node->proposal.insertion.comment);
    g_free(node->proposal.insertion.clauses);
}

static const Loop *loop_of(const Node *node)
{
    return node->proposal.finding->loop;
}

static bool is_steady_in(Plan *plan, const Loop *inner, const Loop *outer)
{
    if (inner->hazards || inner->id.place.file != outer->id.place.file)
        return false;
    const SiteText *text = site_text_get(plan->texts, inner->id.place.file, loop_syntax(inner));
    return text->finder && site_is_steady_in(text->finder, &inner->id.place, &outer->id.place);
}

/* `varying` is the node's loop or lies inside it. `stamp` is its own, and ends every cycle. */
static void mark_uneven_ancestors(Plan *plan, const Node *node, const Loop *varying, unsigned stamp)
{
    for (guint i = 0; i < node->parents->len; i++) {
        Node *parent = node->parents->pdata[i];
        if (parent->round == stamp ||
            (double)varying->work < UNEVEN_PART * (double)loop_of(parent)->work)
            continue;
        parent->round = stamp;
        parent->is_uneven = parent->is_uneven || !is_steady_in(plan, varying, loop_of(parent));
        mark_uneven_ancestors(plan, parent, varying, stamp);
    }
}

/* Only loops record a language, so a file that has none is judged by its name. */
static GPtrArray *load_fortran(const Findings *findings, GHashTable *texts)
{
    g_autoptr(GHashTable) loops = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < findings->ranked->len; i++) {
        const Loop *loop = finding_at(findings, i)->loop;
        g_hash_table_insert(loops, (void *)loop->id.place.file, (void *)loop);
    }
    GPtrArray *finders = g_ptr_array_new();
    GHashTableIter each;
    g_hash_table_iter_init(&each, findings->current);
    for (void *path; g_hash_table_iter_next(&each, &path, NULL);) {
        const Loop *loop = g_hash_table_lookup(loops, path);
        Syntax syntax = loop ? loop_syntax(loop) : source_syntax(path);
        if (syntax != SYNTAX_C && site_text_get(texts, path, syntax)->finder)
            g_ptr_array_add(finders, site_text_get(texts, path, syntax)->finder);
    }
    return finders;
}

Plan *plan_new(const Findings *findings, GHashTable *wanted)
{
    Plan *plan = g_new(Plan, 1);
    *plan = (Plan){.wanted = wanted,
                   .texts = site_texts_new(),
                   .nodes = g_array_new(FALSE, TRUE, sizeof(Node))};
    plan->modules = load_fortran(findings, plan->texts);
    g_array_set_clear_func(plan->nodes, node_clear);
    g_array_set_size(plan->nodes, findings->ranked->len);
    g_autoptr(GHashTable) by_loop = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < plan->nodes->len; i++) {
        Node *node = &g_array_index(plan->nodes, Node, i);
        *node = (Node){{.finding = finding_at(findings, i)}, .parents = g_ptr_array_new()};
        g_hash_table_insert(by_loop, (void *)loop_of(node), node);
    }
    for (guint i = 0; i < plan->nodes->len; i++) {
        Node *node = &g_array_index(plan->nodes, Node, i);
        const GArray *ids = loop_of(node)->parents;
        for (guint j = 0; j < ids->len; j++) {
            const Loop *parent = loops_find(findings->loops, &g_array_index(ids, LoopId, j));
            if (parent)
                g_ptr_array_add(node->parents, g_hash_table_lookup(by_loop, parent));
        }
    }
    for (guint i = 0; i < plan->nodes->len; i++) {
        const Node *node = &g_array_index(plan->nodes, Node, i);
        if (loop_of(node)->min_trips != loop_of(node)->max_trips)
            mark_uneven_ancestors(plan, node, loop_of(node), ++plan->round);
    }
    return plan;
}

void plan_free(Plan *plan)
{
    if (!plan)
        return;
    g_array_unref(plan->nodes);
    g_ptr_array_unref(plan->modules);
    g_hash_table_unref(plan->texts);
    g_free(plan);
}

static const char *examine(Plan *plan, Node *node)
{
    Proposal *proposal = &node->proposal;
    const Loop *loop = loop_of(node);
    const SourcePlace *place = &loop->id.place;
    proposal->name = path_below(place->file, path_here());
    if (!proposal->name)
        return "its file is not below the current folder";
    /* A trial would write through the link, and outside its copy of the folder. */
    g_autofree char *real = realpath(place->file, NULL);
    if (real && strcmp(real, place->file) != 0)
        return "its file now lies behind a symbolic link";
    const SiteText *text = site_text_get(plan->texts, place->file, loop_syntax(loop));
    if (text->hash != loop->id.hash)
        return "its file is gone, unreadable or too large";
    Site site = site_find(text->finder, place->line, place->column);
    node->is_threaded = site.is_threaded;
    const char *obstacle = site.obstacle ?: proposal->finding->verdict->no_pragma
                               ?: clauses_obstacle(proposal->finding, text->finder, &site, plan->modules);
    if (obstacle)
        return obstacle;
    if (!plan->wanted && loop->work / MAX(loop->entries, 1) < LEAST_WORK_PER_ENTRY)
        return "it does too little each time to pay for threads";
    proposal->file = text->file;
    proposal->insertion = (Insertion){site.offset, clauses_remark(proposal->finding),
                                      clauses_for(proposal->finding, node->is_uneven)};
    return NULL;
}

static bool matters(const Plan *plan, const Finding *finding)
{
    return finding_is_parallel(finding) &&
           (plan->wanted ? g_hash_table_contains(plan->wanted, finding)
                         : finding->share >= LEAST_SHARE);
}

/* A loop that mostly runs outside the chosen ones needs a directive of its own. */
static void decide(Plan *plan, Node *node, GPtrArray *chosen)
{
    if (node->round == plan->round)
        return;
    node->round = plan->round;
    node->threaded_work = 0;
    double work = (double)loop_of(node)->work, enclosed = 0;
    for (guint i = 0; i < node->parents->len; i++) {
        Node *parent = node->parents->pdata[i];
        decide(plan, parent, chosen);
        enclosed += parent->threaded_work;
    }
    node->threaded_work = MIN(enclosed, work);
    if ((enclosed > 0 && 2 * enclosed >= work) || !matters(plan, node->proposal.finding))
        return;
    if (!node->is_examined)
        node->proposal.refusal = examine(plan, node);
    node->is_examined = true;
    g_ptr_array_add(chosen, &node->proposal);
    if (!node->proposal.refusal || node->is_threaded)
        node->threaded_work = work;
}

static int compare_addresses(const void *left, const void *right)
{
    const Proposal *a = *(Proposal *const *)left, *b = *(Proposal *const *)right;
    return COMPARE(a->finding, b->finding);
}

GPtrArray *plan_choose(Plan *plan)
{
    plan->round++;
    GPtrArray *chosen = g_ptr_array_new();
    for (guint i = 0; i < plan->nodes->len; i++)
        decide(plan, &g_array_index(plan->nodes, Node, i), chosen);
    g_ptr_array_sort(chosen, compare_addresses);
    return chosen;
}

static int compare_offsets(const void *left, const void *right)
{
    const Insertion *a = *(Insertion *const *)left, *b = *(Insertion *const *)right;
    return COMPARE(a->offset, b->offset);
}

static GPtrArray *insertions_in(const GPtrArray *proposals, const SourceFile *file)
{
    GPtrArray *insertions = g_ptr_array_new();
    for (guint i = 0; i < proposals->len; i++) {
        Proposal *proposal = proposals->pdata[i];
        if (!proposal->refusal && proposal->file == file)
            g_ptr_array_add(insertions, &proposal->insertion);
    }
    g_ptr_array_sort(insertions, compare_offsets);
    return insertions;
}

GString *proposals_apply(const GPtrArray *proposals, const Proposal *proposal)
{
    g_autoptr(GPtrArray) insertions = insertions_in(proposals, proposal->file);
    return patch_apply(proposal->file, insertions);
}

GString *proposals_patch(const GPtrArray *proposals)
{
    GString *patch = g_string_new(NULL);
    g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < proposals->len; i++) {
        const Proposal *proposal = proposals->pdata[i];
        if (proposal->refusal || !g_hash_table_add(done, (void *)proposal->file))
            continue;
        g_autoptr(GPtrArray) insertions = insertions_in(proposals, proposal->file);
        patch_append(patch, proposal->name, proposal->file, insertions);
    }
    return patch;
}
