/*
 * GLib never frees its old table of interned strings when that grows. Only fuzzers intern enough to
 * make it grow, so they are linked with this wrapper, which hides just that from LeakSanitizer.
 */
#include <sanitizer/lsan_interface.h>

const char *__real_g_intern_string(const char *text);
const char *__wrap_g_intern_string(const char *text);

const char *__wrap_g_intern_string(const char *text)
{
    __lsan_disable();
    const char *interned = __real_g_intern_string(text);
    __lsan_enable();
    return interned;
}
