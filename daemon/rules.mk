# pathprofd.
# make test-vm  runs the packaged service on Debian 12's own kernel, under QEMU; it needs root

DAEMON_MAIN := daemon/pathprofd.main.c

.PHONY: test-vm analyze/$(DAEMON_MAIN)

programs: $(BUILD)/pathprofd

$(BUILD)/pathprofd: $(call objects,$(DAEMON_MAIN)) $(BUILD)/libpathprof.a
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,--as-needed,-z,relro,-z,now $^ $(LIBRARIES) -lsystemd -o $@

lint: analyze/$(DAEMON_MAIN)
analyze/$(DAEMON_MAIN):
	@$(CC) $(LINT_FLAGS) $(WARNINGS) -Werror -fanalyzer -O1 -S $(DAEMON_MAIN) -o /dev/null

$(BUILD)/vm/debian.img: tests/vm/build-image
	tests/vm/build-image $(abspath $(@D))

test-vm: deb $(BUILD)/vm/debian.img
	tests/vm/run $(abspath $(BUILD))/vm $(BUILD)/deb/pathprof_*.deb
