/*
 * No one way serves all compilers. The plugin writes a section of its own. Clang takes any text for
 * the command line that it records. GCC alone has no such option, so its assembler defines a local
 * symbol, or under link-time optimization, where none runs yet, the source includes a header.
 */
#include "compiler/cc/receipt.h"

#include <inttypes.h>
#include <string.h>

#include "base/syntax.h"
#include "compiler/cc/plugin.h"
#include "compiler/check/receipts.h"
#include "compiler/formats/profile_files.h"
#include "compiler/plugin/unit_hash.h"

enum {
    /* The kernel takes no argument of over 128 KiB. */
    MAX_LIST_BYTES = 48 << 10,
};

static GBytes *write_files(void *context, GError **error)
{
    const GArray *files = context;
    g_autoptr(GString) list = g_string_new(NULL);
    uint64_t sum = 0, digest = 0;
    for (guint i = 0; i < files->len; i++) {
        if (!profile_file_digest(g_array_index(files, ProfileFile, i).path, &digest, error))
            return NULL;
        sum += digest;
        g_string_append_printf(list, ".%" PRIx64, digest);
    }
    char *text = g_strdup_printf(RECEIPT_PREFIX ".%" PRIx64 ".%x%s", sum, RECEIPT_OF_FILES,
                                 list->len < MAX_LIST_BYTES ? list->str : "");
    return g_bytes_new_take(text, strlen(text));
}

/* The receipt of the profile's files. */
static GString *read_files(CachedProfile *profile, GError **error)
{
    g_autofree char *path = cached_profile_derive(profile, "receipt", write_files, error);
    g_autofree char *text = NULL;
    return path && g_file_get_contents(path, &text, NULL, error) ? g_string_new(text) : NULL;
}

static void append_receipt(GString *text, ReceiptKind kind)
{
    uint64_t digest = g_ascii_strtoull(text->str + MIN(text->len, sizeof RECEIPT_PREFIX), NULL, 16);
    g_string_append_printf(text, RECEIPT_PREFIX ".%" PRIx64 ".%x", digest, kind);
}

static void append_absent(GString *text, const ProfileIndex *index, const SourceMatch *source)
{
    const GPtrArray *entries = profile_index_of_source(index, source->unit);
    for (guint i = 0; source->definitions && i < entries->len; i++) {
        const IndexEntry *entry = entries->pdata[i];
        if (strcmp(entry->file, source->unit) == 0 && *entry->identifier &&
            !definitions_have(source->definitions, entry->identifier) && text->len < MAX_LIST_BYTES)
            g_string_append_printf(text, ".%x", g_str_hash(entry->name));
    }
}

/* It would stand ahead of a precompiled header or a module's declaration, which must come first. */
static bool can_include(const CompilerCall *call)
{
    for (guint i = 0; i < call->sources->len; i++)
        if (source_syntax(call->sources->pdata[i]) != SYNTAX_C)
            return false;
    for (guint i = 0; i < call->arguments->len; i++) {
        const Argument *argument = &g_array_index(call->arguments, Argument, i);
        if (argument->kind == ARGUMENT_OPTION &&
            g_regex_match_simple("^-(-?include|Winvalid-pch|fmodules)", argument->word, 0, 0))
            return false;
    }
    return !call->precompiles_header;
}

static bool add_header(GStrvBuilder *flags, const char *receipts, GError **error)
{
    g_autofree char *header = support_file_path("receipt.h", error);
    if (!header)
        return false;
    g_autofree char *assembly = g_strconcat(RECEIPT_OPEN, receipts, RECEIPT_CLOSE, NULL);
    g_autofree char *literal = g_strescape(assembly, NULL);
    words_add(flags, "-DPATHPROF_RECEIPT=\"%s\"", literal);
    g_strv_builder_add_many(flags, "-include", header, NULL);
    return true;
}

bool receipt_add_flags(GStrvBuilder *flags, const CompilerCall *call, Compiler compiler,
                       CachedProfile *profile, const GArray *sources, bool by_blocks,
                       GError **error)
{
    if (call->sources->len == 0)
        return true;
    const ProfileIndex *index = cached_profile_index(profile, error);
    g_autoptr(GString) text = index ? read_files(profile, error) : NULL;
    if (!text)
        return false;
    ReceiptKind kind = by_blocks                           ? RECEIPT_BY_BLOCKS
                       : compiler.family == COMPILER_CLANG ? RECEIPT_BY_LINE_FOR_CLANG
                                                           : RECEIPT_BY_LINE_FOR_GCC;
    for (guint i = 0; i < sources->len; i++) {
        const SourceMatch *source = &g_array_index(sources, SourceMatch, i);
        if (!source->unit)
            continue;
        append_receipt(text, kind);
        g_string_append_printf(text, ".%x", unit_hash(source->unit));
        if (!by_blocks)
            append_absent(text, index, source);
    }

    if (by_blocks)
        words_add(flags, "-fplugin-arg-pathprof-receipt=%s", text->str);
    else if (compiler.family == COMPILER_CLANG)
        g_strv_builder_add_many(flags, "-Xclang", "-record-command-line", "-Xclang", text->str,
                                NULL);
    else if (!call->uses_lto)
        words_add(flags, "-Wa,--defsym,%s=0", text->str);
    else if (can_include(call))
        return add_header(flags, text->str, error);
    return true;
}

bool receipt_add_rustc_flags(GStrvBuilder *flags, CachedProfile *profile, GError **error)
{
    g_autoptr(GString) text = read_files(profile, error);
    if (!text)
        return false;
    append_receipt(text, RECEIPT_OF_CRATES);
    words_add(flags, "-Clink-arg=-Wl,--defsym,%s=0", text->str);
    return true;
}
