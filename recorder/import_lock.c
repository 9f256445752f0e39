#include "recorder/import_lock.h"

#include <errno.h>
#include <glib.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/fd.h"

/* A name in the abstract namespace. A lock on the database's own file would undo SQLite's. */
bool import_lock_take(const char *database, const char *draft_id, int *fd)
{
    struct stat status = {0};
    stat(database, &status);
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    g_snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "pathprof-import %jx %jx %s",
               (uintmax_t)status.st_dev, (uintmax_t)status.st_ino, draft_id);
    AUTO_FD int lock = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (lock >= 0 && bind(lock, (const struct sockaddr *)&name, sizeof name) != 0 &&
        errno == EADDRINUSE)
        return false;
    *fd = g_steal_fd(&lock);
    return true;
}
