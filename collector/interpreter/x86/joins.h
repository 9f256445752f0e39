/* Where a function can be entered other than from the instruction before. */
#pragma once

#include "binary/image.h"

enum {
    MARK_INSTRUCTION = 1, /* one begins here */
    MARK_JOIN = 2,
};

/*
 * The marks of each of its bytes, erring towards joins; or NULL if that cannot be told, as where it
 * has a jump table. The first byte has both marks. The caller frees them. It reads all the image's
 * code.
 */
uint8_t *joins_find(Image *image, CodeSpan function);
