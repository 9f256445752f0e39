/*
 * An import adds all or nothing, and importing the same samples twice counts them once.
 *
 * The input may be far larger than memory, so its batches are committed one by one, to a draft
 * segment that merges and roll-ups pass over. Only at the end are the drafts given their final ids.
 * An id is a digest of the stacks, so the database can tell that it has them already. A draft's id
 * is the digest of its first batch, so an import also removes the draft that a killed one left.
 */
#include "recorder/import.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/figure.h"
#include "base/hash.h"
#include "base/heap.h"
#include "base/log.h"
#include "collector/import/inferred_mappings.h"
#include "collector/import/reader.h"
#include "db/drafts.h"
#include "recorder/batch_writer.h"
#include "recorder/summary.h"

enum {
    /* The first stacks decide whether a file without a build id fits, so there are more of them. */
    FIRST_FLUSH_BYTES = 4 << 20,
    FLUSH_BYTES = 120 << 10,
    BATCH_BYTES = 8 << 20, /* so few stacks that the decoder's tables cannot overflow */
    MAX_MISSING_SHOWN = 5,
    LOCK_RETRY_US = 50000,
};

#define INJECT_ADVICE                                                                              \
    "make them with 'perf inject --itrace=i100usle --strip -i perf.data -o stacks.data'"

/* The stacks of one recording, which become one segment. Dumps that were joined give several. */
typedef struct {
    char draft_id[UUID_SIZE]; /* "" until something is stored */
    XXH128_hash_t digest;     /* of all stacks, in any order, and so of the recording */
    DumpOrigin origin;
    uint64_t stack_count;
    bool has_branches;
} Part;

typedef struct {
    const ImportOptions *options;
    Input *input;
    Reading reading;
    bool is_pipe;
    BatchWriter writer;
    Pipeline *pipeline;
    AddressSpaces *spaces;
    Binaries *binaries;
    StackResolver *resolver;

    GThread *storing; /* while it runs it has the writer; it returns a GError or NULL */
    Batch *batch;     /* that it stores */
    Segment segment;
    Part part;
    GArray *parts; /* those before it that have a draft */
    int lock_fd;
    size_t flushed_bytes, batch_bytes;
    bool has_gaps;
} Import;

static volatile sig_atomic_t was_interrupted;

static void note_interruption(int number G_GNUC_UNUSED)
{
    was_interrupted = 1;
}

static void digest_stack(XXH128_hash_t *digest, const StackEvent *stack)
{
    uint64_t mixed[2] = {stack->count, 0};
    for (size_t i = 0; i < stack->count; i++) {
        mixed[0] = mixed[0] * HASH_MULTIPLIER + stack->entries[i].from;
        mixed[1] = mixed[1] * UINT64_C(0xc2b2ae3d27d4eb4f) + stack->entries[i].to;
    }
    XXH128_hash_t hash = XXH3_128bits(mixed, sizeof mixed);
    digest->low64 += hash.low64;
    digest->high64 += hash.high64;
}

/* Version 8 is for UUIDs of one's own making. The variant digit tells a draft from a final id. */
static void format_id(char *id, XXH128_hash_t digest, bool is_draft)
{
    g_snprintf(id, UUID_SIZE, "%08x-%04x-8%03x-%c%03x-%012" G_GINT64_MODIFIER "x",
               (uint32_t)(digest.high64 >> 32), (uint16_t)(digest.high64 >> 16),
               (uint32_t)digest.high64 & 0xfff, is_draft ? '9' : '8',
               (uint32_t)(digest.low64 >> 52), digest.low64 & ((UINT64_C(1) << 48) - 1));
}

static void *store_in_background(void *data)
{
    Import *import = data;
    g_autoptr(Batch) batch = g_steal_pointer(&import->batch);
    GError *error = NULL;
    batch_writer_store(&import->writer, &import->segment, batch, import->pipeline, &error);
    return error;
}

