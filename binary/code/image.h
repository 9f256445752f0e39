/* The executable code of one ELF file. The file is untrusted, and may change as we read. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/module.h"

typedef struct Image Image;

typedef struct {
    uint64_t offset, vaddr, size; /* size counts bytes in the file */
} CodeSegment;

/* Takes over `fd`, also on failure. `path` is only a label. */
Image *image_open(int fd, const char *path, GError **error);
void image_free(Image *image);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Image, image_free)

const Module *image_module(const Image *image);
const CodeSegment *image_segments(const Image *image, size_t *count);

/* The executable segment that holds the file offset or the ELF address, or NULL. */
const CodeSegment *image_segment_at_offset(const Image *image, uint64_t offset);
const CodeSegment *image_segment_at(const Image *image, uint64_t vaddr);

/*
 * Copies up to `size` bytes of code, fewer at the end of a segment, and returns how many. Gives 0
 * outside the code, and where the file no longer holds what it held when it was opened.
 */
size_t image_read(Image *image, uint64_t vaddr, uint8_t *bytes, size_t size);
