/*
 * The privilege boundary. A worker is this program run again as `pathprof __worker ROLE`, with no
 * environment, no rights, no way to open a file, and resource limits. It sees only the descriptors
 * that it is sent. Its replies are untrusted.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define WORKER_ARGUMENT "__worker"
#define WORKER_SOCKET_FD 3

#define MAX_MESSAGE_BYTES (256u << 20)

/*
 * One end of the socket to a worker. Messages are a kind, a GVariant and at most one descriptor.
 * One thread may send while another receives. Once the socket has failed, every call fails; the
 * first error's code is ETIMEDOUT after a timeout, and EPIPE when the other end has gone.
 */
typedef struct Channel Channel;

typedef struct {
    uint32_t kind;
    GBytes *body;
    int fd; /* -1 if none */
} Message;

/* Sinks `body`, which may be NULL. `fd` is -1 for none, and stays the caller's. */
bool channel_send(Channel *channel, uint32_t kind, GVariant *body, int fd, GError **error);
bool channel_receive(Channel *channel, Message *message, GError **error);

/* The body read as `type`. Malformed bytes give default values, never a fault. */
GVariant *message_body(const Message *message, const char *type);
void message_clear(Message *message);
#define MESSAGE_INIT ((Message){.fd = -1})
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Message, message_clear)

typedef struct Worker Worker;

/*
 * Returns once the worker is confined. A send or receive on its channel fails when it has made no
 * progress for `timeout_ms`; 0 is no limit.
 */
Worker *worker_start(const char *role, int timeout_ms, GError **error);
Channel *worker_channel(Worker *worker);
/* Kills and reaps it. */
void worker_free(Worker *worker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Worker, worker_free)

/* In the worker: gives up every right, then runs `serve` and exits. */
G_NORETURN void worker_main(void (*serve)(Channel *channel));

/*
 * Runs this program again, unconfined. It gets no environment, and no descriptor but `socket_fd`,
 * as WORKER_SOCKET_FD. It has a session of its own, or else stays in our process group with all
 * signals blocked from its first instruction. Returns an errno value.
 */
int worker_spawn(char *const *arguments, int socket_fd, bool in_our_group, pid_t *pid);
/* In that process: exits with a message if it was a user who passed `argument`. */
void worker_check_socket(const char *argument);
