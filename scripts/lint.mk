# The checks behind `make lint`. Each file is a target of its own, such as tidy/base/batch.c.

C_FILES := $(shell find $(wildcard $(FOLDERS) cli tests bench) -name '*.[ch]') \
	$(wildcard $(addsuffix /*/*.cc,$(FOLDERS)))
TIDY_CHECKS := $(addprefix tidy/,$(filter %.c,$(C_FILES)))
ANALYZER_CHECKS := $(addprefix analyze/,$(CORE_SOURCES) $(CLI_SOURCES) \
	$(wildcard depprof/runtime/*.c))
LINT_FLAGS := $(LANGUAGE)
# The default of 225,000 would alone take most of the time that CI has.
ANALYZER_EFFORT := -Xclang -analyzer-config -Xclang max-nodes=15000

.PHONY: lint lint-format lint-scripts lint-man $(TIDY_CHECKS) $(ANALYZER_CHECKS)

lint: lint-format lint-scripts lint-man $(TIDY_CHECKS) $(ANALYZER_CHECKS)

lint-format:
	@clang-format --dry-run --Werror $(C_FILES) $(wildcard report/html/*.js)

lint-scripts:
	shellcheck .ci/run $(wildcard tests/vm/* tests/install/*) tests/kernels/guest* completions/pathprof.bash \
		$(filter-out %.mk,$(wildcard scripts/*))
	$(PYTHON) -m flake8 tests bench
	$(PYTHON) -m mypy bench
	$(PYTHON) -m mypy --allow-untyped-defs tests

lint-man: $(MAN_PAGES)
	mandoc -Tlint -Werror $^

tidy/%.bpf.c: LINT_FLAGS = $(BPF_FLAGS)
$(TIDY_CHECKS): tidy/%:
	@clang-tidy --quiet $* -- $(LINT_FLAGS) $(ANALYZER_EFFORT) 2>/dev/null

$(ANALYZER_CHECKS): analyze/%:
	@$(CC) $(LINT_FLAGS) $(WARNINGS) -Werror -fanalyzer -O1 -S $* -o /dev/null
