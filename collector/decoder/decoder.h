/*
 * The decoder: the sandboxed worker that parses modules and turns samples into partial paths. It
 * handles a pipeline's requests in order, and gathers what they show until a batch is taken. For
 * look-ahead it also translates the forms of instructions that the interpreter has asked for.
 *
 * A damaged file may crash it or hang it. So it keeps the key of the file that it is reading in
 * shared memory, where the daemon can find out which file to keep from the next decoder.
 */
#pragma once

#include "base/worker/worker.h"

#define DECODER_ROLE "decoder"

typedef enum {
    DECODER_CODE_TABLES,  /* a descriptor */
    DECODER_COPY,         /* a CopiedText */
    DECODER_CURRENT_FILE, /* a descriptor of a uint64_t, for the key of the file being read */
    DECODER_PATH_LIMIT,   /* a uint32_t, as path_builder_limit_paths() takes it */
    DECODER_FILE,         /* DECODER_FILE_TYPE and a descriptor */
    DECODER_SPOOL,        /* a descriptor of a SpoolMemory */
    DECODER_TRACES,       /* a SpoolSpan */
    DECODER_MISSING_FILE, /* DECODER_FILE_TYPE */
    DECODER_STACKS,       /* the bytes of PackedStacks */
    /* Only these are answered. */
    DECODER_TAKE,    /* with DECODER_BATCH_TYPE */
    DECODER_EXAMINE, /* DECODER_QUESTION_TYPE and a descriptor; with DECODER_FACTS_TYPE */
} DecoderMessage;

#define DECODER_FILE_TYPE "(t^ays)" /* key, path, build id if it is missing */
/* The file key of each module, what is wrong with the files that gave none, and the batch. */
#define DECODER_BATCH_TYPE "(@at@aayv)"
#define DECODER_QUESTION_TYPE "(^ayu@ay)" /* path, FitMode, Branches */
/* What is wrong with the file, or else its build id, its CodeSegments and a BranchFit. */
#define DECODER_FACTS_TYPE "(^ays@ay(tuu))"

void decoder_serve(Channel *channel);
