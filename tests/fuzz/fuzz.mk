# SPDX-License-Identifier: GPL-2.0-or-later
# Each C file in this folder is a libFuzzer target. Uses variables of tests/unit/unit.mk.
#
#   make fuzz [FUZZ_SECONDS=60] [FUZZ_TARGETS='trace dump']
#
# A finding is saved as build/fuzz/TARGET-KIND-HASH; give it to build/fuzz/TARGET to run it again.

FUZZ_CC ?= clang
FUZZ_SECONDS ?= 60
fuzz_targets := $(basename $(notdir $(wildcard tests/fuzz/*.c)))
FUZZ_TARGETS ?= $(fuzz_targets)

fuzz_objects := $(patsubst %.c,build/fuzz/%.o,$(library_sources) tests/unit/fixtures.c \
	tests/unit/scribbler.c)
# The targets' own messages go nowhere; libFuzzer and the sanitizers keep their copy of stderr.
fuzz_options = -max_total_time=$(FUZZ_SECONDS) -timeout=10 -close_fd_mask=2 -malloc_limit_mb=1000000
# msgpack-c asks for as much as an array claims to need, and copes with a refusal.
fuzz_environment := ASAN_OPTIONS=allocator_may_return_null=1:max_allocation_size_mb=256

.PHONY: fuzz $(fuzz_targets:%=fuzz-%)

fuzz:
	@tools/setup build fuzz
	@$(MAKE) $(FUZZ_TARGETS:%=fuzz-%)

# The corpus is kept, so each run goes on from the last.
$(fuzz_targets:%=fuzz-%): fuzz-%: build/fuzz/% build/fuzz/write-seeds
	@mkdir -p build/fuzz/corpus/$*
	@build/fuzz/write-seeds $* build/fuzz/corpus/$*
	$(call quiet,FUZZ) $(fuzz_environment) $< $(fuzz_options) -artifact_prefix=$<- build/fuzz/corpus/$* \
		2>$<.log || { grep -v '^#[0-9]' $<.log | tail -n 80 >&2; exit 1; }
	@grep DONE $<.log

$(fuzz_targets:%=build/fuzz/%): build/fuzz/%: build/fuzz/tests/fuzz/%.o $(fuzz_objects)
	$(call quiet,LD) $(FUZZ_CC) $(sanitizer_flags) -fsanitize=fuzzer -o $@ $^ $(libraries)

build/fuzz/write-seeds: $(fuzz_objects) build/fuzz/tests/fuzz/seeds/write-seeds.o \
		build/fuzz/tests/unit/fxt_vectors.o
	$(call quiet,LD) $(FUZZ_CC) $(sanitizer_flags) -o $@ $^ $(libraries)

build/fuzz/%.o: %.c build/libraries
	@mkdir -p $(@D)
	$(call quiet,CC) $(FUZZ_CC) $(base_flags) -Itests $(sanitizer_flags) \
		-fsanitize=fuzzer-no-link -MMD -MP -c -o $@ $<

-include $(wildcard build/fuzz/tests/*/*.d build/fuzz/tests/*/*/*.d)
