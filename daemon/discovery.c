#include "daemon/discovery.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/log.h"
#include "collector/process/procfs.h"
#include "daemon/cgroup_watch.h"
#include "daemon/cgroups.h"

enum {
    MAX_MEMBERS = 4096,
    /*
     * Most processes exec soon after they start, so an older one is looked at less often. Looking
     * at a thousand in each scan would cost more than the daemon may spend in all.
     */
    YOUNG_SCANS = 3,
    OLD_PROCESS_SCANS = 16,
    RETRY_SCANS = 60, /* for a member that the source has refused */
    NO_RULE = -1,
};

struct Discovery {
    const Config *config;
    TargetSet *set;
    RuleStatus *statuses;
    GArray *trees;      /* CgroupTree */
    CgroupWatch *watch; /* NULL if processes are looked for, which nothing announces */
    bool has_explained, needs_polling;
    GHashTable *members;   /* TargetMember, by a key that no other cgroup or process can have */
    GHashTable *unmatched; /* for each pid that fits no rule: for how many scans it has not */
    unsigned scans;
    char *logged[MAX_ACCOUNTS]; /* what the log last said of each rule */
};

typedef struct {
    const CgroupTree *tree;
    guint rule; /* the first that names it */
} NamedCgroup;

typedef struct {
    GHashTable *members;
    GHashTable *named;              /* a NamedCgroup for each folder */
    GHashTable *sampled;            /* the folders that have events of their own */
    const CgroupTree *sampled_tree; /* they are all in the one with the perf_event controller */
    GHashTable *pids;               /* of the members that are processes */
    bool has_new;
} Scan;

static GHashTable *member_table(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                 (GDestroyNotify)target_member_unref);
}

Discovery *discovery_new(const Config *config, TargetSet *set, Health *health)
{
    Discovery *discovery = g_new(Discovery, 1);
    *discovery = (Discovery){config, set, health->rules, .trees = cgroups_list_trees()};
    discovery->watch = config_has_rule(config, RULE_EXECUTABLE) ? NULL : cgroup_watch_new();
    discovery->members = member_table();
    discovery->unmatched = g_hash_table_new(NULL, NULL);
    return discovery;
}

void discovery_free(Discovery *discovery)
{
    if (!discovery)
        return;
    g_hash_table_unref(discovery->members);
    g_hash_table_unref(discovery->unmatched);
    g_array_unref(discovery->trees);
    cgroup_watch_free(discovery->watch);
    for (int i = 0; i < MAX_ACCOUNTS; i++)
        g_free(discovery->logged[i]);
    g_free(discovery);
}

/* Or -1, as when the process has gone on to run another than the one at `path`. */
static int open_program(pid_t pid, const char *path)
{
    AUTO_FD int fd = open(task_path((TaskId){pid, pid}, "exe").text, O_PATH | O_CLOEXEC);
    g_autofree char *found =
        g_file_read_link(task_fd_path((TaskId){getpid(), getpid()}, "fd", fd).text, NULL);
    return g_strcmp0(found, path) == 0 ? g_steal_fd(&fd) : -1;
}

/*
 * Keeps the last scan's member, with its events, or makes one. `path` is the folder of a cgroup, or
 * with a `pid` it is NULL or the program by which that process has matched.
 */
