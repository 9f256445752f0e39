/* Requests to the decoder, sent in order by a thread of its own so that no source waits for it. */
#pragma once

#include "collector/decoder/decoder.h"

typedef struct {
    DecoderMessage kind;
    GVariant *body; /* may be NULL */
    int fd;         /* lent, or -1 */
} DecoderRequest;

typedef struct SendQueue SendQueue;

/* The channel must outlive it. */
SendQueue *send_queue_new(Channel *channel);

/* Drops what has not been sent. */
void send_queue_free(SendQueue *queue);

/* Sinks the body. With `may_drop`, a full queue drops the request and returns false. */
bool send_queue_add(SendQueue *queue, DecoderRequest request, bool may_drop);
