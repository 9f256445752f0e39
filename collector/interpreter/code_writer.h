/*
 * The code cache's only writer, which runs in the decoder. It translates code on demand, and maps
 * micro-ops back to addresses.
 *
 * Each miss costs a sample, so a request translates much of the code around it too: onwards from
 * the miss, and then breadth first along direct branches. A module that keeps missing is swept from
 * end to end in idle moments. When the cache is full it is emptied, and the code that traces have
 * really reached is translated again.
 */
#pragma once

#include "binary/code/image.h"
#include "binary/code/path_builder.h"
#include "collector/interpreter/trace.h"
#include "collector/interpreter/translate.h"

/* Where a micro-op came from. */
typedef struct {
    UopOrigin origin;
    uint32_t segment : SEGMENT_BITS;
    uint32_t next_waiting : UOP_BITS; /* another micro-op with the same undecoded target */
} UopSource;

#define UOP_SOURCES_BYTES (MAX_UOPS * sizeof(UopSource))

typedef struct CodeWriter CodeWriter;

/* The cache is all zeros, and outlives the writer. */
CodeWriter *code_writer_new(CodeCache *cache);
void code_writer_free(CodeWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CodeWriter, code_writer_free)

/* Before anything is decoded: keeps the source of each micro-op where another process can look. */
void code_writer_share_sources(CodeWriter *writer, UopSource *sources);

void code_writer_add_copy(CodeWriter *writer, CopiedText copy);

/* Fails if `offset` is not in the file's code. The image must outlive the writer. */
bool code_writer_decode(CodeWriter *writer, uint64_t file, Image *image, uint32_t module,
                        uint64_t offset);

/* Fails where translate_vdso() does. */
bool code_writer_decode_vdso(CodeWriter *writer, uint64_t offset);

/* Decodes the target of a direct branch. Fails if that lies outside the branch's segment. */
bool code_writer_follow(CodeWriter *writer, uint32_t uop);

/* The key of a module that has had many misses and is not wholly decoded, or 0. */
uint64_t code_writer_file_to_sweep(CodeWriter *writer);

/*
 * For idle moments: decodes a little more of that module. No direct branch leads to the cases of a
 * switch, or to a function that has only pointers to it, so it goes by address.
 */
void code_writer_sweep(CodeWriter *writer);

/* Notes that a current trace has reached its code, which is then kept when the cache fills. */
void code_writer_note_trace(CodeWriter *writer, const Trace *trace);

/* Whether a trace of that generation still means what it did. */
bool code_writer_is_current(const CodeWriter *writer, uint32_t generation);

/* The instruction that the micro-op belongs to, or NO_CODE_ADDRESS if it has no image. */
CodeAddress code_writer_address(const CodeWriter *writer, uint32_t uop);
/* NULL in the vDSO, or if there is no such micro-op. */
Image *code_writer_image(const CodeWriter *writer, uint32_t uop);
