# SPDX-License-Identifier: GPL-2.0-or-later
# The programs that the tests trace. Each source in this folder is one; arch/, parts/, jobs/, python/ and driver/ have the rest.

from := tests/workloads
to := build/workloads
comma := ,
workload_headers := $(wildcard $(foreach folder,$(from) include/memtrace,$(folder)/*.h $(folder)/*/*.h $(folder)/*/*/*.h))
workloads := $(addprefix $(to)/,$(basename $(notdir $(wildcard $(from)/*.c $(from)/*.cc))))

# As distributions build: optimized, and without frame pointers.
workload_flags := -O2 -g -fomit-frame-pointer -D_GNU_SOURCE -pthread -Iinclude \
	-Wall -Wextra $(werror) -Wno-missing-field-initializers
beside := -L$(to) -Wl,-rpath,'$$ORIGIN'
private_jemalloc := -DPRIVATE_JEMALLOC $(to)/libshop.a -Wl,--exclude-libs,ALL -lm
# Landing pads, and on arm64 signed return addresses. Debian 12's start files have none, and would turn BTI off.
guarded_x86 := -fcf-protection
guarded_arm64 := -mbranch-protection=standard -mno-outline-atomics -nostartfiles
# The largest on which the tests run.
page := $(if $(filter x86,$(cpu)),4096,16384)
other_syntax_x86 := -masm=intel
compiler = $(if $(filter %.cc,$<),$(CXX) -std=c++17,$(CC))

define build_workload
@mkdir -p $(@D)
$(call quiet,CC) $(compiler) $(workload_flags) -o $@ $< $(extra) -ldl -lrt
endef

$(to)/%: $(from)/%.c $(workload_headers)
	$(build_workload)

$(to)/%: $(from)/%.cc $(workload_headers)
	$(build_workload)

# $(call variant,NAME,SOURCE,FLAGS)
define variant
workloads += $(to)/$(1)
$(to)/$(1): private extra = $(3)
$(to)/$(1): $(from)/$(2) $(workload_headers)
	$$(build_workload)
endef

$(eval $(call variant,known_totals-glibc,known_totals.c,))
$(eval $(call variant,known_totals-static,known_totals.c,-static))
$(eval $(call variant,known_totals-static-pie,known_totals.c,-static-pie))
$(eval $(call variant,known_totals-musl,known_totals.c,-DNO_PVALLOC))
$(eval $(call variant,known_totals-musl-static,known_totals.c,-DNO_PVALLOC -static))
$(eval $(call variant,known_totals-jemalloc,known_totals.c,-DNO_PVALLOC -ljemalloc))
$(eval $(call variant,known_totals-jemalloc-static,known_totals.c,-DNO_PVALLOC -l:libjemalloc_pic.a -lm))
$(eval $(call variant,known_totals-tcmalloc,known_totals.c,-ltcmalloc_minimal))
$(eval $(call variant,known_totals-mimalloc,known_totals.c,-lmimalloc))
$(eval $(call variant,known_totals-hasty,known_totals.c,$$(beside) -Wl$(comma)--no-as-needed -lhasty))
$(eval $(call variant,operators-static,operators.cc,-static-libstdc++ -l:libtcmalloc_minimal.a -rdynamic))
$(eval $(call variant,operators-linked,operators.cc,-ltcmalloc_minimal -Wl$(comma)-z$(comma)now))
$(eval $(call variant,libcxx_plugin.so,parts/cxx_plugin.cc,-shared -fPIC))
$(eval $(call variant,arena-c++,arena.c,$(other_syntax_$(cpu)) -no-pie -ffunction-sections -Wl$(comma)--gc-sections))
$(eval $(call variant,server-rebuilt,server.c,-O0))
$(eval $(call variant,families-static,families.c,-static))
$(eval $(call variant,durable-static,durable.c,-static))
$(eval $(call variant,libmortal.so,parts/mortal.c,-shared -fPIC))
$(eval $(call variant,callocs-glibc,callocs.c,))
$(eval $(call variant,namesake-second.o,namesake.c,-DSECOND -c))
$(eval $(call variant,libtoy_malloc.so,parts/toy_malloc.c,-shared -fPIC -fno-builtin $(guarded_$(cpu))))
$(eval $(call variant,libplain_toy_malloc.so,parts/toy_malloc.c,-shared -fPIC -fno-builtin $(guarded_$(cpu)) -DPLAIN_RETURN))
$(eval $(call variant,libshaped_malloc.so,parts/shaped_malloc.c,-shared -fPIC -fno-builtin))
$(eval $(call variant,libcounting_malloc.so,parts/counting_malloc.c,-shared -fPIC))
$(eval $(call variant,entries-shaped,entries.c,$$(beside) -lshaped_malloc))
$(eval $(call variant,entries-toy,entries.c,$$(beside) -lplain_toy_malloc))
$(eval $(call variant,libkeeper.so,parts/keeper.c,-shared -fPIC -Wl$(comma)-z$(comma)now))
$(eval $(call variant,libkeeper-jemalloc.so,parts/keeper.c,-shared -fPIC $$(private_jemalloc)))
$(eval $(call variant,libkeeper-needy.so,parts/keeper.c,-shared -fPIC -DNEEDS_WRAPPER $$(private_jemalloc)))
$(eval $(call variant,libhasty.so,parts/hasty.c,-shared -fPIC $$(beside) -z now -z initfirst))
$(eval $(call variant,keeper-address,parts/keeper.c,-DPROGRAM -fsanitize=address))
$(eval $(call variant,keeper-thread,parts/keeper.c,-DPROGRAM -fsanitize=thread))
$(eval $(call variant,keeper-jumping,parts/keeper.c,-DPROGRAM -DJUMPING_MALLOC))
$(eval $(call variant,keeper-jemalloc,parts/keeper.c,-DPROGRAM $$(private_jemalloc)))
$(eval $(call variant,libfirst_plugin.so,parts/plugin.c,-shared -fPIC))
$(eval $(call variant,libsecond_plugin.so,parts/plugin.c,-shared -fPIC -DNAME=second_plugin -DFRAME=40))
$(eval $(call variant,chain,parts/chain.c,))
$(eval $(call variant,libchain.so,parts/chain.c,-shared -fPIC -falign-functions=$(page)))
$(eval $(call variant,libchain-joined.so,parts/chain.c,-shared -fPIC -falign-functions=$(page) -z noseparate-code))
$(eval $(call variant,libchain-malloc.so,parts/chain.c,-shared -fPIC -fno-builtin $(from)/parts/toy_malloc.c))
$(eval $(call variant,libchain-huge.so,parts/chain.c,-shared -fPIC -z max-page-size=0x200000))
$(eval $(call variant,libshop.so.1.2.3,parts/shop.c,-shared -fPIC -Wl$(comma)-soname$(comma)libshop.so.1))
$(eval $(call variant,leaks-sanitized,leaks.cc,$$(with_shop) -fsanitize=address))
$(eval $(call variant,heaps_by_name-anonymous,heaps_by_name.c,-Wl$(comma)--build-id=none))
$(eval $(call variant,leaks-no-plt,leaks.cc,$$(with_shop) -fno-plt))
$(eval $(call variant,embedding,parts/embedding.c,-DPROGRAM -l:libpython3.11.so.1.0))
$(eval $(call variant,unloading,parts/embedding.c,-DUNLOADING))
$(eval $(call variant,lending,parts/embedding.c,-DLENDING -O0 -l:libpython3.11.so.1.0))
$(eval $(call variant,libchurning.so,parts/embedding.c,-shared -fPIC))
$(eval $(call variant,libforgetful.so,parts/forgetful.c,-shared -fPIC))
$(eval $(call variant,roots-static,roots.c,-static))
$(eval $(call variant,roots-jemalloc,roots.c,-ljemalloc))
$(eval $(call variant,roots-tcmalloc,roots.c,-ltcmalloc_minimal))
$(eval $(call variant,roots-mimalloc,roots.c,-lmimalloc))

ifeq ($(cpu),x86)
# Only gcc-multilib would put a link to these headers in /usr/include.
$(eval $(call variant,families-32,families.c,-m32 -idirafter /usr/include/x86_64-linux-gnu))
$(eval $(call variant,assembly,arch/x86/assembly.c,))
else
$(eval $(call variant,known_totals-signed,known_totals.c,-mbranch-protection=pac-ret+leaf+b-key))
$(eval $(call variant,libguarded_malloc.so,parts/toy_malloc.c,-shared -fPIC -fno-builtin $(guarded_arm64) -DPLAIN_RETURN \
	$(foreach name,malloc calloc realloc free,-D$(name)=mi_$(name))))
$(eval $(call variant,features,arch/arm64/features.c,$$(beside)))
endif

$(to)/libshop.so.1: $(to)/libshop.so.1.2.3
	@ln -sf $(<F) $@

with_shop = $(beside) -l:libshop.so.1
$(to)/leaks $(to)/leaks-sanitized $(to)/leaks-no-plt: $(to)/libshop.so.1
$(to)/leaks: private extra = $(with_shop)
$(to)/known_totals-musl $(to)/known_totals-musl-static $(to)/callocs: compiler = musl-gcc
$(to)/arena-c++: compiler = $(CXX) -x c++
$(to)/namesake: $(to)/namesake-second.o
$(to)/namesake: private extra = $@-second.o
$(to)/control_flow: $(to)/libtoy_malloc.so
$(to)/control_flow: private extra = $(beside) -ltoy_malloc
$(to)/moved_code: $(to)/libchain.so
$(to)/moved_code: private extra = $(beside) -lchain
$(to)/ciphers: private extra = -lcrypto
$(to)/known_totals-hasty: $(to)/libhasty.so
$(to)/entries-toy: $(to)/libplain_toy_malloc.so
$(to)/entries-shaped: $(to)/libshaped_malloc.so
$(to)/libkeeper-jemalloc.so $(to)/libkeeper-needy.so $(to)/keeper-jemalloc: $(to)/libshop.a
$(to)/entries: private extra = $(beside)
# On arm64, only a frame record leads on from generated code's caller.
$(to)/heaps: private extra = $(beside) $(if $(filter arm64,$(cpu)),-fno-omit-frame-pointer)
$(to)/faulty_reader: user/base/decode.c
$(to)/faulty_reader: private extra = -Iuser user/base/decode.c

jemalloc = $(shell $(CC) -print-file-name=libjemalloc_pic.a)

# Debian's jemalloc, with each public name under the prefix shop_.
$(to)/libshop.a:
	@mkdir -p $(@D)
	@$(CROSS_COMPILE)nm -g --defined-only $(jemalloc) 2>/dev/null | awk 'NF == 3 && $$3 !~ /^(je_|DW)/ { print $$3, "shop_" $$3 }' | sort -u >$@.names
	$(call quiet,OBJCOPY) $(CROSS_COMPILE)objcopy -g --redefine-syms $@.names $(jemalloc) $@

workloads += $(to)/boxes $(to)/cgo

$(to)/boxes: $(from)/parts/boxes.rs
	@mkdir -p $(@D)
	$(call quiet,RUSTC) MAKEFLAGS= rustc -O -g $(if $(werror),-D warnings) -o $@ $<

$(to)/cgo: $(from)/parts/cgo.go
	$(call quiet,GO) CC=$(firstword $(CC)) GOCACHE=$(CURDIR)/build/go-cache go build -o $@ $<

# Jobs whose findings are known, in each language, with and without optimization.
$(eval $(call variant,batch,jobs/batch.c,))
$(eval $(call variant,containers-O0,jobs/containers.cc,-O0))
$(eval $(call variant,containers-O2,jobs/containers.cc,))
workloads += $(to)/collections-O0 $(to)/collections-O2

# tools/arm64 has neither MPI nor Fortran.
ifndef CROSS_COMPILE
$(eval $(call variant,ranks,jobs/ranks.c,-lmpi))
workloads += $(to)/mesh-O0 $(to)/mesh-O2
endif

$(to)/collections-O%: $(from)/jobs/collections.rs
	@mkdir -p $(@D)
	$(call quiet,RUSTC) MAKEFLAGS= rustc -C opt-level=$* -g $(if $(werror),-D warnings) -o $@ $<

$(to)/mesh-O%: $(from)/jobs/mesh.f90
	@mkdir -p $@.modules
	$(call quiet,FC) gfortran -O$* -g -fopenmp -Wall -Wextra $(werror) -J $@.modules -o $@ $<
