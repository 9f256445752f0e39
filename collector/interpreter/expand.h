/*
 * Translates a block of the thread's code into the code cache, by filling in templates (form.h).
 *
 * A block runs on through conditional branches and calls. It ends after an instruction that does
 * not fall through, before one whose form is not known yet, and at each aligned boundary of
 * BLOCK_BYTES. So blocks that begin at different places soon join, and little is translated twice.
 *
 * An instruction's flags are left out if a later one of the block overwrites them all unread.
 */
#pragma once

#include "collector/interpreter/arch.h"

enum {
    UOPS_PER_EXPANSION = 16, /* the verifier walks each turn of a loop */
};

INLINE BlockPart *block_part(Machine *machine, __u64 number)
{
    OPAQUE(number);
    return &machine->block[number % MAX_BLOCK_INSTRUCTIONS];
}

OUT_OF_LINE int machine_find_form(Machine *machine, __u64 key)
{
    const CodeTables *tables = machine ? platform_code_tables(machine) : 0;
    return tables ? tables_find_form(tables, key) : STOP;
}

/* Reads the instruction at `at` in machine->code into machine->block. STOP if its form is new. */
OUT_OF_LINE int machine_split(Machine *machine, __u64 number, __u64 at, __u64 offset)
{
    const CodeTables *tables = machine ? platform_code_tables(machine) : 0;
    if (!tables)
        return STOP;
    BlockPart *part = block_part(machine, number);
    Instruction *instruction = &part->instruction;
    if (UNLIKELY(machine->segment.key == VDSO_FILE)) {
        instruction->key = vdso_key(offset);
        instruction->length = 1;
    } else {
        arch_split(&machine->code[at % BLOCK_BYTES], offset, instruction);
    }
    __u64 key = *(volatile __u64 *)&instruction->key;
    int index = form_place(key, 0);
    if (UNLIKELY(*(const volatile __u64 *)&tables->forms[index].key != key) &&
        (index = machine_find_form(machine, key)) < 0)
        return STOP;
    OPAQUE(index);
    part->form = tables->forms[index & (MAX_FORMS - 1)];
    instruction->parameters[PARAMETER_DISPLACEMENT] *= 1 << part->form.displacement_shift % 8;
    return 0;
}

INLINE __s64 parameter(const Instruction *instruction, __u64 number)
{
    return instruction->parameters[number % PARAMETER_COUNT];
}

/* A direct branch is followed only within its segment. */
INLINE __u32 unlinked_target(const Machine *machine, __u64 offset)
{
    return offset < machine->segment.size ? UNLINKED | offset : NO_UOP;
}

/* Writes a few of an instruction's micro-ops, after the first `done`. Says if more remain. */
OUT_OF_LINE int machine_expand(Machine *machine, __u64 number, __u64 done, __u32 position)
{
    const CodeTables *tables = machine ? platform_code_tables(machine) : 0;
    CodeCache *cache = tables ? platform_code_cache(machine) : 0;
    if (!cache)
        return false;
    const BlockPart *part = block_part(machine, number);
    const Instruction *from = &part->instruction;
    __u64 first = from->parameters[PARAMETER_FIRST_UOP] + done;
    __u64 count = part->form.count - done, source = part->form.first + done;
    KEEP_LOOP
    for (__u64 i = 0; i < count; i++) {
        if (i == UOPS_PER_EXPANSION)
            return true;
        const Template *template = &tables->templates[(source + i) % MAX_TEMPLATES];
        Uop *uop = &cache->uops[(first + i) % MAX_UOPS];
        OPAQUE(template);
        OPAQUE(uop);
        __s64 imm = template->uop.imm + parameter(from, template->adds.imm);
        uop->operation = template->uop.operation;
        uop->dst = template->uop.dst + parameter(from, template->adds.dst);
        uop->a = template->uop.a + parameter(from, template->adds.a);
        uop->b = template->uop.b + parameter(from, template->adds.b);
        uop->shift = template->uop.shift;
        uop->aux = template->uop.aux + parameter(from, template->adds.aux);
        uop->condition = template->uop.condition + parameter(from, template->adds.condition);
        uop->imm = imm;
        uop->target = template->uop.target + parameter(from, template->adds.target);
        uop->position = position;
        if (UNLIKELY(imm != (__s32)imm)) {
            uop->operation = UOP_END;
            uop->aux = COUNTER_ENDED_INSTRUCTION;
        }
    }
    if (part->form.has_target)
        cache->uops[(first + count - 1) % MAX_UOPS].target = unlinked_target(
            machine, from->parameters[PARAMETER_NEXT] + from->parameters[PARAMETER_IMMEDIATE]);
    return false;
}

