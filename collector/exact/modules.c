#include "collector/exact/modules.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/fd.h"

typedef struct {
    Image *image;
    int fd;
    uint32_t index;
    struct timespec modified;
} File;

struct ExactModules {
    GPtrArray *files;     /* File */
    GHashTable *by_inode; /* "device:inode" → its newest File, whose descriptor pins the inode */
};

static void file_free(void *data)
{
    File *file = data;
    image_free(file->image);
    fd_clear(&file->fd);
    g_free(file);
}

ExactModules *exact_modules_new(void)
{
    ExactModules *modules = g_new(ExactModules, 1);
    modules->files = g_ptr_array_new_with_free_func(file_free);
    modules->by_inode = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return modules;
}

void exact_modules_free(ExactModules *modules)
{
    if (!modules)
        return;
    g_hash_table_unref(modules->by_inode);
    g_ptr_array_unref(modules->files);
    g_free(modules);
}

static File *add_file(ExactModules *modules, int *fd, const struct stat *status)
{
    if (modules->files->len == MAX_MODULES)
        return NULL;
    const char *link = FD_PATH(*fd);
    g_autofree char *path = g_file_read_link(link, NULL);
    Image *image = image_open(fcntl(*fd, F_DUPFD_CLOEXEC, 0), path ?: "", NULL);
    if (!image)
        return NULL;
    File *file = g_new(File, 1);
    *file = (File){image, g_steal_fd(fd), modules->files->len, status->st_mtim};
    g_ptr_array_add(modules->files, file);
    return file;
}

static bool is_current(const File *file, const struct stat *status)
{
    return file && file->modified.tv_sec == status->st_mtim.tv_sec &&
           file->modified.tv_nsec == status->st_mtim.tv_nsec;
}

const Image *exact_modules_find(ExactModules *modules, uint64_t device, uint64_t inode, int fd,
                                uint32_t *index)
{
    AUTO_FD int offered = fd;
    g_autofree char *key = g_strdup_printf("%" PRIu64 ":%" PRIu64, device, inode);
    File *file = g_hash_table_lookup(modules->by_inode, key);
    struct stat status;
    if (offered >= 0 && fstat(offered, &status) == 0 && !is_current(file, &status)) {
        file = add_file(modules, &offered, &status);
        g_hash_table_insert(modules->by_inode, g_steal_pointer(&key), file);
    }
    if (!file)
        return NULL;
    *index = file->index;
    return file->image;
}

void exact_modules_list(const ExactModules *modules, GPtrArray *list, GArray *fds)
{
    for (guint i = 0; i < modules->files->len; i++) {
        const File *file = modules->files->pdata[i];
        g_ptr_array_add(list, module_copy(image_module(file->image)));
        g_array_append_val(fds, file->fd);
    }
}
