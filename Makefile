# make          builds the program and its man pages
# make test     runs every test under ASan and UBSan; TESTS='-k name' picks some
#               STRICT=1 fails each skip that an installation or root could have avoided
# make lint     checks format and runs the static analysers
# make bench    measures the figures in docs/performance.md; BENCH='name' picks some
# make fuzz     fuzzes each parser for FUZZ_SECONDS

BUILD ?= build
CFLAGS ?= -O2 -g
CXXFLAGS ?= -O1 -g1
CLANG ?= clang
# Debian keeps it where only root's PATH looks.
BPFTOOL ?= $(or $(shell command -v bpftool),/usr/sbin/bpftool)
PYTHON ?= /usr/bin/python3
FUZZ_SECONDS ?= 20
TEST_JOBS ?= 3
MAKEFLAGS += --no-builtin-rules --no-print-directory $(if $(filter 0,$(MAKELEVEL)),-j$(shell nproc))
export PYTHONDONTWRITEBYTECODE = 1
export PATHPROF_STRICT = $(STRICT)

PACKAGES := glib-2.0 inih json-c libbpf libdeflate libdw libelf libseccomp libxxhash libzstd sqlite3
# Debian gives libiberty's headers a folder of their own, and Fedora does not.
INCLUDES := -I. -isystem $(BUILD)/generated -idirafter /usr/include/libiberty \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PACKAGES)))
# The oldest GLib that we build with, so that a later one deprecates nothing that we need.
GLIB_VERSION := GLIB_VERSION_2_74
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -DGLIB_VERSION_MIN_REQUIRED=$(GLIB_VERSION) -pthread $(INCLUDES)
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wmissing-prototypes $(WERROR)
# The GCC plugin links the same objects into a shared library.
HARDENING := -fstack-protector-strong -fstack-clash-protection -fPIC -fno-semantic-interposition
LIBRARIES := $(shell pkg-config --libs $(PACKAGES)) -lZydis -liberty -lm -pthread
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
# Shared tails would add taken jumps to the interpreter's commonest paths.
BPF_FLAGS := -target bpf -mcpu=v3 -std=gnu11 -O2 -g -I. -D__TARGET_ARCH_x86 \
	-mllvm -enable-tail-merge=0 -mllvm -simplifycfg-sink-common=0 \
	-idirafter /usr/include/$(shell $(CC) -print-multiarch)

sources_in = $(sort $(wildcard $(foreach d,$(1),$(d)/*.c $(d)/*/*.c $(d)/*/*/*.c)))
FOLDERS := base binary collector estimator depprof db compiler report query recorder daemon
CORE_SOURCES := $(filter-out %.bpf.c %.main.c %.valgrind.c depprof/runtime/%,\
	$(call sources_in,$(FOLDERS)))
CLI_SOURCES := $(call sources_in,cli)
SUPPORT_SOURCES := $(filter-out %.bpf.c,$(call sources_in,tests/support))
UNIT_SOURCES := $(wildcard tests/unit/test_*.c)
FUZZ_SOURCES := $(wildcard tests/fuzz/fuzz_*.c)

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(UNIT_SOURCES))
FUZZERS := $(patsubst tests/fuzz/%.c,$(BUILD)/%,$(FUZZ_SOURCES))
MAN_PAGES := $(patsubst man/%.scd,$(BUILD)/man/%,$(wildcard man/*.scd))

.PHONY: all programs units sanitized test bench fuzz run-fuzzers clean
.SECONDARY:
.DELETE_ON_ERROR:

all: programs $(MAN_PAGES)
programs: $(BUILD)/pathprof
units: $(UNIT_TESTS)

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) $(HARDENING) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/generated/%.bpf.o: %.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -Wall -Wextra $(WERROR) -MMD -MP -c $< -o $@
	llvm-strip -g $@

$(BUILD)/generated/%.skel.h: $(BUILD)/generated/%.bpf.o
	$(BPFTOOL) gen skeleton $< > $@

# Generated headers count as system ones, which the compiler's dependency files leave out.
readers_of = $(call objects,$(1)) $(addprefix tidy/,$(1)) $(addprefix analyze/,$(1))
$(call readers_of,collector/lookahead/sampler.c tests/unit/test_loader.c): \
	$(BUILD)/generated/collector/lookahead/sampler.skel.h
$(call readers_of,tests/support/test_bed.c): $(BUILD)/generated/tests/support/replay.skel.h

# From an archive, a linker would silently take either of two functions with one name.
$(BUILD)/libpathprof.a: $(call objects,$(CORE_SOURCES))
	$(RM) $@
	$(AR) rcs $@ $^
	! nm -g --defined-only -j $@ | grep -v -e '^$$' -e '[:.]' | sort | uniq -d | grep .

$(BUILD)/libsupport.a: $(call objects,$(SUPPORT_SOURCES))
	$(RM) $@
	$(AR) rcs $@ $^

$(BUILD)/pathprof: $(call objects,$(CLI_SOURCES)) $(BUILD)/libpathprof.a
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,--as-needed,-z,relro,-z,now $^ $(LIBRARIES) -o $@

$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(BUILD)/libsupport.a $(BUILD)/libpathprof.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBRARIES) -lcmocka -o $@

$(BUILD)/fuzz_%: $(BUILD)/obj/tests/fuzz/fuzz_%.o $(BUILD)/obj/tests/fuzz/interning.o \
		$(BUILD)/libpathprof.a
	$(CC) $(CFLAGS) -fsanitize=fuzzer -Wl,--wrap=g_intern_string $^ $(LIBRARIES) -o $@

$(BUILD)/man/%: man/%.scd
	@mkdir -p $(@D)
	scdoc < $< > $@

sanitized:
	$(MAKE) BUILD=$(BUILD)/sanitized CFLAGS='-O1 -g1 $(SANITIZERS)' programs units

test: all sanitized
	PATHPROF_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest -n $(TEST_JOBS) --dist loadgroup $(TESTS)

bench: all
	PATHPROF_BUILD=$(abspath $(BUILD)) $(PYTHON) -m bench $(BENCH)

# Clang takes a variable that exists only for its clean-up to be unused.
fuzz:
	$(MAKE) BUILD=$(BUILD)/fuzz CC=$(CLANG) \
		CFLAGS='-O1 -g1 $(SANITIZERS) -fsanitize=fuzzer-no-link -Wno-unused-variable' run-fuzzers

run-fuzzers: $(addsuffix .run,$(FUZZERS))
$(BUILD)/fuzz_%.run: $(BUILD)/fuzz_%
	scripts/fuzz $(FUZZ_SECONDS) $<

clean:
	$(RM) -r $(BUILD)

include scripts/install.mk scripts/lint.mk $(wildcard */rules.mk */*/rules.mk)
-include $(shell find $(BUILD)/obj $(BUILD)/generated -name '*.d' 2>/dev/null)
