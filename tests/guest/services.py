# SPDX-License-Identifier: GPL-2.0-or-later
"""RSS explained, OOM kills, cgroups and long runs."""

import json
import re

from harness.cases import KIB, MIB, SECOND_NS, between, contains, equal, guest, near
from harness.readers import (check_ledger, expectations, fact, first_screen, line_of, profile, records, report,
                             top_function)

MAX_TRACE_BYTES = 1200 * KIB


def check_parts(run):
    parts = report(run)["processes"][-1]["resident"]
    for name in "heap", "retained", "trimmable", "mappings", "stacks":
        near(parts[name], fact(run, name), 0.1, name)
    text = run.fxtread("report", "trace.fxt", "--all").stdout
    # The gigabyte of site_reserve was never touched.
    assert "site_reserve" not in report(run)["findings"][0]["text"]
    equal(re.search(r"site_\w+", text.split("Live and resident")[1])[0], "site_session")
    assert re.search(r"pin pages.*\n.*site_session", text), text
    assert text.index("retained by the allocator") < text.index("Peak heap")
    return text


@guest("""
    not_on_debug
    record -- server fragment >expected &
    await test -e ready
    pid=$(pgrep -x server)
    fxtread record -o attached.fxt --no-heap -d 1 -p "$pid"
    sleep 5
    grep VmRSS "/proc/$pid/status" >rss
    kill -KILL "$pid"
    expect_status 137 wait $!
""")
def rss_is_explained(run):
    contains(check_parts(run), "was killed by SIGKILL", "Live at the end")
    [retained] = [finding for finding in report(run)["findings"] if finding["kind"] == "retained"]
    near(retained["bytes"], fact(run, "retained"), 0.1)
    equal(retained["frame"]["function"], "site_session")
    rss = int(run.text("rss").split()[1]) * KIB
    parts = report(run)["processes"][0]["resident"]
    near(sum(parts.values()) - parts["trimmable"] - parts["time_ns"], rss, 0.02)
    near(report(run, "attached.fxt")["processes"][0]["resident"]["older"], rss, 0.05)


@guest("""
    limited_cgroup shared 150M
    inside() { echo 0 >"$cgroup/cgroup.procs" && exec "$@"; }
    cp "$(command -v server)" victim && cp victim culprit
    (inside ./victim large 100) &
    victim=$!
    await test -e large
    case $EACH in
    cgroup) start_reader trace --cgroup "$cgroup" ;;
    snapshots) start_reader trace --cgroup "$cgroup" --every 0.5 ;;
    *) start_reader trace ;;
    esac
    sleep 1.5
    echo -1000 >/proc/self/oom_score_adj
    if [[ $EACH == tmpfs ]]; then
        # While the victim exits there is nobody to kill, and the kernel may refuse dd a page.
        fill() (inside dd if=/dev/zero of=/dev/shm/filler bs=1M count=70 conv=notrunc)
        await fill &
    else
        (inside ./culprit hoard 70) &
    fi
    expect_status 137 wait $victim
    sleep 1
    touch stop
    wait $!
    stop_reader
    rm -f victim culprit /dev/shm/filler
    echo "${cgroup#/sys/fs/cgroup}" >cgroup
    fxtread report trace.fxt >text
    fxtread report trace.fxt --json >report.json
""", each=["cgroup", "machine", "snapshots", "tmpfs"])
def the_victim_is_not_the_culprit(run):
    found = json.loads(run.text("report.json"))
    [kill] = found["oom_kills"]
    equal((kill["name"], kill["cgroup"], kill["limit"]), ("victim", run.text("cgroup").strip(), 150 * MIB))
    near(kill["rss"], 100 * MIB, 0.05)
    equal([(process["user"], process["cgroup"]) for process in found["processes"] if process["oom_killed"]],
          [("root", kill["cgroup"])])
    finding = found["findings"][0]
    equal(finding["kind"], "oom_kill")
    assert run.text("text").split("\n\n")[1].startswith(finding["text"])
    assert re.search(r"(culprit|filler).*; then victim .* was OOM-killed", finding["text"]), finding["text"]
    [first] = [part for part in run.text("text").split("\n\n") if part.startswith("OOM kill")]
    assert re.match(r"OOM kill at \d{4}-\d\d-\d\d \d\d:\d\d:\d\d.*victim", first), first
    if run.each == "tmpfs":
        near(kill["shared_grew"], 48 * MIB, 0.3)
        contains(first, "Outside processes, tmpfs")
        contains(finding["text"], "/dev/shm/filler")
    else:
        equal([suspect["name"] for suspect in kill["grew"]], ["culprit"])
        frames = [(frame["function"], frame["line"]) for frame in kill["grew"][0]["sites"][0]["stack"]]
        contains(frames, ("site_hoard", line_of("server.c", "the hoarding line")))
        contains(first, "culprit", "was not the victim", "site_hoard")
        equal((finding["name"], finding["frame"]["line"]), ("culprit", line_of("server.c", "the hoarding line")))


