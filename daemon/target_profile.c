/* The modules' files are copied as text, and only their first lines are parsed. */
#include "daemon/target_profile.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/compare.h"
#include "base/error.h"
#include "base/log.h"
#include "base/output.h"
#include "compiler/check/enough.h"
#include "compiler/formats/json_profile.h"
#include "compiler/sum/releases.h"
#include "daemon/build_weights.h"
#include "daemon/profile_folder.h"

#define TARGETS "targets"
#define UNIT_SUFFIX ".service"

enum {
    MAX_PROFILE_BYTES = MAX_JSON_BYTES / 2,
};

static char *name_of_rule(const Rule *rule)
{
    g_autofree char *name = g_strdup(rule->pattern + (*rule->pattern == '/'));
    if (rule->kind == RULE_UNIT && g_str_has_suffix(name, UNIT_SUFFIX))
        *strrchr(name, '.') = '\0';
    return profile_folder_safe_name(*name ? g_strdelimit(name, "/", '-') : "all");
}

GStrv target_profile_names(const Config *config)
{
    GStrv names = g_new0(char *, config->rules->len + 2);
    for (guint i = 0; i < config->rules->len; i++)
        names[i] = name_of_rule(config_rule(config, i));
    if (config->rules->len == 0)
        names[0] = g_strdup("pid");
    return names;
}

static char *profile_path(const char *folder, const char *target)
{
    return g_strconcat(folder, "/" TARGETS "/", target, ".json", NULL);
}

static char *links_folder(const char *folder, const char *target)
{
    return g_strconcat(folder, "/" TARGETS "/.", target, NULL);
}

void target_profile_add(const char *folder, const char *target, const Module *module)
{
    g_autofree char *links = links_folder(folder, target);
    g_autofree char *link = profile_folder_path(links, module);
    g_autofree char *file = profile_folder_path("../..", module);
    if (g_mkdir_with_parents(links, 0750) != 0 || (symlink(file, link) != 0 && errno != EEXIST))
        log_line("cannot add %s to the profile of %s: %s", module->path, target, g_strerror(errno));
}

bool target_profile_has(const char *folder, const char *target, const Module *module)
{
    g_autofree char *links = links_folder(folder, target);
    g_autofree char *link = profile_folder_path(links, module);
    return g_file_test(link, G_FILE_TEST_IS_SYMLINK);
}

/* The time of the link, so that the file's still says when it was written. */
void target_profiles_note_sampled(const Config *config, const Module *module)
{
    g_auto(GStrv) targets = target_profile_names(config);
    for (char **target = targets; *target; target++) {
        g_autofree char *links = links_folder(config->profile_folder, *target);
        g_autofree char *link = profile_folder_path(links, module);
        (void)utimensat(AT_FDCWD, link, NULL, AT_SYMLINK_NOFOLLOW);
    }
}

typedef struct {
    WeighedBuild build;
    char *path;
    off_t size;
} Part;

static void part_free(void *part)
{
    g_free(((Part *)part)->path);
    g_free(part);
}

/* NULL unless it is the profile of one module, as an export writes it. */
static Part *read_part(const char *path, int64_t now_ns)
{
    struct stat status, link;
    if (stat(path, &status) != 0 || lstat(path, &link) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    g_autoptr(json_object) header = json_profile_read_header(path);
    if (!header)
        return NULL;
    g_autofree char *family =
        name_without_version(json_get_text(json_object_object_get(header, "module"), "path"));
    Part part = {
        {g_intern_string(family), (double)json_get_count(header, "samples"),
         json_get_number(header, "cpu_seconds"),
         now_ns - MAX(clock_from_timespec(status.st_mtim), clock_from_timespec(link.st_mtim)), 0},
        g_strdup(path),
        status.st_size};
    return g_memdup2(&part, sizeof part);
}

static int heaviest_first(const void *left, const void *right)
{
    const Part *a = *(void *const *)left, *b = *(void *const *)right;
    return COMPARE(b->build.weight * b->build.samples, a->build.weight * a->build.samples)
               ?: strcmp(a->path, b->path);
}

static GPtrArray *list_parts(const Config *config, const char *target)
{
    GPtrArray *parts = g_ptr_array_new_with_free_func(part_free);
    g_autofree char *links = links_folder(config->profile_folder, target);
    g_autoptr(GDir) listing = g_dir_open(links, 0, NULL);
    int64_t now_ns = clock_read(CLOCK_REALTIME);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(links, name, NULL);
        Part *part = read_part(path, now_ns);
        if (part)
            g_ptr_array_add(parts, part);
    }
    builds_weigh(parts, config->profile_interval_ns, config->profile_span_ns);
    g_ptr_array_sort(parts, heaviest_first);
    off_t size = 0;
    guint kept = 0;
    while (kept < parts->len && ((Part *)parts->pdata[kept])->build.weight >= LEAST_WEIGHT &&
           (size += ((Part *)parts->pdata[kept])->size) <= MAX_PROFILE_BYTES)
        kept++;
    if (size > MAX_PROFILE_BYTES)
        log_line("the profile of %s leaves out its %u lightest modules, to stay within 512 MiB",
                 target, parts->len - kept);
    g_ptr_array_set_size(parts, (int)kept);
    return parts;
}

static bool require_enough(const GPtrArray *parts, GError **error)
{
    g_autoptr(GPtrArray) modules = module_profiles_new();
    for (guint i = 0; i < parts->len; i++)
        if (!json_profile_read(((const Part *)parts->pdata[i])->path, modules, error))
            return false;
    return profile_require_enough(modules, error);
}

bool target_profile_write(const Config *config, const char *target, GError **error)
{
    g_autoptr(GPtrArray) parts = list_parts(config, target);
    g_autofree char *output = profile_path(config->profile_folder, target);
    if (parts->len == 0)
        return fail_code(error, ERROR_NOT_SAMPLED, "none of its modules has a profile");
    if (output_is_precious(output))
        return fail(error, "%s is a program or a database, which would be lost", output);
    /* Once there has been enough, the earlier builds see to it that there still is. */
    if (access(output, F_OK) != 0 && !require_enough(parts, error))
        return false;
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < parts->len; i++) {
        const Part *part = parts->pdata[i];
        g_autoptr(GBytes) module = json_file_read(part->path, error);
        if (!module)
            return false;
        json_profile_list_append(text, module, MIN(part->build.weight, MOST_WEIGHT),
                                 i + 1 == parts->len);
    }
    g_autoptr(GBytes) contents = g_string_free_to_bytes(g_steal_pointer(&text));
    return output_write(output, contents, INPUTS(config->database), error);
}

void target_profiles_prune(const char *folder)
{
    g_autofree char *targets = g_build_filename(folder, TARGETS, NULL);
    g_autoptr(GDir) listing = g_dir_open(targets, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        if (*name != '.')
            continue;
        g_autofree char *links = links_folder(folder, name + 1);
        g_autofree char *profile = profile_path(folder, name + 1);
        profile_folder_remove_dead_links(links);
        if (rmdir(links) == 0 && unlink(profile) == 0)
            log_line("removed %s: the profiles of all its modules are gone", profile);
    }
}
