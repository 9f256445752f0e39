#include "base/regular_file.h"

#include <fcntl.h>

#include "base/error.h"
#include "base/fd.h"

int regular_file_open(const char *path, struct stat *status, GError **error)
{
    AUTO_FD int handle = open(path, O_PATH | O_CLOEXEC);
    if (handle < 0 || fstat(handle, status) != 0) {
        fail_errno(error, errno, "cannot open %s", path);
        return -1;
    }
    if (!S_ISREG(status->st_mode)) {
        fail(error, "%s is not a regular file", path);
        return -1;
    }
    /* The handle pins the file that was checked. O_NONBLOCK is for a lease that its owner holds. */
    const char *same_file = FD_PATH(handle);
    int fd = open(same_file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        fail_errno(error, errno, "cannot open %s", path);
    return fd;
}
