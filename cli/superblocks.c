#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/output.h"
#include "cli/query_paths.h"
#include "report/superblocks.h"

enum {
    DEFAULT_TEXT_TOP = 20,
};

typedef struct {
    uint32_t top, growth;
    const char *function;
    bool with_blocks;
} Choices;

static const Command command;

static bool has_block_ending_at(const Superblock *superblock, GHashTable *ends)
{
    for (guint i = 0; i < superblock->steps->len; i++)
        if (g_hash_table_contains(ends, GSIZE_TO_POINTER(superblock_step(superblock, i)->end)))
            return true;
    return false;
}

static bool keep_function(Query *query, const char *function, GArray *superblocks, GError **error)
{
    g_autofree uint8_t *wanted = query_function_edges(query, function, error);
    if (!wanted)
        return false;
    g_autoptr(GHashTable) ends = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < query->profile->transfers->len; i++) {
        const Transfer *edge = symbolized_transfer(query->symbols, i);
        if (wanted[i])
            g_hash_table_add(ends, GSIZE_TO_POINTER(edge->from + edge->length));
    }
    for (guint i = superblocks->len; i-- > 0;)
        if (!has_block_ending_at(&g_array_index(superblocks, Superblock, i), ends))
            g_array_remove_index(superblocks, i);
    return true;
}

static bool show(const QueryOptions *options, Choices choices, GError **error)
{
    g_autoptr(Query) query = query_load(options, error);
    g_autoptr(Model) model = query ? query_model(query, error) : NULL;
    g_autoptr(GArray) superblocks =
        model ? query_superblocks(query, model, choices.growth, error) : NULL;
    if (!superblocks ||
        (choices.function && !keep_function(query, choices.function, superblocks, error)))
        return false;
    if (superblocks->len == 0)
        return fail(error, "no hot path of two blocks or more was observed in %s; record a longer run",
                    choices.function ?: options->binary ?: "any module");

    SuperblocksView view = {query->symbols, weighting_name(query->weighting), superblocks,
                            choices.top, choices.with_blocks};
    output_narrow_stdout(INPUTS(query->path));
    Output output = output_for_stream(stdout);
    if (options->json)
        superblocks_print_json(&view, stdout);
    else
        superblocks_print_text(&view, &output);
    return symbolized_profile_check(query->symbols, error);
}

static int run(int argc, char **argv)
{
    g_auto(QueryOptions) options = {0};
    g_autofree char *top = NULL;
    g_autofree char *growth = NULL;
    g_autofree char *function = NULL;
    gboolean with_blocks = FALSE;
    const GOptionEntry entries[] = {
        QUERY_BINARY_OPTION(options),
        TEXT_OPTION("function", &function, "Keep those with a branch in this function", "NAME"),
        TEXT_OPTION("growth", &growth, "What copies may add to the code that ran (default: 100)",
                    "PERCENT"),
        TEXT_OPTION("top", &top, "How many to show (default: 20, or all with --json)", "N"),
        FLAG_OPTION("blocks", &with_blocks, "List the blocks of each"),
        QUERY_OPTIONS(options),
        G_OPTION_ENTRY_NULL,
    };
    if (!command_parse(&command, entries, &argc, &argv) || !query_options_check(&command, &options))
        return EXIT_USAGE;
    bool no_growth = g_strcmp0(growth, "0") == 0;
    Choices choices = {options.json ? UINT32_MAX : DEFAULT_TEXT_TOP,
                       no_growth ? 0 : DEFAULT_GROWTH_PERCENT, function, with_blocks};
    if (!option_number(&command, "top", top, INT32_MAX, &choices.top) ||
        !option_number(&command, "growth", no_growth ? NULL : growth, MAX_GROWTH_PERCENT,
                       &choices.growth))
        return EXIT_USAGE;

    g_autoptr(GError) error = NULL;
    return show(&options, choices, &error) ? EXIT_SUCCESS : command_failed(error);
}

static const Command command = {
    .name = "superblocks",
    .summary = "Form superblocks from the hot paths, and list them",
    .example = "pathprof superblocks --binary ./server --function parse --blocks",
    .run = run,
};
REGISTER_COMMAND(command);
