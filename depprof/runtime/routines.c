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

#define UNBOUNDED UINT64_MAX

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
static uint64_t compared_size(uintptr_t a, uintptr_t b, uint64_t limit)
{
    const unsigned char *left = (const void *)a, *right = (const void *)b;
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

static void allocate(AccessSite *site, uintptr_t start, uint64_t size, uint64_t written)
{
    if (start && !is_quiet(start)) {
        pp_forget(start, size);
        track(site, ACCESS_WRITE, start, written);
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

/* How much of a string a search has read. `beyond` is how many bytes it read from its match on. */
static uint64_t searched_size(uintptr_t string, uintptr_t match, uint64_t beyond)
{
    return match ? match - string + beyond : string_size(string, UNBOUNDED);
}

/* See abi.h for what each routine does. */
static void follow(Routine routine, AccessSite *first, AccessSite *second, uintptr_t a, uintptr_t b,
                   uintptr_t c, uintptr_t result)
{
    uint64_t size, end;
    switch (routine) {
    case ROUTINE_NONE:
        break;
    case ROUTINE_COPY:
        track(second, ACCESS_READ, b, c);
        track(first, ACCESS_WRITE, a, c);
        break;
    case ROUTINE_FILL:
    case ROUTINE_ZERO:
        track(first, ACCESS_WRITE, a, routine == ROUTINE_FILL ? c : b);
        break;
    case ROUTINE_COMPARE:
    case ROUTINE_STRINGS:
    case ROUTINE_STRINGS_BOUNDED:
        size = routine == ROUTINE_COMPARE
                   ? c
                   : compared_size(a, b, routine == ROUTINE_STRINGS ? UNBOUNDED : c);
        track(first, ACCESS_READ, a, size);
        track(second, ACCESS_READ, b, size);
        break;
    case ROUTINE_FIND:
        track(first, ACCESS_READ, a, result ? result - a + 1 : c);
        break;
    case ROUTINE_STRING:
    case ROUTINE_STRING_BOUNDED:
        track(first, ACCESS_READ, a, string_size(a, routine == ROUTINE_STRING ? UNBOUNDED : b));
        break;
    case ROUTINE_STRING_FIND:
        track(first, ACCESS_READ, a, searched_size(a, result, 1));
        break;
    case ROUTINE_STRING_SEARCH:
    case ROUTINE_STRING_PICK:
    case ROUTINE_STRING_SPAN:
        size = string_size(b, UNBOUNDED);
        track(second, ACCESS_READ, b, size);
        track(first, ACCESS_READ, a,
              searched_size(a, routine == ROUTINE_STRING_SPAN ? a + result : result,
                            routine == ROUTINE_STRING_SEARCH ? size - 1 : 1));
        break;
    case ROUTINE_STRING_COPY:
    case ROUTINE_STRING_COPY_BOUNDED:
        size = string_size(b, routine == ROUTINE_STRING_COPY ? UNBOUNDED : c);
        track(second, ACCESS_READ, b, size);
        track(first, ACCESS_WRITE, a, routine == ROUTINE_STRING_COPY ? size : c);
        break;
    case ROUTINE_APPEND:
    case ROUTINE_APPEND_BOUNDED:
        size = string_size(b, routine == ROUTINE_APPEND ? UNBOUNDED : c);
        track(second, ACCESS_READ, b, size);
        size = strnlen((const char *)b, size) + 1;
        end = string_size(a, UNBOUNDED) - size; /* where the old terminator was */
        track(first, ACCESS_READ, a, end + 1);
        track(first, ACCESS_WRITE, a + end, size);
        break;
    case ROUTINE_DUPLICATE:
    case ROUTINE_DUPLICATE_BOUNDED:
        track(first, ACCESS_READ, a, string_size(a, routine == ROUTINE_DUPLICATE ? UNBOUNDED : b));
        size = string_size(result, UNBOUNDED);
        allocate(second, result, size, size);
        break;
    case ROUTINE_NUMBER:
    case ROUTINE_PARSE:
        track(first, ACCESS_READ, a, number_size(a));
        track(second, ACCESS_WRITE, routine == ROUTINE_PARSE ? b : 0, sizeof(char *));
        break;
    case ROUTINE_PRINT:
    case ROUTINE_PRINT_BOUNDED:
        size = (int)result < 0 ? 0 : (uint64_t)(int)result + 1;
        track(first, ACCESS_WRITE, a, routine == ROUTINE_PRINT ? size : least(size, b));
        break;
    case ROUTINE_SEND:
        track(second, ACCESS_READ, b, (intptr_t)result < 0 ? 0 : result);
        break;
    case ROUTINE_SEND_ITEMS:
        track(first, ACCESS_READ, a, b * result);
        break;
    case ROUTINE_ALLOCATE:
    case ROUTINE_ALLOCATE_ALIGNED:
        allocate(second, result, routine == ROUTINE_ALLOCATE ? a : b, 0);
        break;
    case ROUTINE_ALLOCATE_ITEMS:
    case ROUTINE_REALLOCATE:
        size = routine == ROUTINE_REALLOCATE ? b : a * b;
        allocate(second, result, size, size);
        break;
    case ROUTINE_ALLOCATE_INTO:
        track(first, ACCESS_WRITE, a, sizeof(void *));
        allocate(second, (int)result ? 0 : *(const uintptr_t *)a, c, 0);
        break;
    case ROUTINE_FREE:
    case ROUTINE_DELETE:
    case ROUTINE_DELETE_SIZED:
        /* Whoever used the block must be done first, and whoever gets it next starts afresh. */
        if (!a || is_quiet(a))
            break;
        size = routine == ROUTINE_FREE ? block_size(a) : routine == ROUTINE_DELETE ? 1 : b;
        track(first, first->traits & SITE_ACCESS, a, size);
        pp_forget(a, size);
    }
}

void pathprof_routine(Routine routine, AccessSite *first, AccessSite *second, uintptr_t a,
                      uintptr_t b, uintptr_t c, uintptr_t result)
{
    if (pathprof_quiet_size != UINTPTR_MAX && hook_begin()) {
        follow(routine, first, second, a, b, c, result);
        hook_end();
    }
}