static bool wait_until_stored(Import *import, GError **error)
{
    GError *failure = import->storing ? g_thread_join(g_steal_pointer(&import->storing)) : NULL;
    if (failure)
        g_propagate_error(error, failure);
    return !failure;
}

/*
 * Keeps two imports on this host from writing to one draft, and fails only while another holds it.
 * The lock is a socket's name in the abstract namespace, which leaves no file even after a kill. A
 * lock on the database's own file would not do, because closing it would release SQLite's locks.
 */
static bool lock_draft(Import *import, const char *id)
{
    struct stat status = {0};
    stat(import->options->database, &status);
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    g_snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "pathprof-import %jx %jx %s",
               (uintmax_t)status.st_dev, (uintmax_t)status.st_ino, id);
    AUTO_FD int lock = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (lock >= 0 && bind(lock, (const struct sockaddr *)&name, sizeof name) != 0 &&
        errno == EADDRINUSE)
        return false;
    import->lock_fd = g_steal_fd(&lock);
    return true;
}

static bool begin_draft(Import *import, GError **error)
{
    XXH128_hash_t digest = import->part.digest;
    digest.low64 += import->parts->len;
    char id[UUID_SIZE];
    format_id(id, digest, true);
    while (import->lock_fd < 0 && !lock_draft(import, id)) {
        /* One writer may feed the pipes of both imports, and then waiting would block both. */
        if (import->is_pipe || was_interrupted)
            return fail(error, "another import is adding the same samples to %s; let it finish",
                        import->options->database);
        g_usleep(LOCK_RETRY_US);
    }
    g_strlcpy(import->part.draft_id, id, sizeof id);
    import->segment.host = import->reading.host ?: g_get_host_name();
    return store_remove_segment(import->writer.store, id, error);
}

/* The batch is stored while the next is read and decoded. */
static bool store_batch(Import *import, GError **error)
{
    import->batch_bytes = 0;
    g_autoptr(Batch) batch =
        wait_until_stored(import, error) ? pipeline_take(import->pipeline, error) : NULL;
    if (!batch)
        return false;
    batch_writer_count(&import->writer, batch);
    log_progress("importing: %s samples",
                 figure_count(import->writer.totals[COUNTER_SAMPLES]).text);
    import->part.has_branches |= batch->transfers->len > 0;
    if (!import->part.has_branches)
        return true;
    if (!import->part.draft_id[0] && !begin_draft(import, error))
        return false;
    import->batch = g_steal_pointer(&batch);
    import->storing = g_thread_new("storing", store_in_background, import);
    return true;
}

static bool end_part(Import *import, GError **error)
{
    if (!stack_resolver_flush(import->resolver, error) || !store_batch(import, error) ||
        !wait_until_stored(import, error))
        return false;
    if (import->part.has_branches)
        g_array_append_val(import->parts, import->part);
    import->part = (Part){0};
    return true;
}

static bool add_event(const PerfEvent *event, void *context, GError **error)
{
    Import *import = context;
    /* Ctrl-C ends the writer of a pipe too, and the user wants what it wrote until then. */
    if (was_interrupted && !import->is_pipe)
        return fail(error, "interrupted; nothing was added");
    if (event->kind == EVENT_STACK && event->stack.count > 0) {
        Weighting weighting = event->stack.weights_by_time ? WEIGHTING_TIME : WEIGHTING_COUNT;
        if (event->stack.origin.id && import->part.stack_count > 0 && !end_part(import, error))
            return false;
        if (import->part.stack_count++ == 0) {
            import->segment.weighting = weighting;
            import->part.origin = event->stack.origin;
        }
        if (weighting != import->segment.weighting)
            return stack_resolver_add(import->resolver, &(PerfEvent){.kind = EVENT_OTHER_SAMPLE},
                                      error);
        import->has_gaps |= event->stack.has_gaps;
        digest_stack(&import->part.digest, &event->stack);
    }
    if (!stack_resolver_add(import->resolver, event, error))
        return false;
    size_t pending = stack_resolver_pending(import->resolver);
    if (pending < (import->flushed_bytes ? FLUSH_BYTES : FIRST_FLUSH_BYTES))
        return true;
    import->flushed_bytes += pending;
    import->batch_bytes += pending;
    return stack_resolver_flush(import->resolver, error) &&
           (import->batch_bytes < BATCH_BYTES || store_batch(import, error));
}

