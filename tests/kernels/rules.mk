# make test-kernels  runs look-ahead and the daemon on Debian's kernels under QEMU; it needs no rights
#     KERNELS='6.1 6.12 newest'   picks some; the default is the latest of each series
#     HOST_KERNELS='6.1'          picks fewer for hotplug, suspend, cgroup layouts and overlays
#     CLANGS='clang-14 clang-22'  the compilers of the BPF program to try

KERNELS ?=
HOST_KERNELS ?= $(KERNELS)
CLANGS ?= $(notdir $(CLANG))

.PHONY: test-kernels

# Only the loader differs between compilers. Ours comes first, so the archive's is left out.
$(BUILD)/kernels/%/pathprof: $(BUILD)/pathprof
	$(MAKE) BUILD=$(@D) CLANG=$* $(@D)/obj/collector/lookahead/program.o
	$(CC) $(CFLAGS) $(LDFLAGS) $(@D)/obj/collector/lookahead/program.o \
		$(call objects,$(CLI_SOURCES)) $(BUILD)/libpathprof.a $(LIBRARIES) -o $@

test-kernels: programs $(BUILD)/unit/test_process_files $(CLANGS:%=$(BUILD)/kernels/%/pathprof)
	PATHPROF_BUILD=$(abspath $(BUILD)) PATHPROF_KERNELS='$(KERNELS)' PATHPROF_CLANGS='$(CLANGS)' \
		PATHPROF_HOST_KERNELS='$(HOST_KERNELS)' \
		$(PYTHON) -m pytest tests/kernels/check_kernels.py tests/kernels/check_host.py $(TESTS)
