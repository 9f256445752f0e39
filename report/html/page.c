#include "report/html/page.h"

#include <inttypes.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "base/version.h"
#include "report/format/dot.h"

#define EMBED(file) ".incbin \"report/html/" file "\"\n"

/* clang-format off */
__asm__(".pushsection .rodata\n"
        "page_markup: " EMBED("page.html") ".byte 0\n"
        "page_style: " EMBED("page.css") EMBED("panes.css") ".byte 0\n"
        "page_script: " EMBED("basics.js") EMBED("source.js") EMBED("graph.js") EMBED("paths.js")
        EMBED("branches.js") EMBED("functions.js") EMBED("loops.js") EMBED("quality.js")
        EMBED("stalls.js") EMBED("overview.js") EMBED("shell.js") ".byte 0\n"
        ".popsection");
/* clang-format on */
extern const char page_markup[], page_style[], page_script[];

enum {
    LINES_AROUND = 6,
    SHA256_BYTES = 32,
};

Page *page_new(bool quotes_source)
{
    Page *page = g_new(Page, 1);
    *page =
        (Page){json_object_new_object(), quotes_source ? source_text_new() : NULL,
               g_ptr_array_new_with_free_func(g_free), g_hash_table_new(g_str_hash, g_str_equal),
               g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    json_put_text(page->data, "version", PATHPROF_VERSION);
    json_put_flag(page->data, "quotesSource", quotes_source);
    json_put_list(page->data, "files");
    return page;
}

void page_free(Page *page)
{
    if (!page)
        return;
    json_object_put(page->data);
    source_text_free(page->sources);
    g_hash_table_unref(page->graph_indices);
    g_ptr_array_unref(page->graphs);
    g_hash_table_unref(page->file_indices);
    g_free(page);
}

guint page_graph(Page *page, char *dot)
{
    void *index = NULL;
    if (g_hash_table_lookup_extended(page->graph_indices, dot, NULL, &index)) {
        g_free(dot);
        return GPOINTER_TO_UINT(index);
    }
    g_hash_table_insert(page->graph_indices, dot, GUINT_TO_POINTER(page->graphs->len));
    g_ptr_array_add(page->graphs, dot);
    return page->graphs->len - 1;
}

static guint file_index(Page *page, json_object *files, Citation citation)
{
    const char *path = citation.path;
    const char *refusal = page->sources ? source_text_refusal(page->sources, citation) : NULL;
    g_autofree char *key =
        g_strdup_printf("%" PRId64 " %d %s", citation_recorded_ns(citation), refusal != NULL, path);
    void *known = NULL;
    if (g_hash_table_lookup_extended(page->file_indices, key, NULL, &known))
        return GPOINTER_TO_UINT(known);
    guint index = json_object_array_length(files);
    g_hash_table_insert(page->file_indices, g_steal_pointer(&key), GUINT_TO_POINTER(index));
    json_object *file = json_append_object(files);
    json_put_printable(file, "path", g_path_is_absolute(path) ? path_shown(path) : path);
    if (refusal)
        json_put_printable(file, "withheld", refusal);
    json_put_object(file, "lines");
    return index;
}

guint page_quote(Page *page, Citation citation, uint32_t line)
{
    json_object *files = json_object_object_get(page->data, "files");
    guint index = file_index(page, files, citation);
    json_object *lines = json_object_object_get(json_object_array_get_idx(files, index), "lines");
    for (uint64_t near = MAX(line, LINES_AROUND + 1) - LINES_AROUND;
         page->sources && line > 0 && near <= (uint64_t)line + LINES_AROUND; near++) {
        g_autofree char *key = g_strdup_printf("%" PRIu64, near);
        if (json_object_object_get(lines, key))
            continue;
        g_autofree char *text = source_text_indented(page->sources, citation, near);
        if (!text)
            break;
        g_autofree char *printable = text_printable(text);
        json_object_object_add(lines, key, json_object_new_string(printable));
    }
    return index;
}

/* The page's security policy admits only the script and the style that have these digests. */
static void append_digest(GString *html, const char *text)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, (const guchar *)text, -1);
    guint8 digest[SHA256_BYTES];
    gsize size = sizeof digest;
    g_checksum_get_digest(checksum, digest, &size);
    g_autofree char *encoded = g_base64_encode(digest, size);
    g_string_append(html, encoded);
}

/* Without a `<`, nothing in it can end the element that holds it. */
static void append_data(GString *html, json_object *data)
{
    const char *at = json_object_to_json_string_ext(data, JSON_C_TO_STRING_NOSLASHESCAPE);
    for (const char *bracket; (bracket = strchr(at, '<')); at = bracket + 1)
        g_string_append(g_string_append_len(html, at, bracket - at), "\\u003c");
    g_string_append(html, at);
}

/* In page.html, `@` stands before and after the name of each part. */
static GBytes *fill_in(json_object *data)
{
    GString *html = g_string_new(NULL);
    g_auto(GStrv) pieces = g_strsplit(page_markup, "@", 0);
    for (char **piece = pieces; *piece; piece++) {
        if (strcmp(*piece, "STYLE") == 0)
            g_string_append(html, page_style);
        else if (strcmp(*piece, "SCRIPT") == 0)
            g_string_append(html, page_script);
        else if (strcmp(*piece, "STYLE_DIGEST") == 0)
            append_digest(html, page_style);
        else if (strcmp(*piece, "SCRIPT_DIGEST") == 0)
            append_digest(html, page_script);
        else if (strcmp(*piece, "DATA") == 0)
            append_data(html, data);
        else
            g_string_append(html, *piece);
    }
    return g_string_free_to_bytes(html);
}

GBytes *page_finish(Page *page, GError **error)
{
    g_autoptr(GPtrArray) pictures = dot_lay_out(page->graphs, error);
    if (!pictures)
        return NULL;
    json_object *list = json_put_list(page->data, "graphs");
    for (guint i = 0; i < pictures->len; i++)
        json_append_text(list, pictures->pdata[i]);
    const char *changed = page->sources ? source_text_changed_file(page->sources) : NULL;
    if (changed)
        json_put_printable(page->data, "changedFile", path_shown(changed));
    if (page->sources)
        source_text_log_withheld(page->sources);
    return fill_in(page->data);
}
