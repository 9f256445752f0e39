/* perf_event_open(2), and the files in which the kernel describes the machine. */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

#define PMU_FOLDER "/sys/bus/event_source/devices/"
/* The daemon gives the same messages, and mostly has no command line that its user writes. */
#define CHOOSE_EVENT "choose another with --event, or with 'event' in pathprof.conf"

/* An event that counts nothing. Events that share a ring start from it, so their records agree. */
struct perf_event_attr perf_dummy_attributes(void);

/* A descriptor, or -1 with errno set. */
int perf_open(struct perf_event_attr attributes, pid_t thread, int cpu, int group_fd);
/* With PERF_FLAG_PID_CGROUP, `id` is a descriptor of a cgroup. */
int perf_open_with(struct perf_event_attr attributes, int id, int cpu, int group_fd,
                   unsigned flags);

/* Explains an errno of perf_open(), which becomes the error's code. Returns false. */
bool perf_fail(GError **error, int number);

/* NULL, or the contents without space around them. The caller frees them. */
char *kernel_text(const char *path);
/* 0 if there is no such file. */
int64_t kernel_number(const char *path);

/* The ints of a list such as 0-3,8. It is empty if there is no such file. */
GArray *kernel_cpus(const char *path);
GArray *kernel_online_cpus(void);
/* Keeps the calling thread on that CPU, whose number may be too high for a cpu_set_t. */
bool kernel_bind_to_cpu(int cpu);
