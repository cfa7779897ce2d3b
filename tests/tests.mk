# SPDX-License-Identifier: GPL-2.0-or-later
# The test and lint targets.

include tests/workloads/workloads.mk

.PHONY: test test-basic test-kernels test-programs workloads ledger-programs arm64-programs lint run-linters

workloads: $(workloads)

test-programs: build/fxtread build/sanitized/fxtread build/unit/unit $(workloads) $(addprefix build/python/,3.8 3.14 peers)

# What tools/arm64 builds for the pass arm64-short, and for the full ones.
ledger-programs: reader $(addprefix build/workloads/,known_totals known_totals-glibc known_totals-signed features libguarded_malloc.so)
arm64-programs: reader build/unit/unit $(workloads) $(addprefix build/python/3.,9 10 11 12 13 14)

# Without micromamba there is none, and the tests that need it say so.
build/python/%:
	@mkdir -p $(@D)
	$(call quiet,PYTHON) prefix=$$(tools/python $* $(if $(CROSS_COMPILE),arm64)) && ln -sfn "$$prefix" $@ || [ $$? = 77 ]

# The reader under ASan and UBSan, from the objects of tests/unit/unit.mk. The runtimes are linked
# statically: the shared ASan refuses to start behind an LD_PRELOAD, and the shared UBSan ignores log_path.
build/sanitized/fxtread: $(patsubst %.c,build/unit/%.o,$(reader_sources) tests/harness/sanitizers.c)
	@mkdir -p $(@D)
	@ln -sf ../libmemtrace.so $(@D)
	$(call quiet,LD) $(CC) $(sanitizer_flags) -static-libasan -static-libubsan $(LDFLAGS) -o $@ $^ $(libraries)

# TESTS=PATTERN runs only those that match, and PASSES=NAME,... only those passes.
# With CI set, tests/run builds the debug kernel. The benchmarks' module is built to keep it in step with kmod/.
# Another release or CPU lacks some of the programs, and may not run the kernels' build tools.
ifneq ($(shell bash -c '. tools/lib.sh; own_suite' 2>/dev/null) $(cpu),bookworm x86)
test: test-basic
else
test:
	@tools/setup test $(if $(CI),kernels)
	@$(MAKE) -j"$$(nproc)" test-programs build/bench/floor.ko
	@tools/arm64 make $(if $(findstring arm64,$(PASSES)),arm64-programs,ledger-programs)
	@tests/run --passes '$(PASSES)' '$(TESTS)'
endif

basic_workloads := known_totals known_totals-glibc waiting stacks control_flow operators families charges storms \
	libplain_toy_malloc.so
test-basic:
	@echo "Running the unit tests and the basic ones, on this release's kernel. The rest need Debian 12 on x86-64."
	@tools/setup test-basic
	@$(MAKE) -s -j"$$(nproc)" build/fxtread build/unit/unit $(basic_workloads:%=build/workloads/%)
	@tests/run --passes basic-host,basic '$(TESTS)'

all_passes := host pythons secure-boot debug 5.10 6.1 6.12 backport sanitized \
	$(foreach kernel,arm64 arm64-6.12 arm64-16k,$(kernel) $(kernel)-agent)

# With the endurance tests at their full length.
test-kernels:
	@tools/setup test kernels
	@$(MAKE) -j"$$(nproc)" test-programs $(addprefix build/python/3.,9 10 11 12 13)
	@tools/arm64 make arm64-programs
	@tests/run --endurance --passes '$(or $(PASSES),$(all_passes))' '$(TESTS)'

# The flags say which libraries there are, so a second make works them out once those are installed.
lint:
	@tools/setup test lint
	@$(MAKE) run-linters

run-linters:
	@tools/lint $(base_flags) -Itests
