# SPDX-License-Identifier: GPL-2.0-or-later
# install, uninstall, deb, rpm and static. None needs kernel headers.

PREFIX ?= /usr/local
version := $(shell sed -n 's/^\#define MT_RELEASE "\(.*\)"/\1/p' include/memtrace/device.h)
root = $(DESTDIR)$(PREFIX)
# At any depth, and for every CPU, since one package serves them all.
module_sources = Kbuild kmod/compiler $(shell find kmod include/memtrace -name '*.[chS]')

.PHONY: install install-reader install-module-source uninstall deb rpm static

install: install-reader install-module-source

READER ?= build/fxtread
install-reader: $(READER) build/fxtread.1
	install -D -m 755 $(READER) '$(root)/bin/fxtread'
	install -D -m 644 build/libmemtrace.so '$(root)/lib/memtrace/libmemtrace.so'
	install -D -m 644 include/memtrace/annotate.h '$(root)/include/memtrace/annotate.h'
	install -D -m 644 build/fxtread.1 '$(root)/share/man/man1/fxtread.1'
	install -D -m 644 tools/package/completion.bash '$(root)/share/bash-completion/completions/fxtread'
	install -D -m 644 docs/memtrace.rules.yml '$(root)/share/memtrace/memtrace.rules.yml'

install-module-source:
	@for file in $(module_sources); do \
		install -D -m 644 $$file '$(root)/src/memtrace-$(version)/'$$file || exit; \
	done
	sed 's/@VERSION@/$(version)/' tools/package/dkms.conf | \
		install -m 644 /dev/stdin '$(root)/src/memtrace-$(version)/dkms.conf'

uninstall:
	rm -f '$(root)/bin/fxtread' '$(root)/share/man/man1/fxtread.1' \
		'$(root)/share/bash-completion/completions/fxtread'
	rm -rf '$(root)/lib/memtrace' '$(root)/include/memtrace' '$(root)/share/memtrace' \
		'$(root)/src/memtrace-$(version)'

build/fxtread.1: tools/package/fxtread.1.in tools/package/man build/fxtread
	$(call quiet,MAN) tools/package/man build/fxtread $(version) <$< >$@

deb:
	@tools/setup package
	@$(MAKE) -j"$$(nproc)" build/fxtread.1
	@tools/package/deb $(version)

# Where rpm does not manage the machine's libraries, the package cannot depend on them.
rpm_reader = $(shell rpm -qf /usr/bin/env >/dev/null 2>&1 && echo build/fxtread || echo build/static/fxtread)
rpm:
	@tools/setup package
	@$(MAKE) -j"$$(nproc)" build/fxtread.1 $(rpm_reader)
	@rm -rf build/rpm
	@MAKEFLAGS= rpmbuild --quiet -bb --build-in-place --define '_topdir $(CURDIR)/build/rpm/work' \
		--define '_rpmdir $(CURDIR)/build/rpm' --define 'memtrace_version $(version)' \
		--define '_build_name_fmt %%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm' \
		--define 'reader $(rpm_reader)' tools/package/memtrace.spec
	@rm -r build/rpm/work
	@ls build/rpm/*.rpm

static:
	@tools/setup package
	@$(MAKE) -j"$$(nproc)" build/static/fxtread

# The linker warns of what would need shared libraries at run time, which static.c guards.
build/release/tools/package/static.o: private lto :=
build/static/fxtread: $(reader_sources:%.c=build/release/%.o) build/release/tools/package/static.o
	@mkdir -p $(@D)
	$(call quiet,LD) $(CC) $(CFLAGS) $(lto) -static -s $(LDFLAGS) -o $@ $^ \
		-Wl,--wrap=dlopen,--wrap=__libc_dlopen_mode \
		$$(pkg-config --static --libs $(packages)) $(other_libraries) 2>$@.log || \
		{ cat $@.log >&2; exit 1; }
