#include "collector/decoder/files.h"

#include <string.h>

#include "base/hash.h"
#include "base/heap.h"
#include "binary/code/code_walker.h"
#include "collector/decoder/packed_stack.h"

enum {
    MAX_UNREAD_LOOP_BYTES = 4096,
    BULK_BYTES = 2 << 20, /* only an import sends so many at once */
};

typedef struct {
    Branch branch;
    Tally tally;
    uint64_t mispredicts;
} BranchTally;

struct DecoderFiles {
    PathBuilder *builder;
    GHashTable *by_key;
    const DecoderFile *by_small_key[MAX_MODULES];
    GPtrArray *images, *missing_modules;
    GArray *image_keys, *missing_keys;
    CodeWalker *walker;
    CodeSegment segment; /* the last that was used, with CodeAddresses for its offset and vaddr */

    GHashTable *unread;       /* BranchTally by keys and offsets, where the code is not read */
    GHashTable *mispredicted; /* BranchTally by the builder's addresses */
    GArray *scratch;
    bool is_bulk;
    uint64_t offered; /* branches that the builder could have kept */
    uint64_t *counters;
    Branch branches[MAX_STACK_BRANCHES];
};

static guint branch_hash(const void *data)
{
    const Branch *branch = data;
    return (branch->from * HASH_MULTIPLIER + branch->to * UINT64_C(0xc2b2ae3d27d4eb4f)) >> 32;
}

static gboolean branch_equal(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(Branch)) == 0;
}

DecoderFiles *decoder_files_new(PathBuilder *builder, uint64_t *counters)
{
    DecoderFiles *files = g_new0(DecoderFiles, 1);
    files->builder = builder;
    files->counters = counters;
    files->by_key = g_hash_table_new(g_int64_hash, g_int64_equal);
    files->images = g_ptr_array_new();
    files->missing_modules = g_ptr_array_new();
    files->image_keys = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    files->missing_keys = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    files->walker = code_walker_new(files->images);
    files->unread = g_hash_table_new_full(branch_hash, branch_equal, g_free, NULL);
    files->mispredicted = g_hash_table_new_full(branch_hash, branch_equal, g_free, NULL);
    files->scratch = g_array_new(FALSE, FALSE, sizeof(Transfer));
    return files;
}

static void remember(DecoderFiles *files, DecoderFile model)
{
    DecoderFile *file = g_memdup2(&model, sizeof model);
    g_hash_table_insert(files->by_key, &file->key, file);
    if (file->key < MAX_MODULES)
        files->by_small_key[file->key] = file;
}

void decoder_files_add(DecoderFiles *files, uint64_t key, Image *image)
{
    remember(files, (DecoderFile){key, image, path_builder_add_image(files->builder, image)});
    g_ptr_array_add(files->images, image);
    g_array_append_val(files->image_keys, key);
}

void decoder_files_add_missing(DecoderFiles *files, uint64_t key, Module *module)
{
    remember(files, (DecoderFile){key, NULL, files->missing_modules->len});
    g_ptr_array_add(files->missing_modules, module);
    g_array_append_val(files->missing_keys, key);
}

const DecoderFile *decoder_files_find(const DecoderFiles *files, uint64_t key)
{
    return g_hash_table_lookup(files->by_key, &key);
}

static inline CodeAddress in_image(DecoderFiles *files, CodeAddress place)
{
    if (place - files->segment.offset >= files->segment.size) {
        const DecoderFile *file = files->by_small_key[code_module(place)];
        const CodeSegment *segment =
            file && file->image ? image_segment_at_offset(file->image, code_vaddr(place)) : NULL;
        if (!segment)
            return NO_CODE_ADDRESS;
        files->segment = (CodeSegment){code_address(file->key, segment->offset),
                                       code_address(file->module, segment->vaddr), segment->size};
    }
    return place - files->segment.offset + files->segment.vaddr;
}

/* Missing files follow the images, so the result holds only until the next image is added. */
static CodeAddress in_any_file(DecoderFiles *files, CodeAddress place)
{
    const DecoderFile *file = files->by_small_key[code_module(place)];
    if (file && !file->image)
        return code_address(files->images->len + file->module, code_vaddr(place));
    return in_image(files, place);
}

static BranchTally *tally_of(GHashTable *tallies, Branch branch)
{
    BranchTally *tally = g_hash_table_lookup(tallies, &branch);
    if (!tally) {
        tally = g_memdup2(&(BranchTally){.branch = branch}, sizeof *tally);
        g_hash_table_add(tallies, tally);
    }
    return tally;
}

static void add_unread(DecoderFiles *files, Branch places, bool is_mispredicted, double weight)
{
    if (in_any_file(files, places.from) == NO_CODE_ADDRESS ||
        in_any_file(files, places.to) == NO_CODE_ADDRESS) {
        files->counters[COUNTER_CUT_FOREIGN_BRANCH]++;
        return;
    }
    BranchTally *unread = tally_of(files->unread, places);
    unread->tally.count++;
    unread->tally.weight += weight;
    unread->mispredicts += is_mispredicted;
    files->counters[COUNTER_CUT_UNREAD_BRANCH]++;
}

