/* File descriptors that close with their scope. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

static inline void fd_clear(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

/* Hand one out of its scope with g_steal_fd(). */
#define AUTO_FD __attribute__((cleanup(fd_clear)))

/* A path to the very file that a descriptor holds. It lasts to the end of the caller's block. */
#define FD_PATH(fd) fd_path((char[FD_PATH_BYTES]){0}, fd)
#define FD_PATH_BYTES sizeof "/proc/self/fd/-2147483648"

static inline const char *fd_path(char *buffer, int fd)
{
    snprintf(buffer, FD_PATH_BYTES, "/proc/self/fd/%d", fd);
    return buffer;
}

/* Keeps our own files out of the numbers of closed standard streams. A child finds them closed. */
static inline void fd_guard_streams(void)
{
    AUTO_FD int spare = -1;
    do
        spare = open("/dev/null", O_RDWR | O_CLOEXEC);
    while (spare >= 0 && spare <= STDERR_FILENO);
}

/* We hold a descriptor for each module, and some for each thread that already runs. */
static inline void fd_raise_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}
