/* Making channels, which only the two ends of a worker and their tests need. */
#pragma once

#include "base/worker/worker.h"

/* Takes over a stream socket. A timeout of 0 or less waits for ever. */
Channel *channel_new(int fd, int timeout_ms);
void channel_free(Channel *channel);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Channel, channel_free)
