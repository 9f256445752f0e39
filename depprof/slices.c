#include "depprof/slices.h"

#include "base/compare.h"
#include "base/error.h"
#include "base/exit_status.h"
#include "depprof/process.h"

/* An access site, over all the survey's processes. The alias classes are a union-find forest. */
typedef struct SurveyedSite {
    uint64_t key, checks;
    uint64_t slices; /* a bit for each that checks it */
    bool writes;
    struct SurveyedSite *parent;
    struct {
        uint64_t checks, write_checks;
        unsigned readers;
    } class; /* only at a root */
} SurveyedSite;

typedef struct {
    uintptr_t start, end;
    SurveyedSite *site;
} AddressSpan;

typedef struct {
    GHashTable *sites; /* SurveyedSite, by key */
    uint64_t fingerprint;
} Survey;

static SurveyedSite *root_of(SurveyedSite *site)
{
    while (site->parent != site)
        site = site->parent = site->parent->parent;
    return site;
}

static void add_process(ProcessRecord *process, void *data)
{
    Survey *survey = data;
    survey->fingerprint += process->fingerprint;
    g_autoptr(GArray) spans = g_array_new(false, false, sizeof(AddressSpan));
    for (const ProcessSite *each = process->sites + 1; each < process->sites_end; each++) {
        if (!(each->record.traits & SITE_ACCESS))
            continue;
        SurveyedSite *site = g_hash_table_lookup(survey->sites, &each->key);
        if (!site) {
            site = g_new(SurveyedSite, 1);
            *site = (SurveyedSite){.key = each->key, .parent = site};
            g_hash_table_insert(survey->sites, &site->key, site);
        }
        site->checks += each->record.checks;
        site->writes |= (each->record.traits & ACCESS_WRITE) != 0;
        for (Region region = 0; region < REGIONS; region++) {
            AddressSpan span = {each->record.spans[region].start, each->record.spans[region].end,
                                site};
            if (span.end)
                g_array_append_val(spans, span);
        }
    }
    g_array_sort(spans, by_first_address);
    uintptr_t reached = 0;
    for (size_t i = 0; i < spans->len; i++) {
        const AddressSpan *span = &g_array_index(spans, AddressSpan, i);
        if (span->start < reached)
            root_of(span->site)->parent = root_of(span[-1].site);
        reached = MAX(reached, span->end);
    }
}

/* The sites of a class stay together. Both classes and sites come with the most checks first. */
static int by_class_and_checks(const void *a, const void *b)
{
    SurveyedSite *left = (SurveyedSite *)a, *right = (SurveyedSite *)b;
    int order = COMPARE(root_of(right)->class.checks, root_of(left)->class.checks);
    order = order ?: COMPARE(root_of(left)->key, root_of(right)->key);
    return order ?: COMPARE(right->checks, left->checks) ?: COMPARE(left->key, right->key);
}

static unsigned least_loaded(const Slice *slices, uint64_t among)
{
    unsigned best = __builtin_ctzll(among);
    for (unsigned i = best + 1; i < MAX_SLICES; i++)
        if (among >> i & 1 && slices[i].checks < slices[best].checks)
            best = i;
    return best;
}

/* Another part repeats the writes, so it must take over enough reads to be worth that. */
static unsigned count_parts(const SurveyedSite *root, uint64_t fair_share, unsigned most)
{
    uint64_t writes = root->class.write_checks, reads = root->class.checks - writes;
    unsigned parts = 1;
    while (parts < MIN(most, root->class.readers) &&
           writes + reads / parts > fair_share + fair_share / 8 && reads / (parts + 1) > writes / 8)
        parts++;
    return parts;
}

/* Deals the class that begins at `link` to the least loaded slices, and returns the next class. */
static GList *place_class(GList *link, Slice *slices, unsigned count, uint64_t fair_share)
{
    const SurveyedSite *root = root_of(link->data);
    uint64_t all = UINT64_MAX >> (MAX_SLICES - count), chosen = 0;
    unsigned parts = count_parts(root, fair_share, count);
    for (unsigned i = 0; i < parts; i++) {
        unsigned index = least_loaded(slices, all & ~chosen);
        chosen |= UINT64_C(1) << index;
        slices[index].classes++;
        slices[index].by_edges |= parts > 1;
    }
    for (; link && root_of(link->data) == root; link = link->next) {
        SurveyedSite *site = link->data;
        site->slices = site->writes ? chosen : UINT64_C(1) << least_loaded(slices, chosen);
        for (uint64_t rest = site->slices; rest; rest &= rest - 1) {
            slices[__builtin_ctzll(rest)].checks += site->checks;
            slices[__builtin_ctzll(rest)].accesses++;
        }
    }
    return link;
}

