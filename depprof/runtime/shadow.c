/* SPDX-License-Identifier: MIT */
/*
 * The general case of the tag tracker: any bytes, over tags of any shape. It splits the tags at the
 * ends of the bytes, applies tag.h's rule to each, and joins them again where they end up equal.
 */
#include "depprof/runtime/shadow.h"

#include "depprof/runtime/quiet.h"
#include "depprof/runtime/trackers.h"

enum {
    BLOCK_PAIRS = BLOCK_SIZE / PAIR_SIZE
};

/*
 * The state of one access on its way through the tags. Neighbours mostly share their past, so the
 * rule is applied to the first of a run of equal tags, and once more to count all the others.
 */
typedef struct {
    const StridedAccess *access;
    Tag before, after; /* without shapes */
    uint64_t bytes;    /* that were like `before` */
} TagWalk;

ShadowChunk **pp_chunks;
uint64_t pp_shadow_parts;
static ShadowChunk *all_chunks;
static Tag *free_parts[2]; /* lists of arrays of two tags, and of four */

void pp_shadow_start(void)
{
    pp_chunks = pp_reserve(sizeof(ShadowChunk *) << (ADDRESS_BITS - CHUNK_BITS));
}

INLINE Tag shaped(Tag tag, TagShape shape)
{
    tag.bits = (tag.bits & ~(uint64_t)SHAPE_MASK) | shape;
    return tag;
}

INLINE bool same_past(Tag left, Tag right)
{
    return !((left.times ^ right.times) | (left.bits ^ right.bits) / (SHAPE_MASK + 1));
}

INLINE unsigned part_count(const Tag *word)
{
    return tag_shape(word) == SHAPE_BYTES ? 4 : tag_shape(word) == SHAPE_HALVES ? 2 : 0;
}

static void release_parts(Tag *word)
{
    if (part_count(word)) {
        Tag **list = &free_parts[tag_shape(word) == SHAPE_BYTES];
        pp_shadow_parts -= part_count(word);
        word->parts->parts = *list;
        *list = word->parts;
    }
}

static void forget_parts(Tag *word)
{
    release_parts(word);
    *word = (Tag){.bits = SHAPE_WORD};
}

static Tag *new_parts(unsigned count)
{
    Tag **list = &free_parts[count == 4], *parts = *list;
    if (parts) {
        *list = parts->parts;
    } else if (count == 2 && free_parts[1]) {
        parts = new_parts(4);
        parts[2].parts = NULL;
        *list = parts + 2;
    } else {
        parts = pp_allocate(count * sizeof *parts);
    }
    return parts;
}

static void split(Tag *word, TagShape shape)
{
    unsigned count = shape == SHAPE_BYTES ? 4 : 2;
    Tag *parts = new_parts(count);
    for (unsigned i = 0; i < count; i++)
        parts[i] = part_count(word) ? word->parts[i / 2] : *word;
    pp_shadow_parts += count;
    release_parts(word);
    *word = (Tag){.parts = parts, .bits = shape};
}

/* Makes a tag begin at this offset of a block. */
static void cut(Tag *words, unsigned offset)
{
    if (offset % PAIR_SIZE == 0)
        return;
    Tag *pair = &words[offset / PAIR_SIZE], *word = shadow_word(words, offset);
    if (tag_shape(pair) == SHAPE_WIDE)
        pair[0] = pair[PLANE_TAGS] = shaped(*pair, SHAPE_WORD);
    if (offset % 2 && tag_shape(word) != SHAPE_BYTES)
        split(word, SHAPE_BYTES);
    else if (offset % WORD_SIZE && tag_shape(word) == SHAPE_WORD)
        split(word, SHAPE_HALVES);
}

/* Gives each word or pair of a block the tag of its summary. */
static void expand(Tag *summary, Tag *words, bool wide)
{
    Tag each = shaped(*summary, wide ? SHAPE_WIDE : SHAPE_WORD);
    for (unsigned i = 0; i < BLOCK_PAIRS; i++)
        words[i] = each;
    for (unsigned i = 0; !wide && i < BLOCK_PAIRS; i++)
        words[PLANE_TAGS + i] = each;
    *summary = (Tag){.bits = SHAPE_WORD};
}

static void clear_pair(Tag *pair)
{
    if (tag_shape(pair) != SHAPE_WIDE) {
        release_parts(pair);
        release_parts(pair + PLANE_TAGS);
        pair[PLANE_TAGS].bits = SHAPE_BLOCK;
    }
    pair->bits = SHAPE_BLOCK;
}

static void finish_run(TagWalk *walk)
{
    const StridedAccess *access = walk->access;
    if (walk->bytes > access->size && access->kind)
        tag_after_access(walk->before, access->kind, access->site,
                         (walk->bytes - 1) / access->size * access->repeats, true);
}

