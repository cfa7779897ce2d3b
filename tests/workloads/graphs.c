// SPDX-License-Identifier: GPL-2.0-or-later
/* graphs SEED: blocks that point at random, and what a plain search says is lost or one variable's. */
#include "ledger.h"

#define NR_BLOCKS 2000
#define NR_VARIABLES 5
#define MOST_EDGES 3
#define NO_EDGE (-1)

static void *volatile v0[2], *volatile v1[2], *volatile v2[2], *volatile v3[2], *volatile v4[2];
static void *volatile *const variables[NR_VARIABLES] = { v0, v1, v2, v3, v4 };

/* With each address turned over, so that this is no root. */
static struct {
	unsigned long hidden;
	short size, edges[MOST_EDGES];
	unsigned char reachers; /* a bit for each variable */
} blocks[NR_BLOCKS];

static void reach(int block, int variable)
{
	if (block == NO_EDGE || blocks[block].reachers >> variable & 1)
		return;
	blocks[block].reachers |= 1 << variable;
	for (int i = 0; i < MOST_EDGES; i++)
		reach(blocks[block].edges[i], variable);
}

static void *into(int block)
{
	return (char *)~blocks[block].hidden + random() % blocks[block].size;
}

/* Most edges stay near, so that the variables share some blocks and not all. */
static SITE void make_graph(void)
{
	for (int i = 0; i < NR_BLOCKS; i++) {
		blocks[i].size = (short)(MOST_EDGES * sizeof(void *) + random() % 100);
		blocks[i].hidden = ~(unsigned long)calloc(1, blocks[i].size);
	}
	for (int i = 0; i < NR_BLOCKS; i++) {
		for (int k = 0; k < MOST_EDGES; k++) {
			long step = random() % 200 ? random() % 21 - 8 : random() % NR_BLOCKS;
			int target = (int)((i + NR_BLOCKS + step) % NR_BLOCKS);
			int has_edge = !k || !(random() % 6);

			blocks[i].edges[k] = (short)(has_edge ? target : NO_EDGE);
			((void *volatile *)~blocks[i].hidden)[k] = has_edge ? into(target) : NULL;
		}
	}
	for (int i = 0; i < 2 * NR_VARIABLES; i++) {
		int target = (int)(random() % (NR_BLOCKS / 10));

		variables[i / 2][i % 2] = into(target);
		reach(target, i / 2);
	}
}

static long bytes_with(int reachers)
{
	long bytes = 0;

	for (int i = 0; i < NR_BLOCKS; i++)
		bytes += blocks[i].reachers == reachers ? blocks[i].size : 0;
	return bytes;
}

int main(int argc, char **argv)
{
	long shared = 0;

	CHECK(argc == 2);
	srandom(parse_number(argv[1]));
	make_graph();
	for (int reachers = 1; reachers < 1 << NR_VARIABLES; reachers++)
		shared += __builtin_popcount(reachers) > 1 ? bytes_with(reachers) : 0;
	print_fact("lost", bytes_with(0));
	print_fact("shared", shared);
	for (int i = 0; i < NR_VARIABLES; i++)
		print_line("fact v%d %ld\n", i, bytes_with(1 << i));
	return 0;
}
