#include "collector/pipeline.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/log.h"
#include "collector/decoder/batch_message.h"
#include "collector/decoder/decoder.h"
#include "collector/decoder/send_queue.h"
#include "collector/decoder/trace_spool.h"

enum {
    DECODER_TIMEOUT_MS = 30000,
    MAX_FILES = 16384,
    MAX_PROBLEMS_SHOWN = 5,
};

typedef struct {
    uint64_t key;
    int fd;
    char *path;
} File;

struct Pipeline {
    Worker *decoder;
    SendQueue *queue;
    BatchProducer produce; /* NULL, or what stands in for the decoder */
    void *producer_context;
    GArray *module_fds; /* as of the last batch; only the thread that takes batches uses it */
    unsigned problems_shown;
    GHashTable *skipped; /* may be NULL */
    int current_file_fd, spool_fd;
    FileKeyer keyer;
    void *keyer_context;

    GMutex lock; /* over the rest */
    GHashTable *files;
    TraceSpool spool; /* without memory until the code tables are shared */
    double rate_scale;
    uint64_t unanswered; /* samples queued that no batch has accounted for */
    uint64_t counters[COUNTER_COUNT];
};

static void file_free(void *data)
{
    File *file = data;
    fd_clear(&file->fd);
    g_free(file->path);
    g_free(file);
}

static void enqueue(Pipeline *pipeline, DecoderMessage kind, GVariant *body, int fd)
{
    send_queue_add(pipeline->queue, (DecoderRequest){kind, body, fd}, false);
}

/* This and the next are called with the lock held. */
static void count_samples(Pipeline *pipeline, bool are_queued, size_t samples)
{
    if (are_queued)
        pipeline->unanswered += samples;
    else
        pipeline->counters[COUNTER_LOST_OVERFLOW] += samples;
}

static void hand_over_traces(Pipeline *pipeline)
{
    SpoolSpan span;
    if (trace_spool_take(&pipeline->spool, &span))
        enqueue(pipeline, DECODER_TRACES, bytes_variant(&span, sizeof span), -1);
}

Pipeline *pipeline_new(GError **error)
{
    Worker *decoder = worker_start(DECODER_ROLE, DECODER_TIMEOUT_MS, error);
    if (!decoder)
        return NULL;
    Pipeline *pipeline = g_new0(Pipeline, 1);
    pipeline->decoder = decoder;
    pipeline->current_file_fd = pipeline->spool_fd = -1;
    pipeline->rate_scale = 1;
    pipeline->module_fds = g_array_new(FALSE, FALSE, sizeof(int));
    pipeline->files = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, file_free);
    g_mutex_init(&pipeline->lock);
    pipeline->queue = send_queue_new(worker_channel(decoder));
    return pipeline;
}

void pipeline_free(Pipeline *pipeline)
{
    if (!pipeline)
        return;
    send_queue_free(pipeline->queue);
    worker_free(pipeline->decoder);
    fd_clear(&pipeline->current_file_fd);
    fd_clear(&pipeline->spool_fd);
    if (pipeline->spool.memory)
        munmap(pipeline->spool.memory, sizeof(SpoolMemory));
    g_array_unref(pipeline->module_fds);
    g_hash_table_unref(pipeline->files);
    g_mutex_clear(&pipeline->lock);
    g_free(pipeline);
}

/* Or -1. The seal keeps the decoder from shrinking it, which would make our reads fault. */
static int shared_memory_new(const char *name, size_t size)
{
    AUTO_FD int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    return ftruncate(fd, size) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0 ? g_steal_fd(&fd)
                                                                                  : -1;
}

static void share_spool(Pipeline *pipeline)
{
    pipeline->spool_fd = shared_memory_new("pathprof-traces", sizeof(SpoolMemory));
    void *memory = pipeline->spool_fd < 0 ? MAP_FAILED
                                          : mmap(NULL, sizeof(SpoolMemory), PROT_READ | PROT_WRITE,
                                                 MAP_SHARED, pipeline->spool_fd, 0);
    if (memory == MAP_FAILED) {
        log_line("the samples are lost, because they need %zu MB of shared memory: %s",
                 sizeof(SpoolMemory) >> 20, g_strerror(errno));
        return;
    }
    pipeline->spool.memory = memory;
    enqueue(pipeline, DECODER_SPOOL, NULL, pipeline->spool_fd);
}

void pipeline_share_code_tables(Pipeline *pipeline, int fd, FileKeyer keyer, void *context)
{
    pipeline->keyer = keyer;
    pipeline->keyer_context = context;
    enqueue(pipeline, DECODER_CODE_TABLES, NULL, fd);
    if (pipeline->spool_fd < 0)
        share_spool(pipeline);
}

static File *find_file(Pipeline *pipeline, uint64_t key)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pipeline->lock);
    return g_hash_table_lookup(pipeline->files, &key);
}

bool pipeline_has_file(Pipeline *pipeline, uint64_t key)
{
    return find_file(pipeline, key) != NULL;
}

