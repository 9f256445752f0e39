#include "base/output.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/regular_file.h"
#include "base/text.h"

#define SQLITE_MAGIC "SQLite format 3"

static bool write_all(int fd, const char *name, GBytes *contents, GError **error)
{
    size_t size = 0;
    const char *data = g_bytes_get_data(contents, &size);
    for (ssize_t written; size > 0; data += written, size -= written)
        if ((written = TEMP_FAILURE_RETRY(write(fd, data, size))) < 0)
            return fail_errno(error, errno, "cannot write %s", name);
    return true;
}

/* In a terminal, other people's names and source must not act as commands. */
static bool write_stream(int fd, const char *name, GBytes *contents, GError **error)
{
    if (!isatty(fd))
        return write_all(fd, name, contents, error);
    size_t size = 0;
    const char *at = g_bytes_get_data(contents, &size) ?: "", *end = at + size;
    GString *shown = g_string_new(NULL);
    while (at < end) {
        const char *start = at;
        while (at < end && *at != '\n' && *at != '\t' && *at)
            at++;
        g_autofree char *piece = g_strndup(start, at - start), *printable = text_printable(piece);
        g_string_append(shown, printable);
        if (at < end)
            g_string_append_c(shown, *at++);
    }
    g_autoptr(GBytes) bytes = g_string_free_to_bytes(shown);
    return write_all(fd, name, bytes, error);
}

static bool write_in_place(const char *path, GBytes *contents, GError **error)
{
    AUTO_FD int fd = open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
    return fd >= 0 ? write_stream(fd, path, contents, error)
                   : fail_errno(error, errno, "cannot write %s", path);
}

static mode_t usual_mode(void)
{
    mode_t mask = umask(S_IRWXG | S_IRWXO);
    umask(mask);
    return DEFFILEMODE & ~mask;
}

/* The new file is private until it has the permissions that it is to keep. */
static bool replace(const char *path, mode_t most, GBytes *contents, const char *const *inputs,
                    GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path), *fresh = g_strconcat(path, ".XXXXXX", NULL);
    AUTO_FD int fd = g_mkstemp_full(fresh, O_WRONLY | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0)
        return fail_errno(error, errno, "cannot write %s in the folder %s", path, folder);
    /* Whoever else can write to the folder might put a link in place of the name. */
    const char *same_file = FD_PATH(fd);
    bool is_done = permission_derive(same_file, most & usual_mode(), inputs, error) &&
                   write_all(fd, path, contents, error) &&
                   ((fsync(fd) == 0 && rename(fresh, path) == 0) ||
                    fail_errno(error, errno, "cannot write %s", path));
    if (!is_done)
        unlink(fresh);
    return is_done;
}

/* Where a chain of links ends, even if nothing is there yet. It must not be a circle. */
static char *link_end(const char *path)
{
    g_autofree char *target = g_file_read_link(path, NULL);
    if (!target)
        return g_strdup(path);
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *relative = g_build_filename(folder, target, NULL);
    return link_end(g_path_is_absolute(target) ? target : relative);
}

void output_narrow_stdout(const char *const *inputs)
{
    struct stat status;
    g_autoptr(GError) error = NULL;
    /* A file that holds something, or is appended to, is a log that serves others too. */
    if (fstat(STDOUT_FILENO, &status) == 0 && status.st_size == 0 &&
        !(fcntl(STDOUT_FILENO, F_GETFL) & O_APPEND) &&
        !permission_narrow("/proc/self/fd/1", inputs, &error))
        log_line("%s", error->message);
}

bool output_write(const char *path, GBytes *contents, const char *const *inputs, GError **error)
{
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0) {
        output_narrow_stdout(inputs);
        return write_stream(STDOUT_FILENO, "the output", contents, error);
    }
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (!exists && errno != ENOENT)
        return fail_errno(error, errno, "cannot write %s", path);
    /* A rename would replace a device, a pipe or a link, instead of writing to it. */
    if (exists && !S_ISREG(status.st_mode))
        return write_in_place(path, contents, error);
    g_autofree char *target = link_end(path);
    return replace(target, exists ? status.st_mode : DEFFILEMODE, contents, inputs, error);
}

bool output_narrow_database(const char *path, const char *input, GError **error)
{
    static const char *const endings[] = {"", "-wal", "-shm", "-journal", NULL};
    g_autofree char *real = realpath(path, NULL);
    struct stat before, after;
    if (!real || stat(real, &before) != 0)
        return true;
    for (const char *const *ending = endings; *ending; ending++) {
        g_autofree char *part = g_strconcat(real, *ending, NULL);
        if (!permission_narrow(part, INPUTS(input), error))
            return false;
    }
    if (stat(real, &after) == 0 &&
        (after.st_mode != before.st_mode || after.st_gid != before.st_gid))
        log_line("%s now has mode %04o and group %u, so that no one can read it who cannot read %s",
                 path, after.st_mode & ACCESSPERMS, after.st_gid, input);
    return true;
}

static bool begins_with(const char *path, const char *magic)
{
    struct stat status;
    AUTO_FD int fd = regular_file_open(path, &status, NULL);
    char start[sizeof SQLITE_MAGIC] = {0};
    return fd >= 0 && read(fd, start, sizeof start - 1) > 0 && g_str_has_prefix(start, magic);
}

bool output_is_precious(const char *path)
{
    bool is_journal = g_str_has_suffix(path, "-wal") || g_str_has_suffix(path, "-shm");
    g_autofree char *database = g_strndup(path, strlen(path) - (is_journal ? strlen("-wal") : 0));
    return begins_with(path, ELFMAG) || begins_with(database, SQLITE_MAGIC);
}
