#include "report/source_text.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/permission.h"
#include "base/regular_file.h"
#include "base/source_hash.h"
#include "base/text.h"

enum {
    TAB_COLUMNS = 4,
    MAX_FILE_BYTES = 32 << 20,
    MAX_TOTAL_BYTES = 128 << 20,
    MAX_LINE_BYTES = 400,
    MAX_TOLD_FILES = 3,
};

typedef struct {
    char *contents; /* NULL if it cannot be shown */
    GArray *starts; /* uint32_t: the offset of each line */
    struct stat status;
    const char *hash; /* loop_source_hash() */
    bool is_public, is_withheld, is_quoted;
} SourceFile;

struct SourceText {
    GHashTable *files; /* path to SourceFile */
    size_t total_bytes;
    char *changed_file;
    GPtrArray *withheld; /* a sentence for each file */
};

static void source_file_free(void *data)
{
    SourceFile *file = data;
    g_free(file->contents);
    g_array_unref(file->starts);
    g_free(file);
}

SourceText *source_text_new(void)
{
    SourceText *text = g_new0(SourceText, 1);
    text->files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, source_file_free);
    text->withheld = g_ptr_array_new_with_free_func(g_free);
    return text;
}

void source_text_free(SourceText *text)
{
    if (!text)
        return;
    g_hash_table_unref(text->files);
    g_ptr_array_unref(text->withheld);
    g_free(text->changed_file);
    g_free(text);
}

static void load(SourceText *text, const char *path, SourceFile *file)
{
    struct stat status;
    AUTO_FD int fd = regular_file_open(path, &status, NULL);
    if (fd < 0 || status.st_size == 0 || status.st_size > MAX_FILE_BYTES ||
        text->total_bytes + status.st_size > MAX_TOTAL_BYTES)
        return;
    g_autofree char *same_file = g_strdup_printf("/proc/self/fd/%d", fd);
    size_t size = 0;
    if (!g_file_get_contents(same_file, &file->contents, &size, NULL))
        return;
    text->total_bytes += size;
    file->status = status;
    file->hash = loop_source_hash(file->contents, size);
    file->is_public = permission_can_read(ANY_USER, path, &status);
    for (uint32_t offset = 0; offset < MIN(size, MAX_FILE_BYTES); offset++)
        if (offset == 0 || file->contents[offset - 1] == '\n')
            g_array_append_val(file->starts, offset);
}

static char *squeeze_line(const char *start)
{
    GString *line = g_string_new(NULL);
    for (const char *at = start; *at && *at != '\n' && line->len < MAX_LINE_BYTES; at++) {
        if (!g_ascii_isspace(*at))
            g_string_append_c(line, *at);
        else if (at > start && !g_ascii_isspace(at[-1]))
            g_string_append_c(line, ' ');
    }
    return g_strchomp(g_string_free(line, FALSE));
}

static bool is_after(struct timespec time, int64_t ns)
{
    struct timespec limit = clock_timespec(ns);
    return time.tv_sec != limit.tv_sec ? time.tv_sec > limit.tv_sec : time.tv_nsec > limit.tv_nsec;
}

int64_t citation_recorded_ns(Citation citation)
{
    return citation.guard ? source_guard_recorded_ns(citation.guard, citation.address) : INT64_MAX;
}

/* NULL if it cannot be read. */
static SourceFile *file_of(SourceText *text, const char *path)
{
    if (!g_path_is_absolute(path))
        return NULL;
    SourceFile *file = g_hash_table_lookup(text->files, path);
    if (!file) {
        file = g_new0(SourceFile, 1);
        file->starts = g_array_new(FALSE, FALSE, sizeof(uint32_t));
        g_hash_table_insert(text->files, g_strdup(path), file);
        load(text, path, file);
    }
    return file->contents ? file : NULL;
}

const char *source_text_refusal(SourceText *text, Citation citation)
{
    SourceFile *file = file_of(text, citation.path);
    if (!file || file->is_public || file->hash == citation.hash)
        return NULL;
    const char *refusal =
        citation.guard
            ? source_guard_refusal(citation.guard, citation.address, citation.path, &file->status)
            : "not everyone may read it, and nothing shows that the program's owner could";
    if (refusal && !file->is_withheld)
        g_ptr_array_add(text->withheld,
                        g_strdup_printf("%s is not quoted: %s", citation.path, refusal));
    file->is_withheld |= refusal != NULL;
    return refusal;
}

void source_text_log_withheld(const SourceText *text)
{
    guint count = text->withheld->len;
    /* So that these come after a listing, and not far above it. */
    if (count > 0)
        (void)fflush(stdout);
    for (guint i = 0; i < MIN(count, MAX_TOLD_FILES); i++)
        log_line("%s", (const char *)text->withheld->pdata[i]);
    if (count > MAX_TOLD_FILES)
        log_line("for such reasons, %u more file%s not quoted", count - MAX_TOLD_FILES,
                 count - MAX_TOLD_FILES == 1 ? " is" : "s are");
}

static const char *line_start(SourceText *text, Citation citation, uint32_t line)
{
    SourceFile *file = line > 0 ? file_of(text, citation.path) : NULL;
    if (!file || source_text_refusal(text, citation))
        return NULL;
    if (is_after(file->status.st_mtim, citation_recorded_ns(citation))) {
        if (!text->changed_file)
            text->changed_file = g_strdup(citation.path);
        return NULL;
    }
    if (line > file->starts->len)
        return NULL;
    file->is_quoted = true;
    const char *start = file->contents + g_array_index(file->starts, uint32_t, line - 1);
    return line == 1 && g_str_has_prefix(start, BYTE_ORDER_MARK) ? start + strlen(BYTE_ORDER_MARK)
                                                                 : start;
}

char *source_text_line(SourceText *text, Citation citation, uint32_t line)
{
    const char *start = line_start(text, citation, line);
    return start ? squeeze_line(start) : NULL;
}

char *source_text_indented(SourceText *text, Citation citation, uint32_t line)
{
    const char *start = line_start(text, citation, line);
    if (!start)
        return NULL;
    GString *copy = g_string_new(NULL);
    for (const char *at = start; *at && *at != '\n' && copy->len < MAX_LINE_BYTES; at++) {
        if (*at == '\t')
            g_string_append_printf(copy, "%*s", TAB_COLUMNS - (int)copy->len % TAB_COLUMNS, "");
        else
            g_string_append_c(copy, *at);
    }
    return g_strchomp(g_string_free(copy, FALSE));
}

void source_text_list_quoted(const SourceText *text, GPtrArray *paths)
{
    GHashTableIter files;
    g_hash_table_iter_init(&files, text->files);
    for (void *path, *file; g_hash_table_iter_next(&files, &path, &file);)
        if (((const SourceFile *)file)->is_quoted)
            g_ptr_array_add(paths, path);
}

const char *source_text_changed_file(const SourceText *text)
{
    return text->changed_file;
}
