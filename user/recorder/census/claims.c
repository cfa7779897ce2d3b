// SPDX-License-Identifier: GPL-2.0-or-later
/* From claims to the bounded list of one census's owners. */
#include "base/labels.h"
#include "proc/hierarchies.h"
#include "proc/users.h"
#include "recorder/census/survey.h"

/* Of each use and kind. */
#define LISTED_OWNERS 8
#define LISTED_GROUPINGS 32
#define LISTED_BYTES (256 << 10)
/* A process with less than one part in these, of a use or of the limit, is added to those of its name. */
#define OWN_ENTRY_DIVISOR 16
#define OWN_ENTRY_OF_LIMIT_DIVISOR 20
/* A file may have grown by one part in this since its cgroup was read. */
#define UNHELD_SLACK_DIVISOR 4

struct tally {
	struct survey *survey;
	struct census *census;
	struct map positions; /* in the owners, plus one, by key */
	struct map uids; /* a set: of the cgroup's processes */
	u64 unheld; /* of the cgroup's shared memory, what no claim has yet */
};

static u64 key_with(u64 key, enum mt_owner_kind kind, enum mt_use use)
{
	return mt_hash(mt_hash(mt_hash(0, key), kind), use);
}

void claim_for_process(struct survey *survey, const struct process *process, enum mt_use use,
		       u64 bytes, u64 count)
{
	if (!bytes)
		return;
	vec_push(&survey->claims, (struct claim){
					  .use = use,
					  .kind = MT_OWNER_PROCESS,
					  .bytes = bytes,
					  .count = count,
					  .process = process,
					  .pid = process->pid,
					  .uid = process->uid,
				  });
}

void claim_thing(struct survey *survey, struct claim claim, const char *name)
{
	u64 key = mt_hash(key_with(claim.key, claim.kind, claim.use), claim.uid);
	u64 position = map_get(&survey->positions, key);
	struct claim *sum;

	if (position) {
		sum = &survey->claims.at[position - 1];
		sum->bytes += claim.bytes;
		sum->count += claim.count;
	} else {
		sum = vec_add(&survey->claims);
		*sum = claim;
		sum->key = key;
		map_set(&survey->positions, key, survey->claims.count);
	}
	if (sum->name && claim.bytes <= sum->largest)
		return;
	free(sum->name);
	sum->name = must(strdup(name));
	sum->largest = claim.bytes;
}

/* The victim and the holder were in the cgroup that ran out, whatever was last read of them. */
static bool is_member(const struct survey *survey, const struct process *process,
		      const char *cgroup)
{
	const struct oom_kill *kill = survey->kill;

	if (!*cgroup || (process && path_below(process->cgroup, cgroup)))
		return true;
	return process && kill && (process->pid == kill->pid || process->pid == kill->holder.pid) &&
	       path_below(kill->cgroup, cgroup);
}

u64 claimed_in(const struct survey *survey, const char *cgroup, enum mt_use use)
{
	u64 bytes = 0;

	vec_for_each(claim, &survey->claims)
		if (claim->use == use && is_member(survey, claim->process, cgroup))
			bytes += claim->bytes;
	return bytes;
}

/* The kernel does not say which cgroup pays for a file, so one that no process has goes by its user. */
static bool counts_in(const struct tally *tally, const struct claim *claim)
{
	const struct census *census = tally->census;

	if (claim->process || !*census->cgroup)
		return is_member(tally->survey, claim->process, census->cgroup);
	return claim->use == MT_USE_SHARED && map_get(&tally->uids, claim->uid) &&
	       claim->bytes - claim->bytes / UNHELD_SLACK_DIVISOR <= tally->unheld;
}

/* Returns it with no name if it is new. */
static struct owner *add_to_owner(struct tally *tally, const struct claim *claim,
				  enum mt_owner_kind kind, u64 key)
{
	owner_list *owners = &tally->census->owners;
	struct owner *owner;

	key = key_with(key, kind, claim->use);
	if (!map_get(&tally->positions, key)) {
		vec_push(owners, (struct owner){ .use = claim->use, .kind = kind, .key = key });
		map_set(&tally->positions, key, owners->count);
	}
	owner = &owners->at[map_get(&tally->positions, key) - 1];
	owner->bytes = min(owner->bytes + claim->bytes, tally->census->uses[claim->use]);
	owner->count += claim->count;
	owner->processes += claim->kind == MT_OWNER_PROCESS;
	return owner;
}

static const char *user_of(const struct tally *tally, const struct claim *claim)
{
	return claim->uid == NO_UID ? "" : user_name(tally->survey->taker->user_names, claim->uid);
}

