// SPDX-License-Identifier: GPL-2.0-or-later
#include "capture/copies.h"
#include "arch/machine.h"

#include <fcntl.h>
#include <unistd.h>

/* A copy that has yet to be filled has none. With ptrace_scope 3, not even root has @memory. */
static bool may_be_breakpoint(int memory, off_t address)
{
	u8 bytes[sizeof(breakpoint)];

	if (memory < 0)
		return true;
	return pread(memory, bytes, sizeof(bytes), address) == sizeof(bytes) &&
	       !memcmp(bytes, breakpoint, sizeof(bytes));
}

/* Returns false if a breakpoint stays. */
static bool restore_code(struct engine *engine, u32 pid, int memory, off_t address,
			 struct machine_code original)
{
	if (!may_be_breakpoint(memory, address))
		return true;
	if (original.size < sizeof(breakpoint))
		return false;
	if (pwrite(memory, original.bytes, sizeof(breakpoint), address) > 0)
		return true;
	return engine->ops->unbreak && engine->ops->unbreak(engine, pid, address, original.bytes);
}

static bool has_breakpoints(const struct binary *binary, const struct mt_code *code)
{
	vec_for_each(offset, &binary->breakpoints)
		if (*offset - code->offset < code->size)
			return true;
	return false;
}

static bool restore_bytes(struct engine *engine, const struct binary *binary, u32 pid,
			  const struct mt_code *code)
{
	autofree char *path = format("/proc/%u/mem", pid);
	int memory = open(path, O_RDWR | O_CLOEXEC);
	bool restored = true;

	vec_for_each(offset, &binary->breakpoints) {
		struct machine_code original = binary_code(binary, binary_address(binary, *offset));
		u64 into_copy = *offset - code->offset;

		if (into_copy < code->size &&
		    !restore_code(engine, pid, memory, (off_t)(code->address + into_copy),
				  original))
			restored = false;
	}
	close(memory);
	return restored;
}

void remove_copied_breakpoints(struct engine *engine, const struct binary *binary,
			       const struct mt_event *copy)
{
	if (!has_breakpoints(binary, &copy->arg.code))
		return;
	engine_notice(
		engine, true,
		"the allocator in %s was moved to anonymous memory, where it cannot be probed; use --engine preload",
		binary->path);
	/* The kernel may refuse to write to read-only pages of hugetlbfs. */
	if (!restore_bytes(engine, binary, copy->pid, &copy->arg.code))
		engine_notice(engine, true,
			      "process %u has copied breakpoints of %s, and may die of SIGTRAP",
			      copy->pid, binary->path);
}
