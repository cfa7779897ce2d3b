# SPDX-License-Identifier: GPL-2.0-or-later
"""Faults that the machine and the target must survive. The runner checks the kernel's log and rmmod."""

import re

from harness.cases import MIB, between, contains, equal, guest
from harness.readers import check_ledger, expectations, fact, lost_heap_calls, profile, records


def check_unharmed(run):
    assert expectations(run)["site_churn", "alloc_objects"] > 0


@guest("""
    churn 2 0 >expected &
    target=$!
    for delay in 0 0.05 0.1 0.2 0.3 0.4 0.5 0.6 0.8 1 1.5; do
        fxtread record -o trace.fxt -p $target 2>/dev/null &
        sleep $delay
        kill -KILL $!
        wait $! || true
    done
    fxtread record -o other.fxt -- sh -c 'touch started; churn 1 100 >/dev/null && touch survived' &
    await test -e started
    kill -KILL $!
    await test -e survived
    touch stop
    wait $target
""")
def reader_killed(run):
    check_unharmed(run)


@guest("""
    RENDEZVOUS=1 churn 2 0 >expected &
    target=$!
    start_reader trace -p $target --ring-size 64K -F 0 --fault-period 0
    kill -STOP "$reader"
    touch go
    sleep "${MEMTRACE_PAUSE:-5}"
    kill -CONT "$reader"
    sleep 1
    touch stop
    wait $target "$reader"
""")
def reader_stopped(run):
    found = profile(run)
    lost = lost_heap_calls(run)
    seen = found.flat("alloc_objects")["site_churn"] + len(records(run, name="free"))
    others = found.total("alloc_objects") - found.flat("alloc_objects")["site_churn"]
    assert lost and not found.is_complete()
    # Starting a thread allocates too, and that may be among the lost.
    between(seen + lost + others - 2 * expectations(run)["site_churn", "alloc_objects"], 0, 1, "other calls")
    assert fact(run, "longest_stall_ms") < (4000 if run.kernel == "debug" else 2000)
    contains(run.text("trace.err"), "incomplete")


@guest("""
    RENDEZVOUS=1 churn 1 "$(scaled 50000)" >expected &
    target=$!
    start_reader trace -p $target --ring-size 64K
    kill -STOP "$reader"
    touch go
    wait $target
    kill -CONT "$reader"
    wait "$reader"
""")
def seen_and_lost_add_up(run):
    lost = lost_heap_calls(run)
    seen = len(records(run, name="malloc")) + len(records(run, name="free"))
    equal(seen + lost, 2 * expectations(run)["site_churn", "alloc_objects"])
    assert lost and not profile(run).is_complete()
    contains(run.fxtread("convert", "trace.fxt", "--to", "fxt", "-o", "copy.fxt").stderr, "incomplete")


@guest('record --ring-size 64K -F 0 -- churn 4 "$(scaled 10000)" >expected')
def a_tiny_ring_loses_nothing(run):
    check_ledger(run, may_say=["samples were lost"])


@guest("""
    if [[ $EACH == oom ]]; then
        limited_cgroup victim 64M
        expect_status 137 record -- sh -c "echo 0 >$cgroup/cgroup.procs; exec storms grow" >counts
    else
        record -- storms grow >counts &
        await grep -qx 40 counts
        pkill -KILL -x storms
        expect_status 137 wait $!
    fi
""", each=["kill", "oom"])
def target_killed(run):
    found, count = profile(run), int(run.text("counts").split()[-1])
    assert found.flat("peak_space")["site_grow"] in (count * MIB, (count - 1) * MIB) and count >= 40
    assert found.is_complete()
    equal(records(run, name="exit")[-1]["args"].get("oom_killed", 0), run.each == "oom")


@guest("""
    churn 3 0 >expected &
    for _ in $(seq "$(scaled "${MEMTRACE_ROUNDS:-10}")"); do record -p $! -d 0.02 2>messages; done
    touch stop
    wait $!
""")
def attach_and_detach(run):
    check_unharmed(run)
    assert profile(run).is_complete()


@guest("""
    for round in $(seq "$(scaled "${MEMTRACE_ROUNDS:-10}")"); do
        rmmod memtrace
        insmod "$MEMTRACE_KO"
        ((round % 10 != 1)) || record -- churn 1 10 >expected
    done
""")
def insmod_and_rmmod(run):
    check_ledger(run)


@guest("""
    churn 2 0 >expected &
    target=$!
    start_reader trace -p $target
    for state in 0 1 0 1 0 1; do echo $state >/sys/devices/system/cpu/cpu1/online; sleep 0.3; done
    stop_reader
    echo 0 >/sys/devices/system/cpu/cpu1/online
    touch stop
    wait $target
    fxtread record -o late.fxt -- sh -c 'echo 1 >/sys/devices/system/cpu/cpu1/online; taskset 2 samples' >/dev/null
""")
def cpus_go_and_come(run):
    check_unharmed(run)
    assert profile(run).is_complete()
    assert profile(run, "late.fxt").under("busy_loop", "samples") > 20


@guest("""
    switch=/proc/sys/debug/kprobes-optimization
    [[ -f $switch ]] || skip "this kernel's kprobes are always breakpoints"
    trap 'echo 1 >$switch' EXIT
    echo 0 >$switch
    record -- known_totals >expected
""")
def kprobes_stay_breakpoints(run):
    check_ledger(run)


