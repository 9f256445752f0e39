#include "report/format/json.h"

void json_put_modules(json_object *object, const Profile *profile)
{
    json_object *list = json_put_list(object, "modules");
    for (guint i = 0; i < profile->modules->len; i++)
        json_put_module(json_append_object(list), profile->modules->pdata[i]);
}

static void put_frame(json_object *object, const Frame *frame)
{
    if (*frame->function)
        json_put_text(object, "function", frame->function);
    if (*frame->file)
        json_put_text(object, "file", frame->file);
    if (frame->line)
        json_put_count(object, "line", frame->line);
    if (frame->column)
        json_put_count(object, "column", frame->column);
}

void json_put_position(json_object *object, SymbolizedProfile *symbols, CodeAddress address)
{
    const Location *location = symbolized_location(symbols, address);
    json_put_count(object, "module", code_module(address));
    if (location->function_start)
        json_put_address(object, "function_start", location->function_start);
    put_frame(object, location_frame(location, 0));
    json_object *callers = location->frames->len > 1 ? json_put_list(object, "inlined_in") : NULL;
    for (guint i = 1; i < location->frames->len; i++)
        put_frame(json_append_object(callers), location_frame(location, i));
}

json_object *transfer_to_json(SymbolizedProfile *symbols, uint32_t index)
{
    const Transfer *transfer = symbolized_transfer(symbols, index);
    json_object *object = json_object_new_object();
    json_put_address(object, "from", code_vaddr(transfer->from));
    json_put_address(object, "to", code_vaddr(transfer->to));
    json_put_text(object, "kind",
                  transfer_is_unread(transfer) ? "unknown" : transfer_kind_names[transfer->kind]);
    json_put_text(object, "from_module", symbolized_module(symbols, transfer->from)->path);
    json_put_text(object, "to_module", symbolized_module(symbols, transfer->to)->path);
    json_put_position(json_put_object(object, "from_position"), symbols, transfer->from);
    json_put_position(json_put_object(object, "to_position"), symbols, transfer->to);
    Prediction prediction = profile_prediction(symbolized_profile(symbols), index);
    if (prediction.judged > 0) {
        json_put_count(object, "mispredicts", prediction.missed);
        json_put_number(object, "mispredict_rate",
                        MIN((double)prediction.missed / (double)prediction.judged, 1));
    }
    return object;
}
