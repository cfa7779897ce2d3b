"""The target never pays: what the reader keeps, how long it is waited for, and how much it writes."""

import json
import re

from harness.cases import KIB, MIB, between, contains, engines, equal, guest, host, near
from harness.readers import Profile, check_ledger, expectations, expected_total, fact, profile, report

FOLDED = "folded together"
KEPT = "events were kept"


@host("""
    case $EACH in
    trace) record -- loads threads 3000 ;;
    snapshots) record_to snapshots --every 0.05 -- loads threads 3000; keep_newest snapshots trace.fxt ;;
    rolling) record --max-size 1M -- loads threads 3000 ;;
    esac >expected
""", each=["trace", "snapshots", "rolling"])
def ended_threads_are_folded(run):
    found = check_ledger(run, must_say=["threads that had ended"], may_say=[KEPT])
    between(len(found.samples), 21, 1500 * 21, "samples")
    equal(found.flat("alloc_objects", thread="requests")["site_block"], 3000)
    # Pages are read after the last fold, and every leaked block has been written to.
    equal(found.flat("touched_space")["site_block"], expectations(run)["site_block", "inuse_space"])
    totals = report(run)["totals"]
    equal(totals["touched_space"], found.total("touched_space"))
    equal(totals["temporary_objects"], expectations(run)["site_request", "alloc_objects"])


@host("record_to snapshots --every 600 -- loads forks 3500 >expected; keep_newest snapshots trace.fxt")
def ended_processes_are_folded(run):
    check_ledger(run, must_say=["processes were folded", "3500 frees were of blocks from before"])
    between(len(report(run)["processes"]), 1000, 3000, "processes")


@host("""
    RENDEZVOUS=1 record --max-size 1M -- loads "$EACH" 50000 >expected 2>messages &
    until [[ -e ready ]] && grep -q 'does not fit' messages; do
        { du -cb trace.fxt* 2>/dev/null || true; } | tail -n 1 >>sizes
    done
    touch go
    wait $!
    du -cb trace.fxt* | tail -n 1 >>sizes
""", each=["blocks", "stacks", "mappings"])
def max_size_is_a_promise(run):
    between(max(int(line.split()[0]) for line in run.text("sizes").splitlines()), 1, MIB, "size on disk")
    found = profile(run)
    assert found.is_complete() and found.says("does not fit in --max-size"), found.comments
    if run.each != "stacks":
        check_ledger(run, found, may_say=["--max-size", FOLDED, KEPT, "or a fork"])
        return
    assert found.says("smaller sites were folded")
    for kind in "alloc_objects", "inuse_space":
        flat = found.flat(kind, process="loads")
        assert flat["site_digit"] and flat["[folded stacks]"]
        equal(flat["site_digit"] + flat["[folded stacks]"], expected_total(run, kind))


@host("record -- loads gigabytes 4000 >expected")
def untouched_addresses(run):
    found = check_ledger(run, may_say=["divided among them"])
    equal(found.flat("touched_mapped_space")["site_reservation"], 4000 * run.page)


@host('record --to pprof -- loads "$EACH" 100 >expected', each=["stopped", "killed"])
def halted_processes_hold_up_nobody(run):
    check_ledger(run, Profile(run, "trace.fxt"), may_say=["after its pages were last read", FOLDED])


# The reader blocks in a write. It is let go only when the target has done all its work.
BLOCKED_READER = """
    mkfifo pipe
    {{ await test -e "done"; cat; }} <pipe >trace.fxt &
    record_to - -- sh -c '{work} >expected; touch done' >pipe
    wait $!
"""


@engines(BLOCKED_READER.format(work="{ churn 1 5000; loads forks 150; known_totals; }"))
def holds_do_not_wait_for_a_blocked_reader(run):
    if run.engine == "inline":
        # Only the reader can put the agent into a new program.
        assert not profile(run).is_complete() and profile(run).says("known_totals ran without the agent")
    else:
        check_ledger(run, must_say=["last look"], may_say=["ran on", "or a fork", "were last read"])


@host(BLOCKED_READER.format(work="churn 1 4000000") + """
    fxtread report --json trace.fxt >report
    rm trace.fxt
""")
def a_full_queue_means_counted_losses(run):
    found = json.loads(run.text("report"))
    assert not found["complete"]
    between(found["totals"]["alloc_objects"], 100_000, 4_000_000 - 1, "allocations")
    contains(str(found), "heap events were lost")


