# SPDX-License-Identifier: GPL-2.0-or-later
"""From insmod to pprof and Perfetto."""

import os
import re

from harness.cases import KIB, MIB, ROOT, SECOND_NS, between, contains, engines, equal, guest, near
from harness.readers import (check_ledger, expectations, expected_total, fact, line_of, perfetto, profile, records,
                             valgrind_allocations)


@guest("fxtread /dev/memtrace -- known_totals >trace.fxt 2>expected")
def known_totals(run):
    found = check_ledger(run)
    for kind in "alloc_space", "peak_space", "mapped_space":
        top = run.command("go", "tool", "pprof", "-symbolize=none", "-top", "-unit=B", "-nodefraction=0",
                          f"-sample_index={kind}", "profile.pb.gz").stdout
        for (function, booked), value in expectations(run).items():
            if booked == kind and value:
                assert re.search(rf"(?m)^ *{value}B .* {function}\b", top), top

    [inlined] = [sample for sample in found.having("alloc_space") if sample.functions[0] == "site_inlined"]
    equal([(frame.function, frame.line) for frame in inlined.frames[:2]],
          [("site_inlined", line_of("known_totals.c", "the inlined line")),
           ("around_inlined", line_of("known_totals.c", "the inlining line"))])
    equal(inlined.frames[0].file, str(ROOT / "tests/workloads/known_totals.c"))
    workers = found.having("alloc_objects", process="known_totals", thread="worker")
    equal(len({sample.labels["tid"] for sample in workers}), 4, "threads")
    # malloc's own mmap is made while the stack holds a return probe's trampoline.
    assert found.under("site_peak", "mmap_space") >= 64 * MIB
    for sample in found.having("alloc_objects") + found.having("mmap_space"):
        assert "[truncated]" not in sample.functions, sample


@guest("not_on_debug; record -- known_totals >expected")
def perfetto_loads_a_heap_trace(run):
    names, slices, tracks = perfetto(
        run, "trace.fxt",
        "select distinct p.name, t.name from thread t join process p using (upid) where t.name is not null",
        "select count() from slice where name = 'calloc' and extract_arg(arg_set_id, 'size') = 168",
        "select name, max(value) from counter c join process_counter_track t on track_id = t.id group by 1")
    equal(sorted(names), [["known_totals", "known_totals"], ["known_totals", "worker"]])
    equal(int(slices[0][0]), expectations(run)["site_calloc", "alloc_objects"], "callocs")
    highest = {name: float(value) for name, value in tracks}
    # The counters are samples, which may miss the peak. Starting the threads takes a little more than is booked.
    between(highest["memory:heap:0"], expected_total(run, "inuse_space"), expected_total(run, "peak_space") + 4 * KIB)
    assert highest["memory:mapped:0"] > 3 * MIB, highest


@guest("record -F 499 --fault-period 16 -- samples >expected")
def samples(run):
    found, wanted = profile(run), expectations(run)
    equal(found.flat("page_faults").most_common(1)[0][0], "touch_pages")
    near(found.flat("page_faults")["touch_pages"], wanted["touch_pages", "page_faults"], 0.02)
    if run.kernel != "debug":
        # Clearing pages of 16 KiB can take longer than the loop.
        assert found.under("busy_loop", "cpu") > (found.total("cpu") - found.under("touch_pages", "cpu")) / 2
    # An emulator's timers run late when the host is busy.
    near(found.under("busy_loop", "cpu"), wanted["busy_loop", "cpu"], 0.6, "CPU time")
    start, end = fact(run, "area_start"), fact(run, "area_end")
    inside = [r for r in records(run, name="page_fault") if start <= int(r["args"]["address"], 16) < end]
    near(16 * len(inside), wanted["touch_pages", "page_faults"], 0.02, "faults in the area")


@engines("record -- stacks >expected")
def hard_stacks(run):
    found = check_ledger(run)
    by_size = {sample.values["alloc_space"]: sample.functions for sample in found.samples}
    equal(by_size[1000].count("site_deep(int, long)"), 201, "frames")
    equal((len(by_size[2000]), by_size[2000][-1]), (257, "[truncated]"))
    contains(by_size[11], "interrupted()")
    equal(by_size[40][0], "shop::Basket<double>::fill(int)")
    for size in 1000, 11, 22, 33, 40:
        contains(by_size[size], "main")
        equal(by_size[size][-1], "_start")


