# SPDX-License-Identifier: GPL-2.0-or-later
"""Allocate from stacks that differ in one way, with nothing in between that a tracer would see.

With an argument, allocate nothing, and print the bytes of each stack as Python itself sees it.
"""

import collections
import json
import sys
import time

ROUNDS = 100
ledger = collections.Counter()


class Noting:
    def __mul__(self, size):
        frame, frames = sys._getframe(1), []
        while frame:
            frames.append((frame.f_code.co_name, frame.f_code.co_filename, frame.f_lineno))
            frame = frame.f_back
        ledger[tuple(frames)] += sys.getsizeof(b"") + size


BYTE = Noting() if sys.argv[1:] else b"x"


def take(size):
    BYTE * size


def two_lines():
    BYTE * 1001
    BYTE * 1002


def two_calls():
    take(1003)
    take(1004)


def left():
    take(1005)


def right():
    take(1006)


def twins():
    for function in left, right:
        function()


def produce(size):
    while True:
        yield BYTE * size


def one_generator():
    generator = produce(1007)
    next(generator)
    next(generator)


def renamed():
    """Each code object dies before the next is made."""
    for name in "first", "second", "third":
        type(take)(take.__code__.replace(co_name=name), globals())(1008)


def with_a_gap(lines):
    steps = "x = 1\n" * 15
    return compile(steps + "\n" * lines + "BYTE * 1011" + "\n" * (9 - lines) + steps, "/made/gap.py", "exec")


GAPS = with_a_gap(3), with_a_gap(4)
TABLE = "co_linetable" if sys.version_info >= (3, 10) else "co_lnotab"


def moved():
    """Only the middle of the line table changes, which the manual allows a moment to be noticed."""
    for code in GAPS:
        exec(GAPS[0].replace(**{TABLE: bytes(bytearray(getattr(code, TABLE)))}))
        time.sleep(0.001)


def descend(depth, size):
    return descend(depth - 1, size) if depth else BYTE * size


def deep():
    descend(190, 1009)
    descend(190, 1010)


for step in two_lines, two_calls, twins, one_generator, renamed, moved, deep:
    for _ in range(ROUNDS):
        step()
print(json.dumps(list(ledger.items())))
