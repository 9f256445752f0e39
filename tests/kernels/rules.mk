# make test-kernels  runs look-ahead and the daemon on Debian's kernels under QEMU; it needs no rights
#     KERNELS='6.1 6.12 newest'   picks some; the default is the latest of each series
#     CLANGS='clang-14 clang-22'  the compilers of the BPF program to try
# make test-host     runs the daemon through hotplug, suspend, cgroup layouts and overlays on KERNELS

KERNELS ?=
CLANGS ?= $(notdir $(CLANG))

.PHONY: test-kernels test-host

# Only the loader differs between compilers. Ours comes first, so the archive's is left out.
$(BUILD)/kernels/%/pathprof: $(BUILD)/pathprof
	$(MAKE) BUILD=$(@D) CLANG=$* $(@D)/obj/collector/lookahead/sampler.o
	$(CC) $(CFLAGS) $(LDFLAGS) $(@D)/obj/collector/lookahead/sampler.o \
		$(call objects,$(CLI_SOURCES)) $(BUILD)/libpathprof.a $(LIBRARIES) -o $@

test-kernels: programs $(CLANGS:%=$(BUILD)/kernels/%/pathprof)
	PATHPROF_BUILD=$(abspath $(BUILD)) PATHPROF_KERNELS='$(KERNELS)' PATHPROF_CLANGS='$(CLANGS)' \
		$(PYTHON) -m pytest tests/kernels/check_kernels.py $(TESTS)

test-host: programs $(BUILD)/unit/test_mapped_file
	PATHPROF_BUILD=$(abspath $(BUILD)) PATHPROF_KERNELS='$(KERNELS)' PATHPROF_CLANGS= \
		$(PYTHON) -m pytest tests/kernels/check_host.py $(TESTS)
