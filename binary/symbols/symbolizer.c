/*
 * The side that may open files. The worker keeps recent modules open in numbered slots. A module
 * that kills it or stalls it is asked again for less: first without DWARF, and then not at all.
 */
#include "binary/symbols/symbolizer.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/compare.h"
#include "base/error.h"
#include "base/fd.h"
#include "binary/marks/block_mark.h"
#include "binary/symbols/debug_search.h"

enum {
    IDLE_MODULE_BYTES = 32 << 20, /* what the worker may keep for modules other than the current */
    /* For one request. Many functions may have been folded into the one at each address. */
    MAX_SPLIT_FILES = 1 << 17,
    NO_SLOT = -1,
};

typedef enum {
    DETAIL_NONE,
    DETAIL_SYMBOLS,
    DETAIL_DWARF,
} Detail;

typedef struct {
    Detail detail;
    bool reported;
    int slot;
    uint64_t last_use, held_bytes;
} FileState;

typedef struct {
    const Module *module;
    int fd;
    uid_t owner;
    FileState *state;
    char *problem; /* the first, or NULL */
} Lookup;

struct Symbolizer {
    char *debug_folder;
    Worker *worker;    /* NULL until needed */
    GHashTable *files; /* FileState, by a text that identifies one version of one file */
    FileState *slots[MAX_OPEN_MODULES];
    uint64_t uses;
};

Symbolizer *symbolizer_new(const char *debug_folder)
{
    Symbolizer *symbolizer = g_new0(Symbolizer, 1);
    symbolizer->debug_folder = g_strdup(debug_folder);
    symbolizer->files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return symbolizer;
}

void symbolizer_free(Symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    worker_free(symbolizer->worker);
    g_hash_table_unref(symbolizer->files);
    g_free(symbolizer->debug_folder);
    g_free(symbolizer);
}

static void free_slot_at(Symbolizer *symbolizer, int slot)
{
    if (symbolizer->slots[slot])
        symbolizer->slots[slot]->slot = NO_SLOT;
    symbolizer->slots[slot] = NULL;
}

static void stop_worker(Symbolizer *symbolizer)
{
    g_clear_pointer(&symbolizer->worker, worker_free);
    for (int slot = 0; slot < MAX_OPEN_MODULES; slot++)
        free_slot_at(symbolizer, slot);
}

static FileState *state_of(Symbolizer *symbolizer, const Module *module, const struct stat *status)
{
    g_autofree char *key = g_strdup_printf(
        "%s %ju %ju %jd.%ld", module->code_hash, (uintmax_t)status->st_dev,
        (uintmax_t)status->st_ino, (intmax_t)status->st_mtim.tv_sec, status->st_mtim.tv_nsec);
    FileState *state = g_hash_table_lookup(symbolizer->files, key);
    if (!state) {
        if (g_hash_table_size(symbolizer->files) >= MAX_MODULES) {
            stop_worker(symbolizer);
            g_hash_table_remove_all(symbolizer->files);
        }
        state = g_new(FileState, 1);
        *state = (FileState){.detail = DETAIL_DWARF, .slot = NO_SLOT};
        g_hash_table_insert(symbolizer->files, g_steal_pointer(&key), state);
    }
    state->last_use = ++symbolizer->uses;
    return state;
}

/* Closes the least recently used modules until the rest fit, and returns a free slot. */
static int make_room(Symbolizer *symbolizer, const FileState *current)
{
    for (;;) {
        int free_slot = NO_SLOT;
        const FileState *oldest = NULL;
        uint64_t bytes = 0;
        for (int slot = 0; slot < MAX_OPEN_MODULES; slot++) {
            const FileState *state = symbolizer->slots[slot];
            if (!state) {
                free_slot = slot;
            } else if (state != current) {
                bytes += MIN(state->held_bytes, UINT32_MAX);
                oldest = oldest && oldest->last_use < state->last_use ? oldest : state;
            }
        }
        if (!oldest || (free_slot != NO_SLOT && bytes <= IDLE_MODULE_BYTES))
            return free_slot;
        /* If this fails, so does the next request. */
        channel_send(worker_channel(symbolizer->worker), REQUEST_CLOSE,
                     g_variant_new_uint32(oldest->slot), -1, NULL);
        free_slot_at(symbolizer, oldest->slot);
    }
}

