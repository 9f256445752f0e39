#include "collector/stop/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/fd.h"

typedef struct {
    FileId id;
    uint64_t key;
    char *path;          /* as the first process to map it saw it */
    uint64_t start, end; /* where the last one mapped it */
    uint64_t address;    /* of the last code that was wanted there */
    int fd;              /* the pipeline's, or -1. While it is open, no other file gets this id */
    struct statx version;
} File;

struct Files {
    GHashTable *by_id; /* File, which begins with its FileId */
    uint64_t last_key;
};

static guint hash_id(const void *id)
{
    return ((const FileId *)id)->inode;
}

static gboolean same_id(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(FileId)) == 0;
}

static void file_free(void *pointer)
{
    File *file = pointer;
    g_free(file->path);
    g_free(file);
}

Files *files_new(void)
{
    Files *files = g_new0(Files, 1);
    files->by_id = g_hash_table_new_full(hash_id, same_id, file_free, NULL);
    return files;
}

void files_free(Files *files)
{
    if (!files)
        return;
    g_hash_table_unref(files->by_id);
    g_free(files);
}

static bool read_version(int fd, struct statx *version)
{
    return statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_SIZE | STATX_MTIME,
                 version) == 0;
}

static bool is_same_version(const File *file, const Region *region)
{
    if (file->fd < 0)
        return strcmp(file->path, region->name) == 0;
    struct statx now;
    return read_version(file->fd, &now) && now.stx_size == file->version.stx_size &&
           now.stx_mtime.tv_sec == file->version.stx_mtime.tv_sec &&
           now.stx_mtime.tv_nsec == file->version.stx_mtime.tv_nsec;
}

uint64_t files_key(Files *files, const Region *region, uint64_t address)
{
    File *file = g_hash_table_lookup(files->by_id, &region->file);
    if (!file || !is_same_version(file, region)) {
        file = g_new(File, 1);
        *file = (File){region->file, ++files->last_key, g_strdup(region->name), .fd = -1};
        g_hash_table_add(files->by_id, file);
    }
    file->start = region->mapping.start;
    file->end = region->mapping.end;
    file->address = address;
    return file->key;
}

/* On overlayfs and btrfs, stat and maps number a file differently. So map it, and ask maps. */
static bool is_mapped_as(int fd, FileId id)
{
    void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
    if (page == MAP_FAILED)
        return false;
    g_auto(Maps) maps = MAPS_INIT;
    Region region;
    bool same = maps_open(&maps, (TaskId){getpid(), gettid()}) &&
                maps_find(&maps, (uintptr_t)page, &region) && same_id(&region.file, &id);
    munmap(page, 1);
    return same;
}

static int open_if_same(const char *path, File *file)
{
    /* The name may now be a device or a FIFO, which must not be opened for reading. */
    AUTO_FD int handle = open(path, O_PATH | O_CLOEXEC);
    if (handle < 0 || !read_version(handle, &file->version) || !S_ISREG(file->version.stx_mode))
        return -1;
    AUTO_FD int fd =
        open(task_fd_path((TaskId){getpid(), gettid()}, "fd", handle).text, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && is_mapped_as(fd, file->id) ? g_steal_fd(&fd) : -1;
}

static void open_file(File *file, TaskId task)
{
    g_auto(GStrv) paths = task_paths_to_mapped_file(task.tid, file->start, file->end, file->path);
    for (size_t i = 0; paths[i] && file->fd < 0; i++)
        file->fd = open_if_same(paths[i], file);
}

static gboolean has_key(void *file, G_GNUC_UNUSED void *value, void *key)
{
    return ((File *)file)->key == *(uint64_t *)key;
}

void files_offer(Files *files, uint64_t key, TaskId task, Pipeline *pipeline)
{
    if (pipeline_has_file(pipeline, key))
        return;
    File *file = g_hash_table_find(files->by_id, has_key, &key);
    if (!file || pipeline_is_copy(pipeline, key, task, file->address))
        return;
    open_file(file, task);
    /* If the thread has ended meanwhile, another may yet lead us to the file. */
    if (file->fd < 0 && access(task_path(task, "root").text, F_OK) != 0)
        return;
    pipeline_add_file(pipeline, key, file->fd, file->path);
    if (!pipeline_has_file(pipeline, key))
        file->fd = -1;
}
