# shellcheck shell=bash
# Shared by the scripts in this directory.

set -euo pipefail
shopt -s inherit_errexit

tools=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
project=$(dirname "$tools")
cache=${MEMTRACE_CACHE:-${XDG_CACHE_HOME:-~/.cache}/memtrace}
cache=$(realpath -m "$cache")
keyring=/usr/share/keyrings/debian-archive-keyring.gpg
# An ordinary user's PATH lacks modprobe, chroot and debootstrap.
PATH=$PATH:/usr/sbin:/sbin
# The exit status of a tool that cannot run here.
readonly SKIPPED=77
# By Debian's name.
native_cpu=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')

say() {
	echo "tools/${0##*/}: $*" >&2
}

# die MESSAGE [STATUS]
die() {
	say "$1"
	exit "${2:-1}"
}

# Print the comment that opens the script.
usage() {
	sed -n '2,/^$/s/^# \?//p' "$0"
}

have() {
	command -v "$1" >/dev/null
}

# need GROUP PROGRAM...
need() {
	local program
	for program in "${@:2}"; do
		have "$program" || die "$program is missing; run tools/setup $1"
	done
}

as_root() {
	if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Run a command, showing its output only if it fails.
quietly() {
	local output
	output=$("$@" 2>&1 </dev/null) && return
	tail -n 40 <<<"$output" >&2
	return 1
}

# Print words quoted for a POSIX shell, which printf %q does not do.
quote() {
	local word
	for word; do
		printf "'%s' " "${word//\'/\'\\\'\'}"
	done
}

# Print a digest of standard input, so that a cache entry's name can follow its recipe.
short_hash() {
	sha256sum | cut -c 1-12
}

# cached ENTRY FILL [ARG...]: print the entry's directory. If it is missing, run
# FILL in an empty directory and rename that, so an entry that exists is whole.
# Never call it in a condition: there, bash ignores the failures inside FILL.
cached() {
	local entry=$cache/$1
	shift
	[[ -d $entry ]] || fill_entry "$entry" "$@" >&2
	echo "$entry"
}

fill_entry() (
	local entry=$1 lock
	shift
	mkdir -p "$cache"
	exec {lock}>"$entry.lock"
	flock "$lock"
	[[ ! -d $entry ]] || return 0
	# An interrupted debootstrap leaves files that belong to root.
	rm -rf --one-file-system "$entry.partial" 2>/dev/null ||
		as_root rm -rf --one-file-system "$entry.partial"
	mkdir "$entry.partial"
	cd "$entry.partial"
	"$@"
	mv -T "$entry.partial" "$entry"
)

# conda_create OPTION_OR_PACKAGE...: make ./env from conda-forge, for what Debian lacks.
conda_create() {
	have micromamba || die "micromamba is missing" $SKIPPED
	quietly micromamba create -y -r "$PWD/mamba" -p "$PWD/env" --relocate-prefix "${PWD%.partial}/env" \
		--override-channels -c conda-forge "$@"
	rm -rf mamba
}

# Print the CPU of a kernel of tools/kernel.
cpu_of() {
	if [[ $1 == arm64 || $1 == arm64-* ]]; then echo arm64; else echo "$native_cpu"; fi
}

is_foreign() {
	[[ $(cpu_of "$1") != "$native_cpu" ]]
}

# Print where the module is built for a kernel of tools/kernel.
module_directory() {
	echo "$project/build/kmod/$(basename "$1")"
}

# Print the Debian release that this machine runs. Testing and unstable both call themselves NAME/sid.
own_suite() {
	if grep -q /sid /etc/debian_version; then
		echo sid
	else
		sed -n 's/^VERSION_CODENAME=//p' /etc/os-release
	fi
}

# Print the address from which this machine's apt takes a suite.
configured_mirror() {
	# shellcheck disable=SC2016
	apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' |
		awk -v suites="^($1)\$" '$1 ~ suites && !seen++ { print $2 }'
}

# Print the address of a suite, which this machine need not be using.
mirror() {
	local main security
	main=$(configured_mirror 'bullseye|bookworm|trixie|forky|sid|testing|unstable|(old)*stable')
	[[ $main ]] || die "apt has no Debian source to take packages from"
	if [[ $1 == *-security ]]; then
		security=$(configured_mirror '[a-z]+-security')
		echo "${security:-${main%/}-security}"
	else
		echo "$main"
	fi
}

# Run apt-get or apt-cache on the state in ./apt, leaving the system's alone.
private() {
	"$1" -o Dir::Etc::SourceList="$PWD/apt/sources.list" -o Dir::Etc::SourceParts=- \
		-o Dir::State::Lists="$PWD/apt/lists" -o Dir::State::Status=/dev/null \
		-o APT::Architecture="$(<apt/cpu)" -o APT::Architectures="$(<apt/cpu)" \
		-o Dir::Cache="$PWD/apt" -o Acquire::Languages=none -o Acquire::Retries=3 "${@:2}"
}

# use_suites CPU SUITE...
use_suites() {
	local suite address
	mkdir -p apt/{lists,archives}/partial
	echo "$1" >apt/cpu
	for suite in "${@:2}"; do
		address=$(mirror "$suite")
		echo "deb [arch=$1 signed-by=$keyring] $address $suite main"
	done >apt/sources.list
	quietly private apt-get update --error-on=any
}

# Unpack these packages into ./root, and any that have been downloaded already.
unpack() {
	local deb
	(($# == 0)) || quietly private apt-get download "$@"
	mkdir -p root
	for deb in *.deb; do
		dpkg-deb --fsys-tarfile "$deb" | tar -x --keep-directory-symlink -C root
	done
	rm -r apt ./*.deb
}
