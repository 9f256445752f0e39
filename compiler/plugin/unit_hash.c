#include "compiler/plugin/unit_hash.h"

#include <glib.h>

#include "base/text.h"
#include "binary/elf/names.h"

uint32_t unit_hash(const char *unit)
{
    g_autofree char *printable = text_printable(unit);
    return g_str_hash(printable) ?: 1;
}

uint32_t unit_hash_of_source(const char *directory, const char *file)
{
    g_autofree char *path = name_of_file(directory, file);
    return unit_hash(path);
}