@engines(BLOCKED_READER.format(work="{ churn 1 5000; sleep 1; keeper-jemalloc; }"))
def an_allocator_that_ran_on_is_a_loss(run):
    found = profile(run)
    cause = "keeper-jemalloc ran without the agent" if run.engine == "inline" else "ran on before the reader was ready"
    assert not found.is_complete() and found.says(cause), found.comments


@guest("""
    not_on_debug
    # With little memory, the reader's queue is short and soon full.
    limited_cgroup reader 48M
    service=/sys/fs/cgroup/service.$$
    mkdir $service
    mkfifo pipe
    cat pipe >trace.fxt &
    copier=$!
    (echo 0 >"$cgroup/cgroup.procs"; exec fxtread record --cgroup "$service" --ring-size 64K -F 0) >pipe 2>trace.err &
    reader=$!
    await grep -q 'recording;' trace.err
    families later >expected &
    member=$!
    await test -e ready
    sh -c "echo 0 >$service/cgroup.procs; exec churn 1 1" >/dev/null
    kill -STOP $copier
    sh -c "echo 0 >$service/cgroup.procs; exec churn 1 100000" >/dev/null
    echo $member >$service/cgroup.procs
    kill -CONT $copier
    is_followed() { grep -qa families trace.fxt; }
    await is_followed
    touch go
    wait $member
    stop_reader
    wait $copier
""")
def an_attach_behind_a_full_queue(run):
    found = check_ledger(run, must_say=["heap events were lost"], may_say=["were lost", "ran on", "before the", "look"])
    assert not found.is_complete()


@guest("""
    not_on_debug
    record --sample-bytes 2 --ring-size 64K -F 0 --fault-period 0 --to pprof -- sh -c '
        for i in 1 2 3 4 5 6 7 8; do loads blocks 40000; done >/dev/null; sampled_frees $PPID'
""")
def ended_processes_leave_the_sampled_set(run):
    found = Profile(run, "trace.fxt")
    assert found.is_complete(), found.comments
    near(found.flat("alloc_objects")["site_block"], 8 * 40000, 0.01)


@host("""
    export MALLOC_ARENA_MAX=1
    miscounts footprint >untraced
    record -- miscounts footprint >expected
""")
def a_small_agent(run):
    check_ledger(run)
    between(fact(run, "peak_kib") - fact(run, "peak_kib", "untraced"), 1, 16 * KIB, "KiB that the agent maps")


@host("""
    (($(ulimit -Hl | sed 's/unlimited/8192/') >= 6144)) || skip "ulimit -l is too low even untraced"
    miscounts locked >untraced
    record -- miscounts locked >expected
""")
def mlockall_works_as_untraced(run):
    check_ledger(run)
    near(fact(run, "locked_kib"), fact(run, "locked_kib", "untraced"), 0.1, "locked KiB")


@host("record -- miscounts cancelled")
def a_child_that_is_killed_as_it_starts(run):
    found = profile(run)
    assert found.is_complete(), found.comments


@host("record -- miscounts sandboxed >expected")
def a_sandbox_is_not_tripped(run):
    check_ledger(run)


@guest("ENGINE=preload record -- miscounts demoted")
def a_process_that_gives_up_root(run):
    found = profile(run)
    assert found.is_complete(), found.comments
    equal([sample.functions[-1] for sample in found.samples if "CRYPTO_strdup" in sample.functions
           and sample.values["alloc_objects"]], ["_start"])


@host("""
    reader_is_sanitized && skip "AddressSanitizer cannot run under ulimit -v"
    (ulimit -Sv 150000; expect_status 1 record -- sh -c 'ulimit -Sv unlimited; exec loads blocks 4000000') >expected
""")
def the_reader_runs_out_of_addresses(run):
    found = report(run)
    (run / "trace.fxt").unlink()
    assert not found["complete"] and "cut short" not in str(found)
    contains(str(found), "fxtread itself ran short of memory")
    between(found["totals"]["alloc_objects"], 100_000, expected_total(run, "alloc_objects") - 1)


@guest("""
    not_on_debug
    limited_cgroup reader 64M
    (echo 0 >"$cgroup/cgroup.procs"; expect_status 1 fxtread record --engine preload --every 600 -o snapshots -- \\
        sh -c 'echo 0 >/sys/fs/cgroup/cgroup.procs; exec loads blocks 1500000') >expected
    fxtread report snapshots >text
    grep oom_kill "$cgroup/memory.events" >kills
""")
def the_reader_runs_out_in_its_cgroup(run):
    contains(run.text("text"), "INCOMPLETE", "fxtread itself ran short of memory", "its cgroup")
    contains(run.text("kills"), "oom_kill 0")
    equal(expected_total(run, "alloc_objects"), 1_500_000)


