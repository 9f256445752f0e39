/* SPDX-License-Identifier: MIT */
#include "depprof/runtime/loop_stack.h"

#include <errno.h>
#include <pthread.h>
#include <sys/single_threaded.h>
#include <sys/stat.h>

#include "depprof/runtime/record.h"
#include "depprof/runtime/settling.h"
#include "depprof/runtime/trackers.h"

static bool known_alone;
static uint64_t checks_at_fork; /* a child counts only its own */

static void note_fork(void)
{
    checks_at_fork = pp_clock.checks;
}

static void record_totals(void)
{
    pp_record->work = pathprof_work;
    pp_record->checks = pp_clock.checks - checks_at_fork;
}

static void review(void)
{
    record_totals();
    pp_settling_review();
}

__attribute__((constructor(101))) static void start(void)
{
    int saved_errno = errno;
    if (pp_record_open()) {
        pp_clock_start();
        pp_graph_open();
        pp_shadow_start();
        pthread_atfork(NULL, NULL, note_fork);
        pathprof_top = pp_record->frames;
        pp_state = THREAD_READY;
        pp_update_quiet_range();
    }
    errno = saved_errno;
}

__attribute__((destructor(101))) static void finish(void)
{
    if (pp_state == THREAD_READY)
        record_totals();
}

INLINE void reserve_ticks(uint32_t ticks)
{
    if (UNLIKELY((uint64_t)pp_clock.now + ticks >= pp_clock.limit))
        pp_clock_renumber(pp_settings.tracker == TRACKER_HASH ? pp_hash_for_each_time
                                                              : pp_shadow_for_each_time);
}

/* Gives them to all active loops. If a frame has them already, so have those outside it. */
static void add_hazards(uint32_t hazards, const char *culprit)
{
    for (LoopFrame *frame = pathprof_top; frame > pp_record->frames && hazards & ~frame->hazards;
         frame--) {
        LoopRecord *loop = &pp_record->loops[frame->loop];
        frame->hazards |= hazards;
        loop->hazards |= hazards;
        if (!loop->culprit && culprit)
            loop->culprit = pp_register_text(culprit);
    }
}

void pathprof_hazard(uint64_t hazards, const char *culprit)
{
    if (!hook_begin())
        return;
    known_alone = false;
    add_hazards(hazards, culprit);
    hook_end();
}

/*
 * Whether all other threads have ended; /proc/self/task has two links and one for each thread. Only
 * a call that is a hazard can start a thread, so the answer "yes" holds until the next of those.
 */
static bool is_alone(void)
{
    if (__libc_single_threaded || known_alone)
        return true;
    int saved_errno = errno;
    struct stat tasks;
    known_alone = stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink == 3;
    errno = saved_errno;
    return known_alone;
}

INLINE void pop(LoopExit how)
{
    LoopFrame *frame = pathprof_top;
    pathprof_work += loop_count_entry(&pp_record->loops[frame->loop], frame, how, pathprof_work);
    pp_record->work = pathprof_work;
    pp_record->depth--;
    pathprof_top = frame - 1;
    pp_binding_count = frame->bindings_before;
    assert(!frame->level || frame->level == pp_clock.depth);
    if (frame->level)
        pp_level_pop(how);
    bool was_last =
        frame->skipping || frame->suspension ? !--pp_settling.unwatched : !--pp_settling.watched;
    frame->skipping = frame->code = NULL;
    if (was_last || UNLIKELY(frame->suspension | frame[-1].suspension))
        pp_update_quiet_range();
}

INLINE void unwind_to(const LoopFrame *frame)
{
    if (UNLIKELY(pp_missed_handler)) {
        pp_missed_handler = false;
        add_hazards(HAZARD_THREADS, NULL);
    }
    while (UNLIKELY(pathprof_top > frame))
        pop(EXIT_EARLY);
}

INLINE void leave(LoopFrame *frame, LoopExit how, uintptr_t stack)
{
    unwind_to(frame);
    if (pathprof_top != frame)
        return;
    if (frame->level)
        pp_settling_note_exit(frame, stack);
    pop(how);
}

void pp_leave(LoopFrame *frame, LoopExit how, uintptr_t stack)
{
    leave(frame, how, stack);
}

