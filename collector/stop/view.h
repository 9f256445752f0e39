/* A stopped thread's address space, as the interpreter sees it during one sample. */
#pragma once

#include "collector/interpreter/emulator.h"
#include "collector/stop/files.h"

/* Bound to the program that the thread ran when they were opened. */
typedef struct {
    TaskId task;
    Maps maps;
    int pagemap;
} SpaceHandles;

#define SPACE_HANDLES_INIT ((SpaceHandles){.maps = {.fd = -1}, .pagemap = -1})

bool space_handles_open(SpaceHandles *handles, TaskId task);
void space_handles_close(SpaceHandles *handles);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SpaceHandles, space_handles_close)

typedef struct View View;

View *view_new(Files *files);
void view_free(View *view);

/* Forgets the last sample's memory. The result is valid while `handles` is open. */
TargetAccess view_begin(View *view, SpaceHandles *handles);
