# SPDX-License-Identifier: GPL-2.0-or-later
"""The first screen, for programs whose faults are known. Sizes and lines are from their sources."""

import re

from harness.cases import MIB, between, contains, equal, host, near
from harness.readers import first_screen, place_in, place_of, profile, report

ROWS_BYTES = 400 * 100_000
# For each language, the bytes at each marked line, largest first.
LINES = {
    "containers": ("jobs/containers.cc", {"the cache": 30e6, "the journal": 15e6, "the lost line": 300 * 1024}),
    "collections": ("jobs/collections.rs", {"the cache": 30e6, "the lost line": 300e3}),
    "mesh": ("jobs/mesh.f90", {"the cache": 30e6, "the journal": 15e6, "the lost line": 300e3}),
}


def batch(marker):
    return place_in("jobs/batch.c", marker)


def kinds(run, trace="trace.fxt"):
    return [finding["kind"] for finding in report(run, trace)["findings"]]


@host('record -- "$EACH" >/dev/null', each=[f"{name}-O{level}" for name in LINES for level in (0, 2)])
def the_users_own_lines_lead(run):
    source, sizes = LINES[run.each.split("-")[0]]
    found, screen = report(run), first_screen(run)
    leading = found["findings"][:len(sizes)]
    equal([place_of(finding) for finding in leading], [place_in(source, marker) for marker in sizes])
    for finding, size in zip(leading, sizes.values()):
        near(finding["bytes"], size, 0.01, finding["text"])
        equal(finding["pid"], found["processes"][-1]["pid"])
        contains(screen, finding["text"], place_of(finding))
    assert not re.search(r"std::|alloc::|_gfortran|an hour|lacks", screen), screen


@host("""
    record -- batch clean_up 1500
    record_to prompt.fxt -- batch clean_up 0
    record_to burst.fxt -- batch burst
    record_to snapshots --every 100 -- batch clean_up 1500
    keep_newest snapshots snapshot.fxt
""")
def a_job_is_judged_at_its_peak(run):
    for trace in "trace.fxt", "prompt.fxt", "burst.fxt", "snapshot.fxt":
        found = report(run, trace)
        first = found["findings"][0]
        equal((place_of(first), first["bytes"]), (batch("the rows"), ROWS_BYTES), trace)
        assert "retained" not in kinds(run, trace) and "retains" not in first_screen(run, trace)
        assert not re.search(r"[5-9]\d%  free, but retained", run.fxtread("report", trace, "--all").stdout)
    for trace in "trace.fxt", "snapshot.fxt":
        process = report(run, trace)["processes"][-1]
        between(process["at_peak"]["resident"]["heap"], 0.6 * ROWS_BYTES, 1.01 * ROWS_BYTES, "the heap at the peak")
        between(process["resident"]["heap"], 0, MIB, "the heap at the end")


@host("""
    for mode in go_on table reserve tidy refused; do record_to $mode.fxt -- batch $mode; done
    expect_status 137 record_to killed.fxt -- sh -c 'server surge 20 & until test -L ready; do sleep 0.05; done
        ln -s . go; until test -L large; do sleep 0.05; done; sleep 0.3; kill -9 $!; wait $!' >/dev/null
    head -c "$(($(stat -c %s go_on.fxt) / 2))" go_on.fxt >cut.fxt
""")
def each_kind_of_finding(run):
    def first(trace):
        return report(run, trace)["findings"][0]

    [retained] = [finding for finding in report(run, "go_on.fxt")["findings"] if finding["kind"] == "retained"]
    near(retained["bytes"], ROWS_BYTES, 0.05)

    table = first("table.fxt")
    equal((table["kind"], table["frame"]), ("no_site", None))
    near(table["bytes"], 24 * MIB, 0.02)
    contains(run.command("sh", "-c", table["next"]).stdout.splitlines()[-1], " table")

    # A gigabyte that is never touched costs nothing.
    equal((place_of(first("reserve.fxt")), first("reserve.fxt")["bytes"]), (batch("the used block"), 24 * MIB))
    contains(first_screen(run, "reserve.fxt"), "of 1.00 GiB asked for")

    equal(kinds(run, "tidy.fxt"), ["nothing"])
    contains(first_screen(run, "tidy.fxt"), "Nothing is wrong", batch("the tidy line"))
    refused = first("refused.fxt")
    equal((refused["kind"], refused["bytes"]), ("failed_allocation", 1 << 56))
    equal(place_of(refused), batch("the refused line"))
    killed = first("killed.fxt")
    equal((killed["kind"], killed["frame"]["function"]), ("signal", "site_surge"))
    # Which of them depends on what else this machine has killed meanwhile.
    assert "no OOM kill" in killed["next"] or "dmesg" in killed["next"], killed
    equal(kinds(run, "cut.fxt")[-1], "unknown")
    contains(first_screen(run, "cut.fxt"), "Cannot tell", "Next: ")


