# SPDX-License-Identifier: GPL-2.0-or-later
"""The other tools' formats, parts of a trace, and memory by type."""

import collections
import io
import re
import subprocess

import msgpack

from harness.cases import MIB, SECOND_NS, between, contains, engines, equal, guest, near
from harness.readers import (Profile, check_ledger, expectations, expected_total, line_of, perfetto, profile, report,
                             top_function)

HEAPS = "select heap_name, sum(size), sum(max(size, 0)), sum(max(count, 0)) from heap_profile_allocation group by 1"
HEAP_TYPES = "inuse_space", "alloc_space", "alloc_objects", "peak_space"


def heaps(rows):
    return {name: tuple(map(int, numbers)) for name, *numbers in rows}


def heap_totals(found):
    """In the order of the columns of HEAPS."""
    return found.total("inuse_space"), found.total("alloc_space"), found.total("alloc_objects")


def read_artifact(path):
    """Its events, which must pack to the same bytes again."""
    content = subprocess.run(["zstd", "-dc", path], capture_output=True, check=True).stdout
    events = list(msgpack.Unpacker(io.BytesIO(content)))
    equal(b"".join(map(msgpack.packb, events)), content)
    return events


def check_perfetto(run, found):
    run.fxtread("convert", "trace.fxt", "--to", "perfetto", "--interval", "20ms", "-o", "heap.pftrace")
    for name in "heap.pftrace", "trace.fxt":
        rows, names, lines, dumps = perfetto(
            run, name, HEAPS,
            "select distinct name from heap_profile_allocation join process using (upid) "
            "where heap_name = 'libc.malloc'",
            "select name, line_number from stack_profile_symbol where name like '%_inlined'",
            "select count(distinct ts) from heap_profile_allocation where heap_name = 'libc.malloc'")
        equal(heaps(rows)["libc.malloc"], heap_totals(found))
        equal(heaps(rows)["libc.malloc.peak"][0], found.total("peak_space"))
        equal(heaps(rows)["mmap"][:2], (found.total("mapped_space"), found.total("mmap_space")))
        equal(names, [["known_totals"]])
        contains(lines, ["site_inlined", str(line_of("known_totals.c", "the inlined line"))])
        equal(int(dumps[0][0]) > 1, name != "trace.fxt", "several dumps")


def check_memtrack(run, found):
    run.fxtread("convert", "trace.fxt", "--to", "memtrack", "-o", "artifact.msgpack")
    live, sizes = {}, []
    for event in read_artifact(run / "artifact.msgpack"):
        equal(list(event)[:5], ["pid", "tid", "timestamp", "addr", "type"])
        released = event.get("old_addr", event["addr"])
        if event["type"] in ("Free", "Realloc") and released:
            del live[released]
        if event["type"] in ("Malloc", "Calloc", "AlignedAlloc", "Realloc"):
            live[event["addr"]] = event["size"]
            sizes.append(event["size"])
    equal((sum(live.values()), sum(sizes), len(sizes)), heap_totals(found))
    again = profile(run, "artifact.msgpack")
    for kind in HEAP_TYPES:
        equal(again.total(kind), found.total(kind), kind)


def check_folded(run, found):
    for kind in found.types:
        leaves = collections.Counter()
        for line in run.fxtread("convert", "trace.fxt", "--to", "folded", "--sample-type", kind).stdout.splitlines():
            stack, value = line.rsplit(" ", 1)
            leaves[stack.split(";")[-1].split("(")[0]] += int(value)
        equal(leaves, found.flat(kind), kind)


@guest("not_on_debug; record -- known_totals >expected")
def every_format_agrees(run):
    """The others are held to the profile, once its totals are the ledger's and what libc needs to start threads."""
    found = check_ledger(run)
    for kind in HEAP_TYPES:
        equal(found.total(kind), expected_total(run, kind) + found.under("run_threads", kind), kind)
    check_perfetto(run, found)
    check_memtrack(run, found)
    check_folded(run, found)
    summary = report(run)["totals"]
    for kind in found.types:
        equal(summary[kind], found.total(kind), kind)


@guest('not_on_debug; record -F 0 -- loads stacks 100000 >expected')
def perfetto_takes_many_stacks(run):
    count = expectations(run)["site_digit", "alloc_objects"]
    run.fxtread("convert", "trace.fxt", "--to", "perfetto", "-o", "heap.pftrace", "--interval", "1h")
    for name in "heap.pftrace", "trace.fxt":
        equal(perfetto(run, name, "select count(distinct callsite_id), sum(size) from heap_profile_allocation "
                                  "where heap_name = 'libc.malloc'"), [[[str(count), str(16 * count)]]])


