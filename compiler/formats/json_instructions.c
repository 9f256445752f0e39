/* The member of a JSON profile that holds PlacedInstruction. */
#include "compiler/formats/json_sections.h"

#include "base/json/instruction.h"
#include "base/json/write.h"

void json_instructions_print(FILE *stream, const ModuleProfile *profile)
{
    fputs(",\n\"instructions\":[", stream);
    for (guint i = 0; i < profile->instructions->len; i++) {
        const PlacedInstruction *each = &g_array_index(profile->instructions, PlacedInstruction, i);
        g_autoptr(json_object) item = json_object_new_object();
        json_put_instruction(item, &each->profile);
        json_object *places = json_put_list(item, "places");
        for (int depth = 0; depth < HINT_PLACES && each->places[depth].function; depth++) {
            json_object *place = json_append_object(places);
            json_put_text(place, "function", each->places[depth].function);
            json_put_count(place, "offset", each->places[depth].offset);
        }
        fputs(i ? ",\n" : "\n", stream);
        json_print_compact(item, stream);
    }
    fputc(']', stream);
}

void json_instructions_read(const JsonNode *module, ModuleProfile *profile)
{
    if (!json_field_is_present(module, "instructions"))
        return;
    FOR_EACH_ITEM (item, module, "instructions") {
        PlacedInstruction each = {.profile = json_field_instruction(&item)};
        FOR_EACH_ITEM (place, &item, "places")
            if (place.index < HINT_PLACES)
                each.places[place.index] =
                    (FunctionLine){json_field_text(&place, "function"),
                                   json_field_count(&place, "offset", UINT32_MAX)};
        g_array_append_val(profile->instructions, each);
    }
}
