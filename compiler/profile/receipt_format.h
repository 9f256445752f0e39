/*
 * A receipt says what one compilation got of a profile. It is the prefix, and then numbers in
 * hexadecimal, each after a dot: the profile's digest, a ReceiptKind, and those of that kind. So it
 * can be a string or a symbol, and a linker may reorder and merge receipts. See docs/check.md.
 */
#pragma once

#define RECEIPT_PREFIX "_pathprof_receipt1"
#define RECEIPT_SECTION ".pathprof.receipts"
/* The assembly around a receipt. The section is not loaded, and `strip` keeps it. */
#define RECEIPT_OPEN ".pushsection " RECEIPT_SECTION ",\"MS\",@progbits,1\n\t.string \""
#define RECEIPT_CLOSE "\"\n\t.popsection\n"

typedef enum {
    /*
     * Of a source file that the profile has: the hash of its path there. By line, the hashes of the
     * profiled functions that its text no longer defines follow.
     */
    RECEIPT_BY_BLOCKS,
    RECEIPT_BY_LINE_FOR_GCC,
    RECEIPT_BY_LINE_FOR_CLANG,
    /*
     * Of a function that the plugin found in the profile: the FunctionKey there, and the share of
     * its counts that it got, with the flags below. If it has changed, the bytes of its name
     * follow.
     */
    RECEIPT_OF_FUNCTION,
    /* Of every compilation: the digest of each file of the profile, whose own is their sum. */
    RECEIPT_OF_FILES,
    /* Of a compilation by the plugin, whether or not the profile has its source file. */
    RECEIPT_OF_PLUGIN,
    /* Of a link by rustc, whose compilations can leave none. It stands for all crates. */
    RECEIPT_OF_CRATES,
} ReceiptKind;

enum {
    RECEIPT_WHOLE_SHARE = 0x1000,
    RECEIPT_SHARE_BITS = 0xffff,
    RECEIPT_BY_LINES = 0x10000, /* which fit, but prove little */
    RECEIPT_OF_COPY = 0x20000, /* an inline function, of which the linker may keep another file's */
};
