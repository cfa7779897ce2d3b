/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One search of one copy of a process, against the blocks that were live at its instant.
 * regions.c and threads.c say what each address is, graph.c follows the pointers, roots.c names
 * where they start, and holders.c and losses.c tell of what is reached and of what is not.
 */
#ifndef RECORDER_LOST_SEARCH_H
#define RECORDER_LOST_SEARCH_H

#include "base/address_set.h"
#include "capture/capture.h"
#include "recorder/lost/copy.h"
#include "recorder/stream.h"

/* A stretch of a file's code, where the process has it. */
struct loaded {
	u64 start, end;
	u64 bias; /* from the file's addresses to the process's */
	const struct code_object *object;
	bool is_tracers;
};

/* What a region's words are, apart from those in live blocks. */
enum region_kind {
	REGION_SKIPPED,
	REGION_WHOLE, /* all its root's */
	REGION_OPAQUE, /* likewise, but for the pieces that a variable leads to */
	REGION_STATIC,
	REGION_THREAD_LOCAL,
};

struct region {
	u64 start, end;
	enum region_kind kind;
	u32 root; /* of the words that have no better one */
	const struct loaded *loaded; /* for the last two kinds */
	u64 base; /* from which that file's symbols count */
};

typedef VEC(u32) node_list;

/* The order in which roots take what they reach. Only those of the first share it. */
enum rank { RANK_VARIABLE, RANK_FRAME, RANK_NAMELESS, RANK_RUNTIME, NR_RANKS };

struct root {
	enum mt_holder_kind kind;
	enum rank rank;
	char *name, *function; /* may be NULL */
	node_list targets;
};

#define WORD sizeof(u64)
#define NO_NODE UINT32_MAX
#define PIECE UINT32_MAX
#define HUGE_BLOCK UINT32_MAX

/* A live block, or a piece of an opaque region that some pointer leads to. */
struct node {
	u64 start;
	u32 size; /* HUGE_BLOCK, for the model to tell; 0 in a piece that runs up to the next node */
	u32 stack; /* or PIECE */
};

/* The set of sources that reach a node: those of its parent, and one more. 0 is the empty set. */
struct label {
	u32 parent, source, size;
	u32 next, next_source; /* the last that was made from it */
};

struct search {
	const struct stream *stream;
	struct capture *capture;
	const struct process *process;
	struct process_copy *copy;
	bool is_partial; /* the heap may have blocks that the model lacks */

	VEC(struct loaded) loaded; /* in order of address */
	bool uses_slack; /* the program may use more of a block than it asked for */
	struct ranges layout; /* while the regions are laid out; an owner is an index in @drafts */
	VEC(struct region) drafts, regions;

	VEC(struct root) roots;
	struct intern root_keys;
	struct {
		const struct symbol *symbol;
		u64 address;
		u32 root;
	} last_variable;
	VEC(struct seed) seeds;

	struct address_set starts;
	struct node *nodes; /* in order of address */
	size_t nr_nodes;
	u32 *first_edges; /* for each node, and one more */
	node_list edges;

	u32 *labels_of; /* by node */
	VEC(struct label) labels;
	u32 *queue;
};

/* A root's word that lies in no region. */
struct seed {
	u32 root;
	u64 word;
};

static inline u64 block_size(const struct search *search, const struct node *node)
{
	if (likely(node->size != HUGE_BLOCK))
		return node->size;
	return blocks_find(&search->process->blocks, node->start)->size;
}

static inline u64 end_of(const struct search *search, const struct node *node)
{
	return node->start + block_size(search, node);
}

/* The last node that starts at or below @address, or NULL. */
static inline const struct node *node_below(const struct search *search, u64 address)
{
	u32 rank = address_set_rank(&search->starts, address);

	if (unlikely(rank && search->nodes[rank - 1].start > address))
		rank--;
	return rank ? &search->nodes[rank - 1] : NULL;
}

struct amounts {
	double bytes, blocks;
};

static inline void add_block(struct amounts *sum, const struct search *search,
			     const struct node *node)
{
	const struct recording *recording = &search->stream->model->recording;
	u64 size = block_size(search, node);
	double weight = unlikely(recording->sample_bytes) ? sample_weight(recording, size) : 1;

	sum->bytes += weight * (double)size;
	sum->blocks += weight;
}

/* regions.c */
void find_regions(struct search *search);
/* While that runs. It replaces what lay there. */
void set_region(struct search *search, struct region region);
/* These two return NULL if there is none. */
const struct region *region_at(const struct search *search, u64 address);
const struct loaded *loaded_at(const struct search *search, u64 pc);

/* threads.c. find_regions() calls it. */
void add_threads(struct search *search);

/* roots.c */
void roots_init(struct search *search);
/* A runtime's variables lead to much of the program's, as its list of exit handlers does. */
bool has_no_holders(const struct binary *binary);
u32 nameless_root(struct search *search, enum mt_holder_kind kind);
/* @name is NULL for the rest of the frame. */
u32 frame_root(struct search *search, const char *function, const char *name);
/* Addresses must come in rising order. */
u32 root_of_word(struct search *search, const struct region *region, u64 address);
void add_seed(struct search *search, u32 root, u64 word);

/* graph.c. It frees the copy's pages. Returns an obstacle, or NULL. */
const char *build_graph(struct search *search);

/* pieces.c. It adds to the nodes, which are the blocks so far. */
void add_pieces(struct search *search);

/* labels.c */
struct spread {
	u32 source; /* never 0 */
	u32 frozen; /* labels below this, but for 0, stay as they are */
	u32 most; /* sources in a label */
	bool stops_at_pieces;
	bool met_full_label; /* a result */
	/* Optional. It is told of each node that gets a label, and of its parent or NO_NODE. */
	void (*visit)(struct spread *spread, u32 node, u32 parent);
};

void labels_init(struct search *search);
/* Add the source to the labels of @targets, and of all that they reach. */
void spread_source(struct search *search, struct spread *spread, const node_list *targets);
/* After all variables. A full label has whichever came first, so give its nodes the nearest. */
void name_full_labels(struct search *search, struct spread *spread);
/* Give @node's label to all that it reaches and that has none. */
void spread_label(struct search *search, struct spread *spread, u32 node);

/* holders.c. The first labels every node that a root reaches. */
struct holders *find_holders(struct search *search);
/* It frees them. */
void put_holders(struct holders *holders);

/* losses.c. It follows find_holders(). */
struct losses *find_losses(struct search *search);
/* It frees them. @scan is the pointer_scan record, but for its sites. */
void put_losses(struct losses *losses, struct mt_event *scan);

/* search.c. Returns an obstacle, or NULL. */
const char *search_copy(const struct stream *stream, struct capture *capture,
			const struct process *process, struct process_copy *copy, bool is_last);

#endif
