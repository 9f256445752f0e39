/* A file or a pipe, read in pieces. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    const char *name;
    uint64_t position;
    uint64_t size; /* known only after input_allow_seeking() */

    /* The rest is private. */
    int fd, copy_fd, read_errno;
    uint8_t *bytes;
    size_t capacity, start, end;
} Input;

/* `fd` and `name` stay the caller's. */
Input *input_new(int fd, const char *name);
void input_free(Input *input);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Input, input_free)

/*
 * The next bytes: `wanted` or more, except at the end. They last until the next peek, and may be
 * changed, as may one byte past them. A failure to read looks like the end, until input_check().
 */
uint8_t *input_peek(Input *input, size_t wanted, size_t *size);
/* Returns false if there were fewer. */
bool input_skip(Input *input, uint64_t size);
bool input_check(const Input *input, GError **error);

/* Copies a pipe, of which nothing was skipped yet, to a temporary file. Then it can seek. */
bool input_allow_seeking(Input *input, GError **error);
void input_seek(Input *input, uint64_t position);
