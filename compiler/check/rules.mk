# The header that `pathprof cc` puts in users' compilations.
all: $(BUILD)/lib/pathprof/receipt.h

$(BUILD)/lib/pathprof/receipt.h: compiler/cc/receipt_include.h
	install -D -m 644 $< $@