@guest("""
    not_on_debug
    cat >job <<'END'
    date +%s.%N >job.started
    families leaf & echo $! >families.pid; wait $!
    date +%s.%N >families.ended
    sleep 3; date +%T >between; sleep 2
    date +%s.%N >known_totals.started
    known_totals >expected & echo $! >known_totals.pid; wait $!
    date +%s.%N >job.ended
    END
    date +%s.%N >reader.started
    record -- bash job
    date +%s.%N >reader.ended
""")
def parts_of_a_trace(run):
    """The recording starts between reader.started and job.started, and ends between job.ended and reader.ended."""
    def sites(*options):
        totals = profile(run, "trace.fxt", *options).flat("alloc_space")
        return [name for name in ("site_leaf", "site_malloc") if totals[name]]

    def seconds(earlier, later):
        return float(run.text(later)) - float(run.text(earlier))

    time_of_day = run.text("between").strip()
    after_start = f"{seconds('reader.started', 'families.ended'):.6f}"
    before_end = f"-{seconds('known_totals.started', 'reader.ended'):.6f}s"
    for pause in time_of_day, after_start, before_end:
        equal(sites("--until", pause), ["site_leaf"], f"until {pause}")
        equal(sites("--from", pause), ["site_malloc"], f"from {pause}")
    equal(sites("--pid", run.number("families.pid")), ["site_leaf"])

    summary = report(run)
    duration = summary["recording"]["duration_ns"] / SECOND_NS
    peak = summary["peak_time_ns"] / SECOND_NS
    between(duration, seconds("job.started", "job.ended"), seconds("reader.started", "reader.ended"), "duration")
    between(peak, seconds("job.started", "known_totals.started"), seconds("reader.started", "job.ended"), "peak time")
    # The peak is the last allocation of known_totals, and the report's times are fit to select by.
    equal(sites("--from", f"{peak + 0.001:.6f}s"), [])
    equal(sites("--from", f"-{duration - peak - 0.001:.6f}s"), [])
    equal(sites("--until", f"{peak + 0.001:.6f}"), ["site_leaf", "site_malloc"])

    run.fxtread("convert", "trace.fxt", "--to", "fxt", "--from", time_of_day, "-p", run.number("known_totals.pid"),
                "-o", "part.fxt")
    part = check_ledger(run, profile(run, "part.fxt"), must_say=["later part"], may_say=["or a fork"])
    equal(heaps(perfetto(run, "part.fxt", HEAPS)[0])["libc.malloc"][0], part.total("inuse_space"))
    contains(run.fxtread("report", "trace.fxt", "--pid", "99999", status=1).stderr, "no process 99999")
    contains(run.fxtread("report", "trace.fxt", "--from", "1h", status=1).stderr, "ends before")


def check_arena(run):
    found = check_ledger(run)
    equal(found.total("pool_inuse_space", type="AstNode"), 1200 * 96)
    equal(found.total("inuse_space"), MIB)
    text = run.fxtread("report", "trace.fxt", "--by", "type").stdout
    table = [line.split() for line in text.splitlines() if re.match(r" +[\d,]+ +\S", line)]
    equal(table[:8], [["1,200", "96", "115,200", "AstNode"], ["300", "24", "7,200", "Token"],
                      ["1", "10", "10", r"</script>\x0a"], ["0", "8", "0", "Scratch"], ["1,501", "122,410", "total"],
                      ["78", "intern", "hits"], ["1", "1,048,576", "1,048,576", "heap", "blocks"],
                      ["1", "1,048,576", "total"]])
    assert re.search(r"unknown name\n.*site_unknown_name  arena.c:\d+\n.*main", text), text
    assert re.search(r"another item size\n.*site_other_size", text), text


@engines("""
    arena >/dev/null
    strip -o stripped "$(command -v "$EACH")"
    record_to stripped.fxt -- ./stripped >/dev/null
    record -- "$EACH" >expected
""", each=["arena", "arena-c++"])
def an_annotated_arena(run):
    if run.each == "arena":
        check_arena(run)
    else:
        check_ledger(run)
        equal(report(run)["counters"]["x" * 40], 1, "a counter with a temporary name")
    for name in "trace.fxt", "stripped.fxt":
        equal(report(run, name)["types"][0], {"name": "AstNode", "item_size": 96, "items": 1200, "bytes": 115200})
    equal(heaps(perfetto(run, "trace.fxt", HEAPS)[0])["pool.Token"], (7200, 7200, 300))


@engines('record --sample-bytes 1280 -- sh -c "churn 2 $(scaled 20000); known_totals" >expected')
def sampling(run):
    found, wanted = profile(run), expectations(run)
    near(found.flat("alloc_objects")["site_churn"], wanted["site_churn", "alloc_objects"],
         0.6 if run.kernel == "debug" else 0.1)
    equal(found.flat("inuse_space")["site_churn"], 0)
    equal(found.flat("inuse_space")["site_large"], wanted["site_large", "inuse_space"])
    equal(found.comments, ["heap figures are estimates, from one sample in 1280 bytes"])
    equal(top_function(max(report(run)["sites"], key=lambda site: site["peak_space"])), "site_peak")


@guest("not_on_debug; fxtread record --to pprof -o live.pb.gz -- known_totals >expected; ls >files")
def straight_to_pprof(run):
    check_ledger(run, Profile(run, "live.pb.gz"))
    assert ".fxt" not in run.text("files")
