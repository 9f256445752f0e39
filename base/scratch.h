/* A private folder for temporary files. */
#pragma once

#include <glib.h>

/* Its absolute path, without links. */
typedef char Scratch;

Scratch *scratch_new(GError **error);
/* Removes the folder with all that it holds. */
void scratch_free(Scratch *scratch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scratch, scratch_free)
