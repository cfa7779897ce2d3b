# SPDX-License-Identifier: GPL-2.0-or-later
"""record --find-lost. What is lost, and who holds the rest, is known from the workloads, Valgrind and LeakSanitizer."""

import collections
import re

from harness.cases import ROOT, between, contains, engines, equal, guest, host, near
from harness.readers import (check_ledger, expected_total, fact, first_screen, place_in, place_of, profile, records,
                             report)

# Where the machine allows, it is too large for one pause.
ATTACHED = """
    not_on_debug
    size=$(awk '/MemAvailable/ { print ($2 > 12e6 ? 4096 : 96) }' /proc/meminfo)
    # Emulated, the sanitized reader may not copy that much within its pause.
    ((size > 96)) || ! reader_is_sanitized || size=32
    holders service "$size" >expected &
    service=$!
    await test -L ready
    start_reader trace --engine "$ENGINE" --find-lost -p "$service"
    ln -s . go
    await test -L served
    kill -USR1 "$reader"
    await grep -q 'totals so far' trace.err
    stop_reader
    grep -q 'TracerPid:.0' "/proc/$service/status"
    ln -s . stop
    wait "$service"
    mv memtrace-*.fxt.zst snapshot.fxt.zst
"""


def lost_bytes(run, trace="trace.fxt", *options):
    return report(run, trace, *options)["totals"]["lost_space"]


def holders(run, trace="trace.fxt"):
    return {holder["name"]: holder for holder in report(run, trace)["holders"]}


def in_holders(marker):
    return place_in("holders.c", marker)


def sizes_in(log, pattern):
    return sum(int(size.replace(",", "")) for size in re.findall(pattern, log))


@engines("record --find-lost -- roots usual >expected", beside_module=True)
def each_kind_of_root(run):
    found = check_ledger(run)
    log = run.command("valgrind", "--leak-check=summary", ROOT / "build/workloads/roots", "usual").stderr
    equal(found.total("lost_space"), sizes_in(log, r"(?:definitely|indirectly) lost: ([\d,]+) bytes"))
    equal(found.total("lost_objects"), sizes_in(log, r"(?:definitely|indirectly) lost: .* in ([\d,]+) blocks"))
    [child] = [each for each in report(run)["findings"] if each["frame"]["function"] == "lost_with_a_child"]
    equal((child["kind"], child["bytes"]), ("lost", 1002 + 1001))
    contains(child["text"], "at lost_indirectly")


@engines("record --find-lost -- roots rare >expected")
def pointers_that_valgrind_misses(run):
    check_ledger(run)


@host('record --find-lost -- "roots-$EACH" usual >expected', each=["jemalloc", "tcmalloc", "mimalloc"])
def another_allocator(run):
    check_ledger(run)


# Its heap is low, so at a random address a number such as a cache size may point into a lost block.
@host("record --find-lost -- setarch -R roots-static usual >expected", engine="inline")
def a_static_program(run):
    check_ledger(run)


@engines("record --find-lost -- roots forked >expected")
def a_child_has_its_parents_heap_for_roots(run):
    check_ledger(run, must_say=["may have lost more"])


@host("record --find-lost --no-events -- roots workers >expected")
def workers_that_exit_together_wait_for_their_scans(run):
    equal(lost_bytes(run), expected_total(run, "lost_space"))
    run.fxtread("check", "trace.fxt", "--max-lost", "1G")


@host("""
    record_to snapshots --find-lost --every 0.2 -- /usr/bin/python3 -c '
    import select, socket, struct, threading, time
    def tick():
        while True:
            bytes(1000)
            time.sleep(0.01)
    threading.Thread(target=tick, daemon=True).start()
    began = time.monotonic()
    select.epoll().poll(1.5)
    assert time.monotonic() - began >= 1.5
    ends = socket.socketpair()
    ends[0].setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 1, 0))
    try:
        ends[0].recv(1)
    except BlockingIOError:
        assert time.monotonic() - began >= 2.5'
    mkfifo pipe
    (await test -f recorded; wc -c >count) <pipe &
    record --find-lost -d 1 -- /usr/bin/python3 -c 'import os; os.write(1, bytes(1000000))' >pipe
    touch recorded
    wait
""")
def a_scan_changes_no_blocked_call(run):
    equal(run.number("count"), 1000000)
    assert profile(run).says("a stop would cut short")


