# SPDX-License-Identifier: GPL-2.0-or-later
"""What the report's page shows only with the module. The rest is in host/page.py."""

from harness.browser import Page, element
from harness.cases import contains, equal, guest
from harness.readers import line_of


@guest("""
    not_on_debug
    limited_cgroup page 60M
    inside() { echo 0 >"$cgroup/cgroup.procs" && exec "$@"; }
    cp "$(command -v server)" hoarder
    start_reader trace --cgroup "$cgroup"
    (inside ./hoarder hoard 100) &
    expect_status 137 wait $!
    stop_reader
    rm hoarder
    record_to mappings.fxt --no-heap -- loads mappings 10 >/dev/null
""")
def an_oom_kill(run):
    run.fxtread("report", "trace.fxt", "--html", "page.html")
    run.fxtread("report", "mappings.fxt", "--html", "mappings.html")
    with Page() as page:
        page.open(run / "page.html")
        contains(page.texts("#findings button")[0], "OOM", "hoarder")
        contains(page.chosen("process"), "hoarder")
        equal(page.texts("#graph .chosen"), ["site_hoard"])
        line = line_of("server.c", "the hoarding line")
        equal(page.texts("#sites .chosen button"), [f"site_hoard (server.c:{line})"])
        contains(page.text("#timeline"), "OOM kill of hoarder")
        contains(page.text("#processes"), "OOM-killed")
        assert page.box(element("#graph"))["top"] < page.value("innerHeight"), "the graph is not on the first screen"

        page.open(run / "mappings.html")
        equal({row["Peak heap"] for row in page.rows("#processes")}, {"not recorded"})
        contains(page.text("#measure"), "Heap at the peak (not recorded)")
        contains(page.texts("#graph div"), "site_mapping")
