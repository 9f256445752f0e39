#include "base/json/instruction.h"

#include <math.h>

#include "base/json/write.h"

static const char *held_key(const InstructionProfile *instruction)
{
    return instruction->kind == INSTRUCTION_BRANCH ? "taken" : "held";
}

/* With few digits, so that a profile is the same after it has been read and written. */
static void put_share(json_object *object, const char *key, double share)
{
    json_put_number(object, key, round(share * 1e4) / 1e4);
}

void json_put_instruction(json_object *object, const InstructionProfile *instruction)
{
    json_put_address(object, "address", code_vaddr(instruction->address));
    json_put_text(object, "kind", instruction_kind_names[instruction->kind]);
    json_put_count(object, "runs", instruction->runs);
    if (!instruction_has_address(instruction)) {
        put_share(object, held_key(instruction), instruction->held);
        put_share(object, "missed", instruction->missed);
        return;
    }
    json_put_count(object, "size", instruction->size);
    put_share(object, "time", instruction->time);
    json_put_count(object, "spread", (uint64_t)instruction->spread);
    put_share(object, "fresh", instruction->fresh);
    json_put_count(object, "stride", ABS(instruction->stride));
    json_put_flag(object, "descends", instruction->stride < 0);
    put_share(object, "strided", instruction->strided);
}

static double read_share(const JsonNode *node, const char *key)
{
    double share = json_field_number(node, key);
    if (share > 1)
        json_field_reject(node, key, "at most 1");
    return share;
}

InstructionProfile json_field_instruction(const JsonNode *node)
{
    InstructionProfile instruction = {.address = json_field_address(node, "address")};
    instruction.kind = json_field_choice(node, "kind", instruction_kind_names, INSTRUCTION_KINDS);
    instruction.runs = json_field_count(node, "runs", INT64_MAX);
    if (!instruction_has_address(&instruction)) {
        instruction.held = read_share(node, held_key(&instruction));
        instruction.missed = read_share(node, "missed");
        return instruction;
    }
    instruction.size = json_field_count(node, "size", MAX_LOAD_BYTES);
    instruction.time = read_share(node, "time");
    instruction.spread = (double)json_field_count(node, "spread", UINT64_C(1) << MAX_SPREAD_BITS);
    instruction.fresh = read_share(node, "fresh");
    instruction.stride = (int64_t)json_field_count(node, "stride", MAX_STRIDE);
    instruction.stride *= json_field_flag(node, "descends") ? -1 : 1;
    instruction.strided = read_share(node, "strided");
    return instruction;
}
