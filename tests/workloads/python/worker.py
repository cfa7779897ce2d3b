# SPDX-License-Identifier: GPL-2.0-or-later
"""A job that is busy in three threads until "stop" exists, and that leaks while "leak" does."""

import json
import os
import threading

REPLY_BYTES = 50_000
MOST_KEPT = 400
kept = []


def handle(number):
    reply = json.dumps([{"id": number, "items": list(range(50))}] * 20).encode()
    assert json.loads(reply)[0]["id"] == number
    return reply


def remember(reply):
    kept.append(reply.ljust(REPLY_BYTES))  # the leak


def serve(leaks):
    number = 0
    while not os.path.exists("stop"):
        reply = handle(number)
        if leaks and len(kept) < MOST_KEPT and os.path.exists("leak"):
            remember(reply)
            if len(kept) == MOST_KEPT:
                open("leaked", "w").close()
        number += 1


threads = [threading.Thread(target=serve, args=(number == 0,)) for number in range(3)]
for thread in threads:
    thread.start()
open("ready", "w").close()
for thread in threads:
    thread.join()
print("fact kept", len(kept))
print("fact bytes", sum(map(len, kept)))
