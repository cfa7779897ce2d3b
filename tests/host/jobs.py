# SPDX-License-Identifier: GPL-2.0-or-later
"""Jobs of many processes, and of many traces."""

import json
import os
import re

from harness.cases import MIB, contains, equal, host
from harness.readers import (Profile, expectations, expected_total, first_screen, perfetto, place_in, place_of, profile,
                             report)

HALOS_BYTES = 150 * 100_000
ODD_WORKER_BYTES = 400 * 50_000
WORKER_BYTES = 400 * 2_500

# The ranks talk through shared memory alone.
MPI = """
    mpi=(mpirun --allow-run-as-root --oversubscribe -n 4 --mca btl "self,vader" --mca mpi_yield_when_idle 1
         --mca oob_tcp_if_include lo)
"""

# Each has a name and pids of its own, which therefore clash.
HOSTS = """
    unshare -Urupf --mount-proc true || skip "this user may not make namespaces"
    on_host() {
        unshare -Urupf --mount-proc sh -c 'hostname "$0"; exec fxtread record -o "%h.fxt" "$@"' "$@"
    }
"""


def job_report(run, *words):
    return json.loads(run.fxtread("report", "--json", *words).stdout)


def job_profile(run, *traces):
    run.fxtread("convert", *traces, "--to", "pprof", "-o", "job.pb.gz")
    return Profile(run, "job.pb.gz")


@host("record -- batch workers 5")
def each_worker_has_its_own_figures(run):
    found = report(run)
    leak = place_in("jobs/batch.c", "the worker's leak")
    odd = sorted(process["pid"] for process in found["processes"] if process["peak_heap"] > MIB)[2]
    first, second = found["findings"][:2]
    equal((first["pid"], first["bytes"], first["processes"], place_of(first)), (odd, ODD_WORKER_BYTES, 1, leak))
    contains(first["text"], "the odd one out", "977 KiB at most")
    equal((second["bytes"], second["processes"]), (5 * MIB, 5))

    text = run.fxtread("report", "trace.fxt", "--all").stdout
    assert re.search(rf"(?m)^ +{odd} .* 19.1 MiB  batch, exited 0: the odd one out", text), text
    growing = text.split("Keeps growing")[1].split("\n\n")[0]
    equal(sorted(re.findall(r"(\S+ \S+) live", growing)), ["19.1 MiB"] + 4 * ["977 KiB"])
    equal(profile(run).under("work", "inuse_space"), ODD_WORKER_BYTES + 4 * WORKER_BYTES)


@host(MPI + """
    "${mpi[@]}" fxtread record -o 'rank-%r.fxt' -- ranks 2
    record -- "${mpi[@]}" ranks 1
""")
def the_leaking_rank_is_named(run):
    traces, halo = [f"rank-{rank}.fxt" for rank in range(4)], place_in("jobs/ranks.c", "the halo")
    for given, rank in (traces, 2), (["trace.fxt"], 1):
        first, second = job_report(run, *given)["findings"][:2]
        equal((first["rank"], first["bytes"], place_of(first)), (rank, HALOS_BYTES, halo))
        equal((place_of(second), second["processes"]), (place_in("jobs/ranks.c", "the grid"), 4))
        contains(first_screen(run, *given), f"rank {rank}", halo, "the odd one out of 4")

    # Google's pprof merges the ranks' own profiles.
    for rank, trace in enumerate(traces):
        run.fxtread("convert", trace, "--to", "pprof", "-o", f"{rank}.pb.gz")
    apart, merged = Profile(run, *(f"{rank}.pb.gz" for rank in range(4))), job_profile(run, *traces)
    for kind in "alloc_objects", "alloc_space", "inuse_space", "mmap_space", "touched_space":
        equal(merged.flat(kind), apart.flat(kind), kind)
    equal(merged.flat("inuse_space", rank=2)["exchange"], HALOS_BYTES)
    contains(run.fxtread("check", *traces, "--max-leaked", "10M", status=3).stdout, "rank 2", halo)
    run.fxtread("check", *traces[:2], "--max-leaked", "10M")


