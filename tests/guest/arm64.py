# SPDX-License-Identifier: GPL-2.0-or-later
"""What only arm64 has: tagged pointers, signed return addresses, landing pads and SVE."""

from harness.cases import ROOT, contains, engines, equal, guest, host
from harness.readers import check_ledger, fact, profile, report

# need FEATURE, as /proc/cpuinfo names it.
NEED = 'need() { grep -qw "$1" /proc/cpuinfo || skip "this CPU has no $1"; }; '


@engines("""
    record --find-lost --allocator 'pool_get(size); pool_put(ptr)' -- features tags >expected
""", preloads=False)
def tagged_pointers(run):
    check_ledger(run)


@engines(NEED + "need paca; record -- known_totals-signed >expected")
def signed_return_addresses(run):
    samples = [sample for sample in check_ledger(run).having("alloc_objects") if "site_" in sample.functions[0]]
    assert samples
    for sample in samples:
        assert {"main", "run_thread"} & set(sample.functions) and "[truncated]" not in sample.functions, sample
    recording = report(run)["recording"]
    equal((recording["cpu"], recording["page_bytes"]), ("aarch64", run.page))


@engines(NEED + "need bti; features guarded >untraced; record -- features guarded >expected")
def landing_pads_stay_enforced(run):
    check_ledger(run)
    equal((fact(run, "has_bti", "untraced"), fact(run, "has_bti")), (1, 1))


@engines(NEED + "need sve; record --allocator 'pool_leaf(size)' -- features vectors >expected", preloads=False)
def a_pool_keeps_the_vector_registers(run):
    check_ledger(run)


@guest('fxtread convert "$PROJECT/tests/traces/schema-1.fxt.zst" --to fxt -o trace.fxt')
def a_trace_of_the_other_cpu_opens(run):
    check_ledger(run, profile(run), ROOT / "tests/traces/expected", may_say=["or a fork"])
    recording = report(run)["recording"]
    equal((recording["cpu"], recording["page_bytes"]), ("x86_64", 4096))


@host("""
    # gcc 12's LeakSanitizer takes seconds at each exit on arm64.
    ASAN_OPTIONS+=:detect_leaks=0
    cd "$BUILD/.."
    CK_TIMEOUT_MULTIPLIER=20 "$BUILD/unit/unit" >"$OLDPWD/results"
""")
def the_unit_tests(run):
    contains(run.text("results"), "a_displaced_entry_does_the_same")