OUT_OF_LINE int machine_expand_rest(Machine *machine, __u64 number, __u32 position)
{
    for (int done = UOPS_PER_EXPANSION;
         done < 256 && machine_expand(machine, number, done, position);)
        done += UOPS_PER_EXPANSION;
    return 0;
}

/* Leaves each instruction of the block with the templates that it needs, and counts them. */
OUT_OF_LINE int machine_choose_templates(Machine *machine, __u64 count)
{
    if (!machine)
        return 0;
    __u64 live = ALL_FLAGS, uops = 0;
    KEEP_LOOP
    for (__u64 i = 0; i < MAX_BLOCK_INSTRUCTIONS && i < count; i++) {
        Form *form = &block_part(machine, count - 1 - i)->form;
        __u64 is_dead = ~mask_if(form->writes_flags & live);
        form->first += form->count & is_dead;
        uops += form->count = choose(is_dead, form->count_without_flags, form->count);
        live = (live & ~form->writes_flags) | -(__u64)form->reads_flags;
    }
    return uops;
}

/* Writes the instructions in machine->block to the cache. Returns the first micro-op, or NO_UOP. */
OUT_OF_LINE int machine_write_block(Machine *machine, __u64 count, __u64 offset)
{
    CodeCache *cache = machine ? platform_code_cache(machine) : 0;
    if (!cache)
        return NO_UOP;
    __u32 start = machine->segment.position + offset;
    __u64 uops = machine_choose_templates(machine, count);
    __u32 first = cache_allocate(cache, uops + block_part(machine, count - 1)->form.falls_through);
    if (first == NO_UOP)
        return NO_UOP;
    __u32 next = first;
    KEEP_LOOP
    for (__u64 i = 0; i < MAX_BLOCK_INSTRUCTIONS && i < count; i++) {
        BlockPart *part = &machine->block[i];
        part->instruction.parameters[PARAMETER_FIRST_UOP] = next;
        if (UNLIKELY(machine_expand(machine, i, 0, machine->segment.position + offset)))
            machine_expand_rest(machine, i, machine->segment.position + offset);
        next += part->form.count;
        offset += part->instruction.length;
    }
    count = machine_unbounded(machine, count);
    if (block_part(machine, count - 1)->form.falls_through)
        cache->uops[next % MAX_UOPS] = (Uop){UOP_GOTO, .target = unlinked_target(machine, offset),
                                             .position = machine->segment.position + offset};
    cache_publish(cache, start, machine->epoch, first);
    machine_charge(machine, count * COST_OF_TRANSLATION);
    return first;
}

/* Copies the bytes of a block to machine->code. Returns how many, or CODE_DIFFERS. */
OUT_OF_LINE int machine_fetch(Machine *machine, __u64 mapping_index, __u64 address, __u64 offset)
{
    if (!machine)
        return 0;
    if (machine->segment.key == VDSO_FILE)
        return 1;
    const Mapping *mapping = &machine->mappings[mapping_index % KNOWN_MAPPINGS];
    __u64 size = BLOCK_BYTES - offset % BLOCK_BYTES + ARCH_LONGEST_INSTRUCTION - 1;
    if (size > mapping->end - address)
        size = mapping->end - address;
    if (size > machine->segment.size - offset)
        size = machine->segment.size - offset;
    machine->fetched_mappings |= 1 << mapping_index % KNOWN_MAPPINGS;
    machine_charge(machine, COST_OF_LINE);
    return platform_read_code(machine, mapping, address, size);
}

/* Splits the `size` bytes in machine->code. Returns how many instructions, or STOP. */
OUT_OF_LINE int machine_read_block(Machine *machine, __u64 size, __u64 offset)
{
    if (!machine)
        return 0;
    __u64 at = 0;
    KEEP_LOOP
    for (int count = 0; count < MAX_BLOCK_INSTRUCTIONS; count++) {
        bool is_new = machine_split(machine, count, at, offset + at) < 0;
        at += machine->block[count].instruction.length;
        /* Bytes beyond the size are left over from another block. */
        if (at > size)
            return count;
        if (is_new)
            return count ?: STOP;
        if (!machine->block[count].form.falls_through || offset % BLOCK_BYTES + at >= BLOCK_BYTES)
            return count + 1;
    }
    return MAX_BLOCK_INSTRUCTIONS;
}

/*
 * Translates the block at `offset` in machine->segment. Returns its first micro-op; or STOP if the
 * decoder must first add its form; or CODE_DIFFERS; or NO_UOP if its page is not resident, or the
 * cache is full.
 */
INLINE int machine_translate(Machine *machine, __u64 mapping_index, __u64 address, __u64 offset)
{
    int size = machine_fetch(machine, mapping_index, address, offset);
    int count = size > 0 ? machine_read_block(machine, size, offset) : size;
    return count > 0 ? machine_write_block(machine, count, offset) : count;
}
