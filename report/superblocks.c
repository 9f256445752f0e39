#include "report/superblocks.h"

#include <inttypes.h>

#include "base/figure.h"
#include "report/format/json.h"
#include "report/symbols/describe.h"

static const Superblock *superblock_at(const SuperblocksView *view, size_t rank)
{
    return &g_array_index(view->superblocks, Superblock, rank);
}

static uint64_t all_copied_bytes(const SuperblocksView *view)
{
    uint64_t bytes = 0;
    for (guint i = 0; i < view->superblocks->len; i++)
        bytes += superblock_copied_bytes(superblock_at(view, i));
    return bytes;
}

static void add_blocks(const SuperblocksView *view, Table *table, const Superblock *superblock)
{
    for (guint i = 0; i < superblock->steps->len; i++) {
        const SuperblockStep *step = superblock_step(superblock, i);
        table_row(table, "");
        table_texts(table, EMPHASIS_FAINT, "",
                    figure_percent(step->count, superblock_step(superblock, 0)->count).text, NULL);
        table_cell(table, EMPHASIS_FAINT, "#%u", i + 1);
        table_texts(table, EMPHASIS_FAINT, i < superblock->trace_length ? "yes" : "", "",
                    step->copied ? figure_count(step->end - step->start).text : "",
                    describe_position(view->symbols, step->start), NULL);
        table_cell(table, EMPHASIS_FAINT, "at 0x%" PRIx64, code_vaddr(step->start));
    }
}

static void add_row(const SuperblocksView *view, Table *table, const Superblock *superblock)
{
    const SuperblockStep *head = superblock_step(superblock, 0);
    table_row(table, "");
    table_cell(table, EMPHASIS_NONE, "%s",
               figure_percent(head->count, superblock_step(superblock_at(view, 0), 0)->count).text);
    table_cell(table, EMPHASIS_BOLD, "%s", figure_share(superblock_completion(superblock)).text);
    table_texts(table, EMPHASIS_NONE, figure_count(superblock->steps->len).text,
                figure_count(superblock->trace_length).text,
                figure_count(superblock_rounds(superblock)).text,
                figure_count(superblock_copied_bytes(superblock)).text,
                describe_position(view->symbols, head->start),
                describe_function(view->symbols, head->start, 0), NULL);
    table_cell(table, EMPHASIS_FAINT, "%s", symbolized_module_label(view->symbols, head->start));
}

void superblocks_print_text(const SuperblocksView *view, const Console *console)
{
    uint32_t all = view->superblocks->len, shown = MIN(view->top, all);
    g_autoptr(Table) table = table_new(console, "rrrrrrllt");
    table_titles(table, "", "entries", "completes", "blocks", "trace", "rounds", "copied", "head",
                 "function", "module", NULL);
    for (uint32_t i = 0; i < shown; i++) {
        add_row(view, table, superblock_at(view, i));
        if (view->with_blocks)
            add_blocks(view, table, superblock_at(view, i));
    }
    console_line(console, "%s, weighted by %s, with %s bytes of copied code",
                 figure_counted(all, "superblock").text, view->weighting,
                 figure_count(all_copied_bytes(view)).text);
    console_blank(console);
    table_print(table);
    console_top_hint(console, shown, all);
}

static void add_block(SymbolizedProfile *symbols, json_object *blocks, const SuperblockStep *step)
{
    json_object *block = json_append_object(blocks);
    json_put_address(block, "start", code_vaddr(step->start));
    json_put_address(block, "end", code_vaddr(step->end));
    json_put_number(block, "count", step->count);
    json_put_flag(block, "copied", step->copied);
    const Frame *frame = symbolized_innermost(symbols, step->start);
    if (frame->line) {
        json_put_text(block, "file", frame->file);
        json_put_count(block, "line", frame->line);
    }
}

static json_object *superblock_to_json(void *context, size_t rank)
{
    const SuperblocksView *view = context;
    const Superblock *superblock = superblock_at(view, rank);
    CodeAddress head = superblock_step(superblock, 0)->start;
    g_autofree char *function = symbolized_function(view->symbols, head, 0);
    json_object *object = json_object_new_object();
    json_put_count(object, "module", code_module(head));
    json_put_text(object, "function", function);
    json_put_number(object, "completion", superblock_completion(superblock));
    json_put_count(object, "trace_length", superblock->trace_length);
    json_put_count(object, "rounds", superblock_rounds(superblock));
    json_put_count(object, "copied_bytes", superblock_copied_bytes(superblock));
    json_object *blocks = json_put_list(object, "blocks");
    for (guint i = 0; i < superblock->steps->len; i++)
        add_block(view->symbols, blocks, superblock_step(superblock, i));
    return object;
}

void superblocks_print_json(const SuperblocksView *view, FILE *stream)
{
    g_autoptr(json_object) document = json_document_new("superblocks", 1);
    json_put_text(document, "weighting", view->weighting);
    json_put_count(document, "distinct", view->superblocks->len);
    json_put_count(document, "copied_bytes", all_copied_bytes(view));
    json_put_modules(document, symbolized_profile(view->symbols));
    json_print_with_list(document, "superblocks", MIN(view->top, view->superblocks->len),
                         superblock_to_json, (void *)view, stream);
}
