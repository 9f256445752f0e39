/*
 * Running other programs for pathprof's own purposes. Each starts with default signals, has none of
 * our streams, and is killed if we end first. The user's own command or compiler is not started
 * here, because it must inherit everything.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

typedef struct {
    const char *const *words;  /* the first is looked up in PATH */
    const char *folder;        /* NULL for ours */
    char **environment;        /* NULL for ours */
    int input, output, errors; /* descriptors above 0; any other value means /dev/null */
} SpawnCommand;

typedef struct {
    char *output, *messages; /* all of standard output and of standard error */
    int wait_status;
} SpawnResult;

void spawn_result_clear(SpawnResult *result);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SpawnResult, spawn_result_clear)

/* Runs a command to its end, and collects both its outputs. Fails only if it cannot be started. */
bool spawn_run(const SpawnCommand *command, SpawnResult *result, GError **error);

/* A terminal's signals do not reach such a group, so its owner watches for them and ends it. */
typedef struct {
    pid_t pid; /* 0 if none runs */
    int fd;    /* readable once its first process has ended */
} ProcessGroup;

/* Starts a command in a process group of its own. */
bool spawn_start(ProcessGroup *group, const SpawnCommand *command, GError **error);
/* Kills what is left of the group, and returns its first process's wait status. */
int spawn_end(ProcessGroup *group);