@host("record --find-lost --sample-bytes 1K -- roots usual >expected")
def a_sampled_trace_loses_nothing_that_is_held(run):
    found = profile(run)
    equal([name for name in found.flat("lost_space") if not name.startswith("lost_")], [])
    near(found.flat("lost_space")["lost_directly"], 300 * 1024, 0.01)
    contains(run.fxtread("report", "trace.fxt").stdout, "lost an estimated", "may have lost more")
    contains(run.fxtread("check", "trace.fxt", "--max-lost", "1G", status=1).stdout, "without --sample-bytes")


@host("record --find-lost -- holders named >expected")
def holders_have_their_variables_names(run):
    found = holders(run)
    kinds = {"orders_by_id": "variable", "journal": "local", "scratch": "thread_local", "remembered": "variable"}
    for name, kind in kinds.items():
        equal((found[name]["kind"], found[name]["bytes"]), (kind, fact(run, name)), name)
    [shared] = [holder for holder in found.values() if holder["kind"] == "shared"]
    equal((sorted(shared["name"].split(" and ")), shared["bytes"]), (["newest", "oldest"], fact(run, "shared")))
    equal(list(found)[0], "orders_by_id")
    equal(len(found), len(kinds) + 1)
    equal([place_of({"frame": frame}) for frame in found["orders_by_id"]["path"]],
          [in_holders("the table"), in_holders("the order"), in_holders("the text")])
    contains(first_screen(run), "`orders_by_id` holds 1.00 MiB, allocated at add_orders", "`journal` in named holds",
             "no block was found to be lost")
    (run / "one.supp").write_text("leak:make_table\n")
    less_table = report(run, "trace.fxt", "--suppressions", "one.supp")["holders"][0]
    equal(less_table["bytes"], fact(run, "orders_by_id") - 64 * 8)
    assert "leaked" not in run.fxtread("report", "trace.fxt").stdout.lower()


@host('for seed in {1..20}; do record_to "$seed.fxt" --find-lost -- graphs "$seed" >"$seed"; done')
def random_graphs(run):
    for seed in map(str, range(1, 21)):
        found, sizes = report(run, f"{seed}.fxt"), collections.Counter()
        sizes["lost"] = found["totals"]["lost_space"]
        for holder in found["holders"]:
            sizes["shared" if holder["kind"] == "shared" else holder["name"]] += holder["bytes"]
        wanted = collections.Counter({name: int(size) for _, name, size in map(str.split, run.text(seed).splitlines())})
        equal(+sizes, +wanted, f"seed {seed}")


@host("""
    record --find-lost -- holders family
    record_to totals.fxt --find-lost --no-events -- holders family
    record_to snapshots --find-lost --every 1h -- holders family
    keep_newest snapshots snapshot.fxt.zst
""")
def what_a_suppressed_block_reaches_is_not_lost(run):
    sanitizer = run.command("gcc", "-print-file-name=liblsan.so").stdout.strip()
    for pattern in "nothing", "lose_parent", "lose_stranger", "lose_child", "lose_deep":
        (run / "one.supp").write_text(f"leak:{pattern}\n")
        log = run.command(ROOT / "build/workloads/holders", "family", env={
            "LD_PRELOAD": sanitizer,
            "LSAN_OPTIONS": "suppressions=one.supp:exitcode=0:use_stacks=0:use_registers=0"}).stderr
        wanted = sizes_in(log, r"leak of (\d+) byte")
        for trace in "trace.fxt", "totals.fxt", "snapshot.fxt.zst":
            equal(lost_bytes(run, trace, "--suppressions", "one.supp"), wanted, f"lost in {trace} but for {pattern}")
        equal(report(run, "trace.fxt", "totals.fxt", "--suppressions", "one.supp")["totals"]["lost_space"], 2 * wanted)
        found = report(run, "trace.fxt", "--suppressions", "one.supp")["findings"]
        equal(sum(each["bytes"] for each in found if each["kind"] == "lost"), wanted)


