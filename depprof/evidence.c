#include "depprof/evidence.h"

#include <string.h>

#include "depprof/description.h"
#include "depprof/runtime/blocking.h"

static bool has(const ProcessSite *site, uint32_t traits)
{
    return (site->record.traits & traits) == traits;
}

static uint32_t operator_of(const ProcessSite *site)
{
    return site_operator(site->record.traits);
}

static bool is_scalar(const ProcessSite *site)
{
    return has(site, SITE_NAMED) && !*site->whole && !*site->element;
}

static bool lies_in(const ProcessSite *site, const ProcessLoop *loop)
{
    const ProcessLoop *around = site->home;
    while (around && around != loop)
        around = around->outer;
    return around;
}

/* A loop around the call sees an access through an argument as one to the variable passed. */
static ProcessSite *seen_from(ProcessSite *site, const ProcessLoop *loop)
{
    return site && site->as_argument && !lies_in(site, loop) && lies_in(site->as_argument, loop)
               ? site->as_argument
               : site;
}

/* Whether a clause on the loop that named the site's variable would apply to the site. */
static bool clause_reaches(const ProcessSite *site, const ProcessLoop *loop)
{
    return has(site, SITE_NAMED) && lies_in(site, loop) && loop->depth > site->scope &&
           loop->depth <= site->reach && !(has(site, SITE_STATIC) && loop->record.recursive);
}

/* The uses that the compiler gave its variable, with a high bit to show that it gave any. */
static uint32_t fact_about(const ProcessSite *site, const ProcessLoop *loop)
{
    uint32_t uses = 0;
    for (unsigned i = 0; i < loop->facts; i++) {
        const LoopVariable *fact = &g_array_index(loop->evidence->variables, LoopVariable, i);
        uses |= fact->name == site->name ? fact->uses | 1u << 31 : 0;
    }
    return uses;
}

static bool is_step(const ProcessSite *site, const ProcessLoop *loop)
{
    return has(site, SITE_STEP | SITE_REGULAR | SITE_NAMED) && site->home == loop &&
           (site->record.argument ? fact_about(site, loop) & USE_COUNTER : is_scalar(site));
}

static void note_operand(const ProcessLoop *loop, const char *name, uint32_t uses,
                         uint32_t operators, const char *operand)
{
    bool lacks_operand = strcmp(operand, NO_OPERAND) == 0;
    LoopVariable variable = {name, uses | (lacks_operand ? USE_NO_OPERAND : 0), operators,
                             lacks_operand ? g_intern_string("") : operand};
    g_array_append_val(loop->evidence->variables, variable);
}

static void note(const ProcessLoop *loop, const char *name, uint32_t uses)
{
    note_operand(loop, name, uses, 0, g_intern_string(""));
}

/* A scalar may be watched for one loop's sake, though the compiler understands it in another. */
static bool is_known_statically(const ProcessSite *site, const ProcessLoop *loop)
{
    return loop_ignores_slot(&loop->record, site->record.traits) && lies_in(site, loop) &&
           fact_about(site, loop);
}

/* The set of loops inside which it ran. The search may go on only through implied loops. */
static GHashTable *loops_around(const ProcessLoop *loop, bool only_through_implied)
{
    GHashTable *found = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) pending = g_ptr_array_copy(loop->parents, NULL, NULL);
    while (pending->len > 0) {
        ProcessLoop *parent = g_ptr_array_steal_index(pending, pending->len - 1);
        if (g_hash_table_add(found, parent) && (parent->is_implied || !only_through_implied))
            g_ptr_array_extend(pending, parent->parents, NULL, NULL);
    }
    return found;
}

static bool ran_inside(const ProcessLoop *inner, const ProcessLoop *outer)
{
    g_autoptr(GHashTable) around = inner == outer ? NULL : loops_around(inner, false);
    return !around || g_hash_table_contains(around, outer);
}

/* How sites with another operator, or none, touched this one's memory while the loop ran. */
static AccessKind other_accesses(const ProcessSite *site, const ProcessLoop *loop)
{
    const GPtrArray *edges = site->original->mixed_edges;
    AccessKind found = 0;
    for (size_t i = 0; i < edges->len; i++) {
        const ProcessEdge *edge = edges->pdata[i];
        const ProcessSite *other = edge->source == site->original ? edge->sink : edge->source;
        AccessKind access = has(other, ACCESS_WRITE) ? ACCESS_WRITE : ACCESS_READ;
        if (!(found & access) && ran_inside(edge->loop, loop))
            found |= access;
    }
    return found;
}

/* The iterations that followed another of the same entry. */
static uint64_t repeats_of(const ProcessLoop *loop)
{
    return loop->record.iterations - (loop->record.entries - loop->record.empty_entries);
}

