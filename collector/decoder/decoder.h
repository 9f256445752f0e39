/* The worker that parses modules and builds partial paths, and the messages that drive it. */
#pragma once

#include "base/worker/worker.h"

#define DECODER_ROLE "decoder"

typedef enum {
    DECODER_CODE_CACHE,   /* a descriptor */
    DECODER_UOP_SOURCES,  /* a descriptor, after that of the cache */
    DECODER_COPY,         /* "(ttt)", a CopiedText */
    DECODER_CURRENT_FILE, /* a descriptor of a uint64_t, for the key of the file being read */
    DECODER_PATH_LIMIT,   /* "u", as path_builder_limit_paths() takes it */
    DECODER_FILE,         /* DECODER_FILE_TYPE and a descriptor */
    DECODER_TRACE,        /* DECODER_TRACE_TYPE */
    DECODER_MISSING_FILE, /* DECODER_MISSING_TYPE */
    DECODER_STACKS,       /* the bytes of PackedStacks */
    /* Only these are answered. */
    DECODER_TAKE,    /* with DECODER_BATCH_TYPE */
    DECODER_EXAMINE, /* DECODER_QUESTION_TYPE and a descriptor; with DECODER_FACTS_TYPE */
} DecoderMessage;

#define DECODER_FILE_TYPE "(t^ay)"   /* key, path */
#define DECODER_TRACE_TYPE "(dd@ay)" /* TraceWorth, Trace */
/* The file key of each module, what is wrong with the files that gave none, and the batch. */
#define DECODER_BATCH_TYPE "(@at@aayv)"
#define DECODER_MISSING_TYPE "(t^ays)"    /* key, path, build id */
#define DECODER_QUESTION_TYPE "(^ayu@ay)" /* path, FitMode, Branches */
/* What is wrong with the file, or else its build id, its CodeSegments and a BranchFit. */
#define DECODER_FACTS_TYPE "(^ays@ay(tuu))"

void decoder_serve(Channel *channel);
