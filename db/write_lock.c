#include "db/write_lock.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "db/shared_file.h"

enum {
    RETRY_MS = 10,
    /* A holder writes its name at once, so a file that stays without one was left by a kill. */
    NAMELESS_MS = 5000,
    MAX_HOLDER_BYTES = 1024,
};

/* The lines of the file. */
enum {
    HOLDER_HOST,
    HOLDER_MACHINE,
    HOLDER_BOOT,
    HOLDER_PID_NAMESPACE,
    HOLDER_PID,
    HOLDER_END, /* empty, to show that all was written */
    HOLDER_LINES,
};

static char *line_of(const char *path)
{
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? g_strstrip(text) : g_strdup("");
}

static char *describe_self(void)
{
    g_autofree char *machine = line_of("/etc/machine-id");
    g_autofree char *boot = line_of("/proc/sys/kernel/random/boot_id");
    g_autofree char *space = g_file_read_link("/proc/self/ns/pid", NULL);
    return g_strdup_printf("%s\n%s\n%s\n%s\n%d\n", g_get_host_name(), machine, boot, space ?: "",
                           getpid());
}

static char *holder_path(const Store *store)
{
    return g_strconcat(store->file, LOCK_FOLDER_SUFFIX "/holder", NULL);
}

/* The lines of the file, or NULL unless all were written. */
static GStrv read_holder(const char *path)
{
    char text[MAX_HOLDER_BYTES] = "";
    AUTO_FD int fd = shared_file_open(path);
    g_auto(GStrv) lines =
        fd >= 0 && read(fd, text, sizeof text - 1) > 0 ? g_strsplit(text, "\n", 0) : NULL;
    return lines && g_strv_length(lines) == HOLDER_LINES ? g_steal_pointer(&lines) : NULL;
}

static bool is_dead(const char *path, const char *self)
{
    g_auto(GStrv) holder = read_holder(path), own = g_strsplit(self, "\n", 0);
    if (!holder || !*own[HOLDER_BOOT] || !*holder[HOLDER_BOOT])
        return false;
    if (!g_str_equal(holder[HOLDER_BOOT], own[HOLDER_BOOT]))
        return *own[HOLDER_MACHINE] && g_str_equal(holder[HOLDER_MACHINE], own[HOLDER_MACHINE]) &&
               g_str_equal(holder[HOLDER_HOST], own[HOLDER_HOST]);
    guint64 pid = 0;
    return g_str_equal(holder[HOLDER_PID_NAMESPACE], own[HOLDER_PID_NAMESPACE]) &&
           g_ascii_string_to_unsigned(holder[HOLDER_PID], 10, 1, INT32_MAX, &pid, NULL) &&
           kill((pid_t)pid, 0) != 0 && errno == ESRCH;
}

static bool stays_nameless(Store *store, const char *path)
{
    g_auto(GStrv) holder = read_holder(path);
    gint64 now = g_get_monotonic_time();
    store->nameless_since = holder || access(path, R_OK) != 0 ? 0 : store->nameless_since ?: now;
    return store->nameless_since &&
           now - store->nameless_since > NAMELESS_MS * G_TIME_SPAN_MILLISECOND;
}

static void remove_if_dead(Store *store, const char *path, const char *self)
{
    if (!is_dead(path, self) && !stays_nameless(store, path))
        return;
    /* Of two processes here that find it dead, the second must not remove the first one's lock. */
    AUTO_FD int fd = open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if ((fd < 0 || flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) &&
        (is_dead(path, self) || stays_nameless(store, path)))
        unlink(path);
}

/* Those who may write the database may write in the folder. */
static bool make_lock_folder(const Store *store)
{
    g_autofree char *folder = g_strconcat(store->file, LOCK_FOLDER_SUFFIX, NULL);
    struct stat status;
    if (stat(store->file, &status) != 0 || mkdir(folder, S_IRWXU) != 0)
        return errno == EEXIST;
    AUTO_FD int fd = open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return false;
    G_GNUC_UNUSED int owned = fchown(fd, geteuid() == 0 ? status.st_uid : (uid_t)-1, status.st_gid);
    fchmod(fd, S_IRWXU | (status.st_mode & S_IWGRP ? S_IRWXG : 0) |
                   (status.st_mode & S_IWOTH ? S_IRWXO : 0));
    return true;
}

static bool try_shared(Store *store)
{
    g_autofree char *path = holder_path(store), *self = describe_self();
    remove_if_dead(store, path, self);
    AUTO_FD int fd = shared_file_has_lock_folder(store->file) || make_lock_folder(store)
                         ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644)
                         : -1;
    if (fd < 0 && errno == EEXIST)
        return false;
    if (fd >= 0 && write(fd, self, strlen(self)) == (ssize_t)strlen(self)) {
        store->lacks_posix_locks = fcntl(fd, F_GETLK, &(struct flock){.l_type = F_WRLCK}) != 0;
        store->nameless_since = 0;
        fd_clear(&fd);
        /* If we were stopped before writing, another may have taken it over. */
        g_auto(GStrv) holder = read_holder(path);
        g_autofree char *found = holder ? g_strjoinv("\n", holder) : NULL;
        return g_strcmp0(found, self) == 0;
    }
    sql_fail_advising(store, CHOOSE_ANOTHER, "cannot write %s, the lock of %s: %s", path,
                      store->path, g_strerror(errno));
    if (fd >= 0)
        unlink(path);
    return false;
}

/* Without a log, there is no checkpoint to keep apart. */
static bool try_local(Store *store)
{
    AUTO_FD int fd = open(store->log_file, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return false;
    store->log_fd = g_steal_fd(&fd);
    return true;
}

static bool give_up(Store *store)
{
    if (!store->is_shared)
        return sql_fail_code(store, SQLITE_BUSY);
    g_autofree char *path = holder_path(store);
    g_auto(GStrv) holder = read_holder(path);
    return sql_fail(store,
                    "process %s on the host %s keeps %s locked; try again when it has finished, or "
                    "if it was killed, remove %s",
                    holder ? holder[HOLDER_PID] : "?", holder ? holder[HOLDER_HOST] : "?",
                    store->path, path);
}

bool write_lock_take(Store *store)
{
    gint64 end = g_get_monotonic_time() + store->wait_ms * G_TIME_SPAN_MILLISECOND;
    while (!store->error && !store->holds_lock) {
        store->holds_lock = store->is_shared ? try_shared(store) : try_local(store);
        if (!store->holds_lock && g_get_monotonic_time() > end)
            return give_up(store);
        if (!store->holds_lock)
            sqlite3_sleep(g_random_int_range(1, RETRY_MS));
    }
    return store->holds_lock;
}

void write_lock_release(Store *store)
{
    if (store->holds_lock && store->is_shared) {
        g_autofree char *path = holder_path(store);
        unlink(path);
    }
    /* A child may have inherited the descriptor. */
    if (store->log_fd >= 0)
        flock(store->log_fd, LOCK_UN);
    fd_clear(&store->log_fd);
    store->holds_lock = false;
}
