# The GCC plugin. `pathprof cc` compiles its C++ for each GCC on first use, so this only builds its
# C as a library, and puts that and the C++ beside the program. Neither ever has sanitizers.
#
# make PLUGIN_GCCS='gcc-12 gcc-14'   has `pathprof cc` build it now for these, if they can have it

PLUGIN_GCCS ?= gcc
COMPANIONS := $(BUILD)/lib/pathprof
PLUGIN_LIBRARY := $(COMPANIONS)/libpathprof-plugin.so
PLUGIN_DIGEST := $(COMPANIONS)/plugin-source/digest
# GCC's headers take most of the time, so all files are compiled as one.
PLUGIN_UNIT := $(BUILD)/generated/plugin_unit.cc
PLUGIN_SOURCES := $(sort $(wildcard compiler/gcc/*.cc))
PLUGIN_FILES := $(PLUGIN_SOURCES) compiler/gcc/options \
	$(sort $(wildcard compiler/gcc/*.h compiler/gcc/include/*.h)) \
	$(addprefix base/,compare.h loop_flags.h source_hash.h syntax.h) binary/block_mark.h \
	$(addprefix compiler/,guard.h independent.h knowledge.h mark_counts.h mark_fact.h mark_path.h \
		path_code.h superblock_plan.h unit_hash.h) \
	$(addprefix depprof/,description.h routines.h runtime/abi.h)
PLUGIN_LIBRARY_ROOTS := base/loop.c depprof/routines.c $(addprefix compiler/,\
	guard.c independent.c knowledge.c mark_counts.c mark_facts.c mark_path.c superblock_plan.c \
	unit_hash.c)

# The options with which the GCC in $(1) checks the source.
plugin_check_flags = $(file <compiler/gcc/options) -I. -isystem compiler/gcc/include \
	-isystem "$$($(1) -print-file-name=plugin)/include"
plugin_warnings = $(1) $(call plugin_check_flags,$(1)) -Wall -Wextra -Wshadow -Werror \
	-fsyntax-only $(PLUGIN_UNIT)
# With this cache, the plugin lands where the program looks first. A cache is private to its user.
build_plugin = (XDG_CACHE_HOME='$(abspath $(BUILD))/lib' \
	$(BUILD)/pathprof cc --deps $(1) -S -xc - -o /dev/null </dev/null && \
	chmod -R a+rX $(COMPANIONS)/plugins)

.PHONY: plugins lint-plugin
all: plugins

plugins: $(BUILD)/pathprof $(PLUGIN_DIGEST)
	@for gcc in $(PLUGIN_GCCS); do $(call build_plugin,$$gcc) || \
		echo "Going on without a plugin for $$gcc; 'pathprof cc' tries again on first use." >&2; done

$(PLUGIN_LIBRARY): $(call objects,$(PLUGIN_LIBRARY_ROOTS)) $(BUILD)/libpathprof.a \
		compiler/gcc/exports.map
	@mkdir -p $(@D)
	$(CC) -shared $(LDFLAGS) -Wl,-soname,$(@F),--version-script,$(filter %.map,$^) \
		-Wl,--as-needed,--gc-sections,-z,defs,-z,relro,-z,now $(filter-out %.map,$^) $(LIBRARIES) -o $@

$(PLUGIN_UNIT): $(PLUGIN_SOURCES)
	@mkdir -p $(@D)
	printf '#include "%s" // NOLINT(bugprone-suspicious-include)\n' $^ > $@

# The digest is part of each plugin's name. It is taken here, because packaging strips the library.
$(PLUGIN_DIGEST): $(PLUGIN_FILES) $(PLUGIN_UNIT) $(PLUGIN_LIBRARY) compiler/cc_plugin_build.c
	cat $^ | sha256sum > $(BUILD)/generated/plugin_digest
	cmp -s $(BUILD)/generated/plugin_digest $@ || $(RM) -r $(@D) $(COMPANIONS)/plugins
	mkdir -p $(@D)
	cp --parents $(PLUGIN_FILES) $(@D)
	cp $(PLUGIN_UNIT) $(@D)
	cp $(BUILD)/generated/plugin_digest $@

# One by one, because the analyzer passes over included files. The dependence pass would take long.
PLUGIN_CHECKS := $(addprefix tidy/,$(filter-out compiler/gcc/deps%,$(PLUGIN_SOURCES)) $(PLUGIN_UNIT))
.PHONY: $(PLUGIN_CHECKS)
lint: lint-plugin $(PLUGIN_CHECKS)

lint-plugin: $(PLUGIN_UNIT)
	@$(call plugin_warnings,$(CXX))

$(PLUGIN_CHECKS): tidy/%: %
	@clang-tidy --quiet --config-file=.clang-tidy $* -- $(call plugin_check_flags,$(CXX)) \
		$(ANALYZER_EFFORT) 2>/dev/null

include compiler/gcc/tests.mk
