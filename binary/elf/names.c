#include "binary/elf/names.h"

#include <demangle.h>
#include <glib.h>
#include <string.h>

/* Stands for the unknown base of a relative path while the path is tidied. */
#define PLACEHOLDER "/\001/"

static char *presentable(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, strnlen(text, MAX_NAME_BYTES + 1));
    if (strlen(valid) <= MAX_NAME_BYTES)
        return g_steal_pointer(&valid);
    *g_utf8_prev_char(valid + MAX_NAME_BYTES - 2) = '\0';
    return g_strconcat(valid, "...", NULL);
}

bool name_is_mangled(const char *symbol)
{
    return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

char *name_of_function(const char *symbol)
{
    g_autofree char *plain = g_strndup(symbol, strcspn(symbol, "@"));
    g_autofree char *demangled = name_is_mangled(plain) ? cplus_demangle(plain, DMGL_AUTO) : NULL;
    return presentable(demangled ?: plain);
}

char *name_of_file(const char *directory, const char *file)
{
    /* libdw has joined the files of the directory itself, which shows only if it is relative. */
    bool joined = !directory || g_path_is_absolute(file) ||
                  (g_str_has_prefix(file, directory) && file[strlen(directory)] == '/');
    g_autofree char *path = joined ? g_strdup(file) : g_build_filename(directory, file, NULL);
    g_autofree char *tidy = g_canonicalize_filename(path, PLACEHOLDER);
    if (g_path_is_absolute(path))
        return presentable(tidy);
    return presentable(g_str_has_prefix(tidy, PLACEHOLDER) ? tidy + strlen(PLACEHOLDER) : path);
}

/* Other suffixes, such as Clang's .__uniq, are part of the name that the compiler looks up. */
char *name_of_original(const char *symbol)
{
    static const char *const suffixes[] = {
        ".cold",  ".part.",        ".isra.",      ".constprop.", ".lto_priv.",
        ".llvm.", ".specialized.", ".localalias", ".__part.",    "@",
    };
    size_t length = strnlen(symbol, MAX_LINKAGE_NAME_BYTES);
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        const char *suffix = g_strstr_len(symbol, (gssize)length, suffixes[i]);
        length = suffix ? (size_t)(suffix - symbol) : length;
    }
    return g_strndup(symbol, length);
}

Variant variant_of_name(const char *symbol)
{
    enum gnu_v3_ctor_kinds constructor = is_gnu_v3_mangled_ctor(symbol);
    enum gnu_v3_dtor_kinds destructor = is_gnu_v3_mangled_dtor(symbol);
    if (constructor == gnu_v3_complete_object_ctor || destructor == gnu_v3_complete_object_dtor)
        return VARIANT_COMPLETE;
    if (constructor == gnu_v3_base_object_ctor || destructor == gnu_v3_base_object_dtor)
        return VARIANT_BASE;
    return constructor == gnu_v3_unified_ctor || destructor == gnu_v3_unified_dtor ? VARIANT_UNIFIED
                                                                                   : VARIANT_NONE;
}

/* Identifiers may hold the same characters, so the demangler tells which digit it is. */
char *name_of_variant(const char *symbol, Variant variant)
{
    Variant own = variant_of_name(symbol);
    if (own == VARIANT_NONE)
        return NULL;
    g_autofree char *name = g_strdup(symbol);
    for (char *digit = name; own != variant && (digit = strchr(digit + 1, own));) {
        *digit = (char)variant;
        if (strchr("CDI", digit[-1]) && variant_of_name(name) == variant)
            return g_steal_pointer(&name);
        *digit = (char)own;
    }
    return own == variant ? g_steal_pointer(&name) : NULL;
}

bool name_is_of_part(const char *symbol)
{
    return strstr(symbol, ".part.") || strstr(symbol, ".cold");
}

bool name_is_of_coroutine_piece(const char *symbol)
{
    static const char *const suffixes[] = {".cleanup", ".destroy", ".resume", NULL};
    return name_is_mangled(symbol) && g_strv_contains(suffixes, strrchr(symbol, '.') ?: "");
}
