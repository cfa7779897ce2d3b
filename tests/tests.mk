# SPDX-License-Identifier: GPL-2.0-or-later
# The test and lint targets, and the programs that the tests trace.

# As distributions build: optimized, and without frame pointers.
workload_flags := -O2 -g -fomit-frame-pointer -D_GNU_SOURCE -pthread -Wall -Wextra -Werror
workload_sources := $(wildcard tests/workloads/*.c tests/workloads/*.cc)
workloads := $(addprefix build/workloads/,$(basename $(notdir $(workload_sources))))
workload_headers := $(wildcard tests/workloads/*.h include/memtrace/*.h)

build/workloads/%: tests/workloads/%.c $(workload_headers)
	@mkdir -p $(@D)
	$(call quiet,CC) $(CC) $(workload_flags) -Iinclude -o $@ $<

build/workloads/%: tests/workloads/%.cc $(workload_headers)
	@mkdir -p $(@D)
	$(call quiet,CXX) $(CXX) -std=c++17 $(workload_flags) -Iinclude -o $@ $<

build/workloads/namesake: tests/workloads/namesake.c
	@mkdir -p $(@D)
	@$(CC) $(workload_flags) -DSECOND -c -o $@-second.o $<
	$(call quiet,CC) $(CC) $(workload_flags) -o $@ $< $@-second.o

.PHONY: test test-kernels test-programs lint

test-programs: build/fxtread build/unit/unit $(workloads)

# TESTS=PATTERN runs only those that match.
test:
	@tools/setup test
	@$(MAKE) -j"$$(nproc)" test-programs
	@tests/run '$(TESTS)'

test-kernels:
	@tools/setup test kernels
	@$(MAKE) -j"$$(nproc)" test-programs
	@tests/run -k 5.10,6.1,6.12,backport,debug '$(TESTS)'

lint:
	@tools/setup test lint
	@tools/lint $(base_flags) -Itests
