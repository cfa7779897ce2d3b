# SPDX-License-Identifier: GPL-2.0-or-later
"""The steps of docs/install.md, on Secure Boot firmware."""

from harness.cases import contains, host
from harness.readers import check_ledger


@host("""
    kept=$PROJECT/build/secure-boot
    rm -rf "$kept"
    mkdir -p "$kept/dkms"
    cp "$("$PROJECT/tools/kernel" module 6.1)" "$kept"
    kernel=$("$PROJECT/tools/kernel" fetch 6.1)
    mkdir -p "$kept/lib/modules/$(<"$kernel/release")"
    ln -s "$kernel/headers" "$kept/lib/modules/$(<"$kernel/release")/build"
    sed -n '/^## Secure Boot/,/^## [^S]/s/^    //p' "$PROJECT/docs/install.md" >"$kept/steps"

    # The guest looks as if this kernel were installed, and keeps /var/lib/dkms from boot to boot.
    machine() {
        "$PROJECT/tools/vm" --no-module --secure-boot "$kept/firmware" "${@:2}" bash -ec "
            cd '$kept'
            modprobe -d '$kernel/root' efivarfs
            mount -t efivarfs efivarfs /sys/firmware/efi/efivars
            mount -t overlay -o lowerdir=lib:/usr/lib overlay /usr/lib
            mount -t tmpfs tmpfs /var/lib
            ln -s '$kept/dkms' /var/lib
            sudo() { \\"\\$@\\"; }
            $1"
    }
    machine '
        insmod memtrace.ko 2>unsigned || fxtread doctor >no-key || true
        printf "secret\\nsecret\\n" | . ./steps
        insmod memtrace.ko 2>unenrolled || fxtread doctor >with-key || true'
    machine '
        fxtread doctor >enrolled || true
        insmod memtrace.ko
        fxtread doctor >loaded
        fxtread record -o trace.fxt -- known_totals >expected' --enrol secret
    mv "$kept"/{unsigned,no-key,unenrolled,with-key,enrolled,loaded,trace.fxt,expected} .
    rm -r "$kept"
""")
def the_documented_steps_work(run):
    for name in "unsigned", "unenrolled":
        contains(run.text(name), "Key was rejected")
    contains(run.text("no-key"), "FAIL  Secure Boot is on, and modules must be signed", "Make a key",
             "record --engine preload -o out.fxt")
    contains(run.text("with-key"), "sudo mokutil --import /var/lib/dkms/mok.pub")
    contains(run.text("enrolled"), "/var/lib/dkms/mok.pub is enrolled")
    contains(run.text("loaded"), "ok    Secure Boot is on", "a trial of the uprobe engine worked")
    check_ledger(run)
