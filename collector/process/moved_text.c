/*
 * A copy lies where the loader put the text. So what is left of its file is mapped next to it, or
 * else the file is the process's program. Such a neighbour gives the copy's offset in the file,
 * give or take the padding between segments. The search compares one page of the copy with each
 * page of the file within that range, and ranks the matches by how many pages around them match
 * too. It takes the best only if there is no tie.
 *
 * A wrong answer cannot put false branches into a profile, because callers compare each page that a
 * sample has run with the file.
 */
#include "collector/process/moved_text.h"

#include <elf.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/fd.h"
#include "collector/process/copied_page.h"
#include "collector/process/mapped_file.h"

enum {
    MIN_CODE_BYTES = 64, /* fewer could match by chance */
    PROBE_BYTES = 32,
    PADDING_BYTES = 4 << 20,
    MAX_BYTES_BEFORE_TEXT = 256 << 20,
    PAGES_TRIED = 5, /* some may be patched */
    PAGES_AROUND = 8,
    MAX_NEIGHBOURS = 1024, /* each huge page may be a mapping */
    FILES_ON_EACH_SIDE = 3,
    KEPT_FAILURES = 64,
    KEPT_MATCHES = 1024,
    /* Failed searches are spaced by this many times what they take, after a first allowance. */
    SEARCH_SPACING = 1000,
};

#define FAILURE_LIFETIME_NS NS_PER_SECOND
#define SEARCH_ALLOWANCE_NS (50 * NS_PER_MS)

typedef struct {
    pid_t pid;
    uint64_t file, start, end;
    int64_t expires;
} Failure;

typedef struct {
    uint64_t round, page, bias;
    pid_t pid;
    int fd;
    PageMatch match;
} CachedMatch;

struct MovedText {
    pid_t pid; /* whose memory is open, or 0 */
    int memory;
    uint64_t round;
    CachedMatch matches[KEPT_MATCHES];
    Failure failures[KEPT_FAILURES];
    unsigned failure_count;
    int64_t paid_until; /* runs ahead of the clock by SEARCH_SPACING times the cost of failed
                           searches */
};

typedef struct {
    uint8_t bytes[BASE_PAGE_BYTES];
    PageSpan span;
} Page;

typedef struct {
    TaskId task;
    int memory;
    uint64_t page; /* the address of the one that was asked about */
    MapsEntry copy;
} Search;

void moved_text_origin_clear(MovedTextOrigin *original)
{
    g_clear_pointer(&original->path, g_free);
    fd_clear(&original->fd);
}

MovedText *moved_text_new(void)
{
    MovedText *moved = g_new0(MovedText, 1);
    moved->memory = -1;
    moved->round = 1;
    return moved;
}

void moved_text_free(MovedText *moved)
{
    if (!moved)
        return;
    fd_clear(&moved->memory);
    g_free(moved);
}

static bool read_page(int memory, uint64_t address, Page *page)
{
    if (pread(memory, page->bytes, BASE_PAGE_BYTES, address) != BASE_PAGE_BYTES)
        return false;
    page->span = copied_span(page->bytes, sizeof page->bytes);
    return true;
}

/* Whether the first `size` bytes of the page's span equal those of the file's page at `offset`. */
static bool begins_alike(const Page *page, size_t size, int fd, uint64_t offset)
{
    uint8_t bytes[BASE_PAGE_BYTES];
    return size > 0 && pread(fd, bytes, size, offset + page->span.first) == (ssize_t)size &&
           memcmp(bytes, page->bytes + page->span.first, size) == 0;
}

static bool is_in_file(const Page *page, int fd, uint64_t offset)
{
    return begins_alike(page, page->span.end - page->span.first, fd, offset);
}

/* A thread may have ended while its process goes on. Changes `task` to the one that served. */
static int open_memory(TaskId *task, uint64_t address)
{
    g_autoptr(GArray) others = NULL;
    for (guint next = 0;; next++) {
        AUTO_FD int memory = task_open(*task, "mem");
        char byte;
        if (memory >= 0 && pread(memory, &byte, 1, address) != 0)
            return g_steal_fd(&memory);
        if (memory < 0 && errno != ENOENT && errno != ESRCH && next > 0)
            return -1;
        others = others ?: process_list_threads(task->pid);
        if (next == others->len)
            return -1;
        task->tid = g_array_index(others, pid_t, others->len - 1 - next);
    }
}

