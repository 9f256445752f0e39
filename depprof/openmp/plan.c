#include "depprof/openmp/plan.h"

#include <stdlib.h>
#include <string.h>

#include "base/compare.h"
#include "base/path.h"
#include "depprof/openmp/clauses.h"

/* Waking threads and waiting for them costs some thousands of instructions. */
#define LEAST_WORK_PER_ENTRY 20000
#define LEAST_SHARE 0.005
/* An inner loop of varying length makes iterations uneven if it has this much of their work. */
#define UNEVEN_PART 0.25

typedef struct {
    Proposal proposal;
    GPtrArray *parents; /* LoopNode */
    bool is_uneven, is_examined, is_threaded, is_chosen;
    unsigned walk;        /* the number of the last walk that visited it */
    double threaded_work; /* the part of its work that runs in or as a threaded loop */
} LoopNode;

struct DirectivePlan {
    GHashTable *wanted;
    GHashTable *sources;
    GPtrArray *modules; /* FortranText, for each Fortran file */
    GArray *nodes;      /* one for each finding, in their order */
    unsigned walk;
};

static void node_clear(void *data)
{
    LoopNode *node = data;
    g_ptr_array_unref(node->parents);
    g_free(node->proposal.insertion.comment);
    g_free(node->proposal.insertion.clauses);
}

static const Loop *loop_of(const LoopNode *node)
{
    return node->proposal.finding->loop;
}

static bool has_fixed_trips(DirectivePlan *plan, const Loop *inner, const Loop *outer)
{
    if (inner->hazards || inner->id.place.file != outer->id.place.file)
        return false;
    const ParsedSource *source =
        parsed_source_get(plan->sources, inner->id.place.file, loop_syntax(inner));
    return source && source->c &&
           c_has_fixed_trips(source->c, source->file, &inner->id.place, &outer->id.place);
}

/* `varying` is a loop whose trip count varies: the node's, or one inside it. */
static void find_uneven_ancestors(DirectivePlan *plan, const LoopNode *node, const Loop *varying)
{
    for (guint i = 0; i < node->parents->len; i++) {
        LoopNode *parent = node->parents->pdata[i];
        if (parent->walk == plan->walk ||
            (double)varying->work < UNEVEN_PART * (double)loop_of(parent)->work)
            continue;
        parent->walk = plan->walk;
        parent->is_uneven = parent->is_uneven || !has_fixed_trips(plan, varying, loop_of(parent));
        find_uneven_ancestors(plan, parent, varying);
    }
}

/* Only loops record a language, so a file that has none is judged by its name. */
static GPtrArray *parse_fortran_files(const Findings *findings, GHashTable *sources)
{
    g_autoptr(GHashTable) loops = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < findings->ranked->len; i++) {
        const Loop *loop = finding_at(findings, i)->loop;
        g_hash_table_insert(loops, (void *)loop->id.place.file, (void *)loop);
    }
    GPtrArray *modules = g_ptr_array_new();
    GHashTableIter each;
    g_hash_table_iter_init(&each, findings->current);
    for (void *path; g_hash_table_iter_next(&each, &path, NULL);) {
        const Loop *loop = g_hash_table_lookup(loops, path);
        Syntax syntax = loop ? loop_syntax(loop) : source_syntax(path);
        const ParsedSource *source =
            syntax != SYNTAX_C ? parsed_source_get(sources, path, syntax) : NULL;
        if (source)
            g_ptr_array_add(modules, source->fortran);
    }
    return modules;
}

