# SPDX-License-Identifier: GPL-2.0-or-later
KDIR ?= /lib/modules/$(shell uname -r)/build
CFLAGS ?= -O2 -g
MAKEFLAGS += --no-print-directory

packages := libdw libelf libzstd liblzma zlib capstone json-c ncursesw \
	$(shell pkg-config --exists msgpack-c 2>/dev/null && echo msgpack-c || echo msgpack)
warnings := -Wall -Wextra -Werror -Wshadow -Wmissing-prototypes -Wno-missing-field-initializers
base_flags := -std=gnu11 -D_GNU_SOURCE -Iinclude -Iuser -pthread $(warnings) $(CPPFLAGS)
libraries = $(shell pkg-config --libs $(packages)) -liberty -lm -pthread

reader_sources := $(wildcard user/*/*.c user/*/*/*.c)
# Everything but main(), for tests to link.
library_sources := $(filter-out user/cli/main.c,$(reader_sources))

quiet = $(if $(V),,@printf '  %-7s %s\n' '$(1)' '$@';)

.PHONY: all reader module demo clean
.DELETE_ON_ERROR:

all: reader module

reader: build/fxtread

# It has flags of its own: it must load under any C library, and so needs none of glibc's extras.
build/libmemtrace.so: $(wildcard agent/*.[ch] agent/*/*.c include/memtrace/*.h include/memtrace/*/*.h)
	@mkdir -p $(@D)
	$(call quiet,CC) $(CC) -std=gnu11 -D_GNU_SOURCE -U_FORTIFY_SOURCE -Iinclude $(warnings) -O2 -g \
		-flto -fPIC -shared -fvisibility=hidden -fno-builtin-malloc -fno-strict-aliasing -fno-plt \
		-fasynchronous-unwind-tables -Wl,-z,now,-z,relro,-z,nodelete,-z,initfirst -o $@ $(filter %.c,$^)

build/fxtread: $(reader_sources:%.c=build/release/%.o)
	$(call quiet,LD) $(CC) $(CFLAGS) -flto=auto $(LDFLAGS) -o $@ $^ $(libraries)

# Events pass through several files each, so link-time inlining pays.
build/release/%.o: %.c | build/libraries-found
	@mkdir -p $(@D)
	$(call quiet,CC) $(CC) $(base_flags) $(CFLAGS) -flto -MMD -MP -c -o $@ $<

build/libraries-found:
	@mkdir -p build
	@pkg-config --exists $(packages) 2>/dev/null && \
		echo '#include <libiberty/demangle.h>' | $(CC) -E - >/dev/null 2>&1 || \
		{ echo "The reader's libraries are missing: run tools/setup build." >&2; exit 1; }
	@touch $@

# Kbuild writes beside its sources, so it is given links to them.
ifneq ($(wildcard $(KDIR)/Makefile),)
module:
	@[ "$$(cat build/module/kdir 2>/dev/null)" = '$(abspath $(KDIR))' ] || rm -rf build/module
	@mkdir -p build/module && echo '$(abspath $(KDIR))' >build/module/kdir
	@cp -rsf $(addprefix $(CURDIR)/,Kbuild kmod include) build/module
	@$(MAKE) -C $(KDIR) M=$(CURDIR)/build/module modules
	@cp build/module/memtrace.ko .
else
module:
	@echo "No kernel headers in $(KDIR), so no module: install linux-headers-$$(uname -r), or set KDIR." >&2
	@[ '$(origin KDIR)' = file ]
endif

demo:
	@tools/setup demo
	@$(MAKE) -j"$$(nproc)" reader
	@tools/demo

# The assembler embeds these, which the compiler does not note.
$(foreach kind,release unit fuzz,build/$(kind)/user/report/page/page.o): $(wildcard user/report/page/page.* user/report/page/script/*)
$(foreach kind,release unit fuzz,build/$(kind)/user/engines/agent/library.o): build/libmemtrace.so

clean:
	rm -rf build memtrace.ko

-include tools/package/package.mk tests/unit/unit.mk tests/fuzz/fuzz.mk tests/tests.mk tools/bench/bench.mk
-include $(wildcard build/*/user/*/*.d build/*/user/*/*/*.d)
