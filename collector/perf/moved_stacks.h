/*
 * Moved text in the branch stacks of live processes. When a branch lies in memory that turns out to
 * be a copy of a file's text, that memory is entered in the address space as a mapping of the file,
 * with `is_copy` set. Each page of such a mapping must then equal the file when a branch is in it.
 */
#pragma once

#include "collector/perf/address_spaces.h"
#include "collector/process/procfs.h"

typedef struct MovedStacks MovedStacks;

/* `spaces` stays the caller's. */
MovedStacks *moved_stacks_new(AddressSpaces *spaces);
void moved_stacks_free(MovedStacks *stacks);

/* Looks for copies wherever the stack's branches lie. Returns whether it changed any mapping. */
bool moved_stacks_find_copies(MovedStacks *stacks, const PerfEvent *event);

/* Whether a page of a mapping that `is_copy` equals the file. */
bool moved_stacks_is_original(MovedStacks *stacks, TaskId task, const FileMapping *mapping,
                              uint64_t page);
/* Drops the answers to that, so that memory is read again. */
void moved_stacks_forget(MovedStacks *stacks);

/* A descriptor of a file that text was moved from, which stays open, or else -1. */
int moved_stacks_original_fd(const MovedStacks *stacks, const MappedFile *file);
