/* What ran below each short chain of direct calls in one module, as far as the samples show it. */
#pragma once

#include "base/profile.h"
#include "compiler/profile/module_profile.h"

enum {
    CONTEXT_DEPTH = 3,
};

/* The addresses of the calls, the innermost first. 0 ends a shorter chain. */
typedef struct {
    uint64_t calls[CONTEXT_DEPTH];
} CallChain;

typedef struct CallContexts CallContexts;

/* `transfers` are those that the samples index. They must last until call_contexts_finish(). */
CallContexts *call_contexts_new(const GArray *transfers, uint32_t module);
void call_contexts_free(CallContexts *contexts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CallContexts, call_contexts_free)

/* A SampleVisitor, whose `data` is the CallContexts. */
void call_contexts_add(const Sample *sample, void *data);
void call_contexts_finish(CallContexts *contexts);

/* The blocks and transfers that ran in the chain's last callee. `*calls` gets how often it began.
 */
ModuleProfile *call_contexts_counts(const CallContexts *contexts, CallChain chain, double *calls);
