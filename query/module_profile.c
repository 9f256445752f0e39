#include "query/module_profile.h"

#include <math.h>

#include "base/clock.h"
#include "base/error.h"
#include "binary/symbols/identify.h"
#include "compiler/profile/block_counts.h"
#include "query/instructions.h"
#include "query/loops.h"
#include "query/paths.h"
#include "report/loops/loops.h"

enum {
    EXPORTED_PATHS = 100,
    /* A compiler makes only the few copies that pay, so it needs more to choose from. */
    EXPORTED_GROWTH_PERCENT = 500,
};

static void keep_paths(const Query *query, const HotPaths *hot, uint32_t length,
                       ModuleProfile *profile)
{
    for (guint i = 0; i < hot->paths->len; i++) {
        const HotPath *found = &g_array_index(hot->paths, HotPath, i);
        PathCount path = {found->count, MIN(found->count / hot->total, 1), found->error,
                          g_array_new(FALSE, FALSE, sizeof(Transfer))};
        for (uint32_t step = 0; step < length; step++) {
            const Transfer *edge = symbolized_transfer(query->symbols, found->edges[step]);
            Transfer plain = {code_vaddr(edge->from), code_vaddr(edge->to), edge->kind, 0};
            g_array_append_val(path.edges, plain);
        }
        g_array_append_val(profile->paths, path);
    }
}

static void keep_superblocks(GArray *superblocks, ModuleProfile *profile)
{
    g_array_unref(profile->superblocks);
    profile->superblocks = superblocks;
    for (guint i = 0; i < superblocks->len; i++) {
        GArray *steps = g_array_index(superblocks, Superblock, i).steps;
        for (guint j = 0; j < steps->len; j++) {
            SuperblockStep *step = &g_array_index(steps, SuperblockStep, j);
            step->start = code_vaddr(step->start);
            step->end = code_vaddr(step->end);
            step->count = round(step->count); /* as JSON has it, so that --from gives the same */
        }
    }
}

static bool add_paths(Query *query, size_t model_steps, ModuleProfile *profile, GError **error)
{
    PathQuery paths;
    if (!query_bind_paths(query, &(PathOptions){.top = EXPORTED_PATHS}, &paths, error))
        return false;
    g_autoptr(Model) model = query_model(query, paths.allowed, model_steps, error);
    if (!model)
        return false;
    paths.length = MAX_PATH_LENGTH;
    g_auto(HotPaths) hot = model_longest_ranked_paths(model, &paths);
    keep_paths(query, &hot, paths.length, profile);
    GArray *superblocks = query_form_superblocks(query, model, EXPORTED_GROWTH_PERCENT, error);
    if (!superblocks)
        return false;
    keep_superblocks(superblocks, profile);

    g_autoptr(GArray) addresses = module_profile_path_addresses(profile);
    for (guint i = 0; i < addresses->len; i++) {
        CodeAddress address = code_address(query->module, g_array_index(addresses, uint64_t, i));
        Location *location = snapshot_location(query->snapshot, address, error);
        if (!location)
            return false;
        g_ptr_array_add(profile->positions, location);
    }
    return true;
}

/* A sample may pass through several modules, so each gets a part by the branches that it made. */
static uint64_t count_samples(const Query *query)
{
    double own = 0, all = 0;
    for (guint i = 0; i < query->profile->transfers->len; i++) {
        double count = (double)g_array_index(query->profile->transfer_tallies, Tally, i).count;
        CodeAddress from = g_array_index(query->profile->transfers, Transfer, i).from;
        own += code_module(from) == query->module ? count : 0;
        all += count;
    }
    uint64_t samples = query->counters[COUNTER_SAMPLES];
    count_weigh(&samples, own / fmax(all, 1));
    return samples;
}

/* Recordings from before the module was first seen are of other builds. */
static bool count_cpu_seconds(const Query *query, double *seconds, GError **error)
{
    int64_t first_ns = 0;
    if (!snapshot_module_first_ns(query->snapshot, query->module, &first_ns, error))
        return false;
    uint64_t cpu_ns = 0;
    for (guint i = 0; i < query->segments->len; i++) {
        const SegmentSummary *summary = summary_at(query->segments, i);
        cpu_ns += summary->segment.end_ns >= first_ns ? summary->counters[COUNTER_CPU_NS] : 0;
    }
    *seconds = round((double)cpu_ns / NS_PER_MS) * NS_PER_MS / NS_PER_SECOND;
    return true;
}

ModuleProfile *query_module_profile(Query *query, const GArray *ranges, size_t model_steps,
                                    GError **error)
{
    const Module *module = query_module(query);
    if (module_is_missing(module)) {
        fail(error, "%s was imported without its code; import it again with --binary",
             module->path);
        return NULL;
    }
    g_autoptr(ModuleProfile) profile = module_profile_new();
    profile->module = module_copy(module);
    profile->weighting = weighting_name(query->weighting);
    profile->samples = count_samples(query);
    profile->is_exact = query->has_exact;
    if (!count_cpu_seconds(query, &profile->cpu_seconds, error))
        return NULL;

    block_counts_set(profile, query->profile, ranges, query->module);
    if (profile->transfers->len == 0 || profile->blocks->len == 0) {
        fail_code(error, ERROR_NOT_SAMPLED,
                  "no branch of %s was sampled; record it for longer, under its usual load",
                  module->path);
        return NULL;
    }

    if (model_steps > 0 && (!add_paths(query, model_steps, profile, error) ||
                            !query_add_instructions(query, profile, error)))
        return NULL;
    g_ptr_array_set_size(query->flags, 0);
    return g_steal_pointer(&profile);
}

ModuleProfile *query_module_profile_for_loops(const Query *query, const char *binary)
{
    if (query->segments->len > 0 || !query_has_loops(query))
        return NULL;
    Module *module = binary ? identify_file(binary, NULL) : NULL;
    return module || !binary ? module_profile_of_loops(module, NULL) : NULL;
}

static void add_files(GHashTable *set, GPtrArray *files, const char *file,
                      const FunctionInstance *instance)
{
    const char *names[] = {file, instance->file};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (*names[i] && g_hash_table_add(set, (void *)names[i]))
            g_ptr_array_add(files, (void *)names[i]);
    for (guint i = 0; i < instance->inlined->len; i++)
        add_files(set, files, "", instance->inlined->pdata[i]);
}

bool query_add_loops(const char *db, ModuleProfile *profile, GError **error)
{
    g_autoptr(GHashTable) set = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) files = g_ptr_array_new();
    for (guint i = 0; i < profile->functions->len; i++) {
        const ProfiledFunction *function = &g_array_index(profile->functions, ProfiledFunction, i);
        add_files(set, files, function->unit, function->body);
    }
    bool takes_all = profile->blocks->len == 0;
    if (files->len == 0 && !takes_all)
        return true;
    g_autoptr(Query) query = query_open(&(QueryOptions){db, .quiet = true}, error);
    g_autoptr(Findings) findings = query ? snapshot_findings(query->snapshot, files, error) : NULL;
    if (!findings)
        return false;
    profile->loops = json_object_new_array();
    for (guint i = 0; i < findings->ranked->len; i++) {
        const Finding *finding = finding_at(findings, i);
        if (takes_all || g_hash_table_contains(set, finding->loop->id.place.file))
            json_object_array_add(profile->loops, finding_to_json(finding, LOOP_FOR_PROFILE));
    }
    return true;
}
