#include "binary/code/code_walker.h"

#include "base/hash.h"
#include "binary/code/flow.h"

enum {
    CHUNK_BYTES = 64,
    CACHE_BITS = 16,
};

/*
 * What the cache holds: instructions that are decoded together. All but the last are plain, and all
 * begin within CHUNK_BYTES of the first, so one word can tell where they begin.
 */
typedef struct {
    CodeAddress first;
    uint64_t starts; /* bit n: an instruction begins at first + n. 0 in an unused slot */
    Flow last;
} Chunk;

struct CodeWalker {
    const GPtrArray *images;
    Chunk cache[1 << CACHE_BITS];
};

CodeWalker *code_walker_new(const GPtrArray *images)
{
    CodeWalker *walker = g_new0(CodeWalker, 1);
    walker->images = images;
    return walker;
}

void code_walker_free(CodeWalker *walker)
{
    g_free(walker);
}

static bool has_code(const CodeWalker *walker, CodeAddress address)
{
    return code_module(address) < walker->images->len &&
           image_segment_at(walker->images->pdata[code_module(address)], code_vaddr(address));
}

static int highest_bit(uint64_t bits)
{
    return 63 - __builtin_clzll(bits);
}

/* The module of `first` must exist. */
static const Chunk *chunk_at(CodeWalker *walker, CodeAddress first)
{
    Chunk *chunk = &walker->cache[first * HASH_MULTIPLIER >> (64 - CACHE_BITS)];
    if (chunk->first == first && chunk->starts)
        return chunk;

    uint8_t bytes[CHUNK_BYTES + MAX_INSTRUCTION_BYTES];
    size_t size = image_read(walker->images->pdata[code_module(first)], code_vaddr(first), bytes,
                             sizeof bytes);
    *chunk = (Chunk){.first = first};
    for (size_t at = 0; at < CHUNK_BYTES && chunk->last.class == FLOW_PLAIN;
         at += chunk->last.length) {
        chunk->starts |= UINT64_C(1) << at;
        chunk->last = flow_decode(bytes + at, size - at);
    }
    return chunk;
}

static bool walk(CodeWalker *walker, CodeAddress at, CodeAddress end, GArray *transfers,
                 CodeAddress *last)
{
    while (at < end) {
        const Chunk *chunk = chunk_at(walker, at);
        CodeAddress final = at + highest_bit(chunk->starts);
        if (end <= final) {
            uint64_t end_bit = UINT64_C(1) << (end - at);
            *last = at + highest_bit(chunk->starts & (end_bit - 1));
            return chunk->starts & end_bit;
        }
        Flow flow = chunk->last;
        at = final + flow.length;
        *last = final;
        if (flow.class == FLOW_PLAIN)
            continue;
        if (flow.class != FLOW_BRANCH || flow.kind != TRANSFER_TAKEN)
            return false;
        Transfer not_taken = {final, at, TRANSFER_NOT_TAKEN, flow.length};
        g_array_append_val(transfers, not_taken);
    }
    return at == end;
}

bool code_walker_run(CodeWalker *walker, CodeAddress first, CodeAddress end, GArray *transfers,
                     CodeAddress *last)
{
    if (end - first > MAX_RANGE_BYTES || code_module(first) != code_module(end) ||
        !has_code(walker, first))
        return false;
    guint before = transfers->len;
    if (walk(walker, first, end, transfers, last))
        return true;
    g_array_set_size(transfers, before);
    return false;
}

bool code_walker_branch(CodeWalker *walker, CodeAddress from, CodeAddress to, Transfer *transfer)
{
    if (!has_code(walker, from) || !has_code(walker, to))
        return false;
    const Chunk *chunk = chunk_at(walker, from);
    Flow flow = chunk->last;
    if (chunk->starts != 1 || flow.class != FLOW_BRANCH ||
        (flow_is_direct(flow) && to != from + flow.length + flow.displacement))
        return false;
    bool falls_through = flow.kind == TRANSFER_TAKEN && flow.displacement == 0;
    *transfer = (Transfer){from, to, falls_through ? TRANSFER_NOT_TAKEN : flow.kind, flow.length};
    return true;
}
