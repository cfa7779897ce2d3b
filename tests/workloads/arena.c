// SPDX-License-Identifier: GPL-2.0-or-later
/* An annotated arena, built both as C and as C++. */
#include "ledger.h"

#include <memtrace/annotate.h>
#ifdef __cplusplus
#include <string>
#endif

static char *base, *next;

static SITE char *site_take(const char *name, long count, long size)
{
	char *items = next;

	next += count * size;
	MEMTRACE_ALLOC(name, items, count, size);
	return items;
}

static SITE void site_unknown_name(void)
{
	MEMTRACE_RELEASE("Ast_Node", base, 1, 96);
}

static SITE void site_other_size(char *nodes)
{
	MEMTRACE_RELEASE("AstNode", nodes, 1, 64);
}

static SITE void site_arena(void)
{
	next = base = (char *)GOT(malloc(1 << 20), 1 << 20);
}

int main(void)
{
	char name[16] = "Tok", *nodes;
	int evaluated = 0;

	site_arena();
	site_take("Scratch", 500, 8);
	site_take("AstNode", 7, 96);
	MEMTRACE_RESET(base, next - base);
	next = base;

	nodes = site_take("AstNode", 1000, 96);
	for (int i = 0; i < 250; i++)
		site_take("AstNode", 1, 96);
	MEMTRACE_RELEASE("AstNode", nodes + 96 * 980, 50, 96);
	strcat(name, "en");
#ifdef __cplusplus
	MEMTRACE_COUNT(std::string(40, 'x').c_str(), 1);
#endif
	site_take(name, 300, 24);
	site_take("</script>\n", 1, 10);
	for (int i = 0; i < 42; i++)
		MEMTRACE_COUNT("intern hits", ++evaluated > 40 ? -1 : 2);
	site_unknown_name();
	site_other_size(nodes);

	CHECK(evaluated == 42);
	expect("site_take", "pool_inuse_space", 1200 * 96 + 300 * 24 + 10);
	print_ledger();
	return 0;
}
