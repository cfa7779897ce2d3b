# SPDX-License-Identifier: GPL-2.0-or-later
"""Running tests and counting the results."""

import collections
import concurrent.futures
import os
import shlex
import shutil
import subprocess
import textwrap
import threading
import time
import traceback

from .cases import ROOT, SKIPPED, Run, Skip
from .environment import clean_environment, download_settings, tool_environment

HARNESS = ROOT / "tests/harness"
# The whole debug pass takes nearly two hours beside another on two CPUs.
GUEST_SECONDS = 4 * 3600
# A test's time is shown if it is at least this.
SLOW_SECONDS = 10
# Characters to show of a failure, and of the script's log within that.
DETAIL_LIMIT = 4000
LOG_LIMIT = 1500
LINE_LIMIT = 200
REPEATED_FAILURES = 20

# On the debug kernel, loads are divided by this.
DEBUG_SETTINGS = {"MEMTRACE_SHRINK": "50"}
# Rounds of attaching or loading, and seconds for which the reader is stopped.
ENDURANCE_SETTINGS = {"MEMTRACE_ROUNDS": "100", "MEMTRACE_PAUSE": "60"}


def last_line(text):
    return text.rstrip().rpartition("\n")[2][:LINE_LIMIT]


class Tally:
    def __init__(self):
        self.counts = collections.Counter()
        self.failures = []
        self.lock = threading.Lock()

    def add(self, result, name, detail=""):
        with self.lock:
            self.counts[result] += 1
            print(f"{result:4} {name}", flush=True)
            if detail:
                print(textwrap.indent(detail.rstrip()[-DETAIL_LIMIT:], "     "), flush=True)
            if result == "FAIL":
                self.failures.append(f"FAIL {name}: {last_line(detail)}")

    def add_command(self, name, done):
        """A kernel's report says most at its start, and a tool gives its verdict last."""
        detail = done.stderr
        if len(detail) > DETAIL_LIMIT:
            detail = f"{detail[:DETAIL_LIMIT - LINE_LIMIT - 1]}\n{last_line(detail)}"
        self.add("FAIL" if done.returncode else "ok", name, detail)

    def announce(self, text):
        with self.lock:
            print(f"...  {text}", flush=True)

    def finish(self):
        """Failures are repeated, because the end of a long log may be all that is read."""
        for failure in self.failures[:REPEATED_FAILURES]:
            print(failure)
        if self.counts["skip"]:
            print(f"{self.counts['skip']} skipped")
        print(f"{self.counts['ok']} passed, {self.counts['FAIL']} failed")
        return 1 if self.counts["FAIL"] or not self.counts["ok"] else 0


def capture(words, environment):
    return subprocess.run(words, env=environment, cwd=ROOT, capture_output=True, encoding="utf-8", errors="replace")


def run_unit_tests(tally):
    done = capture([ROOT / "build/unit/unit"], clean_environment(ROOT / "build"))
    for line in done.stdout.splitlines():
        if line.startswith("ok"):
            tally.counts["ok"] += 1
        elif line.startswith("not ok"):
            tally.add("FAIL", f"unit: {line}")
    tally.add_command("unit", done)


def all_scripts(cases):
    scripts = dict.fromkeys(case.script for case in cases if case.script)
    return (HARNESS / "prelude.sh").read_text() + "".join(f"(\n{text}\n)\n" for text in scripts)


def directory_of(case, test_pass):
    return ROOT / "build/tests" / test_pass.name / case.name


def prepare(case, test_pass):
    directory = directory_of(case, test_pass)
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    (directory / "script").write_text(f"ENGINE={case.engine} EACH={shlex.quote(str(case.each))}\n{case.script}\n")
    return directory


def check(case, run):
    """Returns the seconds that the script took. Raises Skip, or whatever makes the test fail."""
    status, seconds, _ = map(int, run.text("status").split())
    reports = run.text("sanitizer-reports")
    assert not reports, f"a sanitizer reported:\n{reports[:DETAIL_LIMIT - LOG_LIMIT]}"
    if status == SKIPPED:
        raise Skip(run.text("log").splitlines()[-1])
    assert status == 0, f"the script exited {status}"
    case.check(run)
    return seconds


