# SPDX-License-Identifier: GPL-2.0-or-later
"""Suppressions, judged by LeakSanitizer."""

import functools
import re
import subprocess
import tempfile

from harness.cases import ROOT, engines, equal, host
from harness.readers import report

# What follows "leak:", on tests/workloads/leaks.cc.
PATTERNS = [
    "nothing_at_all",
    # The sanitizer's own frame.
    "malloc", "calloc", "^calloc", "__interceptor_malloc", "realloc$", "memalign", "aligned_alloc",
    "operator new", "operator new[]", "operator new(unsigned long)", "nothrow_t",
    "strdup", "__strdup", "__interceptor_asprintf",
    # Modules and files.
    "libshop.so.1$", "libshop.so.1.2.3", "^libshop", "*/parts/shop.c",
    # Functions.
    "Registry::add(int)", "^Registry::add$", "Registry::*fully", "Box<int>::fill", "^fill", "^hidden$",
    "anonymous namespace", "^tick_tick$", "^shop_open$",
    # Where it is no glob.
    "^*ick$", "shop_open$ignored", "^shop*$", "shop_open # known", " shop_open",
]


@functools.cache
def left_by_sanitizer(pattern):
    with tempfile.NamedTemporaryFile("w") as file:
        print(f"leak:{pattern}", file=file, flush=True)
        # In one run of 400, a half-overwritten word on the stack points into a large block.
        options = f"suppressions={file.name}:fast_unwind_on_malloc=0:exitcode=0:use_stacks=0:use_registers=0"
        log = subprocess.run([ROOT / "build/workloads/leaks-sanitized"], env={"LSAN_OPTIONS": options},
                             capture_output=True, encoding="utf-8", check=True).stderr
    assert "SUMMARY" in log or "Suppressions used" in log, log
    return sum(map(int, re.findall(r"leak of (\d+) byte", log)))


def check_patterns(run, trace, patterns):
    for pattern in patterns:
        (run / "one.supp").write_text(f"leak:{pattern}\n")
        left = report(run, trace, "--suppressions", "one.supp")["totals"]["live_space"]
        equal(f"{left:b}", f"{left_by_sanitizer(pattern):b}", f"the set of leaks left by {pattern!r}")


@engines("not_on_debug; record -- leaks")
def patterns_match_what_leak_sanitizers_do(run):
    check_patterns(run, "trace.fxt", PATTERNS)


@host("""
    record -- leaks-no-plt
    record_to snapshots --every 1h -- leaks
    cp snapshots/* snapshot.fxt.zst
""")
def the_allocator_is_known_without_a_plt_and_in_a_snapshot(run):
    for trace in "trace.fxt", "snapshot.fxt.zst":
        check_patterns(run, trace, ["calloc", "aligned_alloc", "operator new[]", "libshop.so.1$"])
