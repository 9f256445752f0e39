#include "report/loops/loops.h"

#include "base/compare.h"
#include "base/figure.h"
#include "base/path.h"
#include "report/symbols/function_name.h"

static int more_important_first(const void *left, const void *right)
{
    const ListedDependence *a = left, *b = right;
    const Dependence *x = a->dependence, *y = b->dependence;
    return b->blocks - a->blocks ?: y->carried - x->carried ?: (int)x->kind - (int)y->kind
           ?: COMPARE(y->count, x->count);
}

GArray *finding_list_dependences(const Finding *finding)
{
    const GPtrArray *blockers = finding->verdict->blockers;
    g_autoptr(GHashTable) blocking = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < blockers->len; i++)
        g_hash_table_add(blocking, blockers->pdata[i]);
    GArray *list = g_array_new(FALSE, FALSE, sizeof(ListedDependence));
    for (guint i = 0; i < finding->loop->dependences->len; i++) {
        const Dependence *dependence = &g_array_index(finding->loop->dependences, Dependence, i);
        ListedDependence listed = {dependence, g_hash_table_contains(blocking, dependence)};
        g_array_append_val(list, listed);
    }
    g_array_sort(list, more_important_first);
    return list;
}

char *finding_label(const Finding *finding)
{
    const SourcePlace *place = &finding->loop->id.place;
    g_autofree char *column = g_strdup_printf(":%u", place->column);
    return g_strdup_printf("%s:%u%s", path_shown(place->file), place->line,
                           finding->shares_line ? column : "");
}

/* Shortening would take a lambda for a template's arguments. */
char *finding_function(const Finding *finding)
{
    const char *function = finding->loop->function, *lambda = strstr(function, "::<lambda");
    if (!lambda)
        return name_shorten(function);
    g_autofree char *around = g_strndup(function, lambda - function);
    g_autofree char *name = name_shorten(around);
    return g_strconcat("a lambda in ", name, NULL);
}

char *findings_summary(const Findings *findings)
{
    uint64_t counts[VERDICT_UNKNOWN + 1] = {0}, total = findings->ranked->len;
    for (guint i = 0; i < total; i++)
        counts[finding_at(findings, i)->verdict->kind]++;
    GString *text = g_string_new(figure_counted(total, "loop").text);
    const char *separator = ":";
    for (VerdictKind kind = 0; kind <= VERDICT_UNKNOWN; kind++)
        if (counts[kind] > 0) {
            g_string_append_printf(text, "%s %s %s", separator, figure_count(counts[kind]).text,
                                   verdict_name(kind));
            separator = ",";
        }
    return g_string_free(text, FALSE);
}
