/* Says whether a profile is good enough, for `pathprof check` and the report alike. */
#pragma once

#include "base/json/write.h"
#include "estimator/adequacy.h"

/* In sentences. The caller frees it. */
char *adequacy_describe(Adequacy adequacy);
void adequacy_put_json(json_object *object, Adequacy adequacy);
