/*
 * Opens the file that another process has mapped, and proves that it is that very file.
 *
 * A name proves nothing: the file may have been replaced, and the process may have another root.
 * Nor can stat() settle it, because on overlayfs and btrfs one file has different device and inode
 * numbers in stat(), in /proc, in perf's records and in BPF. So we map each candidate ourselves,
 * and ask whichever of those told us of the other process's mapping to identify ours.
 */
#pragma once

#include "collector/process/maps.h"

/* Whether the open file is the one that `wanted` identifies. */
typedef bool (*FileProof)(int fd, const void *wanted);

/* A descriptor of the regular file that the thread maps from `start` to `end`, or -1. */
int mapped_file_open(pid_t tid, uint64_t start, uint64_t end, const char *path, FileProof proves,
                     const void *wanted);

/* How /proc/PID/maps identifies an open file. */
bool mapped_file_id(int fd, FileId *id);
/* The FileProof for a FileId that came from /proc/PID/maps or from stat(). */
bool mapped_file_has_id(int fd, const void *id);

/* A mapping's name without the " (deleted)" that the kernel may add. The caller frees it. */
char *mapped_file_path(const char *name);
