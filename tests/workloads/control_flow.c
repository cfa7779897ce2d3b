// SPDX-License-Identifier: GPL-2.0-or-later
/* usage: control_flow MODE: calls that return late, elsewhere or never. Linked with toy_malloc. */
#include "ledger.h"

#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <ucontext.h>

/* The next malloc calls this from within, once. */
extern void (*volatile toy_hook)(void);

static jmp_buf escape;
static ucontext_t main_context, other_context;
static char other_stack[256 * KIB];

static void jump_out(void)
{
	longjmp(escape, 1);
}

static SITE void site_abandoned(int depth)
{
	if (depth)
		site_abandoned(depth - 1);
	toy_hook = jump_out;
	use(malloc(1));
}

static SITE void site_jumps(void)
{
	for (volatile int i = 0; i < 200; i++) {
		if (!setjmp(escape))
			site_abandoned(i % 7);
		if (i % 20 == 19)
			ALLOCATED(malloc(10), 10);
	}
	book_nothing("site_abandoned");
}

static SITE void site_handler(int number)
{
	free(ALLOCATED(malloc(number), number));
	FREED(number);
	ALLOCATED(malloc(500), 500);
}

static void signal_self(void)
{
	raise(SIGUSR1);
}

static SITE void site_interrupted(void)
{
	struct sigaction action = { .sa_handler = site_handler, .sa_flags = SA_ONSTACK };

	sigaction(SIGUSR1, &action, NULL);
	for (int i = 0; i < 20; i++) {
		toy_hook = signal_self;
		ALLOCATED(malloc(20), 20);
	}
}

static void on_low_stack(void)
{
	sigaltstack(&(stack_t){ .ss_sp = other_stack, .ss_size = sizeof(other_stack) }, NULL);
	site_interrupted();
}

static void on_high_stack(void)
{
	char stack[64 * KIB];

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	site_interrupted();
	sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL);
}

static ucontext_t *running = &main_context, *waiting = &other_context;
static bool yields_in_malloc;

static void yield(void)
{
	ucontext_t *self = running;

	running = waiting;
	waiting = self;
	swapcontext(self, running);
}

static SITE void site_coroutine(void)
{
	for (int i = 0; i < 20; i++) {
		toy_hook = yields_in_malloc ? yield : NULL;
		ALLOCATED(malloc(30), 30);
		yield();
	}
}

static void coroutines(void)
{
	getcontext(&other_context);
	other_context.uc_stack = (stack_t){ .ss_sp = other_stack, .ss_size = sizeof(other_stack) };
	other_context.uc_link = &main_context;
	makecontext(&other_context, site_coroutine, 0);
	site_coroutine();
}

static void yielding_malloc(void)
{
	yields_in_malloc = true;
	coroutines();
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "longjmp", site_jumps },
		{ "signal", site_interrupted },
		{ "low_stack", on_low_stack },
		{ "high_stack", on_high_stack },
		{ "coroutines", coroutines },
		{ "yielding_malloc", yielding_malloc },
		{},
	};

	return run_mode(modes, argc, argv);
}