/* A step is even if it wrote one place once in each iteration, and nothing else wrote there. */
static void note_step(const ProcessLoop *loop, const char *name, const ProcessSite *site)
{
    bool even = (loop->record.settled || site->original->steps == repeats_of(loop)) &&
                !(other_accesses(site, loop) & ACCESS_WRITE);
    note_operand(loop, name, USE_STEPPED | (even ? 0 : USE_UNEVEN), 0, site->step);
}

static const char *fixed_element(const ProcessSite *site, const ProcessLoop *loop)
{
    return lies_in(site, loop) && loop->depth > site->varies ? site->element : g_intern_string("");
}

/* A clause for one element hides the others, so it serves only if all sites touch that one. */
static const char *accumulator_operand(const ProcessSite *site, const ProcessLoop *loop)
{
    if (has(site, SITE_IRREDUCIBLE) || (!has(site, SITE_NAMED) && !lies_in(site, loop)))
        return NO_OPERAND;
    const char *element = g_hash_table_lookup(loop->elements, site->name);
    return element && *element && element == fixed_element(site, loop) ? element : site->whole;
}

/* `failed_checks` are the sites with SITE_VALUE_CHECK, which are registered only when they fail. */
static void note_accumulation(const ProcessLoop *loop, const char *name, const ProcessSite *site,
                              const GPtrArray *failed_checks)
{
    const char *operand = accumulator_operand(site, loop);
    if (has(site, SITE_LARGE) && operand == site->whole)
        note(loop, name, USE_LARGE);
    for (size_t i = 0; i < failed_checks->len; i++) {
        const SourcePlace *place = &((const ProcessSite *)failed_checks->pdata[i])->place;
        if (place->file == site->place.file && place->line == site->place.line &&
            place->column == site->place.column)
            note(loop, name, USE_UNSAFE_VALUE);
    }
    /* A sum whose partial values are read is no reduction, but may be a linear variable. */
    bool is_mixed = other_accesses(site, loop);
    if (is_mixed && is_step(site, loop))
        note_step(loop, name, site);
    else
        note_operand(loop, name,
                     USE_ACCUMULATED | (is_mixed ? USE_PARTIAL_SEEN : 0) |
                         (has(site, SITE_FLOATING) ? USE_FLOATING : 0),
                     operator_of(site), operand);
}

static void note_carried(const ProcessEdge *edge, const char *name, const GPtrArray *failed_checks)
{
    const ProcessSite *source = edge->source ?: edge->sink, *sink = edge->sink;
    const ProcessLoop *loop = edge->loop;
    uint32_t source_traits = source->record.traits & (edge->source ? UINT32_MAX : SITE_NAMED);
    uint32_t uses =
        dependence_uses(edge->kind, (DependenceEnd){source_traits, is_step(source, loop)},
                        (DependenceEnd){sink->record.traits, is_step(sink, loop)});
    /* The whole graph tells more of these two than one edge can. */
    if (uses & USE_STEPPED)
        note_step(loop, name, edge->kind == DEPENDENCE_FLOW ? source : sink);
    if (uses & USE_ACCUMULATED) {
        note_accumulation(loop, name, source, failed_checks);
        note_accumulation(loop, name, sink, failed_checks);
    }
    if (uses & USE_REUSED && has(sink, SITE_LARGE))
        uses |= USE_LARGE;
    if (source->name != sink->name ||
        !(uses & USE_BEHIND_POINTER ||
          (clause_reaches(source, loop) && clause_reaches(sink, loop))))
        uses |= USE_ALIASED;
    note(loop, name, uses & ~(USE_STEPPED | USE_ACCUMULATED));
}

/* For a value that the site wrote in the loop, and that was read after it. */
static uint32_t live_out_uses(const ProcessSite *site, const ProcessLoop *loop, bool always_last)
{
    /* lastprivate copies all of a variable, also what the last iteration did not write. */
    bool writes_all =
        is_scalar(site) && has(site, SITE_REGULAR) && site->home == loop && !site->record.argument;
    return USE_COPY_OUT | (always_last || loop->record.settled ? 0 : USE_EARLY_OUT) |
           (writes_all ? 0 : USE_COPY_IN);
}

