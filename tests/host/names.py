# SPDX-License-Identifier: GPL-2.0-or-later
"""Names and lines from each form of debug information, and what the report says where there is none."""

import re

from harness.cases import contains, equal, host
from harness.chain import chain_samples, check_chain
from harness.readers import report

BUILD = """
    build() { gcc -O2 -D_GNU_SOURCE "$PROJECT/tests/workloads/parts/chain.c" "$@"; }
"""


def naming_notes(run, trace="trace.fxt", *options):
    return [caveat for caveat in report(run, trace, *options)["caveats"] if " lacks " in caveat]


# As Fedora and RHEL build their packages.
@host("""
    cp "$(command -v chain)" .
    objcopy --only-keep-debug chain mini
    objcopy --strip-debug mini
    xz mini
    strip chain
    objcopy --add-section .gnu_debugdata=mini.xz chain
    record -- ./chain
    truncate -s 100 mini.xz
    objcopy --update-section .gnu_debugdata=mini.xz chain damaged
    record_to damaged.fxt -- ./damaged
""")
def mini_debug_info(run):
    equal(chain_samples(run)[0].functions[:3], ["chain_static", "chain_exported", "main"])
    contains(chain_samples(run, "damaged.fxt")[0].functions[0], "damaged+0x")


@host(BUILD + """
    build -g3 -Wl,--compress-debug-sections="$EACH" -o chain
    readelf -tW chain >sections
    record -- ./chain
    objcopy --only-keep-debug --compress-debug-sections="$EACH" chain chain.debug
    strip chain
    record_to stripped.fxt -- ./chain
""", each=["zlib", "zlib-gnu", "zstd"])
def compressed_dwarf(run):
    contains(run.text("sections"), {"zlib": "ZLIB", "zlib-gnu": ".zdebug_info", "zstd": "ZSTD"}[run.each])
    check_chain(run)
    check_chain(run, "stripped.fxt", "--symbols", ".")


@host(BUILD + """
    mkdir built installed debug
    (cd built && build -gdwarf-"$EACH" -gsplit-dwarf -o chain)
    record_to in-place.fxt -- built/chain
    mv built/* installed
    record_to beside.fxt -- installed/chain
    mv installed/*.dwo debug
    record_to missing.fxt -- installed/chain
    record_to elsewhere.fxt --symbols debug -- installed/chain
""", each=[4, 5])
def split_dwarf(run):
    for trace in "in-place.fxt", "beside.fxt", "elsewhere.fxt":
        check_chain(run, trace)
    equal(chain_samples(run, "missing.fxt")[0].functions[:3], ["chain_static", "chain_exported", "main"])


# The dwp of binutils cannot pack DWARF 5.
@host(BUILD + """
    packer=dwp
    [[ $EACH == 4 ]] || packer=llvm-dwp
    command -v "$packer" || skip "$packer is not installed"
    echo 'int other(void) { return 1; }' >other.c
    gcc -gdwarf-"$EACH" -gsplit-dwarf -c other.c
    build -gdwarf-"$EACH" -gsplit-dwarf -c
    gcc other.o chain.o -o chain
    "$packer" -o chain.dwp other.dwo chain.dwo
    rm ./*.dwo
    record -- ./chain
""", each=[4, 5])
def a_dwarf_package(run):
    check_chain(run)


@host(BUILD + """
    cp "$(command -v chain)" .
    strip -o stripped chain
    build -o plain
    build -s -Wl,--build-id=none -o anonymous
    for program in stripped plain anonymous; do
        record_to "$program.fxt" -- "./$program"
    done
    record -- chain
""")
def the_report_says_what_is_missing(run):
    [build_id] = re.findall(r"Build ID: (\w+)", run.command("readelf", "-n", "stripped").stdout)
    [note] = naming_notes(run, "stripped.fxt")
    contains(note, "/stripped lacks function names for 100%", "--symbols DIR", "--debuginfod", build_id)
    contains(run.fxtread("report", "stripped.fxt").stdout, f"note: {note}")
    contains("".join(naming_notes(run, "plain.fxt")), "/plain lacks line numbers for 100%", "with -g")
    contains("".join(naming_notes(run, "anonymous.fxt")), "/anonymous lacks function names", "no build id")
    equal(naming_notes(run, "stripped.fxt", "--symbols", ".") + naming_notes(run), [])
    assert report(run, "stripped.fxt")["complete"]
