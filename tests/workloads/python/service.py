# SPDX-License-Identifier: GPL-2.0-or-later
"""usage: service.py ROUNDS: grow in small objects and in blocks, beside churn."""

import decimal
import email.mime.text
import json
import sys
import time
import unittest.mock
import xml.dom.minidom

IMPORTED = decimal, email.mime.text, unittest.mock, xml.dom.minidom
sessions, uploads = [], []


def open_sessions():
    sessions.append([(str(number) * 9, number + 0.5) for number in range(1500)])  # small objects


def receive(text):
    uploads.append(json.loads(text))  # blocks


def churn():
    return bytearray(30_000)


def main():
    text = json.dumps("x" * 200_000)
    open("ready", "w").close()
    for _ in range(int(sys.argv[1])):
        open_sessions()
        receive(text)
        churn()
        time.sleep(0.01)
    print("fact arenas", 1500 * len(sessions) * sum(map(sys.getsizeof, [sessions[0][-1], *sessions[0][-1]])))


main()
