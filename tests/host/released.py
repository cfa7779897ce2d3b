# SPDX-License-Identifier: GPL-2.0-or-later
"""What release 0.1.0 recorded still opens, and what it offered is still there. Never take from these lists."""

import json
import shlex

from harness.cases import MIB, ROOT, between, contains, equal, host
from harness.readers import check_ledger, profile, records, report, top_function

RELEASE = ROOT / "tests/traces/0.1.0"
TOTALS = json.loads((RELEASE / "totals.json").read_text())
UPROBE, POOL, MACHINE = (RELEASE / f"{name}.fxt.zst" for name in ("uprobe", "pool", "machine"))

SAMPLE_TYPES = """alloc_objects alloc_space inuse_objects inuse_space peak_space mmap_space mapped_space page_faults
    samples cpu touched_space idle_space pool_alloc_objects pool_alloc_space pool_inuse_objects pool_inuse_space
""".split()
LABELS = "pid tid process thread user cgroup type".split()
FORMATS = "pprof perfetto memtrack folded fxt".split()

OUTPUT = "-o out --output out"
SYMBOLS = "--symbols . --debuginfod"
CONVERTING = f"{OUTPUT} --to folded --sample-type cpu --interval 1"
CAPTURING = f"""{SYMBOLS} -p 1 2 --pid 3,4 --cgroup /a --unit a --engine preload -d 1 --duration 1m --heap --no-heap
    --sample-bytes 1K --allocator 'get(size)' --idle 1 -F 9 --frequency 9 --fault-period 1 --ring-size 64K
    --user nobody --max-overhead 5%"""
READING = f"{SYMBOLS} -p 1 --pid 2 --from -10m --until 03:00"
JUDGING = f"{READING} -n 1 --top 0 --suppressions file --no-default-suppressions"
OPTIONS = {
    "record": f"{CAPTURING} {CONVERTING} --max-size 1M --every 1 --keep 1",
    "/dev/memtrace": f"{CAPTURING} {OUTPUT} -- true",
    "top": f"{CAPTURING} -n 1 --top 1",
    "report": f"{JUDGING} {OUTPUT} --html out --by site --json",
    "diff": f"{JUDGING} {OUTPUT} --sample-type cpu --json",
    "check": f"{JUDGING} --max-peak 1G --max-leaked 0 --max-allocations 1 --max-rss 1.5GiB --baseline file "
             "--max-growth 5%",
    "convert": f"{READING} {CONVERTING}",
    "dump": f"{OUTPUT} --json -f --follow",
    "doctor": "",
}


@host(each=list(TOTALS))
def a_trace_has_the_totals_that_it_had(run):
    trace = RELEASE / run.each
    found, converted = report(run, trace), profile(run, trace)
    assert found["complete"] and converted.is_complete(), found["caveats"]
    for key, total in TOTALS[run.each].items():
        # An estimated count is now rounded once for the sum, and was once for each site.
        slack = 1 if found["recording"]["sample_bytes"] and key.endswith("_objects") else 0
        between(found["totals"][key], total - slack, total + slack, key)
        if key in SAMPLE_TYPES:
            between(converted.total(key), total - slack, total + slack, f"pprof's {key}")
    for options in ["--all"], ["--by", "site"], ["--by", "type"], ["--html", "out"]:
        run.fxtread("report", trace, *options)
    run.fxtread("convert", trace, "--to", "fxt", "-o", "again.fxt")
    equal(report(run, "again.fxt")["totals"], found["totals"])


@host()
def traces_agree_with_their_ledgers(run):
    # Mappings count too, since the module saw them.
    run.kernel = "any"
    for trace, ledger, notes in [("uprobe.fxt.zst", "../expected", ["or a fork"]),
                                 ("attached.fxt", "attached.expected", ["or a fork"]),
                                 ("flight.fxt.zst", "flight.expected", ["or a fork", "events were kept"]),
                                 ("pool.fxt.zst", "pool.expected", []),
                                 ("snapshots", "snapshots.expected", ["events were kept"])]:
        check_ledger(run, profile(run, RELEASE / trace), RELEASE / ledger, may_say=notes)
    contains([top_function(site) for site in report(run, RELEASE / "snapshots")["growing"]], "site_slow_leak")