/* Some Intel processors record the newest branch twice. A true repeat needs a loop in the code. */
static bool ends_in_false_repeat(DecoderFiles *files, const PackedStack *stack)
{
    if (stack->branch_count < 2)
        return false;
    Branch newest = stack->branches[stack->branch_count - 1];
    Branch before = stack->branches[stack->branch_count - 2];
    if (newest.from == NO_CODE_ADDRESS || newest.to == NO_CODE_ADDRESS || newest.to != before.to ||
        (newest.from ^ before.from) & ~STACK_MISPREDICTED)
        return false;
    newest.from &= ~STACK_MISPREDICTED;
    CodeAddress from = in_image(files, newest.from), to = in_image(files, newest.to), last = 0;
    if (from == NO_CODE_ADDRESS || to == NO_CODE_ADDRESS)
        return newest.from - newest.to > MAX_UNREAD_LOOP_BYTES;
    g_array_set_size(files->scratch, 0);
    return !code_walker_run(files->walker, to, from, files->scratch, &last);
}

static void add_stack(DecoderFiles *files, const PackedStack *stack)
{
    bool is_repeated = !stack->has_gaps && ends_in_false_repeat(files, stack);
    files->counters[COUNTER_CUT_REPEATED_BRANCH] += is_repeated;
    size_t count = stack->branch_count - is_repeated;
    for (size_t i = 0; i < count; i++) {
        Branch places = stack->branches[i];
        bool is_mispredicted = places.from != NO_CODE_ADDRESS && places.from & STACK_MISPREDICTED;
        if (is_mispredicted)
            places.from &= ~STACK_MISPREDICTED;
        Branch branch = {in_image(files, places.from), in_image(files, places.to)};
        files->branches[i] = branch;
        if (branch.from != NO_CODE_ADDRESS && branch.to != NO_CODE_ADDRESS && !stack->has_gaps) {
            files->offered++;
            if (is_mispredicted)
                tally_of(files->mispredicted, branch)->mispredicts++;
        } else if (places.from != NO_CODE_ADDRESS && places.to != NO_CODE_ADDRESS) {
            add_unread(files, places, is_mispredicted, stack->weight);
        }
    }
    path_builder_add(files->builder,
                     &(BranchStack){NO_CODE_ADDRESS, NO_CODE_ADDRESS, files->branches,
                                    stack->has_gaps ? 0 : count, stack->weight});
}

void decoder_files_add_stacks(DecoderFiles *files, const void *stacks, size_t size)
{
    if (size >= BULK_BYTES && !files->is_bulk) {
        heap_keep_freed();
        files->is_bulk = true;
    }
    size_t offset = 0;
    for (const PackedStack *stack; (stack = packed_stack_next(stacks, size, &offset));) {
        if (path_builder_is_full(files->builder))
            files->counters[COUNTER_LOST_OVERFLOW]++;
        else
            add_stack(files, stack);
    }
}

static void add_mispredicts(Batch *batch, uint32_t transfer, const BranchTally *tally)
{
    if (tally && tally->mispredicts)
        g_array_append_vals(batch->mispredicts, &(Mispredicts){transfer, tally->mispredicts}, 1);
}

static void complete_read_branches(DecoderFiles *files, Batch *batch)
{
    uint64_t kept = 0;
    for (guint i = 0; files->offered && i < batch->transfers->len; i++) {
        const Transfer *transfer = &g_array_index(batch->transfers, Transfer, i);
        if (transfer->kind == TRANSFER_NOT_TAKEN)
            continue;
        kept += g_array_index(batch->transfer_tallies, Tally, i).count;
        Branch branch = {transfer->from, transfer->to};
        add_mispredicts(batch, i, g_hash_table_lookup(files->mispredicted, &branch));
    }
    files->counters[COUNTER_CUT_MISFIT_BRANCH] += files->offered - MIN(kept, files->offered);
    files->offered = 0;
    g_hash_table_remove_all(files->mispredicted);
}

static void complete_unread_branches(DecoderFiles *files, Batch *batch)
{
    for (guint i = 0; i < files->missing_modules->len; i++) {
        const Module *module = files->missing_modules->pdata[i];
        g_ptr_array_add(batch->modules, module_copy(module));
    }
    GHashTableIter each;
    g_hash_table_iter_init(&each, files->unread);
    for (BranchTally *unread; g_hash_table_iter_next(&each, (void **)&unread, NULL);) {
        Transfer transfer = {in_any_file(files, unread->branch.from),
                             in_any_file(files, unread->branch.to), TRANSFER_JUMP, 0};
        add_mispredicts(batch, batch->transfers->len, unread);
        g_array_append_val(batch->transfers, transfer);
        g_array_append_val(batch->transfer_tallies, unread->tally);
    }
    g_hash_table_remove_all(files->unread);
}

GArray *decoder_files_complete(DecoderFiles *files, Batch *batch)
{
    complete_read_branches(files, batch);
    complete_unread_branches(files, batch);
    return g_array_append_vals(g_array_copy(files->image_keys), files->missing_keys->data,
                               files->missing_keys->len);
}
