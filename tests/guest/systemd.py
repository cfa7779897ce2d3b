# SPDX-License-Identifier: GPL-2.0-or-later
"""docs/memtrace.service and --unit, with systemd as process 1, under each version of cgroups."""

import json

from harness.cases import contains, equal, guest
from harness.prometheus import metrics
from harness.readers import check_ledger

V1 = "systemd.unified_cgroup_hierarchy=0 mem=500M"
V2 = "systemd.unified_cgroup_hierarchy=1 mem=500M"

SHIPPED_UNIT = """
    not_on_debug
    rmmod memtrace
    for directory in /usr/local/bin /var/lib; do mount -m -t tmpfs tmpfs $directory; done
    cp "$(command -v fxtread)" /usr/local/bin
    mkdir /run/modprobe.d
    echo "install memtrace insmod $MEMTRACE_KO" >/run/modprobe.d/memtrace.conf
    cp "$PROJECT/docs/memtrace.service" /etc/systemd/system
    systemctl enable --now memtrace
    trap 'systemctl stop memtrace' EXIT
    has_device() { find "/proc/$(systemctl show --value -p MainPID memtrace)/fd" -lname /dev/memtrace | grep .; }
    await has_device
    sleep 3
    systemctl show -p MainPID -p NRestarts -p ActiveState memtrace >before

    printf '[Service]\\nExecStart=%s grow\\n' "$(command -v storms)" >/etc/systemd/system/hog.service
    for _ in 1 2; do
        systemctl restart hog
        systemctl show --value -p ExecMainPID hog >>hogs
        await systemctl is-failed hog
    done
    systemctl show -p MainPID -p NRestarts -p ActiveState memtrace >after
    systemctl stop memtrace
    systemctl show --value -p Result memtrace >result
    setpriv --reuid nobody --regid nogroup --clear-groups cat /var/lib/prometheus/node-exporter/*.prom >metrics
    fxtread report /var/lib/memtrace --json >report.json
    stat -fc %T /sys/fs/cgroup >layout
"""

RESTARTED_SERVICE = """
    not_on_debug
    printf '[Service]\\nType=oneshot\\nExecStart=%s fork\\nStandardOutput=append:%s\\n' \\
        "$(command -v families)" "$PWD/expected" >/etc/systemd/system/shop.service
    # A service waits under a second for its probes, which is too little to fetch the C library over 9p.
    cat /lib/"$HOSTTYPE"-linux-gnu/libc.so.6 "$(command -v fxtread)" >/dev/null
    start_reader trace --unit shop
    for _ in 1 2 3; do systemctl restart shop; done
    families leaf >/dev/null
    stop_reader
"""


def check_shipped_unit(run, layout):
    equal(run.text("layout").strip(), layout)
    contains(run.text("before"), "ActiveState=active", "NRestarts=0")
    equal((run.text("after"), run.text("result")), (run.text("before"), "success\n"))
    kills = json.loads(run.text("report.json"))["oom_kills"]
    equal([str(kill["pid"]) for kill in kills], run.text("hogs").split())
    equal(metrics(run, "metrics").value("oom_kills_total"), len(run.text("hogs").split()))
    for kill in kills:
        contains([frame["function"] for frame in kill["grew"][0]["sites"][0]["stack"]], "site_grow")


def check_restarts(run):
    found = check_ledger(run, may_say=["before the recording"])
    equal(found.flat("alloc_objects")["site_leaf"], 3)


@guest(SHIPPED_UNIT, boot=V1)
def the_unit_outlives_oom_kills_on_v1(run):
    check_shipped_unit(run, "tmpfs")


@guest(SHIPPED_UNIT, boot=V2)
def the_unit_outlives_oom_kills_on_v2(run):
    check_shipped_unit(run, "cgroup2fs")


@guest(RESTARTED_SERVICE, boot=V1)
def a_restarted_service_is_followed_on_v1(run):
    check_restarts(run)


@guest(RESTARTED_SERVICE, boot=V2)
def a_restarted_service_is_followed_on_v2(run):
    check_restarts(run)


@guest("""
    not_on_debug
    printf '[Service]\\nExecStart=%s family\\nWorkingDirectory=%s\\nStandardOutput=append:%s\\n%s\\n' \\
        "$(command -v awkward)" "$PWD" "$PWD/expected" \\
        $'SystemCallFilter=@system-service\\nMemoryDenyWriteExecute=yes\\nPrivateNetwork=yes\\nPrivateIPC=yes' \\
        >/etc/systemd/system/hardened.service
    systemctl start hardened
    await test -e ready
    start_reader trace --engine inline --unit hardened
    touch go
    await grep -q site_keeps expected
    stop_reader
""", boot=V2)
def the_inline_engine_attaches_to_a_hardened_service(run):
    assert check_ledger(run, may_say=["before the recording"]).flat("alloc_objects")["site_late_allocator"]
