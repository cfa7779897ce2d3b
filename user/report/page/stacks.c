// SPDX-License-Identifier: GPL-2.0-or-later
/* The page's stacks. They share their outer frames, so they are sent as a tree. */
#include "analysis/frames.h"
#include "report/page/data.h"
#include "report/stack_text.h"

struct stack_key {
	u32 stack, pool;
};

/* A struct frame without padding, so that its bytes can be interned. */
struct tree_frame {
	const struct function *function;
	const struct object *object;
	u64 line;
};

struct tree_node {
	u32 parent; /* its id, or 0 for the root */
	u32 frame; /* its id less one, which is its index in the page's list */
};

struct tree {
	struct intern frames; /* struct tree_frame */
	struct intern nodes; /* struct tree_node */
};

u32 page_stack_index(struct page_stacks *stacks, u32 stack, u32 pool)
{
	struct stack_key key = { stack, pool };

	return intern(&stacks->keys, &key, sizeof(key), NULL) - 1;
}

void page_stacks_free(struct page_stacks *stacks)
{
	intern_free(&stacks->keys);
}

/* Returns the id of the node for the innermost frame. */
static u32 add_to_tree(struct tree *tree, const frame_list *frames)
{
	u32 id = 0;
	size_t i;

	for (i = frames->count; i > 0; i--) {
		const struct frame *frame = &frames->at[i - 1];
		struct tree_frame key = { frame->function, frame->object, frame->line };
		struct tree_node node = { .parent = id };

		node.frame = intern(&tree->frames, &key, sizeof(key), NULL) - 1;
		id = intern(&tree->nodes, &node, sizeof(node), NULL);
	}
	return id;
}

static void print_frame(FILE *out, const struct tree_frame *key)
{
	struct frame frame = { .function = key->function,
			       .object = key->object,
			       .line = key->line };
	autofree char *name = frame_name(&frame);
	autofree char *place = frame_place(&frame);

	fprintf(out, "{\"line\":%u", frame.line);
	print_text_member(out, "name", name);
	print_text_member(out, "place", place);
	print_text_member(out, "fullName", frame.function->name);
	print_text_member(out, "file", frame.function->file);
	print_text_member(out, "library", base_name(frame.object->path));
	fputc('}', out);
}

static void print_tree(FILE *out, const struct tree *tree)
{
	u32 id;

	fputs(",\n\"frames\":[", out);
	for (id = 1; id <= tree->frames.entries.count; id++) {
		print_comma(out, id - 1);
		print_frame(out, interned(&tree->frames, id).data);
	}
	/* The nodes are pairs of numbers, beginning with the root's. */
	fputs("],\n\"nodes\":[0,0", out);
	for (id = 1; id <= tree->nodes.entries.count; id++) {
		const struct tree_node *node = interned(&tree->nodes, id).data;

		fprintf(out, ",%u,%u", node->parent, node->frame);
	}
	fputc(']', out);
}

/* Each is its innermost node, how many frames lie within the one that names it, and its pool. */
void page_print_stacks(FILE *out, const struct page_stacks *stacks)
{
	const struct catalog *catalog = stacks->catalog;
	frame_list frames = {};
	struct tree tree = {};
	u32 id;

	fputs(",\n\"stacks\":[", out);
	for (id = 1; id <= stacks->keys.entries.count; id++) {
		const struct stack_key *key = interned(&stacks->keys, id).data;
		u32 node;

		list_frames(catalog, key->stack, &frames);
		node = add_to_tree(&tree, &frames);
		print_comma(out, id - 1);
		fprintf(out, "[%u,%zu,%u]", node, naming_frame(&frames), key->pool);
	}
	fputs("],\n\"pools\":", out);
	print_string_list(out, (const char *const *)catalog->pools.at, catalog->pools.count);
	print_tree(out, &tree);
	intern_free(&tree.frames);
	intern_free(&tree.nodes);
	vec_free(&frames);
}