def judge(case, test_pass, tally):
    name = f"{case.name} ({test_pass.name})"
    run = Run(directory_of(case, test_pass), test_pass.kernel, case.each, test_pass.reader, case.engine,
              test_pass.has_module, test_pass.build)
    if not (run / "status").exists():
        tally.add("FAIL", name, "it did not run")
        return
    try:
        seconds = check(case, run)
    except Skip as reason:
        tally.add("skip", name, str(reason))
    except Exception:
        tally.add("FAIL", name, run.text("log")[-LOG_LIMIT:] + traceback.format_exc(-3))
    else:
        tally.add("ok", f"{name} {seconds} s" if seconds >= SLOW_SECONDS else name)


def run_on_host(test_pass, cases, endurance, tally):
    settings = download_settings() | (ENDURANCE_SETTINGS if endurance else {})
    for case in cases:
        directory = prepare(case, test_pass)
        subprocess.run([HARNESS / "run-scripts", test_pass.reader, test_pass.build, directory], check=True,
                       env=clean_environment(directory) | settings)
        judge(case, test_pass, tally)


def run_in_guest(test_pass, cases, boot, settings, tally):
    """A report from the guest's kernel is a failure of its own."""
    directories = [prepare(case, test_pass) for case in cases]
    assignments = [f"{name}={value}" for name, value in (clean_environment("/tmp") | settings).items()]
    done = capture([ROOT / "tools/vm", "-k", test_pass.kernel, "--timeout", str(GUEST_SECONDS),
                    *test_pass.vm_options, "--append", boot, "env", *assignments,
                    HARNESS / "run-scripts", test_pass.recorder, test_pass.build, *directories],
                   tool_environment())
    # First, because a guest's death is the cause of the failures that follow.
    place = f"{test_pass.name} {boot}".rstrip()
    tally.add_command(f"clean kernel log and rmmod ({place})", done)
    for case in cases:
        judge(case, test_pass, tally)


def run_in_guests(test_pass, cases, endurance, tally):
    """One guest for each set of kernel arguments."""
    settings = {}
    if test_pass.kernel == "debug":
        settings |= DEBUG_SETTINGS
    # The inline engine's thousand rounds would take an hour in each emulated guest.
    if endurance and test_pass.has_module:
        settings |= ENDURANCE_SETTINGS
    if any("LEAKY_DRIVER" in case.script for case in cases):
        done = capture([ROOT / "tools/kernel", "driver", test_pass.kernel], tool_environment())
        tally.add_command(f"building the leaky driver ({test_pass.name})", done)
        settings["LEAKY_DRIVER"] = done.stdout.strip()
    for boot in sorted({case.boot for case in cases}):
        run_in_guest(test_pass, [case for case in cases if case.boot == boot], boot, settings, tally)


def lacks_kernel(test_pass):
    if not test_pass.needs_cached_kernel or os.environ.get("CI"):
        return False
    return capture([ROOT / "tools/kernel", "is-cached", test_pass.kernel], tool_environment()).returncode != 0


def run_pass(test_pass, pattern, endurance, tally):
    cases = test_pass.choose(pattern)
    if not cases:
        return
    if lacks_kernel(test_pass):
        tally.add("skip", f"the {test_pass.name} pass",
                  "its kernel takes a quarter of an hour to build, which is done unasked only with CI set;\n"
                  f"to build it, run: tools/setup kernels && tools/kernel fetch {test_pass.kernel}")
        return
    tally.announce(f"{test_pass.name}: running {len(cases)} tests")
    start = time.monotonic()
    if test_pass.in_guest:
        run_in_guests(test_pass, cases, endurance, tally)
    else:
        run_on_host(test_pass, cases, endurance, tally)
    tally.announce(f"{test_pass.name}: took {time.monotonic() - start:.0f} s")


def run_passes(passes, pattern, endurance, tally):
    """A pass is mostly one busy thread, so as many run at a time as there are CPUs."""
    with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        futures = [pool.submit(run_pass, each, pattern, endurance, tally) for each in passes]
        for future in futures:
            future.result()
