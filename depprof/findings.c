/*
 * A loop's evidence goes when its own file changes. When another file of the program changes, a
 * loop that calls nothing is unaffected. One that calls, or is in a template, keeps its
 * dependences, unless they lie in that file, but is not called parallel until it has run again.
 */
#include "depprof/findings.h"

#include <string.h>

#include "base/compare.h"

static void finding_clear(void *finding)
{
    verdict_free(((Finding *)finding)->verdict);
}

static GHashTable *table_by_text(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

Findings *findings_new(void)
{
    Findings *findings = g_new(Findings, 1);
    *findings = (Findings){
        .ranked = g_array_new(FALSE, FALSE, sizeof(Finding)),
        .changed = g_ptr_array_new(),
        .loops = loops_new(),
        .present = table_by_text(),
        .current = g_hash_table_new(NULL, NULL),
        .outdated_by = table_by_text(),
    };
    g_array_set_clear_func(findings->ranked, finding_clear);
    return findings;
}

void findings_free(Findings *findings)
{
    if (!findings)
        return;
    g_array_unref(findings->ranked);
    g_ptr_array_unref(findings->changed);
    g_ptr_array_unref(findings->loops);
    g_hash_table_unref(findings->present);
    g_hash_table_unref(findings->current);
    g_hash_table_unref(findings->outdated_by);
    g_free(findings);
}

void findings_place(Findings *findings, const SourceVersion *version, const char *path)
{
    g_hash_table_insert(findings->present, g_strconcat(version->hash, " ", version->path, NULL),
                        (void *)path);
    g_hash_table_insert(findings->current, (void *)path, (void *)version->hash);
}

static const char *present_path(const Findings *findings, const char *path, const char *hash)
{
    g_autofree char *key = g_strconcat(hash, " ", path, NULL);
    return g_hash_table_lookup(findings->present, key);
}

static char *key_of(const Loop *loop)
{
    const SourcePlace *place = &loop->id.place;
    return g_strdup_printf("%u %u %s", place->line, place->column, place->file);
}

/* `moves` maps a run's files to their present paths, or to NULL. Returns false for those. */
static bool move_place(SourcePlace *place, GHashTable *moves)
{
    void *path = NULL;
    if (!g_hash_table_lookup_extended(moves, place->file, NULL, &path))
        return true;
    place->file = path ?: place->file;
    return path != NULL;
}

/* Returns whether all the code that its dependences name is still there. */
static bool move_evidence(const Findings *findings, Loop *loop, GHashTable *moves)
{
    for (guint i = loop->parents->len; i-- > 0;) {
        LoopId *parent = &g_array_index(loop->parents, LoopId, i);
        parent->place.file = present_path(findings, parent->place.file, parent->hash);
        if (!parent->place.file)
            g_array_remove_index_fast(loop->parents, i);
    }
    bool is_whole = true;
    for (guint i = 0; i < loop->dependences->len; i++) {
        Dependence *dependence = &g_array_index(loop->dependences, Dependence, i);
        is_whole &= move_place(&dependence->source, moves);
        is_whole &= move_place(&dependence->sink, moves);
    }
    return is_whole;
}

static void note_changed(Findings *findings, const char *path)
{
    GPtrArray *changed = findings->changed;
    bool is_last = changed->len > 0 && changed->pdata[changed->len - 1] == path;
    if (!is_last && !g_hash_table_contains(findings->current, path) &&
        !g_ptr_array_find(changed, path, NULL))
        g_ptr_array_add(changed, (void *)path);
}

/* Another file has changed, and may make other instances. Returns whether the loop can have any. */
static bool forget_instances(Loop *loop)
{
    guint before = loop->variables->len;
    for (guint i = before; i-- > 0;)
        if (g_array_index(loop->variables, LoopVariable, i).uses & USE_INSTANCE)
            g_array_remove_index(loop->variables, i);
    return before - loop->variables->len > 1 || strchr(loop->function, '<');
}

/* Returns whether the loop's evidence counts. `outdated` is a changed file of its run, or NULL. */
static bool admit(Findings *findings, Loop *loop, GHashTable *moves, const char *outdated)
{
    const char *path = present_path(findings, loop->id.place.file, loop->id.hash);
    if (!path) {
        note_changed(findings, loop->id.place.file);
        return false;
    }
    loop->id.place.file = path;
    bool is_whole = move_evidence(findings, loop, moves);
    if (!outdated || !(forget_instances(loop) || loop->calls)) {
        g_hash_table_insert(findings->outdated_by, key_of(loop), NULL);
        return true;
    }
    g_autofree char *key = key_of(loop);
    if (!g_hash_table_contains(findings->outdated_by, key) ||
        g_hash_table_lookup(findings->outdated_by, key))
        g_hash_table_insert(findings->outdated_by, g_steal_pointer(&key), (void *)outdated);
    if (!is_whole) {
        g_array_set_size(loop->dependences, 0);
        g_array_set_size(loop->variables, 0);
        loop->unwatched = 0;
    }
    return true;
}

void findings_add(Findings *findings, RunEvidence *evidence)
{
    g_autoptr(GHashTable) moves = g_hash_table_new(NULL, NULL);
    const char *outdated = NULL;
    for (guint i = 0; i < evidence->sources->len; i++) {
        const SourceVersion *source = &g_array_index(evidence->sources, SourceVersion, i);
        const char *path = present_path(findings, source->path, source->hash);
        g_hash_table_insert(moves, (void *)source->path, (void *)path);
        outdated = outdated ?: path ? NULL : source->path;
    }
    guint before = findings->loops->len;
    for (guint i = evidence->loops->len; i-- > 0;)
        if (admit(findings, evidence->loops->pdata[i], moves, outdated))
            g_ptr_array_add(findings->loops, g_ptr_array_steal_index_fast(evidence->loops, i));
    findings->runs += findings->loops->len > before;
    /* Normalizing sorts the whole sum, so it waits until that has doubled. */
    if (findings->loops->len >= 2 * findings->normalized) {
        loops_normalize(findings->loops);
        findings->normalized = findings->loops->len;
    }
}

static Verdict *judge(const Findings *findings, const Loop *loop)
{
    Verdict *verdict = verdict_new(loop);
    g_autofree char *key = key_of(loop);
    const char *changed = g_hash_table_lookup(findings->outdated_by, key);
    if (verdict->kind == VERDICT_DEPENDENT || !changed)
        return verdict;
    g_autofree char *name = g_path_get_basename(changed);
    verdict->kind = VERDICT_UNKNOWN;
    g_free(verdict->reason);
    verdict->reason =
        g_strdup_printf("%s, and %s has changed since it ran",
                        loop->calls ? "it calls functions" : "it is in a template", name);
    return verdict;
}

static bool shares_line(const GPtrArray *loops, guint index)
{
    const SourcePlace *own = &((const Loop *)loops->pdata[index])->id.place;
    for (guint i = index - (index > 0); i <= index + 1 && i < loops->len; i++) {
        const SourcePlace *other = &((const Loop *)loops->pdata[i])->id.place;
        if (i != index && other->file == own->file && other->line == own->line)
            return true;
    }
    return false;
}

static int larger_first(const void *left, const void *right)
{
    const Finding *a = left, *b = right;
    return COMPARE(b->share, a->share) ?: loop_id_compare(&a->loop->id, &b->loop->id);
}

void findings_judge(Findings *findings)
{
    loops_normalize(findings->loops);
    for (guint i = 0; i < findings->loops->len; i++) {
        const Loop *loop = findings->loops->pdata[i];
        double share = loop->run_work ? (double)loop->work / (double)loop->run_work : 0;
        g_array_append_val(findings->ranked,
                           ((Finding){loop, judge(findings, loop), shares_line(findings->loops, i),
                                      MIN(share, 1), findings->current}));
    }
    g_array_sort(findings->ranked, larger_first);
    g_ptr_array_sort(findings->changed, by_text);
}
