/* What /proc says about one thread. Every reader fails once the thread is gone. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
    pid_t pid, tid;
} TaskId;

typedef struct {
    char state;
    bool has_execed;
    pid_t parent;
    int cpu;
    uint64_t start_time;           /* tells it from a later thread with the same id */
    uint64_t stack_start;          /* 0 if we may not know */
    uint64_t code_start, code_end; /* of its program */
} TaskStat;

typedef struct {
    int64_t cpu_ns;     /* lags by up to a clock tick while it is on a CPU */
    int64_t timeslices; /* how often it was given a CPU */
} TaskTimes;

typedef struct {
    char state;
    bool is_dumping_core;
    int threads;
    int64_t sleeps;       /* voluntary context switches */
    uint64_t deliverable; /* pending and not blocked */
    uint64_t ignored;     /* by choice or by default */
    uint64_t caught, blocked;
    pid_t tracer;
    int seccomp_filters; /* negative in strict mode, or if the kernel does not count them */
    uint64_t capabilities;
} TaskStatus;

typedef struct {
    long number;
    uint64_t arguments[6];
} SystemCall;

typedef struct {
    char text[80];
} TaskPath;

static inline uint64_t signal_bit(int number)
{
    return UINT64_C(1) << (number - 1);
}

static inline bool system_call_is_in(const SystemCall *call, const long *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (numbers[i] == call->number)
            return true;
    return false;
}

TaskPath task_path(TaskId task, const char *name);
/* The path of descriptor `fd` in `folder`, which is "fd" or "fdinfo". */
TaskPath task_fd_path(TaskId task, const char *folder, int fd);
int task_open(TaskId task, const char *name);

bool task_read_stat(TaskId task, TaskStat *stat);
bool task_read_times(TaskId task, TaskTimes *times);
/* The same from an open "schedstat", which is cheaper, and is never another thread's. */
bool task_reread_times(int fd, TaskTimes *times);
bool task_read_status(TaskId task, TaskStatus *status);
/* The same, or all zeros. */
TaskStatus task_status(TaskId task);
bool task_read_fd_flags(TaskId task, int fd, int *flags);
/* False unless it is asleep in a system call. */
bool task_read_call(TaskId task, SystemCall *call);
/* 0 if there is no such entry. */
uint64_t task_read_auxv(TaskId task, uint64_t type);

/* Arrays of pid_t, which are empty on failure. */
GArray *task_list_children(TaskId task);
GArray *process_list_threads(pid_t pid);

/* Negative once the process is reaped. */
int64_t process_cpu_ns(pid_t pid);

bool task_read_memory(TaskId task, uint64_t address, void *bytes, size_t size);
