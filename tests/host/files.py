# SPDX-License-Identifier: GPL-2.0-or-later
"""Released traces, other tools' files, and bad input."""

import io
import itertools
import re
import subprocess

import msgpack

from harness.cases import MIB, ROOT, SECOND_NS, Skip, contains, equal, host, near
from harness.readers import check_ledger, expectations, profile, records, report

TRACES = ROOT / "tests/traces"
SAMPLES = ROOT.parent / "shared/samples"
COMMANDS = [["convert", "--to", "pprof", "-o", "out"], ["report", "--all"], ["report", "--json"],
            ["report", "--by", "type"], ["report", "--by", "function"],
            ["report", "--html", "out"], ["dump"], ["convert", "--to", "perfetto", "-o", "out"],
            ["convert", "--to", "folded"], ["convert", "--to", "fxt", "-o", "out"]]

# Protocol buffers, and the field numbers of pprof's profile.proto.
VARINT_BITS, VARINT_CONTINUES = 0x7f, 0x80
WIRE_TYPES, LENGTH_DELIMITED = 8, 2
PROFILE_MAPPING, PROFILE_LOCATION, PROFILE_FUNCTION, PROFILE_STRING = 3, 4, 5, 6
ENTRY_ID, LOCATION_MAPPING, MAPPING_BUILD_ID = 1, 2, 6

# The kernel's numbers for its counters of pages.
RSS_FILE, RSS_ANONYMOUS = 0, 1


def compress(content):
    return subprocess.run(["zstd"], input=content, capture_output=True, check=True).stdout


@host(each=["schema-1.fxt.zst", "schema-1-checkpoint.fxt.zst", "schema-1-no-events.fxt.zst"])
def a_released_trace_opens_whole(run):
    (run / "expected").write_text((TRACES / "expected").read_text())
    # These were recorded with the module, so their mappings count too.
    run.kernel = "any"
    check_ledger(run, profile(run, TRACES / run.each), may_say=["or a fork", "events were kept"])
    for command in COMMANDS:
        run.fxtread(*command, TRACES / run.each)


@host()
def a_released_trace_of_arm64_opens_whole(run):
    trace = TRACES / "schema-1-arm64.fxt.zst"
    check_ledger(run, profile(run, trace), TRACES / "arm64.expected")
    recording = report(run, trace)["recording"]
    equal((recording["cpu"], recording["page_bytes"]), ("aarch64", 16384))
    for command in COMMANDS:
        run.fxtread(*command, trace)


@host()
def a_released_trace_of_a_machine_opens_whole(run):
    """It is from --kernel, in a guest where "hoards pipes 20" ran."""
    trace = TRACES / "schema-1-machine.fxt.zst"
    found = report(run, trace)
    assert found["complete"]
    equal(found["books"][0]["worst"]["parts"]["pipes"], 20 * MIB)
    held = sum(sample.values["kernel_space"] for sample in profile(run, trace).samples
               if "hoard_pipe" in sample.functions)
    near(held, 20 * MIB, 0.1)
    for command in COMMANDS:
        run.fxtread(*command, trace)


@host()
def a_released_scan_for_pointers_opens_whole(run):
    """It is of "sh -c 'holders named; holders family'". The sizes are from that source."""
    trace = TRACES / "schema-1-find-lost.fxt.zst"
    found = report(run, trace)
    equal(found["totals"]["lost_space"], 1000 + 2000 + 4 * 4000 + 40 * 8000)
    equal((found["holders"][0]["name"], found["holders"][0]["bytes"]), ("orders_by_id", 64 * 8 + 1000 * (24 + 1024)))
    for command in COMMANDS:
        run.fxtread(*command, trace)


@host("record -- known_totals >expected")
def every_output_says_that_a_trace_is_cut(run):
    (run / "cut.fxt").write_bytes((run / "trace.fxt").read_bytes()[:200001])
    for command in COMMANDS:
        done = run.fxtread(*command, "cut.fxt")
        contains(done.stdout + done.stderr, "cut short at offset")
    contains(run.fxtread("convert", "cut.fxt", "--to", "folded").stdout, "[incomplete];")
    contains(run.fxtread("diff", "cut.fxt", "trace.fxt").stdout, "INCOMPLETE")
    assert not profile(run, "cut.fxt").is_complete() and not report(run, "cut.fxt")["complete"]


@host("record -- known_totals >expected")
def a_failed_conversion_replaces_nothing(run):
    damaged = bytearray((run / "trace.fxt").read_bytes())
    damaged[100000:100064] = bytes(64)
    for content, cause in (damaged, "damaged at offset"), (b"", "is empty"), (b"hello\n", "seems to be text"):
        (run / "bad").write_bytes(content)
        for command in COMMANDS:
            (run / "out").write_text("precious")
            contains(run.fxtread(*command, "bad", status=1).stderr, cause)
            equal(run.text("out"), "precious")
    run.fxtread("convert", "trace.fxt", "--to", "pprof", "-o", "trace.fxt", status=2)
    check_ledger(run)


