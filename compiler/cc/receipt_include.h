/* `pathprof cc` has GCC include this where only the source can carry a receipt through a link. */
#ifndef __ASSEMBLER__
#pragma GCC system_header
__asm__(PATHPROF_RECEIPT);
#endif
