#include "compiler/lines/instruction_places.h"

#include "base/sorted.h"

static void place(PlacedInstruction *instruction, const SourceMap *map, const SourceSpan *span)
{
    memset(instruction->places, 0, sizeof instruction->places);
    uint32_t line = span->line;
    for (uint32_t depth = 0, at = span->scope; depth < HINT_PLACES && at != NO_SCOPE; depth++) {
        const SourceScope *scope = &g_array_index(map->scopes, SourceScope, at);
        instruction->places[depth] =
            (FunctionLine){map->names->pdata[scope->name], line - scope->decl_line};
        line = scope->call_line;
        at = scope->caller;
    }
}

void instruction_places_set(ModuleProfile *profile, const SourceMap *map)
{
    GArray *all = profile->instructions;
    g_array_sort(all, by_first_address);
    PlacedInstruction *instructions = (PlacedInstruction *)all->data;
    /* From the end, so that of functions that were folded, the one that kept its code has it. */
    for (guint i = map->spans->len; i-- > 0;) {
        const SourceSpan *span = &g_array_index(map->spans, SourceSpan, i);
        for (guint at = first_at_least(all, 0, span->start);
             at < all->len && instructions[at].profile.address < span->end; at++)
            place(&instructions[at], map, span);
    }
}
