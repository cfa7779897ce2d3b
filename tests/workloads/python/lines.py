# SPDX-License-Identifier: GPL-2.0-or-later
"""Leak blocks in every way that Python has of calling, and print the frames that Python itself sees."""

import asyncio
import ctypes
import json
import multiprocessing
import os
import sys
import threading

BLOCK = 100_000
libc = ctypes.CDLL(None)


def note(size):
    frame, frames = sys._getframe(1), []
    while frame:
        frames.append([frame.f_code.co_name, frame.f_code.co_filename, frame.f_lineno])
        frame = frame.f_back
    os.write(1, f"{json.dumps([size, frames])}\n".encode())


def allocate(size=BLOCK):
    # ctypes lets go of the interpreter lock for the call.
    return note(size) or libc.malloc(size)


class Basket:
    def __init__(self):
        allocate()

    def __getitem__(self, key):
        return allocate()


def produce():
    yield allocate()
    yield from (allocate() for _ in range(2))


async def handle(number):
    await asyncio.sleep(0)
    allocate(BLOCK + number)


async def serve():
    await asyncio.gather(handle(1), handle(2))


def descend(depth):
    return descend(depth - 1) if depth else allocate()


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
def compare(a, b):
    allocate()
    return 0


def sort_natively():
    libc.qsort((ctypes.c_int * 2)(), 2, 4, compare)


def run_text(text, file):
    exec(compile(text, file, "exec"), {"allocate": allocate})


def reuse_addresses():
    """Each code object dies before the next is made, and differs from it in one way."""
    for number in range(10, 30):
        run_text("allocate()", f"/made/file_{number}.py")
        run_text("x = 0" + "\n" * number + "allocate()", "/made/lines.py")
        run_text(f"def name_{number}(): allocate()\nname_{number}()\nglobals().clear()", "/made/names.py")
        steps = ["x = [1]\n" * 40, "\n" * number, "allocate()", "\n" * (40 - number), "x = [1]\n" * 40]
        run_text("".join(steps), "/made/middle.py")


def run_native_thread():
    thread = ctypes.c_ulong()
    libc.pthread_create(ctypes.byref(thread), None, libc.malloc, ctypes.c_void_p(7 * BLOCK + 7))
    libc.pthread_join(thread, None)


def main():
    # The interpreter has specialized the calls by the later rounds.
    for _ in range(60):
        Basket()[0]
    list(produce())
    asyncio.run(serve())
    descend(25)
    sort_natively()
    reuse_addresses()
    for name in "größe", "размер", "\U00020000":
        run_text(f"def {name}(): allocate()\n{name}()", f"/made/{name}.py")
    run_text("x = [1, 2]\n" * 4000 + "allocate()", "/made/long.py")
    run_native_thread()
    workers = [threading.Thread(target=allocate, args=(BLOCK + number,)) for number in range(3)]
    workers[:0] = [multiprocessing.get_context(way).Process(target=allocate) for way in ("fork", "spawn")]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


if __name__ == "__main__":
    main()
