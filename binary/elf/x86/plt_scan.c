/*
 * Each linker has its own layouts and sizes, and few state them. In all of them a stub begins at a
 * multiple of 8 after a jump and its padding, and jumps through a slot that it addresses by rip.
 */
#include "binary/elf/plt_scan.h"

#include "binary/x86/decode.h"

enum {
    STUB_ALIGNMENT = 8,
    MODRM_RIP_RELATIVE = 5,
};

void plt_scan(const uint8_t *code, size_t size, uint64_t vaddr, GArray *stubs)
{
    ZydisDecodedInstruction instruction;
    PltStub stub = {.start = vaddr};
    bool after_jump = false;
    size_t at = 0;
    for (; at < size && x86_decode(code + at, size - at, &instruction); at += instruction.length) {
        if (instruction.mnemonic == ZYDIS_MNEMONIC_NOP ||
            instruction.mnemonic == ZYDIS_MNEMONIC_INT3)
            continue;
        if (after_jump && at % STUB_ALIGNMENT == 0) {
            stub.end = vaddr + at;
            if (stub.slot)
                g_array_append_val(stubs, stub);
            stub = (PltStub){.start = vaddr + at};
        }
        after_jump = instruction.mnemonic == ZYDIS_MNEMONIC_JMP;
        if (after_jump && instruction.raw.modrm.mod == 0 &&
            instruction.raw.modrm.rm == MODRM_RIP_RELATIVE)
            stub.slot = vaddr + at + instruction.length + instruction.raw.disp.value;
    }
    stub.end = vaddr + at;
    if (stub.slot)
        g_array_append_val(stubs, stub);
}