static void add_member(Discovery *discovery, Scan *scan, const char *key, const char *path,
                       pid_t pid, guint rule)
{
    RuleStatus *status = &discovery->statuses[rule];
    if (g_hash_table_size(scan->members) == MAX_MEMBERS) {
        status->problem = "there are more than 4,096 targets; name a cgroup that holds them";
        return;
    }
    TargetMember *member = g_hash_table_lookup(discovery->members, key);
    if (member && target_member_refusal(member) && discovery->scans % RETRY_SCANS == 0)
        member = NULL;
    if (member) {
        target_member_ref(member);
        status->problem = status->problem ?: target_member_refusal(member);
    } else {
        int fd = !pid && path ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
        if (!pid && fd < 0) {
            status->problem = errno == ENOENT ? status->problem : g_strerror(errno);
            return;
        }
        member = target_member_new(fd, pid, pid && path ? open_program(pid, path) : -1, rule);
        scan->has_new = true;
    }
    g_hash_table_insert(scan->members, g_strdup(key), member);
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
    g_autofree char *path =
        scan->sampled_tree ? cgroups_of_process(pid, scan->sampled_tree->controller) : NULL;
    g_autofree char *below = path ? g_strconcat(scan->sampled_tree->root, path, "/", NULL) : NULL;
    return below && has_ancestor_in(scan->sampled, below);
}

/* Returns false if it has ended. */
static bool add_process(Discovery *discovery, Scan *scan, pid_t pid, const char *program,
                        guint rule)
{
    TaskStat stat;
    /* A cgroup lists a process as 0 if it is outside our namespace. */
    if (pid == 0 || !task_read_stat((TaskId){pid, pid}, &stat))
        return false;
    /* The kernel may drop a process's events at an exec, which shows as a new stack address. */
    g_autofree char *key = g_strdup_printf("%d %" PRIu64 " %" PRIx64 " %u", pid, stat.start_time,
                                           stat.stack_start, rule);
    if (!is_in_sampled_cgroup(scan, pid) && g_hash_table_add(scan->pids, GINT_TO_POINTER(pid)))
        add_member(discovery, scan, key, program, pid, rule);
    return true;
}

/* `*units` caches the tree's list of units for the next rule. */
static void match_cgroups(Discovery *discovery, Scan *scan, guint index, const CgroupTree *tree,
                          GPtrArray **units)
{
    const Rule *rule = config_rule(discovery->config, index);
    if (rule->kind == RULE_UNIT && !*units) {
        *units = cgroups_list_units(tree->root);
        if (discovery->watch)
            cgroup_watch_units(discovery->watch, tree->root, *units);
    } else if (rule->kind == RULE_CGROUP && discovery->watch) {
        cgroup_watch_glob(discovery->watch, tree->root, rule->pattern);
    }
    g_autoptr(GPtrArray) paths =
        rule->kind == RULE_UNIT ? g_ptr_array_ref(*units) : cgroups_glob(tree->root, rule->pattern);
    for (guint i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        if (rule->kind == RULE_UNIT && !cgroups_is_unit(path, rule->pattern))
            continue;
        discovery->statuses[index].matches++;
        g_autofree char *folder = g_strconcat(tree->root, path, NULL);
        if (!g_hash_table_contains(scan->named, folder))
            g_hash_table_insert(scan->named, g_steal_pointer(&folder),
                                g_memdup2(&(NamedCgroup){tree, index}, sizeof(NamedCgroup)));
    }
}

/* False only if it lacks the perf_event controller. The source reports other failures. */
static bool takes_events(const char *folder)
{
    AUTO_FD int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_FD int event = fd < 0 ? -1 : cgroups_open_idle_event(fd, sched_getcpu(), -1);
    return fd < 0 || event >= 0 || (errno != ENOENT && errno != EINVAL);
}

/* Returns false if only its processes can be sampled. */
static bool add_cgroup(Discovery *discovery, Scan *scan, char *folder, const NamedCgroup *named)
{
    struct stat status;
    if (has_ancestor_in(scan->named, folder) || stat(folder, &status) != 0)
        return true;
    g_autofree char *key = g_strdup_printf("%ju:%ju %u", (uintmax_t)status.st_dev,
                                           (uintmax_t)status.st_ino, named->rule);
    if (!g_hash_table_contains(discovery->members, key) && !takes_events(folder))
        return false;
    add_member(discovery, scan, key, folder, 0, named->rule);
    g_hash_table_add(scan->sampled, folder);
    scan->sampled_tree = named->tree;
    return true;
}