@guest('record -- sh -c "known_totals; churn 4 $(scaled 5000)" >expected', boot="preempt=full")
def full_preemption(run):
    check_ledger(run, may_say=["or a fork"])


@guest("""
    if [[ $MEMTRACE_KERNEL == debug && $EACH == mmaps ]]; then
        echo 600 >/sys/module/memtrace/parameters/max_calls
    fi
    record -- storms "$EACH" >expected
""", each=["forks", "mmaps", "new-code", "garbage"])
def storm(run):
    # The debug kernel is slow enough for ended threads to be folded meanwhile.
    folded = ["no total is changed"] if run.kernel == "debug" else []
    check_ledger(run, may_say=["samples were lost", *folded])


@guest("""
    RENDEZVOUS=1 churn 1 300 >expected &
    target=$!
    start_reader trace -p $target
    start_reader machine
    machine=$reader
    start_reader light -p $target --no-heap
    expect_status 1 fxtread record -o rival.fxt -p $target 2>rival
    expect_status 1 fxtread record -o rival.fxt --heap 2>machine-rival
    pgrep -f 'record -o trace.fxt' >first
    fxtread record -o other.fxt -- known_totals >other
    touch go
    wait $target
    stop_reader "$machine"
    wait
""")
def recordings_are_independent(run):
    equal(check_ledger(run, may_say=["before the recording"]).flat("alloc_objects")["site_malloc"], 0)
    equal(check_ledger(run, profile(run, "other.fxt"), "other").flat("alloc_objects")["site_churn"], 0)
    light = profile(run, "light.fxt")
    assert light.is_complete()
    equal(light.total("alloc_objects"), 0)
    machine = profile(run, "machine.fxt")
    equal(machine.flat("mmap_space")["site_mremap"], expectations(run, "other")["site_mremap", "mmap_space"])
    assert machine.under("site_peak", "mmap_space")
    for name in "rival", "machine-rival":
        contains(run.text(name), f"pid {run.number('first')} is already recording")


@guest('faulty_reader "$EACH" >output',
       each=["ioctls", "tails", "rows", "layouts", "mappings", "unprivileged", "contents"])
def faulty_reader(run):
    equal(run.text("output"), "unharmed\n")


@guest("""
    [[ $MEMTRACE_KERNEL == debug ]] || skip "only the debug kernel can inject faults"
    echo N >/sys/kernel/debug/failslab/ignore-gfp-wait
    echo 0 >/sys/kernel/debug/failslab/verbose
    if [[ $EACH == reader ]]; then faulty_reader reader; else record -- faulty_reader target; fi >output
""", each=["reader", "target"])
def allocations_fail_in_turn(run):
    equal(run.text("output"), "unharmed\n")
    if run.each == "target":
        assert not profile(run).is_complete()


@guest("""
    SUDO_UID=1234 SUDO_GID=1234 record --user nobody -- sh -c 'id -u; ls -l /proc/$$/fd' >inside
    SUDO_UID=1234 SUDO_GID=1234 fxtread /dev/memtrace -d 0.1 >redirected.fxt
    stat -c '%a %u' trace.fxt redirected.fxt >modes
""")
def privacy(run):
    equal(run.text("modes"), "600 1234\n600 1234\n")
    equal(run.text("inside").split()[0], "65534")
    assert not re.search("memtrace|trace.fxt|socket", run.text("inside"))


@guest("""
    read_bytes() { dd if="$1" skip="$2" count="$3" iflag=skip_bytes,count_bytes bs=4096 status=none; }
    churn 2 0 >expected &
    target=$!
    for delay in 0 0.002 0.005 0.01 0.02 0.05 0.1; do
        start_reader trace -p $target
        kill -TERM "$reader"
        sleep $delay
        kill -KILL "$reader" || true
        wait "$reader" || true
        read -r range _ offset _ _ libc < <(grep 'r-xp.*libc' /proc/$target/maps)
        start=$((16#${range%-*}))
        size=$((16#${range#*-} - start))
        read_bytes /proc/$target/mem $start $size >running
        test -s running
        read_bytes "$libc" $((16#$offset)) $size | cmp - running
    done
    rm running
    touch stop
    wait $target
""")
def a_reader_killed_while_stopping_leaves_no_breakpoints(run):
    check_unharmed(run)


@guest("""
    start_reader trace --heap
    mkdir disk
    for _ in 1 2; do
        mount -t tmpfs tmpfs disk
        cp "$(command -v families)" disk
        disk/families leaf
        await umount disk
    done >expected
    stop_reader
""")
def a_mount_is_not_kept_busy(run):
    check_ledger(run, may_say=["before the recording", "busybox is static"])


@guest("""
    # LeakSanitizer cannot work under ptrace.
    ASAN_OPTIONS+=:detect_leaks=0
    # strace overwrites the module's answer, which is its newest version and then its oldest.
    for answer in newer:0300000002000000 older:0000000000000000 both:0200000001000000; do
        strace -o /dev/null -P /dev/memtrace -e inject=ioctl:poke_exit=@arg3=${answer#*:}:when=1 \\
            fxtread record -o trace.fxt -- true 2>${answer%:*} && echo ${answer%:*}
    done >worked
""")
def a_module_of_another_release(run):
    equal(run.text("worked"), "both\n")
    contains(run.text("newer"), "versions 2 to 3", "upgrade fxtread")
    contains(run.text("older"), "upgrade the module")