void moved_text_forget(MovedText *moved)
{
    moved->round++;
    moved->pid = 0;
    fd_clear(&moved->memory);
}

PageMatch moved_text_compare(MovedText *moved, TaskId task, uint64_t address, int fd, uint64_t bias)
{
    address &= BASE_PAGE_MASK;
    CachedMatch *known =
        &moved->matches[(address / BASE_PAGE_BYTES + task.pid * 61U) % KEPT_MATCHES];
    if (known->round == moved->round && known->page == address && known->bias == bias &&
        known->pid == task.pid && known->fd == fd)
        return known->match;
    if (moved->pid != task.pid) {
        fd_clear(&moved->memory);
        moved->memory = open_memory(&task, address);
        moved->pid = task.pid;
    }
    Page page;
    PageMatch match = !read_page(moved->memory, address, &page) ? PAGE_UNREADABLE
                      : is_in_file(&page, fd, address - bias)   ? PAGE_SAME
                                                                : PAGE_DIFFERENT;
    *known = (CachedMatch){moved->round, address, bias, task.pid, fd, match};
    return match;
}

static bool is_in_copy(const Search *search, uint64_t address)
{
    return search->copy.mapping.start <= address && address < search->copy.mapping.end;
}

static int count_same_pages(const Search *search, int fd, uint64_t bias)
{
    int count = 0;
    for (int64_t i = -PAGES_AROUND; i <= PAGES_AROUND; i++) {
        uint64_t address = search->page + i * BASE_PAGE_BYTES;
        Page page;
        count += is_in_copy(search, address) && read_page(search->memory, address, &page) &&
                 is_in_file(&page, fd, address - bias);
    }
    return count;
}

/* Looks for the page at `address` between two offsets. */
static bool place_page(const Search *search, uint64_t address, int fd, int64_t low, int64_t high,
                       uint64_t *bias)
{
    Page page;
    struct stat status;
    if (!is_in_copy(search, address) || !read_page(search->memory, address, &page) ||
        page.span.end - page.span.first < MIN_CODE_BYTES || fstat(fd, &status) != 0)
        return false;
    int best = 0;
    bool is_tied = false;
    for (int64_t offset = MAX(low, 0); offset <= MIN(high, status.st_size);
         offset += BASE_PAGE_BYTES) {
        if (!begins_alike(&page, PROBE_BYTES, fd, offset) || !is_in_file(&page, fd, offset))
            continue;
        int count = count_same_pages(search, fd, address - offset);
        is_tied = count == best || (is_tied && count < best);
        if (count > best) {
            best = count;
            *bias = address - offset;
        }
    }
    return best > 0 && !is_tied;
}

