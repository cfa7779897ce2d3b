// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Dividing opaque memory, so that a path can lead through a table from before an attach. It is all
 * roots, so a wrong guess here can change a holder's name but never what is lost.
 */
#include "recorder/lost/search.h"
#include "symbols/sorting.h"

typedef VEC(struct node) piece_list;

/* A pointer to the end of a block says nothing of what lies there. */
static bool is_between_blocks(const struct search *search, u64 address)
{
	const struct node *node = node_below(search, address | (WORD - 1));

	return !node || address >= end_of(search, node) + WORD;
}

/* In order of address. */
static word_vector find_cuts(const struct search *search)
{
	const struct image *image = &search->copy->image;
	struct image_cursor cursor = image_cursor_at(image, 0);
	const struct region *region = NULL;
	word_vector cuts = {};

	while (image_next(image, &cursor)) {
		u64 cut = cursor.value & -WORD;

		if (cut & SIZE_MARK)
			continue;
		if (!region || cut < region->start || cut >= region->end)
			region = region_at(search, cut);
		/* Random data points all over a large reservation. */
		if (region && region->kind == REGION_OPAQUE &&
		    (cut == region->start || image_has_page(image, cut)) &&
		    is_between_blocks(search, cut))
			vec_push(&cuts, cut);
	}
	sort_by_key(cuts.at, cuts.count, sizeof(*cuts.at), 0);
	return cuts;
}

/* Where glibc's header gives a size, pointers into the rest of that chunk begin no piece. */
static piece_list find_pieces(const struct search *search)
{
	word_vector cuts = find_cuts(search);
	piece_list pieces = {};
	u64 covered = 0;

	vec_for_each(cut, &cuts) {
		u64 size;

		if (*cut < covered)
			continue;
		size = image_chunk_size(&search->copy->image, *cut);
		if (size >= HUGE_BLOCK ||
		    node_below(search, *cut + size) != node_below(search, *cut))
			size = 0;
		vec_push(&pieces, (struct node){ *cut, size, PIECE });
		covered = *cut + max(size, WORD);
	}
	vec_free(&cuts);
	return pieces;
}

/* Both lists are in order, and are merged from the top down. Every piece is some root's. */
void add_pieces(struct search *search)
{
	piece_list pieces = find_pieces(search);
	size_t nr_blocks = search->nr_nodes;
	struct node *nodes;

	vec_for_each(piece, &pieces)
		address_set_add(&search->starts, piece->start);
	search->nr_nodes = address_set_count(&search->starts);
	nodes = must(reallocarray(search->nodes, search->nr_nodes + 1, sizeof(*nodes)));
	search->nodes = nodes;
	while (pieces.count) {
		const struct node *piece = &pieces.at[pieces.count - 1];
		u32 index = nr_blocks + pieces.count - 1;

		if (nr_blocks && nodes[nr_blocks - 1].start > piece->start) {
			nr_blocks--;
			nodes[index] = nodes[nr_blocks];
			continue;
		}
		nodes[index] = *piece;
		vec_push(&search->roots.at[region_at(search, piece->start)->root].targets, index);
		pieces.count--;
	}
	vec_free(&pieces);
}
