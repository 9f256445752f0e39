/* Prints a Check, for people and as JSON. */
#include "query/check.h"

#include "base/figure.h"
#include "binary/elf/names.h"
#include "report/adequacy.h"
#include "report/symbols/function_name.h"

/* Of the weight that counts. So a list has at most 1,000 functions. */
#define LEAST_LISTED_SHARE 0.001

enum {
    SHOWN_MISSES = 20,
    SHOWN_MODULES = 20,
};

static const CheckedModule *module_at(const Check *check, guint index)
{
    return &g_array_index(check->modules, CheckedModule, index);
}

static const Miss *miss_at(const Check *check, guint index)
{
    return &g_array_index(check->applied.misses, Miss, index);
}

static double share_of_all(const Check *check, double weight)
{
    return check->applied.all > 0 ? MIN(weight / check->applied.all, 1) : 0;
}

static double share_of_counted(const Check *check, double weight)
{
    return check->applied.weight > 0 ? MIN(weight / check->applied.weight, 1) : 0;
}

static guint count_listed(const Check *check)
{
    guint count = 0;
    while (count < check->applied.misses->len &&
           share_of_counted(check, miss_at(check, count)->weight) >= LEAST_LISTED_SHARE)
        count++;
    return count;
}

static bool is_paired(const Check *check, const BuildFile *build)
{
    for (guint i = 0; i < check->modules->len; i++)
        if (g_ptr_array_find(module_at(check, i)->builds, build, NULL))
            return true;
    return false;
}

static void print_modules(const Check *check, const Console *console)
{
    g_autoptr(Table) table = table_new(console, "rrrlt");
    bool has_builds = check->builds->len > 0;
    table_titles(table, "  ", "weight", "samples", has_builds ? "received" : "", "module",
                 has_builds ? "build" : "", NULL);
    for (guint i = 0; i < MIN(check->modules->len, SHOWN_MODULES); i++) {
        const CheckedModule *module = module_at(check, i);
        const GPtrArray *builds = module->builds;
        const BuildFile *first = builds->len > 0 ? builds->pdata[0] : NULL;
        table_row(table, "  ");
        table_texts(table, EMPHASIS_NONE, figure_share(share_of_all(check, module->weight)).text,
                    module->profile->is_exact ? "exact"
                                              : figure_count(module->profile->samples).text,
                    first ? figure_share(applied_share(module->weight, module->lost)).text : "",
                    module->profile->module->path, NULL);
        table_cell(table, first ? EMPHASIS_NONE : EMPHASIS_FAINT, "%s%s",
                   first        ? first->path
                   : has_builds ? "not named, so it does not count"
                                : "",
                   builds->len > 1 ? " and others" : "");
    }
    if (check->modules->len > SHOWN_MODULES)
        table_note(table, "  ", EMPHASIS_FAINT, "and %u more, which --json lists",
                   check->modules->len - SHOWN_MODULES);
    table_print_section(table, "Modules");
}

static void print_misses(const Check *check, const Console *console)
{
    g_autoptr(Table) table = table_new(console, "rlt");
    guint listed = count_listed(check);
    table_titles(table, "  ", "lost", "function", "why", NULL);
    for (guint i = 0; i < MIN(listed, SHOWN_MISSES); i++) {
        const Miss *miss = miss_at(check, i);
        g_autofree char *whole = name_of_function(miss->name);
        g_autofree char *name = name_is_mangled(miss->name) ? name_shorten(whole) : g_strdup(whole);
        table_row(table, "  ");
        table_cell(table, EMPHASIS_NONE, "%s",
                   figure_share(share_of_counted(check, miss->weight)).text);
        table_cell(table, EMPHASIS_NONE, "%s%s%s%s", *name ? name : "(code without a name)",
                   *miss->file ? " (" : "", basename(miss->file), *miss->file ? ")" : "");
        table_cell(table, EMPHASIS_NONE, "%s", miss_reasons[miss->reason].description);
    }
    if (listed > SHOWN_MISSES)
        table_note(table, "  ", EMPHASIS_FAINT, "and %u more, which --json lists",
                   listed - SHOWN_MISSES);
    if (listed > 0)
        table_print_section(table, "Hot functions that were missed");
}

