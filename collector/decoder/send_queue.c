#include "collector/decoder/send_queue.h"

enum {
    MAX_QUEUED_BYTES = 32 << 20,
};

struct SendQueue {
    Channel *channel;
    GThread *sender;

    GMutex lock; /* over the rest */
    GCond queued;
    GQueue requests;
    size_t queued_bytes;
    bool is_closing;
};

static size_t request_size(const DecoderRequest *request)
{
    return request->body ? g_variant_get_size(request->body) : 0;
}

static void request_free(void *data)
{
    DecoderRequest *request = data;
    g_clear_pointer(&request->body, g_variant_unref);
    g_free(request);
}

/* NULL when the queue closes. */
static DecoderRequest *take_request(SendQueue *queue)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&queue->lock);
    while (!queue->is_closing && g_queue_is_empty(&queue->requests))
        g_cond_wait(&queue->queued, &queue->lock);
    if (queue->is_closing)
        return NULL;
    DecoderRequest *request = g_queue_pop_head(&queue->requests);
    queue->queued_bytes -= request_size(request);
    return request;
}

/* A failure breaks the channel, so the next receive reports it. */
static void *send_requests(void *data)
{
    SendQueue *queue = data;
    for (DecoderRequest *request; (request = take_request(queue)); request_free(request))
        channel_send(queue->channel, request->kind, request->body, request->fd, NULL);
    return NULL;
}

SendQueue *send_queue_new(Channel *channel)
{
    SendQueue *queue = g_new0(SendQueue, 1);
    queue->channel = channel;
    g_mutex_init(&queue->lock);
    g_cond_init(&queue->queued);
    queue->sender = g_thread_new("sender", send_requests, queue);
    return queue;
}

void send_queue_free(SendQueue *queue)
{
    if (!queue)
        return;
    g_mutex_lock(&queue->lock);
    queue->is_closing = true;
    g_cond_signal(&queue->queued);
    g_mutex_unlock(&queue->lock);
    g_thread_join(queue->sender);

    g_queue_clear_full(&queue->requests, request_free);
    g_cond_clear(&queue->queued);
    g_mutex_clear(&queue->lock);
    g_free(queue);
}

bool send_queue_add(SendQueue *queue, DecoderRequest request, bool may_drop)
{
    if (request.body)
        g_variant_ref_sink(request.body);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&queue->lock);
    if (may_drop && queue->queued_bytes > MAX_QUEUED_BYTES) {
        g_clear_pointer(&request.body, g_variant_unref);
        return false;
    }
    queue->queued_bytes += request_size(&request);
    g_queue_push_tail(&queue->requests, g_memdup2(&request, sizeof request));
    g_cond_signal(&queue->queued);
    return true;
}