static int most_checks_first(const void *a, const void *b)
{
    const Slice *left = *(const Slice *const *)a, *right = *(const Slice *const *)b;
    return COMPARE(right->checks, left->checks) ?: COMPARE(right->accesses, left->accesses);
}

/* Numbers the slices by their checks, and leaves out the empty ones. */
static void fill_plan(SlicePlan *plan, const GList *sites, const Slice *slices, unsigned count)
{
    const Slice *sorted[MAX_SLICES];
    for (unsigned i = 0; i < count; i++)
        sorted[i] = &slices[i];
    qsort(sorted, count, sizeof(const Slice *), most_checks_first);
    for (unsigned i = 0; i < count && (i == 0 || sorted[i]->accesses); i++)
        g_array_append_vals(plan->slices, sorted[i], 1);
    for (; sites; sites = sites->next) {
        const SurveyedSite *site = sites->data;
        SliceAssignment assignment = {.site = site->key};
        for (unsigned i = 0; i < count; i++)
            assignment.slices |= (site->slices >> (sorted[i] - slices) & 1) << i;
        g_assert(assignment.slices && assignment.slices >> (plan->slices->len - 1) <= 1);
        g_array_append_val(plan->options.assignments, assignment);
    }
    g_array_sort(plan->options.assignments, by_first_address);
}

SlicePlan *slice_plan_empty(void)
{
    SlicePlan *plan = g_new0(SlicePlan, 1);
    plan->slices = g_array_new(false, false, sizeof(Slice));
    plan->options.only = g_array_new(false, false, sizeof(SourcePlace));
    plan->options.assignments = g_array_new(false, false, sizeof(SliceAssignment));
    return plan;
}

SlicePlan *slice_plan_new(const char *folder, int wait_status, const RunOptions *options,
                          unsigned wanted, GError **error)
{
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
    Survey survey = {.sites = by_key};
    if (!processes_visit(folder, add_process, &survey, error))
        return NULL;
    g_autoptr(GList) sites = g_hash_table_get_values(by_key);
    uint64_t checks = 0;
    for (GList *link = sites; link; link = link->next) {
        SurveyedSite *site = link->data, *root = root_of(site);
        checks += site->checks;
        root->class.checks += site->checks;
        root->class.write_checks += site->writes ? site->checks : 0;
        root->class.readers += !site->writes;
    }
    sites = g_list_sort(sites, by_class_and_checks);
    Slice slices[MAX_SLICES] = {0};
    for (GList *link = sites; link;)
        link = place_class(link, slices, wanted, checks / wanted);

    SlicePlan *plan = slice_plan_empty();
    g_autofree char *id = g_uuid_string_random();
    plan->id = g_intern_string(id);
    plan->wait_status = wait_status;
    plan->fingerprint = survey.fingerprint;
    plan->options.tracker = options->tracker;
    plan->options.exhaustive = options->exhaustive;
    g_array_append_vals(plan->options.only, options->only->data, options->only->len);
    fill_plan(plan, sites, slices, wanted);
    return plan;
}

void slice_plan_free(SlicePlan *plan)
{
    if (!plan)
        return;
    g_array_unref(plan->slices);
    g_array_unref(plan->options.only);
    g_array_unref(plan->options.assignments);
    g_free(plan);
}

bool slice_plan_check(const SlicePlan *plan, unsigned slice, const ProfiledRun *run,
                      int wait_status, GError **error)
{
    bool ended_alike = WIFSIGNALED(wait_status)
                           ? WTERMSIG(wait_status) == WTERMSIG(plan->wait_status)
                           : wait_status == plan->wait_status;
    if (ended_alike && !run->left_plan && run->fingerprint == plan->fingerprint)
        return true;
    g_autofree char *ending = wait_status_describe(wait_status);
    return fail(error,
                "slice %u diverged from the first run (%s%s), so nothing was stored; slices need "
                "the same build, the same input, none from a terminal, and a program that always "
                "does the same; else profile in one run",
                slice + 1,
                !ended_alike     ? "it ended with "
                : run->left_plan ? "it ran other code"
                                 : "its loops ran other numbers of times",
                ended_alike ? "" : ending);
}
