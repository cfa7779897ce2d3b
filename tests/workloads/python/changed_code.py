# SPDX-License-Identifier: GPL-2.0-or-later
"""usage: changed_code.py PID

Print how many bytes of a process's code differ from its files, as their program headers delimit it.
"""

import re
import subprocess
import sys

changed = 0
with open(f"/proc/{sys.argv[1]}/mem", "rb", buffering=0) as memory:
    for line in open(f"/proc/{sys.argv[1]}/maps"):
        addresses, permissions, offset, _, _, *path = line.split()
        if "x" not in permissions or not path or not path[0].startswith("/") or path[0].startswith("/memfd:"):
            continue
        headers = subprocess.check_output(["readelf", "-lW", path[0]], text=True)
        for start, size in re.findall(r"LOAD +(\S+) \S+ \S+ (\S+) \S+ R E", headers):
            start, size = int(start, 16), int(size, 16)
            memory.seek(int(addresses.split("-")[0], 16) + start - int(offset, 16))
            loaded, stored = memory.read(size), open(path[0], "rb").read()[start:start + size]
            if loaded != stored:
                changed += sum(a != b for a, b in zip(loaded, stored))
print(changed)
