// SPDX-License-Identifier: GPL-2.0-or-later
/* An annotated arena, built both as C and as C++. */
#include "ledger.h"

#include <memtrace/annotate.h>
#ifdef __cplusplus
#include <string>
#endif

#define NODE_BYTES 96L
#define TOKEN_BYTES 24L
#define ODD_BYTES 10L

static char *base, *next;
static int evaluations;

static SITE char *site_take(const char *name, long count, long size)
{
	char *items = next;

	next += count * size;
	MEMTRACE_ALLOC(name, items, count, size);
	return items;
}

static SITE void site_unknown_name(void)
{
	MEMTRACE_RELEASE("Ast_Node", base, 1, NODE_BYTES);
}

static SITE void site_other_size(char *nodes)
{
	MEMTRACE_RELEASE("AstNode", nodes, 1, 64);
}

static SITE void site_arena(void)
{
	base = (char *)ALLOCATED(malloc(MIB), MIB);
	next = base;
}

static void take_and_reset(void)
{
	site_take("Scratch", 500, 8);
	site_take("AstNode", 7, NODE_BYTES);
	MEMTRACE_RESET(base, next - base);
	next = base;
}

/* Leaves 1,200. The release spans the end of the array and the first single nodes. */
static char *take_nodes(void)
{
	char *nodes = site_take("AstNode", 1000, NODE_BYTES);

	for (int i = 0; i < 250; i++)
		site_take("AstNode", 1, NODE_BYTES);
	MEMTRACE_RELEASE("AstNode", nodes + 980 * NODE_BYTES, 50, NODE_BYTES);
	return nodes;
}

static int next_step(void)
{
	evaluations++;
	return evaluations <= 40 ? 2 : -1;
}

/* Forty steps of 2 and two of -1 make 78. The macro must evaluate its argument once. */
static void count_hits(void)
{
	for (int i = 0; i < 42; i++)
		MEMTRACE_COUNT("intern hits", next_step());
	CHECK(evaluations == 42);
}

int main(void)
{
	char name_on_stack[16] = "Tok";
	char *nodes;

	site_arena();
	take_and_reset();
	nodes = take_nodes();
	strcat(name_on_stack, "en");
#ifdef __cplusplus
	MEMTRACE_COUNT(std::string(40, 'x').c_str(), 1);
#endif
	site_take(name_on_stack, 300, TOKEN_BYTES);
	site_take("</script>\n", 1, ODD_BYTES);
	count_hits();
	site_unknown_name();
	site_other_size(nodes);

	expect("site_take", "pool_inuse_space", 1200 * NODE_BYTES + 300 * TOKEN_BYTES + ODD_BYTES);
	print_ledger();
	return 0;
}
