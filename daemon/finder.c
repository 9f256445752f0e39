#include "daemon/finder.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/log.h"
#include "collector/process/procfs.h"
#include "daemon/cgroups.h"
#include "daemon/program_pattern.h"

enum {
    /* Most processes exec soon after they start, so an older one is looked at less often. */
    YOUNG_SCANS = 3,
    OLD_STRANGER_SCANS = 16,
    RETRY_SCANS = 60,
    NO_RULE = -1,
};

struct Finder {
    const GArray *rules;
    TargetSet *roster;
    unsigned counts[RULE_KINDS];
    GArray *trees; /* CgroupTree */
    bool has_explained;
    GHashTable *subjects;  /* by a text that changes when the cgroup or process is another */
    GHashTable *strangers; /* for how many scans each pid has fitted no rule */
    unsigned scans;
    Finding findings[MAX_ACCOUNTS];
};

typedef struct {
    const CgroupTree *tree;
    guint rule; /* the first that names it */
} Named;

typedef struct {
    GHashTable *subjects;
    GHashTable *named;              /* a Named for each folder */
    GHashTable *sampled;            /* the folders that have events of their own */
    const CgroupTree *sampled_tree; /* they are all in the one with the perf_event controller */
    GHashTable *pids;               /* that are subjects */
    GPtrArray *programs;            /* a ProgramPattern for each rule of that kind, and else NULL */
    bool has_new;
} Scan;

static GHashTable *subject_table(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                 (GDestroyNotify)target_member_unref);
}

static const Rule *rule_at(const Finder *finder, guint index)
{
    return &g_array_index(finder->rules, Rule, index);
}

Finder *finder_new(const GArray *rules, TargetSet *roster)
{
    Finder *finder = g_new0(Finder, 1);
    finder->rules = rules;
    finder->roster = roster;
    finder->trees = cgroups_list_trees();
    finder->subjects = subject_table();
    finder->strangers = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < rules->len; i++)
        finder->counts[rule_at(finder, i)->kind]++;
    return finder;
}

void finder_free(Finder *finder)
{
    if (!finder)
        return;
    g_hash_table_unref(finder->subjects);
    g_hash_table_unref(finder->strangers);
    g_array_unref(finder->trees);
    g_free(finder);
}

Finding finder_finding(const Finder *finder, unsigned rule)
{
    return finder->findings[rule];
}

/* Keeps the subject of the last scan, or makes one. `folder` is NULL for a process. */
static void enlist(Finder *finder, Scan *scan, const char *key, const char *folder, pid_t pid,
                   guint rule)
{
    Finding *finding = &finder->findings[rule];
    if (g_hash_table_size(scan->subjects) == MAX_SUBJECTS) {
        finding->problem = "there are more than 4,096 targets; name a cgroup that holds them";
        return;
    }
    TargetMember *subject = g_hash_table_lookup(finder->subjects, key);
    if (subject && target_member_refusal(subject) && finder->scans % RETRY_SCANS == 0)
        subject = NULL;
    if (subject) {
        target_member_ref(subject);
        finding->problem = finding->problem ?: target_member_refusal(subject);
    } else {
        int fd = folder ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
        if (folder && fd < 0) {
            finding->problem = errno == ENOENT ? finding->problem : g_strerror(errno);
            return;
        }
        subject = target_member_new(fd, pid, rule);
        scan->has_new = true;
    }
    g_hash_table_insert(scan->subjects, g_strdup(key), subject);
}

static bool has_ancestor_in(GHashTable *folders, const char *folder)
{
    g_autofree char *above = g_strdup(folder);
    for (char *slash; (slash = strrchr(above, '/'));) {
        *slash = '\0';
        if (g_hash_table_contains(folders, above))
            return true;
    }
    return false;
}

static bool is_in_sampled_cgroup(const Scan *scan, pid_t pid)
{
    g_autofree char *path = scan->sampled_tree ? cgroups_of_process(scan->sampled_tree, pid) : NULL;
    g_autofree char *below = path ? g_strconcat(scan->sampled_tree->root, path, "/", NULL) : NULL;
    return below && has_ancestor_in(scan->sampled, below);
}

