#include "compiler/check/enough.h"

bool profile_require_enough(const GPtrArray *modules G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
    return true;
}
