#include "collector/process/procfs.h"

#include <elf.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/uio.h>

#include "base/clock.h"
#include "base/fd.h"

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum {
    STAT_STATE = 3,
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_START_TIME = 22,
    STAT_CODE_START = 26,
    STAT_CODE_END = 27,
    STAT_STACK_START = 28,
    STAT_CPU = 39,
};

enum {
    PF_FORKNOEXEC = 0x40,
};

TaskPath task_path(TaskId task, const char *name)
{
    TaskPath path;
    snprintf(path.text, sizeof path.text, "/proc/%d/task/%d/%s", task.pid, task.tid, name);
    return path;
}

TaskPath task_fd_path(TaskId task, const char *folder, int fd)
{
    char name[24];
    snprintf(name, sizeof name, "%s/%d", folder, fd);
    return task_path(task, name);
}

int task_open(TaskId task, const char *name)
{
    return open(task_path(task, name).text, O_RDONLY | O_CLOEXEC);
}

/* One read into the caller's buffer: these files are read at every sample. */
static bool read_start(int fd, char *text, size_t size)
{
    ssize_t length = fd < 0 ? -1 : pread(fd, text, size - 1, 0);
    text[MAX(length, 0)] = '\0';
    return length > 0;
}

static uint64_t number_after(const char *text, const char *label, int base)
{
    const char *found = strstr(text, label);
    return found ? strtoull(found + strlen(label), NULL, base) : 0;
}

bool task_read_stat(TaskId task, TaskStat *stat)
{
    AUTO_FD int fd = task_open(task, "stat");
    char text[1024];
    if (!read_start(fd, text, sizeof text))
        return false;
    /* The name before this may hold anything, brackets too. */
    char *cursor = strrchr(text, ')');
    if (!cursor || strlen(cursor) < strlen(") R "))
        return false;
    char state = cursor[2];
    cursor += strlen(") R");
    uint64_t fields[STAT_CPU + 1];
    for (int i = STAT_STATE + 1; i <= STAT_CPU; i++)
        fields[i] = strtoull(cursor, &cursor, 10);
    *stat = (TaskStat){
        .state = state,
        .has_execed = !(fields[STAT_FLAGS] & PF_FORKNOEXEC),
        .parent = fields[STAT_PARENT],
        .cpu = fields[STAT_CPU],
        .start_time = fields[STAT_START_TIME],
        .stack_start = fields[STAT_STACK_START],
        .code_start = fields[STAT_CODE_START],
        .code_end = fields[STAT_CODE_END],
    };
    return true;
}

bool task_read_times(TaskId task, TaskTimes *times)
{
    AUTO_FD int fd = task_open(task, "schedstat");
    return task_reread_times(fd, times);
}

bool task_reread_times(int fd, TaskTimes *times)
{
    char text[80];
    if (!read_start(fd, text, sizeof text))
        return false;
    char *cursor = text;
    times->cpu_ns = strtoll(cursor, &cursor, 10);
    (void)strtoll(cursor, &cursor, 10); /* the time spent waiting for a CPU */
    times->timeslices = strtoll(cursor, &cursor, 10);
    return true;
}

bool task_read_status(TaskId task, TaskStatus *status)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents(task_path(task, "status").text, &text, NULL, NULL))
        return false;
    uint64_t pending = number_after(text, "\nSigPnd:", 16) | number_after(text, "\nShdPnd:", 16);
    uint64_t harmless =
        signal_bit(SIGCHLD) | signal_bit(SIGCONT) | signal_bit(SIGURG) | signal_bit(SIGWINCH);
    uint64_t caught = number_after(text, "\nSigCgt:", 16);
    const char *state = strstr(text, "\nState:\t");
    int filters = number_after(text, "\nSeccomp_filters:", 10);
    *status = (TaskStatus){
        .state = state ? state[strlen("\nState:\t")] : '?',
        .is_dumping_core = number_after(text, "\nCoreDumping:", 10),
        .threads = number_after(text, "\nThreads:", 10),
        .sleeps = number_after(text, "\nvoluntary_ctxt_switches:", 10),
        .deliverable = pending & ~number_after(text, "\nSigBlk:", 16),
        .ignored = number_after(text, "\nSigIgn:", 16) | (harmless & ~caught),
        .caught = caught,
        .blocked = number_after(text, "\nSigBlk:", 16),
        .seccomp_filters = filters ?: -(number_after(text, "\nSeccomp:", 10) != 0),
        .capabilities = number_after(text, "\nCapEff:", 16),
        .tracer = number_after(text, "\nTracerPid:", 10),
    };
    return true;
}

TaskStatus task_status(TaskId task)
{
    TaskStatus status = {0};
    task_read_status(task, &status);
    return status;
}

bool task_read_fd_flags(TaskId task, int fd, int *flags)
{
    char text[128];
    AUTO_FD int info = open(task_fd_path(task, "fdinfo", fd).text, O_RDONLY | O_CLOEXEC);
    if (!read_start(info, text, sizeof text))
        return false;
    *flags = number_after(text, "\nflags:", 8);
    return true;
}

bool task_read_call(TaskId task, SystemCall *call)
{
    char text[256];
    AUTO_FD int fd = task_open(task, "syscall");
    if (!read_start(fd, text, sizeof text) || !g_ascii_isdigit(text[0]))
        return false;
    char *cursor = text;
    call->number = strtol(cursor, &cursor, 10);
    for (size_t i = 0; i < G_N_ELEMENTS(call->arguments); i++)
        call->arguments[i] = strtoull(cursor, &cursor, 16);
    return true;
}

uint64_t task_read_auxv(TaskId task, uint64_t type)
{
    Elf64_auxv_t entries[64] = {0};
    AUTO_FD int fd = task_open(task, "auxv");
    if (!read_start(fd, (char *)entries, sizeof entries))
        return 0;
    for (size_t i = 0; i < G_N_ELEMENTS(entries); i++)
        if (entries[i].a_type == type)
            return entries[i].a_un.a_val;
    return 0;
}

GArray *task_list_children(TaskId task)
{
    GArray *children = g_array_new(false, false, sizeof(pid_t));
    g_autofree char *text = NULL;
    if (!g_file_get_contents(task_path(task, "children").text, &text, NULL, NULL))
        return children;
    char *cursor = text;
    for (pid_t child; (child = strtol(cursor, &cursor, 10)) > 0;)
        g_array_append_val(children, child);
    return children;
}

GArray *process_list_threads(pid_t pid)
{
    GArray *threads = g_array_new(false, false, sizeof(pid_t));
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        pid_t tid = strtol(name, NULL, 10);
        g_array_append_val(threads, tid);
    }
    return threads;
}

int64_t process_cpu_ns(pid_t pid)
{
    clockid_t clock;
    struct timespec time;
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0)
        return -1;
    return clock_from_timespec(time);
}

bool task_read_memory(TaskId task, uint64_t address, void *bytes, size_t size)
{
    struct iovec local = {bytes, size}, remote = {(void *)address, size};
    return process_vm_readv(task.tid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}
