/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/* The agent as a preloaded library, whose functions stand in front of the C library's. */
#ifndef AGENT_PRELOAD_PRELOAD_H
#define AGENT_PRELOAD_PRELOAD_H

#include "../agent.h"

#include <link.h>

#define EXPORT __attribute__((visibility("default")))
/* After a call that must not become a jump, because it needs the wrapper's frame. */
#define keep_frame() __asm__ volatile("" : : : "memory")
#define with_frame(call)                \
	({                              \
		void *result_ = (call); \
		keep_frame();           \
		result_;                \
	})

#pragma GCC visibility push(hidden)

/* segments.c */
void segments_start(void);

/* lookup.c */
struct relocations {
	const Elf64_Rela *entries;
	size_t count;
};

struct library {
	__u64 base;
	struct span span;
	const char *path, *names;
	Elf64_Sym *symbols;
	size_t nr_symbols; /* unless it has @gnu_hash */
	const Elf64_Half *versions;
	const struct gnu_hash *gnu_hash;
	struct relocations data_relocations, plt_relocations;
};

/* @library needs its base and its span. */
void read_dynamic_section(struct library *library, const Elf64_Dyn *entry);
/* Stops when @visit returns true. */
void each_library(bool (*visit)(const struct library *library, void *context), void *context);
size_t count_symbols(const struct library *library);
bool is_function(const struct library *library, size_t index);
/* What a call of a function's symbol reaches, which for an IFUNC its resolver says. */
void *function_of(const struct library *library, const Elf64_Sym *symbol);
Elf64_Sym *find_symbol(const struct library *library, const char *name);
void *find_in(const struct library *library, const char *name);
/* As dlsym(RTLD_NEXT), but it never allocates. */
void *find_next(const char *name, struct library *found_in);

static inline bool library_holds(const struct library *library, __u64 address)
{
	return span_holds(&library->span, address);
}

/* A lookup takes the loader's lock, which a forked child may inherit held: so each is done early. */
static inline void *find_once(void **function, const char *name)
{
	if (!*function)
		*function = find_next(name, NULL);
	return *function;
}

/* The function that ours stands in front of, kept in the file's own structure "next". */
#define NEXT(name) ((__typeof__(next.name))find_once((void **)&next.name, #name))

/* imports.c; find_next() calls it, and comes before any call of the C library. */
void bind_imports(void);

/* heap.c */
extern struct library allocator, ourselves, c_library;
void heap_start(void);
void heap_connect(void);

/* stubs.c */
/* A function that records a call of @entry's, and makes it. NULL if there is no room for one. */
void *stub_create(const struct entry *entry);
/* The one that was made for @function, or NULL. */
void *stub_for(const void *function);

/* own_entries.c */
void wrap_own_entries(void);
/* Make the symbols of @library that we export too lead to us. */
void wrap_standard_entries(const struct library *library);

/* patches.c */
/* For when no thread can be running the code that has been mapped since the last call. */
void patch_new_code(void);
/* Patches nothing, and tells of the gap if there is code that needs it. */
void look_for_unpatched_code(void);
bool is_patched(const void *function);

/* loader.c */
void loader_start(void);
void loader_finish(void);
void follow_loader(const struct frame *caller);

/*
 * glibc's loader calls calloc() for a table of symbol versions, of items of this size, after it has
 * mapped libraries and before it runs any of their code. It holds its lock meanwhile.
 */
#define LOADER_VERSION_BYTES 24

static inline void note_calloc(__u64 item_size, const struct frame *caller)
{
	if (mt_unlikely(item_size == LOADER_VERSION_BYTES))
		follow_loader(caller);
}

/* mappings.c */
void mappings_start(void);
/* The agent's own memory, which is not recorded. Returns a negative errno. */
long map_privately(__u64 hint, size_t size);

/* execs.c */
void execs_start(void);
/* The second returns @result. They do not use the cached pid, which after vfork is the parent's. */
void announce_exec(const char *path);
long exec_failed(long result);

#pragma GCC visibility pop

#endif