@host("""
    record -- known_totals >expected
    zstd -q <trace.fxt | fxtread convert --to fxt - >piped.fxt
    head -c 50000 trace.fxt >growing.fxt
    fxtread dump --follow growing.fxt >followed &
    await grep -q malloc followed
    tail -c +50001 trace.fxt >>growing.fxt
    await grep -q 'name="end"' followed
    fxtread dump trace.fxt | cmp - followed
""")
def pipes_and_growing_files(run):
    check_ledger(run, profile(run, "piped.fxt"))
    callocs = re.findall(r'name="calloc" args={.* size=168}', run.text("followed"))
    equal(len(callocs), expectations(run)["site_calloc", "alloc_objects"], "followed callocs")


def read_varint(stream):
    value = 0
    for shift in itertools.count(0, 7):
        [byte] = stream.read(1)
        value |= (byte & VARINT_BITS) << shift
        if not byte & VARINT_CONTINUES:
            return value


def fields(message):
    """The (number, value) pairs of a protocol buffer."""
    stream = io.BytesIO(message)
    while stream.tell() < len(message):
        number, wire_type = divmod(read_varint(stream), WIRE_TYPES)
        value = read_varint(stream)
        if wire_type == LENGTH_DELIMITED:
            value = stream.read(value)
        yield number, value


def repeated(message, wanted):
    return [value for number, value in fields(message) if number == wanted]


@host("record -- stacks >expected; fxtread convert trace.fxt --to pprof | gunzip >profile")
def pprof_suits_strict_readers(run):
    message = (run / "profile").read_bytes()
    strings = repeated(message, PROFILE_STRING)
    mappings, locations, functions = ([dict(fields(entry)) for entry in repeated(message, table)]
                                      for table in (PROFILE_MAPPING, PROFILE_LOCATION, PROFILE_FUNCTION))
    for table in mappings, locations, functions:
        assert table
        equal([entry[ENTRY_ID] for entry in table], list(range(1, len(table) + 1)))
    build_ids = {mapping[ENTRY_ID]: strings[mapping.get(MAPPING_BUILD_ID, 0)].decode() for mapping in mappings}
    assert all(location[LOCATION_MAPPING] in build_ids for location in locations)
    notes = run.command("readelf", "-n", ROOT / "build/workloads/stacks").stdout
    equal(build_ids[1], re.search(r"Build ID: (\w+)", notes)[1])


def event(kind, address, **more):
    return msgpack.packb({"pid": 1, "tid": 11, "timestamp": 100, "addr": address, "type": kind, **more})


@host()
def artifacts_of_other_writers(run):
    frames = [event("Malloc", 16, size=64, stack_hash=5) + event("Stack", 0, regs=[1, 2], bytes=b"x" * 60000),
              event("Realloc", 32, size=42, colour=1), b"", event("Free", 16)]
    (run / "artifact").write_bytes(b"".join(map(compress, frames)))
    found = profile(run, "artifact")
    equal((found.total("alloc_space"), found.total("inuse_space")), (106, 42))
    contains("\n".join(found.comments), "1 unknown keys", "1 reallocs", "no fork, exec or exit")
    assert found.is_complete()
    (run / "empty").write_bytes(compress(b""))
    for command in COMMANDS:
        run.fxtread(*command, "artifact")
        run.fxtread(*command, "empty")
    (run / "cut").write_bytes(compress(frames[0][:-1]))
    assert not profile(run, "cut").is_complete()
    (run / "bad").write_bytes(compress(frames[3] + event("Malloc", 16)))
    contains(run.fxtread("report", "bad", status=1).stderr, f"damaged at offset {len(frames[3])}", "lacks a field")


def write_artifact(run, events):
    (run / "artifact").write_bytes(compress(b"".join(events)))


def life_of_a_child(pid):
    """It execs with 3 MiB and exits with 10. CodSpeed gives a fork the tid of the parent's thread."""
    return [event("Fork", 0, pid=pid, tid=1, parent_pid=1),
            event("Malloc", 0x20000000, pid=pid, size=3 * MIB),
            event("Exec", 0, pid=pid),
            event("Mapping", 0x400000, pid=pid, path="/bin/true", dev=1, ino=2, file_offset=0, len=4096),
            event("Stack", 0, pid=pid, hash=7, sp=1, regs=[0] * 33, bytes=bytes(8192), fp_chain=[], truncated=False),
            event("Malloc", 0x10000000, pid=pid, size=10 * MIB, stack_hash=7),
            event("Rmap", 0x10000000, pid=pid, member=RSS_ANONYMOUS, delta=-1),
            # CodSpeed records calls only during a benchmark, so this block may be from before it.
            event("Free", 0x30000000, pid=pid),
            event("Exit", 0, pid=pid)]


@host()
def an_artifacts_processes_begin_and_end(run):
    pids = [10, 11, 12, 10]
    write_artifact(run, [each for pid in pids for each in life_of_a_child(pid)])
    run.fxtread("convert", "artifact", "--to", "fxt", "-o", "trace.fxt")
    for name in "artifact", "trace.fxt":
        found = report(run, name)
        assert found["complete"]
        equal([found["totals"][key] for key in ("peak_space", "discarded_space", "running_space", "invalid_frees")],
              [10 * MIB, len(pids) * 3 * MIB, 0, 0])
    for command in COMMANDS:
        run.fxtread(*command, "artifact")


