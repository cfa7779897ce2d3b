# SPDX-License-Identifier: GPL-2.0-or-later
obj-m := memtrace.o
# The layers, from the lowest. Each uses only those before it.
memtrace-y := \
	$(addprefix kmod/ring/, ring.o rings.o) \
	$(addprefix kmod/stacks/, objects.o origins.o threads.o python.o walk.o) \
	$(addprefix kmod/hooks/, targets.o sampled.o tracer.o emit.o kretprobes.o holds.o \
		syscalls.o sampling.o code.o tasks.o attach.o copies.o files.o oom.o) \
	$(addprefix kmod/hooks/kmem/, frames.o blocks.o points.o) \
	$(addprefix kmod/uprobes/, annotations.o returns.o calls.o probes.o guards.o batches.o) \
	kmod/session/session.o \
	kmod/device/device.o

# Enterprise kernels backport, so ask the headers and never the version.
# $(call have,FEATURE,WORDS,HEADER) defines HAVE_FEATURE for kmod/compat.h.
have = $(shell grep -qsw '$(2)' $(srctree)/include/$(3) $(srctree)/arch/$(SRCARCH)/include/$(3) && \
	echo -DHAVE_$(1))

memtrace-features := \
	$(call have,PIDTYPE_TGID,PIDTYPE_TGID,linux/pid.h) \
	$(call have,KERNEL_ARGUMENT,regs_get_kernel_argument,asm/ptrace.h) \
	$(call have,TOTALRAM_FUNCTION,totalram_pages.void,linux/mm.h) \
	$(call have,LOCKDOWN_LEVELS,LOCKDOWN_KPROBES,linux/security.h) \
	$(call have,EXEC_ID_MOVED,RH_KABI_DEPRECATE.u32. self_exec_id,linux/sched.h) \
	$(call have,SET_FS,set_fs,asm/uaccess.h) \
	$(call have,VMACACHE,vmacache_find,linux/vmacache.h) \
	$(call have,GUP_WITH_TASK,get_user_pages_remote.struct task_struct,linux/mm.h) \
	$(call have,UPROBE_NOSYNC,uprobe_unregister_nosync,linux/uprobes.h) \
	$(call have,UPROBE_FILTER_CTX,uprobe_filter_ctx,linux/uprobes.h) \
	$(call have,PREEMPTIBLE_BREAKPOINT,do_el0_brk64,asm/exception.h) \
	$(call have,PIPE_OCCUPANCY,pipe_occupancy,linux/pipe_fs_i.h) \
	$(call have,STACK_TRACE_SAVE,stack_trace_save,linux/stacktrace.h) \
	$(call have,KMALLOC_NODE_POINT,kmalloc_node,trace/events/kmem.h) \
	$(call have,KMALLOC_ACCOUNTED,accounted,trace/events/kmem.h) \
	$(call have,CACHE_FREE_NAME,const char .name,trace/events/kmem.h) \
	$(call have,HUGE_VMALLOC,VM_[A-Z]*_HUGE_VMAP,linux/vmalloc.h) \
	$(call have,VMALLOC_NOPROF,__vmalloc_node_range_noprof,linux/vmalloc.h) \
	$(call have,GET_KRETPROBE,get_kretprobe,linux/kprobes.h) \
	$(call have,KRETPROBE_OBJPOOL,objpool_head,linux/kprobes.h) \
	$(call have,KPROBE_FAULT_HANDLER,kprobe_fault_handler_t,linux/kprobes.h) \
	$(call have,VM_FLAGS_CLEAR,vm_flags_clear,linux/mm.h) \
	$(call have,GUP_WITHOUT_VMAS,get_user_page_vma_remote,linux/mm.h) \
	$(call have,MMAP_LOCK,mmap_read_trylock,linux/mmap_lock.h) \
	$(call have,FILE_USER_PATH,file_user_path,linux/fs.h) \
	$(call have,INODE_GET_MTIME,inode_get_mtime,linux/fs.h) \
	$(call have,EXIT_GROUP_DEAD,group_dead,trace/events/sched.h)

ccflags-y := -I$(src)/include -I$(src)/kmod $(memtrace-features) -Wall -Wframe-larger-than=1024 \
	$(if $(MEMTRACE_WERROR),-Wextra -Wno-unused-parameter -Wno-sign-compare \
	-Wno-missing-field-initializers -Wno-type-limits -Werror,-Wno-error)
