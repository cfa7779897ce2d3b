/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What every file of the reader uses.
 *
 * A function that fails says why on standard error, once, and returns -1 or
 * NULL. Running out of memory ends the program.
 */
#ifndef BASE_UTIL_H
#define BASE_UTIL_H

#include <memtrace/types.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s32 s32;
typedef __s64 s64;

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define likely mt_likely
#define unlikely mt_unlikely
#define printf_like(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define autofree __attribute__((cleanup(free_indirect)))

/* A file of the source tree, with a zero byte after it, as name[] up to name_end[]. */
#define EMBED(name, path)                                                       \
	__asm__(".pushsection .rodata\n.globl " #name ", " #name "_end\n" #name \
		": .incbin \"" path "\"\n" #name "_end: .byte 0\n.popsection"); \
	extern const char name[], name##_end[]

/* This machine's. A trace says what its own were. */
extern unsigned int page_shift;
#define PAGE_BYTES (1ULL << page_shift)

/* Times are in nanoseconds. */
#define MILLISECOND 1000000ULL
#define SECOND 1000000000ULL

static inline u64 min(u64 a, u64 b)
{
	return a < b ? a : b;
}

static inline u64 max(u64 a, u64 b)
{
	return a > b ? a : b;
}

/* @a less @b, or 0 if @b is more. */
static inline u64 less(u64 a, u64 b)
{
	return a - min(a, b);
}

static inline u64 distance(u64 a, u64 b)
{
	return max(a, b) - min(a, b);
}

/* For qsort(). */
static inline int compare(u64 a, u64 b)
{
	if (a == b)
		return 0;
	return a < b ? -1 : 1;
}

/* @unit is a power of two. */
static inline u64 round_up(u64 bytes, u64 unit)
{
	return (bytes + unit - 1) & -unit;
}

static inline u64 page_round_up(u64 bytes)
{
	return round_up(bytes, PAGE_BYTES);
}

static inline void free_indirect(void *pointer)
{
	free(*(void **)pointer);
}

/* Control characters in the message are escaped, so arguments may come from anywhere. */
void say(const char *format, ...) printf_like(1);
#define fail(...) (say(__VA_ARGS__), -1)

void out_of_memory(void) __attribute__((noreturn));
/* For a caller that has managed without, for now. */
void note_memory_ran_out(void);
bool memory_ran_out(void);
/* Returns what an allocating function returned, unless that is NULL. */
void *must(void *allocated) __attribute__((returns_nonnull));
void *zalloc(size_t size) __attribute__((returns_nonnull));
char *format(const char *format, ...) printf_like(1) __attribute__((returns_nonnull));
char *format_list(const char *format, va_list args) __attribute__((returns_nonnull));

/* In nanoseconds, of a clock that cannot fail. */
u64 read_clock(clockid_t clock);
u64 monotonic_time(void);
bool is_directory(const char *path);
void raise_file_limit(void);

/* A growing array. Adding to it moves its items. */
#define VEC(type)                       \
	struct {                        \
		type *at;               \
		size_t count, capacity; \
	}

void *vec_grow(void *items, size_t *capacity, size_t count, size_t item_size);

/* Append @n zeroed items, and give the first. */
#define vec_extend(vec, n)                                                                       \
	({                                                                                       \
		__auto_type vec_ = (vec);                                                        \
		size_t old_count_ = vec_->count, item_size_ = sizeof(__typeof__(*vec_->at));     \
		vec_->count += (n);                                                              \
		if (vec_->count >= vec_->capacity)                                               \
			vec_->at = vec_grow(vec_->at, &vec_->capacity, vec_->count, item_size_); \
		memset(vec_->at + old_count_, 0, (vec_->count - old_count_) * item_size_);       \
		vec_->at + old_count_;                                                           \
	})
#define vec_add(vec) vec_extend(vec, 1)
#define vec_push(vec, ...) (*vec_add(vec) = (__VA_ARGS__))
/* For a vector of bytes. @data may be NULL if @size is 0. */
#define vec_append(vec, data, size)                                  \
	do {                                                         \
		size_t size_ = (size);                               \
		if (size_)                                           \
			memcpy(vec_extend(vec, size_), data, size_); \
	} while (0)
/* The item at @index, after adding zeroed ones up to it if need be. */
#define vec_reach(vec, index)                                       \
	({                                                          \
		size_t index_ = (index);                            \
		if (index_ >= (vec)->count)                         \
			vec_extend(vec, index_ + 1 - (vec)->count); \
		&(vec)->at[index_];                                 \
	})
/* Not __auto_type, which gcc 8 makes const if @vec is. */
#define vec_for_each(item, vec)                                                                 \
	for (__typeof__(*(vec)->at) *item = (vec)->at; item && item < (vec)->at + (vec)->count; \
	     item++)
/* qsort() must not be given the NULL of an empty array. */
#define vec_sort(vec, compare)                                                                   \
	do {                                                                                     \
		if ((vec)->count)                                                                \
			qsort((vec)->at, (vec)->count, sizeof(__typeof__(*(vec)->at)), compare); \
	} while (0)
/* The last item whose @member is at most @value, or NULL, where the items are in that order. */
#define vec_floor(vec, member, value)                               \
	({                                                          \
		size_t low_ = 0, high_ = (vec)->count;              \
		while (low_ < high_) {                              \
			size_t middle_ = low_ + (high_ - low_) / 2; \
			if ((vec)->at[middle_].member <= (value))   \
				low_ = middle_ + 1;                 \
			else                                        \
				high_ = middle_;                    \
		}                                                   \
		low_ ? &(vec)->at[low_ - 1] : NULL;                 \
	})
#define vec_free(vec)                \
	do {                         \
		free((vec)->at);     \
		(vec)->at = NULL;    \
		(vec)->count = 0;    \
		(vec)->capacity = 0; \
	} while (0)

typedef VEC(u32) pid_list;
typedef VEC(u64) word_vector;

#endif
