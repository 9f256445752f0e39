#include "compiler/cc/foreign.h"

#include <fcntl.h>
#include <string.h>

#include "base/fd.h"
#include "base/path.h"
#include "binary/symbols/mapped_elf.h"
#include "binary/symbols/names.h"
#include "compiler/cc/cmake.h"
#include "compiler/cc/notice.h"
#include "compiler/cc/unit.h"

/* Unrelated C++ programs share some of their library's templates. */
#define LEAST_SHARE_FOUND 0.1
#define SHARE_WORTH_A_NOTICE 0.01

static bool is_unit(const ProfileIndex *index, const char *unit, const char *path)
{
    g_autoptr(Definitions) definitions = path ? definitions_read(path) : NULL;
    return path && g_strcmp0(unit_of_source(index, path, definitions), unit) == 0;
}

/* A source may lie outside the project's folder, so its own is searched too. */
static bool has_profiled_source(const ProfileIndex *index, const char *project, const char *source)
{
    g_autofree char *absolute = g_canonicalize_filename(source, NULL);
    g_autofree char *folder = g_path_get_dirname(absolute);
    g_autofree char *top_file = g_build_filename(project, "CMakeLists.txt", NULL);
    const char *top = path_below(absolute, project) ? project : folder;
    GHashTableIter each;
    g_hash_table_iter_init(&each, index->sources);
    for (const char *unit; g_hash_table_iter_next(&each, (void **)&unit, NULL);) {
        g_autofree char *near = unit_near(unit, absolute, top);
        g_autofree char *in_project = unit_near(unit, top_file, project);
        if (is_unit(index, unit, near) || is_unit(index, unit, in_project))
            return true;
    }
    return false;
}

/* The heaviest function that the source defines, and that the profile has from a file that is gone.
 */
static const IndexEntry *find_orphan(const ProfileIndex *index, const char *source,
                                     const Definitions *definitions, double *share)
{
    const IndexEntry *heaviest = NULL;
    for (guint i = 0; i < index->entries->len; i++) {
        const IndexEntry *entry = &g_array_index(index->entries, IndexEntry, i);
        const GPtrArray *siblings = g_hash_table_lookup(index->sources, entry->file);
        if (!entry_clashes(entry, definitions) || !siblings ||
            (strcmp(entry->name, "main") == 0 && siblings->len > 1))
            continue;
        g_autofree char *path = unit_near(entry->file, source, "/");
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
    GHashTableIter each;
    g_hash_table_iter_init(&each, index->sources);
    for (const char *unit; g_hash_table_iter_next(&each, (void **)&unit, NULL);)
        if (path_ends_with(unit, name))
            return true;
    return false;
}

/*
 * NULL where the link will show another program: CMake may link without us, and a linked program
 * tells only the names of its sources.
 */
static char *project_to_check(const CompilerCall *call, const ProfileIndex *index,
                              const char *source)
{
    g_auto(CmakeBuild) cmake = cmake_build_of(call);
    if (cmake.source_folder || !has_profiled_name(index, source))
        return g_steal_pointer(&cmake.source_folder);
    g_autofree char *absolute = g_canonicalize_filename(source, NULL);
    return project_of(absolute)
               ?: path_below(absolute, path_here()) ? g_strdup(path_here())
                                                    : g_path_get_dirname(absolute);
}

void foreign_check_source(const CompilerCall *call, CachedProfile *profile, const char *source,
                          const Definitions *definitions)
{
    const ProfileIndex *index = profile_index(profile, NULL);
    g_autofree char *project = project_to_check(call, index, source);
    double share = 0;
    const IndexEntry *orphan = find_orphan(index, source, definitions, &share);
    if (project && index->entries->len > 0 && !has_profiled_source(index, project, source))
        notice_once(call,
                    "%s is not optimized by the profile: %s is of another program, %s; record this "
                    "one and export its own profile, if its speed matters",
                    project, profile_path(profile), index->program);
    else if (orphan && share >= SHARE_WORTH_A_NOTICE)
        notice_once(call,
                    "%s gets no counts for %s, which the profile has from %s; if that file was "
                    "renamed or divided, %.0f%% of the profile's weight is lost until you record "
                    "again",
                    source, orphan->identifier, orphan->file, 100 * share);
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

static bool is_foreign_program(const ProfileIndex *index, const CompilerCall *call)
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
        g_autoptr(Definitions) definitions = definitions_read(call->sources->pdata[i]);
        g_hash_table_add(
            stems, stem_of(unit_of_source(index, call->sources->pdata[i], definitions) ?: ""));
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

void foreign_check_program(const CompilerCall *call, CachedProfile *profile)
{
    const ProfileIndex *index = profile_index(profile, NULL);
    const char *program = compiler_call_result(call);
    if (index && is_foreign_program(index, call))
        notice_once(call,
                    "%s was not optimized by the profile: %s is of another program, %s; record %s "
                    "and export its own profile, if its speed matters",
                    program, profile_path(profile), index->program, program);
}