int pipeline_file_fd(Pipeline *pipeline, uint64_t key)
{
    const File *file = find_file(pipeline, key);
    return file ? file->fd : -1;
}

static char *identity_of(int fd)
{
    struct stat status = {0};
    fstat(fd, &status);
    return g_strdup_printf("%ju %ju %jd", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino,
                           (intmax_t)clock_from_timespec(status.st_mtim));
}

/* Takes over `fd`. The first file under a key stays, and is never freed before the pipeline. */
static bool remember_file(Pipeline *pipeline, uint64_t key, int fd, const char *path)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pipeline->lock);
    if (g_hash_table_size(pipeline->files) == MAX_FILES ||
        g_hash_table_contains(pipeline->files, &key)) {
        fd_clear(&fd);
        return false;
    }
    File *file = g_memdup2(&(File){key, fd, g_strdup(path)}, sizeof *file);
    return g_hash_table_insert(pipeline->files, &file->key, file);
}

void pipeline_limit_paths(Pipeline *pipeline, uint32_t steps)
{
    enqueue(pipeline, DECODER_PATH_LIMIT, g_variant_new_uint32(steps), -1);
}

void pipeline_skip_files(Pipeline *pipeline, GHashTable *skipped)
{
    pipeline->skipped = skipped;
    pipeline->current_file_fd = shared_memory_new("pathprof-current-file", sizeof(uint64_t));
    if (pipeline->current_file_fd >= 0)
        enqueue(pipeline, DECODER_CURRENT_FILE, NULL, pipeline->current_file_fd);
}

char *pipeline_failed_file(Pipeline *pipeline, char **path)
{
    uint64_t key = 0;
    const File *file =
        pread(pipeline->current_file_fd, &key, sizeof key, 0) > 0 ? find_file(pipeline, key) : NULL;
    if (!file || file->fd < 0)
        return NULL;
    *path = g_strdup(file->path);
    return identity_of(file->fd);
}

unsigned pipeline_file_count(Pipeline *pipeline)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pipeline->lock);
    return g_hash_table_size(pipeline->files);
}

void pipeline_set_rate_scale(Pipeline *pipeline, double rate_scale)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pipeline->lock);
    pipeline->rate_scale = rate_scale;
}

double pipeline_rate_scale(Pipeline *pipeline)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pipeline->lock);
    return pipeline->rate_scale;
}

void pipeline_add_file(Pipeline *pipeline, uint64_t key, int fd, const char *path)
{
    g_autofree char *identity = pipeline->skipped ? identity_of(fd) : NULL;
    if (identity && g_hash_table_contains(pipeline->skipped, identity))
        fd_clear(&fd);
    if (remember_file(pipeline, key, fd, path) && fd >= 0)
        enqueue(pipeline, DECODER_FILE, g_variant_new(DECODER_FILE_TYPE, key, path, ""), fd);
}

uint64_t pipeline_file_key(Pipeline *pipeline, int fd)
{
    return pipeline->keyer(pipeline->keyer_context, fd);
}

uint64_t pipeline_add_copy(Pipeline *pipeline, CopiedText copy, int fd, const char *path)
{
    AUTO_FD int original = fd;
    copy.file = pipeline_file_key(pipeline, original);
    if (!copy.file)
        return 0;
    pipeline_add_file(pipeline, copy.file, g_steal_fd(&original), path);
    enqueue(pipeline, DECODER_COPY, bytes_variant(&copy, sizeof copy), -1);
    return copy.file;
}

void pipeline_add_missing_file(Pipeline *pipeline, uint64_t key, const char *path,
                               const char *build_id)
{
    if (remember_file(pipeline, key, -1, path))
        enqueue(pipeline, DECODER_MISSING_FILE,
                g_variant_new(DECODER_FILE_TYPE, key, path, build_id), -1);
}

void pipeline_add_stacks(Pipeline *pipeline, GBytes *stacks, size_t count)
{
    GVariant *body = g_variant_new_from_bytes(G_VARIANT_TYPE_BYTESTRING, stacks, TRUE);
    g_bytes_unref(stacks);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pipeline->lock);
    DecoderRequest request = {DECODER_STACKS, body, -1};
    count_samples(pipeline, send_queue_add(pipeline->queue, request, true), count);
}

void pipeline_add_trace(Pipeline *pipeline, const Trace *trace, TraceWorth worth)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pipeline->lock);
    TraceSpool *spool = &pipeline->spool;
    if (!trace_spool_fits(spool, trace))
        hand_over_traces(pipeline);
    count_samples(pipeline, spool->memory && trace_spool_write(spool, trace, worth), 1);
    /* Until the decoder has answered, more samples end there. */
    if (trace->wanted_file)
        hand_over_traces(pipeline);
}

void pipeline_count(Pipeline *pipeline, Counter counter, uint64_t amount)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pipeline->lock);
    pipeline->counters[counter] += amount;
}

