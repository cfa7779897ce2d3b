# SPDX-License-Identifier: GPL-2.0-or-later
"""usage: rounds.py PID ROUNDS SHARE_KILLED

Attach to a process again and again, and kill that share of the readers: half of those at a random
step of their work on the process, and the others at a random time. Prints what the process has
after the first round and after the last, both of which run to their ends.
"""

import os
import random
import subprocess
import sys
import time

# More than an attach and a detach take together.
MOST_STEPS = 450

pid, rounds, share_killed = int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])
chance = random.Random(rounds)
mortal = os.path.join(os.environ["WORKLOADS"], "libmortal.so")


def start(last_step=0):
    options = chance.choice([[], ["--sample-bytes", "4K"], ["--ring-size", "64K"]])
    environment = dict(os.environ, LD_PRELOAD=mortal, LAST_STEP=str(last_step))
    environment["ASAN_OPTIONS"] = "verify_asan_link_order=0:" + environment.get("ASAN_OPTIONS", "")
    return subprocess.Popen(["fxtread", "record", "--engine", "inline", "-p", str(pid), "-d", "0.01",
                             "-o", "round.fxt.zst", *options], env=environment, stderr=subprocess.PIPE, text=True)


def finish(reader):
    """Returns whether it was killed."""
    words = reader.communicate()[1]
    assert reader.returncode in (0, -9) and "stays in process" not in words, words
    return reader.returncode != 0


def describe(when):
    maps = open(f"/proc/{pid}/maps").read().splitlines()
    ours = [[int(end, 16) for end in line.split()[0].split("-")] for line in maps if "memtrace" in line]
    print(f"fact {when}_mapped", sum(end - start for start, end in ours))
    print(f"fact {when}_descriptors", len(os.listdir(f"/proc/{pid}/fd")))


began = time.monotonic()
finish(start())
usual_seconds = time.monotonic() - began
describe("first")
killed = 0
for _ in range(rounds):
    draw = chance.random()
    reader = start(chance.randrange(1, MOST_STEPS) if draw < share_killed / 2 else 0)
    if share_killed / 2 <= draw < share_killed:
        time.sleep(chance.uniform(0, usual_seconds))
        reader.kill()
    killed += finish(reader)
finish(start())
describe("last")
print("fact killed", killed)
