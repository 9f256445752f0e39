#include "report/place.h"

#include <inttypes.h>
#include <string.h>

#include "base/figure.h"
#include "report/names.h"

static const char *const transfer_words[TRANSFER_KINDS] = {
    [TRANSFER_NOT_TAKEN] = "not taken",
    [TRANSFER_TAKEN] = "taken",
    [TRANSFER_INDIRECT_JUMP] = "indirect jump",
    [TRANSFER_INDIRECT_CALL] = "indirect call",
    [TRANSFER_JUMP] = "jump",
    [TRANSFER_CALL] = "call",
    [TRANSFER_RETURN] = "return",
};

char *place_kind(const SymbolizedProfile *symbols, uint32_t index)
{
    const Transfer *transfer = symbolized_transfer(symbols, index);
    const char *words = transfer_is_unread(transfer) ? "unknown" : transfer_words[transfer->kind];
    Prediction prediction = profile_prediction(symbolized_profile(symbols), index);
    if (prediction.missed == 0)
        return g_strdup(words);
    return g_strdup_printf(
        "%s, %s mispredicted", words,
        figure_percent((double)prediction.missed, (double)prediction.judged).text);
}

static const Frame *innermost(SymbolizedProfile *symbols, CodeAddress address)
{
    return location_frame(symbolized_location(symbols, address), 0);
}

static bool has_line(const Frame *frame)
{
    return *frame->file && frame->line;
}

char *place_position(SymbolizedProfile *symbols, CodeAddress address)
{
    const Frame *frame = innermost(symbols, address);
    if (has_line(frame))
        return g_strdup_printf("%s:%" PRIu32, path_tail(frame->file), frame->line);
    return g_strdup_printf("0x%" PRIx64, code_vaddr(address));
}

char *place_function(SymbolizedProfile *symbols, CodeAddress address, guint frame)
{
    g_autofree char *name = symbolized_function(symbols, address, frame);
    bool is_named = *location_frame(symbolized_location(symbols, address), frame)->function;
    return is_named ? name_shorten(name) : g_steal_pointer(&name);
}

char *place_target(SymbolizedProfile *symbols, const Transfer *transfer)
{
    bool calls = transfer_is_call(transfer);
    bool returns = transfer->kind == TRANSFER_RETURN;
    const Frame *from = innermost(symbols, transfer->from), *to = innermost(symbols, transfer->to);
    if (!calls && !returns && !symbolized_leaves_function(symbols, transfer)) {
        if (has_line(from) && has_line(to) && strcmp(from->file, to->file) == 0)
            return g_strdup_printf("line %" PRIu32, to->line);
        return place_position(symbols, transfer->to);
    }
    const Location *target = symbolized_location(symbols, transfer->to);
    g_autofree char *function = place_function(symbols, transfer->to, target->frames->len - 1);
    if (!returns && target->function_start == code_vaddr(transfer->to))
        return g_steal_pointer(&function);
    g_autofree char *position = place_position(symbols, transfer->to);
    return g_strconcat(position, " in ", function, NULL);
}
