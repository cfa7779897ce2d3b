# SPDX-License-Identifier: GPL-2.0-or-later
"""The other tools' formats, parts of a trace, and memory by type."""

import collections
import io
import re
import subprocess

import msgpack

from harness.cases import contains, engines, equal, guest, near
from harness.readers import Profile, check_ledger, expectations, line_of, perfetto, profile, report, top_function

HEAPS = "select heap_name, sum(size), sum(max(size, 0)), sum(max(count, 0)) from heap_profile_allocation group by 1"


def heaps(rows):
    return {name: tuple(map(int, numbers)) for name, *numbers in rows}


def read_artifact(path):
    """Its events, which must pack to the same bytes again."""
    content = subprocess.run(["zstd", "-dc", path], capture_output=True, check=True).stdout
    events = list(msgpack.Unpacker(io.BytesIO(content)))
    equal(b"".join(map(msgpack.packb, events)), content)
    return events


@guest("not_on_debug; record -- known_totals >expected")
def every_format_agrees(run):
    found = check_ledger(run)
    totals = tuple(found.total(kind) for kind in ("inuse_space", "alloc_space", "alloc_objects"))

    run.fxtread("convert", "trace.fxt", "--to", "perfetto", "--interval", "20ms", "-o", "heap.pftrace")
    for name in "heap.pftrace", "trace.fxt":
        rows, names, lines, dumps = perfetto(
            run, name, HEAPS, "select distinct name from heap_profile_allocation join process using (upid)",
            "select name, line_number from stack_profile_symbol where name like '%_inlined'",
            "select count(distinct ts) from heap_profile_allocation where heap_name = 'libc.malloc'")
        equal(heaps(rows)["libc.malloc"], totals)
        equal(heaps(rows)["libc.malloc.peak"][0], found.total("peak_space"))
        equal(heaps(rows)["mmap"][:2], (found.total("mapped_space"), found.total("mmap_space")))
        equal(names, [["known_totals"]])
        contains(lines, ["site_inlined", str(line_of("known_totals.c", "the inlined line"))])
        equal(int(dumps[0][0]) > 1, name != "trace.fxt", "several dumps")

    run.fxtread("convert", "trace.fxt", "--to", "memtrack", "-o", "artifact.msgpack")
    live, sizes = {}, []
    for event in read_artifact(run / "artifact.msgpack"):
        equal(list(event)[:5], ["pid", "tid", "timestamp", "addr", "type"])
        if event["type"] in ("Free", "Realloc") and event.get("old_addr", 1):
            del live[event.get("old_addr", event["addr"])]
        if event["type"] in ("Malloc", "Calloc", "AlignedAlloc", "Realloc"):
            live[event["addr"]] = event["size"]
            sizes.append(event["size"])
    equal((sum(live.values()), sum(sizes), len(sizes)), totals)
    again = profile(run, "artifact.msgpack")
    for kind in "inuse_space", "alloc_space", "alloc_objects", "peak_space":
        equal(again.total(kind), found.total(kind), kind)

    summary = report(run)["totals"]
    for kind in found.types:
        leaves = collections.Counter()
        for line in run.fxtread("convert", "trace.fxt", "--to", "folded", "--sample-type", kind).stdout.splitlines():
            stack, value = line.rsplit(" ", 1)
            leaves[stack.split(";")[-1].split("(")[0]] += int(value)
        equal(leaves, found.flat(kind), kind)
        equal(summary[kind], found.total(kind), kind)


@guest('not_on_debug; record -F 0 -- many_stacks 100000 >expected')
def perfetto_takes_many_stacks(run):
    count = expectations(run)["site_digit", "alloc_objects"]
    run.fxtread("convert", "trace.fxt", "--to", "perfetto", "-o", "heap.pftrace", "--interval", "1h")
    for name in "heap.pftrace", "trace.fxt":
        equal(perfetto(run, name, "select count(distinct callsite_id), sum(size) from heap_profile_allocation "
                                  "where heap_name = 'libc.malloc'"), [[[str(count), str(8 * count)]]])


@guest("""
    not_on_debug
    record -- bash -c 'families leaf; sleep 3; date +%T >between; sleep 2; known_totals >expected; true'
""")
def parts_of_a_trace(run):
    def sites(*options):
        totals = profile(run, "trace.fxt", *options).flat("alloc_space")
        return [name for name in ("site_leaf", "site_malloc") if totals[name]]

    pids = {process["name"]: process["pid"] for process in report(run)["processes"]}
    between = run.text("between").strip()
    seconds = report(run)["peak_time_ns"] / 1e9
    duration = report(run)["recording"]["duration_ns"] / 1e9
    equal(sites("--pid", pids["families"]), ["site_leaf"])
    equal(sites("--until", between), ["site_leaf"])
    equal(sites("--from", between), ["site_malloc"])
    equal(sites("--from", f"{seconds + 0.001:.6f}s"), [])
    equal(sites("--from", f"-{duration - seconds - 0.001:.6f}s"), [])
    equal(sites("--until", f"{seconds + 0.001:.6f}"), ["site_leaf", "site_malloc"])
    run.fxtread("convert", "trace.fxt", "--to", "fxt", "--from", between, "-p", pids["known_totals"], "-o", "part.fxt")
    check_ledger(run, profile(run, "part.fxt"), notes=["later part", "or a fork"])
    equal(heaps(perfetto(run, "part.fxt", HEAPS)[0])["libc.malloc"][0], profile(run, "part.fxt").total("inuse_space"))
    contains(run.fxtread("report", "trace.fxt", "--pid", "99999", status=1).stderr, "no process 99999")
    contains(run.fxtread("report", "trace.fxt", "--from", "1h", status=1).stderr, "ends before")


def check_arena(run):
    found = check_ledger(run)
    equal(found.total("pool_inuse_space", type="AstNode"), 1200 * 96)
    equal(found.total("inuse_space"), 1 << 20)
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
