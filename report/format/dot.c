#include "report/format/dot.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/spawn.h"
#include "base/text.h"

GString *dot_begin(void)
{
    return g_string_new(
        "digraph pathprof {\n"
        "  graph [fontname=monospace, fontsize=11, nodesep=0.22, ranksep=0.2,\n"
        "         labeljust=l, style=rounded, color=\"#b9bec7\"]\n"
        "  node [shape=box, style=rounded, fontname=monospace, fontsize=11, height=0.3,\n"
        "        margin=\"0.12,0.06\", color=\"#7b8494\"]\n"
        "  edge [fontname=monospace, fontsize=10, arrowsize=0.6, color=\"#7b8494\"]\n");
}

char *dot_end(GString *graph)
{
    return g_string_free(g_string_append(graph, "}\n"), FALSE);
}

void dot_print(GString *graph, FILE *stream)
{
    g_autofree char *text = dot_end(graph);
    fputs(text, stream);
}

void dot_text(GString *graph, const char *text, guint most)
{
    g_autofree char *printable = text_printable(text);
    bool is_cut = g_utf8_strlen(printable, -1) > most;
    if (is_cut)
        *g_utf8_offset_to_pointer(printable, most - 1) = '\0';
    for (const char *at = printable; *at; at++) {
        if (*at == '"' || *at == '\\')
            g_string_append_c(graph, '\\');
        g_string_append_c(graph, *at);
        /* Graphviz reads entities in every label. */
        if (*at == '&')
            g_string_append(graph, "amp;");
    }
    if (is_cut)
        g_string_append(graph, "…");
}

void dot_line(GString *graph, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    dot_text(graph, text, DOT_LINE_CHARACTERS);
    g_string_append(graph, "\\l");
}

static char *run_dot(const GPtrArray *graphs, GError **error)
{
    AUTO_FD int input = memfd_create("graphs", MFD_CLOEXEC);
    bool written = input >= 0;
    for (guint i = 0; written && i < graphs->len; i++)
        written = dprintf(input, "%s", (const char *)graphs->pdata[i]) >= 0;
    if (!written || lseek(input, 0, SEEK_SET) != 0) {
        fail_errno(error, errno, "cannot hand the graphs to Graphviz");
        return NULL;
    }
    g_auto(SpawnResult) dot = {0};
    g_autoptr(GError) failure = NULL;
    if (!spawn_run(&(SpawnCommand){WORDS("dot", "-Tsvg"), .input = input}, &dot, &failure)) {
        fail(error, "the report needs Graphviz for its graphs (%s); install the package graphviz",
             failure->message);
        return NULL;
    }
    if (!g_spawn_check_wait_status(dot.wait_status, &failure)) {
        fail(error, "Graphviz's dot failed: %s",
             *dot.messages ? g_strstrip(dot.messages) : failure->message);
        return NULL;
    }
    return g_steal_pointer(&dot.output);
}

GPtrArray *dot_lay_out(const GPtrArray *graphs, GError **error)
{
    static const char closing[] = "</svg>";
    g_autofree char *output = run_dot(graphs, error);
    if (!output)
        return NULL;
    g_autoptr(GPtrArray) pictures = g_ptr_array_new_with_free_func(g_free);
    const char *start = NULL, *end = output;
    while ((start = strstr(end, "<svg")) && (end = strstr(start, closing)))
        g_ptr_array_add(pictures, g_strndup(start, end + strlen(closing) - start));
    if (pictures->len != graphs->len) {
        fail(error, "Graphviz's dot drew %u of %u graphs; install the package graphviz again",
             pictures->len, graphs->len);
        return NULL;
    }
    return g_steal_pointer(&pictures);
}