static bool read_all(Import *import, GError **error)
{
    if (is_perf_data(import->input)) {
        import->reading = (Reading){.visit = add_event, .context = import};
        return read_perf_data(import->input, &import->reading, error);
    }
    import->reading = (Reading){.visit = add_event, .context = import};
    return read_script_text_inferring_mappings(import->input, import->binaries, &import->reading,
                                               error);
}

static bool fail_empty(const Import *import, GError **error)
{
    const uint64_t *totals = import->writer.totals;
    const char *name = import->input->name;
    uint64_t samples = totals[COUNTER_SAMPLES], bare = totals[COUNTER_LOST_NO_STACK];
    g_autofree char *dropped = summary_of_dropped_branches(totals);
    if (samples > 0)
        return fail(error,
                    "%s has %s sample%s, but no branch of a program that can be kept (%s); record "
                    "with 'perf record -j any,u'",
                    name, figure_count(samples).text, plural(samples), dropped);
    if (import->reading.has_trace)
        return fail(error, "%s holds a hardware trace, and no branch stacks; " INJECT_ADVICE, name);
    if (bare > 0)
        return fail(error,
                    "%s has %s sample%s, and none has a branch stack; record with 'perf record -b'",
                    name, figure_count(bare).text, plural(bare));
    return fail(error,
                "%s holds no branch stacks%s; give the perf.data of 'perf record -b', or the text "
                "of 'perf script -F pid,brstack --show-mmap-events'",
                name, import->reading.cut_at ? " before it is cut short" : "");
}

/* `outcomes` has the number of parts with each outcome. */
static void summarize(const Import *import, const guint *outcomes)
{
    const char *name = import->input->name, *database = import->options->database;
    if (outcomes[DRAFT_DISCARDED] == import->parts->len) {
        log_line("%s already holds the samples of %s; nothing was added", database, name);
        return;
    }
    if (import->reading.cut_at)
        log_line("%s is truncated; its whole records, up to byte %s, were imported", name,
                 figure_count(import->reading.cut_at).text);
    g_autofree char *summary = summary_of_stored(import->writer.totals, database);
    log_line("%s%s%s", was_interrupted ? "interrupted; " : "", summary,
             outcomes[DRAFT_REPLACED_EARLIER] ? ", in place of an earlier import of them" : "");
    if (outcomes[DRAFT_DISCARDED])
        log_line("of its %u recordings, %s already held %u; those were not added again",
                 import->parts->len, database, outcomes[DRAFT_DISCARDED]);
    if (import->reading.has_trace)
        log_line("left out a hardware trace, which gives no stacks by itself; " INJECT_ADVICE);
    g_autofree char *dropped = summary_of_dropped_branches(import->writer.totals);
    if (*dropped)
        log_line("left out %s", dropped);
    if (import->has_gaps)
        log_line("the stacks leave out some kinds of branch, so they show no paths; for those, "
                 "record with 'perf record -j any,u'");

    const GPtrArray *missing = binaries_missing(import->binaries);
    for (guint i = 0; i < MIN(missing->len, MAX_MISSING_SHOWN); i++)
        log_line("missing binary: %s", (const char *)missing->pdata[i]);
    if (missing->len > 0)
        log_line("kept %s taken branches of %u missing file%s, without paths; import again with "
                 "--binary FILE for those",
                 figure_count(import->writer.totals[COUNTER_CUT_UNREAD_BRANCH]).text, missing->len,
                 plural(missing->len));
}

