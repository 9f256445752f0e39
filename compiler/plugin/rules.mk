# The GCC plugin. `pathprof cc` compiles its C++ for each GCC on first use, so this only builds its
# C as a library, and puts that and the C++ beside the program. Neither ever has sanitizers.
#
# make PLUGIN_GCCS='gcc-12 gcc-14'   has `pathprof cc` build it now for these, if they can have it

PLUGIN_GCCS ?= gcc
SUPPORT_FILES := $(BUILD)/lib/pathprof
PLUGIN_LIBRARY := $(SUPPORT_FILES)/libpathprof-plugin.so
PLUGIN_DIGEST := $(SUPPORT_FILES)/plugin-source/digest
# GCC's headers take most of the time, so all files are compiled as one.
PLUGIN_UNIT := $(BUILD)/generated/plugin_unit.cc
PLUGIN_SOURCES := $(sort $(wildcard depprof/plugin/*.cc compiler/plugin/*.cc compiler/plugin/*/*.cc))
# Whatever of ours the C++ includes. -MG passes over GCC's own headers, which may be missing.
PLUGIN_FILES := $(PLUGIN_SOURCES) compiler/plugin/options base/gcc/include/gmp.h $(sort $(wildcard \
	$(filter %.h,$(shell $(CC) -MM -MG -nostdinc -I. -xc $(PLUGIN_SOURCES)))))
PLUGIN_LIBRARY_ROOTS := $(wildcard compiler/plugin/*.c compiler/plugin/*/*.c) base/instruction.c base/loop.c depprof/routines.c \
	binary/marks/name_hash.c $(addprefix compiler/,independent.c profile/hint.c profile/mark_count.c)

# The options with which the GCC in $(1) checks the source.
plugin_check_flags = $(file <compiler/plugin/options) -I. -isystem base/gcc/include \
	-isystem "$$($(1) -print-file-name=plugin)/include"
plugin_warnings = $(1) $(call plugin_check_flags,$(1)) -Wall -Wextra -Wshadow -Werror \
	-fsyntax-only $(PLUGIN_UNIT)
# With this cache, the plugin lands where the program looks first. A cache is private to its user.
build_plugin = (XDG_CACHE_HOME='$(abspath $(BUILD))/lib' \
	$(BUILD)/pathprof cc --deps $(1) -S -xc - -o /dev/null </dev/null && \
	chmod -R a+rX $(SUPPORT_FILES)/plugins)

.PHONY: plugins lint-plugin
all: plugins

plugins: $(BUILD)/pathprof $(PLUGIN_DIGEST)
	@for gcc in $(PLUGIN_GCCS); do $(call build_plugin,$$gcc) || \
		echo "Going on without a plugin for $$gcc; 'pathprof cc' tries again on first use." >&2; done

$(PLUGIN_LIBRARY): $(call objects,$(PLUGIN_LIBRARY_ROOTS)) $(BUILD)/libpathprof.a \
		compiler/plugin/exports.map
	@mkdir -p $(@D)
	$(CC) -shared $(LDFLAGS) -Wl,-soname,$(@F),--version-script,$(filter %.map,$^) \
		-Wl,--as-needed,--gc-sections,-z,defs,-z,relro,-z,now $(filter-out %.map,$^) $(LIBRARIES) -o $@

$(PLUGIN_UNIT): $(PLUGIN_SOURCES)
	@mkdir -p $(@D)
	printf '#include "%s" // NOLINT(bugprone-suspicious-include)\n' $^ > $@

# The digest is part of each plugin's name. It is taken here, because packaging strips the library.
$(PLUGIN_DIGEST): $(PLUGIN_FILES) $(PLUGIN_UNIT) $(PLUGIN_LIBRARY) compiler/cc/plugin.c
	cat $^ | sha256sum > $(BUILD)/generated/plugin_digest
	cmp -s $(BUILD)/generated/plugin_digest $@ || $(RM) -r $(@D) $(SUPPORT_FILES)/plugins
	mkdir -p $(@D)
	cp --parents $(PLUGIN_FILES) $(@D)
	cp $(PLUGIN_UNIT) $(@D)
	cp $(BUILD)/generated/plugin_digest $@

# One by one, because the analyzer passes over included files. The dependence pass would take long.
PLUGIN_CHECKS := $(addprefix tidy/,$(filter-out depprof/%,$(PLUGIN_SOURCES)) $(PLUGIN_UNIT))
.PHONY: $(PLUGIN_CHECKS)
lint: lint-plugin $(PLUGIN_CHECKS)

lint-plugin: $(PLUGIN_UNIT)
	@$(call plugin_warnings,$(CXX))

$(PLUGIN_CHECKS): tidy/%: %
	@clang-tidy --quiet --config-file=.clang-tidy $* -- $(call plugin_check_flags,$(CXX)) \
		$(ANALYZER_EFFORT) 2>/dev/null

include compiler/plugin/tests.mk