/* The offsets that `bias` gives may be too high by `below`, or too low by `above`. */
static bool try_file(const Search *search, const MapsEntry *file, uint64_t bias, int64_t below,
                     int64_t above, MovedTextOrigin *original)
{
    AUTO_FD int fd = mapped_file_open(search->task.tid, file->mapping.start, file->mapping.end,
                                      file->name, mapped_file_has_id, &file->file);
    char magic[SELFMAG];
    if (pread(fd, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0)
        return false;
    for (int64_t i = 0; i < PAGES_TRIED; i++) {
        uint64_t address = search->page + (i % 2 ? (i + 1) / 2 : -i / 2) * BASE_PAGE_BYTES,
                 found = 0;
        int64_t offset = address - bias;
        if (!place_page(search, address, fd, offset - below, offset + above, &found))
            continue;
        *original = (MovedTextOrigin){
            .start = search->copy.mapping.start,
            .end = search->copy.mapping.end,
            .bias = found,
            .neighbour = file->mapping.start,
            .id = file->file,
            .path = mapped_file_path(file->name),
            .fd = g_steal_fd(&fd),
        };
        return true;
    }
    return false;
}

/* The loader's mappings are private. Each huge page of a copy may be a nameless file of its own. */
static bool may_be_loaded(const MapsEntry *entry)
{
    return entry->file.inode && !(entry->mapping.flags & (MAPPING_SHARED | MAPPING_DEVICE)) &&
           !(g_str_has_suffix(entry->name, " (deleted)") &&
             (entry->mapping.start | entry->mapping.end) % HUGE_PAGE_BYTES == 0);
}

static bool try_neighbours(const Search *search, Maps *maps, bool goes_up,
                           MovedTextOrigin *original)
{
    MapsEntry entry = search->copy;
    FileId last = entry.file;
    for (int i = 0, files = 0;
         i < MAX_NEIGHBOURS && files < FILES_ON_EACH_SIDE && maps_step(maps, goes_up, &entry);
         i++) {
        if (!may_be_loaded(&entry) || file_id_equal(entry.file, last) ||
            file_id_equal(entry.file, search->copy.file))
            continue;
        last = entry.file;
        files++;
        /* A file begins with its header and ends with its data, so no text lies beyond those. */
        const Mapping *mapping = &entry.mapping;
        if (goes_up ? mapping->offset == 0 : mapping->flags & MAPPING_WRITE)
            continue;
        uint64_t bias = mapping->start - mapping->offset;
        if ((mapping->flags & MAPPING_EXECUTE && try_file(search, &entry, bias, 0, 0, original)) ||
            try_file(search, &entry, bias, PADDING_BYTES, PADDING_BYTES, original))
            return true;
    }
    return false;
}

/* Every segment of a program may have moved. */
static bool try_program(const Search *search, MovedTextOrigin *original)
{
    TaskStat task;
    struct stat status;
    TaskPath link = task_path(search->task, "exe");
    if (!task_read_stat(search->task, &task) || search->page + BASE_PAGE_BYTES <= task.code_start ||
        search->page >= task.code_end || stat(link.text, &status) != 0 ||
        status.st_ino == search->copy.file.inode)
        return false;
    MapsEntry program = {.file = {status.st_dev, status.st_ino}};
    return readlink(link.text, program.name, sizeof program.name - 1) > 0 &&
           try_file(search, &program, task.code_start & BASE_PAGE_MASK, 0, MAX_BYTES_BEFORE_TEXT,
                    original);
}

static bool run_search(Search *search, MovedTextOrigin *original)
{
    AUTO_FD int memory = search->memory = open_memory(&search->task, search->page);
    g_auto(Maps) maps = MAPS_INIT;
    return memory >= 0 && maps_open(&maps, search->task) &&
           maps_find(&maps, search->page, &search->copy) &&
           (search->copy.mapping.flags & (MAPPING_EXECUTE | MAPPING_DEVICE)) == MAPPING_EXECUTE &&
           (try_neighbours(search, &maps, false, original) ||
            try_neighbours(search, &maps, true, original) || try_program(search, original));
}

bool moved_text_find(MovedText *moved, TaskId task, uint64_t address, uint64_t file,
                     MovedTextOrigin *original)
{
    int64_t now = clock_now();
    if (!file && moved->paid_until > now + SEARCH_ALLOWANCE_NS * SEARCH_SPACING)
        return false;
    for (const Failure *known = moved->failures; known < moved->failures + KEPT_FAILURES; known++)
        if (known->pid == task.pid && known->file == file && known->start <= address &&
            address < known->end && now < known->expires)
            return false;
    int64_t start_cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
    Search search = {.task = task, .page = address & BASE_PAGE_MASK};
    search.copy.mapping = (Mapping){.start = search.page, .end = search.page + BASE_PAGE_BYTES};
    if (run_search(&search, original))
        return true;
    moved->failures[moved->failure_count++ % KEPT_FAILURES] =
        (Failure){task.pid, file, search.copy.mapping.start, search.copy.mapping.end,
                  now + FAILURE_LIFETIME_NS};
    if (!file)
        moved->paid_until = MAX(moved->paid_until, now) +
                            (clock_read(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns) * SEARCH_SPACING;
    return false;
}
