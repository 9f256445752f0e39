/* SPDX-License-Identifier: MIT */
/* The memory that libc's routines touch, worked out from their arguments and results. */
#include <ctype.h>
#include <dlfcn.h>
#include <malloc.h>
#include <string.h>

#include "depprof/runtime/accesses.h"
#include "depprof/runtime/quiet.h"

/* A compiler may link statically with a glibc of its own, from before 2.35. */
#pragma weak _dl_find_object

typedef struct {
    AccessSite *first, *second;
    uintptr_t a, b, c, result;
} RoutineCall;

static void track(AccessSite *site, AccessKind access, uintptr_t start, uint64_t size)
{
    if (start && size && !is_quiet(start))
        track_bytes(site, access, start, size);
}

static uint64_t least(uint64_t left, uint64_t right)
{
    return left < right ? left : right;
}

/* With its terminator, if that comes within the limit. */
static uint64_t string_size(uintptr_t string, uint64_t limit)
{
    return string ? least(strnlen((const char *)string, least(limit, PTRDIFF_MAX)) + 1, limit) : 0;
}

/* Letter case is no difference here, since some of these routines ignore it. */
static uint64_t compared_size(const RoutineCall *call, uint64_t limit)
{
    const unsigned char *left = (const void *)call->a, *right = (const void *)call->b;
    uint64_t size = 0;
    while (size < limit && left[size] && tolower(left[size]) == tolower(right[size]))
        size++;
    return least(size + 1, limit);
}

static uint64_t number_size(uintptr_t string)
{
    const char *text = (const char *)string;
    size_t size = strspn(text, " \t\n\v\f\r");
    while (isalnum((unsigned char)text[size]) || (text[size] && strchr("+-.", text[size])))
        size++;
    return size + 1;
}

static void allocate(const RoutineCall *call, uintptr_t start, uint64_t size, uint64_t written)
{
    if (start && !is_quiet(start)) {
        pp_forget(start, size);
        track(call->second, ACCESS_WRITE, start, written);
    }
}

/* A program may bring its own allocator without malloc_usable_size(). */
static uint64_t block_size(uintptr_t block)
{
    static enum {
        UNASKED,
        CAN_ASK,
        CANNOT_ASK
    } answer;
    if (answer == UNASKED) {
        struct dl_find_object freeing, measuring;
        /* In a static program, an allocator that lacks it would clash with glibc's. */
        bool same = !_dl_find_object || (_dl_find_object(free, &freeing) == 0 &&
                                         _dl_find_object(malloc_usable_size, &measuring) == 0 &&
                                         freeing.dlfo_link_map == measuring.dlfo_link_map);
        answer = same ? CAN_ASK : CANNOT_ASK;
    }
    return answer == CAN_ASK ? malloc_usable_size((void *)block) : 1;
}

uint64_t pathprof_block_size(uintptr_t block)
{
    return block && pp_state == THREAD_READY ? block_size(block) : 0;
}

/* Whoever used the block must be done before it is freed; whoever gets it next starts afresh. */
static void release(const RoutineCall *call, AccessKind access, uint64_t size)
{
    track(call->first, access, call->a, size);
    pp_forget(call->a, size);
}

static void append(const RoutineCall *call, uint64_t limit)
{
    uint64_t read = string_size(call->b, limit), total = string_size(call->a, UINT64_MAX);
    uint64_t added = strnlen((const char *)call->b, read) + 1;
    track(call->second, ACCESS_READ, call->b, read);
    track(call->first, ACCESS_READ, call->a, total - added + 1);
    track(call->first, ACCESS_WRITE, call->a + total - added, added);
}

/* `beyond` is how many bytes from the match were read. */
static void search(const RoutineCall *call, uint64_t beyond)
{
    track(call->first, ACCESS_READ, call->a,
          call->result ? call->result - call->a + beyond : string_size(call->a, UINT64_MAX));
}

