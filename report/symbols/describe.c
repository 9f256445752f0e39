#include "report/symbols/describe.h"

#include <inttypes.h>
#include <string.h>

#include "base/figure.h"
#include "report/symbols/function_name.h"

static const char *const transfer_words[TRANSFER_KINDS] = {
    [TRANSFER_NOT_TAKEN] = "not taken",
    [TRANSFER_TAKEN] = "taken",
    [TRANSFER_INDIRECT_JUMP] = "indirect jump",
    [TRANSFER_INDIRECT_CALL] = "indirect call",
    [TRANSFER_JUMP] = "jump",
    [TRANSFER_CALL] = "call",
    [TRANSFER_RETURN] = "return",
};

const char *describe_kind(SymbolizedProfile *symbols, uint32_t index)
{
    const Transfer *transfer = symbolized_transfer(symbols, index);
    const char *words = transfer_is_unread(transfer) ? "unknown" : transfer_words[transfer->kind];
    Prediction prediction = profile_prediction(symbolized_profile(symbols), index);
    if (prediction.missed == 0)
        return words;
    return symbolized_format(
        symbols, "%s, %s mispredicted", words,
        figure_percent((double)prediction.missed, (double)prediction.judged).text);
}

const char *describe_position(SymbolizedProfile *symbols, CodeAddress address)
{
    const Frame *frame = symbolized_innermost(symbols, address);
    if (frame_has_line(frame))
        return symbolized_format(symbols, "%s:%" PRIu32, basename(frame->file), frame->line);
    return symbolized_format(symbols, "0x%" PRIx64, code_vaddr(address));
}

const char *describe_function(SymbolizedProfile *symbols, CodeAddress address, guint frame)
{
    g_autofree char *name = symbolized_function(symbols, address, frame);
    bool is_named = *location_frame(symbolized_location(symbols, address), frame)->function;
    g_autofree char *shortened = is_named ? name_shorten(name) : NULL;
    return symbolized_format(symbols, "%s", shortened ?: name);
}

const char *describe_target(SymbolizedProfile *symbols, const Transfer *transfer)
{
    bool returns = transfer->kind == TRANSFER_RETURN;
    const Frame *from = symbolized_innermost(symbols, transfer->from);
    const Frame *to = symbolized_innermost(symbols, transfer->to);
    const char *position = describe_position(symbols, transfer->to);
    if (!transfer_is_call(transfer) && !returns && !symbolized_leaves_function(symbols, transfer)) {
        bool same_file =
            frame_has_line(from) && frame_has_line(to) && strcmp(from->file, to->file) == 0;
        return same_file ? symbolized_format(symbols, "line %" PRIu32, to->line) : position;
    }
    const Location *target = symbolized_location(symbols, transfer->to);
    const char *function = describe_function(symbols, transfer->to, target->frames->len - 1);
    if (!returns && target->function_start == code_vaddr(transfer->to))
        return function;
    return symbolized_format(symbols, "%s in %s", position, function);
}