static void add_processes_of_cgroup(Discovery *discovery, Scan *scan, const char *folder)
{
    const NamedCgroup *named = g_hash_table_lookup(scan->named, folder);
    g_autoptr(GArray) pids = cgroups_list_processes(folder);
    for (guint i = 0; i < pids->len; i++)
        if (g_array_index(pids, pid_t, i) != getpid())
            add_process(discovery, scan, g_array_index(pids, pid_t, i), NULL, named->rule);
    if (pids->len == 0 || discovery->has_explained)
        return;
    g_autofree char *cause = cgroups_explain_refusal(named->tree);
    log_line("the cgroups in %s are sampled process by process, which misses up to 1.5 s of each, "
             "because %s",
             named->tree->root, cause);
    discovery->has_explained = true;
}

static void scan_cgroups(Discovery *discovery, Scan *scan)
{
    if (discovery->watch)
        cgroup_watch_begin(discovery->watch);
    /* Each rule takes the first tree in which it finds anything. */
    for (guint tree = 0; tree < discovery->trees->len; tree++) {
        g_autoptr(GPtrArray) units = NULL;
        for (guint i = 0; i < discovery->config->rules->len; i++)
            if (config_rule(discovery->config, i)->kind != RULE_EXECUTABLE &&
                discovery->statuses[i].matches == 0)
                match_cgroups(discovery, scan, i,
                              &g_array_index(discovery->trees, CgroupTree, tree), &units);
    }
    for (guint i = 0; i < discovery->config->rules->len && discovery->trees->len == 0; i++)
        if (config_rule(discovery->config, i)->kind != RULE_EXECUTABLE)
            discovery->statuses[i].problem =
                "no cgroups are mounted; mount cgroup2, or name the executable instead";
    g_autoptr(GPtrArray) refused = g_ptr_array_new();
    GHashTableIter each;
    g_hash_table_iter_init(&each, scan->named);
    for (void *folder, *named; g_hash_table_iter_next(&each, &folder, &named);)
        if (!add_cgroup(discovery, scan, folder, named))
            g_ptr_array_add(refused, folder);
    for (guint i = 0; i < refused->len; i++)
        add_processes_of_cgroup(discovery, scan, refused->pdata[i]);
    discovery->needs_polling = !discovery->watch || refused->len > 0;
}

/*
 * The kernel names a program by its path without links, while people write /bin/sh, python3 or
 * /opt/shop/current/bin. This returns the pattern with the links before its first wildcard
 * followed, or NULL if that part leads nowhere.
 */
static char *follow_links(const char *pattern)
{
    const char *wildcard = strpbrk(pattern, "*?[");
    const char *slash = wildcard ? memrchr(pattern, '/', wildcard - pattern) : NULL;
    g_autofree char *plain = NULL;
    if (slash)
        plain = g_strndup(pattern, slash - pattern);
    else if (!wildcard)
        plain = *pattern == '/' ? g_strdup(pattern) : g_find_program_in_path(pattern);
    g_autofree char *real = plain ? realpath(plain, NULL) : NULL;
    g_autoptr(GString) quoted = g_string_new(real);
    g_string_replace(quoted, "[", "[[]", 0);
    g_string_replace(quoted, "*", "[*]", 0);
    g_string_replace(quoted, "?", "[?]", 0);
    return real ? g_build_filename(quoted->str, slash, NULL) : NULL;
}