/* A dump takes its recording's id, so that the two never both count, even after a merge. */
static bool finish_draft(Import *import, const Part *part, DraftOutcome *outcome, GError **error)
{
    char id[UUID_SIZE];
    format_id(id, part->digest, false);
    const DumpOrigin *origin = &part->origin;
    return store_finish_draft(import->writer.store, part->draft_id, origin->id ?: id,
                              origin->id ? origin->overlap : 0, outcome, error);
}

static bool import_all(Import *import, GError **error)
{
    if (!read_all(import, error))
        return false;
    pipeline_count(import->pipeline, COUNTER_CUT_TRUNCATED, import->reading.cut_at > 0);
    if (!stack_resolver_flush(import->resolver, error) ||
        (import->part.stack_count > 0 && !binaries_check_used(import->binaries, error)) ||
        !end_part(import, error))
        return false;
    if (import->parts->len == 0)
        return fail_empty(import, error);
    guint outcomes[DRAFT_DISCARDED + 1] = {0};
    for (guint i = 0; i < import->parts->len; i++) {
        DraftOutcome outcome = DRAFT_ADDED;
        if (!finish_draft(import, &g_array_index(import->parts, Part, i), &outcome, error))
            return false;
        outcomes[outcome]++;
    }
    log_progress_clear();
    summarize(import, outcomes);
    return true;
}

static bool prepare(Import *import, int fd, GError **error)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return fail_errno(error, errno, "cannot open %s", import->options->path);
    if (isatty(fd))
        return fail(error, "the input is a terminal; name a file, or pipe perf's output in");
    import->is_pipe = !S_ISREG(status.st_mode);
    /* The samples are dated by their file, but never in the future. */
    int64_t made = clock_read(CLOCK_REALTIME);
    if (!import->is_pipe && status.st_mtime < made / NS_PER_SECOND)
        made = MAX(status.st_mtime, 0) * NS_PER_SECOND + status.st_mtim.tv_nsec;
    import->segment = (Segment){
        .id = import->part.draft_id, .source = "import", .start_ns = made, .end_ns = made};

    import->spaces = address_spaces_new(!is_perf_data(import->input));
    if (!input_check(import->input, error) || !(import->pipeline = pipeline_new(error)))
        return false;
    import->binaries =
        binaries_new(import->options->binaries, import->pipeline, import->spaces, error);
    import->resolver = stack_resolver_new(import->spaces, import->pipeline, binaries_supply,
                                          binaries_find_original, import->binaries);
    return import->binaries && batch_writer_open(&import->writer, import->options->database, error);
}

bool import_run(const ImportOptions *options, GError **error)
{
    bool is_standard = strcmp(options->path, "-") == 0;
    fd_raise_limit();
    heap_keep_freed();
    AUTO_FD int fd = is_standard ? dup(STDIN_FILENO) : open(options->path, O_RDONLY | O_CLOEXEC);
    g_autoptr(Input) input = input_new(fd, is_standard ? "the input" : options->path);
    g_autoptr(GArray) parts = g_array_new(FALSE, FALSE, sizeof(Part));
    Import import = {.options = options, .input = input, .parts = parts, .lock_fd = -1};
    bool is_done = prepare(&import, fd, error);
    if (is_done) {
        struct sigaction once = {.sa_handler = note_interruption,
                                 .sa_flags = SA_RESETHAND | SA_RESTART};
        sigaction(SIGINT, &once, NULL);
        if (!import.is_pipe)
            sigaction(SIGTERM, &once, NULL);
        is_done = import_all(&import, error);
        wait_until_stored(&import, NULL);
        log_progress_clear();
    }
    if (import.part.draft_id[0])
        g_array_append_val(parts, import.part);
    for (guint i = 0; !is_done && i < parts->len; i++)
        store_remove_segment(import.writer.store, g_array_index(parts, Part, i).draft_id, NULL);
    fd_clear(&import.lock_fd);
    batch_writer_close(&import.writer);
    stack_resolver_free(import.resolver);
    pipeline_free(import.pipeline);
    binaries_free(import.binaries);
    address_spaces_free(import.spaces);
    g_free(import.reading.host);
    return is_done;
}
