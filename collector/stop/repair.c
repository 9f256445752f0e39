#include "collector/stop/repair.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "binary/x86/processor.h"
#include "collector/stop/partial_io.h"
#include "collector/stop/x86/system_call.h"

/* Calls that fail with EINTR even when no handler runs, and have then done nothing. */
static const long restartable_calls[] = {
    OLD_SYS_EPOLL_WAIT, SYS_epoll_pwait,  SYS_epoll_pwait2,   SYS_rt_sigtimedwait, SYS_semop,
    SYS_semtimedop,     SYS_io_getevents, SYS_io_uring_enter, SYS_accept,          SYS_accept4,
    SYS_connect,        SYS_read,         SYS_readv,          SYS_preadv2,         SYS_recvfrom,
    SYS_recvmsg,        SYS_recvmmsg,     SYS_write,          SYS_writev,          SYS_pwritev2,
    SYS_sendto,         SYS_sendmsg,      SYS_sendmmsg,       SYS_sendfile,        SYS_splice,
};

/* An ignored signal does not count, since it is delivered only because the thread is traced. */
static bool is_really_interrupted(const Tracee *tracee)
{
    return tracee->state == TRACEE_GROUP_STOP ||
           (tracee->state == TRACEE_SIGNALLED &&
            !(task_status(tracee->task).ignored & signal_bit(tracee->signal)));
}

/* False if a signal or death comes first. */
static bool run_one_call(Tracee *tracee)
{
    do {
        if (!tracee_run_to_next_stop(tracee) || is_really_interrupted(tracee))
            return false;
    } while (tracee->state != TRACEE_AT_CALL);
    return tracee_run_to_next_stop(tracee);
}

/* Our call for the rest failed with a signal, which the original call would not have raised. */
static void drop_signal(Tracee *tracee, int number)
{
    if (task_status(tracee->task).deliverable & signal_bit(number) &&
        tracee_run_to_next_stop(tracee) && tracee->signal == number)
        tracee->signal = 0;
}

static bool is_socket(TaskId task, int fd)
{
    struct stat file;
    return stat(task_fd_path(task, "fd", fd).text, &file) == 0 && S_ISSOCK(file.st_mode);
}

static bool was_interrupted(int64_t result)
{
    return result == -EINTR || (result <= -ERESTARTSYS && result >= -ERESTART_RESTARTBLOCK);
}

/* We stay attached meanwhile, since a real signal must still cut the call short. */
void repair_finish_io(Tracee *tracee)
{
    SystemCall call;
    if (!system_call_returning(tracee, &call))
        return;
    Registers original = tracee->registers;
    int64_t done = system_call_result(tracee), result = 0;
    for (IoRemainder rest; partial_io_remainder(tracee->task, &call, done, &rest);) {
        bool has_run = system_call_again(tracee, &rest.call) && run_one_call(tracee);
        result = has_run ? system_call_result(tracee) : 0;
        done += MAX(result, 0);
        tracee->registers = original;
        system_call_set_result(tracee, done);
        /* A pending signal's own stop comes next, and shows whether it is a real one. */
        bool goes_on = was_interrupted(result) || result == rest.amount ||
                       (result > 0 && task_status(tracee->task).deliverable);
        if (!goes_on)
            break;
    }
    if (result == -EPIPE && is_socket(tracee->task, call.arguments[0]))
        drop_signal(tracee, SIGPIPE);
    if (result == -EFBIG)
        drop_signal(tracee, SIGXFSZ);
}

static bool grants_rights(const char *program, struct stat *file)
{
    return stat(program, file) == 0 && (file->st_mode & (S_ISUID | S_ISGID) ||
                                        getxattr(program, "security.capability", NULL, 0) > 0);
}

/* Whether the name at `address` leads to `file`; after a script or fexecve, maybe not. */
static bool names_file(TaskId task, uint64_t address, const struct stat *file)
{
    char name[PATH_MAX] = "";
    /* The name is the last thing on the stack. */
    size_t size = MIN(BASE_PAGE_BYTES - address % BASE_PAGE_BYTES, sizeof name - 1);
    if (!task_read_memory(task, address, name, size))
        return false;
    g_autofree char *path =
        g_build_filename(task_path(task, name[0] == '/' ? "root" : "cwd").text, name, NULL);
    struct stat named;
    return stat(path, &named) == 0 && named.st_dev == file->st_dev && named.st_ino == file->st_ino;
}

/* Below the stack of a program that has not begun, and is about to be replaced. */
static uint64_t write_own_name(const Tracee *tracee)
{
    static const union {
        char text[16];
        long words[2];
    } name = {"/proc/self/exe"};
    uint64_t address = tracee_stack_pointer(tracee) - sizeof name;
    for (size_t i = 0; i < G_N_ELEMENTS(name.words); i++)
        if (ptrace(PTRACE_POKEDATA, tracee->task.tid, address + i * sizeof(long), name.words[i]))
            return 0;
    return address;
}

/*
 * An exec that overtakes the stop gives no setuid rights. The new program has not run an
 * instruction yet, so it can be executed again, untraced.
 */
static void repeat_exec(Tracee *tracee)
{
    TaskId task = tracee->task;
    struct stat file;
    uint64_t count;
    if (!grants_rights(task_path(task, "exe").text, &file) || !tracee_run_to_next_stop(tracee) ||
        !task_read_memory(task, tracee_stack_pointer(tracee), &count, sizeof count))
        return;
    uint64_t name = task_read_auxv(task, AT_EXECFN);
    if (!names_file(task, name, &file))
        name = write_own_name(tracee);
    uint64_t arguments = tracee_stack_pointer(tracee) + sizeof count;
    uint64_t environment = arguments + (count + 1) * sizeof(char *);
    if (name)
        system_call_first(tracee, &(SystemCall){SYS_execve, {name, arguments, environment}});
}

static bool has_new_filter(const Tracee *tracee, int seccomp_filters)
{
    return task_status(tracee->task).seccomp_filters != seccomp_filters;
}

Repair repair_tracee(Tracee *tracee, int seccomp_filters)
{
    SystemCall call;
    if (tracee->state == TRACEE_EXECED) {
        repeat_exec(tracee);
        return REPAIR_NONE;
    }
    if (!system_call_returning(tracee, &call) || is_really_interrupted(tracee))
        return REPAIR_NONE;
    int64_t result = system_call_result(tracee);
    PartialIo partial =
        result > 0 ? partial_io_classify(tracee->task, &call, result) : PARTIAL_IO_NATURAL;
    /*
     * The kernel would finish a timed wait with restart_syscall, which a new filter may forbid. But
     * poll gives this result even once its time is up, and would then wait twice as long.
     */
    bool starts_again = result == -ERESTART_RESTARTBLOCK &&
                        (call.number != OLD_SYS_POLL || has_new_filter(tracee, seccomp_filters));
    /* The kernel turns ERESTARTNOHAND back into EINTR if a handler runs after all. */
    if (partial == PARTIAL_IO_RESTART || starts_again ||
        (result == -EINTR &&
         system_call_is_in(&call, restartable_calls, G_N_ELEMENTS(restartable_calls))))
        system_call_set_result(tracee, -ERESTARTNOHAND);
    /* A new filter may forbid the calls that finish an I/O call too. */
    if (partial == PARTIAL_IO_CONTINUE)
        return has_new_filter(tracee, seccomp_filters) ? REPAIR_DONE : REPAIR_UNFINISHED;
    return partial == PARTIAL_IO_RESTART || result == -EINTR ? REPAIR_DONE : REPAIR_NONE;
}
