# SPDX-License-Identifier: GPL-2.0-or-later
KDIR ?= /lib/modules/$(shell uname -r)/build
CFLAGS ?= -O2 -g
MAKEFLAGS += --no-print-directory

# The folder of each arch/ that is built.
cpu := $(if $(findstring aarch64,$(shell $(CC) -dumpmachine)),arm64,x86)
other_cpu := $(filter-out $(cpu),arm64 x86)

include tools/libraries.mk

# A new compiler's new warning must not stop a user's build, so only .ci/run sets this.
werror := $(if $(MEMTRACE_WERROR),-Werror)
warnings := -Wall -Wextra $(werror) -Wshadow -Wmissing-prototypes -Wno-missing-field-initializers
base_flags := -std=gnu11 -D_GNU_SOURCE -Iinclude -Iuser -pthread $(warnings) $(library_flags) $(CPPFLAGS)

reader_sources := $(filter-out $(unbuildable_sources) user/arch/$(other_cpu)/%,$(wildcard user/*/*.c user/*/*/*.c))
# Everything but main(), for tests to link.
library_sources := $(filter-out user/cli/main.c,$(reader_sources))

quiet = $(if $(V),,@printf '  %-7s %s\n' '$(1)' '$@';)

.PHONY: all reader module demo clean
.DELETE_ON_ERROR:

all: reader module
.DEFAULT_GOAL := all

reader: build/fxtread

agent_files := $(wildcard agent/*.[ch] agent/channel/*.[ch] agent/stacks/*.[ch] agent/arch/*.* agent/arch/$(cpu)/*.h \
	include/memtrace/*.h include/memtrace/*/*.h include/memtrace/arch/*/*.h)
# gcc's atomics for arm64 would otherwise ask the C library what the CPU has.
agent_flags_arm64 := $(call accepted,-mno-outline-atomics) -Wl,-z,max-page-size=65536
inline_flags_arm64 := -mgeneral-regs-only
inline_flags_x86 := -mno-sse -mno-mmx -Wl,-z,max-page-size=4096
agent_flags := -std=gnu11 -D_GNU_SOURCE -U_FORTIFY_SOURCE -Iinclude $(warnings) -O2 -g $(lto) -fPIC -shared \
	-fvisibility=hidden -fno-strict-aliasing -fasynchronous-unwind-tables $(call accepted,-z nopack-relative-relocs) \
	$(agent_flags_$(cpu))

# It has flags of its own: it must load under musl and glibc 2.17, and so needs no later extras.
build/libmemtrace.so: $(agent_files) $(wildcard agent/preload/*.[ch]) agent/arch/$(cpu)/stubs.S
	@mkdir -p $(@D)
	$(call quiet,CC) $(CC) $(agent_flags) -fno-builtin-malloc -fno-plt \
		-Wl,-z,now,-z,relro,-z,nodelete,-z,initfirst -o $@ $(filter %.c %.S,$^)

# It runs before a program has a thread pointer, through which a stack protector finds its canary.
# Sanitizers follow frame pointers through it.
build/libmemtrace-inline.so: $(agent_files) $(wildcard agent/inline/*.[ch]) agent/arch/$(cpu)/hooks.S
	@mkdir -p $(@D)
	$(call quiet,CC) $(CC) $(agent_flags) -DMT_INLINE_AGENT $(inline_flags_$(cpu)) -fno-stack-protector -nostdlib \
		-fno-omit-frame-pointer -Wl,-e,image,-Bsymbolic,--no-undefined,--eh-frame-hdr,-z,norelro -o $@ $(filter %.c %.S,$^)

build/fxtread: $(reader_sources:%.c=build/release/%.o)
	$(call quiet,LD) $(CC) $(CFLAGS) $(lto) $(LDFLAGS) -o $@ $^ $(libraries)
	@[ '$(CROSS_COMPILE)' ] || $@ --version | sed -n '2,$$s/^/note: /p' >&2

build/release/%.o: %.c build/libraries
	@mkdir -p $(@D)
	$(call quiet,CC) $(CC) $(base_flags) $(CFLAGS) $(lto) -MMD -MP -c -o $@ $<

# Kbuild writes beside its sources, so it is given links to them.
ifneq ($(wildcard $(KDIR)/Makefile),)
module:
	@[ "$$(cat build/module/kdir 2>/dev/null)" = '$(abspath $(KDIR))' ] || rm -rf build/module
	@mkdir -p build/module && echo '$(abspath $(KDIR))' >build/module/kdir
	@cp -rsf $(addprefix $(CURDIR)/,Kbuild kmod include) build/module
	@$(MAKE) -C $(KDIR) M=$(CURDIR)/build/module \
		$(if $(MODULE_CC),CC='$(MODULE_CC)',$$(kmod/compiler $(KDIR))) modules
	@cp build/module/memtrace.ko .
else
module:
	@echo "No kernel headers in $(KDIR), so no module: install linux-headers-$$(uname -r) or kernel-devel, or set KDIR." >&2
	@[ '$(origin KDIR)' = file ]
endif

demo:
	@tools/setup demo
	@$(MAKE) -j"$$(nproc)" reader
	@tools/demo

# The assembler embeds these, which the compiler does not note.
$(foreach kind,release unit fuzz,build/$(kind)/user/report/page/page.o): $(wildcard user/report/page/page.* user/report/page/script/*)
$(foreach kind,release unit fuzz,build/$(kind)/user/engines/agent/library.o): build/libmemtrace.so
$(foreach kind,release unit fuzz,build/$(kind)/user/engines/inline/image.o): build/libmemtrace-inline.so
$(foreach kind,release unit fuzz,build/$(kind)/user/cli/doctor/building.o): kmod/compiler

clean:
	rm -rf build memtrace.ko

-include tools/package/package.mk tests/unit/unit.mk tests/fuzz/fuzz.mk tests/tests.mk tools/bench/bench.mk
-include $(wildcard build/*/user/*/*.d build/*/user/*/*/*.d)
