#include "collector/process/maps.h"

#include <sys/ioctl.h>
#include <sys/sysmacros.h>

#include "base/fd.h"

/* The argument of PROCMAP_QUERY, from Linux 6.11, which Debian 12's headers lack. */
typedef struct {
    uint64_t size, query_flags, address;
    uint64_t start, end, flags, page_size, offset, inode;
    uint32_t major, minor, name_size, build_id_size;
    uint64_t name, build_id;
} MapQuery;

#define MAP_QUERY _IOWR('f', 17, MapQuery)

enum {
    QUERY_READ = 1,
    QUERY_WRITE = 2,
    QUERY_EXECUTE = 4,
    QUERY_SHARED = 8,
};

bool maps_open(Maps *maps, TaskId task)
{
    *maps = (Maps){.fd = task_open(task, "maps")};
    return maps->fd >= 0;
}

void maps_close(Maps *maps)
{
    fd_clear(&maps->fd);
    if (maps->text)
        g_string_free(g_steal_pointer(&maps->text), true);
}

/* A device under another name is still safe: process_vm_readv refuses I/O memory. */
static bool names_device(const char *name)
{
    static const char *const memory[] = {"/dev/zero", "/dev/shm/", "/dev/huge"};
    static const char *const devices[] = {"/dev/", "/sys/", "/proc/", "anon_inode:", "[vvar"};
    for (size_t i = 0; i < G_N_ELEMENTS(memory); i++)
        if (g_str_has_prefix(name, memory[i]))
            return false;
    for (size_t i = 0; i < G_N_ELEMENTS(devices); i++)
        if (g_str_has_prefix(name, devices[i]))
            return true;
    return false;
}

static uint64_t flags_of(bool read, bool write, bool execute, bool shared, const char *name)
{
    return (read ? MAPPING_READ : 0) | (write ? MAPPING_WRITE : 0) |
           (execute ? MAPPING_EXECUTE : 0) | (shared ? MAPPING_SHARED : 0) |
           (names_device(name) ? MAPPING_DEVICE : 0);
}

static bool ask_kernel(int fd, uint64_t address, Region *region)
{
    MapQuery query = {
        .size = sizeof query,
        .address = address,
        .name_size = sizeof region->name,
        .name = (uintptr_t)region->name,
    };
    region->name[0] = '\0';
    if (ioctl(fd, MAP_QUERY, &query) != 0)
        return false;
    region->file = (FileId){makedev(query.major, query.minor), query.inode};
    region->mapping = (Mapping){
        .start = query.start,
        .end = query.end,
        .offset = query.offset,
        .flags = flags_of(query.flags & QUERY_READ, query.flags & QUERY_WRITE,
                          query.flags & QUERY_EXECUTE, query.flags & QUERY_SHARED, region->name),
    };
    return true;
}

/* Reads a number and the separator after it. */
static uint64_t take_number(char **cursor, int base)
{
    uint64_t number = strtoull(*cursor, cursor, base);
    *cursor += **cursor != '\0';
    return number;
}

static bool parse_line(char *line, Region *region)
{
    Mapping *mapping = &region->mapping;
    *mapping = (Mapping){.start = take_number(&line, 16)};
    mapping->end = take_number(&line, 16);
    const char *rights = line;
    if (strlen(rights) < strlen("rwxp "))
        return false;
    line += strlen("rwxp ");
    mapping->offset = take_number(&line, 16);
    unsigned major = take_number(&line, 16);
    unsigned minor = take_number(&line, 16);
    region->file = (FileId){makedev(major, minor), take_number(&line, 10)};
    line += strspn(line, " ");
    g_autoptr(GString) name = g_string_new(line);
    g_string_replace(name, "\\012", "\n", 0);
    g_strlcpy(region->name, name->str, sizeof region->name);
    mapping->flags = flags_of(rights[0] == 'r', rights[1] == 'w', rights[2] == 'x',
                              rights[3] == 's', region->name);
    return true;
}

/* The lines are sorted, so bisect: a process may have tens of thousands. */
static const char *find_line(const char *text, size_t length, uint64_t address)
{
    const char *low = text, *high = text + length;
    while (low < high) {
        const char *middle = low + (high - low) / 2;
        const char *start = memrchr(low, '\n', middle - low);
        start = start ? start + 1 : low;
        const char *end = memchr(middle, '\n', high - middle);
        if (!end)
            return NULL;
        g_autofree char *line = g_strndup(start, end - start);
        char *cursor = line;
        if (address < take_number(&cursor, 16))
            high = start;
        else if (address >= take_number(&cursor, 16))
            low = end + 1;
        else
            return start;
    }
    return NULL;
}

static bool parse_line_at(const char *start, const char *text_end, Region *region)
{
    const char *end = memchr(start, '\n', text_end - start);
    g_autofree char *line = end ? g_strndup(start, end - start) : NULL;
    return line && parse_line(line, region);
}

bool maps_find_in_text(const char *text, size_t length, uint64_t address, Region *region)
{
    const char *line = find_line(text, length, address);
    return line && parse_line_at(line, text + length, region);
}

static GString *read_text(int fd)
{
    GString *text = g_string_new(NULL);
    char piece[4096];
    for (ssize_t length; (length = read(fd, piece, sizeof piece)) > 0;)
        g_string_append_len(text, piece, length);
    return text;
}

bool maps_step(Maps *maps, bool goes_up, Region *region)
{
    maps->text = maps->text ?: read_text(maps->fd);
    const char *text = maps->text->str;
    const char *line = find_line(text, maps->text->len, region->mapping.start);
    if (!line || (!goes_up && line == text))
        return false;
    const char *end = text + maps->text->len;
    const char *before =
        goes_up ? memchr(line, '\n', end - line) : memrchr(text, '\n', line - 1 - text);
    return parse_line_at(before ? before + 1 : text, end, region);
}

bool maps_find(Maps *maps, uint64_t address, Region *region)
{
    if (!maps->text) {
        if (ask_kernel(maps->fd, address, region))
            return true;
        if (errno == ENOENT)
            return false;
        maps->text = read_text(maps->fd);
    }
    return maps_find_in_text(maps->text->str, maps->text->len, address, region);
}
