# SPDX-License-Identifier: GPL-2.0-or-later
"""cgroup v1, in the legacy and hybrid layouts that older machines boot."""

import re
import textwrap

from harness.cases import MIB, contains, equal, guest, near
from harness.readers import check_ledger, line_of, report, top_function

# The memory controller can leave the unified hierarchy only while no cgroup there uses it, and comes back only
# when the kernel has freed the last v1 cgroup. So tests that move it share a guest with those that need no cgroup.
SPARE_GUEST = "mem=400M"

LAYOUTS = textwrap.dedent("""
    # In a mount namespace of its own, so that the tests after this one find the guest's mounts as they were.
    [[ ${UNSHARED-} ]] || UNSHARED=1 exec unshare --mount bash script
    top=/sys/fs/cgroup
    mount -t tmpfs tmpfs $top

    # hierarchy DIRECTORY OPTIONS
    hierarchy() {
        mkdir "$top/$1"
        mount -t cgroup -o "$2" cgroup "$top/$1"
    }

    memory_hierarchy() {
        # If an earlier test has left the controller busy, that is a failure, and the write below makes it one.
        hierarchy memory memory 2>mount.err || grep busy mount.err ||
            skip "this kernel has no v1 memory controller (CONFIG_MEMCG_V1)"
        # Before 5.11, a limit does not cover the cgroups below unless this is set, as systemd sets it.
        echo 1 >$top/memory/memory.use_hierarchy
    }

    unified_hierarchy() {
        mkdir $top/unified
        mount -t cgroup2 cgroup2 $top/unified
    }

    # inside DIRECTORY COMMAND...
    inside() {
        mkdir -p "$top/$1"
        echo 0 >"$top/$1/cgroup.procs"
        exec "${@:2}"
    }
""")


def v1_guest(script, **options):
    return guest(LAYOUTS + textwrap.dedent(script), **options)


@v1_guest("""
    not_on_debug
    memory_hierarchy
    unified_hierarchy
    job=memory/slurm/job_42
    mkdir -p $top/$job
    echo 50M >$top/$job/memory.limit_in_bytes
    for name in victim hog bystander; do cp "$(command -v server)" $name; done
    (inside $job/step_0 ./victim large 32) &
    victim=$!
    await test -e large
    start_reader machine
    machine=$reader
    start_reader job --cgroup /slurm/job_42
    rm large
    (inside memory/slurm/job_421 ./bystander large 60) &
    await test -e large
    (echo -1000 >/proc/self/oom_score_adj && inside $job/step_1 ./hog hoard 30) &
    expect_status 137 wait $victim
    await test -e hoarded
    stop_reader
    stop_reader $machine
    cp $top/$job/memory.{stat,usage_in_bytes} .
    rm victim hog bystander
""", boot=SPARE_GUEST)
def the_hog_in_a_job_is_blamed(run):
    statistics = dict(line.split() for line in run.text("memory.stat").splitlines())
    for trace in "job.fxt", "machine.fxt":
        found = report(run, trace)
        [kill] = found["oom_kills"]
        equal((kill["name"], kill["cgroup"], kill["limit"]), ("victim", "/slurm/job_42", 50 * MIB))
        equal([suspect["name"] for suspect in kill["grew"]], ["hog"])
        frames = [(frame["function"], frame["line"]) for frame in kill["grew"][0]["sites"][0]["stack"]]
        contains(frames, ("site_hoard", line_of("server.c", "the hoarding line")))
        places = [(process["name"], process["cgroup"]) for process in found["processes"]]
        contains(places, ("victim", "/slurm/job_42/step_0"), ("hog", "/slurm/job_42/step_1"))
        equal(("bystander", "/slurm/job_421") in places, trace == "machine.fxt", "the bystander's presence")

        groups = {group["cgroup"]: group["last"] for group in found["groups"]}
        equal((groups["/slurm/job_42"]["limit"], groups["/slurm"]["limit"]), (50 * MIB, 0), "limits")
        near(groups["/slurm/job_42"]["used"], run.number("memory.usage_in_bytes"), 0.02)
        near(groups["/slurm/job_42"]["anonymous"], int(statistics["total_rss"]), 0.05)
        contains(run.fxtread("report", trace).stdout, "/slurm/job_42 reached its limit of 50.0 MiB")


