/*
 * Text that a program has copied to other memory at the same addresses, mostly for huge pages.
 * The kernel no longer says which file it came from, so only its bytes can. They are compared,
 * and neither parsed nor kept.
 */
#pragma once

#include "collector/process/maps.h"

/* The file that a mapping was copied from. */
typedef struct {
    uint64_t start, end; /* of the copy */
    uint64_t bias;       /* an address less its offset in the file */
    uint64_t neighbour;  /* an address at which the file is still mapped, or 0 */
    FileId id;
    char *path;
    int fd;
} MovedTextOrigin;

#define MOVED_TEXT_ORIGIN_INIT ((MovedTextOrigin){.fd = -1})
void moved_text_origin_clear(MovedTextOrigin *original);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MovedTextOrigin, moved_text_origin_clear)

typedef struct MovedText MovedText;

MovedText *moved_text_new(void);
void moved_text_free(MovedText *moved);

/*
 * Whether the code at the address is a copy from another file than its mapping names. That is
 * learnt from a few pages, so each page must still pass moved_text_compare().
 * `file` is any key of the file that is mapped there, or 0. Searches that fail are remembered for a
 * while. JIT output makes many, so those without a file are held to a small share of the time.
 */
bool moved_text_find(MovedText *moved, TaskId task, uint64_t address, uint64_t file,
                     MovedTextOrigin *original);

typedef enum {
    PAGE_SAME,
    PAGE_DIFFERENT,
    PAGE_UNREADABLE, /* the process has ended, or we lack the right */
} PageMatch;

/* Compares the page of an address with the file. The answer holds until moved_text_forget(). */
PageMatch moved_text_compare(MovedText *moved, TaskId task, uint64_t address, int fd,
                             uint64_t bias);
void moved_text_forget(MovedText *moved);
