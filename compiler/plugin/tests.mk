# make test-gcc   runs the plugin's tests with each GCC in TEST_GCCS; TESTS='-k name' picks some
#
# It takes gcc-N, g++-N and gfortran-N from the PATH. Unless all are there, with their plugin
# headers, micromamba installs that version from conda-forge in CONDA_GCCS.

TEST_GCCS ?= 14 16
CONDA_GCCS ?= $(BUILD)/conda-gcc
PLUGIN_TESTS := $(addprefix tests/e2e/test_,gcc.py gcc_counts.py plugin.py marks.py stale.py stalls.py superblocks.py trust.py \
	parallelize.py cc_commands.py cc_identity.py cc_notices.py) $(wildcard tests/e2e/test_deps_*.py)

.PHONY: test-gcc
test-gcc: all sanitized $(PLUGIN_UNIT)
	set -e; for version in $(TEST_GCCS); do \
		tools='$(abspath $(BUILD))'/test-gcc/$$version; \
		scripts/select-gcc $$version "$$tools" '$(abspath $(CONDA_GCCS))'; \
		$(call plugin_warnings,"$$tools/g++"); \
		$(call build_plugin,"$$tools/gcc"); \
		PATH="$$tools:$$PATH" PATHPROF_BUILD=$(abspath $(BUILD)) \
			$(PYTHON) -m pytest -n $(TEST_JOBS) --dist loadgroup $(PLUGIN_TESTS) $(TESTS); \
	done
