# SPDX-License-Identifier: GPL-2.0-or-later
# The test and lint targets.

include tests/workloads/workloads.mk

.PHONY: test test-kernels test-programs lint

test-programs: build/fxtread build/unit/unit $(workloads)

# TESTS=PATTERN runs only those that match.
test:
	@tools/setup test
	@$(MAKE) -j"$$(nproc)" test-programs
	@tests/run '$(TESTS)'

# With the endurance tests at their full length.
test-kernels:
	@tools/setup test kernels
	@$(MAKE) -j"$$(nproc)" test-programs
	@MEMTRACE_ROUNDS=100 MEMTRACE_PAUSE=60 tests/run -k debug,5.10,6.1,6.12,backport '$(TESTS)'

lint:
	@tools/setup test lint
	@tools/lint $(base_flags) -Itests
