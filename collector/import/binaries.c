#include "collector/import/binaries.h"

#include <string.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/regular_file.h"
#include "binary/x86/processor.h"
#include "collector/decoder/packed_stack.h"

enum {
    MAX_PLACES = 32, /* of one file, in as many processes */
    MAX_SEARCHES = 32,
    BUILD_ID_DIGITS = 2 * PERF_BUILD_ID_BYTES,
};

#define NO_MAPPINGS_PATH "(no mappings)"

typedef struct {
    char *path;
    int fd;
    FileFacts *facts;
    BranchFit bad_fit; /* of a mapping that it might have been for */
    bool is_used;
} Binary;

struct Binaries {
    Pipeline *pipeline;
    AddressSpaces *spaces;
    GPtrArray *named; /* Binary */
    GPtrArray *missing;
    unsigned searches; /* for moved text, which are slow */
};

static void binary_free(Binary *binary)
{
    if (!binary)
        return;
    g_free(binary->path);
    fd_clear(&binary->fd);
    file_facts_free(binary->facts);
    g_free(binary);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Binary, binary_free)

static Binary *binary_open(Pipeline *pipeline, const char *path, const GArray *branches,
                           GError **error)
{
    g_autoptr(Binary) binary = g_new0(Binary, 1);
    struct stat status;
    binary->path = g_canonicalize_filename(path, NULL);
    binary->fd = regular_file_open(path, &status, error);
    if (binary->fd >= 0)
        binary->facts = pipeline_examine(pipeline, binary->fd, path, FIT_OFFSETS, branches, error);
    return binary->facts ? g_steal_pointer(&binary) : NULL;
}

Binaries *binaries_new(char *const *paths, Pipeline *pipeline, AddressSpaces *spaces,
                       GError **error)
{
    g_autoptr(Binaries) binaries = g_new(Binaries, 1);
    *binaries =
        (Binaries){pipeline, spaces, g_ptr_array_new_with_free_func((GDestroyNotify)binary_free),
                   g_ptr_array_new_with_free_func(g_free), 0};
    for (; paths && *paths; paths++) {
        Binary *binary = binary_open(pipeline, *paths, NULL, error);
        if (!binary)
            return NULL;
        g_ptr_array_add(binaries->named, binary);
    }
    return g_steal_pointer(&binaries);
}

void binaries_free(Binaries *binaries)
{
    if (!binaries)
        return;
    g_ptr_array_unref(binaries->named);
    g_ptr_array_unref(binaries->missing);
    g_free(binaries);
}

/* perf keeps 20 bytes: it cuts a longer id, and older versions pad a shorter one with zeros. */
static bool has_build_id_of(const Binary *binary, const MappedFile *file)
{
    const char *real = binary->facts->build_id, *recorded = file->build_id;
    size_t length = MIN(strlen(real), BUILD_ID_DIGITS);
    return length > 0 && strncmp(real, recorded, length) == 0 &&
           !recorded[length + strspn(recorded + length, "0")];
}

static bool has_name_of(const Binary *binary, const MappedFile *file)
{
    const char *name = strrchr(binary->path, '/') + 1, *slash = strrchr(file->path, '/');
    const char *recorded = slash ? slash + 1 : file->path;
    return g_str_has_prefix(recorded, name) &&
           (!recorded[strlen(name)] || strcmp(recorded + strlen(name), " (deleted)") == 0);
}

static bool is_named_for(const Binary *binary, const MappedFile *file)
{
    return *file->build_id ? has_build_id_of(binary, file) : has_name_of(binary, file);
}

static const MappedFile *find_recorded(const Binaries *binaries, const Binary *binary,
                                       bool (*test)(const Binary *, const MappedFile *))
{
    const GPtrArray *files = address_spaces_files(binaries->spaces);
    for (guint i = 0; i < files->len; i++)
        if (test(binary, files->pdata[i]))
            return files->pdata[i];
    return NULL;
}

static bool try_branches(const Binaries *binaries, const Binary *binary, FitMode mode,
                         const GArray *branches, BranchFit *fit, GError **error)
{
    g_autoptr(FileFacts) facts =
        pipeline_examine(binaries->pipeline, binary->fd, binary->path, mode, branches, error);
    if (facts)
        *fit = facts->fit;
    return facts != NULL;
}

/* Leaves *found NULL if no file that the user named is for this mapping. */
static bool find_named(Binaries *binaries, const FileUse *use, Binary **found, GError **error)
{
    const MappedFile *file = use->file;
    for (int by_name = 1; by_name >= 0; by_name--) {
        for (guint i = 0; i < binaries->named->len; i++) {
            Binary *binary = binaries->named->pdata[i];
            if (by_name ? !is_named_for(binary, file)
                        : *file->build_id || !file->is_program ||
                              find_recorded(binaries, binary, is_named_for))
                continue;
            BranchFit fit = {0};
            if (!*file->build_id &&
                !try_branches(binaries, binary, FIT_OFFSETS, use->branches, &fit, error))
                return false;
            if (branch_fit_is_good(fit) || (by_name && fit.tried == 0)) {
                *found = binary;
                return true;
            }
            binary->bad_fit = by_name || !binary->bad_fit.tried ? fit : binary->bad_fit;
        }
    }
    return true;
}

