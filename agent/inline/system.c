// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/* The hooks in the C library and the loader. */
#include "inline.h"

#include <errno.h>
#include <fcntl.h>

/* syscall() may have its last on the stack. */
#define SYSCALL_STACK_ARGS 2

struct hooked_call {
	const struct mt_hook *hook;
	struct hook_frame *frame;
};

long pass_on(const struct mapping_call *call)
{
	const struct hooked_call *hooked = call->callee;
	size_t nr_stack_args = hooked->hook->kind == MT_HOOK_SYSCALL ? SYSCALL_STACK_ARGS : 0;

	return (long)invoke_with_stack((void *)hooked->hook->copy, hooked->frame, nr_stack_args);
}

/* A static program may lack the function. Then the call is only known to have failed. */
int error_of(const struct mapping_call *call)
{
	const struct hooked_call *hooked = call->callee;
	int *(*errno_location)(void) = (void *)hooked->hook->errno_location;

	return errno_location ? *errno_location() : EINVAL;
}

static struct mapping_call describe(const struct hooked_call *hooked)
{
	struct mapping_call call = { .number = hooked->hook->number, .callee = hooked };
	const struct hook_frame *frame = hooked->frame;

	if (hooked->hook->kind == MT_HOOK_SYSCALL) {
		call.number = (int)frame->args[0];
		memcpy(call.arg, &frame->args[1], sizeof(call.arg) - sizeof(*call.arg));
		call.arg[MT_MAX_PROBE_ARG - 1] = (long)seventh_argument(frame);
	} else {
		memcpy(call.arg, frame->args, sizeof(call.arg));
	}
	return call;
}

/* After a failure, the C library's own call fails likewise, and sets errno. */
static bool lock_programs_memory(struct hook_frame *frame, int flags)
{
	if (lock_all(flags))
		return false;
	*result_place(frame) = 0;
	return true;
}

/* Any other call must get no frame: after a clone() or a vfork(), that could not be returned through. */
static bool handle_system_call(const struct mt_hook *hook, struct hook_frame *frame)
{
	const struct hooked_call hooked = { hook, frame };
	const struct mapping_call call = describe(&hooked);
	const long *arg = call.arg;

	note_seccomp(call.number, arg[0], arg[1], arg[2]);
	if (call.number == SYS_mlockall)
		return lock_programs_memory(frame, (int)arg[0]);
	if (call.number == SYS_exit_group)
		finish((int)arg[0]);
	else if (call.number == SYS_execve)
		follow_exec(hook, frame, AT_FDCWD, (const char *)arg[0]);
	else if (call.number == SYS_execveat)
		follow_exec(hook, frame, (int)arg[0], (const char *)arg[1]);
	else if (maps_memory(call.number) && is_mapping_followed(call.number, arg[3]))
		record_mapping(&call, &frame->caller);
	else
		return false;
	return call.number != SYS_exit_group;
}

/* The parent may exit before its child has run, and the reader is to wait for that. */
static void follow_fork(const struct mt_hook *hook, struct hook_frame *frame)
{
	int child;

	join();
	child = (int)(long)invoke((void *)hook->copy, frame->args);
	if (child > 0)
		report_exec(MT_HOLD_SPAWNED, child | id_tag, "a forked child");
	if (!child && load(channel) && take_over_slot(own_slot()))
		join();
}

/* The loader's own hook forgets the code. */
static void follow_dlclose(const struct mt_hook *hook, struct hook_frame *frame)
{
	python_begin_unloading();
	invoke((void *)hook->copy, frame->args);
	if (load(channel) && load(process->nr_unloading))
		python_end_unloading();
}

bool handle_system_hook(const struct mt_hook *hook, struct hook_frame *frame)
{
	switch (hook->kind) {
	case MT_HOOK_FEXECVE:
		follow_exec(hook, frame, (int)frame->args[0], "");
		return true;
	case MT_HOOK_FORK:
		follow_fork(hook, frame);
		return true;
	case MT_HOOK_DLCLOSE:
		follow_dlclose(hook, frame);
		return true;
	case MT_HOOK_LOADER:
		follow_code();
		return false;
	default:
		return handle_system_call(hook, frame);
	}
}