INLINE void push(LoopCode *code)
{
    uint32_t id = code->id ?: pp_register_loop(code);
    LoopRecord *loop = &pp_record->loops[id];
    uint32_t parent = pathprof_top->loop;
    if (UNLIKELY(loop->last_parent != parent) && parent)
        pp_graph_find((uint64_t)id << KEY_LOOP_SHIFT | parent, 0);
    loop->last_parent = parent;
    loop->recursive |= loop->active++ != 0;

    LoopFrame *frame = pathprof_top + 1;
    *frame = (LoopFrame){.ticks = 1,
                         .code = code,
                         .work_before = pathprof_work,
                         .loop = id,
                         .bindings_before = pp_binding_count};
    pathprof_top = frame;
    pp_record->depth++;
    if (UNLIKELY(!__libc_single_threaded) && !(loop->hazards & HAZARD_THREADS) && !is_alone())
        add_hazards(HAZARD_THREADS, NULL);
    bool is_first;
    if (loop->settled || !loop->chosen || pp_settings.tracker == TRACKER_SURVEY) {
        frame->skipping = code;
        is_first = !pp_settling.unwatched++;
    } else {
        reserve_ticks(1);
        pp_level_push(frame);
        is_first = !pp_settling.watched++;
        if (UNLIKELY(loop->unwatched))
            pp_suspend_if_due(frame);
    }
    if (is_first || UNLIKELY(frame[-1].suspension))
        pp_update_quiet_range();
    assert(!pp_settling.watched || !pathprof_quiet_size);
}

static void stop_profiling(void)
{
    pp_record->hit_limit = true;
    pathprof_top = pp_foreign_frames;
    pathprof_quiet_start = 0;
    pathprof_quiet_size = UINTPTR_MAX;
    pp_state = THREAD_FOREIGN;
}

INLINE bool enter(LoopCode *code, LoopFrame *frame)
{
    if (UNLIKELY((uintptr_t)frame - (uintptr_t)pp_record->frames >=
                 (MAX_FRAMES - MAX_LEXICAL_DEPTH - 1) * sizeof *frame)) {
        stop_profiling();
        return false;
    }
    unwind_to(frame - 1);
    /* Only a switch of stacks, as by swapcontext(), leaves a gap. */
    while (UNLIKELY(pathprof_top < frame - 1)) {
        push(code->outer ?: code);
        add_hazards(HAZARD_LIMIT, NULL);
    }
    if (UNLIKELY(pp_clock.checks >= pp_settling.next_review))
        review();
    push(code);
    return true;
}

bool pp_enter(LoopCode *code, LoopFrame *frame, uint32_t ticks)
{
    reserve_ticks(ticks);
    return enter(code, frame);
}

void pp_note_ignored_loop(LoopCode *code)
{
    if (pp_record && pp_state == THREAD_FOREIGN) {
        LoopRecord *loop = &pp_record->loops[code->id ?: pp_register_loop(code)];
        if (!loop->ran_in_other_thread)
            loop->ran_in_other_thread = true;
    }
}

__attribute__((noinline)) static void tick(LoopCode *code, LoopFrame *frame)
{
    if (!hook_begin()) {
        pp_note_ignored_loop(code);
        return;
    }
    if (frame->code != code) {
        if (enter(code, frame))
            hook_end();
        return;
    }
    unwind_to(frame);
    frame->ticks++;
    if (!frame->skipping) {
        if (UNLIKELY(frame->suspension))
            pp_resume(frame);
        pp_binding_count = frame->bindings_before;
        reserve_ticks(1);
        clock_advance(1);
        if (UNLIKELY(pp_clock.checks >= pp_settling.next_review))
            review();
    }
    hook_end();
}

/* Most ticks only advance the clock, which is safe from signal handlers without hook_begin(). */
void pathprof_tick(LoopCode *code, LoopFrame *frame)
{
    if (frame->code != code || frame != pathprof_top || frame->skipping || frame->suspension ||
        pp_binding_count != frame->bindings_before || pp_clock.now >= pp_clock.limit ||
        pp_clock.checks >= pp_settling.next_review || pp_state != THREAD_READY) {
        tick(code, frame);
        return;
    }
    frame->ticks++;
    clock_advance(1);
}

void pathprof_leave(LoopFrame *frame, LoopExit how, uintptr_t stack)
{
    if (hook_begin()) {
        leave(frame, how, stack);
        hook_end();
    }
}

void pathprof_land(LoopFrame *frame)
{
    /* A signal handler may have jumped out of a hook. */
    if (pp_state == THREAD_BUSY) {
        pp_missed_handler = true;
        pp_state = THREAD_READY;
    }
    pathprof_leave(frame + 1, EXIT_EARLY, 0);
}
