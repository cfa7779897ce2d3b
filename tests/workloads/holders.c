// SPDX-License-Identifier: GPL-2.0-or-later
/* Structures whose holders are known, and a service that moves its pointers about. */
#include "ledger.h"

#include <time.h>

#define NR_BUCKETS 64
#define NR_HOPPERS 2
#define NR_LOST 100
#define LOST_BYTES 5000
/* With each of its own stacks, a block of the chain has one more above it. */
#define CHAIN_LENGTH 40

struct order {
	struct order *next, *previous;
	char *text;
};

static struct order **volatile orders_by_id;
static struct order *volatile oldest, *volatile newest;
static __thread void *volatile scratch;
static long size_mib;

#define new_text(size) ((char *)use(calloc(1, size)))

static SITE struct order *link_order(struct order *order, struct order *next, char *text)
{
	*order = (struct order){ next, NULL, text };
	if (next)
		next->previous = order;
	return order;
}

#define new_order() ((struct order *)calloc(1, sizeof(struct order)))

static SITE void make_table(void)
{
	orders_by_id = calloc(NR_BUCKETS, sizeof(struct order *)); /* the table */
}

/* Returns their bytes. */
static SITE long add_orders(long count, long size)
{
	for (long i = 0; i < count; i++) {
		struct order **bucket = &orders_by_id[i % NR_BUCKETS];
		struct order *order = new_order(); /* the order */
		char *text = new_text(size); /* the text */

		*bucket = link_order(order, *bucket, text);
	}
	return count * ((long)sizeof(struct order) + size);
}

static SITE void *in_function(void)
{
	static void *volatile remembered;

	remembered = new_text(200 * KIB);
	return remembered;
}

static SITE void exit_with_cursor(struct order *order)
{
	struct order *volatile cursor = order;

	exit(!cursor);
}

/* The cursor reaches a whole bucket, and the oldest and the newest each reach all of their list. */
static SITE void named(void)
{
	struct {
		long count;
		char *volatile text;
	} journal = { 1, new_text(300 * KIB) };

	make_table();
	print_fact("orders_by_id", NR_BUCKETS * (long)sizeof(void *) + add_orders(1000, KIB));
	oldest = link_order(new_order(), NULL, new_text(400 * KIB));
	newest = link_order(new_order(), oldest, new_text(100 * KIB));
	print_fact("shared", 500 * KIB + 2 * (long)sizeof(struct order));
	scratch = new_text(250 * KIB);
	print_fact("scratch", 250 * KIB);
	in_function();
	print_fact("remembered", 200 * KIB);
	print_fact("journal", 300 * KIB);
	use(&journal);
	exit_with_cursor(orders_by_id[0]);
	use(&journal);
}

static SITE void **lose_parent(void)
{
	return use(calloc(1, 1000));
}

static SITE void **lose_stranger(void)
{
	return use(calloc(1, 2000));
}

static SITE void **lose_child(void)
{
	return use(calloc(1, 4000));
}

static SITE void **lose_deep(int depth)
{
	return use(depth ? lose_deep(depth - 1) : calloc(1, 8000));
}

/* One child is the parent's, one the stranger's, one is of both, and one has a long chain above it. */
static SITE void family(void)
{
	void **parent = lose_parent(), **stranger = lose_stranger(), **children[4], **link;

	for (volatile int i = 0; i < COUNT_OF(children); i++)
		children[i] = lose_child();
	parent[0] = children[0];
	stranger[0] = children[1];
	parent[1] = children[2];
	stranger[1] = children[2];
	link = use(parent) + 2 * sizeof(void *);
	for (int i = 0; i < CHAIN_LENGTH; i++) {
		*link = lose_deep(i);
		link = *link;
	}
	*link = children[3];
	use(stranger);
}

static long microseconds(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static void *volatile *ballast;
static volatile int is_stopping;

static SITE void *held_by_a_hopper(void)
{
	return use(calloc(1, 77));
}

/*
 * Each of its blocks has one pointer, which keeps moving against the direction of a scan. A
 * third lies in a block that realloc() keeps moving.
 */
static SITE void *hop(void *number)
{
	long step = PAGE / (long)sizeof(void *) * 61, count = size_mib * MIB / (long)sizeof(void *);
	void *volatile *moving = calloc(1, 64);
	long at = (long)number, round;

	ballast[at] = held_by_a_hopper();
	moving[0] = held_by_a_hopper();
	for (round = 0; !is_stopping; round++) {
		long next = (at + count - step) % count;

		ballast[next] = ballast[at];
		ballast[at] = NULL;
		at = next;
		moving = realloc((void *)moving, round % 2 ? 64 : 200 * KIB);
		CHECK(moving);
		usleep(500);
	}
	return (void *)moving;
}

static SITE void lose_requests(void)
{
	for (int i = 0; i < NR_LOST; i++)
		use(calloc(1, LOST_BYTES)); /* the lost line */
}

static SITE void *serve(void *unused)
{
	print_fact("orders_by_id", add_orders(1000, KIB));
	lose_requests();
	print_fact("lost", (long)NR_LOST * LOST_BYTES);
	return unused;
}

/* A pointer into the middle of the table must not divide it. */
static SITE void service(void)
{
	struct order **volatile middle;
	pthread_t hoppers[NR_HOPPERS];
	long longest = 0, last;

	make_table();
	add_orders(1000, 16);
	middle = &orders_by_id[NR_BUCKETS / 2];
	ballast = memset(PRIVATE_MAPPING(size_mib * MIB, READ_WRITE), 0, size_mib * MIB);
	rendezvous("ready", "go");
	serve(NULL);
	for (long i = 0; i < NR_HOPPERS; i++)
		CHECK(!pthread_create(&hoppers[i], NULL, hop, (void *)i));
	create_file("served");
	for (last = microseconds(); !file_exists("stop"); last = microseconds()) {
		sleep_ms(1);
		longest = microseconds() - last > longest ? microseconds() - last : longest;
	}
	is_stopping = 1;
	for (int i = 0; i < NR_HOPPERS; i++)
		CHECK(!pthread_join(hoppers[i], (void **)&ballast[NR_HOPPERS + i]));
	use(middle);
	print_fact("longest_stall_us", longest);
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "named", named }, { "family", family }, { "service", service }, {}
	};

	size_mib = argc > 2 ? parse_number(argv[2]) : 1;
	return run_mode(modes, argc, argv);
}