static void start_run(TagWalk *walk, Tag tag)
{
    const StridedAccess *access = walk->access;
    finish_run(walk);
    walk->before = shaped(tag, SHAPE_BLOCK);
    walk->after = access->kind ? tag_after_access(walk->before, access->kind, access->site,
                                                  access->repeats, true)
                               : (Tag){0};
    walk->bytes = 0;
}

/* Applies the access to a tag. Returns whether the result equals that of the tag before. */
INLINE bool visit(TagWalk *walk, Tag *tag, unsigned bytes)
{
    bool alike = true;
    if (UNLIKELY(!same_past(*tag, walk->before) || !walk->bytes)) {
        Tag previous = walk->after;
        start_run(walk, *tag);
        alike = same_past(previous, walk->after);
    }
    walk->bytes += bytes;
    *tag = (Tag){.times = walk->after.times, .bits = walk->after.bits | tag_shape(tag)};
    return alike;
}

/* Visits up to `most` items after that at `offset`, while the tags are equal, and counts them. */
INLINE unsigned visit_run(TagWalk *walk, Tag *words, size_t offset, unsigned size, size_t stride,
                          unsigned most)
{
    TagShape shape = size == 8 ? SHAPE_WIDE : SHAPE_WORD;
    Tag before = shaped(walk->before, shape), after = shaped(walk->after, shape);
    unsigned count = 0;
    for (; count < most; count++) {
        offset += stride;
        Tag *tag = shadow_word(words, offset / size * size);
        if ((tag->times ^ before.times) | (tag->bits ^ before.bits))
            break;
        *tag = after;
    }
    walk->bytes += (uint64_t)count * size;
    return count;
}

/* Tags must begin at `from` and at `to`. Returns whether all between are equal afterwards. */
static bool visit_words(TagWalk *walk, Tag *words, unsigned from, unsigned to)
{
    bool alike = true;
    for (unsigned at = from; at < to;) {
        Tag *word = shadow_word(words, at);
        bool is_first = at == from;
        if (tag_shape(word) == SHAPE_WIDE) {
            alike &= visit(walk, word, 8) | is_first;
            at += 8 + 8 * visit_run(walk, words, at, 8, 8, (to - at) / 8 - 1);
        } else if (tag_shape(word) == SHAPE_WORD) {
            alike &= visit(walk, word, WORD_SIZE) | is_first;
            at += WORD_SIZE + WORD_SIZE * visit_run(walk, words, at, WORD_SIZE, WORD_SIZE,
                                                    (to - at) / WORD_SIZE - 1);
        } else if (!walk->access->kind && at % WORD_SIZE == 0 && to - at >= WORD_SIZE) {
            forget_parts(word);
        } else {
            unsigned shift = tag_shape(word) == SHAPE_HALVES;
            alike &= visit(walk, &word->parts[at % WORD_SIZE >> shift], 1 << shift) | is_first;
            at += 1 << shift;
        }
    }
    return alike;
}

/* Gives an item whose bytes are alike one tag again, so that its next access is quick. */
static void join(Tag *word, unsigned size, Tag past)
{
    if (size == PAIR_SIZE)
        clear_pair(word);
    else
        release_parts(word);
    *word = shaped(past, size == PAIR_SIZE ? SHAPE_WIDE : SHAPE_WORD);
}

static void visit_block(TagWalk *walk, ShadowChunk *chunk, unsigned block, unsigned from,
                        unsigned to)
{
    Tag *summary = &chunk->summaries[block], *words = &chunk->words[block * BLOCK_PAIRS];
    unsigned size = to - from;
    if (tag_shape(summary) == SHAPE_BLOCK) {
        if (!walk->access->kind && !summary->times)
            return;
        expand(summary, words, walk->access->size % PAIR_SIZE == 0);
    }
    cut(words, from);
    cut(words, to);
    if (!visit_words(walk, words, from, to))
        return;
    if (size == BLOCK_SIZE) {
        for (unsigned i = 0; i < BLOCK_PAIRS; i++)
            clear_pair(&words[i]);
        *summary = walk->after;
    } else if ((size == 8 || size == WORD_SIZE) && size == walk->access->size && from % size == 0) {
        join(shadow_word(words, from), size, walk->after);
    }
}

static void visit_chunk(TagWalk *walk, ShadowChunk *chunk, uint32_t at, uint32_t end)
{
    while (at < end) {
        Tag *summary = &chunk->summaries[at / BLOCK_SIZE];
        uint32_t base = at - at % BLOCK_SIZE;
        uint32_t to = end - base < BLOCK_SIZE ? end - base : BLOCK_SIZE;
        if (to - (at - base) < BLOCK_SIZE || tag_shape(summary) != SHAPE_BLOCK)
            visit_block(walk, chunk, base / BLOCK_SIZE, at - base, to);
        else if (walk->access->kind || summary->times)
            visit(walk, summary, BLOCK_SIZE);
        at = base + to;
    }
}

