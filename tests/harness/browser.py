# SPDX-License-Identifier: GPL-2.0-or-later
"""Headless Chromium, driven through its DevTools pipe with a user's mouse and keys."""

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
         "--disable-component-update", "--disable-sync", "--remote-debugging-pipe", "--disable-smooth-scrolling"]
READ_BYTES = 1 << 16
POLL_SECONDS = 0.02
WIDE = 1280
HEIGHT = 1000
# Chromium takes a key's default action from its Windows code.
KEY_CODES = {"Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27, "End": 35, "Home": 36,
             "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}
CONTROL = 2


def every(selector):
    """An expression for a list of elements."""
    return f"[...document.querySelectorAll({json.dumps(selector)})]"


def element(selector, text=""):
    """An expression for the first element whose text begins with `text`."""
    return f"{every(selector)}.find(each => each.textContent.startsWith({json.dumps(text)}))"


class Page:
    """One tab of a browser. On leaving, it checks that no page threw an exception or asked for anything but itself."""

    def __init__(self):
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
        self.opened = set()
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in "Runtime", "Network", "Page":
            self.call(f"{domain}.enable")
        self.resize(WIDE)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.browser.stdin.close()
        self.browser.terminate()
        self.browser.wait()
        shutil.rmtree(self.profile, ignore_errors=True)
        exceptions = self.happened("Runtime.exceptionThrown")
        assert not exceptions, exceptions
        requested = {event["request"]["url"] for event in self.happened("Network.requestWillBeSent")}
        assert requested <= self.opened, requested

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
                assert "result" in message, message
                return message["result"]
            self.events.append(message)

    def happened(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def load(self, method, **params):
        loads = len(self.happened("Page.loadEventFired"))
        self.call(method, **params)
        while len(self.happened("Page.loadEventFired")) == loads:
            self.events.append(self.receive())

    def open(self, path, fragment=""):
        """As a link from elsewhere does: a change of the fragment alone would keep the document."""
        if path.as_uri() in self.opened:
            self.load("Page.navigate", url="about:blank")
        self.opened.add(path.as_uri())
        self.load("Page.navigate", url=path.as_uri() + fragment)

    def reload(self):
        self.load("Page.reload")

    def back(self):
        """To an earlier address of the same document."""
        history = self.call("Page.getNavigationHistory")
        entry = history["entries"][history["currentIndex"] - 1]
        self.call("Page.navigateToHistoryEntry", entryId=entry["id"])
        while self.value("location.href") != entry["url"]:
            time.sleep(POLL_SECONDS)

    def resize(self, width, height=HEIGHT):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)

    def prefer(self, scheme):
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])

    def value(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, f"{expression}: {answer['result'].get('description')}"
        return answer["result"].get("value")

    def texts(self, selector):
        """Of the elements that are displayed."""
        return self.value(f"{every(selector)}.filter(each => each.checkVisibility()).map(each => each.textContent)")

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def rows(self, table):
        """Each row with figures, as a dictionary by heading. A cell's lines are apart."""
        headings, *rows = self.value(f"{every(f'{table} tr')}.map(row => [...row.cells].map(cell => cell.innerText))")
        return [dict(zip(headings, row)) for row in rows if len(row) == len(headings)]

    def box(self, target):
        return self.value(f"{target}.getBoundingClientRect().toJSON()")

    def point(self, target, across=0.5):
        self.value(f"{target}.scrollIntoView({{block: 'center'}})")
        box = self.box(target)
        place = {"x": box["x"] + box["width"] * across, "y": box["y"] + box["height"] / 2}
        self.call("Input.dispatchMouseEvent", type="mouseMoved", **place)
        return place

    def click(self, target, across=0.5):
        place = self.point(target, across)
        for kind in "mousePressed", "mouseReleased":
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)

    def press(self, *keys):
        """Each is a name in KEY_CODES, or a character."""
        for key in keys:
            text = "\r" if key == "Enter" else "" if key in KEY_CODES else key
            code = KEY_CODES.get(key, 0)
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, text=text, windowsVirtualKeyCode=code)
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key, windowsVirtualKeyCode=code)

    def fill(self, selector, text):
        """Type over what a field holds."""
        self.click(element(selector))
        self.call("Input.dispatchKeyEvent", type="keyDown", key="a", modifiers=CONTROL, windowsVirtualKeyCode=ord("A"))
        self.press(*text or ["Backspace"])

    def choose(self, menu, text):
        """Go to a menu by its label, and to the entry that begins with `text` by the arrow keys."""
        entries = self.value(f"{every(f'#{menu} option:enabled')}.map(each => [each.text, each.selected])")
        wanted = next(index for index, (entry, _) in enumerate(entries) if entry.startswith(text))
        current = next(index for index, (_, is_selected) in enumerate(entries) if is_selected)
        self.click(element(f"label[for={menu}]"))
        self.press(*["ArrowDown" if wanted > current else "ArrowUp"] * abs(wanted - current))

    def chosen(self, menu):
        return self.value(f"document.getElementById('{menu}').selectedOptions[0].text")

    def focused(self):
        return self.value("document.activeElement.textContent")

    def screenshot(self, path):
        self.value("scrollTo(0, 0)")
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
