// SPDX-License-Identifier: GPL-2.0-or-later
/* An MPI job. Every rank has a grid, and the one in the first argument forgets a buffer each step. */
#include "../workload.h"

#include <mpi/mpi.h>
#include <stdbool.h>

#define GRID_BYTES (8 << 20)
#define HALO_BYTES 100000
#define STEPS 150

static SITE void exchange(bool forgets)
{
	char *halo = touch(malloc(HALO_BYTES), HALO_BYTES); /* the halo */

	MPI_Allreduce(MPI_IN_PLACE, halo, 1, MPI_CHAR, MPI_MAX, MPI_COMM_WORLD);
	if (!forgets)
		free(halo);
	use(NULL);
}

int main(int argc, char **argv)
{
	void *grid;
	int rank;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	grid = touch(malloc(GRID_BYTES), GRID_BYTES); /* the grid */
	for (int step = 0; step < STEPS; step++) {
		exchange(rank == parse_number(argv[1]));
		sleep_ms(10);
	}
	free(grid);
	return MPI_Finalize();
}
