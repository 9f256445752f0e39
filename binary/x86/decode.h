/* Decodes one instruction with Zydis, without its operands. */
#pragma once

#include <Zydis/Zydis.h>
#include <stdbool.h>

static inline bool x86_decode(const uint8_t *bytes, size_t size, ZydisDecodedInstruction *decoded)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, size, decoded));
}
