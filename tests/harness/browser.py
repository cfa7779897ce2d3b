# SPDX-License-Identifier: GPL-2.0-or-later
"""Headless Chromium, driven through its DevTools pipe."""

import base64
import json
import os
import shutil
import subprocess
import tempfile
import time

from .environment import clean_environment
from .readers import missing_checker

FLAGS = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking", "--disable-quic",
         "--disable-component-update", "--disable-sync", "--remote-debugging-pipe", "--window-size=1400,1100"]
READ_BYTES = 1 << 16


class Page:
    def __init__(self, path):
        chromium = shutil.which("chromium")
        if not chromium:
            missing_checker("chromium is not installed")
        self.profile = tempfile.mkdtemp()
        flags = [*FLAGS, f"--user-data-dir={self.profile}"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")
        # It reads commands from descriptor 3, and answers on 4.
        self.browser = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null', "sh", chromium, *flags, "about:blank"],
            env=clean_environment(self.profile),
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0)
        self.unread = b""
        self.session = {}
        self.events = []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        self.call("Runtime.enable")
        self.call("Network.enable")
        self.call("Page.navigate", url=path.as_uri())
        while self.value("location.protocol + document.readyState") != "file:complete":
            time.sleep(0.05)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.browser.stdin.close()
        self.browser.terminate()
        self.browser.wait()
        shutil.rmtree(self.profile, ignore_errors=True)

    def receive(self):
        """Each message is JSON that ends in a zero byte."""
        while b"\0" not in self.unread:
            more = self.browser.stdout.read(READ_BYTES)
            assert more, "chromium has gone"
            self.unread += more
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def call(self, method, **params):
        self.browser.stdin.write(json.dumps({"id": 1, "method": method, "params": params, **self.session}).encode())
        self.browser.stdin.write(b"\0")
        while True:
            message = self.receive()
            if "id" in message:
                return message["result"]
            self.events.append(message)

    def value(self, expression):
        return self.call("Runtime.evaluate", expression=expression, returnByValue=True)["result"].get("value")

    def click(self, element, across=0.5):
        box = self.value(f"{element}.scrollIntoView({{block: 'center'}}); {element}.getBoundingClientRect().toJSON()")
        for kind in "mousePressed", "mouseReleased":
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1,
                      x=box["x"] + box["width"] * across, y=box["y"] + box["height"] / 2)

    def screenshot(self, path):
        self.value("scrollTo(0, 0)")
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))

    def happened(self, method):
        return [event["params"] for event in self.events if event["method"] == method]
