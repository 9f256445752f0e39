#include "collector/process/maps.h"

#include <sys/ioctl.h>
#include <sys/sysmacros.h>

#include "base/binary_search.h"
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

static bool ask_kernel(int fd, uint64_t address, MapsEntry *entry)
{
    MapQuery query = {
        .size = sizeof query,
        .address = address,
        .name_size = sizeof entry->name,
        .name = (uintptr_t)entry->name,
    };
    entry->name[0] = '\0';
    if (ioctl(fd, MAP_QUERY, &query) != 0)
        return false;
    entry->file = (FileId){makedev(query.major, query.minor), query.inode};
    entry->mapping = (Mapping){
        .start = query.start,
        .end = query.end,
        .offset = query.offset,
        .flags = flags_of(query.flags & QUERY_READ, query.flags & QUERY_WRITE,
                          query.flags & QUERY_EXECUTE, query.flags & QUERY_SHARED, entry->name),
    };
    return true;
}

static const GString *text_of(Maps *maps)
{
    if (!maps->text) {
        maps->text = g_string_new(NULL);
        char piece[4096];
        for (ssize_t length; (length = read(maps->fd, piece, sizeof piece)) > 0;)
            g_string_append_len(maps->text, piece, length);
    }
    return maps->text;
}

/* Reads a number, and steps over the separator after it. */
static uint64_t take_number(const char **at, int base)
{
    uint64_t number = strtoull(*at, (char **)at, base);
    *at += **at != '\0' && **at != '\n';
    return number;
}

/* A line is START-END RIGHTS OFFSET MAJOR:MINOR INODE NAME. A newline in a name shows as \012. */
bool maps_next(Maps *maps, size_t *position, MapsEntry *entry)
{
    const char *text = text_of(maps)->str, *at = text + *position, *end = strchr(at, '\n');
    Mapping *mapping = &entry->mapping;
    *mapping = (Mapping){.start = take_number(&at, 16)};
    mapping->end = take_number(&at, 16);
    const char *rights = at;
    if (!end || end - rights < (ptrdiff_t)strlen("rwxp "))
        return false;
    at += strlen("rwxp ");
    mapping->offset = take_number(&at, 16);
    unsigned major = take_number(&at, 16);
    unsigned minor = take_number(&at, 16);
    entry->file = (FileId){makedev(major, minor), take_number(&at, 10)};
    size_t length = 0;
    for (at += strspn(at, " "); at < end && length < sizeof entry->name - 1; length++) {
        bool is_newline = *at == '\\' && g_str_has_prefix(at, "\\012");
        entry->name[length] = is_newline ? '\n' : *at;
        at += is_newline ? strlen("\\012") : 1;
    }
    entry->name[length] = '\0';
    mapping->flags = flags_of(rights[0] == 'r', rights[1] == 'w', rights[2] == 'x',
                              rights[3] == 's', entry->name);
    *position = end + 1 - text;
    return true;
}

static size_t line_start(const GString *text, size_t position)
{
    const char *newline = memrchr(text->str, '\n', position);
    return newline ? newline + 1 - text->str : 0;
}

static uint64_t end_address_at(const GString *text, size_t position)
{
    const char *at = text->str + line_start(text, position);
    take_number(&at, 16);
    return take_number(&at, 16);
}

/* Where the first mapping that ends above the address stands. There may be tens of thousands. */
static size_t find_line(const GString *text, uint64_t address)
{
    return FIRST_INDEX(position, text->len, address < end_address_at(text, position));
}

bool maps_step(Maps *maps, bool goes_up, MapsEntry *entry)
{
    size_t position = find_line(text_of(maps), goes_up ? entry->mapping.end : entry->mapping.start);
    if (!goes_up && position == 0)
        return false;
    position = goes_up ? position : line_start(maps->text, position - 1);
    return maps_next(maps, &position, entry);
}

bool maps_find(Maps *maps, uint64_t address, MapsEntry *entry)
{
    if (!maps->text) {
        if (ask_kernel(maps->fd, address, entry))
            return true;
        if (errno == ENOENT)
            return false;
    }
    size_t position = find_line(text_of(maps), address);
    return maps_next(maps, &position, entry) && entry->mapping.start <= address &&
           address < entry->mapping.end;
}
