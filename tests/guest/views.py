# SPDX-License-Identifier: GPL-2.0-or-later
"""report, top, diff and check."""

import json
import re

from harness.cases import KIB, ROOT, contains, engines, equal, guest, near
from harness.readers import (check_ledger, expectations, expected_total, fact, first_screen, line_of, profile, report,
                             top_function, valgrind_unfreed_bytes)


@engines("not_on_debug; record -- server leak 8 >expected")
def a_slow_leak_is_named_first(run):
    [growing] = report(run)["growing"]
    equal(top_function(growing), "site_slow_leak")
    near(growing["bytes_per_hour"], 5000 * 3600, 0.15)
    assert re.search(r"grew by [34]\d.\d KiB in .* s at site_slow_leak", first_screen(run)), first_screen(run)
    text = run.fxtread("report", "trace.fxt", "--all").stdout
    assert re.search(rf"Keeps growing\n +\+.*site_slow_leak  server.c:{line_of('server.c', 'the leaking')}\n", text)
    contains(text, "Peak heap", "Peak RSS", "Leaked", "resident", "is complete", "Sizes", "Lifetimes", "exited 0")
    assert "\x1b" not in text


@guest("""
    not_on_debug
    server leak 1000 &
    record -p $! -d 1
    fxtread record -o misuse.fxt -- env "LD_PRELOAD=$WORKLOADS/libtoy_malloc.so" server misuse
    fxtread record -o runtime.fxt -- sh -c 'exec stacks' >expected
    fxtread record -o churn.fxt -- churn 1 100 >/dev/null
""")
def what_counts_as_a_leak(run):
    running = report(run)["totals"]
    assert running["live_space"] and not running["leaked_space"]
    assert "eaked" not in run.fxtread("report", "trace.fxt", "--all").stdout

    sites = report(run, "misuse.fxt")["sites"]
    equal([top_function(site) for site in sites if site["double_frees"]], ["site_twice"])
    equal([top_function(site) for site in sites if site["invalid_frees"]], ["site_misuse"])
    # A CPU sample in the function is a site too.
    equal([site["temporary_objects"] for site in report(run, "churn.fxt")["sites"]
           if site["alloc_objects"] and top_function(site) == "site_churn"], [100])

    # The ledger leaves out the five doubles of shop::Basket.
    own = expected_total(run, "inuse_space") + 5 * 8
    totals = report(run, "runtime.fxt")["totals"]
    equal(totals["leaked_space"], own)
    equal(own + totals["suppressed_space"], valgrind_unfreed_bytes(run, ROOT / "build/workloads/stacks"))
    assert totals["suppressed_space"] > 70000 and totals["discarded_space"]
    equal(own + totals["suppressed_space"] + totals["discarded_space"],
          profile(run, "runtime.fxt").total("inuse_space"))
    for encoding in "utf-8", "utf-8-sig", "utf-16":
        (run / "known.supp").write_text("# Ours\r\n\r\n  leak:site_d*p \r\nleak: ^shop::*fill", encoding=encoding)
        equal(report(run, "runtime.fxt", "--suppressions", "known.supp")["totals"]["leaked_space"], own - 3040)


@engines("""
    not_on_debug
    tmux() { command tmux -S "$PWD/socket" -f /dev/null "$@"; }
    trap 'tmux kill-server' EXIT
    echo "stty -g >before; echo earlier text; fxtread top --engine $ENGINE -- server leak 500
          echo \\$? >status.top; stty -g >after; sleep 500" >session
    tmux new-session -d -x 110 -y 20 sh session
    shows() { tmux capture-pane -p >screen && grep -q "$1" screen; }
    see() { await shows "$1" && sleep 0.3 && tmux capture-pane -p >"$2"; }
    see site_slow_leak first
    tmux send-keys r && see 'CALLS/s\\*' by-rate
    tmux send-keys p && see PAUSED paused
    sleep 1.2 && see PAUSED still
    tmux send-keys Enter && see innermost stack
    tmux send-keys Escape && see SITE list
    tmux resize-window -x 20 -y 2 && sleep 0.5
    tmux resize-window -x 120 -y 30 && see site_slow_leak resized
    tmux send-keys q
    await test -s after
    tmux capture-pane -p -S -100 >last
    fxtread top --engine "$ENGINE" -- server leak 3 >plain
""")
def top(run):
    contains(run.text("by-rate").splitlines()[6], "site_requests")
    equal(run.text("still"), run.text("paused"))
    contains(run.text("stack"), "site_requests", "leak_slowly", "_start")
    contains(run.text("last"), "earlier text")
    equal((run.text("after"), run.number("status.top")), (run.text("before"), 0))
    assert run.text("plain").count("GROWTH/s") >= 3 and "\x1b" not in run.text("plain")
    contains(run.text("plain"), f"{expectations(run, 'plain')['site_cache', 'inuse_space'] / KIB:.0f} KiB")


def check_diff(run):
    old, new = (expectations(run, name)["site_slow_leak", "inuse_space"] for name in ("old", "new"))
    changes = json.loads(run.fxtread("diff", "old.fxt", "new.fxt", "--json").stdout)
    equal([(site["old"], site["new"]) for site in changes["sites"] if "site_slow_leak" in site["stack"]], [(old, new)])
    for name in "old", "new":
        equal(changes[name], expected_total(run, "inuse_space", name), f"the {name} total")
    assert re.search(r"(?s)Shrank.*site_slow_leak", run.fxtread("diff", "new.fxt", "old.fxt").stdout)
    # Both builds hold the same at site_cache, so it is listed only if the two fail to match.
    check_ledger(run, profile(run, "rebuilt.fxt"), "rebuilt")
    assert "site_cache" not in run.fxtread("diff", "old.fxt", "rebuilt.fxt").stdout


def check_budgets(run):
    for option, spent in [("--max-peak", fact(run, "peak_space", "new")),
                          ("--max-leaked", expected_total(run, "inuse_space", "new")),
                          ("--max-allocations", expected_total(run, "alloc_objects", "new"))]:
        run.fxtread("check", "new.fxt", option, spent)
        contains(run.fxtread("check", "new.fxt", option, spent - 1, status=3).stdout, "OVER", "site_requests")


@guest("""
    not_on_debug
    fxtread record -o old.fxt -- server leak 1 >old
    fxtread record -o new.fxt -- server leak 3 >new
    fxtread record -o rebuilt.fxt -- server-rebuilt leak 1 >rebuilt
    fxtread record -o light.fxt --no-heap -- true
    head -c 30000 old.fxt >cut.fxt
""")
def diff_and_check(run):
    check_diff(run)
    check_budgets(run)
    run.fxtread("check", "new.fxt", "--max-rss", "1.5GiB", "--max-leaked", "5M")
    run.fxtread("check", "new.fxt", "--max-rss", "100K", status=3)
    run.fxtread("report", "old.fxt", "--json", "-o", "old.json")
    for baseline in "old.fxt", "old.json":
        run.fxtread("check", "old.fxt", "--baseline", baseline, "--max-growth", "0%")
        blame = run.fxtread("check", "new.fxt", "--baseline", baseline, "--max-growth", "5%", status=3).stdout
        assert re.search(r"OVER  allocations.*\n.*site_requests", blame), blame
        assert "site_cache" not in blame.split("\n\n")[1], blame
    contains(run.fxtread("check", "cut.fxt", "--max-peak", "1T", status=1).stdout, "INCOMPLETE")
    contains(run.fxtread("check", "light.fxt", "--max-peak", "1T", status=1).stdout, "not recorded")
