/* A process and its descendants, with those that were seen and have since lost their parents. */
#pragma once

#include <glib.h>
#include <sys/types.h>

typedef struct Descendants Descendants;

Descendants *descendants_new(pid_t root);
void descendants_free(Descendants *tree);

void descendants_add(Descendants *tree, pid_t pid);
void descendants_remove(Descendants *tree, pid_t pid);

/* The ids of all their threads now. */
GArray *descendants_threads(Descendants *tree);
