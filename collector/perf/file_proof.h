/* The proof, for mapped_file_open(), of a file that perf has reported. */
#pragma once

#include "collector/process/mapped_file.h"

/* Whether a perf record, or else /proc/PID/maps, would give the open file that FileId. */
bool perf_file_has_id(int fd, const void *id);
