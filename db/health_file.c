#include "db/health_file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/json/parser.h"
#include "base/permission.h"
#include "base/regular_file.h"

enum {
    ROOM_BYTES = 8192,
    MAX_BYTES = 4 << 20,
    READ_ATTEMPTS = 20,
};

static char *path_for(const char *database)
{
    g_autofree char *real = realpath(database, NULL);
    return g_strconcat(real ?: database, "-daemon", NULL);
}

int health_file_claim(const char *database, GError **error)
{
    g_autofree char *path = path_for(database);
    AUTO_FD int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0640);
    if (fd < 0) {
        fail(error, "cannot write beside %s: %s; choose another database with --db", database,
             g_strerror(errno));
        return -1;
    }
    /* Unlike flock(), this lock ends with the process even if a child still has the descriptor. */
    struct flock lock = {.l_type = F_WRLCK};
    if (fcntl(fd, F_SETLK, &lock) == 0)
        return g_steal_fd(&fd);
    if ((errno == EAGAIN || errno == EACCES) && fcntl(fd, F_GETLK, &lock) == 0)
        fail(error,
             "another pathprofd, process %d, is writing to %s; stop it, or choose another "
             "database with --db",
             lock.l_pid, database);
    else
        fail_errno(error, errno, "cannot lock %s", path);
    return -1;
}

bool health_file_narrow(const char *database, GError **error)
{
    g_autofree char *path = path_for(database);
    return permission_narrow(path, INPUTS(database), error);
}

bool health_file_exists(const char *database)
{
    g_autofree char *path = path_for(database);
    struct stat own, its;
    return lstat(path, &own) == 0 && stat(database, &its) == 0 && own.st_uid == its.st_uid;
}

void health_file_write(int fd, json_object *health)
{
    g_autoptr(GString) text = g_string_new(json_object_to_json_string(health));
    size_t used = text->len,
           size = MAX((used / ROOM_BYTES + 1) * ROOM_BYTES, (size_t)MAX(lseek(fd, 0, SEEK_END), 0));
    g_string_set_size(text, size);
    memset(text->str + used, ' ', size - used);
    /* Readers notice a failure by the age of what they find. */
    G_GNUC_UNUSED ssize_t written = pwrite(fd, text->str, size, 0);
}

static char *read_text(int fd, size_t size)
{
    char *text = g_malloc(size + 1);
    ssize_t length = pread(fd, text, size, 0);
    text[MAX(length, 0)] = '\0';
    return text;
}

json_object *health_file_read(const char *database)
{
    g_autofree char *path = path_for(database);
    struct stat status;
    AUTO_FD int fd = regular_file_open(path, &status, NULL);
    size_t size = fd < 0 ? 0 : MIN(status.st_size + ROOM_BYTES, MAX_BYTES);
    /* A read may overlap a write, so two must agree. */
    for (int attempt = 0; fd >= 0 && attempt < READ_ATTEMPTS; attempt++) {
        g_autofree char *first = read_text(fd, size), *second = read_text(fd, size);
        g_autoptr(GBytes) bytes = g_bytes_new_static(first, strlen(first));
        g_autoptr(JsonText) text = strcmp(first, second) == 0 ? json_text_new(bytes, NULL) : NULL;
        g_autoptr(json_object) health =
            text ? json_text_tree(text, json_text_root(text), NULL) : NULL;
        if (!health)
            continue;
        struct flock lock = {.l_type = F_RDLCK};
        json_put_flag(health, "running", fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK);
        return g_steal_pointer(&health);
    }
    return NULL;
}
