/* A changing set of cgroups and processes to sample. One thread sets it, and a source follows. */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    MAX_ACCOUNTS = 256,
};

/* A cgroup with those below it, or else one process with its threads and without its children. */
typedef struct {
    int cgroup_fd; /* or -1 */
    pid_t pid;
    uint32_t account; /* subjects with one account share one budget */
    char *refusal;    /* private */
} Subject;

/* Takes over `cgroup_fd`. */
Subject *subject_new(int cgroup_fd, pid_t pid, uint32_t account);
Subject *subject_ref(Subject *subject);
void subject_unref(Subject *subject);

/* Says why the source cannot sample it. The first reason stays. */
void subject_refuse(Subject *subject, const GError *error);
/* NULL if there is none. It lasts as long as the subject. */
const char *subject_refusal(const Subject *subject);

/* Where one perf event goes. */
typedef struct {
    enum {
        SITE_FAMILY,  /* a thread, and the threads and processes that it starts */
        SITE_THREADS, /* a thread, and the threads that it starts */
        SITE_CGROUP,
    } kind;
    int id;  /* of the thread, or the cgroup's descriptor */
    int cpu; /* -1 for any, which a cgroup cannot have */
} Site;

/* An array of Site: a cgroup on each online CPU, or each thread that a process has now. */
GArray *subject_sites(const Subject *subject);

/* Sets how the event is inherited. Returns a descriptor, or -1 with an errno as the error's code.
 */
int perf_open_site(struct perf_event_attr attributes, Site site, int group_fd, GError **error);

typedef struct Roster Roster;

/* It starts empty. */
Roster *roster_new(void);
void roster_free(Roster *roster);

/* Takes over an array that holds a reference to each Subject, and that never changes again. */
void roster_set(Roster *roster, GPtrArray *subjects);

/* A reference to the latest array. A subject that stays is the same pointer in each. */
GPtrArray *roster_subjects(Roster *roster);