static void print_remedies(const Check *check, const Console *console)
{
    g_autoptr(Table) table = table_new(console, "rl");
    bool has_any = false;
    for (MissReason reason = 0; reason < MISS_REASONS; reason++) {
        double share = share_of_counted(check, check->applied.lost_by[reason]);
        if (share < LEAST_LISTED_SHARE)
            continue;
        table_row(table, "  ");
        table_cell(table, EMPHASIS_NONE, "%s", figure_share(share).text);
        table_cell(table, EMPHASIS_NONE, "%s: %s", miss_reasons[reason].description,
                   miss_reasons[reason].remedy);
        has_any = true;
    }
    if (has_any)
        table_print_section(table, "All that was lost");
}

static void print_applied(const Check *check, const Console *console)
{
    const Applied *applied = &check->applied;
    console_blank(console);
    console_line(console, "The build%s received %s%s of the %s.", plural(check->builds->len),
                 applied->assumed > 0 ? "an estimated " : "",
                 figure_share(check_applied(check)).text,
                 applied->weight < applied->all ? "weight of the modules that were named"
                                                : "profile's weight");
    if (applied->assumed > 0)
        console_line(console,
                     "%s is assumed: the compiler does not say whether edits inside functions "
                     "misplaced those counts.",
                     figure_share(share_of_counted(check, applied->assumed)).text);
    for (guint i = 0; i < check->builds->len; i++)
        if (!is_paired(check, check->builds->pdata[i]))
            console_line(console, "The profile has no module of %s.",
                         ((const BuildFile *)check->builds->pdata[i])->path);
}

void check_print_text(const Check *check, const Console *console)
{
    g_autofree char *adequacy = adequacy_describe(check->adequacy);
    g_auto(GStrv) sentences = g_regex_split_simple("(?<=\\.) ", adequacy, 0, 0);
    for (char **sentence = sentences; *sentence; sentence++)
        console_line(console, "%s", *sentence);
    if (check->builds->len > 0)
        print_applied(check, console);
    print_modules(check, console);
    print_misses(check, console);
    print_remedies(check, console);
}

static void put_module(json_object *object, const Check *check, const CheckedModule *module)
{
    json_put_module(object, module->profile->module);
    json_put_count(object, "samples", module->profile->samples);
    json_put_number(object, "share", share_of_all(check, module->weight));
    if (module->builds->len > 0)
        json_put_number(object, "applied", applied_share(module->weight, module->lost));
    json_object *builds = json_put_list(object, "builds");
    for (guint i = 0; i < module->builds->len; i++)
        json_append_text(builds, ((const BuildFile *)module->builds->pdata[i])->path);
}

static void put_applied(json_object *document, const Check *check)
{
    json_put_number(document, "applied", check_applied(check));
    json_put_number(document, "assumed", share_of_counted(check, check->applied.assumed));
    json_object *lost = json_put_object(document, "lost_by");
    for (MissReason reason = 0; reason < MISS_REASONS; reason++)
        if (check->applied.lost_by[reason] > 0)
            json_put_number(lost, miss_reasons[reason].name,
                            share_of_counted(check, check->applied.lost_by[reason]));
    json_object *missed = json_put_list(document, "missed");
    for (guint i = 0, listed = count_listed(check); i < listed; i++) {
        const Miss *miss = miss_at(check, i);
        g_autofree char *name = name_of_function(miss->name);
        json_object *object = json_append_object(missed);
        json_put_printable(object, "function", name);
        json_put_printable(object, "symbol", miss->name);
        json_put_printable(object, "file", miss->file);
        json_put_number(object, "share", share_of_counted(check, miss->weight));
        json_put_text(object, "reason", miss_reasons[miss->reason].name);
    }
}

void check_print_json(const Check *check, FILE *stream)
{
    g_autoptr(json_object) document = json_document_new("check", 1);
    adequacy_put_json(document, check->adequacy);
    if (check->builds->len > 0)
        put_applied(document, check);
    json_object *modules = json_put_list(document, "modules");
    for (guint i = 0; i < check->modules->len; i++)
        put_module(json_append_object(modules), check, module_at(check, i));
    json_print(document, stream);
}
