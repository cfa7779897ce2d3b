# SPDX-License-Identifier: GPL-2.0-or-later
"""Running tests and counting the results."""

import concurrent.futures
import os
import shlex
import shutil
import subprocess
import textwrap
import threading
import traceback

from .cases import ROOT, Run, Skip

HARNESS = ROOT / "tests/harness"
SKIPPED = 77


class Tally:
    def __init__(self):
        self.counts = {"ok": 0, "FAIL": 0, "skip": 0}
        self.lock = threading.Lock()

    def add(self, result, name, detail="", quietly=False):
        with self.lock:
            self.counts[result] += 1
            if not quietly:
                print(f"{result:4} {name}", flush=True)
            if detail:
                print(textwrap.indent(detail.rstrip()[-4000:], "     "), flush=True)

    def finish(self):
        passed, failed, skipped = self.counts.values()
        if skipped:
            print(f"{skipped} skipped")
        print(f"{passed} passed, {failed} failed")
        return 1 if failed or not passed else 0


def run_unit_tests(tally):
    done = subprocess.run([ROOT / "build/unit/unit"], capture_output=True, errors="replace", cwd=ROOT)
    lines = done.stdout.splitlines()
    for line in lines:
        if line.startswith("ok"):
            tally.add("ok", line, quietly=True)
        elif line.startswith("not ok"):
            tally.add("FAIL", f"unit: {line}")
    tally.add("FAIL" if done.returncode else "ok", "unit", done.stderr if done.returncode else "")


def all_scripts(cases):
    scripts = dict.fromkeys(case.script for case in cases if case.script)
    return (HARNESS / "prelude.sh").read_text() + "".join(f"(\n{text}\n)\n" for text in scripts)


def prepare(cases, place):
    directory = ROOT / "build/tests" / place
    for case in cases:
        shutil.rmtree(directory / case.name, ignore_errors=True)
        (directory / case.name).mkdir(parents=True)
        (directory / case.name / "script").write_text(
            f"ENGINE={case.engine} EACH={shlex.quote(str(case.value))}\n{case.script}\n")
    return [directory / case.name for case in cases]


def judge(case, directory, kernel, tally):
    name = f"{case.name} ({kernel})"
    run = Run(directory, kernel, case.value)
    if not (run / "status").exists():
        return tally.add("FAIL", name, "it did not run")
    status, seconds = map(int, run.text("status").split())
    try:
        if status == SKIPPED:
            raise Skip(run.text("log").splitlines()[-1])
        assert status == 0, f"the script exited {status}"
        case.check(run)
    except Skip as reason:
        return tally.add("skip", name, str(reason))
    except Exception:
        return tally.add("FAIL", name, run.text("log")[-1500:] + traceback.format_exc(-2))
    tally.add("ok", name + (f" {seconds} s" if seconds >= 10 else ""))


def run_on_host(cases, tally):
    for case, directory in zip(cases, prepare(cases, "host")):
        subprocess.run([HARNESS / "run-scripts", directory], check=True)
        judge(case, directory, "host", tally)


def run_in_guest(cases, kernel, tally):
    """One guest for each set of kernel arguments. A report from its kernel fails it."""
    environment = dict(os.environ, MEMTRACE_SHRINK="50") if kernel == "debug" else None
    for boot in sorted({case.boot for case in cases}):
        group = [case for case in cases if case.boot == boot]
        directories = prepare(group, kernel)
        name = f"clean kernel log and rmmod ({kernel} {boot}".rstrip() + ")"
        print(f"...  running {len(group)} tests in a {kernel} guest", flush=True)
        done = subprocess.run([ROOT / "tools/vm", "-k", kernel, "--timeout", "5400", "--append", boot,
                               HARNESS / "run-scripts", *directories],
                              env=environment, capture_output=True, errors="replace", cwd=ROOT)
        for case, directory in zip(group, directories):
            judge(case, directory, kernel, tally)
        tally.add("FAIL" if done.returncode else "ok", name, done.stderr[:4000] if done.returncode else "")


def run_in_guests(cases, kernels, tally):
    """A guest is mostly one busy thread, so there is one for each CPU."""
    with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(lambda kernel: run_in_guest(cases, kernel, tally), kernels))