/* What the edge means for the loops around one of its ends, or around that end's argument. */
static void note_end(const ProcessEdge *edge, bool is_source, bool of_argument)
{
    const ProcessSite *site = is_source ? edge->source : edge->sink;
    site = site && of_argument ? site->as_argument : site;
    unsigned crossed = (is_source ? edge->record.left : edge->record.entered)[of_argument];
    uint64_t always_last = edge->record.always_last[of_argument];
    unsigned index = 0;
    for (const ProcessLoop *loop = site ? site->home : NULL; loop; loop = loop->outer, index++) {
        /* Once a loop is settled, the clock no longer shows what lies inside it. */
        if ((loop->record.settled && edge->record.serial >= loop->record.settled_at) ||
            is_known_statically(site, loop))
            continue;
        if (index >= crossed) {
            const ProcessSite *other = seen_from(is_source ? edge->sink : edge->source, loop);
            if (other && clause_reaches(site, loop) &&
                !(clause_reaches(other, loop) && other->name == site->name))
                note(loop, site->name, USE_ALIASED);
        } else if (edge->kind == DEPENDENCE_FLOW && is_source) {
            note(loop, site->name, live_out_uses(site, loop, always_last >> index & 1));
        } else if (edge->kind == DEPENDENCE_FLOW && !has(site, SITE_DESCRIPTOR)) {
            note(loop, site->name, USE_COPY_IN);
        }
    }
}

/* The end whose name means most to someone who reads the loop. */
static const char *variable_name(const ProcessEdge *edge)
{
    const ProcessSite *source = edge->source ?: edge->sink, *sink = edge->sink;
    int source_rank = 2 * has(source, SITE_NAMED) + lies_in(source, edge->loop);
    int sink_rank = 2 * has(sink, SITE_NAMED) + lies_in(sink, edge->loop);
    return source_rank > sink_rank ? source->name : sink->name;
}

static void list_dependence(const ProcessEdge *edge, const char *name)
{
    bool is_anti = edge->kind == DEPENDENCE_ANTI || edge->kind == DEPENDENCE_EXPOSED;
    /* Several slices may check a write. Only one lists a dependence that the others find too. */
    if (has(edge->sink, SITE_COUNTED_ELSEWHERE) &&
        (!is_anti || (edge->source && has(edge->source, SITE_COUNTED_ELSEWHERE))))
        return;
    Dependence dependence = {
        .kind = is_anti ? DEPENDENCE_ANTI : edge->kind,
        .carried = edge->carried,
        .variable = loop_variable_label(name),
        .source = {g_intern_string(""), 0, 0},
        .sink = edge->kind == DEPENDENCE_FLOW ? edge->sink->read_place : edge->sink->place,
        .count = edge->record.count,
        .distance = edge->record.distance,
    };
    if (edge->source)
        dependence.source = is_anti ? edge->source->read_place : edge->source->place;
    g_array_append_val(edge->loop->evidence->dependences, dependence);
}

/* Reads after the loop may have been missed: see depprof/runtime/quiet.h. */
static uint32_t doubts(const ProcessRecord *process, const ProcessSite *site,
                       const ProcessLoop *loop)
{
    unsigned region = 1 << site->record.region;
    if (!process->was_quiet || loop->record.settled || !has(site, SITE_NAMED | ACCESS_WRITE) ||
        has(site, SITE_SKIPPED))
        return 0;
    if (!(loop->record.reuses & region))
        return loop->record.max_trips > 1 ? USE_UNWATCHED : USE_COPY_IN | USE_COPY_OUT;
    return (loop->record.missed_reads & region ? USE_UNWATCHED : 0) |
           (loop->record.missed_after_one_trip & region ? USE_COPY_IN | USE_COPY_OUT : 0);
}

static void note_site(const ProcessRecord *process, const ProcessSite *site,
                      const ProcessLoop *loop)
{
    if (has(site, SITE_VALUE_CHECK)) {
        note(loop, site->name, USE_UNSAFE_VALUE);
        return;
    }
    if (has(site, SITE_DESCRIPTOR) && !has(site, ACCESS_WRITE))
        return;
    bool is_plain = site->record.traits & SITE_ACCESS && !operator_of(site);
    note_operand(loop, site->name,
                 (is_plain ? USE_OTHER_ELEMENTS : 0) | doubts(process, site, loop),
                 operator_of(site), g_intern_string(""));
    if (is_plain)
        return;
    const char *known = g_hash_table_lookup(loop->elements, site->name);
    const char *own = fixed_element(site, loop);
    g_hash_table_insert(loop->elements, (char *)site->name,
                        (char *)(!known || known == own ? own : ""));
}

/* A clause changes what every mention of its variable means, also one that meets no other. */
static void note_sites(const ProcessRecord *process, GPtrArray *failed_checks)
{
    for (ProcessSite *site = process->sites + 1; site < process->sites_end; site++) {
        if (has(site, SITE_VALUE_CHECK))
            g_ptr_array_add(failed_checks, site);
        /* A callee would write the shared variable, and lastprivate would then overwrite that. */
        if (has(site, SITE_STATIC | ACCESS_WRITE))
            for (const ProcessLoop *loop = site->caller; loop; loop = loop->outer)
                note(loop, site->name, USE_ALIASED);
        const ProcessSite *view = site->as_argument ?: site;
        for (const ProcessLoop *loop = view->home; loop; loop = loop->outer)
            if (!is_known_statically(view, loop))
                note_site(process, view, loop);
    }
}