static bool match_files(Pipeline *pipeline, Batch *batch, GVariant *keys)
{
    size_t count = 0;
    const uint64_t *key = g_variant_get_fixed_array(keys, &count, sizeof *key);
    if (count != batch->modules->len)
        return false;
    for (size_t i = 0; i < count; i++) {
        File *file = find_file(pipeline, key[i]);
        /* The path guides the search for debug files, so it must be the one that we gave. */
        if (!file || strcmp(file->path, ((Module *)batch->modules->pdata[i])->path) != 0)
            return false;
        g_array_append_val(pipeline->module_fds, file->fd);
    }
    return true;
}

static void show_problems(Pipeline *pipeline, GVariant *problems)
{
    g_auto(GStrv) texts = g_variant_dup_bytestring_array(problems, NULL);
    for (char **text = texts; *text && pipeline->problems_shown < MAX_PROBLEMS_SHOWN; text++) {
        log_line("%s; its samples are lost", *text);
        pipeline->problems_shown++;
    }
}

static bool receive_reply(Pipeline *pipeline, Message *reply, GError **error)
{
    if (channel_receive(worker_channel(pipeline->decoder), reply, error))
        return true;
    g_prefix_error(error, "the process that decodes the samples failed: ");
    return false;
}

static void move_counters(Pipeline *pipeline, Batch *batch, uint64_t answered)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pipeline->lock);
    for (int i = 0; i < COUNTER_COUNT; i++)
        batch->counters[i] += pipeline->counters[i];
    memset(pipeline->counters, 0, sizeof pipeline->counters);
    g_assert(answered <= pipeline->unanswered);
    pipeline->unanswered -= answered;
}

/* It also hands them all to the decoder. */
static uint64_t count_unanswered(Pipeline *pipeline)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pipeline->lock);
    hand_over_traces(pipeline);
    return pipeline->unanswered;
}

Batch *pipeline_salvage(Pipeline *pipeline)
{
    Batch *batch = batch_new();
    batch->counters[COUNTER_LOST_DECODER] = count_unanswered(pipeline);
    move_counters(pipeline, batch, batch->counters[COUNTER_LOST_DECODER]);
    return batch;
}

void pipeline_bypass_decoder(Pipeline *pipeline, BatchProducer produce, void *context)
{
    pipeline->produce = produce;
    pipeline->producer_context = context;
}

Batch *pipeline_take(Pipeline *pipeline, GError **error)
{
    g_array_set_size(pipeline->module_fds, 0);
    if (pipeline->produce)
        return pipeline->produce(pipeline->producer_context, pipeline->module_fds, error);
    uint64_t asked = count_unanswered(pipeline);
    enqueue(pipeline, DECODER_TAKE, NULL, -1);
    g_auto(Message) reply = MESSAGE_INIT;
    if (!receive_reply(pipeline, &reply, error))
        return NULL;
    g_autoptr(GVariant) body = message_body(&reply, "(ataayv)");
    g_autoptr(GVariant) keys = NULL;
    g_autoptr(GVariant) problems = NULL;
    g_autoptr(GVariant) contents = NULL;
    g_variant_get(body, DECODER_BATCH_TYPE, &keys, &problems, &contents);
    g_autoptr(Batch) batch = batch_from_variant(contents);
    if (!batch || !match_files(pipeline, batch, keys)) {
        fail(error, "the process that decodes the samples gave a malformed answer");
        return NULL;
    }
    show_problems(pipeline, problems);
    move_counters(pipeline, batch, asked);
    return g_steal_pointer(&batch);
}

int pipeline_module_fd(Pipeline *pipeline, uint32_t module)
{
    return g_array_index(pipeline->module_fds, int, module);
}

void file_facts_free(FileFacts *facts)
{
    if (!facts)
        return;
    g_free(facts->build_id);
    g_array_unref(facts->segments);
    g_free(facts);
}

FileFacts *pipeline_examine(Pipeline *pipeline, int fd, const char *path, FitMode mode,
                            const GArray *branches, GError **error)
{
    GVariant *bytes = bytes_variant(branches ? branches->data : "",
                                    branches ? branches->len * sizeof(Branch) : 0);
    enqueue(pipeline, DECODER_EXAMINE, g_variant_new(DECODER_QUESTION_TYPE, path, mode, bytes), fd);
    g_auto(Message) reply = MESSAGE_INIT;
    if (!receive_reply(pipeline, &reply, error))
        return NULL;
    g_autoptr(GVariant) body = message_body(&reply, "(aysay(tuu))");
    g_autoptr(GVariant) segments = NULL;
    g_autofree char *problem = NULL;
    g_autoptr(FileFacts) facts = g_new0(FileFacts, 1);
    g_variant_get(body, DECODER_FACTS_TYPE, &problem, &facts->build_id, &segments, &facts->fit.bias,
                  &facts->fit.tried, &facts->fit.fitted);
    g_strcanon(facts->build_id, "0123456789abcdef", '0');
    facts->segments = g_array_new(FALSE, FALSE, sizeof(CodeSegment));
    g_array_append_vals(facts->segments, g_variant_get_data(segments),
                        g_variant_get_size(segments) / sizeof(CodeSegment));
    if (facts->segments->len > 0)
        return g_steal_pointer(&facts);
    fail(error, "%s", problem);
    return NULL;
}
