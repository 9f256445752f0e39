/*
 * Cargo does not rebuild when its wrapper changes, so it is told in two ways. It keeps the results
 * of each answer to `rustc -vV` apart, which separates our builds from plain ones. And it rebuilds
 * a crate when a file or a variable in its dependency file changes, which covers mode and profile.
 */
#include "compiler/cc/cargo.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/path.h"
#include "base/spawn.h"
#include "compiler/formats/profile_files.h"

#define WRAPPER_VARIABLE "RUSTC_WRAPPER"

bool cargo_builds_for_itself(const RustcCall *call)
{
    /* Cargo gives that variable to build scripts alone. */
    return call->is_macro || g_str_has_prefix(call->crate ?: "", "build_script_") ||
           g_getenv("CARGO_CFG_TARGET_ARCH");
}

bool cargo_asks_version(const RustcCall *call)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", getppid());
    g_autofree char *parent = g_file_read_link(link, NULL);
    return g_strv_equal((const char *const *)call->expanded, WORDS("-vV")) && parent &&
           path_ends_with(parent, "cargo");
}

/* What compatible versions share: 1 of 1.2.3, and 0.2 of 0.2.3. */
static char *compatible_part(const char *version)
{
    const char *end = version;
    while (g_str_has_prefix(end, "0."))
        end += strlen("0.");
    return g_strndup(version, end - version + strcspn(end, "."));
}

/* Tells a package from every other of its name that one program can hold, and changes seldom. */
static char *origin_of(const RustcCall *call, const char *folder)
{
    const char *version = g_getenv("CARGO_PKG_VERSION") ?: "";
    /* Cargo names the sources in a workspace from its root. */
    if (!g_path_is_absolute(call->source))
        return g_strdup("workspace");
    /* A program has one version of each compatible range from a registry. */
    const char *registry = g_strrstr(folder, "/registry/src/");
    if (registry) {
        g_autofree char *index = g_path_get_dirname(registry), *range = compatible_part(version);
        return g_strconcat(index, " ", range, NULL);
    }
    return g_strconcat(g_strrstr(folder, "/git/checkouts/") ?: "", " ", version, NULL);
}

/*
 * Every symbol has a hash of its crate's metadata. Cargo's changes with the version and features of
 * the crate and of all that it depends on, so one update of a lock file would leave a program
 * without counts. All that rustc needs is that no two crates of a program share it.
 */
char *cargo_lasting_metadata(const RustcCall *call)
{
    const char *package = g_getenv("CARGO_PKG_NAME"), *folder = g_getenv("CARGO_MANIFEST_DIR");
    if (!call->metadata || !package || !folder)
        return NULL;
    g_autofree char *origin = origin_of(call, folder);
    const char *source = g_path_is_absolute(call->source) ? path_below(call->source, folder) : NULL;
    g_autofree char *identity =
        g_strdup_printf("%s\n%s\n%s\n%d", package, origin, source ?: call->source, call->is_test);
    return g_strdup_printf("%016" PRIx64, XXH3_64bits(identity, strlen(identity)));
}

static GString *as_dependency(const char *path)
{
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    GString *word = g_string_new(absolute);
    g_string_replace(word, " ", "\\ ", 0);
    return g_string_prepend_c(word, ' ');
}

static void add_file(GString *files, const char *path)
{
    g_autoptr(GString) word = as_dependency(path);
    g_string_append(files, word->str);
}

/* A folder's own time changes when a file comes or goes, so each is listed with its files. */
static void add_profile(GString *text, char *name)
{
    g_autoptr(GArray) files = profile_files_list((char *[]){name, NULL}, NULL);
    for (guint i = 0; files && i < files->len; i++) {
        const char *path = g_array_index(files, ProfileFile, i).path;
        g_autofree char *folder = g_path_get_dirname(path);
        add_file(text, path);
        if (i == 0 && !g_str_has_suffix(name, path))
            add_file(text, folder);
    }
}

static void add_variable(GString *text, const char *name)
{
    g_autoptr(GString) value = g_string_new(g_getenv(name));
    g_string_replace(value, "\\", "\\\\", 0);
    g_string_replace(value, "\n", "\\n", 0);
    g_string_replace(value, "\r", "\\r", 0);
    g_string_append_printf(text, "# env-dep:%s%s%s\n", name, g_getenv(name) ? "=" : "", value->str);
}

bool cargo_add_dependencies(const RustcCall *call, const CcOptions *options, const char *counts,
                            GError **error)
{
    g_autofree char *contents = NULL;
    if (!g_file_get_contents(call->dependency_file, &contents, NULL, error))
        return false;
    g_autoptr(GString) files = g_string_new(NULL);
    for (char **profile = options->profiles; profile && *profile; profile++)
        add_profile(files, *profile);
    /* It may be a script that holds the options. */
    g_autofree char *wrapper = g_find_program_in_path(g_getenv(WRAPPER_VARIABLE) ?: "");
    if (wrapper)
        add_file(files, wrapper);
    /* The cache may drop the converted profile, which is no reason to rebuild. */
    g_autoptr(GString) converted = counts ? as_dependency(counts) : NULL;

    g_autoptr(GString) text = g_string_new(NULL);
    for (char *rest = contents; rest && *rest;) {
        g_autoptr(GString) line = g_string_new(strsep(&rest, "\n"));
        if (line->str[0] != '#' && strstr(line->str, ": ")) {
            if (converted)
                g_string_replace(line, converted->str, "", 0);
            g_string_append(line, files->str);
        }
        g_string_append_printf(text, "%s\n", line->str);
    }
    add_variable(text, WRAPPER_VARIABLE);
    add_variable(text, CC_OPTIONS_VARIABLE);
    return g_file_set_contents_full(call->dependency_file, text->str, (gssize)text->len,
                                    G_FILE_SET_CONTENTS_NONE, 0666, error);
}
