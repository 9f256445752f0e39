#include "report/symbols/source_text.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/permission.h"
#include "base/source_file.h"

enum {
    TAB_COLUMNS = 4,
    MAX_FILE_BYTES = 32 << 20,
    MAX_TOTAL_BYTES = 128 << 20,
    MAX_LINE_BYTES = 400,
    MAX_TOLD_FILES = 3,
};

typedef struct {
    SourceFile *source; /* NULL if it cannot be shown */
    bool is_public, is_withheld, is_quoted;
} CitedFile;

struct SourceText {
    GHashTable *files; /* path to CitedFile */
    size_t total_bytes;
    char *changed_file;
    GPtrArray *withheld; /* a sentence for each file */
};

static void cited_file_free(void *file)
{
    source_file_free(((CitedFile *)file)->source);
    g_free(file);
}

SourceText *source_text_new(void)
{
    SourceText *text = g_new0(SourceText, 1);
    text->files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, cited_file_free);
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
static CitedFile *file_of(SourceText *text, const char *path)
{
    if (!g_path_is_absolute(path))
        return NULL;
    CitedFile *file = g_hash_table_lookup(text->files, path);
    if (!file) {
        file = g_new0(CitedFile, 1);
        g_hash_table_insert(text->files, g_strdup(path), file);
        file->source =
            source_file_load(path, MIN(MAX_FILE_BYTES, MAX_TOTAL_BYTES - text->total_bytes));
        text->total_bytes += file->source ? file->source->size : 0;
        file->is_public =
            file->source && permission_can_read(ANY_USER, path, &file->source->status);
    }
    return file->source && file->source->size > 0 ? file : NULL;
}

const char *source_text_refusal(SourceText *text, Citation citation)
{
    CitedFile *file = file_of(text, citation.path);
    if (!file || file->is_public || file->source->hash == citation.hash)
        return NULL;
    const char *refusal =
        citation.guard
            ? source_guard_refusal(citation.guard, citation.address, citation.path,
                                   &file->source->status)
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
    CitedFile *file = line > 0 ? file_of(text, citation.path) : NULL;
    if (!file || source_text_refusal(text, citation))
        return NULL;
    if (is_after(file->source->status.st_mtim, citation_recorded_ns(citation))) {
        if (!text->changed_file)
            text->changed_file = g_strdup(citation.path);
        return NULL;
    }
    if (line > source_file_lines(file->source))
        return NULL;
    file->is_quoted = true;
    return file->source->text + source_line_text(file->source, line);
}

char *source_text_line(SourceText *text, Citation citation, uint32_t line)
{
    const char *start = line_start(text, citation, line);
    if (!start)
        return NULL;
    GString *copy = g_string_new(NULL);
    for (const char *at = start; *at && *at != '\n' && copy->len < MAX_LINE_BYTES; at++) {
        if (!g_ascii_isspace(*at))
            g_string_append_c(copy, *at);
        else if (at > start && !g_ascii_isspace(at[-1]))
            g_string_append_c(copy, ' ');
    }
    return g_strchomp(g_string_free(copy, FALSE));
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
        if (((const CitedFile *)file)->is_quoted)
            g_ptr_array_add(paths, path);
}

const char *source_text_changed_file(const SourceText *text)
{
    return text->changed_file;
}
