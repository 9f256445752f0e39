# The Valgrind tool of the exact source: a static program without libc, which pathprof embeds.

valgrind_variable = $(shell pkg-config --variable=$(1) valgrind)
TOOL := $(BUILD)/generated/exact-tool
TOOL_SOURCES := $(wildcard collector/exact/*.valgrind.c)
TOOL_FLAGS := -std=gnu11 -I. -isystem $(call valgrind_variable,includedir) \
	-include collector/exact/x86/platform.h
# Valgrind fixes the parameters of its callbacks.
TOOL_WARNINGS := $(WARNINGS) -Wno-unused-parameter

$(TOOL): $(TOOL_SOURCES) $(wildcard collector/exact/*.h collector/exact/*/*.h) \
		base/counter.h base/transfer.h collector/process/copied_page.h
	@mkdir -p $(@D)
	$(CC) $(TOOL_FLAGS) $(TOOL_WARNINGS) -O2 -fno-builtin -fno-stack-protector -fno-pie \
		-fno-strict-aliasing $(TOOL_SOURCES) -s -static -nostartfiles -nodefaultlibs \
		-u _start -Wl,--wrap=vgPlain_di_notify_mmap \
		-Wl,-Ttext-segment=$(call valgrind_variable,valt_load_address) \
		$(shell pkg-config --libs valgrind) -lgcc-sup-$(call valgrind_variable,platform) -o $@

$(BUILD)/obj/collector/exact/launcher.o: $(TOOL)
TOOL_PATH_FLAG := -DEXACT_TOOL='"$(TOOL)"'
$(BUILD)/obj/collector/exact/launcher.o: CPPFLAGS += $(TOOL_PATH_FLAG)
tidy/collector/exact/launcher.c analyze/collector/exact/launcher.c: LINT_FLAGS += $(TOOL_PATH_FLAG)

TOOL_CHECKS := $(addprefix analyze/,$(TOOL_SOURCES))
.PHONY: $(TOOL_CHECKS)
lint: $(TOOL_CHECKS)
tidy/%.valgrind.c: LINT_FLAGS = $(TOOL_FLAGS)
$(TOOL_CHECKS): analyze/%:
	@$(CC) $(TOOL_FLAGS) $(TOOL_WARNINGS) -Werror -fanalyzer -O1 -S $* -o /dev/null