static void index_edge(ProcessEdge *edge)
{
    ProcessSite *source = edge->source, *sink = edge->sink;
    if (!edge->loop || !source)
        return;
    /* A step that runs twice in one iteration gets too high a count for note_step(). */
    if (source == sink && edge->kind == DEPENDENCE_OUTPUT &&
        edge->loop == seen_from(sink, edge->loop)->home)
        sink->steps += edge->carried ? edge->record.count : UINT32_MAX;
    if (operator_of(source) != operator_of(sink)) {
        g_ptr_array_add(source->mixed_edges, edge);
        g_ptr_array_add(sink->mixed_edges, edge);
    }
}

static void note_edge(ProcessEdge edge, const GPtrArray *failed_checks)
{
    for (int of_argument = 0; of_argument < 2; of_argument++) {
        note_end(&edge, false, of_argument);
        note_end(&edge, true, of_argument);
    }
    if (!edge.loop || is_known_statically(edge.sink, edge.loop) || has(edge.sink, ACCESS_MAY_READ))
        return;
    edge.source = seen_from(edge.source, edge.loop);
    edge.sink = seen_from(edge.sink, edge.loop);
    const char *name = variable_name(&edge);
    list_dependence(&edge, name);
    if (edge.carried)
        note_carried(&edge, name, failed_checks);
}

/* Implied loops are not in the source, so their own parents take their place. */
static void note_parents(const ProcessLoop *loop)
{
    g_autoptr(GHashTable) around = loops_around(loop, true);
    GHashTableIter each;
    g_hash_table_iter_init(&each, around);
    for (const ProcessLoop *parent; g_hash_table_iter_next(&each, (void **)&parent, NULL);)
        if (!parent->is_implied)
            g_array_append_val(loop->evidence->parents, parent->evidence->id);
}

/* What the compiler knew counts only as often as the loop's iterations followed each other. */
static void count_facts(const ProcessLoop *loop)
{
    Loop *evidence = loop->evidence;
    uint64_t repeats = repeats_of(loop);
    for (size_t i = evidence->dependences->len; i-- > 0;) {
        Dependence *dependence = &g_array_index(evidence->dependences, Dependence, i);
        dependence->count = dependence->carried ? repeats : loop->record.iterations;
        if (!dependence->count)
            g_array_remove_index_fast(evidence->dependences, i);
    }
    for (size_t i = 0; !repeats && i < evidence->variables->len; i++)
        g_array_index(evidence->variables, LoopVariable, i).uses &= ~USE_CARRIES_VALUE;
}

static Loop *finish(const ProcessRecord *process, ProcessLoop *loop)
{
    const LoopRecord *record = &loop->record;
    Loop *evidence = g_steal_pointer(&loop->evidence);
    evidence->hazards |= record->hazards | (record->ran_in_other_thread ? HAZARD_THREADS : 0) |
                         (process->hit_limit ? HAZARD_LIMIT : 0);
    if (process->slice == 0) {
        evidence->entries = record->entries;
        evidence->iterations = record->iterations;
        evidence->min_trips = record->min_trips;
        evidence->max_trips = record->max_trips;
        evidence->work = record->work;
    }
    /* A loop that was settled as it ended skipped no iteration, but the reads after it. */
    evidence->unwatched = MIN(record->unwatched ?: record->settled, record->iterations);
    if (record->max_trips > 1)
        loop_note_instance(evidence, evidence->function, true);
    return evidence;
}

void evidence_extract(ProcessRecord *process, GPtrArray *loops)
{
    for (const ProcessLoop *loop = process->loops + 1; loop < process->loops_end; loop++) {
        count_facts(loop);
        if (process->slice > 0) /* the first slice lists the compiler's dependences */
            g_array_set_size(loop->evidence->dependences, 0);
        note_parents(loop);
    }
    g_autoptr(GPtrArray) failed_checks = g_ptr_array_new();
    note_sites(process, failed_checks);
    for (size_t i = 0; i < process->edges->len; i++)
        index_edge(&g_array_index(process->edges, ProcessEdge, i));
    for (size_t i = 0; i < process->edges->len; i++)
        note_edge(g_array_index(process->edges, ProcessEdge, i), failed_checks);

    for (ProcessLoop *loop = process->loops + 1; loop < process->loops_end; loop++) {
        /* A child process may read what a loop left before the fork. */
        if (loop->record.chosen && !loop->is_implied &&
            (loop->record.entries || loop->record.ran_in_other_thread || loop->record.last_end))
            g_ptr_array_add(loops, finish(process, loop));
    }
}
