#include "collector/bts/lottery.h"

#include <string.h>

#include "base/clock.h"
#include "collector/perf/kernel.h"
#include "collector/process/tree.h"

enum {
    MIN_REFRESH_NS = 30000000,
    REFRESH_SHARE = 50, /* listing threads may take one part in so many of our time */
};

typedef struct {
    pid_t pid; /* 0 until it is needed */
    int64_t cpu_ns, recent_ns;
} Member;

struct Lottery {
    pid_t pid;
    GHashTable *members; /* by thread id */
    int64_t recent_ns, next_refresh;
};

static GHashTable *members_new(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

Lottery *lottery_new(pid_t pid)
{
    Lottery *lottery = g_new(Lottery, 1);
    *lottery = (Lottery){.pid = pid, .members = members_new()};
    return lottery;
}

void lottery_free(Lottery *lottery)
{
    if (!lottery)
        return;
    g_hash_table_unref(lottery->members);
    g_free(lottery);
}

static void refresh(Lottery *lottery)
{
    int64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
    g_autoptr(GHashTable) before = lottery->members;
    lottery->members = members_new();
    lottery->recent_ns = 0;
    g_autoptr(GArray) threads = process_tree_threads(lottery->pid);
    for (guint i = 0; i < threads->len; i++) {
        pid_t tid = g_array_index(threads, pid_t, i);
        TaskTimes times;
        if (!task_read_times((TaskId){tid, tid}, &times))
            continue;
        const Member *old = g_hash_table_lookup(before, GINT_TO_POINTER(tid));
        int64_t earlier_ns = old ? old->cpu_ns : lottery->next_refresh ? 0 : times.cpu_ns;
        Member member = {old ? old->pid : 0, times.cpu_ns, MAX(times.cpu_ns - earlier_ns, 0)};
        lottery->recent_ns += member.recent_ns;
        g_hash_table_insert(lottery->members, GINT_TO_POINTER(tid),
                            g_memdup2(&member, sizeof member));
    }
    int64_t took_ns = clock_read(CLOCK_THREAD_CPUTIME_ID) - start;
    lottery->next_refresh = clock_now() + MAX(MIN_REFRESH_NS, took_ns * REFRESH_SHARE);
}

static pid_t process_of(pid_t tid)
{
    g_autofree char *status = kernel_text(task_path((TaskId){tid, tid}, "status").text);
    const char *line = status ? strstr(status, "\nTgid:") : NULL;
    return line ? (pid_t)g_ascii_strtoll(line + strlen("\nTgid:"), NULL, 10) : 0;
}

bool lottery_choose(Lottery *lottery, TaskId *task)
{
    if (clock_now() >= lottery->next_refresh)
        refresh(lottery);
    int64_t lot = (int64_t)(g_random_double() * (double)lottery->recent_ns);
    GHashTableIter each;
    g_hash_table_iter_init(&each, lottery->members);
    void *tid = NULL;
    for (Member *member; g_hash_table_iter_next(&each, &tid, (void **)&member);) {
        lot -= member->recent_ns;
        if (lot < 0) {
            member->pid = member->pid ? member->pid : process_of(GPOINTER_TO_INT(tid));
            *task = (TaskId){member->pid, GPOINTER_TO_INT(tid)};
            return member->pid != 0;
        }
    }
    return false;
}
