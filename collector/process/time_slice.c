#include "collector/process/time_slice.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The argument of sched_setattr, which the C library of Debian 12 lacks. */
typedef struct {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t slice_ns, deadline_ns, period_ns;
} Scheduling;

bool time_slice_set(int64_t slice_ns)
{
    Scheduling wanted = {sizeof wanted, SCHED_OTHER, .nice = nice(0), .slice_ns = slice_ns};
    return syscall(SYS_sched_setattr, 0, &wanted, 0) == 0;
}
