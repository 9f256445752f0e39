#include "collector/decoder/outbox.h"

enum {
    MAX_QUEUED_BYTES = 32 << 20,
    /* Waking two threads for each trace would cost more than decoding it. */
    BUNDLE_BYTES = 160 << 10,
};

struct Outbox {
    Channel *channel;
    GThread *sender;

    GMutex lock; /* over the rest */
    GCond queued;
    GQueue requests;
    size_t queued_bytes;
    unsigned urgent; /* requests that cannot wait */
    bool is_closing;
};

static size_t request_size(const Request *request)
{
    return request->body ? g_variant_get_size(request->body) : 0;
}

static void request_free(void *data)
{
    Request *request = data;
    g_clear_pointer(&request->body, g_variant_unref);
    g_free(request);
}

static bool has_work(const Outbox *outbox)
{
    return outbox->urgent > 0 || outbox->queued_bytes >= BUNDLE_BYTES;
}

/* Moves the requests of about one bundle to `bundle`. False when the outbox closes. */
static bool take_bundle(Outbox *outbox, GQueue *bundle)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&outbox->lock);
    while (!outbox->is_closing && !has_work(outbox))
        g_cond_wait(&outbox->queued, &outbox->lock);
    if (outbox->is_closing)
        return false;
    size_t bytes = 0;
    for (Request *request;
         bytes < BUNDLE_BYTES && (request = g_queue_pop_head(&outbox->requests));) {
        g_queue_push_tail(bundle, request);
        bytes += request_size(request);
        outbox->urgent -= !request->can_wait;
    }
    outbox->queued_bytes -= bytes;
    return true;
}

/* A failure breaks the channel, so the next receive reports it. */
static void *send_requests(void *data)
{
    Outbox *outbox = data;
    Channel *channel = outbox->channel;
    for (GQueue bundle = G_QUEUE_INIT; take_bundle(outbox, &bundle);) {
        for (Request *request; (request = g_queue_pop_head(&bundle)); request_free(request)) {
            if (request->kind == DECODER_TRACE)
                channel_hold(channel, request->kind, request->body);
            else
                channel_send(channel, request->kind, request->body, request->fd, NULL);
        }
        channel_send_held(channel, NULL);
    }
    return NULL;
}

Outbox *outbox_new(Channel *channel)
{
    Outbox *outbox = g_new0(Outbox, 1);
    outbox->channel = channel;
    g_mutex_init(&outbox->lock);
    g_cond_init(&outbox->queued);
    outbox->sender = g_thread_new("sender", send_requests, outbox);
    return outbox;
}

void outbox_free(Outbox *outbox)
{
    if (!outbox)
        return;
    g_mutex_lock(&outbox->lock);
    outbox->is_closing = true;
    g_cond_signal(&outbox->queued);
    g_mutex_unlock(&outbox->lock);
    g_thread_join(outbox->sender);

    g_queue_clear_full(&outbox->requests, request_free);
    g_cond_clear(&outbox->queued);
    g_mutex_clear(&outbox->lock);
    g_free(outbox);
}

bool outbox_add(Outbox *outbox, Request request, bool may_drop)
{
    if (request.body)
        g_variant_ref_sink(request.body);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&outbox->lock);
    if (may_drop && outbox->queued_bytes > MAX_QUEUED_BYTES) {
        g_clear_pointer(&request.body, g_variant_unref);
        return false;
    }
    outbox->queued_bytes += request_size(&request);
    outbox->urgent += !request.can_wait;
    g_queue_push_tail(&outbox->requests, g_memdup2(&request, sizeof request));
    if (has_work(outbox))
        g_cond_signal(&outbox->queued);
    return true;
}