static bool ask(Symbolizer *symbolizer, Request kind, GVariant *body, int fd, Message *reply,
                GError **error)
{
    Channel *channel = worker_channel(symbolizer->worker);
    message_clear(reply);
    return channel_send(channel, kind, body, fd, error) && channel_receive(channel, reply, error);
}

static uint32_t kind_wanted(const Message *reply)
{
    g_autoptr(GVariant) want = message_body(reply, WANT_TYPE);
    uint32_t kind = WANT_NOTHING;
    g_variant_get_child(want, 0, "u", &kind);
    return kind;
}

/* `reply` is the worker's last, which says what file it still wants. */
static bool offer_files(Symbolizer *symbolizer, const Lookup *lookup, WantKind kind, Message *reply,
                        GError **error)
{
    g_autoptr(GVariant) want = message_body(reply, WANT_TYPE);
    g_autofree char *name = reply_text(want, 1);
    g_autofree char *build_id = reply_text(want, 2);
    DebugSearch search = {symbolizer->debug_folder, lookup->module->path, lookup->owner};
    g_autoptr(GPtrArray) paths = debug_search_paths(&search, kind, name, build_id);
    for (size_t i = 0; i < paths->len && kind_wanted(reply) == kind; i++) {
        AUTO_FD int fd = debug_search_open(&search, paths->pdata[i]);
        if (fd >= 0 && !ask(symbolizer, REQUEST_OFFER, g_variant_new_uint32(lookup->state->slot),
                            fd, reply, error))
            return false;
    }
    return true;
}

static bool open_module(Symbolizer *symbolizer, const Lookup *lookup, GError **error)
{
    FileState *state = lookup->state;
    int free_slot = make_room(symbolizer, state);
    if (state->slot != NO_SLOT)
        return true;
    state->slot = free_slot;
    symbolizer->slots[free_slot] = state;

    g_auto(Message) reply = MESSAGE_INIT;
    GVariant *request = g_variant_new(OPEN_TYPE, state->slot, lookup->module->build_id,
                                      lookup->module->code_hash, state->detail == DETAIL_DWARF);
    return ask(symbolizer, REQUEST_OPEN, request, lookup->fd, &reply, error) &&
           offer_files(symbolizer, lookup, WANT_DEBUG_FILE, &reply, error) &&
           offer_files(symbolizer, lookup, WANT_ALT_FILE, &reply, error);
}

static void note_problem(Lookup *lookup, const char *problem)
{
    if (!lookup->problem && problem[0])
        lookup->problem = g_strdup(problem);
}

static int open_split_file(const Symbolizer *symbolizer, const Lookup *lookup,
                           const Message *request)
{
    g_autoptr(GVariant) name = message_body(request, "ay");
    DebugSearch search = {symbolizer->debug_folder, lookup->module->path, lookup->owner};
    g_autoptr(GPtrArray) paths = debug_search_split_paths(&search, g_variant_get_bytestring(name));
    int fd = -1;
    for (size_t i = 0; i < paths->len && fd < 0; i++)
        fd = debug_search_open(&search, paths->pdata[i]);
    return fd;
}

/* Passes on the split units that the worker finds it needs. */
static bool ask_about(Symbolizer *symbolizer, const Lookup *lookup, Request kind,
                      const uint64_t *vaddrs, size_t count, Message *reply, GError **error)
{
    GVariant *list =
        g_variant_new_fixed_array(G_VARIANT_TYPE_UINT64, vaddrs, count, sizeof *vaddrs);
    if (!ask(symbolizer, kind, g_variant_new("(u@at)", lookup->state->slot, list), -1, reply,
             error))
        return false;
    for (int files = 0; reply->kind == REQUEST_SPLIT_FILE; files++) {
        if (files == MAX_SPLIT_FILES)
            return fail(error, "the worker process asked for too many files");
        AUTO_FD int fd = open_split_file(symbolizer, lookup, reply);
        if (!ask(symbolizer, REQUEST_SPLIT_FILE, NULL, fd, reply, error))
            return false;
    }
    return true;
}