@engines("not_on_debug; record -- namesake")
def namesakes_stay_apart(run):
    helpers = {sample.values["alloc_space"]: sample.frames[0].file.split("/")[-1]
               for sample in profile(run).having("alloc_space") if sample.functions[0] == "helper"}
    equal(helpers, {111: "namesake.c", 222: "second.c"})


@guest("""
    not_on_debug
    cp "$(command -v known_totals)" program
    strip -o stripped program
    record -- ./program >expected
    fxtread record -o stripped.fxt -- ./stripped >/dev/null
    rm program stripped
""")
def converts_without_the_binaries(run):
    check_ledger(run)
    [(function, _)] = profile(run, "stripped.fxt").flat("peak_space").most_common(1)
    offset = re.fullmatch(r"stripped\+(0x[0-9a-f]+)", function)
    assert offset, function
    names = run.command("addr2line", "-fie", run.build / "workloads/known_totals", offset[1]).stdout
    contains(names.splitlines(), "site_peak")


@guest("""
    not_on_debug
    fxtread record -o trace.fxt.zst -- sqlite3 -init /dev/null <"$PROJECT/tools/demo.sql" >output
""")
def sqlite_agrees_with_valgrind(run):
    found = profile(run, "trace.fxt.zst")
    # Without -init, it reads the user's .sqliterc, wherever HOME points.
    sqlite = ["sqlite3", "-init", "/dev/null"]
    script = (ROOT / "tools/demo.sql").read_text()
    wanted = valgrind_allocations(run, *sqlite, input=script)
    assert wanted > 100000
    near(found.total("alloc_objects"), wanted, 0.001, "allocations")
    equal(found.comments, [])
    whole = sum(sample.values["alloc_objects"] for sample in found.samples
                if "__libc_start_main" in sample.functions and sample.frames[-1].mapping.endswith("/sqlite3"))
    assert whole >= 0.99 * wanted
    equal(run.text("output"), run.command(*sqlite, input=script).stdout)


@guest("""
    cp "$(command -v known_totals)" brief
    fxtread /dev/memtrace >trace.fxt 2>messages &
    await grep -q recording messages
    ./brief >expected
    rm brief
    kill -TERM $!
    wait $!
""")
def whole_machine(run):
    found = profile(run)
    for (function, kind), value in expectations(run).items():
        equal(found.flat(kind, process="brief")[function], value if "map" in kind else 0, function)
    equal(found.having("samples", process="fxtread"), [])
    assert found.is_complete()
    contains(run.text("messages"), "0 lost", "heap was not recorded", "--heap", "next:")
    names, events, tracks = perfetto(run, "trace.fxt", "select name from process", "select name from slice",
                                     "select name from process_counter_track")
    contains(names, ["brief"], ["bash"])
    contains(events, ["mmap"], ["munmap"], ["mremap"], ["brk"], ["fork"], ["exec"], ["exit"])
    contains(tracks, ["memory:mapped:0"])


@guest("""
    start_reader trace --heap
    known_totals >expected
    stop_reader
""")
def whole_machine_heap(run):
    check_ledger(run, may_say=["before the recording", "busybox is static"])


@guest("""
    start_reader trace --heap
    kill -STOP "$reader"
    LD_PRELOAD=libjemalloc.so.2 waiting >expected &
    await test -e ready -a -e child-ready
    kill -CONT "$reader"
    kill -USR1 "$reader"
    await grep -q 'totals so far' trace.err
    touch go
    wait $!
    stop_reader
""")
def whole_machine_with_a_program_ahead_of_its_probes(run):
    check_ledger(run, may_say=["before the recording", "busybox is static"])


@guest("""
    waiting >expected &
    await test -e ready -a -e child-ready
    start_reader trace -p $!
    touch go
    wait
""")
def attach(run):
    found = check_ledger(run, must_say=["5 frees were of blocks from before"])
    equal(found.flat("alloc_objects", thread="old thread")["site_thread"], 30)
    assert len(found.comments) == 1


