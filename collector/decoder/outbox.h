/* Requests to the decoder, sent in order by a thread of its own so that no source waits for it. */
#pragma once

#include "collector/decoder/decoder.h"

typedef struct {
    DecoderMessage kind;
    GVariant *body; /* may be NULL */
    int fd;         /* lent, or -1 */
    bool can_wait;  /* until a bundle is full, or a later request cannot */
} Request;

typedef struct Outbox Outbox;

/* The channel must outlive it. */
Outbox *outbox_new(Channel *channel);

/* Drops what has not been sent. */
void outbox_free(Outbox *outbox);

/* Sinks the body. With `may_drop`, a full outbox drops the request and returns false. */
bool outbox_add(Outbox *outbox, Request request, bool may_drop);
