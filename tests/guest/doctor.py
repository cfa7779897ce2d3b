# SPDX-License-Identifier: GPL-2.0-or-later
"""doctor, on machines that are locked down in each way. tests/host/secure_boot.py has one more."""

from harness.cases import contains, equal, guest
from harness.readers import check_ledger, profile

ATTACHING = "sudo fxtread record -o out.fxt -p PID"
INLINING = "fxtread record --engine inline -o out.fxt -p PID"
PRELOADING = "fxtread record --engine preload -o out.fxt -- CMD"


def what_works(run, name):
    ending = run.text(name).split("\nWhat works here:\n")[1]
    return [command for command in (ATTACHING, INLINING, PRELOADING) if command in ending]


@guest("""
    fxtread doctor >healthy
    expect_status 1 setpriv --reuid 65534 fxtread doctor >unprivileged
    rmmod memtrace
    expect_status 1 fxtread doctor >unloaded
    headers=headers/modules/$(uname -r)/build
    mkdir -p "$headers"
    touch "$headers/Makefile"
    printf 'CONFIG_%s\\n' GCC_VERSION=70500 {MODULES,KPROBES,KRETPROBES,UPROBES,PERF_EVENTS,TRACEPOINTS}=y \\
        >"$headers/.config"
    expect_status 1 unshare -m sh -c \\
        'mount -t overlay -o lowerdir=headers:/usr/lib overlay /usr/lib && exec fxtread doctor' >with-headers
    insmod "$MEMTRACE_KO"
""")
def an_ordinary_machine(run):
    assert "FAIL" not in run.text("healthy")
    contains(run.text("healthy"), "Secure Boot is off", "interface versions")
    contains(run.text("unprivileged"), "FAIL  this process lacks CAP_SYS_ADMIN", "sudo fxtread doctor")
    contains(run.text("unloaded"), "FAIL  the module is not loaded", "insmod", "To build the module, install")
    contains(run.text("with-headers"), "ok    the kernel's headers are installed", "built with gcc 7, which is not")
    assert "To build the module" not in run.text("with-headers")
    equal([what_works(run, name) for name in ("healthy", "unprivileged", "unloaded")],
          [[ATTACHING, INLINING, PRELOADING], [INLINING, PRELOADING], [INLINING, PRELOADING]])


@guest("""
    case $EACH in
    kprobes) switch=/sys/kernel/debug/kprobes/enabled ;;
    ftrace) switch=/proc/sys/kernel/ftrace_enabled ;;
    esac
    [[ -f $switch ]] || skip "this kernel has no $switch"
    echo $switch >switch
    trap 'echo 1 >$switch' EXIT
    if ! echo 0 >$switch; then
        [[ $EACH == ftrace ]]
        skip "this kernel does not let $switch be turned off"
    fi
    expect_status 1 record -- true 2>refusal
    expect_status 1 fxtread doctor >doctor
    fxtread record -o trace.fxt -- known_totals >expected
""", each=["kprobes", "ftrace"])
def kprobes_that_would_not_fire(run):
    switch = run.text("switch").strip()
    contains(run.text("refusal"), "kprobes are turned off", switch)
    contains(run.text("doctor"), f"FAIL  {switch} has turned kprobes off")
    check_ledger(run, must_say=["without the module"])


# The least that secilc takes. It defines one class worth checking, and allows every class that it does not define.
POLICY = """
(handleunknown allow) (mls false)
(class process (transition dyntransition)) (class system (module_load)) (classorder (process system))
(sensitivity s0) (sensitivityorder (s0))
(type any_t) (role any_r) (user any_u) (roletype any_r any_t) (userrole any_u any_r)
(role object_r) (roletype object_r any_t) (userrole any_u object_r)
(userlevel any_u (s0)) (userrange any_u ((s0) (s0)))
(context any (any_u any_r any_t ((s0) (s0))))
(sid kernel) (sid security) (sid unlabeled) (sid fs) (sid file) (sidorder (kernel security unlabeled fs file))
(sidcontext kernel any) (sidcontext security any) (sidcontext unlabeled any) (sidcontext file any)
(allow any_t self (process (all)))
"""


# None of these settings can be undone, so they have a guest to themselves.
@guest(f"""
    not_on_debug
    grep -q selinuxfs /proc/filesystems || skip "this kernel has no SELinux"
    [[ -f /sys/kernel/security/lockdown ]] || skip "this kernel has no lockdown levels"
    no_leak_check
    echo 3 >/proc/sys/kernel/yama/ptrace_scope
    fxtread doctor >no-ptrace
    families later >expected &
    program=$!
    await test -e ready
    start_reader trace -p $program
    touch go
    wait $program $reader
    ln -s "$WORKLOADS/libchain-malloc.so" libchain.so
    LD_LIBRARY_PATH=$PWD record_to moved.fxt -- moved_code mmap late

    rmmod memtrace
    echo '{POLICY}' >policy.cil
    secilc -c 31 -o policy -f /dev/null policy.cil
    mount -t selinuxfs selinuxfs /sys/fs/selinux
    dd if=policy of=/sys/fs/selinux/load bs=1M status=none
    echo 1 >/sys/fs/selinux/enforce
    expect_status 1 insmod "$MEMTRACE_KO"
    await sh -c 'dmesg | grep avc:.*denied'
    expect_status 1 fxtread doctor >denied
    echo 0 >/sys/fs/selinux/enforce

    insmod "$MEMTRACE_KO"
    echo confidentiality >/sys/kernel/security/lockdown
    expect_status 1 fxtread doctor >confidential
    rmmod memtrace
    echo 1 >/proc/sys/kernel/modules_disabled
    expect_status 1 fxtread doctor >disabled
""", boot="security=selinux")
def a_locked_down_machine(run):
    contains(run.text("no-ptrace"), "note  ptrace_scope is 3, which forbids", "--find-lost")
    contains(run.text("no-ptrace"), "inline engine failed", "until the next boot")
    check_ledger(run, may_say=["before the recording"])
    assert not profile(run, "moved.fxt").says("may die")
    contains(run.text("denied"), "FAIL  SELinux has stood in the way", "module_load", "chcon -t modules_object_t")
    contains(run.text("confidential"), "FAIL  confidentiality lockdown forbids kprobes", "lockdown=integrity")
    contains(run.text("disabled"), "FAIL  loading modules has been turned off", "/etc/modules-load.d")
    equal([what_works(run, name) for name in ("no-ptrace", "denied", "confidential", "disabled")],
          [[ATTACHING, PRELOADING], [PRELOADING], [PRELOADING], [PRELOADING]])
