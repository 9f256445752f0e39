/* An instrumented program can write anywhere in its record. The input is a list of such writes. */
#include <string.h>
#include <sys/mman.h>

#include "depprof/evidence.h"
#include "depprof/verdict.h"

enum {
    ITEMS = 8,
    TEXT_SIZE = 256,
};

static uint32_t add_text(Record *record, const char *text)
{
    uint32_t start = record->text_size;
    record->text_size += g_strlcpy(record->text + start, text, TEXT_SIZE - start) + 1;
    return start;
}

static void fill(Record *record)
{
    record->magic = RECORD_MAGIC;
    record->loop_count = record->site_count = record->edge_slots = ITEMS;
    record->depth = record->text_size = 1;
    uint32_t file = add_text(record, "0123\t/a.c");
    uint32_t loop = add_text(record, "3\t5\tmain\t0\t0\t1\t0\ns\t32\t1\t\t0\t4\t9\t4\t9");
    uint32_t site = add_text(record, "4\t9\t4\t9\ta\t0\t60\t1\ta[i]\ta\ta:1\t7");
    record->sources[1] = add_text(record, "3\t5\tmain\n\n0123\t/a.c");
    for (uint64_t i = 0; i < ITEMS; i++) {
        record->loops[i] = (LoopRecord){
            .file = file, .description = loop, .outer = i / 2, .chosen = true, .entries = 1};
        record->sites[i] = (SiteRecord){.file = file,
                                        .description = site,
                                        .home = i,
                                        .traits = i + SITE_NAMED,
                                        .argument = i / 4};
        record->frames[i] = (LoopFrame){.loop = i, .ticks = 3};
        record->edges[ITEMS + i] =
            (GraphEdge){.key = i | (ITEMS - 1 - i) << KEY_SINK_SHIFT | i / 2 << KEY_LOOP_SHIFT |
                               i << KEY_CARRIED_SHIFT};
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Record *record = mmap(NULL, sizeof *record, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    g_assert(record != MAP_FAILED);
    fill(record);
    void *parts[] = {record->loops,         record->sites, record->frames,
                     record->edges + ITEMS, record->text,  record->sources};
    for (; size >= 3; data += 3, size -= 3)
        ((uint8_t *)parts[data[0] / 4 % G_N_ELEMENTS(parts)])[data[0] % 4 * 256 + data[1]] =
            data[2];

    g_autoptr(ProcessRecord) process = process_record_new(record);
    g_autoptr(GPtrArray) loops = loops_new();
    if (process)
        evidence_extract(process, loops);
    loops_normalize(loops);
    g_autoptr(GArray) sources = g_array_new(false, false, sizeof(SourceVersion));
    for (size_t i = 0; process && i < process->listings->len; i++)
        process_read_listing(process->listings->pdata[i], &(RunEvidence){loops, sources});
    loops_normalize(loops);
    for (size_t i = 0; i < loops->len; i++)
        verdict_free(verdict_new(loops->pdata[i]));
    munmap(record, sizeof *record);
    return 0;
}
