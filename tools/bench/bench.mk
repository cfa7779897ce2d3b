# SPDX-License-Identifier: GPL-2.0-or-later
# make bench [BENCH='guest files']: see tools/bench/run --help.

.PHONY: bench bench-programs

bench:
	@tools/setup demo bench
	@$(MAKE) -j"$$(nproc)" bench-programs
	@tools/bench/run $(BENCH)

bench-programs: reader build/workloads/loads $(addprefix build/bench/,pairs pause kernel_calls table synthetic threads floor.ko)

# With frame pointers, without which the eBPF tracers would have no stacks to pay for.
build/bench/pairs build/bench/pause build/bench/kernel_calls build/bench/table: build/bench/%: tools/bench/%.c
	@mkdir -p $(@D)
	$(call quiet,CC) $(CC) $(base_flags) -O2 -g -fno-omit-frame-pointer -o $@ $<

build/bench/threads: tools/bench/threads.cc
	@mkdir -p $(@D)
	$(call quiet,CXX) $(CXX) -Wall -Wextra $(werror) -O2 -g -pthread -o $@ $<

build/bench/synthetic: build/release/tools/bench/synthetic.o $(library_sources:%.c=build/release/%.o)
	@mkdir -p $(@D)
	$(call quiet,LD) $(CC) $(CFLAGS) $(lto) -o $@ $^ $(libraries)

build/bench/floor.ko: $(wildcard tools/bench/floor/*) Kbuild kmod/compat.h $(wildcard kmod/arch/*)
	@mkdir -p $(@D)/floor
	@cp tools/bench/floor/* $(@D)/floor
	@ln -sf $(addprefix $(CURDIR)/,kmod include) $(@D)/floor
	@cp Kbuild $(@D)/floor/Kbuild.memtrace
	$(call quiet,KBUILD) MAKEFLAGS= make -s -C "$$(tools/kernel headers 6.1)" M=$(CURDIR)/$(@D)/floor
	@cp $(@D)/floor/floor.ko $@

-include build/release/tools/bench/synthetic.d
