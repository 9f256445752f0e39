#include "compiler/module_file.h"

#include "base/error.h"
#include "base/fd.h"
#include "base/regular_file.h"
#include "base/sorted.h"
#include "binary/symbols/identify.h"
#include "binary/symbols/symbolizer.h"
#include "compiler/lines/instruction_places.h"
#include "compiler/lines/line_counts.h"
#include "compiler/marks/signatures.h"
#include "compiler/marks/superblock_steps.h"
#include "compiler/marks/transitions.h"
#include "compiler/probes/probe_trees.h"

struct ModuleFile {
    Module *module; /* under this file's path, because debug files are sought beside it */
    int fd;
    Symbolizer *symbolizer;
};

ModuleFile *module_file_open(const Module *module, const char *path, GError **error)
{
    struct stat status;
    int fd = regular_file_open(path, &status, error);
    if (fd < 0)
        return NULL;
    g_autofree char *real_path = realpath(path, NULL);
    ModuleFile *file = g_new(ModuleFile, 1);
    *file = (ModuleFile){module_new(real_path ?: path, module->build_id, module->code_hash), fd,
                         symbolizer_new(SYSTEM_DEBUG_FOLDER)};
    return file;
}

void module_file_free(ModuleFile *file)
{
    if (!file)
        return;
    symbolizer_free(file->symbolizer);
    fd_clear(&file->fd);
    module_free(file->module);
    g_free(file);
}

bool module_file_check(const Module *wanted, const char *path, GError **error)
{
    g_autoptr(Module) file = identify_file(path, error);
    if (!file)
        return false;
    if (module_matches_file(wanted, file))
        return true;
    return fail(error,
                "%s is a different build from the one that was recorded, %s (%s %s); name that "
                "build or its debug file, or record this one",
                path, wanted->path, wanted->build_id[0] ? "build id" : "code hash",
                wanted->build_id[0] ? wanted->build_id : wanted->code_hash);
}

GArray *module_profile_path_addresses(const ModuleProfile *profile)
{
    GArray *addresses = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (guint i = 0; i < profile->paths->len; i++) {
        const GArray *edges = g_array_index(profile->paths, PathCount, i).edges;
        for (guint j = 0; j < edges->len; j++) {
            const Transfer *edge = &g_array_index(edges, Transfer, j);
            g_array_append_vals(addresses, (uint64_t[]){edge->from, edge->to}, 2);
        }
    }
    addresses_sort_unique(addresses);
    return addresses;
}

static GArray *block_starts(const ModuleProfile *profile)
{
    GArray *starts = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (guint i = 0; i < profile->blocks->len; i++)
        g_array_append_val(starts, g_array_index(profile->blocks, BlockCount, i).start);
    return starts;
}

bool module_file_llvm_blocks(ModuleFile *file, const ModuleProfile *profile, LlvmBlocks *map,
                             GError **error)
{
    g_autoptr(GArray) starts = block_starts(profile);
    return symbolizer_llvm_blocks(file->symbolizer, file->module, file->fd, starts, map, error);
}

bool module_file_has_probes(ModuleFile *file, const ModuleProfile *profile)
{
    g_autoptr(GArray) starts = block_starts(profile);
    g_auto(ProbeMap) map = probe_map_new();
    return symbolizer_probes(file->symbolizer, file->module, file->fd, starts, &map, NULL) &&
           map.probes->len > 0;
}

static bool add_probe_counts(ModuleFile *file, const SourceMap *sources, const GArray *starts,
                             const CallContexts *contexts, ModuleProfile *profile, GError **error)
{
    g_auto(ProbeMap) map = probe_map_new();
    if (!symbolizer_probes(file->symbolizer, file->module, file->fd, starts, &map, error))
        return false;
    probe_counts_free(g_steal_pointer(&profile->probes));
    profile->probes = probe_trees_count(profile, &map, sources, contexts);
    return true;
}

static bool add_mark_counts(ModuleFile *file, const SourceMap *map, ModuleProfile *profile,
                            GError **error)
{
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (guint i = 0; i < map->scopes->len; i++) {
        const SourceScope *scope = &g_array_index(map->scopes, SourceScope, i);
        if (scope->caller == NO_SCOPE)
            g_array_append_val(entries, scope->entry);
    }
    addresses_sort_unique(entries);
    g_autoptr(GArray) marks =
        symbolizer_block_marks(file->symbolizer, file->module, file->fd, entries, error);
    if (!marks)
        return false;
    g_array_set_size(profile->mark_counts, 0);
    profile->marked_by = 0;
    for (guint i = 0; i < marks->len; i++) {
        const BlockMark *mark = &g_array_index(marks, BlockMark, i);
        if (mark->kind == BLOCK_MARK_FUNCTION)
            profile->marked_by |= gcc_versions_of((uint32_t)mark->function ?: OLDEST_GCC);
    }
    if (marks->len > 0) {
        g_autoptr(MarkGraph) graph = mark_graph_new(profile, marks);
        transitions_count(graph, profile->mark_counts);
        superblock_steps_list(graph, profile->mark_counts);
        mark_counts_sort(profile->mark_counts);
        signatures_add(marks, profile->mark_counts);
    }
    return true;
}

bool module_file_annotate(ModuleFile *file, const CallContexts *contexts, ModuleProfile *profile,
                          GError **error)
{
    g_autoptr(GArray) starts = block_starts(profile);
    g_autoptr(SourceMap) map =
        symbolizer_map(file->symbolizer, file->module, file->fd, starts, error);
    if (!map)
        return false;
    line_counts_set(profile, map);
    instruction_places_set(profile, map);
    if (profile->functions->len == 0)
        return fail(error,
                    "%s has %s for the code that ran; build it with -g, or name its debug file "
                    "with --binary",
                    file->module->path,
                    map->spans->len ? "only line tables, without the lines of functions,"
                                    : "no debug information");
    if (!add_mark_counts(file, map, profile, error) ||
        !add_probe_counts(file, map, starts, contexts, profile, error))
        return false;

    g_autoptr(GArray) ends = module_profile_path_addresses(profile);
    g_ptr_array_set_size(profile->positions, 0);
    return ends->len == 0 ||
           symbolizer_locate(file->symbolizer, file->module, file->fd, (uint64_t *)ends->data,
                             ends->len, profile->positions, error);
}