static void follow_string_routine(Routine routine, const RoutineCall *call)
{
    uintptr_t a = call->a, b = call->b, c = call->c;
    uint64_t size;
    switch (routine) {
    case ROUTINE_STRING:
    case ROUTINE_STRING_BOUNDED:
        track(call->first, ACCESS_READ, a,
              string_size(a, routine == ROUTINE_STRING ? UINT64_MAX : b));
        break;
    case ROUTINE_STRING_FIND:
        search(call, 1);
        break;
    case ROUTINE_STRING_SEARCH:
    case ROUTINE_STRING_PICK:
        size = string_size(b, UINT64_MAX);
        track(call->second, ACCESS_READ, b, size);
        search(call, routine == ROUTINE_STRING_PICK ? 1 : size - 1);
        break;
    case ROUTINE_STRING_SPAN:
        track(call->second, ACCESS_READ, b, string_size(b, UINT64_MAX));
        track(call->first, ACCESS_READ, a, call->result + 1);
        break;
    case ROUTINE_STRINGS:
    case ROUTINE_STRINGS_BOUNDED:
        size = compared_size(call, routine == ROUTINE_STRINGS ? UINT64_MAX : c);
        track(call->first, ACCESS_READ, a, size);
        track(call->second, ACCESS_READ, b, size);
        break;
    case ROUTINE_STRING_COPY:
    case ROUTINE_STRING_COPY_BOUNDED:
        size = string_size(b, routine == ROUTINE_STRING_COPY ? UINT64_MAX : c);
        track(call->second, ACCESS_READ, b, size);
        track(call->first, ACCESS_WRITE, a, routine == ROUTINE_STRING_COPY ? size : c);
        break;
    case ROUTINE_APPEND:
    case ROUTINE_APPEND_BOUNDED:
        append(call, routine == ROUTINE_APPEND ? UINT64_MAX : c);
        break;
    case ROUTINE_DUPLICATE:
    case ROUTINE_DUPLICATE_BOUNDED:
        track(call->first, ACCESS_READ, a,
              string_size(a, routine == ROUTINE_DUPLICATE ? UINT64_MAX : b));
        size = string_size(call->result, UINT64_MAX);
        allocate(call, call->result, size, size);
        break;
    case ROUTINE_NUMBER:
    case ROUTINE_PARSE:
        track(call->first, ACCESS_READ, a, number_size(a));
        track(call->second, ACCESS_WRITE, routine == ROUTINE_PARSE ? b : 0, sizeof(char *));
        break;
    case ROUTINE_PRINT:
    case ROUTINE_PRINT_BOUNDED:
        size = (int)call->result < 0 ? 0 : (uint64_t)(int)call->result + 1;
        track(call->first, ACCESS_WRITE, a, routine == ROUTINE_PRINT ? size : least(size, b));
        break;
    default:
        break;
    }
}

static void follow(Routine routine, const RoutineCall *call)
{
    uintptr_t a = call->a, b = call->b, c = call->c, result = call->result;
    switch (routine) {
    case ROUTINE_COPY:
        track(call->second, ACCESS_READ, b, c);
        track(call->first, ACCESS_WRITE, a, c);
        break;
    case ROUTINE_FILL:
    case ROUTINE_ZERO:
        track(call->first, ACCESS_WRITE, a, routine == ROUTINE_FILL ? c : b);
        break;
    case ROUTINE_COMPARE:
        track(call->first, ACCESS_READ, a, c);
        track(call->second, ACCESS_READ, b, c);
        break;
    case ROUTINE_FIND:
        track(call->first, ACCESS_READ, a, result ? result - a + 1 : c);
        break;
    case ROUTINE_SEND:
        track(call->second, ACCESS_READ, b, (intptr_t)result < 0 ? 0 : result);
        break;
    case ROUTINE_SEND_ITEMS:
        track(call->first, ACCESS_READ, a, b * result);
        break;
    case ROUTINE_ALLOCATE:
    case ROUTINE_ALLOCATE_ALIGNED:
        allocate(call, result, routine == ROUTINE_ALLOCATE ? a : b, 0);
        break;
    case ROUTINE_ALLOCATE_ITEMS:
        allocate(call, result, a * b, a * b);
        break;
    case ROUTINE_ALLOCATE_INTO:
        track(call->first, ACCESS_WRITE, a, sizeof(void *));
        allocate(call, (int)result ? 0 : *(const uintptr_t *)a, c, 0);
        break;
    case ROUTINE_REALLOCATE:
        allocate(call, result, b, b);
        break;
    case ROUTINE_FREE:
        if (a && !is_quiet(a))
            release(call, call->first->traits & SITE_ACCESS, block_size(a));
        break;
    case ROUTINE_DELETE:
    case ROUTINE_DELETE_SIZED:
        if (a && !is_quiet(a))
            release(call, ACCESS_WRITE, routine == ROUTINE_DELETE ? 1 : b);
        break;
    default:
        follow_string_routine(routine, call);
    }
}

void pathprof_routine(Routine routine, AccessSite *first, AccessSite *second, uintptr_t a,
                      uintptr_t b, uintptr_t c, uintptr_t result)
{
    if (pathprof_quiet_size != UINTPTR_MAX && hook_begin()) {
        follow(routine, &(RoutineCall){first, second, a, b, c, result});
        hook_end();
    }
}