/* Returns false if it has ended. */
static bool enlist_process(Finder *finder, Scan *scan, pid_t pid, guint rule)
{
    TaskStat stat;
    if (!task_read_stat((TaskId){pid, pid}, &stat))
        return false;
    /* The stack moves at an exec, when the kernel may drop the events. */
    g_autofree char *key = g_strdup_printf("%d %" PRIu64 " %" PRIx64 " %u", pid, stat.start_time,
                                           stat.stack_start, rule);
    if (!is_in_sampled_cgroup(scan, pid) && g_hash_table_add(scan->pids, GINT_TO_POINTER(pid)))
        enlist(finder, scan, key, NULL, pid, rule);
    return true;
}

/* `*units` keeps the tree's list for the next rule. */
static void name_cgroups(Finder *finder, Scan *scan, guint index, const CgroupTree *tree,
                         GPtrArray **units)
{
    const Rule *rule = rule_at(finder, index);
    if (rule->kind == RULE_UNIT && !*units)
        *units = cgroups_list_units(tree->root);
    g_autoptr(GPtrArray) paths =
        rule->kind == RULE_UNIT ? g_ptr_array_ref(*units) : cgroups_glob(tree->root, rule->pattern);
    for (guint i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        if (rule->kind == RULE_UNIT && !cgroups_is_unit(path, rule->pattern))
            continue;
        finder->findings[index].matches++;
        g_autofree char *folder = g_strconcat(tree->root, path, NULL);
        if (!g_hash_table_contains(scan->named, folder))
            g_hash_table_insert(scan->named, g_steal_pointer(&folder),
                                g_memdup2(&(Named){tree, index}, sizeof(Named)));
    }
}

/* Other refusals would meet its processes too, and the source reports them. */
static bool takes_events(const char *folder)
{
    AUTO_FD int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_FD int event = fd < 0 ? -1 : cgroups_open_idle_event(fd, sched_getcpu(), -1);
    return fd < 0 || event >= 0 || (errno != ENOENT && errno != EINVAL);
}

/* Returns false if only its processes can be sampled. */
static bool enlist_cgroup(Finder *finder, Scan *scan, char *folder, const Named *named)
{
    struct stat status;
    if (has_ancestor_in(scan->named, folder) || stat(folder, &status) != 0)
        return true;
    g_autofree char *key = g_strdup_printf("%ju:%ju %u", (uintmax_t)status.st_dev,
                                           (uintmax_t)status.st_ino, named->rule);
    if (!g_hash_table_contains(finder->subjects, key) && !takes_events(folder))
        return false;
    enlist(finder, scan, key, folder, 0, named->rule);
    g_hash_table_add(scan->sampled, folder);
    scan->sampled_tree = named->tree;
    return true;
}

static void enlist_members(Finder *finder, Scan *scan, const char *folder)
{
    const Named *named = g_hash_table_lookup(scan->named, folder);
    g_autoptr(GArray) pids = cgroups_list_processes(folder);
    for (guint i = 0; i < pids->len; i++)
        if (g_array_index(pids, pid_t, i) != getpid())
            enlist_process(finder, scan, g_array_index(pids, pid_t, i), named->rule);
    if (pids->len == 0 || finder->has_explained)
        return;
    g_autofree char *cause = cgroups_explain_refusal(named->tree);
    log_line("the cgroups in %s are sampled process by process, which misses up to 1.5 s of each, "
             "because %s",
             named->tree->root, cause);
    finder->has_explained = true;
}

static void scan_cgroups(Finder *finder, Scan *scan)
{
    /* Each rule takes the first tree in which it finds anything. */
    for (guint tree = 0; tree < finder->trees->len; tree++) {
        g_autoptr(GPtrArray) units = NULL;
        for (guint i = 0; i < finder->rules->len; i++)
            if (rule_at(finder, i)->kind != RULE_EXECUTABLE && finder->findings[i].matches == 0)
                name_cgroups(finder, scan, i, &g_array_index(finder->trees, CgroupTree, tree),
                             &units);
    }
    for (guint i = 0; i < finder->rules->len && finder->trees->len == 0; i++)
        if (rule_at(finder, i)->kind != RULE_EXECUTABLE)
            finder->findings[i].problem =
                "no cgroups are mounted; mount cgroup2, or name the executable instead";
    g_autoptr(GPtrArray) refused = g_ptr_array_new();
    GHashTableIter each;
    g_hash_table_iter_init(&each, scan->named);
    for (void *folder, *named; g_hash_table_iter_next(&each, &folder, &named);)
        if (!enlist_cgroup(finder, scan, folder, named))
            g_ptr_array_add(refused, folder);
    for (guint i = 0; i < refused->len; i++)
        enlist_members(finder, scan, refused->pdata[i]);
}