static bool ask_for_locations(Symbolizer *symbolizer, Lookup *lookup, const CodeAddress *addresses,
                              size_t count, GPtrArray *locations, GError **error)
{
    if (!open_module(symbolizer, lookup, error))
        return false;
    uint64_t vaddrs[MAX_ADDRESSES];
    for (size_t i = 0; i < count; i++)
        vaddrs[i] = code_vaddr(addresses[i]);

    g_auto(Message) reply = MESSAGE_INIT;
    g_autofree char *problem = NULL;
    if (!ask_about(symbolizer, lookup, REQUEST_LOCATE, vaddrs, count, &reply, error))
        return false;
    if (!locations_decode(&reply, addresses, count, locations, &problem,
                          &lookup->state->held_bytes))
        return fail(error, "the worker process sent a malformed reply");
    note_problem(lookup, problem);
    return true;
}

static void locate_some(Symbolizer *symbolizer, Lookup *lookup, const CodeAddress *addresses,
                        size_t count, GPtrArray *locations)
{
    while (lookup->state->detail != DETAIL_NONE) {
        g_autoptr(GError) error = NULL;
        bool fresh = !symbolizer->worker;
        if (fresh &&
            !(symbolizer->worker = worker_start(SYMBOLIZER_ROLE, SYMBOLIZER_TIMEOUT_MS, &error))) {
            note_problem(lookup, error->message);
            break;
        }
        if (ask_for_locations(symbolizer, lookup, addresses, count, locations, &error))
            return;
        stop_worker(symbolizer);
        /* An older worker may have died of another module, or been killed. */
        if (fresh || error->code == ETIMEDOUT) {
            g_prefix_error(&error, "its debug information is damaged or too large: ");
            note_problem(lookup, error->message);
            lookup->state->detail--;
        }
    }
    for (size_t i = 0; i < count; i++) {
        Location *location = location_new(addresses[i]);
        location_add_frame(location, NULL, NULL, 0, 0);
        g_ptr_array_add(locations, location);
    }
}

static int by_address(const void *left, const void *right, void *addresses)
{
    CodeAddress a = ((const CodeAddress *)addresses)[*(const size_t *)left];
    CodeAddress b = ((const CodeAddress *)addresses)[*(const size_t *)right];
    return COMPARE(a, b);
}

/* The worker gets the addresses in rising order, so that it reads each unit once. */
static void locate_all(Symbolizer *symbolizer, Lookup *lookup, const CodeAddress *addresses,
                       size_t count, GPtrArray *locations)
{
    g_autofree size_t *order = g_new(size_t, count);
    bool is_sorted = true;
    for (size_t i = 0; i < count; i++) {
        order[i] = i;
        is_sorted &= i == 0 || addresses[i - 1] <= addresses[i];
    }
    if (!is_sorted)
        g_qsort_with_data(order, count, sizeof *order, by_address, (void *)addresses);

    size_t first = locations->len;
    g_ptr_array_set_size(locations, first + count);
    for (size_t done = 0; done < count; done += MAX_ADDRESSES) {
        CodeAddress some[MAX_ADDRESSES];
        size_t size = MIN(MAX_ADDRESSES, count - done);
        for (size_t i = 0; i < size; i++)
            some[i] = addresses[order[done + i]];
        g_autoptr(GPtrArray) found = g_ptr_array_new();
        locate_some(symbolizer, lookup, some, size, found);
        for (size_t i = 0; i < size; i++)
            locations->pdata[first + order[done + i]] = found->pdata[i];
    }
}

