# SPDX-License-Identifier: GPL-2.0-or-later
"""Slurm's jobs, in cgroups with the names that it gives them: their labels, and selecting one."""

import json
import textwrap

from guest.cgroups import SPARE_GUEST, v1_guest
from harness.cases import MIB, contains, equal, guest
from harness.readers import line_of, profile, report

NOBODY = 65534

# $jobs is the directory of the jobs' cgroups, and `limit JOB SIZE` makes one.
TWO_JOBS = textwrap.dedent("""
    chmod 777 .
    for name in grower victim; do cp "$(command -v server)" $name; done

    # task CGROUP UID COMMAND...: as slurmstepd does, which forks as root and outside the job.
    task() {
        mkdir -p "$jobs/$1"
        echo 0 >"$jobs/$1/cgroup.procs"
        exec setpriv --reuid "$2" --regid "$2" --clear-groups "${@:3}"
    }
    count() { find snapshots.fxt -name 'memtrace-*.zst' | wc -l; }
    has_snapshots() { (($(count) >= $1)); }

    limit job_42 200M
    limit job_421 20M
    start_reader snapshots -F 0 --every 0.25
    snapshots=$reader
    start_reader trace -F 0
    (task job_42/step_0/task_0 65534 ./grower creep 1000) &
    grower=$!
    echo $grower >grower.pid
    (task job_42/step_batch/task_0 65534 sleep 1000) &
    script=$!
    (task job_421/step_0/task_0 1 ./victim surge 40) &
    victim=$!
    has_victim() { fxtread dump "$1" | grep 'identity.*uid=1 .*job_421' >/dev/null; }
    await has_victim trace.fxt
    await has_victim snapshots.fxt
    touch go
    expect_status 137 wait $victim
    await has_snapshots $(($(count) + 10))
    fxtread report snapshots.fxt --job 42 --json >running.json
    kill $grower $script
    expect_status 143 wait $grower
    expect_status 143 wait $script
    stop_reader
    await has_snapshots $(($(count) + 3))
    stop_reader $snapshots
    tar cf snapshots.tar snapshots.fxt
    find $jobs/job_42{,1} -depth -type d -delete
    rm grower victim
""")


def check_growing_line(found):
    first = found["findings"][0]
    equal((first["name"], first["job"], first["step"]), ("grower", "42", "0"))
    equal((first["kind"], first["frame"]["line"]), ("growth", line_of("server.c", "malloc(CREEP_BYTES)")))
    contains(first["text"], ", job 42.0)")


def names_in(found):
    return {process["name"] for process in found["processes"]} & {"grower", "sleep", "victim"}


def check_selections(run, trace):
    job = report(run, trace, "--job", "42")
    check_growing_line(job)
    equal((names_in(job), job["oom_kills"]), ({"grower", "sleep"}, []))
    equal({process["job"] for process in job["processes"]}, {"42"})
    assert all("/job_42/" in group["cgroup"] + "/" for group in job["groups"]), job["groups"]
    [books] = job["books"]
    equal((books["cgroup"].split("/")[-1], books["worst"]["limit"]), ("job_42", 200 * MIB))
    equal(names_in(report(run, trace, "--job", "42.batch")), {"sleep"})
    for user in "nobody", NOBODY:
        found = report(run, trace, "--user", user)
        equal((names_in(found), found["oom_kills"], found["books"]), ({"grower", "sleep"}, [], []))
    for selection in ("--job", "421"), ("--user", "1"):
        [kill] = report(run, trace, *selection)["oom_kills"]
        equal((kill["name"], kill["job"], kill["limit"]), ("victim", "421", 20 * MIB))
        equal([suspect["name"] for suspect in kill["grew"]], ["victim"])


def check_refusals(run):
    def refusal(*words, **options):
        return run.fxtread("report", *words, status=1, **options).stderr

    for trace in "trace.fxt", "snapshots.fxt":
        contains(refusal(trace, "--job", "4"), "no job 4; it has", "421")
    contains(refusal("trace.fxt", "--job", "42.7"), "no step 42.7", "42.batch")
    contains(refusal("trace.fxt", "--user", "ada"), "no process of user ada", "nobody")
    contains(refusal("-", "--job", "42", input=""), "pipe")


def check_after_a_restart(run):
    """The newest snapshots know nothing of the jobs."""
    run.fxtread("record", "--engine", "preload", "--every", "100", "-o", "later", "--", "true")
    [later] = (run / "later").iterdir()
    later.rename(run / "snapshots.fxt/memtrace-99990101T000000.000Z.fxt.zst")
    check_growing_line(report(run, "snapshots.fxt", "--job", "42"))
    contains(run.fxtread("report", "snapshots.fxt", "--job", "4", status=1).stderr, "421")


def check_two_jobs(run):
    run.command("tar", "xf", "snapshots.tar")
    run.fxtread("convert", "trace.fxt", "--no-events", "-o", "small.fxt")
    for trace in "trace.fxt", "small.fxt", "snapshots.fxt":
        check_selections(run, trace)
    check_growing_line(json.loads(run.text("running.json")))
    check_refusals(run)
    check_after_a_restart(run)

    grower = run.number("grower.pid")
    contains(run.fxtread("report", "trace.fxt", "--all").stdout, "grower, job 42.0, killed by SIGTERM")
    whole, part = profile(run), profile(run, "trace.fxt", "--job", "42.0")
    assert whole.total("mmap_space", job="42", step="0", pid=grower) > MIB
    equal(part.total("mmap_space"), whole.total("mmap_space", job="42", step="0"))
    run.fxtread("check", "trace.fxt", "--job", "42.batch", "--max-rss", "15M")
    run.fxtread("check", "trace.fxt", "--job", "421", "--max-rss", "15M", status=3)
    equal(json.loads(run.fxtread("diff", "small.fxt", "trace.fxt", "--job", "42", "--json").stdout)["sites"], [])


@guest(textwrap.dedent("""
    not_on_debug
    jobs=/sys/fs/cgroup/system.slice/slurmstepd.scope
    mkdir -p $jobs
    for above in /sys/fs/cgroup{,/system.slice} $jobs; do echo +memory >$above/cgroup.subtree_control; done
    trap 'rmdir $jobs; echo -memory >/sys/fs/cgroup/system.slice/cgroup.subtree_control' EXIT
    limit() { mkdir "$jobs/$1" && echo "$2" >"$jobs/$1/memory.max"; }
""") + TWO_JOBS)
def two_jobs_under_v2(run):
    check_two_jobs(run)


@v1_guest(textwrap.dedent("""
    not_on_debug
    needs_small_reader
    memory_hierarchy
    jobs=$top/memory/slurm/uid_7
    limit() { mkdir -p "$jobs/$1" && echo "$2" >"$jobs/$1/memory.limit_in_bytes"; }
""") + TWO_JOBS, boot=SPARE_GUEST)
def two_jobs_under_v1(run):
    check_two_jobs(run)
