/* SPDX-License-Identifier: MIT */
#include "depprof/runtime/stack.h"

#include <errno.h>
#include <sys/single_threaded.h>
#include <sys/stat.h>

#include "depprof/runtime/edges.h"
#include "depprof/runtime/trackers.h"

/* Other threads find no loop of theirs in these, and never write to them. */
static LoopFrame foreign_frames[MAX_LEXICAL_DEPTH + 1];

PER_THREAD LoopFrame *pathprof_top = foreign_frames;
PER_THREAD uintptr_t pathprof_quiet_start, pathprof_quiet_size = UINTPTR_MAX;
PER_THREAD uint64_t pathprof_work, pathprof_signature, pathprof_signer, pathprof_thrown;
PER_THREAD ThreadState pp_state;
volatile bool pp_interrupted;

static bool known_alone;

__attribute__((constructor(101))) static void start(void)
{
    int saved_errno = errno;
    if (pp_record_open()) {
        pp_attention_start();
        pp_levels_start();
        pp_edges_start();
        pp_tags_start();
        pathprof_top = pp_record->frames;
        pp_state = THREAD_READY;
        pp_set_quiet_range();
    }
    errno = saved_errno;
}

__attribute__((destructor(101))) static void finish(void)
{
    if (pp_state == THREAD_READY) {
        pp_record->work = pathprof_work;
        pp_record->checks = pp_clock.checks;
    }
}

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
    if (!begin_hook())
        return;
    known_alone = false;
    add_hazards(hazards, culprit);
    end_hook();
}

/* Threads start only in calls that are hazards, so the answer holds until the next of those. */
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
    pathprof_work += count_entry(&pp_record->loops[frame->loop], frame, how, pathprof_work);
    pp_record->work = pathprof_work;
    pp_record->depth--;
    pathprof_top = frame - 1;
    pp_binding_count = frame->bindings_before;
    if (frame->level)
        pp_level_pop(how);
    bool was_last =
        frame->skipping || frame->suspension ? !--pp_attention.unwatched : !--pp_attention.watched;
    frame->skipping = frame->code = NULL;
    if (was_last || UNLIKELY(frame->suspension | frame[-1].suspension))
        pp_set_quiet_range();
}

INLINE void note_interruption(void)
{
    if (UNLIKELY(pp_interrupted)) {
        pp_interrupted = false;
        add_hazards(HAZARD_THREADS, NULL);
    }
}

INLINE void unwind_to(const LoopFrame *frame)
{
    note_interruption();
    while (UNLIKELY(pathprof_top > frame))
        pop(EXIT_EARLY);
}

INLINE void leave(LoopFrame *frame, LoopExit how, uintptr_t stack)
{
    unwind_to(frame);
    if (pathprof_top != frame)
        return;
    if (frame->level)
        pp_after_watching(frame, stack);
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
        pp_edge((uint64_t)id << KEY_LOOP_SHIFT | parent, 0);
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
        is_first = !pp_attention.unwatched++;
    } else {
        pp_level_push(frame);
        is_first = !pp_attention.watched++;
        if (UNLIKELY(loop->unwatched))
            pp_doze_if_due(frame);
    }
    if (is_first || UNLIKELY(frame[-1].suspension))
        pp_set_quiet_range();
}

static void give_up(void)
{
    pp_record->hit_limit = true;
    pathprof_top = foreign_frames;
    pathprof_quiet_start = 0;
    pathprof_quiet_size = UINTPTR_MAX;
    pp_state = THREAD_FOREIGN;
}

INLINE bool enter(LoopCode *code, LoopFrame *frame)
{
    if (UNLIKELY((uintptr_t)frame - (uintptr_t)pp_record->frames >=
                 (MAX_FRAMES - MAX_LEXICAL_DEPTH - 1) * sizeof *frame)) {
        give_up();
        return false;
    }
    unwind_to(frame - 1);
    /* Only a switch of stacks, as by swapcontext(), leaves a gap. */
    while (UNLIKELY(pathprof_top < frame - 1)) {
        push(code->outer ?: code);
        add_hazards(HAZARD_LIMIT, NULL);
    }
    if (UNLIKELY(pp_clock.checks >= pp_attention.next_review))
        pp_review();
    push(code);
    return true;
}

bool pp_enter(LoopCode *code, LoopFrame *frame)
{
    return enter(code, frame);
}

void pp_note_elsewhere(LoopCode *code)
{
    if (pp_record && pp_state == THREAD_FOREIGN) {
        LoopRecord *loop = &pp_record->loops[code->id ?: pp_register_loop(code)];
        if (!loop->elsewhere)
            loop->elsewhere = true;
    }
}

__attribute__((noinline)) static void tick(LoopCode *code, LoopFrame *frame)
{
    if (!begin_hook()) {
        pp_note_elsewhere(code);
        return;
    }
    if (frame->code != code) {
        if (enter(code, frame))
            end_hook();
        return;
    }
    unwind_to(frame);
    frame->ticks++;
    if (!frame->skipping) {
        if (UNLIKELY(frame->suspension))
            pp_go_round(frame);
        pp_binding_count = frame->bindings_before;
        if (UNLIKELY(pp_clock.now >= pp_settings.clock_limit))
            pp_make_time(1);
        advance(1);
        if (UNLIKELY(pp_clock.checks >= pp_attention.next_review))
            pp_review();
    }
    end_hook();
}

/* Most ticks only move the innermost loop on, which a signal handler cannot harm. */
void pathprof_tick(LoopCode *code, LoopFrame *frame)
{
    if (frame->code != code || frame != pathprof_top || frame->skipping || frame->suspension ||
        pp_binding_count != frame->bindings_before || pp_clock.now >= pp_settings.clock_limit ||
        pp_clock.checks >= pp_attention.next_review || pp_state != THREAD_READY) {
        tick(code, frame);
        return;
    }
    frame->ticks++;
    advance(1);
}

void pathprof_leave(LoopFrame *frame, LoopExit how, uintptr_t stack)
{
    if (begin_hook()) {
        leave(frame, how, stack);
        end_hook();
    }
}

void pathprof_land(LoopFrame *frame)
{
    /* A signal handler may have jumped out of a hook. */
    if (pp_state == THREAD_BUSY) {
        pp_interrupted = true;
        pp_state = THREAD_READY;
    }
    pathprof_leave(frame + 1, EXIT_EARLY, 0);
}
