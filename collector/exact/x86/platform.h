/* Tells Valgrind's headers, which must come after it, that the tool is for x86-64 Linux. */
#pragma once

#define VALGRIND_PLATFORM "amd64-linux"

#define VGA_amd64 1
#define VGO_linux 1
#define VGP_amd64_linux 1
#define VGPV_amd64_linux_vanilla 1