@guest("""
    not_on_debug
    start_reader trace
    expect_status 137 storms grow >/dev/null
    stop_reader
""", boot="mem=400M")
def the_machine_runs_out(run):
    [kill] = report(run)["oom_kills"]
    equal((kill["name"], kill["cgroup"], kill["grew"][0]["name"]), ("storms", None, "storms"))
    contains(first_screen(run), "was OOM-killed", "site_grow")
    contains(run.fxtread("report", "trace.fxt", "--all").stdout, "whole machine ran out", "site_grow", "the machine")


@guest("""
    unit=/sys/fs/cgroup/system.slice/shop.service
    mkdir -p $unit
    start_reader trace --unit shop
    for _ in 1 2 3 4; do
        mkdir -p $unit/worker
        sh -c "echo 0 >$unit/worker/cgroup.procs; exec families fork"
        rmdir $unit/worker $unit
        mkdir ${unit}2
        sh -c "echo 0 >${unit}2/cgroup.procs; exec families leaf" >/dev/null
        rmdir ${unit}2
    done >expected
    mkdir $unit
    families later >>expected &
    await test -e ready
    echo $! >$unit/cgroup.procs
    is_followed() { fxtread dump trace.fxt | grep "pid=$! .*attach" >/dev/null; }
    await is_followed
    touch go
    wait $!
    stop_reader
    rmdir $unit
    fxtread record -o absent.fxt --cgroup /no/such -d 0.1
""")
def a_service_is_followed(run):
    found = check_ledger(run, may_say=["before the recording"])
    equal(found.flat("alloc_objects")["site_leaf"], 5)
    contains(profile(run, "absent.fxt").comments[0], "no process was ever")


@guest("""
    not_on_debug
    ! reader_is_sanitized || skip "the sanitized reader falls more than a second behind, and says so"
    workload="churn 2 70000; known_totals; arena; churn 1 10000"
    fxtread record -o whole.fxt -- sh -c "$workload" >whole
    record --max-size 1200K -- sh -c "$workload" >expected &
    await test -s trace.fxt
    while kill -0 $! 2>/dev/null; do
        { du -cb trace.fxt* 2>/dev/null || true; } | tail -n 1 >>sizes
        cp trace.fxt moment.fxt
        fxtread convert moment.fxt --to pprof -o /dev/null 2>/dev/null
        sleep 0.2
    done
    wait $!
    ls >files
""")
def a_flight_recorder(run):
    assert (run / "whole.fxt").stat().st_size > 10 * MAX_TRACE_BYTES
    between(max(int(line.split()[0]) for line in run.text("sizes").splitlines()), 1, MAX_TRACE_BYTES, "size on disk")
    assert (run / "trace.fxt").stat().st_size <= MAX_TRACE_BYTES and "trace.fxt.next" not in run.text("files")
    found = check_ledger(run, must_say=["events were kept"], may_say=["or a fork"])
    whole = check_ledger(run, profile(run, "whole.fxt"), "whole", may_say=["or a fork"])
    for kind in "inuse_space", "inuse_objects", "mapped_space", "pool_inuse_space":
        for name in "churn", "known_totals", "arena":
            equal(found.total(kind, process=name), whole.total(kind, process=name), f"{kind} of {name}")


@guest("""
    not_on_debug
    fxtread record -o snapshots --every 0.5 --keep 8 -- server leak 7 >expected
    ls -A snapshots >files
    fxtread report snapshots --json >report.json
    cp snapshots/"$(head -n 1 files)" first.fxt.zst
    cp snapshots/"$(tail -n 1 files)" trace.fxt
""")
def snapshots(run):
    equal(len(re.findall(r"(?m)^memtrace-\d{8}T\d{6}\.\d{3}Z\.fxt\.zst$", run.text("files"))), 8)
    equal(len(run.text("files").split()), 8)
    check_ledger(run)
    equal(records(run, name="malloc"), [])
    growing = json.loads(run.text("report.json"))["growing"]
    near(next(site for site in growing if top_function(site) == "site_slow_leak")["bytes_per_hour"], 5000 * 3600, 0.2)
    contains(run.fxtread("diff", "first.fxt.zst", "trace.fxt").stdout, "site_slow_leak")
    run.fxtread("check", "trace.fxt", "--max-leaked", "1K", status=3)


@guest("""
    churn 1 0 >expected &
    start_reader trace -p $! --max-overhead 5%
    await grep -q 'taken out' trace.err
    sleep 1
    stop_reader
    touch stop
    sleep 1000 &
    fxtread record -o idle.fxt -p $! --max-overhead 5% -d 4.5
""")
def the_probes_come_out(run):
    contains(profile(run).comments[0], "incomplete", "taken out")
    assert records(run, name="malloc")[-1]["time"] + SECOND_NS / 2 < records(run, name="mmap")[-1]["time"]
    assert expectations(run)["site_churn", "alloc_objects"] and profile(run, "idle.fxt").is_complete()
