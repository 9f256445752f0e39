/*
 * What the Valgrind tool sends to the recorder. Each process has a SOCK_SEQPACKET connection of
 * its own, and each packet is an array of events. The tool has no libc.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/counter.h"
#include "base/transfer.h"
#include "collector/exact/x86/platform.h"

/* In the recorder's private folder. Valgrind adds the platform to the name of a tool. */
#define EXACT_TOOL_NAME "pathprof"
#define EXACT_TOOL_FILE EXACT_TOOL_NAME "-" VALGRIND_PLATFORM
#define EXACT_SOCKET_FILE "socket"
#define EXACT_LOG_FILE "log"
#define EXACT_FOLDER_OPTION "--folder"

enum {
    EVENTS_PER_PACKET = 4096,
    PROGRAM_START_BYTES = 5,
};

/* A smaller kind is a TransferKind: `address` is the branch, and `value` what ran next. */
typedef enum {
    EVENT_THREAD_RUNS = TRANSFER_KINDS, /* thread `value` makes the events that follow */
    EVENT_THREAD_ENDS,                  /* thread `value` is gone; its number may be used again */
    EVENT_INTERRUPTED, /* a signal handler interrupts `address`, with stack pointer `value` */
    EVENT_RESUMED,     /* a signal handler returns to `address`, with stack pointer `value` */
    EVENT_UNTRACED,    /* a process runs on without the tool; `value` is the Counter for why */
    EVENT_MAPPED,      /* begins a MappingPacket */
} ToolEventKind;

typedef struct {
    uint64_t head; /* address, kind and the length of the branch instruction */
    uint64_t value;
} ToolEvent;

static inline uint64_t event_head(uint32_t kind, uint64_t address, uint32_t length)
{
    return (uint64_t)length << 56 | (uint64_t)kind << 48 | code_vaddr(address);
}

static inline uint64_t event_address(const ToolEvent *event)
{
    return code_vaddr(event->head);
}

static inline uint32_t event_kind(const ToolEvent *event)
{
    return event->head >> 48 & 0xff;
}

static inline uint32_t event_length(const ToolEvent *event)
{
    return event->head >> 56;
}

/*
 * Why a program must run without the tool, or COUNTER_COUNT. Valgrind refuses one that gains
 * rights or cannot be read, and has no tool for a 32-bit one.
 */
static inline Counter obstacle_to_tracing(bool is_hidden, const char start[PROGRAM_START_BYTES])
{
    bool is_32_bit =
        start[0] == 0x7f && start[1] == 'E' && start[2] == 'L' && start[3] == 'F' && start[4] == 1;
    return is_hidden   ? COUNTER_LOST_UNTRACEABLE
           : is_32_bit ? COUNTER_LOST_NOT_64_BIT
                       : COUNTER_COUNT;
}

/* Executable memory. The open file comes with it, if it still has a name. */
typedef struct {
    uint64_t head;
    uint64_t start, end, offset;
    uint64_t device, inode; /* both 0 if there is no file */
} MappingPacket;