@host(HOSTS + """
    on_host north -- known_totals >north
    on_host south -- arena >south &
    on_host west -- batch workers 3
    wait
    on_host east --max-size 1M -- loads mixed 1 >east
    fxtread record -o sampled.fxt --sample-bytes 4K -- true
    head -c 20000 north.fxt >cut.fxt
    cp north.fxt copy.fxt
""")
def traces_from_several_hosts(run):
    hosts = ["north", "south", "west", "east"]
    traces = [f"{name}.fxt" for name in hosts]
    own = {name: report(run, f"{name}.fxt")["processes"] for name in hosts}
    equal(len({processes[0]["pid"] for processes in own.values()}), 1, "the first pids")
    run.fxtread("convert", *traces, "--to", "fxt", "-o", "job.fxt")
    for given in traces, traces[::-1], ["job.fxt"]:
        found, merged = job_report(run, *given), job_profile(run, *given)
        assert found["complete"], found["caveats"]
        for name in hosts:
            keys = "pid", "name", "heap", "peak_heap", "fate"
            equal([[process[key] for key in keys] for process in found["processes"] if process["host"] == name],
                  [[process[key] for key in keys] for process in own[name]], name)
        for (function, kind), value in expectations(run, "north").items():
            equal(merged.flat(kind, host="north")[function], value, f"{kind} of {function}")
        equal(merged.total("pool_inuse_space", host="south"), expected_total(run, "pool_inuse_space", "south"))
        equal(merged.total("peak_space"), found["totals"]["peak_space"])
        assert re.search(r"batch \(pid \d{1,2} on west\) grew by 19.1 MiB", first_screen(run, *given))
    [[[processes]]] = perfetto(run, "job.fxt", "select count(distinct pid) from process where name = 'batch'")
    equal(int(processes), 4)

    pid = own["north"][0]["pid"]
    equal({process["host"] for process in job_report(run, *traces, "--pid", pid)["processes"]}, set(hosts))
    contains(job_report(run, "west.fxt", "cut.fxt")["caveats"][0], "incomplete: cut.fxt: the trace is cut short")
    for other, cause in ("copy.fxt", "the same recording"), ("sampled.fxt", "--sample-bytes"), ("north", "text"):
        contains(run.fxtread("report", "north.fxt", other, status=1).stderr, other, cause)


@host("""
    record_to short.fxt -d 2 -- server creep 3 >/dev/null
    record_to bounded.fxt --max-size 1M -- server leak 3 >/dev/null &
    record_to whole.fxt -- server leak 3 >/dev/null
    wait
""")
def each_trace_is_judged_over_its_own_time(run):
    def grown(*traces):
        return {finding["frame"]["function"] for finding in job_report(run, *traces)["findings"]
                if finding["kind"] == "growth"}

    equal(grown("short.fxt", "whole.fxt"), {"creep", "site_slow_leak"})
    equal(grown("bounded.fxt", "whole.fxt"), {"site_slow_leak"})


@host("""
    record_to snapshots --every 100 -- batch forget 3000
    keep_newest snapshots trace.fxt
""")
def folded_processes_are_not_one_large_one(run):
    found = report(run)
    assert any(process["count"] > 1 for process in found["processes"])
    [leak] = [finding for finding in found["findings"] if finding["name"] == "batch"]
    equal((leak["bytes"], leak["processes"]), (100_000, 3000))
    assert "in all" not in leak["text"], "they ran one after another"


@host("""
    JOB='a b' SLURM_PROCID=7 record_to '%h-%r-%q{JOB}-%p-%%p-%x-%q-%' -- sh -c 'echo $$' >pid
    SLURM_PROCID=0 OMPI_COMM_WORLD_RANK=3 record_to 'inner-%r' -- true
    expect_status 1 record_to '%r' -- touch ran 2>no_rank
    expect_status 1 record_to '%q{UNSET}' -- touch ran 2>no_variable
""")
def patterns_in_the_output_name(run):
    contains(os.listdir(run.directory), f"{os.uname().nodename}-7-a b-{run.number('pid')}-%p-%x-%q-%")
    equal(report(run, "inner-3")["processes"][-1]["rank"], 3)
    contains(run.text("no_rank"), "no MPI or Slurm rank")
    contains(run.text("no_variable"), "%q{UNSET}", "not set")
    assert not (run / "ran").exists()
