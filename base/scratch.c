#include "base/scratch.h"

#include <errno.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/folder.h"

Scratch *scratch_new(GError **error)
{
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), "pathprof-XXXXXX", NULL);
    char *real = g_mkdtemp(path) ? realpath(path, NULL) : NULL;
    if (!real)
        fail(error, "cannot create a folder in %s: %s; name another with TMPDIR", g_get_tmp_dir(),
             g_strerror(errno));
    return real;
}

void scratch_free(Scratch *scratch)
{
    if (scratch)
        folder_remove(scratch);
    free(scratch);
}
