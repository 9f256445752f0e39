#include "report/branches.h"

#include "base/compare.h"
#include "base/figure.h"
#include "report/format/json.h"
#include "report/symbols/describe.h"

static int heavier_first(const void *left, const void *right, void *symbols)
{
    double a = symbolized_tally(symbols, *(const uint32_t *)left)->weight;
    double b = symbolized_tally(symbols, *(const uint32_t *)right)->weight;
    return COMPARE(b, a);
}

void branches_rank(BranchesView *view, uint32_t module)
{
    view->ranking = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    view->total = 0;
    for (uint32_t i = 0; i < symbolized_profile(view->symbols)->transfers->len; i++) {
        const Transfer *transfer = symbolized_transfer(view->symbols, i);
        if (transfer->kind == TRANSFER_NOT_TAKEN || symbolized_tally(view->symbols, i)->count == 0)
            continue;
        view->total += symbolized_tally(view->symbols, i)->weight;
        if (transfer_is_within(transfer, module))
            g_array_append_val(view->ranking, i);
    }
    g_array_sort_with_data(view->ranking, heavier_first, view->symbols);
}

static void add_row(const BranchesView *view, const Console *console, Table *table, uint32_t index)
{
    SymbolizedProfile *symbols = view->symbols;
    const Transfer *transfer = symbolized_transfer(symbols, index);
    const Tally *tally = symbolized_tally(symbols, index);
    table_row(table, "");
    table_cell(table, EMPHASIS_BOLD, "%s", figure_percent(tally->weight, view->total).text);
    table_texts(table, EMPHASIS_NONE, figure_count(tally->count).text,
                describe_kind(symbols, index), describe_position(symbols, transfer->from), NULL);
    table_cell(table, EMPHASIS_NONE, "%s %s", console_pick(console, "→", "->"),
               describe_target(symbols, transfer));
    table_cell(table, EMPHASIS_NONE, "%s", describe_function(symbols, transfer->from, 0));
    table_cell(table, EMPHASIS_FAINT, "%s", symbolized_module_label(symbols, transfer->from));
}

void branches_print_text(const BranchesView *view, const Console *console)
{
    uint32_t all = view->ranking->len, shown = MIN(view->top, all);
    g_autoptr(Table) table = table_new(console, "rrllllt");
    table_titles(table, "", "share", "seen", "kind", "from", "to", "function", "module", NULL);
    for (uint32_t i = 0; i < shown; i++)
        add_row(view, console, table, g_array_index(view->ranking, uint32_t, i));

    console_line(console, "Taken branches, weighted by %s", view->weighting);
    console_blank(console);
    table_print(table);
    console_top_hint(console, shown, all);
}

static json_object *branch_to_json(void *context, size_t rank)
{
    const BranchesView *view = context;
    uint32_t index = g_array_index(view->ranking, uint32_t, rank);
    const Tally *tally = symbolized_tally(view->symbols, index);
    json_object *branch = transfer_to_json(view->symbols, index);
    json_put_count(branch, "count", tally->count);
    json_put_number(branch, "weight", tally->weight);
    json_put_number(branch, "share", tally->weight / view->total);
    return branch;
}

void branches_print_json(const BranchesView *view, FILE *stream)
{
    g_autoptr(json_object) document = json_document_new("branches", 1);
    json_put_text(document, "weighting", view->weighting);
    json_put_count(document, "distinct", view->ranking->len);
    json_put_modules(document, symbolized_profile(view->symbols));
    json_print_with_list(document, "branches", MIN(view->top, view->ranking->len), branch_to_json,
                         (void *)view, stream);
}
