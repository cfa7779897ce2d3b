// SPDX-License-Identifier: GPL-2.0-or-later
/* The least that any uprobe tracer costs: probes on malloc and free that only count. */
#include <linux/module.h>
#include <linux/namei.h>

#include "compat.h"

enum { MALLOC, FREE, NR_PROBES };

static char *library;
static ulong offsets[NR_PROBES], hits;
module_param(library, charp, 0);
module_param_array(offsets, ulong, NULL, 0);
module_param(hits, ulong, 0444);

static struct path path;

static int on_hit(COMPAT_HANDLER_PARAMS(struct uprobe_consumer *consumer, struct pt_regs *regs))
{
	hits++;
	return 0;
}

static int on_return(COMPAT_HANDLER_PARAMS(struct uprobe_consumer *consumer, unsigned long function,
					   struct pt_regs *regs))
{
	hits++;
	return 0;
}

static struct compat_uprobe probes[NR_PROBES] = {
	[MALLOC] = { .consumer = { .handler = on_hit, .ret_handler = on_return } },
	[FREE] = { .consumer = { .handler = on_hit } },
};

static void remove_probes(unsigned int count)
{
	unsigned int i;

	for (i = 0; i < count; i++)
		compat_uprobe_unregister(&probes[i], d_inode(path.dentry), offsets[i]);
	uprobe_unregister_sync();
	path_put(&path);
}

static int __init floor_init(void)
{
	int err = library ? kern_path(library, LOOKUP_FOLLOW, &path) : -EINVAL;
	unsigned int i;

	for (i = 0; !err && i < NR_PROBES; i++) {
		err = compat_uprobe_register(&probes[i], d_inode(path.dentry), offsets[i]);
		if (err)
			remove_probes(i);
	}
	return err;
}
module_init(floor_init);

static void __exit floor_exit(void)
{
	remove_probes(NR_PROBES);
}
module_exit(floor_exit);

MODULE_DESCRIPTION("Counts calls of malloc and free, for benchmarks");
MODULE_LICENSE("GPL");
