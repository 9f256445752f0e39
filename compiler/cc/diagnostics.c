#include "compiler/cc/diagnostics.h"

#include <fcntl.h>
#include <string.h>

#include "base/fd.h"
#include "base/path.h"
#include "binary/elf/mapped_elf.h"
#include "binary/elf/names.h"
#include "compiler/cc/notice.h"
#include "compiler/lines/discriminators.h"

/* Unrelated C++ programs share some of their library's templates. */
#define LEAST_SHARE_FOUND 0.1
#define SHARE_WORTH_A_NOTICE 0.01

/* The compiler runs in the top folder of the build, or below it. */
static char *read_cmake_cache(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, "CMakeCache.txt", NULL);
    g_autofree char *parent = g_path_get_dirname(folder);
    char *text = NULL;
    if (g_file_get_contents(path, &text, NULL, NULL) || strcmp(parent, folder) == 0)
        return text;
    return read_cmake_cache(parent);
}

/* The pattern's group in the first line of CMake's cache that it matches. NULL without CMake. */
static char *cmake_setting(const CompilerCall *call, const char *pattern)
{
    g_autofree char *cache =
        strstr(compiler_call_result(call), "CMakeFiles/") ? read_cmake_cache(path_here()) : NULL;
    if (!cache)
        return NULL;
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(regex, cache, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

void diagnose_lto(const CompilerCall *call, const char *loss)
{
    if (!call->uses_lto)
        return;
    g_autofree char *compiler = cmake_setting(call, "^CMAKE_\\w+_COMPILER_LAUNCHER:.*(;cc;)");
    g_autofree char *linker = cmake_setting(call, "^CMAKE_\\w+_LINKER_LAUNCHER:.*(;cc;)");
    if (compiler && !linker)
        notice_once(call,
                    "this build %s, because with -flto the link makes the code; give "
                    "CMAKE_<LANG>_LINKER_LAUNCHER, as in CMAKE_C_LINKER_LAUNCHER, the value of the "
                    "compiler's launcher",
                    loss);
}

static bool is_found_near(const ProfileIndex *index, const char *unit, const char *file,
                          const char *top)
{
    g_autofree char *path = source_find_near(unit, file, top);
    g_auto(SourceMatch) match = path ? source_match(index, path) : (SourceMatch){0};
    return g_strcmp0(match.unit, unit) == 0;
}

/* A source may lie outside the project's folder, so its own is searched too. */
static bool has_profiled_source(const ProfileIndex *index, const char *project, const char *source)
{
    g_autofree char *folder = g_path_get_dirname(source);
    g_autofree char *top_file = g_build_filename(project, "CMakeLists.txt", NULL);
    const char *top = path_below(source, project) ? project : folder;
    g_autoptr(GPtrArray) units = profile_index_heaviest_sources(index);
    for (guint i = 0; i < units->len; i++)
        if (is_found_near(index, units->pdata[i], source, top) ||
            is_found_near(index, units->pdata[i], top_file, project))
            return true;
    return false;
}

static bool has_more_than_main(const ProfileIndex *index, const char *source)
{
    const GPtrArray *entries = profile_index_of_source(index, source);
    for (guint i = 0; i < entries->len; i++)
        if (strcmp(((const IndexEntry *)entries->pdata[i])->name, "main") != 0)
            return true;
    return false;
}

/* The heaviest function that the source defines and the profile has from a file that is gone. */
static const IndexEntry *find_orphan(const ProfileIndex *index, const SourceMatch *source,
                                     double *share)
{
    const IndexEntry *heaviest = NULL;
    for (guint i = 0; i < source->entries->len; i++) {
        const IndexEntry *entry = source->entries->pdata[i];
        if (!name_clashes(entry, source->definitions) ||
            (strcmp(entry->name, "main") == 0 && has_more_than_main(index, entry->file)))
            continue;
        g_autofree char *path = source_find_near(entry->file, source->path, "/");
        if (path)
            continue;
        *share += entry->share;
        heaviest = heaviest && heaviest->share >= entry->share ? heaviest : entry;
    }
    return heaviest;
}

static bool has_profiled_name(const ProfileIndex *index, const char *source)
{
    g_autofree char *name = g_path_get_basename(source);
    g_autofree char *stem = stem_of(source);
    g_autoptr(GPtrArray) units = profile_index_sources_of_stem(index, stem);
    for (guint i = 0; i < units->len; i++)
        if (path_ends_with(units->pdata[i], name))
            return true;
    return false;
}

/*
 * Usually the link finds out that the profile is another program's, and this returns NULL. But
 * CMake may link without us, and a link is misled by a source that has the name of a profiled one.
 */
static char *project_to_check(const CompilerCall *call, const ProfileIndex *index,
                              const char *source)
{
    char *project = cmake_setting(call, "^CMAKE_HOME_DIRECTORY:INTERNAL=(.+)");
    if (project || !has_profiled_name(index, source))
        return project;
    return source_project_of(source)
               ?: path_below(source, path_here()) ? g_strdup(path_here())
                                                  : g_path_get_dirname(source);
}

static GBytes *leave_note(void *has_source, GError **error G_GNUC_UNUSED)
{
    return *(bool *)has_source ? g_bytes_new_static("", 0) : NULL;
}

/*
 * Whether the profile has several modules, and some compilation in this project has found its
 * source there, as this one has if it `has_source`. What such a profile lacks was never sampled,
 * which is true of most tools, tests and plug-ins of a tree, and is worth no notice.
 */
static bool is_of_whole_build(CachedProfile *profile, bool has_source)
{
    if (cached_profile_index(profile, NULL)->modules < 2)
        return false;
    g_autofree char *inside = g_build_filename(path_here(), "Makefile", NULL);
    g_autofree char *project = source_project_of(inside);
    g_autofree char *suffix = g_strdup_printf("in-%x", g_str_hash(project ?: path_here()));
    g_autofree char *note = cached_profile_note(profile, suffix, leave_note, &has_source);
    return note;
}

static void diagnose_unprofiled(const CompilerCall *call, Compiler compiler, CachedProfile *profile,
                                const SourceMatch *source)
{
    const ProfileIndex *index = cached_profile_index(profile, NULL);
    g_autofree char *project =
        is_of_whole_build(profile, false) ? NULL : project_to_check(call, index, source->path);
    double share = 0;
    const IndexEntry *orphan = find_orphan(index, source, &share);
    /* The plugin follows a function into another file. */
    if (orphan && compiler.family == COMPILER_GCC &&
        orphan->marked_by & gcc_versions_of(compiler.version))
        orphan = NULL;
    if (project && index->functions > 0 && !has_profiled_source(index, project, source->path))
        notice_once(call,
                    "%s is not optimized by the profile: %s is of another program, %s; record this "
                    "one and export its own profile, if its speed matters",
                    project, cached_profile_path(profile), index->program);
    else if (orphan && share >= SHARE_WORTH_A_NOTICE)
        notice_once(call,
                    "%s gets no counts for %s, which the profile has from %s; if that file was "
                    "renamed or divided, %.0f%% of the profile's weight is lost until you record "
                    "again",
                    source->given, orphan->identifier, orphan->file, 100 * share);
}

static bool has_build_by(const SourceMatch *source, Producer producer)
{
    bool has_other = false;
    for (guint i = 0; i < source->entries->len; i++) {
        const IndexEntry *entry = source->entries->pdata[i];
        if (entry->unit == source->unit && entry->producer == producer)
            return true;
        has_other |= entry->unit == source->unit && producer_differs(entry->producer, producer);
    }
    return !has_other;
}

void diagnose_source(const CompilerCall *call, Compiler compiler, CachedProfile *profile,
                     const SourceMatch *source, const NameRemap *remap)
{
    if (remap->is_unprofiled)
        diagnose_unprofiled(call, compiler, profile, source);
    if (source->unit)
        is_of_whole_build(profile, true);
    if (remap->lacks_unique_names)
        notice_once(call,
                    "the static functions of %s get no counts, because their names are unique only "
                    "in this build; give the profiled one -funique-internal-linkage-names too",
                    source->given);
    if (source->unit && !has_build_by(source, compiler_producer(compiler)))
        notice_once(
            call,
            "%s gets only some of its counts, because %s did not build the profiled program; "
            "record a build by this compiler",
            source->given, compiler.family == COMPILER_GCC ? "GCC" : "Clang");
}

/* Adds the names of its functions, and the stems of its sources. */
static void read_symbols(const char *path, GHashTable *functions, GHashTable *stems)
{
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    g_autoptr(Elf) elf = mapped_elf_open(fd);
    GElf_Shdr header;
    Elf_Data *data = elf_getdata(section_named(elf, ".symtab", &header), NULL);
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(elf, header.sh_link, symbol.st_name) ?: "";
        if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF)
            g_hash_table_add(functions, name_of_original(name));
        else if (GELF_ST_TYPE(symbol.st_info) == STT_FILE)
            g_hash_table_add(stems, stem_of(name));
    }
}