static u64 key_of(const struct tally *tally, const struct claim *claim)
{
	const struct process *process = claim->process;

	if (claim->kind != MT_OWNER_PROCESS)
		return claim->key;
	if (claim->bytes >= tally->census->uses[claim->use] / OWN_ENTRY_DIVISOR &&
	    claim->bytes >= tally->census->limit / OWN_ENTRY_OF_LIMIT_DIVISOR)
		return process->pid;
	return hash_string(hash_string(process->uid, process->name), process->cgroup);
}

/* The largest comes first, and names the owner. */
static void add_claim(struct tally *tally, const struct claim *claim)
{
	struct owner *owner = add_to_owner(tally, claim, claim->kind, key_of(tally, claim));

	if (owner->name)
		return;
	owner->pid = claim->pid;
	owner->name = must(strdup(claim->name ?: claim->process->name));
	owner->user = must(strdup(user_of(tally, claim)));
	owner->cgroup = must(strdup(claim->process ? claim->process->cgroup : ""));
}

static void add_to_grouping(struct tally *tally, const struct claim *claim, enum mt_owner_kind kind,
			    struct mt_text name)
{
	struct owner *owner;

	if (!name.size)
		return;
	owner = add_to_owner(tally, claim, kind, hash_bytes(name.data, name.size));
	if (owner->name)
		return;
	owner->pid = claim->pid;
	owner->name = text_dup(name);
	owner->user = must(strdup(user_of(tally, claim)));
	owner->cgroup = must(strdup(kind == MT_OWNER_USER ? "" : claim->process->cgroup));
}

static void add_to_groupings(struct tally *tally, const struct claim *claim)
{
	struct labels labels = cgroup_labels(claim->process->cgroup);

	add_to_grouping(tally, claim, MT_OWNER_USER, text_of(user_of(tally, claim)));
	add_to_grouping(tally, claim, MT_OWNER_JOB, labels.job);
	add_to_grouping(tally, claim, MT_OWNER_SERVICE, labels.service);
}

static int compare_claims(const void *left, const void *right)
{
	const struct claim *a = left, *b = right;

	return compare(b->bytes, a->bytes) ?: compare(a->pid, b->pid);
}

void rank_claims(struct survey *survey)
{
	vec_sort(&survey->claims, compare_claims);
}

static int compare_owners(const void *left, const void *right)
{
	const struct owner *a = left, *b = right;

	return compare(b->bytes, a->bytes) ?: compare(a->key, b->key);
}

static void keep_largest(owner_list *owners)
{
	unsigned int seen[MT_NR_USES][MT_NR_OWNER_KINDS] = {};
	size_t kept = 0;

	vec_sort(owners, compare_owners);
	vec_for_each(owner, owners) {
		unsigned int rank = seen[owner->use][owner->kind]++;
		bool is_listed = is_grouping(owner->kind) ?
					 rank < LISTED_GROUPINGS :
					 rank < LISTED_OWNERS && owner->bytes >= LISTED_BYTES;

		if (is_listed)
			owners->at[kept++] = *owner;
		else
			owner_free(owner);
	}
	owners->count = kept;
}

/* Also of processes that have ended, since the cgroup goes on paying for the files that they left. */
static void find_users(struct tally *tally)
{
	vec_for_each(entry, &tally->survey->stream->model->processes) {
		const struct process *process = *entry;

		if (*process->user && is_member(tally->survey, process, tally->census->cgroup))
			map_set(&tally->uids, process->uid, true);
	}
}

void list_owners(struct survey *survey, struct census *census)
{
	struct tally tally = { .survey = survey, .census = census };

	tally.unheld = less(census->uses[MT_USE_SHARED],
			    claimed_in(survey, census->cgroup, MT_USE_SHARED));
	if (*census->cgroup && tally.unheld)
		find_users(&tally);
	vec_for_each(claim, &survey->claims) {
		if (!counts_in(&tally, claim))
			continue;
		add_claim(&tally, claim);
		if (claim->use == MT_USE_SHARED && !claim->process)
			tally.unheld = less(tally.unheld, claim->bytes);
		if (claim->use == MT_USE_PROCESSES && claim->process)
			add_to_groupings(&tally, claim);
	}
	keep_largest(&census->owners);
	map_free(&tally.positions);
	map_free(&tally.uids);
}

void survey_free(struct survey *survey)
{
	vec_for_each(claim, &survey->claims)
		free(claim->name);
	vec_free(&survey->claims);
	map_free(&survey->positions);
	map_free(&survey->holders);
}
