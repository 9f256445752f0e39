/* What the receipts in a build say of one file of a profile. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "binary/marks/block_mark.h"
#include "compiler/profile/receipt_format.h"

/* What stands for the file in a receipt: a hash of its bytes. */
bool profile_file_digest(const char *path, uint64_t *digest, GError **error);

typedef struct Receipts Receipts;

/* `texts` are from anyone's file. Each may hold any number of receipts, among other text. */
Receipts *receipts_new(const char *const *texts, uint64_t file_digest);
void receipts_free(Receipts *receipts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Receipts, receipts_free)

typedef enum {
    GIVEN_NOTHING,
    GIVEN_OTHER_PROFILE,
    GIVEN_BY_LINE,
    GIVEN_BY_BLOCKS,
} Given;

/* The most that any compilation was given. */
Given receipts_given(const Receipts *receipts);

/* Whether the source file, by its path in the profile, was compiled with it; and if so, how. */
bool receipts_of_unit(const Receipts *receipts, const char *unit, ReceiptKind *kind);

/* Whether rustc linked the build with it. */
bool receipts_cover_crates(const Receipts *receipts);

/* Whether the text of that file seemed to lack the function. Only for counts by line. */
bool receipts_lack(const Receipts *receipts, const char *unit, const char *name);

typedef struct {
    double share; /* of its counts, in the compilation that gave it most */
    char *name;   /* its linkage name in the build, if it has changed; else NULL */
    bool is_by_lines, is_of_copy;
} FunctionReceipt;

/* NULL if the plugin met no function that stands for this one. */
const FunctionReceipt *receipts_of_function(const Receipts *receipts, FunctionKey profiled);
