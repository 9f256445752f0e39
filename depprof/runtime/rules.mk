# The library that `pathprof cc --deps` links into programs. Its speed is theirs, so it has flags
# of its own, and never sanitizers. The tests also use a build that checks its assertions, and in
# which tests/runtime/limits.c makes rare events common.

RUNTIME_SOURCES := $(wildcard depprof/runtime/*.c)
RUNTIME_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(RUNTIME_SOURCES))
RUNTIME := $(addprefix $(BUILD)/lib/pathprof/libpathprof-deps,.so .a)
CHECKED_RUNTIME := $(BUILD)/checked/libpathprof-deps.so
# A vector load of fields that were just stored singly would stall.
RUNTIME_CFLAGS ?= -O2 -g -fno-tree-vectorize
RUNTIME_CC = $(CC) -std=gnu11 -D_GNU_SOURCE -I. $(WARNINGS) -fPIC -fno-semantic-interposition \
	-fvisibility=hidden $(RUNTIME_CFLAGS)
# Its fork handlers and its record must outlast the dlclose() of a library that brought it in.
RUNTIME_LINK = -shared $(LDFLAGS) -Wl,-soname,$(@F),-z,relro,-z,now,-z,nodelete

all: $(RUNTIME)
sanitized: $(CHECKED_RUNTIME)

$(RUNTIME_OBJECTS): $(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(RUNTIME_CC) -DNDEBUG -MMD -MP -c $< -o $@

$(BUILD)/lib/pathprof/libpathprof-deps.so: $(RUNTIME_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(RUNTIME_LINK) $^ -o $@

$(BUILD)/lib/pathprof/libpathprof-deps.a: $(RUNTIME_OBJECTS)
	@mkdir -p $(@D)
	$(RM) $@
	$(AR) rcs $@ $^

# The objects stand for the headers that they depend on.
$(CHECKED_RUNTIME): $(RUNTIME_SOURCES) tests/runtime/limits.c $(RUNTIME_OBJECTS)
	@mkdir -p $(@D)
	$(RUNTIME_CC) $(RUNTIME_LINK) $(filter %.c,$^) -o $@
