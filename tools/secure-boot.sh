# shellcheck shell=bash
# The part of tools/vm that boots as a Secure Boot machine does: firmware with
# Microsoft's keys, then Debian's signed shim, GRUB and kernel.
# shellcheck disable=SC2154 # tools/vm sets $run, $kernel and $timeout

fill_boot_chain() {
	use_suites amd64 bookworm bookworm-security
	unpack ovmf shim-signed shim-helpers-amd64-signed grub-efi-amd64-signed
}

# make_boot_partition CHAIN ARGS
make_boot_partition() {
	local efi=$run/esp/EFI
	mkdir -p "$efi/BOOT" "$efi/debian"
	cp "$1/lib/shim/shimx64.efi.signed" "$efi/BOOT/BOOTX64.EFI"
	cp "$1/lib/shim/mmx64.efi.signed" "$efi/BOOT/mmx64.efi"
	cp "$1/lib/grub/x86_64-efi-signed/grubx64.efi.signed" "$efi/BOOT/grubx64.efi"
	cp "$(find "$kernel/root" -type f -name 'vmlinuz*' -print -quit)" "$run/esp/vmlinuz"
	cp "$run/initrd" "$run/esp"
	printf 'linux /vmlinuz %s\ninitrd /initrd\nboot\n' "$2" >"$efi/debian/grub.cfg"
}

# use_secure_boot VARIABLES ARGS
use_secure_boot() {
	local chain
	[[ -d $kernel/root ]] || die "only Debian's stock kernels are signed" "$NOT_STARTED"
	chain=$(cached boot-chain fill_boot_chain)/root/usr
	[[ -f $1 ]] || cp "$chain/share/OVMF/OVMF_VARS_4M.ms.fd" "$1"
	make_boot_partition "$chain" "$2"
	qemu+=(-machine 'q35,smm=on' -global 'driver=cfi.pflash01,property=secure,value=on'
		-drive "if=pflash,format=raw,readonly=on,file=$chain/share/OVMF/OVMF_CODE_4M.secboot.fd"
		-drive "if=pflash,format=raw,file=${1//,/,,}"
		-drive "if=virtio,format=raw,readonly=on,file=fat:$run/esp")
}

# answer PROMPT KEYS: type once the screen has shown that, or give up when QEMU has ended.
answer() {
	until grep -aq "$1" "$run/console"; do
		[[ ! -f $run/menu-closed ]] || exit
		sleep 0.2
	done
	# The menu discards what is typed while it draws.
	sleep 1
	printf '%b' "$2"
}

# What a user does in shim's key manager, which ends by rebooting.
type_enrolment() {
	local down='\e[B' enter='\r'
	answer 'Press any key' "$enter"
	answer 'Enroll MOK' "$down$enter"
	answer 'View key' "$down$enter"
	answer 'Enroll the key' "$down$enter"
	answer 'Password' "$1$enter"
	answer 'Reboot' "$enter"
}

run_menu() {
	timeout --foreground "$timeout" "${qemu[@]}" -serial stdio >"$run/console" 2>"$run/qemu" || true
	touch "$run/menu-closed"
}

# enrol_keys PASSWORD
enrol_keys() {
	type_enrolment "$1" | run_menu
	grep -aq Reboot "$run/console" || fail "shim's key manager enrolled no key" "$NOT_STARTED"
}
