# SPDX-License-Identifier: GPL-2.0-or-later
"""make install, deb, rpm and static. tests/fresh-machine installs the packages and runs DKMS."""

import json
import re

from harness.cases import ROOT, contains, equal, host
from harness.readers import check_ledger, expectations, profile, report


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
    contains(run.text("installed"), "./share/memtrace/memtrace.rules.yml")
    contains(run.text("library"), "root/opt/lib/memtrace/libmemtrace.so")
    contains(run.text("manual"), "--max-overhead PERCENT", "fxtread doctor", "EXIT STATUS")
    equal((run.text("warnings"), run.text("completed"), run.text("left")), ("", "--max-peak\n", ""))


@host()
def the_installed_source_is_whole(run):
    """For every CPU and configuration, which a build against one kernel would not show."""
    run.command("make", "-s", "-C", ROOT, "install-module-source", f"DESTDIR={run.directory}", "PREFIX=")
    [top] = (run / "src").iterdir()
    objects = run.command("make", "-s", "-f", top / "Kbuild", "--eval", "list: ; @echo $(memtrace-y)").stdout.split()
    contains(objects, "kmod/device/device.o")
    missing = [name for name in objects if not (top / name).with_suffix(".c").exists()]
    for path in top.rglob("*.[ch]"):
        # A header of ours in angle brackets may be the value of a macro.
        names = re.findall(r'(?:#\s*include "|<(?=memtrace/))([^">]+)', path.read_text())
        folders = path.parent, top / "kmod", top / "include"
        missing += [name for name in names if not any((folder / name).exists() for folder in folders)]
    equal(sorted(set(missing)), [], "what is missing")


@host("""
    make -s -C "$PROJECT" deb static
    dpkg --print-architecture >architecture
    for package in "$PROJECT"/build/deb/*.deb; do
        dpkg-deb -I "$package"
        dpkg-deb -x "$package" root
    done >control
    root/usr/bin/fxtread record --engine preload -o trace.fxt -- known_totals >expected
    cp "$PROJECT/build/static/fxtread" alone
    readelf -d alone >dynamic
    ./alone record --engine preload -o static.fxt.zst -- known_totals >/dev/null
    ./alone convert static.fxt.zst --to fxt -o static.fxt
    printf 'leak:site_large\\n' | iconv -t UTF-16 >wide.supp
    ./alone report static.fxt --json --suppressions wide.supp >suppressed.json
    expect_status 1 ./alone record --engine preload --user no-such-user -o /dev/null -- true 2>stranger
    rm alone
""")
def deb_and_static(run):
    check_ledger(run)
    check_ledger(run, profile(run, "static.fxt"))
    assert re.search(r"Package: fxtread\n(.*\n)*? Depends: .*libdw1", run.text("control"))
    contains(run.text("control"), "Package: memtrace-dkms", "postinst", "Architecture: " + run.text("architecture"))
    contains(run.text("dynamic"), "no dynamic section")
    by_default = report(run, "static.fxt")["totals"]["suppressed_space"]
    equal(json.loads(run.text("suppressed.json"))["totals"]["suppressed_space"] - by_default,
          expectations(run)["site_large", "inuse_space"])
    contains(run.text("stranger"), "no-such-user")


@host("""
    make -s -C "$PROJECT" rpm
    rpm -qp --requires --scripts --list "$PROJECT"/build/rpm/memtrace-dkms-*.noarch.rpm >dkms
    rpm --install --dbpath "$PWD/database" --badreloc --relocate "/usr=$PWD/usr" "$PROJECT"/build/rpm/fxtread-*.rpm
    usr/bin/fxtread record --engine preload -o trace.fxt -- \\
        sh -c 'echo $LD_PRELOAD >library; exec known_totals' >expected
    rpm --erase --dbpath "$PWD/database" fxtread
    find usr -type f >left
""")
def rpm(run):
    check_ledger(run)
    contains(run.text("library"), "usr/lib/memtrace/libmemtrace.so")
    contains(run.text("dkms"), "dkms install", "dkms remove", "/dkms.conf", "/kmod/compiler")
    equal(run.text("left"), "")


FIT_KERNELS = ["4.18.0-147.el8.x86_64", "4.18.0-553.66.1.el8_10.x86_64", "4.19.0-27-amd64", "5.4.0-216-generic",
               "5.14.0-570.12.1.el9_6.x86_64", "6.12.122+deb12-amd64", "7.3.8+deb13-amd64", "7.3-amd64"]
UNFIT_KERNELS = ["3.10.0-1160.el7.x86_64", "4.15.0-213-generic", "4.18.0-25-generic", "4.18.0-80.el8.x86_64",
                 "4.9.0-19-amd64", "7.4.1+deb14-amd64", "7.30.0", "8.0.0"]


@host("""
    dkms_tree='' kernel_source_dir='' bash -c '. "$0"; echo "$BUILD_EXCLUSIVE_KERNEL"' \\
        "$PROJECT/tools/package/dkms.conf" >pattern
""")
def dkms_skips_other_kernels(run):
    equal([release for release in FIT_KERNELS + UNFIT_KERNELS if re.search(run.text("pattern").strip(), release)],
          FIT_KERNELS)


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
