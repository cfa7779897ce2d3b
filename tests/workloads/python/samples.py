# SPDX-License-Identifier: GPL-2.0-or-later
"""A line that maps, a line that touches, and a line that computes, in a thread beside idle ones."""

import mmap
import threading
import time

SIZE = 8 << 20


def work():
    pages = mmap.mmap(-1, SIZE)  # maps
    for offset in range(0, SIZE, mmap.PAGESIZE):
        pages[offset] = 1  # touches
    end = time.thread_time() + 1
    while time.thread_time() < end:
        sum(range(100_000))  # computes


def main():
    # Without the heap, no process waits for the reader to read its interpreter.
    time.sleep(3)
    thread = threading.Thread(target=work)
    thread.start()
    for _ in range(3):
        threading.Thread(target=time.sleep, args=(1,)).start()
    thread.join()


main()
