#include "collector/lookahead/wanted_file.h"

#include <string.h>

#include "base/fd.h"
#include "base/regular_file.h"

/* The entry of /proc/PID/map_files, named START-END, that holds the address. */
static char *find_link(pid_t task, uint64_t address)
{
    g_autofree char *folder = g_strdup_printf("/proc/%d/map_files", task);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        char *dash = NULL;
        if (g_ascii_strtoull(name, &dash, 16) <= address && *dash == '-' &&
            address < g_ascii_strtoull(dash + 1, NULL, 16))
            return g_build_filename(folder, name, NULL);
    }
    return NULL;
}

static Offer offer_from(pid_t task, const Trace *trace, Program *program, Pipeline *pipeline)
{
    g_autofree char *link = find_link(task, trace->wanted_address);
    g_autofree char *path = link ? g_file_read_link(link, NULL) : NULL;
    if (!path)
        return OFFER_TOO_LATE;
    /* The link reaches deleted files too, but following it takes more rights than reading it. */
    struct stat status;
    AUTO_FD int fd = regular_file_open(link, &status, NULL);
    if (fd < 0) {
        g_autofree char *rooted = g_strdup_printf("/proc/%d/root%s", task, path);
        fd = regular_file_open(rooted, &status, NULL);
    }
    if (fd < 0 || program_file_key(program, fd) != trace->wanted_file)
        return OFFER_FAILED;
    if (g_str_has_suffix(path, " (deleted)"))
        *strrchr(path, ' ') = '\0';
    pipeline_add_file(pipeline, trace->wanted_file, g_steal_fd(&fd), path);
    return OFFER_MADE;
}

Offer offer_wanted_file(const Trace *trace, Program *program, Pipeline *pipeline)
{
    if (pipeline_is_copy(pipeline, trace->wanted_file, (TaskId){trace->pid, trace->tid},
                         trace->wanted_address))
        return OFFER_NEEDLESS;
    /* Either the thread or its leader may have ended. */
    Offer offer = offer_from(trace->pid, trace, program, pipeline);
    if (offer == OFFER_TOO_LATE && trace->tid != trace->pid)
        offer = offer_from(trace->tid, trace, program, pipeline);
    return offer;
}
