# SPDX-License-Identifier: GPL-2.0-or-later
"""make install, deb and static. tests/fresh-machine installs the packages with dpkg and DKMS."""

import re

from harness.cases import contains, equal, host
from harness.readers import check_ledger, profile


@host("""
    make -s -C "$PROJECT" install DESTDIR="$PWD/a root" PREFIX=/opt KDIR=/nowhere
    (cd 'a root/opt' && find . -type f) >installed
    mv 'a root' root
    root/opt/bin/fxtread record --engine preload -o trace.fxt -- \\
        sh -c 'echo $LD_PRELOAD >library; exec known_totals' >expected
    groff -man -ww -Tascii -P-cbou root/opt/share/man/man1/fxtread.1 >manual 2>warnings
    # shellcheck disable=SC1091
    . root/opt/share/bash-completion/completions/fxtread
    COMP_WORDS=(fxtread check --max-p) COMP_CWORD=2
    _fxtread fxtread
    echo "${COMPREPLY[@]}" >completed
    mv root 'a root'
    make -s -C "$PROJECT" uninstall DESTDIR="$PWD/a root" PREFIX=/opt
    find 'a root' -type f >left
""")
def install(run):
    check_ledger(run)
    contains(run.text("installed"), "./bin/fxtread", "./include/memtrace/annotate.h", "/dkms.conf", "/kmod/compat.h")
    contains(run.text("library"), "root/opt/lib/memtrace/libmemtrace.so")
    contains(run.text("manual"), "--max-overhead PERCENT", "fxtread doctor", "EXIT STATUS")
    equal((run.text("warnings"), run.text("completed"), run.text("left")), ("", "--max-peak\n", ""))


@host("""
    make -s -C "$PROJECT" deb static
    for package in "$PROJECT"/build/deb/*.deb; do
        dpkg-deb -I "$package"
        dpkg-deb -x "$package" root
    done >control
    root/usr/bin/fxtread record --engine preload -o trace.fxt -- known_totals >expected
    cp "$PROJECT/build/static/fxtread" alone
    readelf -d alone >dynamic
    ./alone record --engine preload -o static.fxt.zst -- known_totals >/dev/null
    ./alone convert static.fxt.zst --to fxt -o static.fxt
    rm alone
""")
def deb_and_static(run):
    check_ledger(run)
    check_ledger(run, profile(run, "static.fxt"))
    assert re.search(r"Package: fxtread\n(.*\n)*? Depends: .*libdw1", run.text("control"))
    contains(run.text("control"), "Package: memtrace-dkms", "postinst")
    contains(run.text("dynamic"), "no dynamic section")


@host("""
    headers=$("$PROJECT/tools/kernel" headers 6.1)
    cp -r "$PROJECT"/{Kbuild,kmod,include} .
    printf '#undef %s\\n' CONFIG_{KRETPROBES,UPROBES,PERF_EVENTS,TRACEPOINTS} HAVE_PIDTYPE_TGID >lacks.h
    expect_status 2 make -s -C "$headers" M="$PWD" KCFLAGS="-include $PWD/lacks.h" modules 2>errors
""")
def an_unfit_kernel_stops_the_build(run):
    contains(run.text("errors"), "This kernel is too old for memtrace", *(
        f"memtrace needs a kernel built with CONFIG_{option}"
        for option in ("KPROBES and CONFIG_KRETPROBES", "UPROBES", "PERF_EVENTS", "TRACEPOINTS")))
