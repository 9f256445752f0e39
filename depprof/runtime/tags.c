/* SPDX-License-Identifier: MIT */
/* The tag tracker's general case: any range of bytes, over cells of any shape. */
#include <errno.h>
#include <linux/mman.h>
#include <sys/mman.h>

#include "depprof/runtime/attention.h"
#include "depprof/runtime/shadow.h"

enum {
    BLOCK_PAIRS = BLOCK_SIZE / PAIR_SIZE
};

/* Neighbours mostly share their past. One of them is worked out, and the others are counted. */
typedef struct {
    const Touch *touch;
    Cell before, after; /* without shapes */
    uint64_t bytes;     /* that were like `before` */
} Walk;

Chunk **pp_chunks;
uint64_t pp_part_count;
static Chunk *all_chunks;
static Cell *free_parts[2];

void pp_tags_start(void)
{
    pp_chunks = pp_reserve_aligned(sizeof(Chunk *) << (ADDRESS_BITS - CHUNK_BITS));
}

void pp_report_forgotten(uint32_t bits, uint32_t source, uint32_t sink, uint32_t deepest,
                         uint64_t count)
{
    if (bits & DEEP_BIT)
        pp_clock.levels[deepest].too_deep = true;
    for (bits &= ~DEEP_BIT; bits; bits &= bits - 1) {
        uint32_t level = __builtin_ctz(bits) + 1;
        if (!pp_clock.levels[level].muted)
            add_edge(EDGE_EXPOSED, source, sink, 2 * level - 1, 0, count);
    }
}

INLINE Cell shaped(Cell cell, Shape shape)
{
    cell.tags = (cell.tags & ~(uint64_t)SHAPE_MASK) | shape;
    return cell;
}

INLINE bool same_past(Cell left, Cell right)
{
    return !((left.times ^ right.times) | (left.tags ^ right.tags) / (SHAPE_MASK + 1));
}

INLINE unsigned part_count(const Cell *word)
{
    return shape_of(word) == SHAPE_BYTES ? 4 : shape_of(word) == SHAPE_HALVES ? 2 : 0;
}

static void release_parts(Cell *word)
{
    if (part_count(word)) {
        Cell **list = &free_parts[shape_of(word) == SHAPE_BYTES];
        pp_part_count -= part_count(word);
        word->parts->parts = *list;
        *list = word->parts;
    }
}

static void forget_parts(Cell *word)
{
    release_parts(word);
    *word = (Cell){.tags = SHAPE_WORD};
}

