# SPDX-License-Identifier: GPL-2.0-or-later
"""Defining tests.

A test is a bash script and a function. The script runs in an empty directory,
after prelude.sh, and fails at its first error. The function then runs on the
host and examines the files that the script left.
"""

import dataclasses
import pathlib
import subprocess
import textwrap

ROOT = pathlib.Path(__file__).resolve().parents[2]
FXTREAD = ROOT / "build/fxtread"
ALL = []


class Skip(Exception):
    pass


@dataclasses.dataclass
class Case:
    name: str
    script: str
    check: object
    in_guest: bool
    value: object
    boot: str
    engine: str


def define(script, in_guest, each, boot, engine="uprobe"):
    def add(check):
        for value in each or [None]:
            name = f"{check.__module__.split('.')[1]}.{check.__name__}"
            name += f".{value}" if each else ""
            name += ".preload" if in_guest and engine == "preload" else ""
            ALL.append(Case(name, textwrap.dedent(script), check, in_guest, value, boot, engine))
        return check

    return add


def guest(script, each=None, boot=""):
    """With `each`, one test for each value, in $EACH. `boot` adds to the kernel's arguments."""
    return define(script, True, each, boot)


def host(script="", each=None):
    """Here, `record` uses the preload engine."""
    return define(script, False, each, "", "preload")


def engines(script, each=None, beside_module=False):
    """With uprobes in a guest, and preloaded on the host; and if asked, preloaded in a guest."""
    def add(check):
        if beside_module:
            define(script, True, each, "", "preload")(check)
        return host(script, each)(guest(script, each)(check))

    return add


@dataclasses.dataclass
class Run:
    """What a test's function is given."""

    directory: pathlib.Path
    kernel: str
    each: object

    def __truediv__(self, name):
        return self.directory / name

    def text(self, name):
        return (self / name).read_text(errors="backslashreplace")

    def number(self, name):
        return int(self.text(name))

    def command(self, *words, status=0, **options):
        done = subprocess.run([str(word) for word in words], cwd=self.directory, timeout=300,
                              capture_output=True, errors="backslashreplace", **options)
        assert done.returncode == status, f"{words} exited {done.returncode}: {done.stderr}"
        return done

    def fxtread(self, *words, **options):
        return self.command(FXTREAD, *words, **options)


def equal(got, wanted, what="value"):
    assert got == wanted, f"{what} is {got!r}, not {wanted!r}"


def near(got, wanted, tolerance, what="value"):
    assert abs(got - wanted) <= tolerance * wanted, \
        f"{what} is {got}, not within {tolerance:.1%} of {wanted}"


def contains(text, *parts):
    for part in parts:
        assert part in text, f"{part!r} is not in {text!r}"
