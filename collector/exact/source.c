/*
 * The exact source, which sees every transfer. It runs the command under our Valgrind tool (the
 * *.valgrind.c files), each of whose processes connects to a socket and sends its transfers.
 *
 * It builds its batches without the decoder, and decodes no instruction with binary/. So an exact
 * run is an independent check on the paths that the other sources give.
 */
#include "collector/source.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "base/error.h"
#include "base/fd.h"
#include "collector/exact/launcher.h"
#include "collector/exact/protocol.h"
#include "collector/exact/traced_process.h"

enum {
    MAX_BATCH_BYTES = 64 << 20, /* then the program waits until the batch is taken */
    FULL_BATCH_WAIT_MS = 5,
};

typedef struct {
    int fd;
    TracedProcess *process;
} Connection;

typedef struct {
    Source base;
    Launcher launcher;
    GArray *connections; /* Connection */
    ToolEvent packet[EVENTS_PER_PACKET];

    GMutex lock; /* over the rest */
    ExactModules *modules;
    RunBuilder *builder;
    GError *error;
} ExactSource;

static void connection_clear(void *data)
{
    Connection *connection = data;
    fd_clear(&connection->fd);
    traced_process_free(connection->process);
}

static Batch *take_batch(void *context, GArray *module_fds, GError **error)
{
    ExactSource *exact = context;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&exact->lock);
    if (exact->error) {
        g_propagate_error(error, g_steal_pointer(&exact->error));
        return NULL;
    }
    Batch *batch = run_builder_take(exact->builder);
    exact_modules_list(exact->modules, batch->modules, module_fds);
    return batch;
}

static void exact_close(Source *source)
{
    ExactSource *exact = (ExactSource *)source;
    g_array_unref(exact->connections);
    launcher_clear(&exact->launcher);
    run_builder_free(exact->builder);
    exact_modules_free(exact->modules);
    g_clear_error(&exact->error);
    g_mutex_clear(&exact->lock);
    g_free(exact);
}

static Source *exact_open(const Target *target, Pipeline *pipeline, GError **error)
{
    if (!target->before_exec) {
        fail(error, "the exact source cannot attach to a running process");
        error_add_remedy(error, "give it a command");
        return NULL;
    }
    ExactSource *exact = g_new0(ExactSource, 1);
    exact->connections = g_array_new(FALSE, FALSE, sizeof(Connection));
    g_array_set_clear_func(exact->connections, connection_clear);
    g_mutex_init(&exact->lock);
    exact->modules = exact_modules_new();
    exact->builder = run_builder_new();
    if (!launcher_init(&exact->launcher, error)) {
        exact_close(&exact->base);
        return NULL;
    }
    exact->base.weights_by_count = true;
    pipeline_bypass_decoder(pipeline, take_batch, exact);
    return &exact->base;
}

static bool accept_all(ExactSource *exact)
{
    int fd = -1;
    while ((fd = accept4(exact->launcher.socket, NULL, NULL, SOCK_CLOEXEC)) >= 0) {
        Connection connection = {fd, traced_process_new(exact->modules, exact->builder)};
        g_array_append_val(exact->connections, connection);
    }
    int number = errno;
    if (number == EAGAIN)
        return true;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&exact->lock);
    return !exact->error &&
           fail_errno(&exact->error, number, "cannot follow one more process (see ulimit -n)");
}

/* Returns false at the end of the connection. */
static bool receive_packet(ExactSource *exact, const Connection *connection)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct iovec data = {exact->packet, sizeof exact->packet};
    struct msghdr message = {
        .msg_iov = &data,
        .msg_iovlen = 1,
        .msg_control = control,
        .msg_controllen = CMSG_LEN(sizeof(int)),
    };
    ssize_t size = TEMP_FAILURE_RETRY(recvmsg(connection->fd, &message, MSG_CMSG_CLOEXEC));
    if (size <= 0)
        return false;
    int fd = -1;
    const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (header && header->cmsg_type == SCM_RIGHTS)
        memcpy(&fd, CMSG_DATA(header), sizeof fd);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&exact->lock);
    traced_process_receive(connection->process, exact->packet, size, fd);
    return true;
}

static bool batch_is_full(ExactSource *exact)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&exact->lock);
    return run_builder_size(exact->builder) >= MAX_BATCH_BYTES;
}

/* Waits for something to happen, and handles it. Returns false when it is time to stop. */
static bool serve(ExactSource *exact, int stop_fd)
{
    struct pollfd stop = {.fd = stop_fd, .events = POLLIN};
    if (batch_is_full(exact))
        return poll(&stop, 1, FULL_BATCH_WAIT_MS) <= 0;

    guint count = exact->connections->len;
    g_autofree struct pollfd *waits = g_new(struct pollfd, count + 2);
    for (guint i = 0; i < count; i++)
        waits[i] = (struct pollfd){g_array_index(exact->connections, Connection, i).fd, POLLIN, 0};
    waits[count] = (struct pollfd){exact->launcher.socket, POLLIN, 0};
    waits[count + 1] = stop;
    poll(waits, count + 2, -1);

    for (guint i = count; i-- > 0;)
        if (waits[i].revents &&
            !receive_packet(exact, &g_array_index(exact->connections, Connection, i)))
            g_array_remove_index(exact->connections, i);
    return (!waits[count].revents || accept_all(exact)) && !waits[count + 1].revents;
}

static void exact_run(Source *source, int stop_fd)
{
    ExactSource *exact = (ExactSource *)source;
    while (serve(exact, stop_fd))
        ;
    /* What was sent is still to be read. Processes that live on see the end, and stop sending. */
    shutdown(exact->launcher.socket, SHUT_RD);
    do {
        for (guint i = 0; i < exact->connections->len; i++) {
            const Connection *connection = &g_array_index(exact->connections, Connection, i);
            shutdown(connection->fd, SHUT_RD);
            while (receive_packet(exact, connection))
                ;
        }
        g_array_set_size(exact->connections, 0);
        accept_all(exact);
    } while (exact->connections->len > 0);
    launcher_relay_messages(&exact->launcher);
}

static char **exact_wrap_command(Source *source, char *const *command)
{
    ExactSource *exact = (ExactSource *)source;
    Counter obstacle = launcher_obstacle(command[0]);
    if (obstacle == COUNTER_COUNT)
        return launcher_command(&exact->launcher, command);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&exact->lock);
    run_builder_count(exact->builder, obstacle);
    return g_strdupv((char **)command);
}

const SourceType exact_source = {
    .name = "exact",
    .open = exact_open,
    .run = exact_run,
    .close = exact_close,
    .wrap_command = exact_wrap_command,
};