@guest("""
    vmalloc_kib() { awk '/VmallocUsed/ { print $2 }' /proc/meminfo; }
    grep -qx 0-239 /sys/devices/system/cpu/possible || skip "this kernel does not take possible_cpus=240"
    echo 0 >/sys/devices/system/cpu/cpu1/online
    RENDEZVOUS=1 churn 4 "$(scaled 5000)" >expected &
    target=$!
    before=$(vmalloc_kib)
    start_reader trace -p $target
    echo $(($(vmalloc_kib) - before)) >taken
    echo 1 >/sys/devices/system/cpu/cpu1/online
    touch go
    wait $target "$reader"
""", boot="possible_cpus=240")
def kernel_memory_follows_the_online_cpus(run):
    between(run.number("taken"), 8 * KIB, 24 * KIB, "KiB of vmalloc")
    check_ledger(run, may_say=["before the recording"])


@guest("""
    churn 1 0 >expected &
    target=$!
    start_reader trace -p $target --sample-bytes 512K
    # Wherever in its first bytes the probe of malloc is, gdb takes it for the program's own byte.
    gdb -q -nx -batch -readnever -iex 'set auto-load off' -p $target -ex 'set breakpoint always-inserted on' \\
        -ex 'x/1xb malloc' -ex 'break *malloc' \\
        -ex "shell kill -TERM $reader; until grep -q events trace.err; do sleep 0.1; done" -ex detach >gdb.out
    wait "$reader"
    sleep 1
    touch stop
    wait $target
    await grep -qx 0 /sys/module/memtrace/refcnt
""")
def a_debugger_outlasts_the_recording(run):
    assert re.search(r"malloc>:\s+0x(cc|a0)", run.text("gdb.out")), run.text("gdb.out")
    assert expectations(run)["site_churn", "alloc_objects"]


@guest("""
    only_on x86_64 "arm64 gets no return probes where the returns can be found"
    [[ $(uname -r) == [45].* || $(uname -r) == 6.1.* ]] || skip "this kernel's return probes keep shadow stacks"
    record_to plain.fxt -- miscounts interrupted >plain
    sed '/^flags/s/$/ user_shstk/' /proc/cpuinfo >cpuinfo
    mount --bind cpuinfo /proc/cpuinfo
    trap 'umount /proc/cpuinfo' EXIT
    record -- sh -c 'miscounts interrupted; known_totals; known_totals-jemalloc; known_totals-musl' >expected
""")
def shadow_stacks_get_no_return_probes(run):
    equal((fact(run, "is_replaced", "plain"), fact(run, "is_replaced")), (1, 0))
    found = profile(run)
    assert found.is_complete(), found.comments
    for (function, kind), value in expectations(run).items():
        # Each program has its own peak.
        if kind != "peak_space":
            equal(found.flat(kind)[function], value, f"{kind} of {function}")


@guest("""
    mkdir small
    mount -t tmpfs -o size=1m tmpfs small
    trap 'umount small' EXIT
    families later >expected &
    target=$!
    await test -e ready
    option=(--every 0.2)
    [[ $EACH == snapshots ]] || option=(--max-size 1M)
    fxtread record -o small/out "${option[@]}" -p $target 2>messages &
    await grep -q 'recording;' messages
    expect_status 1 cat /dev/zero >small/filler
    await grep -q 'will try again' messages
    rm small/filler
    touch go
    wait $target $!
    keep_newest small/out trace.fxt
""", each=["snapshots", "rolling"])
def a_full_disk(run):
    if run.each == "rolling":
        check_ledger(run, may_say=["before the recording", KEPT])
        return
    found = check_ledger(run, must_say=["snapshots are missing"], may_say=["before the recording"])
    assert not found.is_complete() and found.says("No space left")
    run.fxtread("check", "trace.fxt", "--max-leaked", "1G", status=1)


@host("""
    fxtread record --engine preload --every 0.1 -o trace.fxt -- loads mixed 2 >/dev/null &
    await compgen -G 'trace.fxt/memtrace-*' >/dev/null
    fxtread check trace.fxt --max-leaked 1G
    fxtread report trace.fxt >running
    kill -KILL $!
    expect_status 137 wait $!
    expect_status 1 fxtread check trace.fxt --max-leaked 1G 2>refusal
""")
def snapshots_that_end_early(run):
    contains(run.text("running"), "still going on")
    contains(run.text("refusal"), "no final snapshot")


