#include "collector/interpreter/x86/joins.h"

#include <string.h>

#include "binary/flow.h"

enum {
    MAX_FUNCTION_BYTES = 32 << 10,
    CHUNK_BYTES = 16 << 10,
    SHORT_REACH = 130,
};

static bool holds(CodeSpan span, uint64_t vaddr)
{
    return vaddr - span.start < span.end - span.start;
}

static void mark_join(uint8_t *marks, CodeSpan function, uint64_t target)
{
    if (holds(function, target))
        marks[target - function.start] |= MARK_JOIN;
}

/* Such a part of a function may be a target in the jump table of another part. */
static bool leads_into_other_function(Image *image, CodeSpan function, uint64_t target)
{
    CodeSpan other = image_function_at(image, target);
    return other.end && other.start != function.start && other.start != target;
}

static bool mark_own_branches(Image *image, CodeSpan function, uint8_t *marks)
{
    for (uint64_t at = function.start; at < function.end;) {
        uint8_t code[MAX_INSTRUCTION_BYTES];
        size_t size = image_read(image, at, code, sizeof code);
        Flow flow = flow_decode(code, size);
        marks[at - function.start] |= MARK_INSTRUCTION;
        at += flow.length;
        if (flow.class == FLOW_BARRIER ||
            (flow.class == FLOW_BRANCH && flow.kind == TRANSFER_INDIRECT_JUMP))
            return false;
        if (flow.class != FLOW_BRANCH || !flow_is_direct(flow))
            continue;
        uint64_t target = at + flow.displacement;
        mark_join(marks, function, target);
        if (flow.kind != TRANSFER_CALL && leads_into_other_function(image, function, target))
            return false;
    }
    return true;
}

static bool is_short_branch(uint8_t opcode)
{
    return opcode >> 4 == 0x7 || opcode >> 2 == 0xe0 >> 2 || opcode == 0xeb;
}

/* Any two bytes outside the function that could be a short branch. */
static void mark_short_branches(Image *image, CodeSpan function, uint64_t from, uint8_t *marks)
{
    for (uint64_t at = from; at != from + SHORT_REACH; at++) {
        uint8_t code[2];
        if (image_read(image, at, code, sizeof code) == sizeof code && is_short_branch(code[0]))
            mark_join(marks, function, at + sizeof code + (int8_t)code[1]);
    }
}

/* Whether four bytes after these two can be a distance: in a branch, or in taking an address. */
static bool precedes_distance(uint8_t earlier, uint8_t byte)
{
    return (earlier == 0x0f && byte >> 4 == 0x8) || byte == 0xe8 || byte == 0xe9 || byte == 0xf8 ||
           (byte & 0xc7) == 5;
}

static bool mark_far_references(Image *image, CodeSpan function, CodeSegment code, uint8_t *marks)
{
    int32_t distance = 0;
    uint8_t chunk[CHUNK_BYTES + sizeof distance];
    for (uint64_t at = code.vaddr; at < code.vaddr + code.size; at += CHUNK_BYTES) {
        size_t size = image_read(image, at, chunk, sizeof chunk);
        if (size == 0)
            return false;
        for (size_t i = 1; i + sizeof distance <= size; i++) {
            memcpy(&distance, chunk + i, sizeof distance);
            uint64_t target = at + i + sizeof distance + distance;
            if (holds(function, target) &&
                precedes_distance(i > 1 ? chunk[i - 2] : 0x0f, chunk[i - 1]))
                mark_join(marks, function, target);
        }
    }
    return true;
}

uint8_t *joins_find(Image *image, CodeSpan function)
{
    if (function.end - function.start > MAX_FUNCTION_BYTES)
        return NULL;
    g_autofree uint8_t *marks = g_malloc0(function.end - function.start);
    mark_join(marks, function, function.start);
    if (!mark_own_branches(image, function, marks))
        return NULL;
    mark_short_branches(image, function, function.start - SHORT_REACH, marks);
    mark_short_branches(image, function, function.end, marks);
    size_t count = 0;
    const CodeSegment *segments = image_segments(image, &count);
    for (size_t i = 0; i < count; i++)
        if (!mark_far_references(image, function, segments[i], marks))
            return NULL;
    return g_steal_pointer(&marks);
}
