/* Opening a path that someone else may control. */
#pragma once

#include <glib.h>
#include <sys/stat.h>

/* A read-only descriptor, or -1. A device or a FIFO is refused without being opened. */
int regular_file_open(const char *path, struct stat *status, GError **error);
