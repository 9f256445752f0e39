#include "db/shared_file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/fd.h"

enum {
    /* These are not in linux/magic.h. */
    BCACHEFS_MAGIC = 0xca451a4e,
    JFS_MAGIC = 0x3153464a,
    NTFS3_MAGIC = 0x7366746e,
    UBIFS_MAGIC = 0x24051905,
    ZFS_MAGIC = 0x2fc12fc1,

    BUFFER_BYTES = 64 << 10,
    RETRY_MS = 50,
};

static const char *const parts[] = {"", "-journal", "-wal"};

static uint32_t file_system_of(const char *path)
{
    struct statfs status;
    return statfs(path, &status) == 0 ? (uint32_t)status.f_type : 0;
}

bool shared_file_is_remote(const char *path)
{
    static const uint32_t local[] = {
        BCACHEFS_MAGIC,
        BTRFS_SUPER_MAGIC,
        EROFS_SUPER_MAGIC_V1,
        EXFAT_SUPER_MAGIC,
        EXT4_SUPER_MAGIC,
        F2FS_SUPER_MAGIC,
        ISOFS_SUPER_MAGIC,
        JFS_MAGIC,
        MSDOS_SUPER_MAGIC,
        NILFS_SUPER_MAGIC,
        OVERLAYFS_SUPER_MAGIC,
        NTFS3_MAGIC,
        RAMFS_MAGIC,
        SQUASHFS_MAGIC,
        REISERFS_SUPER_MAGIC,
        TMPFS_MAGIC,
        UBIFS_MAGIC,
        XFS_SUPER_MAGIC,
        ZFS_MAGIC,
    };
    uint32_t type = file_system_of(path);
    for (size_t i = 0; i < G_N_ELEMENTS(local); i++)
        if (type == local[i])
            return false;
    return true;
}

bool shared_file_has_lock_folder(const char *path)
{
    g_autofree char *folder = g_strconcat(path, LOCK_FOLDER_SUFFIX, NULL);
    return g_file_test(folder, G_FILE_TEST_IS_DIR);
}

/* FUSE and 9p may keep a file's size and pages from one open to the next. */
int shared_file_open(const char *path)
{
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return fd;
    statx(fd, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_SIZE, &(struct statx){0});
    uint32_t type = file_system_of(path);
    if (type == FUSE_SUPER_MAGIC || type == V9FS_MAGIC)
        posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    return fd;
}

void shared_file_refresh(const char *path)
{
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        g_autofree char *part = g_strconcat(path, parts[i], NULL);
        int fd = shared_file_open(part);
        fd_clear(&fd);
    }
}

/* A writer removes its journal at any time, which other hosts may see as ESTALE. */
static bool has_gone(int number)
{
    return number == ENOENT || number == ESTALE;
}

static ssize_t read_buffer(int fd, char *buffer)
{
    ssize_t size = 0, count = 1;
    while (size < BUFFER_BYTES && count > 0) {
        count = TEMP_FAILURE_RETRY(read(fd, buffer + size, BUFFER_BYTES - size));
        size += count;
    }
    return count < 0 ? -1 : size;
}

static bool write_buffer(int fd, const char *buffer, ssize_t size)
{
    for (ssize_t done = 0, count = 0; done < size; done += count)
        if ((count = TEMP_FAILURE_RETRY(write(fd, buffer + done, size - done))) < 0)
            return false;
    return true;
}

/* Makes `copy` equal to `path`, and returns whether it was so already. */
static bool update_copy(Store *store, const char *path, const char *copy)
{
    AUTO_FD int from = shared_file_open(path);
    if (from < 0 && has_gone(errno))
        return unlink(copy) != 0;
    if (from < 0)
        return sql_fail(store, "cannot read %s: %s", path, g_strerror(errno));
    AUTO_FD int to = open(copy, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    g_autofree char *buffer = g_malloc(2 * (size_t)BUFFER_BYTES);
    bool was_equal = true, is_written = to >= 0;
    off_t end = 0;
    for (ssize_t size = BUFFER_BYTES; is_written && size == BUFFER_BYTES; end += size) {
        size = read_buffer(from, buffer);
        if (size < 0)
            return !has_gone(errno) &&
                   sql_fail(store, "cannot read %s: %s", path, g_strerror(errno));
        if (read_buffer(to, buffer + BUFFER_BYTES) == size &&
            memcmp(buffer, buffer + BUFFER_BYTES, size) == 0)
            continue;
        was_equal = false;
        is_written = lseek(to, end, SEEK_SET) == end && write_buffer(to, buffer, size);
    }
    if (!is_written || ftruncate(to, end) != 0)
        return sql_fail(store,
                        "cannot copy %s, which other hosts may be writing, to %s: %s; name another "
                        "folder with TMPDIR",
                        store->path, g_get_tmp_dir(), g_strerror(errno));
    return was_equal;
}

/*
 * It copies the files again and again, until one whole pass changes nothing. Every byte then had
 * the same value in that pass and the one before, so the copy is the state between the two.
 */
char *shared_file_copy(Store *store, const Scratch *folder)
{
    g_autofree char *copy = g_build_filename(folder, "copy", NULL);
    gint64 end = g_get_monotonic_time() + store->wait_ms * G_TIME_SPAN_MILLISECOND;
    for (int pass = 0; !store->error; pass++) {
        bool was_equal = pass > 0;
        for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
            g_autofree char *from = g_strconcat(store->file, parts[i], NULL);
            g_autofree char *to = g_strconcat(copy, parts[i], NULL);
            was_equal &= update_copy(store, from, to);
        }
        if (was_equal)
            return g_steal_pointer(&copy);
        if (pass > 1 && g_get_monotonic_time() > end)
            sql_fail(store, "another program keeps changing %s; try again when it has finished",
                     store->path);
        if (pass > 1)
            sqlite3_sleep(g_random_int_range(0, RETRY_MS));
    }
    return NULL;
}