static void visit_bytes(TagWalk *walk, uintptr_t start, uint64_t size)
{
    while (size) {
        uint32_t at = start % CHUNK_SIZE, length = size < CHUNK_SIZE - at ? size : CHUNK_SIZE - at;
        ShadowChunk **slot = shadow_slot(start);
        if (!*slot && walk->access->kind) {
            *slot = pp_reserve(sizeof(ShadowChunk));
            (*slot)->start = start - at;
            (*slot)->next = all_chunks;
            all_chunks = *slot;
        }
        if (*slot)
            visit_chunk(walk, *slot, at, at + length);
        start += length;
        size -= length;
    }
}

INLINE void visit_items(TagWalk *walk, unsigned size)
{
    const StridedAccess *access = walk->access;
    uintptr_t address = access->start, stride = access->stride;
    for (uint64_t left = access->count; left; left--, address += stride) {
        Tag *tag = shadow_find(address, size);
        if (!tag) {
            visit_bytes(walk, address, size);
            continue;
        }
        visit(walk, tag, size);
        if (left > 1 && stride % size == 0 && walk->bytes > size) {
            uint64_t in_chunk = (CHUNK_SIZE - 1 - address % CHUNK_SIZE) / stride;
            unsigned count = visit_run(walk, (*shadow_slot(address))->words, address % CHUNK_SIZE,
                                       size, stride, left - 1 < in_chunk ? left - 1 : in_chunk);
            left -= count;
            address += count * stride;
        }
    }
}

void pp_shadow_track(const StridedAccess *access)
{
    TagWalk walk = {.access = access};
    if (access->count == 1 || access->stride == access->size)
        visit_bytes(&walk, access->start, access->size * access->count);
    else if (access->size == 8)
        visit_items(&walk, 8);
    else if (access->size == WORD_SIZE)
        visit_items(&walk, WORD_SIZE);
    else
        for (uint64_t i = 0; i < access->count; i++)
            visit_bytes(&walk, access->start + i * access->stride, access->size);
    finish_run(&walk);
}

Tag *pp_shadow_split(uintptr_t address, unsigned size)
{
    ShadowChunk *chunk = *shadow_slot(address);
    unsigned block = address % CHUNK_SIZE / BLOCK_SIZE;
    if (!chunk || size == 8 || address % size || tag_shape(&chunk->summaries[block]) == SHAPE_BLOCK)
        return NULL;
    cut(&chunk->words[block * BLOCK_PAIRS], address % BLOCK_SIZE | size);
    return shadow_find(address, size);
}

/* Visits the summary of each block, or else its words. Returns how many tags it looked at. */
INLINE uint64_t for_each_tag(void (*visit_tag)(Tag *, uintptr_t, TimeVisitor *), TimeVisitor *data)
{
    uint64_t count = 0;
    for (ShadowChunk *chunk = all_chunks; chunk; chunk = chunk->next) {
        for (size_t start = 0; start < CHUNK_SIZE; start += BLOCK_SIZE, count++) {
            Tag *summary = &chunk->summaries[start / BLOCK_SIZE];
            if (tag_shape(summary) == SHAPE_BLOCK) {
                visit_tag(summary, chunk->start + start, data);
                continue;
            }
            for (size_t at = start; at < start + BLOCK_SIZE; count++) {
                Tag *word = shadow_word(chunk->words, at);
                assert(tag_shape(word) != SHAPE_BLOCK);
                visit_tag(word, chunk->start + at, data);
                at += tag_shape(word) == SHAPE_WIDE ? PAIR_SIZE : WORD_SIZE;
            }
        }
    }
    return count;
}

static void visit_times(Tag *tag, uintptr_t address, TimeVisitor *visit_time)
{
    (void)address;
    Tag *first = part_count(tag) ? tag->parts : tag;
    for (Tag *each = first; each < first + (part_count(tag) ?: 1); each++) {
        if (each->times) {
            visit_time(&each->written);
            visit_time(&each->read);
        }
    }
}

void pp_shadow_for_each_time(TimeVisitor *visit_time)
{
    for_each_tag(visit_times, visit_time);
}

static void trim(Tag *tag, uintptr_t address, TimeVisitor *unused)
{
    (void)unused;
    if (part_count(tag) && is_quiet(address))
        forget_parts(tag);
}

uint64_t pp_shadow_trim(void)
{
    return for_each_tag(trim, NULL);
}