/* At the recorded path, or where perf record keeps its copies. */
static Binary *find_on_disk(const Binaries *binaries, const FileUse *use, char **problem)
{
    const MappedFile *file = use->file;
    g_autoptr(GError) error = NULL;
    g_autoptr(Binary) binary = binary_open(binaries->pipeline, file->path, use->branches, &error);
    if (binary && (*file->build_id ? has_build_id_of(binary, file)
                                   : !use->branches->len || branch_fit_is_good(binary->facts->fit)))
        return g_steal_pointer(&binary);
    if (strlen(file->build_id) > 2) {
        g_autofree char *copy = g_strdup_printf("%s/.debug/.build-id/%.2s/%s/elf", g_get_home_dir(),
                                                file->build_id, file->build_id + 2);
        g_autoptr(Binary) kept = binary_open(binaries->pipeline, copy, NULL, NULL);
        if (kept && has_build_id_of(kept, file))
            return g_steal_pointer(&kept);
    }
    if (strcmp(file->path, NO_MAPPINGS_PATH) == 0)
        *problem = g_strdup("the recording names no files, as it has no mmap lines");
    else if (error && error->code == ENOENT)
        *problem = g_strdup_printf("%s is not here", file->path);
    else
        *problem = error ? g_strdup(error->message)
                         : g_strdup_printf("%s is another build than was recorded", file->path);
    return NULL;
}

bool binaries_supply(const FileUse *use, void *context, GError **error)
{
    Binaries *binaries = context;
    const MappedFile *file = use->file;
    Binary *named = NULL;
    if (!find_named(binaries, use, &named, error))
        return false;
    if (named) {
        named->is_used = true;
        int fd = dup(named->fd);
        if (fd < 0)
            return fail_errno(error, errno, "cannot open %s (see ulimit -n)", named->path);
        pipeline_add_file(binaries->pipeline, file->key, fd, named->path);
        return true;
    }
    g_autofree char *problem = NULL;
    g_autoptr(Binary) found = find_on_disk(binaries, use, &problem);
    if (found) {
        pipeline_add_file(binaries->pipeline, file->key, g_steal_fd(&found->fd), file->path);
        return true;
    }
    pipeline_add_missing_file(binaries->pipeline, file->key, file->path, file->build_id);
    g_ptr_array_add(binaries->missing,
                    *file->build_id ? g_strdup_printf("%s (build id %s)", problem, file->build_id)
                                    : g_steal_pointer(&problem));
    return true;
}

/* Even with a build id the branches must fit, since only they show what the memory held. */
static bool try_guess(Binaries *binaries, const GArray *addresses, Placement guess,
                      Placement *found, GError **error)
{
    g_autoptr(GArray) branches = g_array_copy((GArray *)addresses);
    for (guint i = 0; i < branches->len; i++) {
        Branch *branch = &g_array_index(branches, Branch, i);
        *branch = (Branch){branch->from - guess.bias, branch->to - guess.bias};
    }
    BranchFit fit = {0};
    for (guint i = 0; i < binaries->named->len && !branch_fit_is_good(fit); i++) {
        const Binary *binary = binaries->named->pdata[i];
        if ((is_named_for(binary, guess.file) ||
             (!*guess.file->build_id && guess.file->is_program)) &&
            !try_branches(binaries, binary, FIT_OFFSETS, branches, &fit, error))
            return false;
    }
    g_autofree char *problem = NULL;
    g_autoptr(Binary) on_disk =
        branch_fit_is_good(fit)
            ? NULL
            : find_on_disk(binaries, &(FileUse){guess.file, .branches = branches}, &problem);
    if (on_disk && !try_branches(binaries, on_disk, FIT_OFFSETS, branches, &fit, error))
        return false;
    if (branch_fit_is_good(fit))
        *found = guess;
    return true;
}

/* For text that had moved whole before the recording began, which then names no file for it. */
static bool search_in(Binaries *binaries, const Binary *binary, const GArray *branches,
                      uint64_t size, Placement *found, GError **error)
{
    BranchFit fit = {0};
    for (guint i = 0; i < binary->facts->segments->len && !found->file; i++) {
        CodeSegment segment = g_array_index(binary->facts->segments, CodeSegment, i);
        if (size < MIN(segment.size, HUGE_PAGE_BYTES))
            continue;
        if (!fit.tried && binaries->searches++ < MAX_SEARCHES &&
            !try_branches(binaries, binary, FIT_ADDRESSES, branches, &fit, error))
            return false;
        uint64_t start = segment.vaddr + fit.bias;
        if (!branch_fit_is_good((BranchFit){.tried = branches->len, .fitted = fit.fitted}) ||
            g_array_index(branches, Branch, 0).from - start >= segment.size)
            continue;
        MappingEvent file = {.path = binary->path};
        g_strlcpy(file.build_id, binary->facts->build_id, sizeof file.build_id);
        *found = (Placement){address_spaces_intern_file(binaries->spaces, &file),
                             start - segment.offset};
    }
    return true;
}

