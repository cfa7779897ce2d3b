# SPDX-License-Identifier: GPL-2.0-or-later
"""What scripts and checkers get in place of the caller's environment, which must not change a result."""

import os
import pathlib


def clean_environment(home):
    return {
        "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
        "HOME": str(home),
        # Newer Go, such as sid's, builds pprof when it is first run, which takes a minute.
        "GOCACHE": str(pathlib.Path(__file__).resolve().parents[2] / "build/go-cache"),
        # Not UTC, so that a time that should be local and is not shows.
        "TZ": "TEST-5:30",
    }


def download_settings():
    """The part of the caller's environment that the programs in tools/ need, to fetch and to cache."""
    settings = {name: value for name, value in os.environ.items()
                if name.lower().endswith("_proxy") or name in ("APT_CONFIG", "CI", "MEMTRACE_CACHE")}
    settings["CALLER_PATH"] = os.environ["PATH"]
    settings["XDG_CACHE_HOME"] = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return settings


def tool_environment():
    """For the programs in tools/."""
    return clean_environment(os.path.expanduser("~")) | download_settings()
