# SPDX-License-Identifier: GPL-2.0-or-later
"""Our outputs, as read by other people's programs."""

import collections
import dataclasses
import json
import os
import re
import subprocess

from .cases import ROOT, Skip, equal

Frame = collections.namedtuple("Frame", "function file line mapping")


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

    def __init__(self, run, path):
        text = run.command("go", "tool", "pprof", "-symbolize=none", "-raw", path).stdout
        header, samples, locations, mappings = re.split(r"(?m)^(?:Samples:|Locations|Mappings)\n", text)
        self.comments = re.findall(r"(?m)^Comment: (?!without the module)(.*)" if run.kernel == "host"
                                   else r"(?m)^Comment: (.*)", header)
        self.mappings = dict(re.findall(r"(?m)^(\d+): \S+ (.*?) \w* ?\[", mappings))
        self.types = [column.split("/")[0] for column in samples.splitlines()[0].split()]
        self.samples = self.parse_samples(samples.splitlines()[1:])
        frames = self.parse_locations(locations)
        for sample in self.samples:
            sample.frames = [frame for number in sample.locations for frame in frames[number]]

    def parse_samples(self, lines):
        samples = []
        for line in lines:
            if match := re.fullmatch(r"([-\d ]+):([\d ]*)", line):
                values = dict(zip(self.types, map(int, match[1].split())))
                samples.append(Sample(values, match[2].split(), {}))
            else:
                samples[-1].labels.update(re.findall(r"(\w+):\[(.*?)\](?: |$)", line))
        return samples

    def parse_locations(self, text):
        frames = collections.defaultdict(list)
        for line in text.splitlines():
            if match := re.match(r" *(\d+): 0x\w+ M=(\d+) (.*)", line):
                number, mapping, line = match.groups()
            match = re.match(r" *(.*) (\S*):(\d+) s=\d+", line)
            frames[number].append(Frame(match[1], match[2], int(match[3]), self.mappings[mapping]))
        return frames

    def having(self, kind, **labels):
        return [sample for sample in self.samples if sample.values[kind]
                and all(sample.labels.get(key) == str(value) for key, value in labels.items())]

    def flat(self, kind, **labels):
        """By function, without a C++ function's parameters."""
        totals = collections.Counter()
        for sample in self.having(kind, **labels):
            totals[sample.frames[0].function.split("(")[0]] += sample.values[kind]
        return totals

    def under(self, function, kind):
        return sum(sample.values[kind] for sample in self.samples
                   if any(name.split("(")[0] == function for name in sample.functions))

    def total(self, kind, **labels):
        return sum(sample.values[kind] for sample in self.having(kind, **labels))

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


def check_ledger(run, found=None, name="expected", notes=()):
    """The profile has just what the workload booked, and no caveats but `notes`."""
    found = found or profile(run)
    for (function, kind), value in expectations(run, name).items():
        if run.kernel != "host" or "map" not in kind:
            equal(found.flat(kind)[function], value, f"{kind} of {function}")
    equal([text for text in found.comments if not any(note in text for note in notes)], [], "caveats")
    return found


def records(run, trace="trace.fxt", name=None):
    lines = run.fxtread("dump", "--json", trace).stdout.splitlines()
    found = (json.loads(line) for line in lines if not name or f'"name": "{name}"' in line)
    return [record for record in found if not name or record.get("name") == name]


def missing_checker(reason):
    assert not os.environ.get("CI"), reason
    raise Skip(reason)


def perfetto(run, trace, *queries):
    """Each query's rows, from a trace that loaded without error."""
    checks = ["select name, value from stats where value > 0 and severity != 'info'",
              "select id from slice where name is null"]
    words = [word for query in [*checks, *queries] for word in (query, "select '--'")]
    done = subprocess.run([ROOT / "tools/perfetto-query", run / trace, *words],
                          capture_output=True, errors="replace")
    if done.returncode == 77:
        missing_checker(done.stderr)
    equal(done.returncode, 0, done.stderr)
    results = [[line.split("\t") for line in part.splitlines()] for part in done.stdout.split("--\n")]
    equal(results[:len(checks)], [[], []], "import errors")
    return results[len(checks):-1]


def valgrind_allocations(run, *command, **options):
    log = run.command("valgrind", "--undef-value-errors=no", *command, **options).stderr
    return int(re.search(r"total heap usage: ([\d,]+) allocs", log)[1].replace(",", ""))


def line_of(source, marker):
    lines = (ROOT / "tests/workloads" / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if marker in line)


def report(run, trace="trace.fxt", *options):
    return json.loads(run.fxtread("report", trace, "--json", *options).stdout)


def top_function(entry):
    return entry["stack"][0]["function"]
