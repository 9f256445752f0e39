/* What the interpreter needs to know about one mapping of the target. Shared with BPF. */
#pragma once

#include <linux/types.h>

enum {
    MAPPING_READ = 1,
    MAPPING_WRITE = 2,
    MAPPING_EXECUTE = 4,
    MAPPING_SHARED = 8,
    MAPPING_DEVICE = 32,   /* reading it may have side effects */
    MAPPING_MODIFIED = 16, /* executable, and may differ from its file */
    MAPPING_UNPROVEN = 64, /* executable, and only believed to be a copy of its file */
};

/* The key of the vDSO, which no file has. */
#define VDSO_FILE (~(__u64)1)

typedef struct {
    __u64 start, end;
    __u64 offset; /* of `start` in the file */
    __u64 file;   /* the file's key; 0 for no file. Needed only if executable */
    __u64 flags;
    __u64 object; /* the same for all mappings of one file; 0 for private memory */
    /* Any number that is likely to differ between address spaces. For an executable mapping the
     * interpreter mixes in its start and file, so that the tag names that one mapping. */
    __u64 tag;
} Mapping;
