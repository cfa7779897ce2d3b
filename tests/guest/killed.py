# SPDX-License-Identifier: GPL-2.0-or-later
"""docs/killed.md: what a job's own user can learn of its kill, and the advice that follows one."""

import re
import textwrap

from guest.cgroups import SPARE_GUEST, v1_guest
from harness.cases import KIB, MIB, contains, equal, guest, host, near
from harness.readers import line_of, report

JOBS = textwrap.dedent("""
    not_on_debug
    chmod 777 .
    # The module's device is root's, so this user records without it.
    as_user=(setpriv --reuid 65534 --regid 65534 --clear-groups)
    # member DIRECTORY COMMAND...
    member() {
        echo 0 >"$1/cgroup.procs"
        exec "${@:2}"
    }
""")


def jobs(script, define=guest, **options):
    return define(JOBS + textwrap.dedent(script), **options)


def only_kill(run, trace, limit):
    """The kill, and its finding."""
    found = report(run, trace)
    [kill] = found["oom_kills"]
    equal((kill["cgroup"], kill["limit"]), (run.text("limited").strip(), limit))
    [finding] = [each for each in found["findings"] if each["kind"] in ("oom_kill", "signal")]
    return kill, finding


# The limit is the job's and the processes are in a step below it, as under Slurm.
@jobs("""
    needs_small_reader
    limited_cgroup job 60M
    echo "${cgroup#/sys/fs/cgroup}" >limited
    echo +memory >"$cgroup/cgroup.subtree_control"
    mkdir "$cgroup/step"
    echo 1G >"$cgroup/step/memory.max"
    job() { (member "$cgroup/step" "${as_user[@]}" fxtread record "$@"); }
    expect_status 137 job -o command.fxt -- server hoard 100
    expect_status 3 job -o child.fxt --no-events -- sh -c 'server hoard 100; exit 3'
    expect_status 137 job -o signal.fxt --no-events -- sh -c 'kill -KILL $$'
    cp "$cgroup/memory.events" .
""")
def a_user_learns_of_an_oom_kill(run):
    contains(run.text("memory.events"), "oom_kill 2\n")
    for trace in "command.fxt", "child.fxt":
        kill, finding = only_kill(run, trace, 60 * MIB)
        equal((kill["name"], kill["evidence"]), ("server", "counted"))
        equal(finding["frame"]["line"], line_of("server.c", "the hoarding line"))
        contains(finding["text"], "was OOM-killed at a limit of 60.0 MiB")
    found = report(run, "signal.fxt")
    equal((found["oom_kills"], found["findings"][0]["kind"]), ([], "signal"))
    contains(found["findings"][0]["next"], "no OOM kill")


# The cgroup goes with its last process, as a systemd scope does.
@jobs("""
    limited_cgroup scope 30M
    echo "${cgroup#/sys/fs/cgroup}" >limited
    (member "$cgroup" "${as_user[@]}" server surge 60) &
    victim=$!
    await test -e ready
    "${as_user[@]}" fxtread record --engine inline -o trace.fxt -p $victim 2>trace.err &
    reader=$!
    await grep -q 'recording;' trace.err
    await sh -c 'fxtread dump trace.fxt | grep identity >/dev/null'
    kill -STOP $reader
    touch go
    expect_status 137 wait $victim
    await rmdir "$cgroup"
    kill -CONT $reader
    wait $reader
""")
def the_cgroup_is_gone(run):
    kill, finding = only_kill(run, "trace.fxt", 30 * MIB)
    contains(finding["text"], "was probably OOM-killed")
    equal((kill["evidence"], kill["reader_bytes"]), ("probable", 0))


@jobs("""
    needs_small_reader
    memory_hierarchy
    mkdir -p $top/memory/job/step
    echo /job >limited
    echo 60M >$top/memory/job/memory.limit_in_bytes
    job() { (member $top/memory/job/step "${as_user[@]}" fxtread record "$@"); }
    expect_status 137 job -o trace.fxt -- server hoard 100
""", v1_guest, boot=SPARE_GUEST)
def under_cgroup_v1(run):
    equal(only_kill(run, "trace.fxt", 60 * MIB)[0]["evidence"], "counted")


