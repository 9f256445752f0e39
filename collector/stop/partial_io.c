#include "collector/stop/partial_io.h"

#include <fcntl.h>
#include <linux/major.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

enum {
    NONE = -1,
    /* Any other flag allows a short count, or makes two calls differ from one. */
    PLAIN_FLAGS = MSG_NOSIGNAL | MSG_MORE | MSG_WAITALL | MSG_CMSG_CLOEXEC,
};

/* Which arguments of a call hold what. One on iovecs is finished by `piece_number` on each. */
typedef struct {
    long number;
    int fd, data, length, flags;
    size_t unit_size;
    long piece_number;
} IoSignature;

static const IoSignature signatures[] = {
    {SYS_write, 0, 1, 2, NONE, 1, NONE},
    {SYS_read, 0, 1, 2, NONE, 1, NONE},
    {SYS_pread64, 0, 1, 2, NONE, 1, NONE},
    {SYS_sendto, 0, 1, 2, 3, 1, NONE},
    {SYS_recvfrom, 0, 1, 2, 3, 1, NONE},
    {SYS_getrandom, NONE, 0, 1, NONE, 1, NONE},
    {SYS_sendfile, 0, NONE, 3, NONE, 1, NONE},
    {SYS_copy_file_range, 2, NONE, 4, NONE, 1, NONE},
    {SYS_sendmmsg, 0, 1, 2, 3, sizeof(struct mmsghdr), NONE},
    {SYS_recvmmsg, 0, 1, 2, 3, sizeof(struct mmsghdr), NONE},
    {SYS_writev, 0, 1, 2, NONE, 1, SYS_write},
    {SYS_readv, 0, 1, 2, NONE, 1, SYS_read},
    {SYS_preadv, 0, 1, 2, NONE, 1, SYS_read},
    {SYS_sendmsg, 0, 1, NONE, 2, 1, SYS_sendto},
    {SYS_recvmsg, 0, 1, NONE, 2, 1, SYS_recvfrom},
};

static const IoSignature *find_signature(const SystemCall *call)
{
    for (size_t i = 0; i < G_N_ELEMENTS(signatures); i++)
        if (signatures[i].number == call->number)
            return &signatures[i];
    return NULL;
}

static int flags_of(const IoSignature *signature, const SystemCall *call)
{
    return signature->flags == NONE ? 0 : (int)call->arguments[signature->flags];
}

static bool next_piece(TaskId task, const IoSignature *signature, const SystemCall *call,
                       uint64_t done, IoRemainder *rest)
{
    const uint64_t *argument = call->arguments;
    struct msghdr message = {.msg_iov = (void *)argument[1], .msg_iovlen = argument[2]};
    if (signature->length == NONE && !task_read_memory(task, argument[1], &message, sizeof message))
        return false;
    struct iovec pieces[IOV_MAX];
    size_t count = MIN(message.msg_iovlen, IOV_MAX);
    if (!task_read_memory(task, (uintptr_t)message.msg_iov, pieces, count * sizeof *pieces))
        return false;
    size_t i = 0;
    for (; i < count && done >= pieces[i].iov_len; i++)
        done -= pieces[i].iov_len;
    if (i == count)
        return false;
    rest->amount = pieces[i].iov_len - done;
    rest->call = (SystemCall){signature->piece_number,
                              {argument[0], (uintptr_t)pieces[i].iov_base + done, rest->amount,
                               flags_of(signature, call)}};
    return true;
}

bool partial_io_remainder(TaskId task, const SystemCall *call, int64_t done, IoRemainder *rest)
{
    const IoSignature *signature = find_signature(call);
    if (!signature)
        return false;
    if (signature->piece_number != NONE)
        return next_piece(task, signature, call, done, rest);
    rest->call = *call;
    rest->amount = rest->call.arguments[signature->length] -= done;
    if (signature->data != NONE)
        rest->call.arguments[signature->data] += done * signature->unit_size;
    return rest->amount > 0;
}

/* /dev/zero, full, random and urandom fill any buffer, and ignore the offset. */
static bool is_endless(const struct stat *file)
{
    unsigned number = minor(file->st_rdev);
    return S_ISCHR(file->st_mode) && major(file->st_rdev) == MEM_MAJOR &&
           (number == 5 || number == 7 || number == 8 || number == 9);
}

/* Whether the call, on this file, goes on to the end unless a signal or an error comes. */
static bool waits_for_all(const SystemCall *call, int flags, const char *path)
{
    struct stat file;
    if (stat(path, &file) != 0)
        return false;
    char protocol[32] = "";
    if (S_ISSOCK(file.st_mode))
        getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1);
    bool is_tcp = strstr(protocol, "TCP"), is_stream = is_tcp || strstr(protocol, "STREAM");
    switch (call->number) {
    case SYS_read:
    case SYS_readv:
    case SYS_pread64:
    case SYS_preadv:
        return is_endless(&file);
    case SYS_recvfrom:
        return is_stream && flags & MSG_WAITALL;
    case SYS_recvmsg: /* its pieces would drop the descriptors that a UNIX socket can carry */
        return is_tcp && flags & MSG_WAITALL;
    case SYS_sendmmsg:
        return !is_stream;
    case SYS_recvmmsg: /* it may have reached its time limit */
        return !is_stream && !call->arguments[4];
    case SYS_sendfile:
    case SYS_copy_file_range:
        return !S_ISFIFO(file.st_mode);
    default:
        return S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode) || S_ISCHR(file.st_mode);
    }
}

PartialIo partial_io_classify(TaskId task, const SystemCall *call, int64_t done)
{
    const IoSignature *signature = find_signature(call);
    if (!signature || !partial_io_remainder(task, call, done, &(IoRemainder){0}))
        return PARTIAL_IO_NATURAL;
    if (signature->fd == NONE)
        return PARTIAL_IO_CONTINUE;
    int fd = call->arguments[signature->fd], flags = flags_of(signature, call), fd_flags;
    if (flags & ~(PLAIN_FLAGS | MSG_PEEK) || !task_read_fd_flags(task, fd, &fd_flags) ||
        fd_flags & O_NONBLOCK || !waits_for_all(call, flags, task_fd_path(task, "fd", fd).text))
        return PARTIAL_IO_NATURAL;
    return flags & MSG_PEEK ? PARTIAL_IO_RESTART : PARTIAL_IO_CONTINUE;
}
