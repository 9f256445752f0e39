#include "compiler/check/receipts.h"

#include <string.h>
#include <xxhash.h>

#include "base/fd.h"
#include "base/regular_file.h"
#include "compiler/plugin/unit_hash.h"

enum {
    FIELD_DIGEST,
    FIELD_KIND,
    FIELD_FIRST, /* of those that depend on the kind */
};

struct Receipts {
    uint64_t file_digest;
    Given given;
    bool covers_crates;
    GHashTable *profiles;  /* the digests of those that include the file */
    GHashTable *units;     /* from the hash of each to its ReceiptKind */
    GHashTable *absent;    /* the hash of a unit, and below it that of a name */
    GHashTable *functions; /* from FunctionKey to FunctionReceipt */
};

bool profile_file_digest(const char *path, uint64_t *digest, GError **error)
{
    struct stat status;
    AUTO_FD int fd = regular_file_open(path, &status, error);
    g_autoptr(GMappedFile) file = fd < 0 ? NULL : g_mapped_file_new_from_fd(fd, FALSE, error);
    if (file)
        *digest = XXH3_64bits(g_mapped_file_get_contents(file), g_mapped_file_get_length(file));
    return file;
}

static void *key_of(uint64_t number)
{
    return GSIZE_TO_POINTER(number);
}

static void *absent_key(uint64_t unit, uint64_t name)
{
    return key_of(unit << 32 | (uint32_t)name);
}

typedef void (*ReceiptReader)(Receipts *receipts, const uint64_t *fields, size_t count);

static void for_each_receipt(const char *const *texts, ReceiptReader read, Receipts *receipts)
{
    g_autoptr(GArray) fields = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (; *texts; texts++)
        for (const char *at = *texts; (at = strstr(at, RECEIPT_PREFIX));) {
            at += strlen(RECEIPT_PREFIX);
            g_array_set_size(fields, 0);
            while (*at == '.' && g_ascii_isxdigit(at[1])) {
                uint64_t number = 0;
                for (at++; g_ascii_isxdigit(*at); at++)
                    number = number << 4 | (uint64_t)g_ascii_xdigit_value(*at);
                g_array_append_val(fields, number);
            }
            if (fields->len >= FIELD_FIRST)
                read(receipts, (const uint64_t *)fields->data, fields->len);
        }
}

static void read_files(Receipts *receipts, const uint64_t *fields, size_t count)
{
    receipts->given = GIVEN_OTHER_PROFILE;
    for (size_t i = FIELD_FIRST; fields[FIELD_KIND] == RECEIPT_OF_FILES && i < count; i++)
        if (fields[i] == receipts->file_digest)
            g_hash_table_add(receipts->profiles, key_of(fields[FIELD_DIGEST]));
}

static void read_function(Receipts *receipts, const uint64_t *fields, size_t count)
{
    double share =
        (double)MIN(fields[1] & RECEIPT_SHARE_BITS, RECEIPT_WHOLE_SHARE) / RECEIPT_WHOLE_SHARE;
    const FunctionReceipt *rival = receipts_of_function(receipts, fields[0]);
    if (rival && rival->share >= share)
        return;
    FunctionReceipt *function = g_new(FunctionReceipt, 1);
    *function = (FunctionReceipt){share, count > 2 ? g_malloc0(count) : NULL,
                                  fields[1] & RECEIPT_BY_LINES, fields[1] & RECEIPT_OF_COPY};
    for (size_t i = 2; i < count; i++)
        function->name[i - 2] = (char)fields[i];
    g_hash_table_insert(receipts->functions, key_of(fields[0]), function);
}

static void read_counts(Receipts *receipts, const uint64_t *fields, size_t count)
{
    if (!g_hash_table_contains(receipts->profiles, key_of(fields[FIELD_DIGEST])))
        return;
    uint64_t kind = fields[FIELD_KIND];
    receipts->given =
        MAX(receipts->given, kind == RECEIPT_OF_PLUGIN ? GIVEN_BY_BLOCKS : GIVEN_BY_LINE);
    receipts->covers_crates |= kind == RECEIPT_OF_CRATES;
    fields += FIELD_FIRST;
    count -= FIELD_FIRST;
    if (kind == RECEIPT_OF_FUNCTION && count >= 2) {
        read_function(receipts, fields, count);
    } else if (kind <= RECEIPT_BY_LINE_FOR_CLANG && count >= 1) {
        g_hash_table_insert(receipts->units, key_of(fields[0]), key_of(kind));
        for (size_t i = 1; i < count; i++)
            g_hash_table_add(receipts->absent, absent_key(fields[0], fields[i]));
    }
}

static void function_free(void *function)
{
    g_free(((FunctionReceipt *)function)->name);
    g_free(function);
}

Receipts *receipts_new(const char *const *texts, uint64_t file_digest)
{
    Receipts *receipts = g_new(Receipts, 1);
    *receipts = (Receipts){
        .file_digest = file_digest,
        .profiles = g_hash_table_new(NULL, NULL),
        .units = g_hash_table_new(NULL, NULL),
        .absent = g_hash_table_new(NULL, NULL),
        .functions = g_hash_table_new_full(NULL, NULL, NULL, function_free),
    };
    for_each_receipt(texts, read_files, receipts);
    if (g_hash_table_size(receipts->profiles) > 0)
        for_each_receipt(texts, read_counts, receipts);
    return receipts;
}

void receipts_free(Receipts *receipts)
{
    if (!receipts)
        return;
    g_hash_table_unref(receipts->profiles);
    g_hash_table_unref(receipts->units);
    g_hash_table_unref(receipts->absent);
    g_hash_table_unref(receipts->functions);
    g_free(receipts);
}

Given receipts_given(const Receipts *receipts)
{
    return receipts->given;
}

bool receipts_of_unit(const Receipts *receipts, const char *unit, ReceiptKind *kind)
{
    void *value = NULL;
    if (!g_hash_table_lookup_extended(receipts->units, key_of(unit_hash(unit)), NULL, &value))
        return false;
    *kind = (ReceiptKind)GPOINTER_TO_SIZE(value);
    return true;
}

bool receipts_cover_crates(const Receipts *receipts)
{
    return receipts->covers_crates;
}

bool receipts_lack(const Receipts *receipts, const char *unit, const char *name)
{
    return g_hash_table_contains(receipts->absent, absent_key(unit_hash(unit), g_str_hash(name)));
}

const FunctionReceipt *receipts_of_function(const Receipts *receipts, FunctionKey profiled)
{
    return g_hash_table_lookup(receipts->functions, key_of(profiled));
}