@host()
def a_child_in_an_artifact_inherits_until_it_execs(run):
    def start_and_grow(program_break):
        return [event("Rss", 0, pid=2, member=RSS_ANONYMOUS, size=30 * MIB),
                event("Brk", program_break, pid=2, size=0), event("Exit", 0, pid=2)]

    parent = [event("Brk", 100 * MIB, size=0), event("Rss", 0, member=RSS_FILE, size=5 * MIB),
              event("Rss", 0, member=RSS_ANONYMOUS, size=MIB), event("Fork", 0, pid=2, parent_pid=1)]
    for execs, rss, mapped in ([], 35 * MIB, 2 * MIB), ([event("Exec", 0, pid=2)], 30 * MIB, 0):
        write_artifact(run, parent + execs + start_and_grow(102 * MIB))
        found = report(run, "artifact")
        equal((found["totals"]["peak_rss"], found["totals"]["mmap_space"]), (rss, mapped))
        assert "pages were last read" not in str(found["caveats"])


@host()
def an_unknown_event_makes_an_artifact_incomplete(run):
    for unknown, name in (event("FreeAll", 16), '"FreeAll"'), (event("Rss", 0, member=4, size=1), '"Rss"'):
        write_artifact(run, [event("Malloc", 16, size=1), unknown, event("Malloc", 32, size=2)])
        found = profile(run, "artifact")
        assert not found.is_complete() and found.says(name) and found.total("alloc_space") == 3
        contains(run.fxtread("check", "artifact", "--max-peak", "1T", status=1).stdout, "INCOMPLETE")
    write_artifact(run, [event("Fork", 0)])
    contains(run.fxtread("report", "artifact", status=1).stderr, "lacks a field")


@host()
def times_select_to_the_microsecond(run):
    """Blocks of 1, 2, 4, 8 and 16 bytes are allocated a second apart, so a total says which were taken."""
    events = [event("Malloc", 16 * (i + 1), size=1 << i, timestamp=(100 + i) * SECOND_NS) for i in range(5)]
    write_artifact(run, events)
    for options, sizes in [("--from 2s", [4, 8, 16]), ("--from 2.000001s", [8, 16]),
                           ("--until 2", [1, 2, 4]), ("--until 1.999999", [1, 2]),
                           ("--from -1s", [8, 16]), ("--from -0.999999s", [16]),
                           ("--from 1s --until -1s", [2, 4, 8])]:
        equal(profile(run, "artifact", *options.split()).total("alloc_space"), sum(sizes), options)


@host()
def other_projects_samples(run):
    if not SAMPLES.is_dir():
        raise Skip("the other projects' sample files are not beside the project")
    rows = [line.split("|") for line in (SAMPLES / "SOURCES.md").read_text().splitlines() if ".fxt | " in line]
    assert len(rows) == 6
    for _, name, _, _, counts, *_ in rows:
        types = [record["type"] for record in records(run, SAMPLES / name.strip())]
        equal(" ".join(f"{kind}:{types.count(kind)}" for kind in sorted(set(types))), counts.strip())
        contains(run.fxtread("report", SAMPLES / name.strip(), status=1).stderr, "holds no memory events")
    [realloc] = records(run, SAMPLES / "realloc.MemtrackArtifact.msgpack")
    equal([realloc[key] for key in ("name", "pid", "tid", "time")] + [realloc["args"]["size"]],
          ["realloc", 1, 11, 100, 42])


@host()
def wrong_usage_names_the_cure(run):
    for words, cure in [("reprot x", "did you mean report"), ("report x --jsno", "did you mean --json"),
                        ("convert x --to ppof", "did you mean pprof"), ("convert x", "--to pprof"),
                        ("diff x", "two traces"), ("check x", "needs a budget"), ("check x --max-peak 5Q", "1.5GiB"),
                        ("check x --max-growth 5%", "--baseline"), ("report x --from noon", "03:00"),
                        ("record --max-size 5M", "-o"), ("record --engine preload -p 1", "give a command"),
                        ("record -p 1 --unit x", "only one"), ("record ls", '"--"'),
                        ("record --allocator get(sz) -- true", "pool_get(_, size)")]:
        message = run.fxtread(*words.split(), status=2).stderr
        contains(message, cure)
        equal(message.count("\n"), 1, "lines")
    for command in "record report top diff check convert dump doctor".split():
        contains(run.fxtread(command, "--help").stdout, "Examples:", f"fxtread {command}")
    contains(run.fxtread("--version").stdout, "fxtread 0.")


@host("""
    record -- known_totals >expected
    TERM=xterm NO_COLOR='' script -qec 'fxtread report trace.fxt' coloured >/dev/null
    TERM=xterm NO_COLOR=1 script -qec 'fxtread report trace.fxt' plain >/dev/null
""")
def colour(run):
    assert "\x1b[1m" in run.text("coloured") and "\x1b[" not in run.text("plain")
