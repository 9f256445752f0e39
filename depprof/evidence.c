#include "depprof/evidence.h"

#include <string.h>

#include "depprof/description.h"

typedef struct {
    ProcessRecord *process;
    GPtrArray **parents;   /* ProcessLoop, by loop id: those inside which it ran */
    GPtrArray **clashes;   /* ProcessEdge, by site id: between it, which accumulates, and another */
    GHashTable **elements; /* by loop id, by name: the one element that its sites touch, or "" */
    GPtrArray *value_checks; /* ProcessSite */
    uint64_t *steps; /* by site id: how often it overwrote its value of the iteration before */
} Analysis;

static size_t loop_index(const Analysis *analysis, const ProcessLoop *loop)
{
    return loop - (const ProcessLoop *)analysis->process->loops->data;
}

static void append(GPtrArray **list, const void *item)
{
    if (!*list)
        *list = g_ptr_array_new();
    g_ptr_array_add(*list, (void *)item);
}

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

static const ProcessSite *seen_from(const ProcessSite *site, const ProcessLoop *loop)
{
    bool is_lent =
        site && site->as_argument && !lies_in(site, loop) && lies_in(site->as_argument, loop);
    return is_lent ? site->as_argument : site;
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

/* A scalar that is watched for one loop's sake may be fully understood in another. */
static bool is_excused(const ProcessSite *site, const ProcessLoop *loop)
{
    return has(site, SITE_SCALAR_SLOT) && lies_in(site, loop) &&
           !needs_slot(&loop->record, site->record.traits) && fact_about(site, loop);
}

static bool ran_inside(const Analysis *analysis, const ProcessLoop *inner, const ProcessLoop *outer)
{
    if (inner == outer)
        return true;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    g_ptr_array_add(pending, (void *)inner);
    while (pending->len > 0) {
        const GPtrArray *parents =
            analysis
                ->parents[loop_index(analysis, g_ptr_array_steal_index(pending, pending->len - 1))];
        for (size_t i = 0; parents && i < parents->len; i++) {
            if (parents->pdata[i] == outer)
                return true;
            if (g_hash_table_add(seen, parents->pdata[i]))
                g_ptr_array_add(pending, parents->pdata[i]);
        }
    }
    return false;
}

/* How other sites, while the loop ran, touched what this one accumulates. */
static AccessKind intrusions(const Analysis *analysis, const ProcessSite *site,
                             const ProcessLoop *loop)
{
    const GPtrArray *clashes = analysis->clashes[site->id];
    AccessKind found = 0;
    for (size_t i = 0; clashes && i < clashes->len; i++) {
        const ProcessEdge *edge = clashes->pdata[i];
        const ProcessSite *other = edge->source->id == site->id ? edge->sink : edge->source;
        AccessKind access = has(other, ACCESS_WRITE) ? ACCESS_WRITE : ACCESS_READ;
        if (!(found & access) && ran_inside(analysis, edge->loop, loop))
            found |= access;
    }
    return found;
}

static void note_step(const Analysis *analysis, const ProcessLoop *loop, const char *name,
                      const ProcessSite *site)
{
    const LoopRecord *record = &loop->record;
    uint64_t expected = record->iterations - (record->entries - record->empty_entries);
    bool even = record->settled || analysis->steps[site->id] == expected;
    bool overwritten = intrusions(analysis, site, loop) & ACCESS_WRITE;
    note_operand(loop, name, USE_STEPPED | (even && !overwritten ? 0 : USE_UNEVEN), 0, site->step);
}

static const char *fixed_element(const ProcessSite *site, const ProcessLoop *loop)
{
    return lies_in(site, loop) && loop->depth > site->varies ? site->element : g_intern_string("");
}

/* A clause for one element hides the others from the loop. */
static const char *accumulator_operand(const Analysis *analysis, const ProcessSite *site,
                                       const ProcessLoop *loop)
{
    if (has(site, SITE_IRREDUCIBLE) || (!has(site, SITE_NAMED) && !lies_in(site, loop)))
        return NO_OPERAND;
    GHashTable *elements = analysis->elements[loop_index(analysis, loop)];
    const char *element = elements ? g_hash_table_lookup(elements, site->name) : NULL;
    return element && *element && element == fixed_element(site, loop) ? element : site->whole;
}

static bool had_unsafe_value(const Analysis *analysis, const ProcessSite *site)
{
    for (size_t i = 0; i < analysis->value_checks->len; i++) {
        const SourcePlace *place = &((const ProcessSite *)analysis->value_checks->pdata[i])->place;
        if (place->file == site->place.file && place->line == site->place.line &&
            place->column == site->place.column)
            return true;
    }
    return false;
}

static void note_accumulation(const Analysis *analysis, const ProcessLoop *loop, const char *name,
                              const ProcessSite *site)
{
    const char *operand = accumulator_operand(analysis, site, loop);
    if (has(site, SITE_LARGE) && operand == site->whole)
        note(loop, name, USE_LARGE);
    if (had_unsafe_value(analysis, site))
        note(loop, name, USE_UNSAFE_VALUE);
    bool intruded = intrusions(analysis, site, loop);
    if (intruded && is_step(site, loop))
        note_step(analysis, loop, name, site);
    else
        note_operand(loop, name,
                     USE_ACCUMULATED | (intruded ? USE_PARTIAL_SEEN : 0) |
                         (has(site, SITE_FLOATING) ? USE_FLOATING : 0),
                     operator_of(site), operand);
}

static void note_carried(const Analysis *analysis, const ProcessEdge *edge, const char *name)
{
    const ProcessSite *source = edge->source ?: edge->sink, *sink = edge->sink;
    const ProcessLoop *loop = edge->loop;
    bool accumulates =
        edge->source && operator_of(sink) && operator_of(source) == operator_of(sink);
    if ((edge->kind == DEPENDENCE_FLOW || edge->kind == EDGE_EXPOSED) && accumulates) {
        note_accumulation(analysis, loop, name, source);
        if (sink != source)
            note_accumulation(analysis, loop, name, sink);
    } else if (edge->kind == DEPENDENCE_FLOW && is_step(source, loop)) {
        note_step(analysis, loop, name, source);
    } else if (edge->kind == EDGE_EXPOSED && is_step(sink, loop)) {
        note_step(analysis, loop, name, sink);
    } else if (edge->kind == DEPENDENCE_FLOW || edge->kind == EDGE_EXPOSED) {
        note(loop, name, USE_CARRIES_VALUE);
    } else if (!accumulates && !is_step(sink, loop)) {
        note(loop, name, USE_REUSED | (has(sink, SITE_LARGE) ? USE_LARGE : 0));
    }

    bool is_behind_pointer = !has(source, SITE_NAMED) && !has(sink, SITE_NAMED);
    if (is_behind_pointer)
        note(loop, name, USE_BEHIND_POINTER);
    if (source->name != sink->name ||
        (!is_behind_pointer && !(clause_reaches(source, loop) && clause_reaches(sink, loop))))
        note(loop, name, USE_ALIASED);
}

static bool knows_of(const ProcessEdge *edge, const ProcessLoop *loop)
{
    return !loop->record.settled || edge->record.serial < loop->record.settled_at;
}

static uint32_t outflow(const ProcessSite *site, const ProcessLoop *loop, bool maybe_last)
{
    /* lastprivate copies all of a variable, also what the last iteration did not write. */
    bool writes_all =
        is_scalar(site) && has(site, SITE_REGULAR) && site->home == loop && !site->record.argument;
    return USE_COPY_OUT | (maybe_last || loop->record.settled ? 0 : USE_EARLY_OUT) |
           (writes_all ? 0 : USE_COPY_IN);
}

/* What the edge means for the loops around one of its ends, or around that end's argument. */
static void note_end(const ProcessEdge *edge, bool is_source, bool of_argument)
{
    const ProcessSite *site = is_source ? edge->source : edge->sink;
    site = site && of_argument ? site->as_argument : site;
    unsigned crossed = (is_source ? edge->record.left : edge->record.entered)[of_argument],
             index = 0;
    uint64_t maybe_last = edge->record.maybe_last[of_argument];
    for (const ProcessLoop *loop = site ? site->home : NULL; loop; loop = loop->outer, index++) {
        if (!knows_of(edge, loop) || is_excused(site, loop))
            continue;
        if (index >= crossed) {
            const ProcessSite *other = seen_from(is_source ? edge->sink : edge->source, loop);
            if (other && clause_reaches(site, loop) &&
                !(clause_reaches(other, loop) && other->name == site->name))
                note(loop, site->name, USE_ALIASED);
        } else if (edge->kind == DEPENDENCE_FLOW && is_source) {
            note(loop, site->name, outflow(site, loop, maybe_last >> index & 1));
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
    bool is_anti = edge->kind == DEPENDENCE_ANTI || edge->kind == EDGE_EXPOSED;
    /* Several slices check a class's writes, and one of them counts what these meet. */
    if (has(edge->sink, SITE_GUEST) &&
        (!is_anti || (edge->source && has(edge->source, SITE_GUEST))))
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

/* While no loop was watched, only reads of variables known to be reused were seen. */
static uint32_t doubts(const ProcessRecord *process, const ProcessSite *site,
                       const ProcessLoop *loop)
{
    unsigned region = 1 << site->record.region;
    if (!process->was_quiet || loop->record.settled || !has(site, SITE_NAMED | ACCESS_WRITE) ||
        has(site, SITE_SKIPPED))
        return 0;
    if (!(loop->record.reuses & region))
        return loop->record.max_trips > 1 ? USE_UNWATCHED : USE_COPY_IN | USE_COPY_OUT;
    return (loop->record.late & region ? USE_UNWATCHED : 0) |
           (loop->record.late_but_short & region ? USE_COPY_IN | USE_COPY_OUT : 0);
}

static void note_site(const Analysis *analysis, const ProcessSite *site, const ProcessLoop *loop)
{
    if (has(site, SITE_VALUE_CHECK)) {
        note(loop, site->name, USE_UNSAFE_VALUE);
        return;
    }
    if (has(site, SITE_DESCRIPTOR) && !has(site, ACCESS_WRITE))
        return;
    bool is_plain = site->record.traits & SITE_ACCESS && !operator_of(site);
    note_operand(loop, site->name,
                 (is_plain ? USE_OTHER_ELEMENTS : 0) | doubts(analysis->process, site, loop),
                 operator_of(site), g_intern_string(""));
    if (is_plain)
        return;
    GHashTable **elements = &analysis->elements[loop_index(analysis, loop)];
    if (!*elements)
        *elements = g_hash_table_new(NULL, NULL);
    const char *known = g_hash_table_lookup(*elements, site->name),
               *own = fixed_element(site, loop);
    g_hash_table_insert(*elements, (char *)site->name, (char *)(!known || known == own ? own : ""));
}

/* A clause changes what every mention of its variable means, also one that meets no other. */
static void note_sites(const Analysis *analysis)
{
    const GArray *sites = analysis->process->sites;
    for (size_t id = 1; id < sites->len; id++) {
        const ProcessSite *site = &g_array_index(sites, ProcessSite, id);
        if (has(site, SITE_VALUE_CHECK))
            g_ptr_array_add(analysis->value_checks, (void *)site);
        /* A callee writes the original, which a copy from the last iteration would undo. */
        if (has(site, SITE_STATIC | ACCESS_WRITE))
            for (const ProcessLoop *loop = site->caller; loop; loop = loop->outer)
                note(loop, site->name, USE_ALIASED);
        site = site->as_argument ?: site;
        for (const ProcessLoop *loop = site->home; loop; loop = loop->outer)
            if (!is_excused(site, loop))
                note_site(analysis, site, loop);
    }
}

static void index_edges(Analysis *analysis)
{
    const ProcessRecord *process = analysis->process;
    for (size_t i = 0; i < process->nestings->len; i++) {
        const Nesting *nesting = &g_array_index(process->nestings, Nesting, i);
        append(&analysis->parents[loop_index(analysis, nesting->inner)], nesting->outer);
    }
    for (size_t i = 0; i < process->edges->len; i++) {
        const ProcessEdge *edge = &g_array_index(process->edges, ProcessEdge, i);
        const ProcessSite *source = edge->source, *sink = edge->sink;
        if (!edge->loop || !source)
            continue;
        if (source == sink && edge->kind == DEPENDENCE_OUTPUT &&
            edge->loop == seen_from(sink, edge->loop)->home)
            analysis->steps[sink->id] += edge->carried ? edge->record.count : UINT32_MAX;
        if (operator_of(source) == operator_of(sink))
            continue;
        append(&analysis->clashes[source->id], edge);
        append(&analysis->clashes[sink->id], edge);
    }
}

/* It looks through the loops that the source does not have. */
static void note_parents(const Analysis *analysis, const ProcessLoop *loop)
{
    g_autoptr(GPtrArray) inner = g_ptr_array_new();
    g_ptr_array_add(inner, (void *)loop);
    for (size_t i = 0; i < inner->len; i++) {
        const GPtrArray *parents = analysis->parents[loop_index(analysis, inner->pdata[i])];
        for (size_t j = 0; parents && j < parents->len; j++) {
            const ProcessLoop *parent = parents->pdata[j];
            if (!parent->is_implied)
                g_array_append_val(loop->evidence->parents, parent->evidence->id);
            else if (!g_ptr_array_find(inner, parent, NULL))
                g_ptr_array_add(inner, (void *)parent);
        }
    }
}

static void note_edges(const Analysis *analysis)
{
    const GArray *edges = analysis->process->edges;
    for (size_t i = 0; i < edges->len; i++) {
        ProcessEdge edge = g_array_index(edges, ProcessEdge, i);
        for (int view = 0; view < 2; view++) {
            note_end(&edge, false, view);
            note_end(&edge, true, view);
        }
        if (!edge.loop || is_excused(edge.sink, edge.loop) || has(edge.sink, ACCESS_MAY_READ))
            continue;
        edge.source = seen_from(edge.source, edge.loop);
        edge.sink = seen_from(edge.sink, edge.loop);
        const char *name = variable_name(&edge);
        list_dependence(&edge, name);
        if (edge.carried)
            note_carried(analysis, &edge, name);
    }
}

/* What the compiler knew counts only as far as the loop went round. */
static void weigh_facts(const ProcessLoop *loop)
{
    const LoopRecord *record = &loop->record;
    Loop *evidence = loop->evidence;
    uint64_t repeats = record->iterations - (record->entries - record->empty_entries);
    for (size_t i = evidence->dependences->len; i-- > 0;) {
        Dependence *dependence = &g_array_index(evidence->dependences, Dependence, i);
        dependence->count = dependence->carried ? repeats : record->iterations;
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
    evidence->hazards |= record->hazards | (record->elsewhere ? HAZARD_THREADS : 0) |
                         (process->hit_limit ? HAZARD_LIMIT : 0);
    if (process->slice == 0) {
        evidence->entries = record->entries;
        evidence->iterations = record->iterations;
        evidence->min_trips = record->min_trips;
        evidence->max_trips = record->max_trips;
        evidence->work = record->work;
    }
    /* One that settled as it ended has still missed the reads after it. */
    evidence->unwatched = MIN(record->unwatched ?: record->settled, record->iterations);
    if (record->max_trips > 1)
        instance_note_ran(evidence);
    return evidence;
}

static void free_lists(GPtrArray **lists, size_t count)
{
    for (size_t i = 0; i < count; i++)
        g_clear_pointer(&lists[i], g_ptr_array_unref);
    g_free(lists);
}

void evidence_extract(ProcessRecord *process, GPtrArray *loops)
{
    size_t loop_count = process->loops->len, site_count = process->sites->len;
    for (size_t id = 1; id < loop_count; id++) {
        const ProcessLoop *loop = &g_array_index(process->loops, ProcessLoop, id);
        weigh_facts(loop);
        if (process->slice > 0)
            g_array_set_size(loop->evidence->dependences, 0);
    }
    g_autoptr(GPtrArray) value_checks = g_ptr_array_new();
    Analysis analysis = {
        .process = process,
        .parents = g_new0(GPtrArray *, loop_count),
        .clashes = g_new0(GPtrArray *, site_count),
        .elements = g_new0(GHashTable *, loop_count),
        .value_checks = value_checks,
        .steps = g_new0(uint64_t, site_count),
    };
    index_edges(&analysis);
    for (size_t id = 1; id < loop_count; id++)
        note_parents(&analysis, &g_array_index(process->loops, ProcessLoop, id));
    note_sites(&analysis);
    note_edges(&analysis);
    free_lists(analysis.parents, loop_count);
    free_lists(analysis.clashes, site_count);
    for (size_t id = 0; id < loop_count; id++)
        g_clear_pointer(&analysis.elements[id], g_hash_table_unref);
    g_free(analysis.elements);
    g_free(analysis.steps);

    for (size_t id = 1; id < loop_count; id++) {
        ProcessLoop *loop = &g_array_index(process->loops, ProcessLoop, id);
        /* A child process may read what a loop left before the fork. */
        if (loop->record.chosen && !loop->is_implied &&
            (loop->record.entries || loop->record.elsewhere || loop->record.last_end))
            g_ptr_array_add(loops, finish(process, loop));
    }
}
