/* Messages on a stream socket: a Header, which carries the descriptor, and then the body. */
#include "base/worker/channel.h"

#include <string.h>
#include <sys/socket.h>

#include "base/error.h"
#include "base/fd.h"

enum {
    FIRST_ALLOCATION = 1 << 20,
};

typedef struct {
    uint32_t kind, size;
} Header;

typedef union {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
} Rights;

struct Channel {
    int fd;
    int timeout_ms;
};

Channel *channel_new(int fd, int timeout_ms)
{
    if (timeout_ms > 0) {
        struct timeval limit = {timeout_ms / 1000, timeout_ms % 1000 * 1000};
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    }
    Channel *channel = g_new(Channel, 1);
    *channel = (Channel){fd, timeout_ms};
    return channel;
}

void channel_free(Channel *channel)
{
    if (!channel)
        return;
    close(channel->fd);
    g_free(channel);
}

/* What follows a failure would be out of step, so every later call fails too. */
static bool break_channel(Channel *channel, int number, GError **error)
{
    shutdown(channel->fd, SHUT_RDWR);
    if (number == EAGAIN)
        fail_code(error, ETIMEDOUT, "the worker process was silent for %g s",
                  channel->timeout_ms / 1000.0);
    else if (number == EPIPE || number == ECONNRESET)
        fail_code(error, EPIPE, "the worker process ended unexpectedly");
    else
        fail_errno(error, number, "cannot talk to the worker process");
    return false;
}

static bool send_all(Channel *channel, const void *data, size_t size, int fd, GError **error)
{
    Rights rights = {.space = {0}};
    rights.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(rights.space + CMSG_LEN(0), &fd, sizeof fd);

    for (size_t done = 0; done < size;) {
        struct iovec rest = {(char *)data + done, size - done};
        struct msghdr packet = {.msg_iov = &rest, .msg_iovlen = 1};
        if (fd >= 0 && done == 0) {
            packet.msg_control = &rights;
            packet.msg_controllen = sizeof rights;
        }
        ssize_t sent = sendmsg(channel->fd, &packet, MSG_NOSIGNAL);
        if (sent >= 0)
            done += sent;
        else if (errno != EINTR)
            return break_channel(channel, errno, error);
    }
    return true;
}

bool channel_send(Channel *channel, uint32_t kind, GVariant *body, int fd, GError **error)
{
    g_autoptr(GVariant) owned = body ? g_variant_ref_sink(body) : NULL;
    size_t size = owned ? g_variant_get_size(owned) : 0;
    if (size > MAX_MESSAGE_BYTES)
        return fail_errno(error, EMSGSIZE, "cannot send %zu bytes at once", size);

    Header header = {kind, size};
    return send_all(channel, &header, sizeof header, fd, error) &&
           (size == 0 || send_all(channel, g_variant_get_data(owned), size, -1, error));
}

/* The kernel closes descriptors that find no room: all but the first, or all if `fd` is NULL. */
static bool receive_all(Channel *channel, void *data, size_t size, int *fd, GError **error)
{
    for (size_t done = 0; done < size;) {
        Rights rights = {.space = {0}};
        struct iovec rest = {(char *)data + done, size - done};
        struct msghdr packet = {.msg_iov = &rest, .msg_iovlen = 1};
        if (fd && done == 0) {
            packet.msg_control = &rights;
            packet.msg_controllen = CMSG_LEN(sizeof *fd);
        }
        ssize_t received = recvmsg(channel->fd, &packet, MSG_CMSG_CLOEXEC);
        if (received < 0 && errno == EINTR)
            continue;
        if (received <= 0)
            return break_channel(channel, received < 0 ? errno : EPIPE, error);
        if (fd && rights.header.cmsg_type == SCM_RIGHTS)
            memcpy(fd, rights.space + CMSG_LEN(0), sizeof *fd);
        done += received;
    }
    return true;
}

bool channel_receive(Channel *channel, Message *message, GError **error)
{
    Header header = {0};
    AUTO_FD int fd = -1;
    if (!receive_all(channel, &header, sizeof header, &fd, error))
        return false;
    if (header.size > MAX_MESSAGE_BYTES)
        return break_channel(channel, EMSGSIZE, error);

    /* Memory follows the bytes that arrive, not the size that was claimed. */
    g_autofree char *body = NULL;
    for (size_t done = 0; done < header.size;) {
        size_t room = MIN(header.size, MAX(4 * done, FIRST_ALLOCATION));
        body = g_realloc(body, room);
        if (!receive_all(channel, body + done, room - done, NULL, error))
            return false;
        done = room;
    }
    *message = (Message){header.kind, g_bytes_new_take(g_steal_pointer(&body), header.size),
                         g_steal_fd(&fd)};
    return true;
}

GVariant *message_body(const Message *message, const char *type)
{
    return g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(type), message->body, FALSE));
}

void message_clear(Message *message)
{
    g_clear_pointer(&message->body, g_bytes_unref);
    fd_clear(&message->fd);
}