# The reader has an entry for each small block. Under the lower limit, it may end the recording early.
@jobs("""
    needs_small_reader
    # Were its code charged to the cgroup, the kernel might page that in and out for long before a kill.
    cat "$(command -v perl)" >/dev/null
    limited_cgroup shared 120M
    echo "${cgroup#/sys/fs/cgroup}" >limited
    job() { (member "$cgroup" "${as_user[@]}" fxtread record --no-events "$@"); }
    blocks='push @kept, q(x) x 20 for 1 .. 200_000; sleep 1'
    expect_status 137 job -o trace.fxt -- perl -e "$blocks;"'
        system(q(grep RssAnon /proc/) . getppid() . q(/status >held));
        push @kept, q(x) x 1e6 while 1'
    echo $(($(awk '{ print $2 }' held) * 3))K >"$cgroup/memory.max"
    job -o survivor.fxt -- perl -e "$blocks" || true
""")
def the_reader_owns_up_to_its_share(run):
    kill, finding = only_kill(run, "trace.fxt", 120 * MIB)
    near(kill["reader_bytes"], int(run.text("held").split()[1]) * KIB, 0.25, "the reader's bytes")
    assert re.search(r"fxtread itself held [\d.]+ MiB of the 120 MiB", finding["text"]), finding
    contains(finding["next"], "--sample-bytes", "outside")
    caveats = str(report(run, "survivor.fxt")["caveats"])
    assert re.search("fxtread itself (took over a quarter|ran short of memory)", caveats), caveats


# The newest snapshot is that of the kill, which is from before the victim's exit.
@jobs("""
    limited_cgroup slurm max
    echo +memory >"$cgroup/cgroup.subtree_control"
    mkdir "$cgroup/job_42"
    echo 20M >"$cgroup/job_42/memory.max"
    mkdir -m 700 snapshots.fxt
    start_reader snapshots -F 0 --every 600
    job() { (member "$cgroup/job_42" "$@"); }
    expect_status 137 job server hoard 100
    await compgen -G 'snapshots.fxt/memtrace-*' >/dev/null
    fxtread report snapshots.fxt --job 42 >text
    expect_status 1 "${as_user[@]}" fxtread report snapshots.fxt 2>refusal
    stop_reader
""")
def advice_on_a_machines_snapshots(run):
    contains(run.text("text"), "was OOM-killed", "-- COMMAND")
    assert " -p " not in run.text("text"), run.text("text")
    contains(run.text("refusal"), "Permission denied", "sudo")


@host("""
    touch go
    fxtread record --engine preload "$EACH" -o trace.fxt -- server surge 20 &
    has_the_block() { fxtread convert trace.fxt --to folded | grep site_surge >/dev/null; }
    await has_the_block
    fxtread report trace.fxt >text
    kill $!
    expect_status 143 wait $!
""", each=["--max-size=10M", "--no-events"])
def a_file_that_is_being_recorded(run):
    contains(run.text("text"), "the trace is complete", "still going on")
    assert "record again" not in run.text("text"), run.text("text")


# By the last census, the file's cgroup has no process.
@jobs("""
    limited_cgroup filler 40M
    mkdir shm
    mount -t tmpfs tmpfs shm
    trap 'umount shm' EXIT
    start_reader trace --cgroup "$cgroup"
    job() { (member "$cgroup" "$@"); }
    expect_status 137 job sh -c 'sleep 0.3; exec dd if=/dev/zero of=shm/scratch bs=1M count=100'
    await sh -c "fxtread dump trace.fxt | grep 'exit.*oom_killed=1' >/dev/null"
    stop_reader
    stat -c %s shm/scratch >size
""")
def a_job_fills_a_tmpfs(run):
    found = report(run)
    [finding] = [each for each in found["findings"] if each["culprit"] and each["culprit"]["part"] == "shared"]
    equal(finding["kind"], "oom_kill")
    [books] = found["books"]
    for owner in finding["culprit"], books["last"]["owners"][0]:
        contains(owner["name"], "shm/scratch")
        near(owner["bytes"], run.number("size"), 0.02)


@host("""
    server surge 20 &
    await test -e ready
    expect_status 1 fxtread record -o 'my trace.fxt' -p $! -d 0.2 2>refusal
    command=$(sed -n 's/^fxtread: without the module, run: //p' refusal)
    [[ $command != sudo* ]] || skip "Yama does not let this user attach"
    eval "$command"
    echo $! >pid
    kill $!
""", engine="inline")
def the_way_to_attach_without_the_module(run):
    pid = run.number("pid")
    contains(run.text("refusal"), f"run: fxtread record --engine inline -o 'my trace.fxt' -p {pid} -d 0.2\n")
    equal([process["pid"] for process in report(run, "my trace.fxt")["processes"]], [pid])
