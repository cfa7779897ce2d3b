# SPDX-License-Identifier: GPL-2.0-or-later
"""Exit while daemon threads allocate in native code, whose frames the interpreter then unmaps."""

import ctypes
import sys
import threading
import time

library = ctypes.CDLL(sys.argv[1])
for _ in range(4):
    threading.Thread(target=lambda: library.churn_for_ever(None), daemon=True).start()
time.sleep(0.05)