/* Objects are named after their sources. Fails if a library of the build may hold more of them. */
static bool read_inputs(const CompilerCall *call, GHashTable *stems)
{
    bool is_all = true;
    for (guint i = 0; i < call->arguments->len; i++) {
        const Argument *argument = &g_array_index(call->arguments, Argument, i);
        is_all &=
            !g_str_has_suffix(argument->word, ".a") && !g_str_has_prefix(argument->word, "-L");
        if (argument->kind == ARGUMENT_OPTION)
            continue;
        char *stem = stem_of(argument->word);
        /* Automake puts the target's name ahead of the source's. */
        for (const char *dash = stem; (dash = strchr(dash, '-'));)
            g_hash_table_add(stems, g_strdup(++dash));
        g_hash_table_add(stems, stem);
    }
    return is_all;
}

/* Adds the entries of the stem's sources to the weight found of each module. */
static bool finds_module_by_stem(const ProfileIndex *index, const char *stem, double *found)
{
    g_autoptr(GPtrArray) units = profile_index_sources_of_stem(index, stem);
    for (guint i = 0; i < units->len; i++) {
        const GPtrArray *entries = profile_index_of_source(index, units->pdata[i]);
        for (guint j = 0; j < entries->len; j++) {
            const IndexEntry *entry = entries->pdata[j];
            if ((!*entry->unit || strcmp(entry->unit, units->pdata[i]) == 0) &&
                (found[entry->module] += entry->module_share) >= LEAST_SHARE_FOUND)
                return true;
        }
    }
    return false;
}

