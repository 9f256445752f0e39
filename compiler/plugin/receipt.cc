#include "compiler/plugin/receipt.h"

#include "compiler/profile/receipt_format.h"

enum {
    MAX_RECEIPT_NAME_BYTES = 1024,
};

/* Assembly at the top level, unlike a direct write, also passes through link-time optimization. */
static void emit_receipt(const std::string &receipt)
{
    std::string text = RECEIPT_OPEN + receipt + RECEIPT_CLOSE;
    symtab->finalize_toplevel_asm(build_string(text.size() + 1, text.c_str()));
}

static void append_field(std::string *receipt, uint64_t number)
{
    char field[sizeof ".0123456789abcdef"];
    snprintf(field, sizeof field, ".%" PRIx64, number);
    *receipt += field;
}

/* Empty unless `pathprof cc` asked for receipts. What it gives begins with the digest. */
static std::string begin_receipt(ReceiptKind kind)
{
    const char *given = plugin_option("receipt");
    if (!given || !startswith(given, RECEIPT_PREFIX "."))
        return "";
    std::string receipt = RECEIPT_PREFIX;
    append_field(&receipt, strtoull(given + sizeof RECEIPT_PREFIX, nullptr, 16));
    append_field(&receipt, kind);
    return receipt;
}

void receipt_note(FunctionKey profiled, Match match, double share)
{
    std::string receipt = begin_receipt(RECEIPT_OF_FUNCTION);
    if (receipt.empty())
        return;
    append_field(&receipt, profiled);
    append_field(&receipt, __builtin_lround(share * RECEIPT_WHOLE_SHARE) |
                               (match == MATCH_LINES ? RECEIPT_BY_LINES : 0) |
                               (is_in_many_files(current_function_decl) ? RECEIPT_OF_COPY : 0));
    /* DWARF has no linkage name for an inlined static function of C++, so the profile lacks it. */
    if (match != MATCH_SAME) {
        const char *name = IDENTIFIER_POINTER(DECL_ASSEMBLER_NAME(current_function_decl));
        for (unsigned i = 0; name[i] && i < MAX_RECEIPT_NAME_BYTES; i++)
            append_field(&receipt, (unsigned char)name[i]);
    }
    emit_receipt(receipt);
}

void receipt_finish()
{
    std::string receipt = begin_receipt(RECEIPT_OF_PLUGIN);
    if (!receipt.empty())
        emit_receipt(receipt + plugin_option("receipt"));
}