bool symbolizer_locate(Symbolizer *symbolizer, const Module *module, int fd,
                       const CodeAddress *addresses, size_t count, GPtrArray *locations,
                       GError **error)
{
    struct stat status = {0};
    bool readable = fstat(fd, &status) == 0;
    Lookup lookup = {module, fd, status.st_uid, state_of(symbolizer, module, &status), NULL};
    if (!readable) {
        lookup.state->detail = DETAIL_NONE;
        note_problem(&lookup, "the file is not open");
    }
    locate_all(symbolizer, &lookup, addresses, count, locations);

    g_autofree char *problem = lookup.problem;
    if (!problem || lookup.state->reported)
        return true;
    lookup.state->reported = true;
    return fail(error, "source positions in %s are incomplete: %s", module->path, problem);
}

static bool take_reply(Lookup *lookup, Request kind, const Message *reply, void *result)
{
    if (kind == REQUEST_BLOCK_MARKS) {
        block_marks_decode(reply, result);
        return true;
    }
    g_autofree char *problem = NULL;
    if (!(kind == REQUEST_MAP      ? source_map_decode(reply, result, &problem)
          : kind == REQUEST_PROBES ? probe_map_decode(reply, result, &problem)
                                   : llvm_blocks_decode(reply, result, &problem)))
        return false;
    note_problem(lookup, problem);
    return true;
}

static bool ask_for_functions(Symbolizer *symbolizer, Lookup *lookup, Request kind,
                              const GArray *vaddrs, void *result, GError **error)
{
    if (!symbolizer->worker)
        symbolizer->worker = worker_start(SYMBOLIZER_ROLE, SYMBOLIZER_TIMEOUT_MS, error);
    if (!symbolizer->worker || !open_module(symbolizer, lookup, error))
        return false;
    for (size_t done = 0; done < vaddrs->len && !lookup->problem; done += MAX_ADDRESSES) {
        g_auto(Message) reply = MESSAGE_INIT;
        if (!ask_about(symbolizer, lookup, kind, &g_array_index(vaddrs, uint64_t, done),
                       MIN(MAX_ADDRESSES, vaddrs->len - done), &reply, error))
            return false;
        if (!take_reply(lookup, kind, &reply, result))
            return fail(error, "the worker process sent a malformed reply");
    }
    return !lookup->problem || fail(error, "%s", lookup->problem);
}

static bool read_functions(Symbolizer *symbolizer, const Module *module, int fd, Request kind,
                           const GArray *vaddrs, void *result, GError **error)
{
    struct stat status = {0};
    fstat(fd, &status);
    Lookup lookup = {module, fd, status.st_uid, state_of(symbolizer, module, &status), NULL};
    bool done = ask_for_functions(symbolizer, &lookup, kind, vaddrs, result, error);
    g_free(lookup.problem);
    if (!done) {
        stop_worker(symbolizer);
        g_prefix_error(error, "cannot read the functions of %s: ", module->path);
    }
    return done;
}

SourceMap *symbolizer_map(Symbolizer *symbolizer, const Module *module, int fd,
                          const GArray *vaddrs, GError **error)
{
    g_autoptr(SourceMap) map = source_map_new();
    bool done = read_functions(symbolizer, module, fd, REQUEST_MAP, vaddrs, map, error);
    return done ? g_steal_pointer(&map) : NULL;
}

GArray *symbolizer_block_marks(Symbolizer *symbolizer, const Module *module, int fd,
                               const GArray *entries, GError **error)
{
    g_autoptr(GArray) marks = g_array_new(FALSE, FALSE, sizeof(BlockMark));
    bool done = read_functions(symbolizer, module, fd, REQUEST_BLOCK_MARKS, entries, marks, error);
    return done ? g_steal_pointer(&marks) : NULL;
}

bool symbolizer_llvm_blocks(Symbolizer *symbolizer, const Module *module, int fd,
                            const GArray *vaddrs, LlvmBlocks *map, GError **error)
{
    return read_functions(symbolizer, module, fd, REQUEST_LLVM_BLOCKS, vaddrs, map, error);
}

bool symbolizer_probes(Symbolizer *symbolizer, const Module *module, int fd, const GArray *vaddrs,
                       ProbeMap *map, GError **error)
{
    return read_functions(symbolizer, module, fd, REQUEST_PROBES, vaddrs, map, error);
}