static Cell *new_parts(unsigned count)
{
    Cell **list = &free_parts[count == 4], *parts = *list;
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

static void split(Cell *word, Shape shape)
{
    unsigned count = shape == SHAPE_BYTES ? 4 : 2;
    Cell *parts = new_parts(count);
    for (unsigned i = 0; i < count; i++)
        parts[i] = part_count(word) ? word->parts[i / 2] : *word;
    pp_part_count += count;
    release_parts(word);
    *word = (Cell){.parts = parts, .tags = shape};
}

/* Makes a cell begin at this offset of a block. */
static void cut(Cell *words, unsigned offset)
{
    if (offset % PAIR_SIZE == 0)
        return;
    Cell *pair = &words[offset / PAIR_SIZE], *word = word_at(words, offset);
    if (shape_of(pair) == SHAPE_WIDE)
        pair[0] = pair[PLANE_CELLS] = shaped(*pair, SHAPE_WORD);
    if (offset % 2 && shape_of(word) != SHAPE_BYTES)
        split(word, SHAPE_BYTES);
    else if (offset % WORD_SIZE && shape_of(word) == SHAPE_WORD)
        split(word, SHAPE_HALVES);
}

static void expand(Cell *summary, Cell *words, bool wide)
{
    Cell each = shaped(*summary, wide ? SHAPE_WIDE : SHAPE_WORD);
    for (unsigned i = 0; i < BLOCK_PAIRS; i++)
        words[i] = each;
    for (unsigned i = 0; !wide && i < BLOCK_PAIRS; i++)
        words[PLANE_CELLS + i] = each;
    *summary = (Cell){.tags = SHAPE_WORD};
}

static void clear_pair(Cell *pair)
{
    if (shape_of(pair) != SHAPE_WIDE) {
        release_parts(pair);
        release_parts(pair + PLANE_CELLS);
        pair[PLANE_CELLS].tags = SHAPE_BLOCK;
    }
    pair->tags = SHAPE_BLOCK;
}

static void collapse(Cell *summary, Cell *words, Cell past)
{
    for (unsigned i = 0; i < BLOCK_PAIRS; i++)
        clear_pair(&words[i]);
    *summary = past;
}

static void finish_run(Walk *walk)
{
    const Touch *touch = walk->touch;
    if (walk->bytes > touch->size && touch->access)
        after_access(walk->before, touch->access, touch->site,
                     (walk->bytes - 1) / touch->size * touch->repeats, true);
}

static void start_run(Walk *walk, Cell cell)
{
    const Touch *touch = walk->touch;
    finish_run(walk);
    walk->before = shaped(cell, SHAPE_BLOCK);
    walk->after = touch->access
                      ? after_access(walk->before, touch->access, touch->site, touch->repeats, true)
                      : (Cell){0};
    walk->bytes = 0;
}

/* True if it leaves the cell as it left the one before. */
INLINE bool visit(Walk *walk, Cell *cell, unsigned bytes)
{
    bool alike = true;
    if (UNLIKELY(!same_past(*cell, walk->before) || !walk->bytes)) {
        Cell previous = walk->after;
        start_run(walk, *cell);
        alike = same_past(previous, walk->after);
    }
    walk->bytes += bytes;
    *cell = (Cell){.times = walk->after.times, .tags = walk->after.tags | shape_of(cell)};
    return alike;
}

/* Visits up to `most` items after that at `offset`, while they continue its run. Says how many. */
INLINE unsigned visit_run(Walk *walk, Cell *words, size_t offset, unsigned size, size_t stride,
                          unsigned most)
{
    Shape shape = size == 8 ? SHAPE_WIDE : SHAPE_WORD;
    Cell before = shaped(walk->before, shape), after = shaped(walk->after, shape);
    unsigned count = 0;
    for (; count < most; count++) {
        offset += stride;
        Cell *cell = word_at(words, offset / size * size);
        if ((cell->times ^ before.times) | (cell->tags ^ before.tags))
            break;
        *cell = after;
    }
    walk->bytes += (uint64_t)count * size;
    return count;
}

/* Both ends begin a cell. True if all the cells are alike afterwards. */
static bool visit_words(Walk *walk, Cell *words, unsigned from, unsigned to)
{
    bool alike = true;
    for (unsigned at = from; at < to;) {
        Cell *word = word_at(words, at);
        bool is_first = at == from;
        if (shape_of(word) == SHAPE_WIDE) {
            alike &= visit(walk, word, 8) | is_first;
            at += 8 + 8 * visit_run(walk, words, at, 8, 8, (to - at) / 8 - 1);
        } else if (shape_of(word) == SHAPE_WORD) {
            alike &= visit(walk, word, WORD_SIZE) | is_first;
            at += WORD_SIZE + WORD_SIZE * visit_run(walk, words, at, WORD_SIZE, WORD_SIZE,
                                                    (to - at) / WORD_SIZE - 1);
        } else if (!walk->touch->access && at % WORD_SIZE == 0 && to - at >= WORD_SIZE) {
            forget_parts(word);
        } else {
            unsigned shift = shape_of(word) == SHAPE_HALVES;
            alike &= visit(walk, &word->parts[at % WORD_SIZE >> shift], 1 << shift) | is_first;
            at += 1 << shift;
        }
    }
    return alike;
}

/* Gives an item whose bytes are alike one cell again, so that its next access is quick. */
static void join(Cell *word, unsigned size, Cell past)
{
    if (size == PAIR_SIZE)
        clear_pair(word);
    else
        release_parts(word);
    *word = shaped(past, size == PAIR_SIZE ? SHAPE_WIDE : SHAPE_WORD);
}

/* Scattered accesses to dense tags spend most of their time on the page tables. */
static void note_expansion(Chunk *chunk, size_t first_cell)
{
    const size_t page_cells = HUGE_PAGE_SIZE / sizeof(Cell), page = first_cell / page_cells;
    uint16_t *count = &chunk->expanded[page];
    if (*count < UINT16_MAX && ++*count == page_cells / BLOCK_PAIRS / 4 * 3) {
        int saved_errno = errno;
        madvise(&chunk->words[page * page_cells], HUGE_PAGE_SIZE, MADV_COLLAPSE);
        errno = saved_errno;
    }
}

static void visit_block(Walk *walk, Chunk *chunk, unsigned block, unsigned from, unsigned to)
{
    Cell *summary = &chunk->summaries[block], *words = &chunk->words[block * BLOCK_PAIRS];
    unsigned size = to - from;
    if (shape_of(summary) == SHAPE_BLOCK) {
        if (!walk->touch->access && !summary->times)
            return;
        bool wide = walk->touch->size % PAIR_SIZE == 0;
        note_expansion(chunk, block * BLOCK_PAIRS);
        if (!wide)
            note_expansion(chunk, PLANE_CELLS + block * BLOCK_PAIRS);
        expand(summary, words, wide);
    }
    cut(words, from);
    cut(words, to);
    if (!visit_words(walk, words, from, to))
        return;
    if (size == BLOCK_SIZE)
        collapse(summary, words, walk->after);
    else if ((size == 8 || size == WORD_SIZE) && size == walk->touch->size && from % size == 0)
        join(word_at(words, from), size, walk->after);
}

static void visit_chunk(Walk *walk, Chunk *chunk, uint32_t at, uint32_t end)
{
    while (at < end) {
        Cell *summary = &chunk->summaries[at / BLOCK_SIZE];
        uint32_t base = at - at % BLOCK_SIZE;
        uint32_t to = end - base < BLOCK_SIZE ? end - base : BLOCK_SIZE;
        if (to - (at - base) < BLOCK_SIZE || shape_of(summary) != SHAPE_BLOCK)
            visit_block(walk, chunk, base / BLOCK_SIZE, at - base, to);
        else if (walk->touch->access || summary->times)
            visit(walk, summary, BLOCK_SIZE);
        at = base + to;
    }
}

static void visit_bytes(Walk *walk, uintptr_t start, uint64_t size)
{
    while (size) {
        uint32_t at = start % CHUNK_SIZE, length = size < CHUNK_SIZE - at ? size : CHUNK_SIZE - at;
        Chunk **slot = chunk_slot(start);
        if (!*slot && walk->touch->access) {
            *slot = pp_reserve_aligned(sizeof(Chunk));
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

INLINE void visit_items(Walk *walk, unsigned size)
{
    const Touch *touch = walk->touch;
    uintptr_t address = touch->start, stride = touch->stride;
    for (uint64_t left = touch->count; left; left--, address += stride) {
        Cell *cell = exact_cell(address, size);
        if (!cell) {
            visit_bytes(walk, address, size);
            continue;
        }
        visit(walk, cell, size);
        if (left > 1 && stride % size == 0 && walk->bytes > size) {
            uint64_t in_chunk = (CHUNK_SIZE - 1 - address % CHUNK_SIZE) / stride;
            unsigned count = visit_run(walk, (*chunk_slot(address))->words, address % CHUNK_SIZE,
                                       size, stride, left - 1 < in_chunk ? left - 1 : in_chunk);
            left -= count;
            address += count * stride;
        }
    }
}

void pp_tags_touch(const Touch *touch)
{
    Walk walk = {.touch = touch};
    if (touch->count == 1 || touch->stride == touch->size)
        visit_bytes(&walk, touch->start, touch->size * touch->count);
    else if (touch->size == 8)
        visit_items(&walk, 8);
    else if (touch->size == WORD_SIZE)
        visit_items(&walk, WORD_SIZE);
    else
        for (uint64_t i = 0; i < touch->count; i++)
            visit_bytes(&walk, touch->start + i * touch->stride, touch->size);
    finish_run(&walk);
}

Cell *pp_tags_carve(uintptr_t address, unsigned size)
{
    Chunk *chunk = *chunk_slot(address);
    unsigned block = address % CHUNK_SIZE / BLOCK_SIZE;
    if (!chunk || size == 8 || address % size || shape_of(&chunk->summaries[block]) == SHAPE_BLOCK)
        return NULL;
    cut(&chunk->words[block * BLOCK_PAIRS], address % BLOCK_SIZE | size);
    return exact_cell(address, size);
}

/* Visits the summaries, and the words of the blocks that have any. Returns how many there were. */
INLINE uint64_t for_each_cell(void (*visit_cell)(Cell *, uintptr_t, void *), void *data)
{
    uint64_t count = 0;
    for (Chunk *chunk = all_chunks; chunk; chunk = chunk->next) {
        for (size_t start = 0; start < CHUNK_SIZE; start += BLOCK_SIZE, count++) {
            Cell *summary = &chunk->summaries[start / BLOCK_SIZE];
            if (shape_of(summary) == SHAPE_BLOCK) {
                visit_cell(summary, chunk->start + start, data);
                continue;
            }
            for (size_t at = start; at < start + BLOCK_SIZE; count++) {
                Cell *word = word_at(chunk->words, at);
                visit_cell(word, chunk->start + at, data);
                at += shape_of(word) == SHAPE_WIDE ? PAIR_SIZE : WORD_SIZE;
            }
        }
    }
    return count;
}

static void renumber_cell(Cell *cell, uintptr_t address, void *data)
{
    (void)address;
    void (**renumber)(Time *) = data;
    Cell *first = part_count(cell) ? cell->parts : cell;
    for (Cell *each = first; each < first + (part_count(cell) ?: 1); each++) {
        if (each->times) {
            (*renumber)(&each->written);
            (*renumber)(&each->read);
        }
    }
}

void pp_tags_renumber(void (*renumber)(Time *))
{
    for_each_cell(renumber_cell, &renumber);
}

static void shed_cell(Cell *cell, uintptr_t address, void *data)
{
    (void)data;
    if (part_count(cell) && is_quiet(address))
        forget_parts(cell);
}

uint64_t pp_tags_shed(void)
{
    return for_each_cell(shed_cell, NULL);
}
