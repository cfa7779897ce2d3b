# SPDX-License-Identifier: GPL-2.0-or-later
# "make rpm" runs this in the source tree, and defines memtrace_version and reader.

%global debug_package %{nil}
%global _build_id_links none
# The reader takes the installed agent only if that equals its own copy, so nothing may strip it.
%global __os_install_post %{nil}
%global __provides_exclude libmemtrace
%global __requires_exclude_from /lib/memtrace/

Name: fxtread
Version: %{memtrace_version}
Release: 1
Summary: Memory tracer: the reader
License: GPL-2.0-or-later
ExclusiveArch: x86_64 aarch64
Suggests: memtrace-dkms

%description
memtrace finds the lines that make a program grow, without eBPF and without
rebuilding the program.

%package -n memtrace-dkms
Summary: Memory tracer: the kernel module's source
BuildArch: noarch
Requires: dkms
Recommends: fxtread kernel-devel

%description -n memtrace-dkms
DKMS builds memtrace's module from this, for each kernel that can have it.

%install
make -s install DESTDIR=%{buildroot} PREFIX=/usr READER=%{reader}
strip %{buildroot}/usr/bin/fxtread
install -d %{buildroot}/usr/share/doc/fxtread
cp -r LICENSE README.md docs %{buildroot}/usr/share/doc/fxtread

# After the whole transaction, because an upgrade runs the old package's preun last.
%posttrans -n memtrace-dkms
dkms add -q -m memtrace -v %{version} || :
for headers in /lib/modules/*/build/Makefile; do
	[ ! -f "$headers" ] || dkms install -m memtrace -v %{version} -k "$(echo "$headers" | cut -d / -f 4)" || :
done

%preun -n memtrace-dkms
dkms remove -m memtrace -v %{version} --all || :

%files
/usr/bin/fxtread
/usr/include/memtrace
/usr/lib/memtrace
/usr/share/bash-completion/completions/fxtread
/usr/share/memtrace
%doc /usr/share/doc/fxtread
%doc /usr/share/man/man1/fxtread.1

%files -n memtrace-dkms
/usr/src/memtrace-%{version}
