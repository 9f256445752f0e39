/* Tells the BPF program's filter (filter.bpf.h) which tasks are targets. */
#pragma once

#include "collector/lookahead/sampler.h"
#include "collector/source.h"

/* The process, its descendants, and all that they start. They have the first account. */
bool filter_add_tree(Sampler *sampler, const Target *target, GError **error);

/*
 * These are MemberVisitors, of a Sampler. The program of a member stays a target when the member
 * has gone, so that each later process of it is sampled from its start.
 */
void filter_add_member(void *sampler, TargetMember *member);
void filter_remove_member(void *sampler, TargetMember *member);
