// SPDX-License-Identifier: GPL-2.0-or-later
/* No jump can leave every register as it was, so a thread that gives itself back uses rt_sigreturn(). */
#include "arch/threads.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#define RESULT_REGISTER 19
#define NUMBER_REGISTER 8
/* In pstate: the kind of branch that has just been taken, for which BTI wants a landing pad. */
#define BRANCH_TYPE_BITS 0xc00
/* The kernel refuses a stack with these flags, and so leaves the thread's alternate one alone. */
#define INVALID_STACK_FLAGS 3
#define RECORD_ALIGNMENT 16

#define SET_SVE 0x405
#define SET_STREAMING_SVE 0x40b
#define SVE_IS_LIVE 1

enum { FPSIMD_RECORD = 0x46508001, SVE_RECORD = 0x53564501 };

struct fpsimd_record {
	u32 magic, size;
	u32 status, control;
	u8 vectors[32][16];
};

/* The same registers follow each of these two. */
struct sve_record {
	u32 magic, size;
	u16 length, unused[3];
};

struct sve_set {
	u32 size, most_size;
	u16 length, most_length, flags, unused;
};

_Static_assert(offsetof(struct loan_frame, received) == 16 &&
		       offsetof(struct loan_frame, signal_mask) == 32 &&
		       offsetof(struct loan_frame, thread.signal_mask) == 168 &&
		       offsetof(struct loan_frame, thread.records) == 592,
	       "the assembly and the kernel have these offsets");

/* clang-format off */
__asm__(".pushsection .rodata\n"
	".balign 4\n"
	".globl loan_code_start, loan_code_return, loan_code_end\n"
	"loan_code_start:\n"
	"	svc 0\n"
	"	str w0, [x19]\n"
	"loan_code_return:\n"
	"	.irp descriptor, 16, 20, 24\n"
	"	ldr w0, [sp, \\descriptor]\n"
	"	mov x8, 57\n" /* close */
	"	svc 0\n"
	"	.endr\n"
	"	ldr x0, [sp, 32]\n"
	"	str x0, [sp, 168]\n"
	"	mov x0, 2\n" /* SIG_SETMASK */
	"	add x1, sp, 32\n"
	"	mov x2, 0\n"
	"	mov x3, 8\n"
	"	mov x8, 135\n" /* rt_sigprocmask */
	"	svc 0\n"
	"	mov x8, 139\n" /* rt_sigreturn */
	"	svc 0\n"
	"loan_code_end:\n"
	".popsection\n");
/* clang-format on */

extern const u8 loan_code_start[], loan_code_return[], loan_code_end[];

struct machine_code loan_code(void)
{
	return (struct machine_code){ loan_code_return - loan_code_start, loan_code_start,
				      loan_code_end - loan_code_start };
}

static bool read_set(u32 tid, unsigned int set, void *data, size_t size)
{
	return !ptrace(PTRACE_GETREGSET, tid, set, &(struct iovec){ data, size });
}

static bool write_set(u32 tid, unsigned int set, const void *data, size_t size)
{
	return !ptrace(PTRACE_SETREGSET, tid, set, &(struct iovec){ (void *)data, size });
}

static bool save_fpsimd(struct fpsimd_record *record, u32 tid)
{
	struct user_fpsimd_struct set;

	if (!read_set(tid, NT_PRFPREG, &set, sizeof(set)))
		return false;
	*record = (struct fpsimd_record){ FPSIMD_RECORD, sizeof(*record), set.fpsr, set.fpcr };
	memcpy(record->vectors, set.vregs, sizeof(record->vectors));
	return true;
}

/* Zeroed unless the thread has more in that set than a system call keeps. */
static struct sve_set live_set(u32 tid, unsigned int set)
{
	struct sve_set header = {};

	read_set(tid, set, &header, sizeof(header));
	return header.flags & SVE_IS_LIVE && header.size > sizeof(header) ? header :
									    (struct sve_set){};
}

static bool save_sve(struct sve_record *record, size_t room, u32 tid)
{
	struct sve_set header = live_set(tid, SET_SVE);
	u32 size = round_up(header.size, RECORD_ALIGNMENT);

	if (!size)
		return true;
	if (size > room || !read_set(tid, SET_SVE, record, size))
		return false;
	*record = (struct sve_record){ SVE_RECORD, size, header.length };
	return true;
}

/* A record of zeros ends them. */
size_t loan_frame_init(struct loan_frame *frame, u32 tid, const thread_registers *registers)
{
	struct fpsimd_record *fpsimd = (void *)frame->thread.records;
	struct sve_record *sve = (void *)(fpsimd + 1);
	size_t room = sizeof(frame->thread.records) - sizeof(*fpsimd) - RECORD_ALIGNMENT;

	*frame = (struct loan_frame){
		.received = { -1, -1 },
		.socket = -1,
		.thread = { .alternate_stack = { 0, INVALID_STACK_FLAGS },
			    .user = registers->user },
	};
	if (live_set(tid, SET_STREAMING_SVE).size || !save_fpsimd(fpsimd, tid))
		return 0;
	if (!is_in_system_call(registers) && !save_sve(sve, room, tid))
		return 0;
	return (u8 *)sve + sve->size + RECORD_ALIGNMENT - (u8 *)frame;
}

/* A system call clears all of SVE's registers but the low 128 bits of each vector. */
int loan_frame_restore(const struct loan_frame *frame, u32 tid)
{
	const struct sve_record *sve =
		(const void *)(frame->thread.records + sizeof(struct fpsimd_record));
	u8 set[sizeof(frame->thread.records)];
	struct sve_set header = {};

	if (!sve->size)
		return 0;
	if (!read_set(tid, SET_SVE, &header, sizeof(header)))
		return errno;
	header.flags |= SVE_IS_LIVE;
	header.size = sve->size;
	memcpy(set, sve, sve->size);
	memcpy(set, &header, sizeof(header));
	return write_set(tid, SET_SVE, set, sve->size) ? 0 : errno;
}

void prepare_call(thread_registers *registers, const struct loan_call *call)
{
	struct user_regs_struct *user = &registers->user;

	registers->call = CALL_NONE;
	user->pc = call->code;
	user->sp = call->frame;
	user->pstate &= ~BRANCH_TYPE_BITS;
	user->regs[RESULT_REGISTER] = call->result;
	user->regs[NUMBER_REGISTER] = call->number;
	memcpy(user->regs, call->args, sizeof(call->args));
}
