# SPDX-License-Identifier: GPL-2.0-or-later
# What this machine's compiler and libraries offer. WITHOUT='NAME...' leaves out optional libraries.

ifneq ($(filter-out iberty lzma msgpack ncurses,$(WITHOUT)),)
$(error WITHOUT takes iberty, lzma, msgpack and ncurses, not $(WITHOUT))
endif

# $(call accepted,FLAGS) gives FLAGS if a program builds with them in silence, and nothing otherwise.
accepted = $(if $(shell echo 'int main(void) { return 0; }' | \
	$(CC) $(LDFLAGS) -x c - $(1) -o /dev/null 2>&1 || echo failed),,$(1))
# $(call found,NAMES) gives those that pkg-config knows.
found = $(foreach name,$(1),$(shell pkg-config --exists $(name) 2>/dev/null && echo $(name)))
optional = $(if $(filter $(1),$(WITHOUT)),,$(firstword $(2)))

# Events pass through several files each, so link-time inlining pays. clang may lack its plug-in.
lto := $(or $(call accepted,-flto=auto),$(call accepted,-flto))

required := libdw libelf libzstd zlib json-c $(if $(filter x86,$(cpu)),capstone)
iberty := $(call optional,iberty,$(or $(call accepted,-liberty -include libiberty/demangle.h),\
	$(call accepted,-liberty -include demangle.h)))
lzma := $(call optional,lzma,$(call found,liblzma))
msgpack := $(call optional,msgpack,$(call found,msgpack-c msgpack))
ncurses := $(call optional,ncurses,$(call found,ncursesw))

packages := $(required) $(lzma) $(msgpack) $(ncurses)
other_libraries := $(iberty) -lm -ldl -pthread
libraries = $(shell pkg-config --libs $(packages)) $(other_libraries)
library_flags := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I $(packages) 2>/dev/null)) \
	-DHAVE_IBERTY=$(if $(iberty),1,0) -DHAVE_LZMA=$(if $(lzma),1,0) \
	-DHAVE_MSGPACK=$(if $(msgpack),1,0) -DHAVE_NCURSES=$(if $(ncurses),1,0)
unbuildable_sources := $(if $(msgpack),,$(wildcard user/formats/memtrack_*.c)) \
	$(if $(ncurses),,user/report/top_screen.c)

# Rewritten only when a library comes or goes, and then everything is compiled again.
missing = $(filter-out $(call found,$(required)),$(required))
build/libraries: FORCE
	@[ -z '$(missing)' ] || { echo 'pkg-config cannot find $(missing): run tools/setup build.' >&2; exit 1; }
	@mkdir -p $(@D)
	@echo '$(library_flags)' | cmp -s - $@ || echo '$(library_flags)' >$@

.PHONY: FORCE