DirectivePlan *directive_plan_new(const Findings *findings, GHashTable *wanted)
{
    DirectivePlan *plan = g_new(DirectivePlan, 1);
    *plan = (DirectivePlan){.wanted = wanted,
                            .sources = parsed_source_cache_new(),
                            .nodes = g_array_new(FALSE, TRUE, sizeof(LoopNode))};
    plan->modules = parse_fortran_files(findings, plan->sources);
    g_array_set_clear_func(plan->nodes, node_clear);
    g_array_set_size(plan->nodes, findings->ranked->len);
    g_autoptr(GHashTable) by_loop = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < plan->nodes->len; i++) {
        LoopNode *node = &g_array_index(plan->nodes, LoopNode, i);
        *node = (LoopNode){{.finding = finding_at(findings, i)}, .parents = g_ptr_array_new()};
        g_hash_table_insert(by_loop, (void *)loop_of(node), node);
    }
    for (guint i = 0; i < plan->nodes->len; i++) {
        LoopNode *node = &g_array_index(plan->nodes, LoopNode, i);
        const GArray *ids = loop_of(node)->parents;
        for (guint j = 0; j < ids->len; j++) {
            const Loop *parent = loops_find(findings->loops, &g_array_index(ids, LoopId, j));
            if (parent)
                g_ptr_array_add(node->parents, g_hash_table_lookup(by_loop, parent));
        }
    }
    for (guint i = 0; i < plan->nodes->len; i++) {
        const LoopNode *node = &g_array_index(plan->nodes, LoopNode, i);
        plan->walk++;
        if (loop_of(node)->min_trips != loop_of(node)->max_trips)
            find_uneven_ancestors(plan, node, loop_of(node));
    }
    return plan;
}

void directive_plan_free(DirectivePlan *plan)
{
    if (!plan)
        return;
    g_array_unref(plan->nodes);
    g_ptr_array_unref(plan->modules);
    g_hash_table_unref(plan->sources);
    g_free(plan);
}

/* Fills in the proposal. Returns why the loop can have no directive, or NULL. */
static const char *examine(DirectivePlan *plan, LoopNode *node)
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
    const ParsedSource *source = parsed_source_get(plan->sources, place->file, loop_syntax(loop));
    if (!source || source->file->hash != loop->id.hash)
        return "its file is gone, unreadable or too large";
    DirectiveSite site = parsed_source_find_site(source, place->line, place->column);
    node->is_threaded = site.is_threaded;
    const char *obstacle = site.obstacle ?: proposal->finding->verdict->no_pragma
                               ?: clauses_obstacle(proposal->finding, source, &site, plan->modules);
    if (obstacle)
        return obstacle;
    if (!plan->wanted && loop->work / MAX(loop->entries, 1) < LEAST_WORK_PER_ENTRY)
        return "it does too little each time to pay for threads";
    proposal->file = source->file;
    proposal->insertion = (Insertion){site.offset, clauses_remark(proposal->finding),
                                      clauses_text(proposal->finding, node->is_uneven)};
    return NULL;
}

static bool matters(const DirectivePlan *plan, const Finding *finding)
{
    return finding_is_parallel(finding) &&
           (plan->wanted ? g_hash_table_contains(plan->wanted, finding)
                         : finding->share >= LEAST_SHARE);
}

static void decide(DirectivePlan *plan, LoopNode *node)
{
    if (node->walk == plan->walk)
        return;
    node->walk = plan->walk;
    node->threaded_work = 0;
    double work = (double)loop_of(node)->work, enclosed = 0;
    for (guint i = 0; i < node->parents->len; i++) {
        LoopNode *parent = node->parents->pdata[i];
        decide(plan, parent);
        enclosed += parent->threaded_work;
    }
    node->threaded_work = MIN(enclosed, work);
    node->is_chosen =
        (enclosed == 0 || 2 * enclosed < work) && matters(plan, node->proposal.finding);
    if (!node->is_chosen)
        return;
    if (!node->is_examined)
        node->proposal.refusal = examine(plan, node);
    node->is_examined = true;
    if (!node->proposal.refusal || node->is_threaded)
        node->threaded_work = work;
}

GPtrArray *directive_plan_choose(DirectivePlan *plan)
{
    plan->walk++;
    GPtrArray *chosen = g_ptr_array_new();
    for (guint i = 0; i < plan->nodes->len; i++) {
        LoopNode *node = &g_array_index(plan->nodes, LoopNode, i);
        decide(plan, node);
        if (node->is_chosen)
            g_ptr_array_add(chosen, &node->proposal);
    }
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
