# SPDX-License-Identifier: GPL-2.0-or-later
"""Our outputs, as read by other people's programs."""

import collections
import dataclasses
import json
import os
import re
import subprocess

from .cases import ROOT, SKIPPED, Skip, between, equal

Mapping = collections.namedtuple("Mapping", "path build_id flags")
Frame = collections.namedtuple("Frame", "function file line mapping")

# The lines of `go tool pprof -raw`.
HEADING = re.compile(r"(?m)^(?:Samples:|Locations|Mappings)\n")
COMMENT = re.compile(r"(?m)^Comment: (.*)")
MAPPING = re.compile(r"(?m)^(?P<id>\d+): \S+ (?P<path>.*?) (?P<build_id>\w*) (?P<flags>(?:\[\w+\])*)$")
SAMPLE = re.compile(r"(?P<values>[-\d ]+):(?P<locations>[\d ]*)")
LABEL = re.compile(r"(?P<key>\w+):\[(?P<value>.*?)\](?: |$)")
LOCATION = re.compile(r" *(?P<id>\d+): 0x\w+ M=(?P<mapping>\d+) (?P<frame>.*)")
FRAME = re.compile(r" *(?P<function>.*) (?P<file>\S*?):(?P<line>\d+)(:\d+)? s=\d+")


def without_parameters(function):
    return function.split("(")[0]


@dataclasses.dataclass
class Sample:
    values: dict
    locations: list
    labels: dict
    frames: list = None

    @property
    def functions(self):
        return [frame.function for frame in self.frames]


class Profile:
    """A pprof file, parsed from what `go tool pprof -raw` prints."""

    def __init__(self, run, *files, symbolize="none"):
        text = run.command("go", "tool", "pprof", f"-symbolize={symbolize}", "-raw", *files).stdout
        header, samples, locations, mappings = HEADING.split(text)
        self.said = COMMENT.findall(header)
        if not run.has_module:
            self.said = [text for text in self.said if not text.startswith("without the module")]
        # On a busy machine, any process may tire of waiting for that. says() still finds it.
        self.comments = [text for text in self.said if "take a last look" not in text]
        self.mappings = {number: Mapping(*rest) for number, *rest in MAPPING.findall(mappings)}
        columns, *rows = samples.splitlines()
        self.types = [column.split("/")[0] for column in columns.split()]
        self.samples = self.parse_samples(rows)
        frames = self.parse_locations(locations)
        for sample in self.samples:
            sample.frames = [frame for number in sample.locations for frame in frames[number]]

    def parse_samples(self, lines):
        samples = []
        for line in lines:
            match = SAMPLE.fullmatch(line)
            if match:
                values = dict(zip(self.types, map(int, match["values"].split())))
                samples.append(Sample(values, match["locations"].split(), {}))
            else:
                samples[-1].labels.update(LABEL.findall(line))
        return samples

    def parse_locations(self, text):
        """A location's first frame is on its own line, and those that it is inlined into follow."""
        frames = collections.defaultdict(list)
        for line in text.splitlines():
            location = LOCATION.match(line)
            if location:
                number, mapping, line = location.groups()
            frame = FRAME.match(line)
            path = self.mappings[mapping].path
            frames[number].append(Frame(frame["function"], frame["file"], int(frame["line"]), path))
        return frames

    def having(self, kind, **labels):
        return [sample for sample in self.samples if sample.values[kind]
                and all(sample.labels.get(key) == str(value) for key, value in labels.items())]

    def flat(self, kind, **labels):
        """By function, without a C++ function's parameters."""
        totals = collections.Counter()
        for sample in self.having(kind, **labels):
            totals[without_parameters(sample.frames[0].function)] += sample.values[kind]
        return totals

    def under(self, function, kind):
        return sum(sample.values[kind] for sample in self.samples
                   if function in map(without_parameters, sample.functions))

    def total(self, kind, **labels):
        return sum(sample.values[kind] for sample in self.having(kind, **labels))

    def says(self, part):
        return any(part in comment for comment in self.said)

    def is_complete(self):
        return not any(comment.startswith("incomplete") for comment in self.comments)


def profile(run, trace="trace.fxt", *options):
    run.fxtread("convert", trace, "--to", "pprof", "-o", "profile.pb.gz", *options)
    return Profile(run, "profile.pb.gz")


