/* Keeps what a later build needs in order to recognize the functions that have changed. */
#pragma once

#include <glib.h>

/*
 * `marks` holds BlockMark, and `counts` sorted MarkCount. Adds the signature of each function that
 * ran and the name of each other, and sorts.
 */
void signatures_add(const GArray *marks, GArray *counts);
