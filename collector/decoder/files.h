/*
 * The decoder's files, and the way from a PackedStack to the PathBuilder.
 *
 * A branch between two files whose code we have goes to the builder, which checks it and adds the
 * branches that were not taken. A branch with an end in a missing file, or from a filtered stack,
 * gives no path. It is only counted here, and joins the batch at the end, as do all mispredicts.
 */
#pragma once

#include "binary/code/path_builder.h"

typedef struct {
    uint64_t key;
    Image *image;    /* the builder's; NULL if the file is missing */
    uint32_t module; /* its index among the images, or among the missing files */
} DecoderFile;

typedef struct DecoderFiles DecoderFiles;

/* It counts what it drops in `counters`, which has one for each Counter. */
DecoderFiles *decoder_files_new(PathBuilder *builder, uint64_t *counters);

/* Each takes over its last argument. */
void decoder_files_add(DecoderFiles *files, uint64_t key, Image *image);
void decoder_files_add_missing(DecoderFiles *files, uint64_t key, Module *module);
const DecoderFile *decoder_files_find(const DecoderFiles *files, uint64_t key);

/* Gives PackedStacks to the builder, and keeps what it has no place for. */
void decoder_files_add_stacks(DecoderFiles *files, const void *stacks, size_t size);

/* Adds that to the builder's batch, and returns the key of each of the batch's modules. */
GArray *decoder_files_complete(DecoderFiles *files, Batch *batch);