/* The same for the entries of a function, unless they were found by their stem. */
static bool finds_module_by_name(const ProfileIndex *index, const char *name, GHashTable *stems,
                                 double *found)
{
    g_autofree char *identifier = identifier_of(name);
    const GPtrArray *entries = *identifier ? profile_index_of_identifier(index, identifier) : NULL;
    for (guint i = 0; entries && i < entries->len; i++) {
        const IndexEntry *entry = entries->pdata[i];
        if (strcmp(entry->name, name) != 0)
            continue;
        g_autofree char *stem = stem_of(*entry->unit ? entry->unit : entry->file);
        if (!g_hash_table_contains(stems, stem) &&
            (found[entry->module] += entry->module_share) >= LEAST_SHARE_FOUND)
            return true;
    }
    return false;
}

/* Whether it has next to none of any module's weight, by the names of functions and sources. */
static bool is_other_program(const ProfileIndex *index, const CompilerCall *call)
{
    g_autoptr(GHashTable) functions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) stems = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    read_symbols(compiler_call_result(call), functions, stems);
    g_hash_table_remove(functions, "main");
    /* Stripping and whole-program optimization leave no names of sources. */
    bool names_sources = g_hash_table_size(stems) > 0 && !call->uses_lto &&
                         !g_hash_table_contains(stems, "<artificial>");
    if (!read_inputs(call, stems) && !names_sources)
        return false;
    for (guint i = 0; i < call->sources->len; i++) {
        g_auto(SourceMatch) source = source_match(index, call->sources->pdata[i]);
        g_hash_table_add(stems, stem_of(source.unit ?: ""));
    }

    g_autofree double *found = g_new0(double, index->modules);
    GHashTableIter each;
    g_hash_table_iter_init(&each, stems);
    for (void *stem; g_hash_table_iter_next(&each, &stem, NULL);)
        if (finds_module_by_stem(index, stem, found))
            return false;
    g_hash_table_iter_init(&each, functions);
    for (void *name; g_hash_table_iter_next(&each, &name, NULL);)
        if (finds_module_by_name(index, name, stems, found))
            return false;
    return true;
}

void diagnose_program(const CompilerCall *call, CachedProfile *profile)
{
    const ProfileIndex *index = cached_profile_index(profile, NULL);
    const char *program = compiler_call_result(call);
    if (index && index->functions > 0 && !is_of_whole_build(profile, false) &&
        is_other_program(index, call))
        notice_once(call,
                    "%s was not optimized by the profile: %s is of another program, %s; record %s "
                    "and export its own profile, if its speed matters",
                    program, cached_profile_path(profile), index->program, program);
}
