#include "compiler/probes/probe_counts.h"

void probe_counts_free(ProbeCounts *counts)
{
    g_free(counts);
}

void probe_counts_add(ProbeCounts **sum G_GNUC_UNUSED, const ProbeCounts *from G_GNUC_UNUSED,
                      double factor G_GNUC_UNUSED)
{
}
