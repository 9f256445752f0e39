#include "compiler/cc/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/compare.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/output.h"

enum {
    IN_USE_SECONDS = 600,
    SETTLING_SECONDS = 2,
    SMALLEST_FILE_BYTES = 4096,
};

typedef struct {
    char *name;
    time_t used;
    uint64_t size;
} Entry;

static void entry_clear(void *entry)
{
    g_free(((Entry *)entry)->name);
}

static int newest_first(const void *left, const void *right)
{
    const Entry *a = left, *b = right;
    return COMPARE(b->used, a->used);
}

/* The time of modification stays, because build tools may take it for a change. */
static bool mark_used(int folder_fd, const char *name)
{
    const struct timespec times[] = {{.tv_nsec = UTIME_NOW}, {.tv_nsec = UTIME_OMIT}};
    return utimensat(folder_fd, name, times, 0) == 0 || faccessat(folder_fd, name, R_OK, 0) == 0;
}

static void trim(const char *folder, int folder_fd, uint64_t limit)
{
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(Entry));
    g_array_set_clear_func(entries, entry_clear);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        struct stat status;
        if (fstatat(folder_fd, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        Entry entry = {g_strdup(name), status.st_atime, MAX(status.st_size, SMALLEST_FILE_BYTES)};
        g_array_append_val(entries, entry);
    }
    g_array_sort(entries, newest_first);
    time_t idle = time(NULL) - IN_USE_SECONDS;
    uint64_t size = 0;
    for (guint i = 0; i < entries->len; i++) {
        const Entry *entry = &g_array_index(entries, Entry, i);
        size += entry->size;
        if (size > limit && entry->used < idle)
            unlinkat(folder_fd, entry->name, 0);
    }
}

/* Compilers load code from the cache, so no other user may be able to put any there. */
static bool is_trusted(const char *folder)
{
    struct stat status;
    return stat(folder, &status) == 0 && (status.st_uid == geteuid() || status.st_uid == 0) &&
           !(status.st_mode & S_IWOTH);
}

static bool is_usable(const char *folder)
{
    return g_mkdir_with_parents(folder, 0700) == 0 && access(folder, W_OK) == 0 &&
           is_trusted(folder);
}

/* Anyone may have made a folder or a link in /tmp. */
static bool is_private(const char *folder)
{
    struct stat status;
    return (mkdir(folder, 0700) == 0 || errno == EEXIST) && lstat(folder, &status) == 0 &&
           S_ISDIR(status.st_mode) && status.st_uid == geteuid() && !(status.st_mode & 0077);
}

char *cache_folder(const char *name)
{
    g_autofree char *top = g_build_filename(g_get_user_cache_dir(), "pathprof", NULL);
    g_autofree char *usual = g_build_filename(top, name, NULL);
    g_autofree char *spare = g_strdup_printf("%s/pathprof-cache-%u", g_get_tmp_dir(), geteuid());
    if ((is_usable(top) && is_usable(usual)) || !is_private(spare))
        return g_canonicalize_filename(usual, NULL);
    g_autofree char *inside = g_build_filename(spare, name, NULL);
    return g_canonicalize_filename(inside, NULL);
}

bool cache_hash_status(const char *path, uint64_t *key)
{
    struct stat status;
    if (stat(path, &status) != 0 || status.st_ctime + SETTLING_SECONDS >= time(NULL))
        return false;
    const uint64_t fields[] = {status.st_dev,   status.st_ino,   status.st_size,
                               status.st_mtime, status.st_ctime, status.st_ctim.tv_nsec};
    *key = XXH3_64bits_withSeed(fields, sizeof fields, *key);
    return true;
}

char *cache_obtain(const char *folder, uint64_t limit, const char *name, CacheMaker make,
                   void *context, GError **error)
{
    AUTO_FD int fd = g_mkdir_with_parents(folder, 0700) == 0
                         ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
                         : -1;
    if (fd < 0) {
        fail(error, "cannot use the cache %s: %s; set XDG_CACHE_HOME to a writable folder", folder,
             g_strerror(errno));
        return NULL;
    }
    if (!is_trusted(folder)) {
        fail(error,
             "other users can change the cache %s; set XDG_CACHE_HOME to a folder of your own",
             folder);
        return NULL;
    }
    g_autofree char *path = g_build_filename(folder, name, NULL);
    if (mark_used(fd, name))
        return g_steal_pointer(&path);

    /*
     * The lock only saves work: a file appears whole, and whoever makes it makes the same. A maker
     * may obtain other files, and must not wait for its own lock then.
     */
    static unsigned depth;
    if (depth == 0)
        flock(fd, LOCK_EX);
    if (!mark_used(fd, name)) {
        depth++;
        g_autoptr(GBytes) contents = make(context, error);
        depth--;
        if (!contents || !output_write(path, contents, NULL, error))
            return NULL;
        trim(folder, fd, limit);
    }
    return g_steal_pointer(&path);
}