@host("""
    echo 'void *malloc(unsigned long), *volatile kept;
        int main(void) {
            kept = malloc(200000);
            kept = malloc(100000); }' >two.c
    cc -g -o two two.c
    record -- ./two
""")
def a_leak_leads_to_a_scan(run):
    leaks = report(run)["findings"]
    equal([(finding["kind"], finding["bytes"]) for finding in leaks], [("leak", 200_000), ("leak", 100_000)])
    equal(leaks[1]["next"], leaks[0]["next"])
    equal(first_screen(run).count(f"Next: {leaks[0]['next']}"), 1, "lines of advice")
    run.fxtread(*leaks[0]["next"].split(": fxtread ")[1].replace("COMMAND", "./two").split())
    equal([(finding["kind"], finding["bytes"], finding["next"]) for finding in report(run, "out.fxt")["findings"]],
          [("lost", 200_000, None), ("held", 100_000, None)])


@host("record -- batch wrapper")
def a_wrapper_is_known_by_its_shape(run):
    equal([(place_of(finding), finding["bytes"]) for finding in report(run)["findings"]],
          [(batch("the first caller"), 24 * MIB), (batch("the second caller"), 5 * MIB)])


@host("record_to trace.fxt --max-size 1M -- batch moves")
def a_mapping_that_moves_counts_once(run):
    between(report(run)["totals"]["peak_rss"], 24 * MIB, 36 * MIB, "peak RSS")


@host("expect_status 143 record -- batch late")
def growth_that_begins_late(run):
    equal([place_of(finding) for finding in report(run)["findings"] if finding["kind"] == "growth"],
          [batch("the late line")])
    assert "Nothing" not in first_screen(run)


@host("""
    record -- sqlite3 :memory: 'create table t(a); insert into t select zeroblob(1000) from generate_series(1, 20000)'
""")
def without_an_own_frame_the_library_is_named(run):
    first = report(run)["findings"][0]
    equal(first["frame"]["function"], "sqlite3_step")
    contains(first["text"], "in libsqlite3.so", "under sqlite3_step")
    between(first["bytes"], 20e6, 30e6)


@host("record -- batch clean_up 0")
def the_detail_is_chosen(run):
    def text(*options):
        return run.fxtread("report", "trace.fxt", *options).stdout

    assert "Lifetimes" not in text() and "__libc_start_main" not in text("--all")
    contains(text("--all"), "Lifetimes", "Most calls", "At the peak", "Keeps growing")
    contains(text("--depth", "0"), "__libc_start_main")
    assert "run_mode" in text() and "run_mode" not in text("--depth", "2")
    # pprof adds up all that lies under the function, which is all that xmalloc gave it.
    calls = profile(run).under("load_and_free", "alloc_objects")
    assert re.search(rf"38.2 MiB +6.25 KiB +38.2 MiB +{calls}  load_and_free  batch.c", text("--by", "function"))
    equal([(each["function"], each["alloc_objects"]) for each in report(run)["functions"][:1]],
          [("load_and_free", calls)])
    contains(run.fxtread("report", "trace.fxt", "--by", "file", status=2).stderr, "site, function or type")


@host("""
    script -qec 'fxtread record -o trace.fxt -- batch workers 3' terminal >/dev/null
    script -qec 'fxtread record --to pprof -o out.pb.gz -- sh -c "loads threads 3000; batch workers 3"' folded >&2
    fxtread record -o quiet.fxt -- batch workers 3 2>piped
    fxtread top -- batch workers 3 >top 2>/dev/null
    expect_status 1 fxtread record --engine uprobe -o named.fxt -- true 2>named
    expect_status 1 fxtread record --no-heap -o named.fxt -- true 2>steered
""")
def every_command_leads_with_them(run):
    leak = batch("the worker's leak")
    for name in "terminal", "folded":
        assert re.search(rf"grew by 19.1 MiB in .* \({leak}\)", run.text(name)), run.text(name)
    assert leak not in run.text("piped")
    contains(run.text("top").split("\n\n")[-2].splitlines()[1], "grew by 19.1 MiB", leak)
    contains(run.fxtread("check", "trace.fxt", "--max-leaked", "1M", status=3).stdout.splitlines()[0], leak)
    assert leak not in run.fxtread("check", "trace.fxt", "--max-leaked", "1G").stdout

    equal(len(re.findall("recording with --engine preload", run.text("piped"))), 1)
    for name in "named", "steered":
        contains(run.text(name), "the module is not loaded; run")
