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

void diagnose_marks(const CompilerCall *call)
{
    if (!call->uses_lto)
        return;
    g_autofree char *compiler = cmake_setting(call, "^CMAKE_\\w+_COMPILER_LAUNCHER:.*(;cc;)");
    g_autofree char *linker = cmake_setting(call, "^CMAKE_\\w+_LINKER_LAUNCHER:.*(;cc;)");
    if (compiler && !linker)
        notice_once(call, "this build gets no marks, because with -flto the link writes them; give "
                          "CMAKE_C_LINKER_LAUNCHER and CMAKE_CXX_LINKER_LAUNCHER the value of the "
                          "compiler's launcher");
}

static bool is_found_near(const ProfileIndex *index, const char *unit, const char *file,
                          const char *top)
{
    g_autofree char *path = source_find_near(unit, file, top);
    g_auto(SourceMatch) match = path ? source_match(index, path) : (SourceMatch){0};
    return match.unit == unit;
}

/* A source may lie outside the project's folder, so its own is searched too. */
static bool has_profiled_source(const ProfileIndex *index, const char *project, const char *source)
{
    g_autofree char *folder = g_path_get_dirname(source);
    g_autofree char *top_file = g_build_filename(project, "CMakeLists.txt", NULL);
    const char *top = path_below(source, project) ? project : folder;
    FOR_EACH_PROFILED_SOURCE (unit, index)
        if (is_found_near(index, unit, source, top) ||
            is_found_near(index, unit, top_file, project))
            return true;
    return false;
}

/* The heaviest function that the source defines and the profile has from a file that is gone. */
static const IndexEntry *find_orphan(const ProfileIndex *index, const SourceMatch *source,
                                     double *share)
{
    const IndexEntry *heaviest = NULL;
    for (guint i = 0; i < index->entries->len; i++) {
        const IndexEntry *entry = &g_array_index(index->entries, IndexEntry, i);
        const GPtrArray *siblings = g_hash_table_lookup(index->sources, entry->file);
        if (!name_clashes(entry, source->definitions) || !siblings ||
            (strcmp(entry->name, "main") == 0 && siblings->len > 1))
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
    FOR_EACH_PROFILED_SOURCE (unit, index)
        if (path_ends_with(unit, name))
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

static void diagnose_unprofiled(const CompilerCall *call, CachedProfile *profile,
                                const SourceMatch *source)
{
    const ProfileIndex *index = cached_profile_index(profile, NULL);
    g_autofree char *project = project_to_check(call, index, source->path);
    double share = 0;
    const IndexEntry *orphan = find_orphan(index, source, &share);
    if (project && index->entries->len > 0 && !has_profiled_source(index, project, source->path))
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

void diagnose_source(const CompilerCall *call, Compiler compiler, CachedProfile *profile,
                     const SourceMatch *source, const NameRemap *remap)
{
    if (remap->is_unprofiled)
        diagnose_unprofiled(call, profile, source);
    if (remap->lacks_unique_names)
        notice_once(call,
                    "the static functions of %s get no counts, because their names are unique only "
                    "in this build; give the profiled one -funique-internal-linkage-names too",
                    source->given);
    const GPtrArray *entries =
        g_hash_table_lookup(cached_profile_index(profile, NULL)->sources, source->unit ?: "");
    const IndexEntry *first = entries ? entries->pdata[0] : NULL;
    if (first && producer_differs(first->producer, compiler_producer(compiler)))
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

/* Whether it has next to none of the profile's weight, by the names of functions and sources. */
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

    double all = 0, found = 0;
    for (guint i = 0; i < index->entries->len; i++) {
        const IndexEntry *entry = &g_array_index(index->entries, IndexEntry, i);
        g_autofree char *stem = stem_of(*entry->unit ? entry->unit : entry->file);
        all += entry->share;
        if (g_hash_table_contains(functions, entry->name) || g_hash_table_contains(stems, stem))
            found += entry->share;
    }
    return found < LEAST_SHARE_FOUND * all;
}

void diagnose_program(const CompilerCall *call, CachedProfile *profile)
{
    const ProfileIndex *index = cached_profile_index(profile, NULL);
    const char *program = compiler_call_result(call);
    if (index && is_other_program(index, call))
        notice_once(call,
                    "%s was not optimized by the profile: %s is of another program, %s; record %s "
                    "and export its own profile, if its speed matters",
                    program, cached_profile_path(profile), index->program, program);
}
