/*
 * The cgroups and processes that the daemon samples. One thread replaces the set whenever they
 * change, and the source's thread follows.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    MAX_ACCOUNTS = 256,
};

/* A cgroup with those below it, or else one process with its threads and without its children. */
typedef struct {
    int cgroup_fd; /* or -1 */
    pid_t pid;
    int program_fd;   /* or -1; any process that runs this file is a target too */
    uint32_t account; /* members with one account share one budget */
    char *refusal;    /* private */
} TargetMember;

/* Takes over the descriptors. */
TargetMember *target_member_new(int cgroup_fd, pid_t pid, int program_fd, uint32_t account);
TargetMember *target_member_ref(TargetMember *member);
void target_member_unref(TargetMember *member);

/* Says why the source cannot sample it. The first reason stays. */
void target_member_refuse(TargetMember *member, const GError *error);
/* NULL if there is none. It lasts as long as the member. */
const char *target_member_refusal(const TargetMember *member);

typedef struct TargetSet TargetSet;

/* It starts empty. */
TargetSet *target_set_new(void);
void target_set_free(TargetSet *set);

/* Takes over an array that holds a reference to each TargetMember, and that never changes again. */
void target_set_replace(TargetSet *set, GPtrArray *members);

typedef void (*MemberVisitor)(void *context, TargetMember *member);

/*
 * Reports the members that were removed since `*seen`, and then those that were added. `*seen` is
 * at first NULL or empty, and becomes a reference to the latest array, which keeps its members
 * alive. Returns whether the set was replaced.
 */
bool target_set_follow(TargetSet *set, GPtrArray **seen, MemberVisitor removed, MemberVisitor added,
                       void *context);
