/*
 * When a thread hands the CPU to a relative with the same inherited events, the kernel swaps their
 * events and leaves them running. If the relative is short-lived, the part-used timer dies with it,
 * and a thread that keeps starting such is never sampled. The kernel does not swap the events of
 * a thread that has one which is not inherited, so we give such threads a dummy event.
 */
#pragma once

#include <sys/types.h>

typedef struct DummyEvents DummyEvents;

DummyEvents *dummy_events_new(void);
void dummy_events_free(DummyEvents *dummies);

/* Cheap for a thread that has one. Past a fixed number, another thread loses its own. */
void dummy_events_add(DummyEvents *dummies, pid_t thread);
void dummy_events_drop(DummyEvents *dummies, pid_t thread);

/*
 * A thread that has lost its timer gives no sample by which to find it. So at the first call, and
 * then now and again, this adds the first threads of a process tree.
 */
void dummy_events_survey(DummyEvents *dummies, pid_t root);
