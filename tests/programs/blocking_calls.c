/*
 * blocking_calls NAME MILLISECONDS [LEAD]
 * Repeats one kind of system call, with a little work in between, while a second thread serves the
 * other end. It gets no signal, so it exits with 1 if a call is interrupted or data is damaged.
 * It first works for LEAD milliseconds, so that nothing warns of the first call.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <pty.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

enum {
    SIZE = 1 << 20,
    PIECES = 11,
    MESSAGES = 32,
    DROPS = 8,
};

typedef union {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
} Control;

static unsigned char pattern[SIZE], received[SIZE];
static int near, far, helper, conduit[2], semaphore = -1;
static pthread_t main_thread;
static aio_context_t aio;
static const struct timespec minute = {.tv_sec = 60};

static void expect(long result, long wanted)
{
    if (result == wanted)
        return;
    printf("got %ld (%s), not %ld\n", result, result < 0 ? strerror(errno) : "no error", wanted);
    exit(1);
}

static double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static void open_pipe(void)
{
    int ends[2];
    expect(pipe(ends), 0);
    far = ends[0];
    near = ends[1];
}

static void open_sockets(int type)
{
    int ends[2];
    expect(socketpair(AF_UNIX, type, 0, ends), 0);
    near = ends[0];
    far = ends[1];
}

static void open_stream(void)
{
    open_sockets(SOCK_STREAM);
}

static void open_datagrams(void)
{
    open_sockets(SOCK_DGRAM);
    setsockopt(near, SOL_SOCKET, SO_SNDBUF, &(int){1}, sizeof(int));
}

static void open_timed(void)
{
    open_stream();
    setsockopt(near, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){60, 0}, sizeof(struct timeval));
}

static void open_epoll(void)
{
    open_stream();
    helper = epoll_create1(0);
    epoll_ctl(helper, EPOLL_CTL_ADD, near, &(struct epoll_event){.events = EPOLLIN});
}

static void open_terminal(void)
{
    struct termios raw = {0};
    cfmakeraw(&raw);
    expect(openpty(&far, &near, NULL, &raw, NULL), 0);
}

static void open_counting_terminal(void)
{
    struct termios raw = {0};
    cfmakeraw(&raw);
    raw.c_cc[VMIN] = DROPS;
    expect(openpty(&far, &near, NULL, &raw, NULL), 0);
}

static void open_low_water(void)
{
    open_stream();
    setsockopt(near, SOL_SOCKET, SO_RCVLOWAT, &(int){DROPS}, sizeof(int));
}

static void open_tcp(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    expect(bind(listener, &address, size), 0);
    expect(listen(listener, 1), 0);
    expect(getsockname(listener, &address, &size), 0);
    near = socket(AF_INET, SOCK_STREAM, 0);
    expect(connect(near, &address, size), 0);
    far = accept(listener, NULL, NULL);
}

static void open_splice(void)
{
    open_stream();
    expect(pipe(conduit), 0);
    expect(fcntl(conduit[1], F_SETPIPE_SZ, SIZE), SIZE);
}

static void open_file(void)
{
    open_stream();
    helper = memfd_create("pattern", 0);
    expect(write(helper, pattern, SIZE), SIZE);
}

static void open_zero(void)
{
    near = open("/dev/zero", O_RDONLY);
}

static void open_aio(void)
{
    open_stream();
    expect(syscall(SYS_io_setup, 4, &aio), 0);
}

static void remove_semaphore(void)
{
    semctl(semaphore, 0, IPC_RMID);
}

static void open_semaphore(void)
{
    semaphore = semget(IPC_PRIVATE, 1, 0600);
    atexit(remove_semaphore);
}

static void drain(void)
{
    for (ssize_t done = 0, length; done < SIZE; done += length) {
        length = read(far, received + done, SIZE - done);
        expect(length > 0, true);
    }
    expect(memcmp(received, pattern, SIZE), 0);
}

static void fill(void)
{
    for (int done = 0; done < SIZE; done += 4096)
        expect(write(far, pattern + done, 4096), 4096);
}

static void drip(void)
{
    usleep(100);
    expect(write(far, "x", 1), 1);
}

/* The last byte brings a descriptor. */
static void fill_and_pass(void)
{
    expect(write(far, pattern, SIZE - 1), SIZE - 1);
    Control control = {.header = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    struct msghdr message = {.msg_iov = &(struct iovec){pattern + SIZE - 1, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    expect(sendmsg(far, &message, 0), 1);
}

static void sip(void)
{
    usleep(20);
    expect(read(far, received, SIZE), 1);
}

static void post(void)
{
    usleep(100);
    semop(semaphore, &(struct sembuf){.sem_op = 1}, 1);
}

static void signal_main(void)
{
    usleep(100);
    pthread_kill(main_thread, SIGUSR1);
}

/* Uneven pieces, one of them empty. */
static struct msghdr split(unsigned char *bytes, struct iovec *pieces)
{
    size_t done = 0;
    for (int i = 0; i < PIECES; i++) {
        size_t length = i == PIECES - 1 ? SIZE - done : (size_t)(i * 7 % PIECES) * 15001;
        pieces[i] = (struct iovec){bytes + done, length};
        done += length;
    }
    return (struct msghdr){.msg_iov = pieces, .msg_iovlen = PIECES};
}

static void call_recv(void)
{
    char byte;
    expect(recv(near, &byte, 1, 0), 1);
}

static void call_epoll_wait(void)
{
    struct epoll_event event;
    expect(epoll_wait(helper, &event, 1, 60000), 1);
    call_recv();
}

static void call_sigtimedwait(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    expect(sigtimedwait(&set, NULL, &minute), SIGUSR1);
}

static void call_semtimedop(void)
{
    expect(semtimedop(semaphore, &(struct sembuf){.sem_op = -1}, 1, &minute), 0);
}

/* The first event is there at once, and the second takes a while. */
static void call_io_getevents(void)
{
    struct iocb first = {.aio_lio_opcode = IOCB_CMD_POLL, .aio_fildes = near, .aio_buf = POLLOUT};
    struct iocb second = {.aio_lio_opcode = IOCB_CMD_POLL, .aio_fildes = near, .aio_buf = POLLIN};
    struct io_event events[2] = {0};
    expect(syscall(SYS_io_submit, aio, 2L, (struct iocb *[]){&first, &second}), 2);
    expect(syscall(SYS_io_getevents, aio, 2L, 2L, events, &minute), 2);
    expect(events[0].obj + events[1].obj, (long)&first + (long)&second);
    call_recv();
}

static void call_write(void)
{
    expect(write(near, pattern, SIZE), SIZE);
}

static void call_writev(void)
{
    struct iovec pieces[PIECES];
    expect(writev(near, split(pattern, pieces).msg_iov, PIECES), SIZE);
}

static void call_send(void)
{
    expect(send(near, pattern, SIZE, MSG_NOSIGNAL), SIZE);
}

static void call_sendmsg(void)
{
    struct iovec pieces[PIECES];
    struct msghdr message = split(pattern, pieces);
    expect(sendmsg(near, &message, 0), SIZE);
}

static void call_sendfile(void)
{
    off_t offset = 0;
    expect(sendfile(near, helper, &offset, SIZE), SIZE);
    expect(offset, SIZE);
}

static void call_recv_all(void)
{
    memset(received, 0, SIZE);
    expect(recv(near, received, SIZE, MSG_WAITALL), SIZE);
    expect(memcmp(received, pattern, SIZE), 0);
}

static void call_recvmsg_all(void)
{
    struct iovec pieces[PIECES];
    struct msghdr message = split(memset(received, 0, SIZE), pieces);
    expect(recvmsg(near, &message, MSG_WAITALL), SIZE);
    expect(memcmp(received, pattern, SIZE), 0);
}

static void call_recvmsg_control(void)
{
    struct iovec pieces[PIECES];
    struct msghdr message = split(memset(received, 0, SIZE), pieces);
    message.msg_control = &(Control){0};
    message.msg_controllen = sizeof(Control);
    expect(recvmsg(near, &message, MSG_WAITALL), SIZE);
    expect(memcmp(received, pattern, SIZE), 0);
}

/* A read may end before the descriptor, but must not lose it. */
static void call_recvmsg_descriptor(void)
{
    Control control = {0};
    for (ssize_t done = 0, length; done < SIZE; done += length) {
        struct msghdr message = {.msg_iov = &(struct iovec){received + done, SIZE - done},
                                 .msg_iovlen = 1,
                                 .msg_control = &control,
                                 .msg_controllen = sizeof control};
        length = recvmsg(near, &message, MSG_WAITALL);
        expect(length > 0, true);
    }
    expect(memcmp(received, pattern, SIZE), 0);
    expect(control.header.cmsg_type, SCM_RIGHTS);
    int passed;
    memcpy(&passed, control.room + CMSG_LEN(0), sizeof passed);
    expect(close(passed), 0);
}

static void call_splice(void)
{
    expect(write(conduit[1], pattern, SIZE), SIZE);
    expect(splice(conduit[0], NULL, near, NULL, 2L * SIZE, 0), SIZE);
}

static void call_peek_all(void)
{
    expect(recv(near, received, DROPS, MSG_PEEK | MSG_WAITALL), DROPS);
    expect(read(near, received, SIZE) >= DROPS, true);
}

static void call_read_enough(void)
{
    expect(read(near, received, SIZE) >= DROPS, true);
}

/* As on a coroutine's stack, what lies beyond the red zone belongs to somebody else. */
static void call_on_small_stack(void)
{
    static unsigned char stack[4096];
    struct iovec pieces[PIECES];
    memcpy(stack, pattern, sizeof stack);
    long result = SYS_writev;
    __asm__ volatile("mov %%rsp, %%rbx; mov %4, %%rsp; syscall; mov %%rbx, %%rsp"
                     : "+a"(result)
                     : "D"((long)near), "S"(split(pattern, pieces).msg_iov), "d"((long)PIECES),
                       "r"(stack + sizeof stack)
                     : "rbx", "rcx", "r11", "memory");
    expect(result, SIZE);
    expect(memcmp(stack, pattern, sizeof stack), 0);
}

static void exchange_messages(bool sending, struct timespec *limit)
{
    char byte = 'x';
    struct iovec piece = {&byte, 1};
    struct mmsghdr messages[MESSAGES];
    for (int i = 0; i < MESSAGES; i++)
        messages[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = &piece, .msg_iovlen = 1}};
    expect(sending ? sendmmsg(near, messages, MESSAGES, 0)
                   : recvmmsg(near, messages, MESSAGES, 0, limit),
           MESSAGES);
    for (int i = 0; i < MESSAGES; i++)
        expect(messages[i].msg_len, 1);
}

static void call_sendmmsg(void)
{
    exchange_messages(true, NULL);
}

static void call_recvmmsg(void)
{
    exchange_messages(false, NULL);
}

static void call_timed_recvmmsg(void)
{
    exchange_messages(false, &(struct timespec){.tv_sec = 60});
}

/* Several times over, because these calls never sleep, and so are harder to hit. */
static void call_read_zero(void)
{
    memset(received, 1, SIZE);
    for (int i = 0; i < 8; i++) {
        expect(read(near, received, SIZE), SIZE);
        expect(received[SIZE - 1], 0);
    }
}

static void call_pread_zero(void)
{
    struct iovec pieces[PIECES];
    for (int i = 0; i < 4; i++) {
        expect(pread(near, received, SIZE, 0), SIZE);
        expect(preadv(near, split(received, pieces).msg_iov, PIECES, 0), SIZE);
    }
}

static void call_getrandom(void)
{
    /* glibc 2.41 would stay in the vDSO. */
    expect(syscall(SYS_getrandom, received, SIZE, 0), SIZE);
}

/* This one is short by nature. Going on with it would join two datagrams. */
static void call_recv_datagram(void)
{
    expect(recv(near, received, SIZE, MSG_WAITALL), 1);
}

typedef struct {
    const char *name;
    void (*open)(void), (*call)(void), (*serve)(void);
} Scenario;

static const Scenario scenarios[] = {
    {"epoll_wait", open_epoll, call_epoll_wait, drip},
    {"sigtimedwait", NULL, call_sigtimedwait, signal_main},
    {"semtimedop", open_semaphore, call_semtimedop, post},
    {"io_getevents", open_aio, call_io_getevents, drip},
    {"timed_recv", open_timed, call_recv, drip},
    {"pipe_write", open_pipe, call_write, drain},
    {"pipe_writev", open_pipe, call_writev, drain},
    {"terminal_write", open_terminal, call_write, drain},
    {"send", open_stream, call_send, drain},
    {"sendmsg", open_stream, call_sendmsg, drain},
    {"sendfile", open_file, call_sendfile, drain},
    {"sendmmsg", open_datagrams, call_sendmmsg, sip},
    {"recv_all", open_stream, call_recv_all, fill},
    {"recvmsg_all", open_stream, call_recvmsg_all, fill},
    {"tcp_recvmsg_all", open_tcp, call_recvmsg_all, fill},
    {"recvmmsg", open_datagrams, call_recvmmsg, drip},
    {"timed_recvmmsg", open_datagrams, call_timed_recvmmsg, drip},
    {"recvmsg_control", open_stream, call_recvmsg_control, fill},
    {"recvmsg_descriptor", open_stream, call_recvmsg_descriptor, fill_and_pass},
    {"splice", open_splice, call_splice, drain},
    {"peek_all", open_tcp, call_peek_all, drip},
    {"low_water", open_low_water, call_read_enough, drip},
    {"terminal_read", open_counting_terminal, call_read_enough, drip},
    {"small_stack", open_pipe, call_on_small_stack, drain},
    {"read_zero", open_zero, call_read_zero, NULL},
    {"pread_zero", open_zero, call_pread_zero, NULL},
    {"getrandom", NULL, call_getrandom, NULL},
    {"datagram", open_datagrams, call_recv_datagram, drip},
};

static void *serve(void *scenario)
{
    for (;;)
        ((const Scenario *)scenario)->serve();
}

static void work(void)
{
    for (volatile int i = 0; i < 20000; i++)
        continue;
}

static void run(const Scenario *scenario, double milliseconds, double lead)
{
    pthread_t server;
    if (scenario->open)
        scenario->open();
    if (scenario->serve)
        pthread_create(&server, NULL, serve, (void *)scenario);
    for (double end = now_ms() + lead; now_ms() < end;)
        work();
    for (double end = now_ms() + milliseconds; now_ms() < end;) {
        scenario->call();
        work();
    }
}

int main(int argc, char **argv)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigprocmask(SIG_BLOCK, &set, NULL);
    main_thread = pthread_self();
    for (unsigned i = 0; i < SIZE; i++)
        pattern[i] = i * 2654435761U >> 24;
    for (size_t i = 0; argc >= 3 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            run(&scenarios[i], strtod(argv[2], NULL), argv[3] ? strtod(argv[3], NULL) : 0);
            return 0;
        }
    }
    return 2;
}
