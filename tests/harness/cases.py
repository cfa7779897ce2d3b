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

from .environment import clean_environment

ROOT = pathlib.Path(__file__).resolve().parents[2]
READER = ROOT / "build/fxtread"
SANITIZED_READER = ROOT / "build/sanitized/fxtread"
COMMAND_SECONDS = 300
# The exit status by which a script or a tool says that it cannot run here.
SKIPPED = 77
ALL = []

KIB = 1 << 10
MIB = 1 << 20
SECOND_NS = 10**9


class Skip(Exception):
    pass


@dataclasses.dataclass
class Case:
    name: str
    script: str
    check: object
    in_guest: bool
    engine: str
    each: object = None
    boot: str = ""


def define(script, each, in_guest, engine, boot=""):
    def add(check):
        module = check.__module__.split(".")[-1]
        for value in each or [None]:
            name = f"{module}.{check.__name__}"
            if each:
                name += f".{value}"
            if engine != ("uprobe" if in_guest else "preload"):
                name += f".{engine}"
            ALL.append(Case(name, textwrap.dedent(script), check, in_guest, engine, value, boot))
        return check

    return add


def guest(script, each=None, boot=""):
    """With `each`, one test for each value, in $EACH. `boot` adds to the kernel's arguments."""
    return define(script, each, in_guest=True, engine="uprobe", boot=boot)


def host(script="", each=None, engine="preload"):
    return define(script, each, in_guest=False, engine=engine)


def engines(script, each=None, beside_module=False, preloads=True):
    """With uprobes in a guest, and with the agent's engines on the host; and if asked, with those in a guest."""
    def add(check):
        guest(script, each)(check)
        for engine in ["preload", "inline"] if preloads else ["inline"]:
            host(script, each, engine)(check)
            if beside_module:
                define(script, each, in_guest=True, engine=engine)(check)
        return check

    return add


@dataclasses.dataclass
class Run:
    """What a test's function is given. `kernel` is a name of tools/kernel, or "host"."""

    directory: pathlib.Path
    kernel: str
    each: object
    reader: pathlib.Path = READER
    engine: str = "uprobe"
    has_module: bool = False
    # Where the programs that the script ran were built. `reader` is always one for the host.
    build: pathlib.Path = ROOT / "build"

    @property
    def page(self):
        """Bytes, on the script's machine."""
        return int(self.text("status").split()[2])

    @property
    def is_foreign(self):
        return self.build != ROOT / "build"

    def __truediv__(self, name):
        return self.directory / name

    def text(self, name):
        return (self / name).read_text(encoding="utf-8", errors="backslashreplace")

    def number(self, name):
        return int(self.text(name))

    def command(self, *words, status=0, env=None, **options):
        done = subprocess.run([str(word) for word in words], cwd=self.directory, timeout=COMMAND_SECONDS,
                              env=env or clean_environment(self.directory), capture_output=True,
                              encoding="utf-8", errors="backslashreplace", **options)
        assert done.returncode == status, f"{words} exited {done.returncode}: {done.stderr}"
        return done

    def fxtread(self, *words, **options):
        return self.command(self.reader, *words, **options)


def equal(got, wanted, what="value"):
    assert got == wanted, f"{what} is {got!r}, not {wanted!r}"


def near(got, wanted, tolerance, what="value"):
    assert abs(got - wanted) <= tolerance * wanted, \
        f"{what} is {got}, not within {tolerance:.1%} of {wanted}"


def between(got, lowest, highest, what="value"):
    assert lowest <= got <= highest, f"{what} is {got}, not from {lowest} to {highest}"


def contains(text, *parts):
    for part in parts:
        assert part in text, f"{part!r} is not in {text!r}"