@guest("""
    churn 1 0 >expected &
    fxtread record -o trace.fxt.zst -d 1.5 --no-heap -p $!
    touch stop
    wait $!
""")
def duration(run):
    times = [record["time"] for record in records(run, "trace.fxt.zst", "mmap")]
    assert times[-1] - times[0] > SECOND_NS and times == sorted(times)
    equal(profile(run, "trace.fxt.zst").total("alloc_objects"), 0)


@guest("""
    record -- bash -c 'known_totals >expected; touch ready; exec sleep 1000' &
    has_exit() { fxtread dump trace.fxt | grep site_brk >/dev/null; }
    await test -e ready
    await has_exit
    cp trace.fxt early.fxt
""")
def a_growing_trace_is_readable(run):
    found = profile(run, "early.fxt")
    equal(found.flat("alloc_space")["site_calloc"], expectations(run)["site_calloc", "alloc_space"])
    assert not found.is_complete()


@engines("""
    not_on_debug
    set -m
    fxtread record --engine "$ENGINE" -o trace.fxt -- signals &
    await test -e ready
    case $EACH in
    reader) kill -TERM $! ;;
    group) kill -INT -- -$! ;;
    both) kill -INT -- $! -$! ;;
    esac
    expect_status 41 wait $!
""", each=["reader", "group", "both"])
def a_signal_reaches_the_command_once(run):
    assert profile(run).is_complete()
    [ending] = records(run, name="exit")
    equal(os.waitstatus_to_exitcode(ending["args"]["status"]), 41)


@guest("""
    expect_status 7 record -- sh -c 'exit 7'
    expect_status 139 record -- sh -c 'kill -SEGV $$'
    echo precious >trace.fxt
    expect_status 1 record -- no-such-program 2>absent
    expect_status 1 record -p 999999 2>dead
    expect_status 1 setpriv --reuid 65534 fxtread /dev/memtrace >/dev/null 2>unprivileged
    expect_status 2 script -qec 'fxtread /dev/memtrace' /dev/null >terminal
    printf '#!/no/such/shell\\n' >orphan && chmod +x orphan
    expect_status 1 fxtread record -o other.fxt -- ./orphan 2>interpreter
    rmmod memtrace
    expect_status 1 record -d 1 2>unloaded || { insmod "$MEMTRACE_KO"; false; }
    insmod "$MEMTRACE_KO"
""")
def errors_name_the_cure(run):
    for name, *parts in [("absent", "no-such-program", "not found"), ("dead", "999999", "no such process"),
                         ("unprivileged", "sudo"), ("terminal", "terminal", "-o"),
                         ("interpreter", "orphan", "interpreter"), ("unloaded", "insmod")]:
        contains(run.text(name), *parts)
        equal(run.text(name).count("\n"), 1, f"lines of {name}")
    equal(run.text("trace.fxt"), "precious\n")


@guest("""
    mkdir small && mount -t tmpfs -o size=100k tmpfs small
    expect_status 1 fxtread record -o small/trace.fxt -- churn 1 3000 >full.out 2>full
    cp small/trace.fxt full.fxt && umount small
    piped() { fxtread record -- sh -c 'churn 1 5000 >pipe.out' 2>pipe | head -c 100000 >pipe.fxt; }
    expect_status 1 piped
""")
def output_failure(run):
    for name, cause in ("full", "No space left"), ("pipe", "Broken pipe"):
        contains(run.text(name), cause, "-o")
        equal(run.text(name).count("\n"), 1, f"lines of {name}")
        contains(run.text(f"{name}.out"), "expect site_churn")
        found = profile(run, f"{name}.fxt")
        assert found.total("alloc_objects") and not found.is_complete()


@guest("""
    RENDEZVOUS=1 churn 1 10 >/dev/null &
    bystander=$!
    sleep 1000 &
    start_reader trace -p $!
    patched() { awk '/r-xp.*libc/ { found = 1 } found && /^Anonymous/ { print $2; exit }' "/proc/$1/smaps"; }
    patched $bystander >bystander
    patched "$(pgrep -nx sleep)" >target
    stop_reader
""")
def untraced_processes_get_no_breakpoints(run):
    equal(run.number("bystander"), 0, "patched kB of libc")
    assert run.number("target") > 0
