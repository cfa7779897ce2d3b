# SPDX-License-Identifier: GPL-2.0-or-later
"""The inline engine where it needs a machine of its own: beside the module, in cgroups, and under Yama."""

from harness.cases import MIB, contains, define, equal, guest
from harness.readers import check_ledger, fact, profile, records, report

# With "alone", the script runs without the module.
MODULE = """
    not_on_debug
    if [[ $EACH == alone ]]; then
        rmmod memtrace
        trap 'insmod "$MEMTRACE_KO"' EXIT
    fi
"""
BOTH_WAYS = ["beside_module", "alone"]


def inline(script, each=None):
    return define(MODULE + script, each, in_guest=True, engine="inline")


@inline("""
    limited_cgroup victim 64M
    expect_status 137 record --fault-period 1 -- sh -c "echo 0 >$cgroup/cgroup.procs; exec storms grow" >counts
""")
def an_oom_kill_and_samples(run):
    found, count = profile(run), int(run.text("counts").split()[-1])
    assert found.flat("peak_space")["site_grow"] in (count * MIB, (count - 1) * MIB) and count >= 40
    assert found.is_complete(), found.comments
    equal(records(run, name="exit")[-1]["args"].get("oom_killed", 0), 1)
    # It counts a block before it allocates it.
    assert found.total("page_faults") >= (count - 1) * MIB // run.page
    assert found.under("site_grow", "mmap_space") >= (count - 1) * MIB
    for sample in found.having("mmap_space"):
        assert not any("memtrace" in frame.mapping.rpartition("/")[2] for frame in sample.frames), sample


@inline("""
    limited_cgroup shop max
    member() { (echo 0 >"$cgroup/cgroup.procs"; exec "$@"); }
    mkdir first second
    (cd first; member awkward family >>../expected) &
    await test -e first/ready
    start_reader trace --engine inline --cgroup "$cgroup"
    touch first/go
    await grep -q site_keeps expected
    (cd second; member awkward plain >>../expected) &
    await test -e second/ready
    await grep -q memtrace-channel "/proc/$(pgrep -n -x awkward)/maps"
    await grep -q 'TracerPid:.0' "/proc/$(pgrep -n -x awkward)/status"
    touch second/go
    wait $!
    stop_reader
""", each=BOTH_WAYS)
def a_cgroup_and_a_newcomer(run):
    found = check_ledger(run, must_say=["attached to late"], may_say=["without the module", "before the recording"])
    assert not found.is_complete()


@inline("""
    unshare --pid --fork --mount-proc --ipc --net awkward family >expected &
    await test -e ready
    pgrep -P $! >pid
    start_reader trace --engine inline -p "$(<pid)"
    touch go
    wait
""")
def a_container(run):
    check_ledger(run, may_say=["before the recording"])
    pids = {process["pid"] for process in report(run)["processes"]}
    assert run.number("pid") in pids and len(pids) == 2, pids


@inline("""
    durable 2 >expected &
    await test -e ready
    /usr/bin/python3 "$SCRIPTS/rounds.py" $! "${MEMTRACE_ROUNDS:-4}" 0.6 >rounds
    touch stop
    wait $!
""")
def rounds(run):
    equal(fact(run, "received"), fact(run, "sent"), "signals")
    equal(fact(run, "last_mapped", "rounds"), fact(run, "first_mapped", "rounds"))


@inline("""
    awkward plain >expected &
    program=$!
    await test -e ready
    start_reader killed --engine inline -p $program
    kill -KILL $reader
    expect_status 137 wait $reader
    expect_status 1 fxtread record --engine uprobe -o refused.fxt -p $program 2>messages
    eval "$(sed -n 's/.*remove them with: //p' messages)"
    start_reader trace --engine uprobe -p $program
    expect_status 1 record_to refused.fxt -p $program 2>refusal
    touch go
    wait $program $reader
""")
def uprobes_and_jumps_keep_apart(run):
    contains(run.text("messages"), "has the inline engine's jumps")
    contains(run.text("refusal"), "has been changed", "a uprobe")
    check_ledger(run, may_say=["before the recording"])


@guest("""
    not_on_debug
    scope=/proc/sys/kernel/yama/ptrace_scope
    [[ -f $scope ]] || skip "this kernel has no Yama"
    no_leak_check
    usual=$(<$scope)
    trap 'echo $usual >$scope' EXIT
    chmod 777 .
    as_user() { setpriv --reuid 65534 --regid 65534 --clear-groups "$@"; }
    as_user sleep 100 &
    await pgrep -x sleep >pid
    echo 1 >$scope
    expect_status 1 as_user fxtread record --engine inline -o refused.fxt -p "$(<pid)" 2>attach
    as_user fxtread record --engine inline -o trace.fxt -- known_totals >expected
    echo 2 >$scope
    expect_status 1 as_user fxtread record --engine inline -o refused.fxt -- touch ran 2>launch
    [[ ! -e refused.fxt && ! -e ran ]]
""")
def yama_is_named_with_its_cure(run):
    for name in "attach", "launch":
        contains(run.text(name), "kernel.yama.ptrace_scope", "run as root", "sysctl")
    check_ledger(run, may_say=["without the module"])
