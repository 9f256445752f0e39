#include "compiler/cc/receipt.h"

bool receipt_add_flags(GStrvBuilder *flags G_GNUC_UNUSED, const CompilerCall *call G_GNUC_UNUSED,
                       Compiler compiler G_GNUC_UNUSED, CachedProfile *profile G_GNUC_UNUSED,
                       bool by_blocks G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
    return true;
}
