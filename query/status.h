/* Gathers what `pathprof status` shows of a database. */
#pragma once

#include "query/query.h"
#include "report/status/status.h"

/* All but the daemon's health. The query must outlive the result. */
Status *query_status(const Query *query, GError **error);
