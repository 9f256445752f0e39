/*
 * A file that everyone can read is always quoted. Any other must be readable by each owner that the
 * database stores for this machine. Where it lacks an owner, a copy of the module on this machine
 * must vouch for the file: the copy's own debug information names it, and its owner can read it.
 * The module's identity is not enough for that, because it leaves out the debug information.
 */
#include "report/symbols/source_guard.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/permission.h"
#include "base/regular_file.h"
#include "binary/symbols/identify.h"
#include "binary/symbols/symbolizer.h"

struct SourceGuard {
    const SymbolizedProfile *symbols;
    GArray *origins;      /* ModuleOrigin */
    GHashTable *refusals; /* by "module path"; NULL for a file that may be quoted */
    GHashTable *copies;   /* Copy, by module */
    Symbolizer *symbolizer;
};

typedef struct {
    int fd; /* -1 if there is none */
    uid_t owner;
} Copy;

static void origin_clear(void *origin)
{
    g_array_unref(((ModuleOrigin *)origin)->owners);
}

static void copy_free(void *copy)
{
    fd_clear(&((Copy *)copy)->fd);
    g_free(copy);
}

SourceGuard *source_guard_new(const SymbolizedProfile *symbols)
{
    SourceGuard *guard = g_new(SourceGuard, 1);
    *guard = (SourceGuard){symbols, g_array_new(FALSE, FALSE, sizeof(ModuleOrigin)),
                           g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                           g_hash_table_new_full(NULL, NULL, NULL, copy_free),
                           symbolizer_new(SYSTEM_DEBUG_FOLDER)};
    g_array_set_clear_func(guard->origins, origin_clear);
    return guard;
}

void source_guard_free(SourceGuard *guard)
{
    if (!guard)
        return;
    symbolizer_free(guard->symbolizer);
    g_hash_table_unref(guard->copies);
    g_hash_table_unref(guard->refusals);
    g_array_unref(guard->origins);
    g_free(guard);
}

void source_guard_add(SourceGuard *guard, ModuleOrigin origin)
{
    g_array_append_val(guard->origins, origin);
}

static const ModuleOrigin *origin_of(const SourceGuard *guard, CodeAddress address)
{
    return &g_array_index(guard->origins, ModuleOrigin, code_module(address));
}

int64_t source_guard_recorded_ns(const SourceGuard *guard, CodeAddress address)
{
    return origin_of(guard, address)->recorded_ns;
}

/* A change of owner moves a file's ctime, and recorded paths hold no links. */
static bool has_kept_its_owner(const ModuleOrigin *origin, const char *path,
                               const struct stat *status)
{
    g_autofree char *real = realpath(path, NULL);
    bool is_known = false;
    for (guint i = 0; i < origin->owners->len; i++)
        is_known |= g_array_index(origin->owners, uid_t, i) == status->st_uid;
    return g_strcmp0(real, path) == 0 &&
           (is_known || clock_from_timespec(status->st_ctim) <= origin->recorded_ns);
}

static Copy open_copy(const Module *module, const ModuleOrigin *origin)
{
    bool is_in_place = !origin->copy || path_is_same_file(origin->copy, module->path);
    const char *path = is_in_place ? module->path : origin->copy;
    struct stat status;
    AUTO_FD int fd = regular_file_open(path, &status, NULL);
    g_autoptr(Module) found = fd < 0 ? NULL : identify_file(path, NULL);
    if (!found || !module_matches_file(module, found) ||
        (is_in_place && !has_kept_its_owner(origin, path, &status)))
        return (Copy){-1, ANY_USER};
    return (Copy){g_steal_fd(&fd), permission_author(&status)};
}

static const Copy *copy_of(SourceGuard *guard, CodeAddress address)
{
    void *key = GUINT_TO_POINTER(code_module(address));
    if (!g_hash_table_contains(guard->copies, key)) {
        Copy copy =
            open_copy(symbolized_module(guard->symbols, address), origin_of(guard, address));
        g_hash_table_insert(guard->copies, key, g_memdup2(&copy, sizeof copy));
    }
    return g_hash_table_lookup(guard->copies, key);
}

static bool copy_names(SourceGuard *guard, const Copy *copy, CodeAddress address, const char *path)
{
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func((GDestroyNotify)location_free);
    if (copy->fd >= 0)
        symbolizer_locate(guard->symbolizer, symbolized_module(guard->symbols, address), copy->fd,
                          &address, 1, found, NULL);
    const Location *location = found->len > 0 ? found->pdata[0] : NULL;
    for (guint i = 0; location && i < location->frames->len; i++)
        if (strcmp(location_frame(location, i)->file, path) == 0)
            return true;
    return false;
}

static char *blame(uid_t user, const char *module)
{
    if (user == ANY_USER)
        return g_strdup_printf(
            "not everyone may read it, and anyone could change %s or its profile", module);
    const struct passwd *account = getpwuid(user);
    g_autofree char *name = account ? g_strdup(account->pw_name) : g_strdup_printf("%u", user);
    return g_strdup_printf("user %s, who owned %s or its profile, may not read it", name, module);
}

static char *judge(SourceGuard *guard, CodeAddress address, const char *path,
                   const struct stat *opened)
{
    if (permission_can_read(ANY_USER, path, opened))
        return NULL;
    const ModuleOrigin *origin = origin_of(guard, address);
    const char *module = symbolized_module_label(guard->symbols, address);
    for (guint i = 0; i < origin->owners->len; i++)
        if (!permission_can_read(g_array_index(origin->owners, uid_t, i), path, opened))
            return blame(g_array_index(origin->owners, uid_t, i), module);
    if (!origin->has_unknown_owner)
        return NULL;
    const Copy *copy = copy_of(guard, address);
    if (!copy_names(guard, copy, address, path))
        return g_strdup_printf("not everyone may read it, and nothing shows who owned %s; name a "
                               "copy of your own with --binary",
                               module);
    return permission_can_read(copy->owner, path, opened) ? NULL : blame(copy->owner, module);
}

const char *source_guard_refusal(SourceGuard *guard, CodeAddress address, const char *path,
                                 const struct stat *opened)
{
    g_autofree char *key = g_strdup_printf("%u %s", code_module(address), path);
    char *refusal = NULL;
    if (!g_hash_table_lookup_extended(guard->refusals, key, NULL, (void **)&refusal)) {
        refusal = judge(guard, address, path, opened);
        g_hash_table_insert(guard->refusals, g_steal_pointer(&key), refusal);
    }
    return refusal;
}