def expectations(run, name="expected"):
    lines = re.findall(r"(?m)^expect (\S+) (\S+) (-?\d+)$", run.text(name))
    assert lines, "the workload expects nothing"
    totals = collections.Counter()
    for function, kind, value in lines:
        totals[function, kind] += int(value)
    return totals


def expected_total(run, kind, name="expected"):
    return sum(value for (_, booked), value in expectations(run, name).items() if booked == kind)


def fact(run, key, name="expected"):
    """What the workload gave to print_fact()."""
    [value] = re.findall(rf"(?m)^fact {key} (-?\d+)$", run.text(name))
    return int(value)


def check_ledger(run, found=None, name="expected", must_say=(), may_say=()):
    """The profile has just what the workload booked. Its caveats are those named, each by a part of its text."""
    found = found or profile(run)
    for (function, kind), value in expectations(run, name).items():
        equal(found.flat(kind)[function], value, f"{kind} of {function}")
    for part in must_say:
        assert found.says(part), f"{part!r} is in none of {found.said}"
    allowed = [*must_say, *may_say]
    equal([text for text in found.comments if not any(part in text for part in allowed)], [], "caveats")
    return found


def records(run, trace="trace.fxt", name=None):
    lines = run.fxtread("dump", "--json", trace).stdout.splitlines()
    if not name:
        return [json.loads(line) for line in lines]
    # Parsing every line of a large trace would take seconds.
    candidates = [json.loads(line) for line in lines if f'"{name}"' in line]
    return [record for record in candidates if record.get("name") == name]


def lost_heap_calls(run):
    return sum(record["args"].get("heap", 0) for record in records(run, name="lost"))


def missing_checker(reason):
    assert not os.environ.get("CI"), reason
    raise Skip(reason)


def perfetto(run, trace, *queries):
    """Each query's rows, from a trace that loaded without error."""
    checks = ["select name, value from stats where value > 0 and severity != 'info'",
              "select id from slice where name is null"]
    words = [word for query in [*checks, *queries] for word in (query, "select '--'")]
    # In the caller's environment, which says where node and micromamba are.
    done = subprocess.run([ROOT / "tools/perfetto-query", run / trace, *words],
                          capture_output=True, errors="replace")
    if done.returncode == SKIPPED:
        missing_checker(done.stderr)
    equal(done.returncode, 0, done.stderr)
    results = [[line.split("\t") for line in part.splitlines()] for part in done.stdout.split("--\n")]
    equal(results[:len(checks)], [[], []], "import errors")
    return results[len(checks):-1]


def valgrind_allocations(run, *command, **options):
    log = run.command("valgrind", "--undef-value-errors=no", *command, **options).stderr
    return int(re.search(r"total heap usage: ([\d,]+) allocs", log)[1].replace(",", ""))


def valgrind_unfreed_bytes(run, *command):
    log = run.command("valgrind", "--run-libc-freeres=no", "--run-cxx-freeres=no", *command).stderr
    return int(re.search(r"in use at exit: ([\d,]+) bytes", log)[1].replace(",", ""))


def kernel_figures(rollups):
    """The sums, in bytes, of the fields in the texts of /proc/PID/smaps_rollup."""
    totals = collections.Counter()
    for key, kilobytes in re.findall(r"(?m)^(\w+): +(\d+) kB", rollups):
        totals[key] += int(kilobytes) * 1024
    return totals


def line_of(source, marker):
    lines = (ROOT / "tests/workloads" / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if marker in line)


def report(run, trace="trace.fxt", *options):
    return json.loads(run.fxtread("report", trace, "--json", *options).stdout)


def top_function(entry):
    return entry["stack"][0]["function"]


def first_screen(run, *words):
    """The default report's first 12 lines."""
    lines = run.fxtread("report", *(words or ["trace.fxt"])).stdout.splitlines()
    between(len(lines), 1, 60, "the report's length")
    return "\n".join(lines[:12])


def place_of(finding):
    return finding["frame"] and f"{os.path.basename(finding['frame']['file'] or '')}:{finding['frame']['line']}"


def place_in(source, marker):
    return f"{os.path.basename(source)}:{line_of(source, marker)}"
