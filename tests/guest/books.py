# SPDX-License-Identifier: GPL-2.0-or-later
"""Every byte that the kernel charges has its part, and memory that is not traced is owned up to."""

import re

from harness.cases import KIB, MIB, between, contains, engines, equal, guest, host, near
from harness.readers import check_ledger, expectations, fact, kernel_figures, profile, report, top_function


def check_balance(process):
    """Against the kernel's figure of the same moment, which tests/host/programs.py checks in turn."""
    charged = process["charged"]
    near(charged["resident"] + charged["swap"] + charged["page_tables"], charged["total"], 0.02)
    between(process["resident"]["other"], 0, 0.05 * charged["total"], "unexplained")


@engines("record -- charges parts >expected", beside_module=True)
def each_part(run):
    check_ledger(run, may_say=["divided among them by size"])
    [process] = report(run)["processes"]
    check_balance(process)
    for name in "shared", "mappings", "lazy_free", "static":
        near(process["resident"][name], fact(run, name), 0.05, name)
    assert process["charged"]["page_tables"]
    assert run.has_module or process["resident"]["tracer"]


@engines("""
    unprivileged=()
    [[ $ENGINE == uprobe || $EUID != 0 ]] || unprivileged=(setpriv --reuid 65534)
    cp "$(command -v fxtread)" "$(command -v charges)" .
    chmod 777 .
    "${unprivileged[@]}" ./fxtread record --engine "$ENGINE" -o trace.fxt -- ./charges zeros >expected
    rm fxtread charges
""")
def pages_of_zeros_are_not_resident(run):
    between(check_ledger(run).total("touched_space"), 0, 2 * MIB, "touched bytes")
    [process] = report(run)["processes"]
    between(process["charged"]["resident"], 0, 6 * MIB, "the parts")
    between(process["peak_rss"], 0, 6 * MIB, "peak RSS")


@guest("""
    echo 12 >/proc/sys/vm/nr_hugepages
    trap 'echo 0 >/proc/sys/vm/nr_hugepages' EXIT
    record -- charges huge_pages >expected
    record_to heap.fxt -- env GLIBC_TUNABLES=glibc.malloc.hugetlb=2 charges block >heap
""")
def huge_pages(run):
    check_ledger(run)
    equal(report(run)["processes"][0]["resident"]["hugetlb"], 8 * MIB)
    equal(check_ledger(run, profile(run, "heap.fxt"), "heap").flat("touched_space")["site_block"], 16 * MIB)
    process = report(run, "heap.fxt")["processes"][-1]
    check_balance(process)
    near(process["resident"]["heap"], 16 * MIB, 0.01)


@guest("""
    add_swap
    limited_cgroup swapping 16M
    record -- sh -c 'echo 0 >"$0/cgroup.procs" && exec charges leak' "$cgroup" >expected
""")
def swapped_bytes_belong_to_their_site(run):
    found, leaked = check_ledger(run), expectations(run)["site_leak", "inuse_space"]
    near(found.flat("touched_space")["site_leak"], leaked, 0.02)
    between(found.flat("swapped_space")["site_leak"], leaked - 16 * MIB, leaked, "swapped bytes")
    check_balance(report(run)["processes"][-1])
    contains(run.fxtread("report", "trace.fxt", "--all").stdout, "in swap")


@guest("""
    add_swap
    limited_cgroup swapping 16M
    echo 80M >"$cgroup/memory.swap.max"
    (echo 0 >"$cgroup/cgroup.procs" && exec charges leak_for_ever) &
    leaker=$!
    await test -e ready
    start_reader trace -p $leaker
    sleep 1
    touch go
    expect_status 137 wait $leaker
    wait "$reader"
""")
def a_leak_into_swap_is_blamed_for_its_oom_kill(run):
    [kill] = report(run)["oom_kills"]
    text = run.fxtread("report", "trace.fxt").stdout
    grew = re.search(r"charges \(pid \d+.*\) grew by ([\d.]+) MiB.*\n.*site_leak", text)
    assert grew, text
    # The limits allow 96 MiB, and it had 30.
    between(float(grew[1]), 50, 70, "MiB of growth")
    equal(kill["name"], "charges")


@engines("""
    record -- charges workers >expected &
    for worker in 0 1 2 3; do await test -e "ready$worker"; done
    touch grow
    await test -e grown
    for pid in $(pgrep -s 0 -x charges); do cat "/proc/$pid/smaps_rollup"; done >rollups
    # The first signal is passed on, and the next ends the recording with a reading of every process.
    pkill -STOP -s 0 -x charges
    while pkill -s 0 -x fxtread; do sleep 0.2; done
""")
def shared_pages_count_once(run):
    together, kernel = report(run)["together"], kernel_figures(run.text("rollups"))
    equal(together["processes"], 5)
    near(together["charged"]["resident"], kernel["Pss"], 0.015)
    near(together["resident"]["shared"], 32 * MIB, 0.01)
    contains(run.fxtread("report", "trace.fxt").stdout, "5 processes, with shared pages counted once")


@host("record -- charges merged_arena >expected")
def an_empty_arena_is_known_among_its_neighbours(run):
    [process] = report(run)["processes"]
    near(process["resident"]["retained"], fact(run, "retained"), 0.05, "retained")


@engines("record -- charges own_allocator")
def an_unknown_allocator_makes_the_trace_incomplete(run):
    contains(profile(run).comments[0], "incomplete", "region_alloc", "--allocator", "--engine inline")
    run.fxtread("check", "trace.fxt", "--max-leaked", "1M", status=1)


@engines("record -- charges brief_peak; record_to churn.fxt -- charges churn_beside_peak")
def a_peak_between_two_readings(run):
    contains(profile(run).comments[0], "incomplete", "slab_alloc")
    equal(profile(run, "churn.fxt").comments, [])


@engines("record -- charges buffer >expected")
def a_large_mapping_is_given_by_its_site(run):
    equal(check_ledger(run).flat("touched_mapped_space")["site_buffer"], 20 * MIB)
    text = run.fxtread("report", "trace.fxt").stdout
    assert text.index("site_buffer") < text.index("Peak heap"), text


@engines("""
    limited='ulimit -c 0; ulimit -v 200000; exec charges "$0"'
    expect_status 134 sh -c "$limited" exhausts >untraced
    expect_status 134 record -- sh -c "$limited" exhausts >expected
    record_to mapping.fxt -- sh -c "$limited" maps_too_much
""")
def a_failed_allocation_leads_the_report(run):
    if run.engine == "inline":
        assert profile(run).says("of the address space that ulimit -v allows")
    else:
        equal(fact(run, "blocks"), fact(run, "blocks", "untraced"), "blocks within the limit")
    [failure] = report(run)["failed_allocations"]
    equal((failure["kind"], failure["size"], top_function(failure)), ("heap", 10 * MIB, "site_exhausts"))
    equal(failure["address_limit"], 200000 * KIB)
    first = run.fxtread("report", "trace.fxt").stdout.split("\n\n")[1]
    contains(first, "could not allocate 10.0 MiB", "site_exhausts", "ulimit -v")
    [failure] = report(run, "mapping.fxt")["failed_allocations"]
    equal((failure["kind"], failure["size"], top_function(failure)), ("mapping", 4096 * MIB, "site_maps_too_much"))
