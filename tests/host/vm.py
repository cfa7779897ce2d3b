# SPDX-License-Identifier: GPL-2.0-or-later
"""tools/vm tries a boot again, and nothing that could be a fault of ours."""

from harness.cases import contains, equal, host

FUNCTIONS = """
    ulimit -c 0
    vm() {
        env --chdir="$PROJECT" tools/vm --no-module "$@" >out 2>err
    }
    crash_own_emulator() {
        pkill -ABRT --session 0 --full '^[^ ]*qemu-system.*mount_tag'
    }
"""


@host(FUNCTIONS + """
    expect_status 7 vm sh -c 'echo ran; exit 7' &
    await crash_own_emulator
    wait $!
""")
def a_failed_boot_is_reported_and_tried_again(run):
    equal(run.text("out"), "ran\n")
    contains(run.text("err"), "did not boot, and QEMU ended with status 134")


@host(FUNCTIONS + """
    expect_status 122 vm sh -c 'echo ran; sleep 1; echo b >/proc/sysrq-trigger'
""")
def a_later_death_is_final(run):
    equal(run.text("out"), "ran\n")
    contains(run.text("err"), "the guest died")


@host(FUNCTIONS + """
    expect_status 125 vm --cpu-model absent true
""")
def the_tries_end_with_the_cause(run):
    contains(run.text("err"), "unable to find CPU model 'absent'", "did not boot in 3 tries")