/* Counts a match for each rule that the program fits, and returns the first. */
static int match_program(Finder *finder, const Scan *scan, char *path)
{
    /* A program that was upgraded in place is still a target. */
    if (g_str_has_suffix(path, " (deleted)"))
        *strrchr(path, ' ') = '\0';
    int first = NO_RULE;
    for (guint i = finder->rules->len; i-- > 0;) {
        const ProgramPattern *pattern = scan->programs->pdata[i];
        if (pattern && program_pattern_fits(pattern, path)) {
            finder->findings[i].matches++;
            first = (int)i;
        }
    }
    return first;
}

/* A process whose first thread has ended shows its program only through another. */
static bool read_program(pid_t pid, char *path, size_t size)
{
    ssize_t length = readlink(task_path((TaskId){pid, pid}, "exe").text, path, size - 1);
    if (length < 0 && errno == ENOENT) {
        g_autoptr(GArray) threads = process_list_threads(pid);
        for (guint i = 1; i < threads->len && length < 0; i++)
            length =
                readlink(task_path((TaskId){pid, g_array_index(threads, pid_t, i)}, "exe").text,
                         path, size - 1);
    }
    path[MAX(length, 0)] = '\0';
    return length > 0;
}

/* Returns whether it fits a rule. */
static bool look_at_process(Finder *finder, Scan *scan, pid_t pid)
{
    char path[PATH_MAX];
    int rule = read_program(pid, path, sizeof path) ? match_program(finder, scan, path) : NO_RULE;
    return rule != NO_RULE && enlist_process(finder, scan, pid, rule);
}

static void scan_processes(Finder *finder, Scan *scan)
{
    DIR *folder = opendir("/proc");
    if (!folder)
        return;
    g_autoptr(GPtrArray) programs = scan->programs =
        g_ptr_array_new_with_free_func((GDestroyNotify)program_pattern_free);
    for (guint i = 0; i < finder->rules->len; i++) {
        const Rule *rule = rule_at(finder, i);
        g_ptr_array_add(programs,
                        rule->kind == RULE_EXECUTABLE ? program_pattern_new(rule->pattern) : NULL);
    }
    GHashTable *strangers = g_hash_table_new(NULL, NULL);
    pid_t self = getpid();
    for (const struct dirent *entry; (entry = readdir(folder));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid <= 0 || pid == self)
            continue;
        guint age = GPOINTER_TO_UINT(g_hash_table_lookup(finder->strangers, GINT_TO_POINTER(pid)));
        bool is_due = age < YOUNG_SCANS || (finder->scans + pid) % OLD_STRANGER_SCANS == 0;
        if (!is_due || !look_at_process(finder, scan, pid))
            g_hash_table_insert(strangers, GINT_TO_POINTER(pid),
                                GUINT_TO_POINTER(MIN(age + 1, YOUNG_SCANS)));
    }
    closedir(folder);
    g_hash_table_unref(finder->strangers);
    finder->strangers = strangers;
}

static void publish(Finder *finder)
{
    GPtrArray *subjects = g_ptr_array_new_with_free_func((GDestroyNotify)target_member_unref);
    GHashTableIter each;
    g_hash_table_iter_init(&each, finder->subjects);
    for (void *subject; g_hash_table_iter_next(&each, NULL, &subject);)
        g_ptr_array_add(subjects, target_member_ref(subject));
    target_set_replace(finder->roster, subjects);
}

void finder_scan(Finder *finder)
{
    g_autoptr(GHashTable) named = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GHashTable) sampled = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) pids = g_hash_table_new(NULL, NULL);
    Scan scan = {subject_table(), named, sampled, .pids = pids, .has_new = finder->scans++ == 0};
    memset(finder->findings, 0, sizeof finder->findings);
    scan_cgroups(finder, &scan);
    if (finder->counts[RULE_EXECUTABLE])
        scan_processes(finder, &scan);
    bool has_changed =
        scan.has_new || g_hash_table_size(scan.subjects) != g_hash_table_size(finder->subjects);
    g_hash_table_unref(finder->subjects);
    finder->subjects = scan.subjects;
    if (has_changed)
        publish(finder);
}