/* Counts a match for each rule that the program fits, and returns the first. */
static int match_program(Discovery *discovery, const GPtrArray *followed, char *path)
{
    /* A program that was upgraded in place is still a target. */
    if (g_str_has_suffix(path, " (deleted)"))
        *strrchr(path, ' ') = '\0';
    int first = NO_RULE;
    for (guint i = followed->len; i-- > 0;) {
        const Rule *rule = config_rule(discovery->config, i);
        const char *slash = strchr(rule->pattern, '/') ? NULL : strrchr(path, '/');
        if (rule->kind == RULE_EXECUTABLE &&
            (fnmatch(rule->pattern, slash ? slash + 1 : path, FNM_NOESCAPE) == 0 ||
             (followed->pdata[i] && fnmatch(followed->pdata[i], path, FNM_NOESCAPE) == 0))) {
            discovery->statuses[i].matches++;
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

static void scan_processes(Discovery *discovery, Scan *scan)
{
    DIR *folder = opendir("/proc");
    if (!folder)
        return;
    g_autoptr(GPtrArray) followed = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < discovery->config->rules->len; i++) {
        const Rule *rule = config_rule(discovery->config, i);
        g_ptr_array_add(followed,
                        rule->kind == RULE_EXECUTABLE ? follow_links(rule->pattern) : NULL);
    }
    GHashTable *unmatched = g_hash_table_new(NULL, NULL);
    pid_t self = getpid();
    for (const struct dirent *entry; (entry = readdir(folder));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid <= 0 || pid == self)
            continue;
        guint age =
            GPOINTER_TO_UINT(g_hash_table_lookup(discovery->unmatched, GINT_TO_POINTER(pid)));
        bool is_due = age < YOUNG_SCANS || (discovery->scans + pid) % OLD_PROCESS_SCANS == 0;
        char path[PATH_MAX];
        int rule = is_due && read_program(pid, path, sizeof path)
                       ? match_program(discovery, followed, path)
                       : NO_RULE;
        if (rule == NO_RULE || !add_process(discovery, scan, pid, path, rule))
            g_hash_table_insert(unmatched, GINT_TO_POINTER(pid),
                                GUINT_TO_POINTER(MIN(age + 1, YOUNG_SCANS)));
    }
    closedir(folder);
    g_hash_table_unref(discovery->unmatched);
    discovery->unmatched = unmatched;
}

static void replace_target_set(Discovery *discovery)
{
    GPtrArray *members = g_ptr_array_new_with_free_func((GDestroyNotify)target_member_unref);
    GHashTableIter each;
    g_hash_table_iter_init(&each, discovery->members);
    for (void *member; g_hash_table_iter_next(&each, NULL, &member);)
        g_ptr_array_add(members, target_member_ref(member));
    target_set_replace(discovery->set, members);
}

static bool log_changes(Discovery *discovery)
{
    bool has_logged = false;
    for (guint i = 0; i < discovery->config->rules->len; i++) {
        const Rule *rule = config_rule(discovery->config, i);
        const RuleStatus *status = &discovery->statuses[i];
        const char *state = status->problem ?: status->matches ? "found" : "not running; waiting";
        if (g_strcmp0(state, discovery->logged[i]) == 0)
            continue;
        log_line("%s %s: %s", rule_kind_names[rule->kind], rule->pattern, state);
        g_free(discovery->logged[i]);
        discovery->logged[i] = g_strdup(state);
        has_logged = true;
    }
    return has_logged;
}

bool discovery_scan(Discovery *discovery)
{
    g_autoptr(GHashTable) named = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GHashTable) sampled = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) pids = g_hash_table_new(NULL, NULL);
    Scan scan = {member_table(), named, sampled, .pids = pids, .has_new = discovery->scans++ == 0};
    memset(discovery->statuses, 0, MAX_ACCOUNTS * sizeof(RuleStatus));
    scan_cgroups(discovery, &scan);
    if (config_has_rule(discovery->config, RULE_EXECUTABLE))
        scan_processes(discovery, &scan);
    bool has_changed =
        scan.has_new || g_hash_table_size(scan.members) != g_hash_table_size(discovery->members);
    g_hash_table_unref(discovery->members);
    discovery->members = scan.members;
    if (has_changed)
        replace_target_set(discovery);
    return log_changes(discovery);
}

int discovery_fd(const Discovery *discovery)
{
    return discovery->needs_polling ? -1 : cgroup_watch_fd(discovery->watch);
}