@host(each=["machine", "cgroup"])
def a_kill_keeps_its_culprit(run):
    kill = report(run, RELEASE / f"{run.each}.fxt.zst")["oom_kills"][0]
    equal((kill["name"], kill["limit"], kill["grew"][0]["name"]), ("victim", 60 * MIB, "culprit"))


@host()
def every_option_is_accepted(run):
    for command, options in OPTIONS.items():
        # With these, the rest is parsed but nothing is run.
        contains(run.fxtread(command, "-h", "--help", *shlex.split(options)).stdout, "Usage:")
    for word in "--version", "-V", "--help", "-h", "help":
        contains(run.fxtread(word).stdout, "fxtread")
    for name in FORMATS:
        run.fxtread("convert", UPROBE, "--to", name, "-o", name)
        assert (run / name).stat().st_size


@host()
def exit_statuses_stay(run):
    (run / "cut.fxt").write_bytes((RELEASE / "attached.fxt").read_bytes()[:10_000])
    growth = ["--baseline", RELEASE / "pool.json", "--max-growth", "5%"]
    for status, *words in [(0, "check", UPROBE, "--max-peak", "1G"), (3, "check", UPROBE, "--max-peak", "64M"),
                           (0, "check", POOL, *growth), (3, "check", UPROBE, *growth),
                           (1, "check", MACHINE, "--max-leaked", "0"), (1, "check", "cut.fxt", "--max-peak", "1G"),
                           (0, "report", "cut.fxt"), (1, "report", "absent"), (2, "report"), (2, "check", UPROBE),
                           (7, "record", "--engine", "preload", "-o", "out", "--", "sh", "-c", "exit 7")]:
        run.fxtread(*words, status=status)


def keys_in(value, path=""):
    """Such as "sites[].stack[].line"."""
    if isinstance(value, list):
        for item in value:
            yield from keys_in(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, member in value.items():
            inner = f"{path}.{key}" if path else key
            yield inner
            yield from keys_in(member, inner)


@host()
def every_json_key_is_there(run):
    lines = [line.split(": ") for line in (RELEASE / "report-keys").read_text().splitlines()]
    released = {f"{path}.{key}".lstrip(".") for path, keys in lines for key in keys.split()}
    equal(released - {key for name in TOTALS for key in keys_in(report(run, RELEASE / name))}, set(), "lost keys")
    equal(report(run, UPROBE)["version"], 1)
    contains(set(keys_in(json.loads(run.fxtread("diff", POOL, UPROBE, "--json").stdout))),
             "complete", "sample_type", "old", "new", "sites[].old", "sites[].new", "sites[].stack")
    contains(set(keys_in(records(run, UPROBE, "malloc")[0])), "offset", "record", "type", "name", "time", "pid", "tid",
             "args.size")


@host()
def every_sample_type_and_label_is_there(run):
    idle, pools = profile(run, RELEASE / "idle.fxt.zst"), profile(run, UPROBE)
    # Scripts may choose a type by its position.
    heap_types = [name for name in SAMPLE_TYPES if not name.startswith("pool_")]
    equal(idle.types[:len(heap_types)], heap_types)
    without_idle = [name for name in SAMPLE_TYPES if name != "idle_space"]
    equal(pools.types[:len(without_idle)], without_idle)
    contains({label for sample in pools.samples for label in sample.labels}, *LABELS)


@host(r"""
    {
        echo '#include <memtrace/device.h>'
        sed 's/.*/_Static_assert(&, "&");/' "$PROJECT/tests/traces/0.1.0/device"
    } >device.c
""")
def the_device_keeps_its_numbers_and_layouts(run):
    contains(run.text("device.c"), "MT_IOC_SETUP == 0xc038b901")
    run.command("cc", "-fsyntax-only", "-I", ROOT / "include", "device.c")