@host("""
    case $EACH in
    jq) set -- jq -n '[range(300) | {id: ., name: "item \\\\(.)", tags: [., "a\\\\(.)"]}] | map(tojson) | length' ;;
    sqlite3) set -- sqlite3 :memory: 'CREATE TABLE t AS SELECT value, hex(value) FROM generate_series(1, 3000)' \\
        .mode\\ box 'SELECT * FROM t ORDER BY 2' ;;
    esac
    planted=$WORKLOADS/libforgetful.so
    record --find-lost -- env LD_PRELOAD="$planted" "$@" >traced
    # Both return from main(). What LeakSanitizer finds left on the stack then depends on the CPU.
    LSAN_OPTIONS=exitcode=0:use_stacks=0:use_registers=0 LD_PRELOAD="$(gcc -print-file-name=liblsan.so) $planted" \\
        "$@" >sanitized 2>leaks
    cmp traced sanitized
""", each=["jq", "sqlite3"], engine="inline")
def a_planted_leak_is_leak_sanitizers(run):
    wanted = sizes_in(run.text("leaks"), r"leak of (\d+) byte")
    assert wanted > 1000, "no leak was planted"
    near(lost_bytes(run), wanted, 0.02, "lost bytes")


def check_service(run, trace):
    found = report(run, trace)
    [lost] = [each for each in found["findings"] if each["kind"] == "lost"]
    equal(place_of(lost), in_holders("the lost line"))
    between(lost["bytes"], 0.97 * fact(run, "lost"), fact(run, "lost"), "lost bytes")
    equal(found["totals"]["lost_space"], lost["bytes"])
    equal(found["holders"][0]["name"], "orders_by_id")
    return found["holders"][0]["bytes"]


@engines(ATTACHED, preloads=False)
def a_service_is_attached_scanned_and_left_running(run):
    for trace in "trace.fxt", "snapshot.fxt.zst":
        equal(check_service(run, trace), fact(run, "orders_by_id"))
        contains(run.fxtread("report", trace).stdout, "has lost", "older than the recording")


@host("""
    fxtread record --engine preload --find-lost -o snapshots --every 0.2 -- holders service 256 >expected &
    await test -L ready
    ln -s . go
    await test -L served
    seen=$(find snapshots -name '*.zst' | wc -l)
    until (($(find snapshots -name '*.zst' | wc -l) >= seen + 3)); do sleep 0.05; done
    cp "$(find snapshots -name '*.zst' | sort | tail -n 1)" interim.fxt.zst
    kill -TERM $!
    expect_status 143 wait $!
    keep_newest snapshots last.fxt.zst
""")
def each_snapshot_and_a_signal_get_a_scan(run):
    for trace in "interim.fxt.zst", "last.fxt.zst":
        assert check_service(run, trace) > fact(run, "orders_by_id")
        run.fxtread("check", trace, "--max-lost", "1M")


@host("""
    record --find-lost -- roots usual >expected
    record_to plain.fxt -- roots usual >/dev/null
    expect_status 137 record_to killed.fxt --find-lost -- sh -c 'kill -9 $$'
    record_to gap.fxt --find-lost -- sh -c 'roots-static usual; sleep 1.5; roots usual' >/dev/null
    record_to debugged.fxt --find-lost -- strace -o /dev/null holders family
""")
def a_budget_passes_only_on_a_scan(run):
    lost = expected_total(run, "lost_space")
    contains(run.fxtread("check", "trace.fxt", "--max-lost", lost).stdout, "ok    lost")
    contains(run.fxtread("check", "trace.fxt", "--max-lost", lost - 1, status=3).stdout, "OVER  lost", "lost_directly")
    contains(run.fxtread("check", "plain.fxt", "--max-lost", "1G", status=1).stdout, "record with --find-lost")
    reasons = {"killed.fxt": "killed cannot be scanned",
               "gap.fxt": "could not be scanned for lost blocks: the trace is",
               "debugged.fxt": "holders could not be scanned for lost blocks: strace"}
    for trace, reason in reasons.items():
        done = run.fxtread("check", trace, "--max-lost", "1G", status=1)
        contains(done.stdout, "no scan at the end")
        contains(done.stderr, reason)
    assert "lost_space" not in report(run, "plain.fxt")["totals"]
    assert "lost_space" not in report(run, "trace.fxt", "--from", "0.001s")["totals"]
    for options, cause in [([], "whole machine"), (["--no-heap", "--", "true"], "about the heap"),
                           (["--idle", "1", "--", "true"], "--idle")]:
        contains(run.fxtread("record", "-o", "no.fxt", "--heap" if not options else "-F0", "--find-lost", *options,
                             status=2).stderr, cause)


@engines("record --find-lost -- known_totals-musl >expected", preloads=False)
def musls_exit_gets_a_scan(run):
    run.fxtread("check", "trace.fxt", "--max-lost", "1G")


@guest("record --find-lost -- batch refused")
def a_failed_allocation_is_no_exit(run):
    equal(len(records(run, name="pointer_scan")), 1)
