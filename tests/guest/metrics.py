# SPDX-License-Identifier: GPL-2.0-or-later
"""record --metrics with the module: the books, jobs, kills, and sites without heap probes."""

import re

from harness.cases import KIB, MIB, between, contains, equal, guest, near
from harness.prometheus import metrics
from harness.readers import line_of

# A cgroup's usage has up to MEMCG_CHARGE_BATCH unused pages for each of the guest's two CPUs.
PAGES_CHARGED_AHEAD = 2 * 64

JOBS = """
    not_on_debug
    limited_cgroup slurm max
    echo +memory >"$cgroup/cgroup.subtree_control"
    echo "$cgroup" >cgroup

    # in_job ID LIMIT COMMAND...
    in_job() {
        mkdir -p "$cgroup/job_$1/step_0"
        echo "$2" >"$cgroup/job_$1/memory.max"
        echo 0 >"$cgroup/job_$1/step_0/cgroup.procs"
        exec "${@:3}"
    }

    # Whether the last file has a series that matches, of at least this many MiB.
    has() { awk -v least="$2" "/$1/ && \\$NF >= least * 2^20 { found = 1 } END { exit !found }" memtrace.prom; }
"""


@guest(JOBS + """
    for mode in leak fill churn; do ln -s "$(command -v growers)" $mode; done
    fxtread record -F 0 --every 1 -o snapshots --metrics memtrace.prom 2>said &
    reader=$!
    await grep -q 'recording;' said
    (in_job 42 200M ./leak leak 40 150) &
    ./fill fill 40 150 &
    ./churn churn 40 150 &
    await has 'mapped.*site_leak' 1
    cp memtrace.prom early
    for mode in leak fill churn; do await test -e $mode.done; done
    kill -USR1 $reader
    await grep -q 'totals so far' said
    fxtread report snapshots >answer
    fxtread report snapshots --job 42 >job
    (in_job 43 20M storms grow) || true
    await grep -q '^memtrace_oom_kills_total.* 1$' memtrace.prom
    cp "$cgroup/job_42/memory.stat" /proc/meminfo .
    stop_reader
    touch stop
""")
def a_machine_with_jobs(run):
    early, found = metrics(run, "early"), metrics(run, "memtrace.prom")
    total = int(re.search(r"MemTotal: +(\d+)", run.text("meminfo"))[1]) * KIB
    equal(found.value("books_limit_bytes"), total)
    equal(sum(value for labels, value in found.select("books_bytes") if labels["use"] != "swap"), total)
    between(found.value("user_bytes", user="root"), 80 * MIB, total)
    near(found.value("job_bytes", slurm_job="42"), 40 * MIB, 0.1)

    anonymous = int(re.search(r"(?m)^anon (\d+)", run.text("memory.stat"))[1])
    between(found.value("cgroup_taken_bytes", slurm_job="42"), 0.95 * anonymous,
            1.05 * anonymous + PAGES_CHARGED_AHEAD * run.page)
    equal(found.value("cgroup_limit_bytes", slurm_job="42"), 200 * MIB)
    equal(found.select("cgroup_limit_bytes", slurm_job="43"), [])
    equal(found.value("oom_kills_total"), 1)
    assert found.value("oom_kill_timestamp_seconds", program="storms", slurm_job="43")

    leak = {"kind": "mapped", "program": "leak", "function": "site_leak", "file": "growers.c",
            "line": str(line_of("growers.c", "the leaking line"))}
    near(found.value("site_bytes", **leak), 40 * MIB, 0.02)
    assert early.value("site_bytes", **leak) <= found.value("site_bytes", **leak)
    for name in "answer", "job":
        contains(run.text(name), f"at site_leak (growers.c:{leak['line']})")
    filling = str(line_of("growers.c", "the filling line"))
    near(found.value("site_bytes", kind="resident", program="fill", line=filling), 40 * MIB, 0.05)
    assert all(value < 4 * MIB for _, value in found.select("site_bytes", program="churn"))


@guest(JOBS + """
    mkdir disk
    mount -t tmpfs -o size=64K tmpfs disk
    trap 'umount disk' EXIT
    (in_job 42 200M growers leak 20 0) &
    await test -e leak.done
    cat /dev/zero >disk/filler || true
    start_reader trace --no-heap --cgroup "$cgroup/job_42" --metrics disk/memtrace.prom
    await grep -q 'No space' trace.err
    ls -A disk >files
    rm disk/filler
    await grep -q 'written again' trace.err
    stop_reader
    cp disk/memtrace.prom .
    touch stop
""")
def a_cgroup_and_a_full_disk(run):
    found = metrics(run, "memtrace.prom")
    job = run.text("cgroup").strip().removeprefix("/sys/fs/cgroup") + "/job_42"
    equal(run.text("files"), "filler\n")
    assert found.value("write_failures_total") >= 1
    equal(found.value("books_limit_bytes", cgroup=job), 200 * MIB)
    near(found.value("books_bytes", cgroup=job, use="processes"), 20 * MIB, 0.1)