OUTPUT_OPTIONS = """
    case $EACH in
    trace) options=() ;;
    snapshots) options=(--every 600) ;;
    rolling) options=(--max-size 1M) ;;
    pprof) options=(--to pprof) ;;
    esac
    mkdir out
    fxtread record --engine preload -o out/first "${options[@]}" -- \\
        sh -c 'loads blocks 1000 >early; families later >late' 2>messages &
    await test -e ready
"""


@host(OUTPUT_OPTIONS + """
    ln -s out link
    expect_status 1 record_to link/first "${options[@]}" -- touch ran 2>refusal
    record_to out/second -- true
    expect_status 2 fxtread convert out/second --to folded -o out/first 2>>refusal
    touch go
    wait $!
    test ! -e ran
    keep_newest out/first first
""", each=["trace", "snapshots", "rolling", "pprof"])
def one_output_has_one_recording(run):
    contains(run.text("refusal"), "another fxtread is recording to link/first", "is recording to out/first")
    found = Profile(run, "first") if run.each == "pprof" else profile(run, "first")
    check_ledger(run, found, "late", may_say=["or a fork"])


@host("""
    # Opening a pipe keeps the reader from letting its command run.
    mkfifo trace.fxt
    fxtread record --engine preload -o trace.fxt -- touch ran &
    reader=$!
    await grep -rq OFDLCK "/proc/$reader/fdinfo"
    mapfile -t children < <(pgrep -P "$reader")
    trap 'kill -KILL "${children[@]}" 2>/dev/null' EXIT
    kill -STOP "${children[@]}"
    kill -KILL "$reader"
    expect_status 137 wait "$reader"
    rm trace.fxt
    record -- known_totals-glibc >expected
""")
def an_output_is_free_once_its_reader_has_gone(run):
    assert not (run / "ran").exists()
    check_ledger(run, profile(run))


@host(OUTPUT_OPTIONS + """
    kill -USR1 $!
    await grep -q 'totals so far' messages
    cp "$(sed -n 's/.*totals so far are in //p' messages)" moment
    touch go
    wait $!
    keep_newest out/first first
""", each=["trace", "snapshots", "rolling", "pprof"])
def a_snapshot_on_demand(run):
    def read(name):
        return Profile(run, name) if run.each == "pprof" else profile(run, name)

    moment = check_ledger(run, read("moment"), "early", may_say=["or a fork"])
    equal([moment.flat(kind)[function] for function, kind in expectations(run, "late") if kind == "alloc_objects"], [0])
    check_ledger(run, read("first"), "late", may_say=["or a fork"])


@host("HOW=$EACH record -- miscounts exec", each=["execveat", "syscall", "instruction"])
def a_raw_exec_is_not_silent(run):
    found = profile(run)
    assert not found.is_complete() and found.says("without the preload library"), found.comments


@guest("HOW=instruction ENGINE=preload record -- miscounts exec")
def a_raw_exec_beside_the_module(run):
    contains(profile(run).comments[0], "incomplete: /bin/true ran without the preload library")


@host("record --sample-bytes 512K -- miscounts requests >expected")
def sampled_counts_are_rounded_once(run):
    wanted = expected_total(run, "alloc_objects")
    near(profile(run).flat("alloc_objects")["site_request"], wanted, 0.06)
    near(report(run)["totals"]["alloc_objects"], wanted, 0.06)
    # Without folding, each of the first few hundred threads is a site with one sample or none.
    early = profile(run, "trace.fxt", "--until", "0.02").having("alloc_objects")
    blocks = sum(sample.values["alloc_space"] for sample in early) / 600000
    between(sum(sample.values["alloc_objects"] for sample in early), 0.94 * blocks - 1, 1.06 * blocks + 1, "blocks")


@host("record -- miscounts turns >expected")
def temporaries_of_any_two_threads(run):
    check_ledger(run, may_say=[FOLDED])
    equal(report(run)["totals"]["temporary_objects"], expected_total(run, "alloc_objects"))


@engines("""
    record -- miscounts reused-code >expected &
    for age in old new; do
        await grep -qa ${age}_function trace.fxt
        touch seen_$age
    done
    wait $!
    rm "/tmp/perf-$(awk '/^fact pid/ { print $3 }' expected).map"
""")
def generated_code_is_renamed(run):
    check_ledger(run)