@v1_guest("""
    not_on_debug
    memory_hierarchy
    hierarchy freezer,pids freezer,pids
    ln -s freezer,pids $top/pids
    (inside memory/batch sleep 1000) &
    echo $! >by_memory
    (inside pids/batch/only sleep 1000) &
    echo $! >by_pids
    await grep -q . $top/memory/batch/cgroup.procs
    await grep -q . $top/pids/batch/only/cgroup.procs
    follow() { fxtread record -o "$1.fxt" --no-heap -F 0 -d 0.01 --cgroup "$2"; }
    follow directory $top/memory/batch/
    follow name /batch
    follow line "$(grep :memory: "/proc/$(<by_memory)/cgroup")"
    follow link $top/pids/batch
    follow elsewhere /batch/only
    expect_status 1 follow none $top/batch 2>refusal
    fxtread doctor >doctor
""", boot=SPARE_GUEST)
def names_of_a_cgroup(run):
    members = dict(directory="by_memory", name="by_memory", line="by_memory", link="by_pids", elsewhere="by_pids")
    for spelling, member in members.items():
        found = report(run, f"{spelling}.fxt")
        equal({process["pid"] for process in found["processes"]}, {run.number(member)}, f"pids by {spelling}")
    contains(run.text("refusal"), "in no mounted hierarchy")
    assert re.search(r"(?m)^ok .* cgroup v1, at /sys/fs/cgroup/memory$", run.text("doctor")), run.text("doctor")


# The hybrid layout. The service is started by a traced shell outside it, and is killed as soon as it runs.
@v1_guest("""
    not_on_debug
    memory_hierarchy
    hierarchy systemd none,name=systemd
    unified_hierarchy
    unit=system.slice/shop.service
    mkdir -p $top/{memory,systemd,unified}/$unit
    echo 30M >$top/memory/$unit/memory.limit_in_bytes
    start_reader unit --unit shop
    touch go
    start="for each in $top/*/$unit; do echo 0 >\\$each/cgroup.procs; done; exec server surge 80"
    expect_status 137 record -- sh -c "sleep 0.2; $start"
    stop_reader
""", boot=SPARE_GUEST)
def a_service_runs_out_at_once(run):
    for trace in "unit.fxt", "trace.fxt":
        [kill] = report(run, trace)["oom_kills"]
        equal((kill["cgroup"], kill["limit"]), ("/system.slice/shop.service", 30 * MIB))
        equal([suspect["name"] for suspect in kill["grew"]], ["server"])
        equal(top_function(kill["grew"][0]["sites"][0]), "site_surge")


# Only systemd's own hierarchy has the unit, as without any accounting. That needs no controller, so it runs anywhere.
@v1_guest("""
    hierarchy systemd none,name=systemd
    unit=systemd/system.slice/shop.service
    start_reader trace --unit shop
    {
        (inside $unit/worker families fork)
        rmdir $top/$unit/worker $top/$unit
        (inside ${unit}2 families leaf) >/dev/null
        # The one that joins does not exec, and its child does at once.
        mkdir $top/$unit
        (echo 0 >$top/$unit/cgroup.procs && families leaf && true)
    } >expected
    families later >>expected &
    await test -e ready
    echo $! >$top/$unit/cgroup.procs
    echo $! >moved
    is_followed() { fxtread dump trace.fxt | grep "pid=$! .*attach" >/dev/null; }
    await is_followed
    touch go
    wait $!
    stop_reader
    rmdir $top/$unit $top/${unit}2 $top/systemd/system.slice
""")
def a_service_without_accounting(run):
    equal(check_ledger(run, may_say=["before the recording"]).flat("alloc_objects")["site_leaf"], 3)
    found = report(run)
    [moved] = [process for process in found["processes"] if process["pid"] == run.number("moved")]
    equal(moved["cgroup"], "/system.slice/shop.service")