bool binaries_find_original(const GArray *branches, uint64_t size, const Placement *guesses,
                            size_t guess_count, Placement *found, void *context, GError **error)
{
    Binaries *binaries = context;
    for (size_t i = 0; i < guess_count && !found->file; i++)
        if (guesses[i].file && !try_guess(binaries, branches, guesses[i], found, error))
            return false;
    for (guint i = 0; i < binaries->named->len && !found->file; i++)
        if (!search_in(binaries, binaries->named->pdata[i], branches, size, found, error))
            return false;
    return true;
}

/* Announces the binary's segments at that bias, and takes their branches off the list. */
static bool place_at(const Binary *binary, uint64_t bias, GArray *branches, EventVisitor visit,
                     void *context, GError **error)
{
    for (guint i = 0; i < binary->facts->segments->len; i++) {
        CodeSegment segment = g_array_index(binary->facts->segments, CodeSegment, i);
        PerfEvent event = {.kind = EVENT_MAPPING};
        event.mapping = (MappingEvent){segment.vaddr + bias, segment.size, segment.offset,
                                       .path = binary->path};
        g_strlcpy(event.mapping.build_id, binary->facts->build_id, sizeof event.mapping.build_id);
        if (!visit(&event, context, error))
            return false;
        for (guint j = branches->len; j-- > 0;)
            if (g_array_index(branches, Branch, j).from - event.mapping.start < segment.size)
                g_array_remove_index_fast(branches, j);
    }
    return true;
}

bool binaries_place(Binaries *binaries, GArray *branches, EventVisitor visit, void *context,
                    GError **error)
{
    if (binaries->named->len == 0) {
        PerfEvent all = {.kind = EVENT_MAPPING};
        all.mapping = (MappingEvent){.start = 1, .size = STACK_MISPREDICTED - 1, .offset = 1};
        all.mapping.path = NO_MAPPINGS_PATH;
        return visit(&all, context, error);
    }
    for (guint i = 0; i < binaries->named->len; i++) {
        const Binary *binary = binaries->named->pdata[i];
        for (int places = 0; places < MAX_PLACES; places++) {
            BranchFit fit;
            if (!try_branches(binaries, binary, FIT_ADDRESSES, branches, &fit, error))
                return false;
            if (!branch_fit_is_good(fit) && places == 0)
                return fail(error,
                            "the recorded branches do not fit the code of %s; name the build that "
                            "was recorded, or add --show-mmap-events to perf script",
                            binary->path);
            if (!branch_fit_is_good(fit))
                break;
            if (!place_at(binary, fit.bias, branches, visit, context, error))
                return false;
        }
    }
    return true;
}

/* NULL if several programs ran, as there is no telling which one the user meant. */
static const MappedFile *find_only_program(const Binaries *binaries)
{
    const GPtrArray *files = address_spaces_files(binaries->spaces);
    const MappedFile *found = NULL;
    for (guint i = 0; i < files->len; i++) {
        const MappedFile *file = files->pdata[i];
        if (!file->is_program || !file->key || !*file->build_id)
            continue;
        if (found && strcmp(found->build_id, file->build_id) != 0)
            return NULL;
        found = file;
    }
    return found;
}

bool binaries_check_used(const Binaries *binaries, GError **error)
{
    for (guint i = 0; i < binaries->named->len; i++) {
        const Binary *binary = binaries->named->pdata[i];
        if (binary->is_used ||
            (!binary->bad_fit.tried && find_recorded(binaries, binary, is_named_for)))
            continue;
        if (binary->bad_fit.tried)
            return fail(error,
                        "%s does not match the recording: only %u of %u recorded branches fit its "
                        "code; name the build that was recorded",
                        binary->path, binary->bad_fit.fitted, binary->bad_fit.tried);
        const MappedFile *meant =
            find_recorded(binaries, binary, has_name_of) ?: find_only_program(binaries);
        if (meant)
            return fail(error,
                        "%s does not match the recording: its build id is %s, and that of the "
                        "recorded %s is %s; name the build that was recorded",
                        binary->path, *binary->facts->build_id ? binary->facts->build_id : "none",
                        meant->path, meant->build_id);
        return fail(error,
                    "%s does not match the recording: no mapping has its build id or its name; "
                    "name a file that the recorded program ran",
                    binary->path);
    }
    return true;
}

const GPtrArray *binaries_missing(const Binaries *binaries)
{
    return binaries->missing;
}
