# SPDX-License-Identifier: GPL-2.0-or-later
"""Other compilers, C libraries and sets of libraries than this machine's."""

import json
import re

from harness.cases import contains, equal, host
from harness.readers import check_ledger, profile, records

OLDEST_AGENT_GLIBC = (2, 17)

FUNCTIONS = """
    mkdir tree
    cp -r "$PROJECT"/{Makefile,agent,include,kmod,tools,user} tree
    build() {
        make -s -j"$(nproc)" -C tree MEMTRACE_WERROR=1 "$@"
    }
    # toolchain NAME: set $prefix, $sysroot, and in $run_there the linker's flags for a program that uses them.
    toolchain() {
        PATH=$CALLER_PATH command -v micromamba || [[ ${CI-} ]] || skip "micromamba is missing"
        prefix=$(PATH=$PATH:$CALLER_PATH "$PROJECT/tools/toolchain" "$1")
        sysroot=$prefix/x86_64-conda-linux-gnu/sysroot
        run_there=-Wl,--dynamic-linker=$sysroot/lib64/ld-linux-x86-64.so.2,--disable-new-dtags
        run_there+=,-rpath,$sysroot/lib64
    }
"""


@host(FUNCTIONS + """
    toolchain el8-libraries
    libraries=$prefix/lib
    toolchain gcc-8
    PKG_CONFIG_LIBDIR=$libraries/pkgconfig build reader CC="$prefix/bin/x86_64-conda-linux-gnu-gcc" \
        LDFLAGS="$run_there -Wl,-rpath,$libraries"
    readelf -p .comment tree/build/fxtread >compilers
    LD_TRACE_LOADED_OBJECTS=1 tree/build/fxtread >libraries
    tree/build/fxtread record -o trace.fxt.zst -- known_totals >expected
    tree/build/fxtread report trace.fxt.zst --json >theirs.json
    fxtread report trace.fxt.zst --json >ours.json
""")
def gcc_8_and_the_libraries_of_rhel_8(run):
    contains(run.text("compilers"), " 8.5.0")
    contains(run.text("libraries"), "sysroot/lib64/libc.so.6", "env/lib/libdw.so")
    check_ledger(run, profile(run, "trace.fxt.zst"))
    equal(json.loads(run.text("theirs.json")), json.loads(run.text("ours.json")))


@host(FUNCTIONS + """
    build reader CC=clang WITHOUT='iberty lzma msgpack ncurses' 2>notes
    bare=tree/build/fxtread
    readelf -d $bare >dynamic
    $bare record -o trace.fxt -- known_totals >expected
    $bare record -o mangled.fxt -- stacks >/dev/null 2>mangled
    fxtread convert trace.fxt --to memtrack -o artifact
    expect_status 1 $bare report artifact 2>reading
    expect_status 1 $bare convert trace.fxt --to memtrack -o unwritten 2>writing
    expect_status 1 $bare record --to memtrack -o unwritten -- touch ran
    [[ ! -e unwritten && ! -e ran ]]
    script -qec "$bare top -- known_totals" /dev/null >top
""")
def clang_and_no_optional_library(run):
    check_ledger(run)
    equal(re.findall(r"(?m)^note: this fxtread was built without (\S+),", run.text("notes")),
          ["libiberty", "liblzma", "msgpack-c", "ncursesw"])
    assert not re.search("lzma|msgpack|curses", run.text("dynamic"))
    equal(run.text("mangled").count("names stay mangled"), 1)
    contains(run.text("reading"), "cannot read artifact", "without msgpack-c")
    contains(run.text("writing"), "without msgpack-c")
    contains(run.text("top"), "without ncursesw", "known_totals")


@host(FUNCTIONS + """
    toolchain glibc-2.39
    build build/libmemtrace.so CC="gcc --sysroot=$sysroot -B$sysroot/usr/lib64 -L$sysroot/usr/lib64"
    readelf -W --dyn-syms --version-info tree/build/libmemtrace.so >built-on-new
    readelf -W --dyn-syms --version-info "$PROJECT/build/libmemtrace.so" >built-here
    toolchain glibc-2.17
    gcc --sysroot="$sysroot" -B"$sysroot/usr/lib64" -L"$sysroot/usr/lib64" "$run_there" -O2 -g -D_GNU_SOURCE \
        -I"$PROJECT/include" -pthread -o old_program "$PROJECT/tests/workloads/churn.c"
    LD_PRELOAD=$PWD/tree/build/libmemtrace.so ./old_program 2 1000 >/dev/null 2>complaints
    record -- ./old_program 2 1000 >expected
""")
def the_agent_needs_only_glibc_2_17(run):
    for name in "built-on-new", "built-here":
        versions = {tuple(map(int, version.split("."))) for version in re.findall(r"GLIBC_([\d.]+)", run.text(name))}
        assert max(versions) <= OLDEST_AGENT_GLIBC, versions
        assert "GLIBC_ABI" not in run.text(name)
    equal(run.text("complaints"), "")
    # Only the agent's exit handler gives this, and libpthread is loaded before the C library that takes it.
    assert records(run, name="exit")[0]["args"]["peak_rss"]
    check_ledger(run)


@host(FUNCTIONS + """
    echo '#warning a newer compiler would say this' >>tree/user/base/util.c
    make -s -C tree build/release/user/base/util.o 2>warned
    expect_status 2 build -B build/release/user/base/util.o
    PKG_CONFIG_LIBDIR=/nowhere expect_status 2 build reader 2>missing
""")
def only_a_missing_library_stops_a_build(run):
    contains(run.text("warned"), "a newer compiler would say this")
    contains(run.text("missing"), "pkg-config cannot find libdw", "capstone", "tools/setup build")


@host("""
    mkdir kernel bin
    printf '#!/bin/sh\necho 99.1.0\n' >bin/gcc-99
    chmod +x bin/gcc-99
    headers=$("$PROJECT/tools/kernel" headers 6.1)
    "$PROJECT/kmod/compiler" "$headers" >debian
    sed 's/^CONFIG_GCC_VERSION=.*/CONFIG_GCC_VERSION=990100/' "$headers/.config" >kernel/.config
    expect_status 1 "$PROJECT/kmod/compiler" kernel >absent 2>&1
    PATH=$PWD/bin:$PATH "$PROJECT/kmod/compiler" kernel >present
    printf 'CONFIG_%s\n' CC_IS_CLANG=y GCC_VERSION=0 CLANG_VERSION=140006 LD_IS_LLD=y >kernel/.config
    "$PROJECT/kmod/compiler" kernel >llvm
""")
def the_module_gets_the_compiler_of_its_kernel(run):
    equal([run.text(name) for name in ("debian", "present", "llvm")],
          ["CC=gcc-12\n", "CC=gcc-99\n", "LLVM=1\nCC=clang-14\n"])
    contains(run.text("absent"), "CC=gcc\n", "built with gcc 99, which is not installed")
