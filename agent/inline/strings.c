// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/* What the agent needs of a C library. The program's may have none of it, or use vector registers. */
#include "inline.h"

/* The compiler adds calls of these after it has dropped what seemed unused. */
#define KEPT __attribute__((used))

KEPT void *memcpy(void *to, const void *from, size_t size)
{
	copy_bytes(to, from, size);
	return to;
}

KEPT void *memset(void *to, int byte, size_t size)
{
	fill_bytes(to, byte, size);
	return to;
}

KEPT size_t strnlen(const char *text, size_t limit)
{
	const volatile char *bytes = text; /* or the loop would become a call of this */
	size_t length = 0;

	while (length < limit && bytes[length])
		length++;
	return length;
}

KEPT size_t strlen(const char *text)
{
	return strnlen(text, SIZE_MAX >> 1);
}

KEPT int strncmp(const char *a, const char *b, size_t limit)
{
	for (; limit; limit--, a++, b++)
		if (*a != *b || !*a)
			return (__u8)*a - (__u8)*b;
	return 0;
}

KEPT int strcmp(const char *a, const char *b)
{
	return strncmp(a, b, SIZE_MAX >> 1);
}
