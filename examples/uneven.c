/* An MPI job whose last rank has three times the work, so the others wait at every step. */
#include <mpi.h>
#include <stdio.h>

enum { STEPS = 20, TERMS_PER_STEP = 2000000 };

static double sum_series(int terms)
{
    double sum = 0;

    for (int i = 1; i <= terms; i++)
        sum += 1.0 / i;
    return sum;
}

int main(int argc, char **argv)
{
    int rank, size;
    double total = 0;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int step = 0; step < STEPS; step++) {
        double own = sum_series(TERMS_PER_STEP * (rank == size - 1 ? 3 : 1) + step);

        MPI_Allreduce(&own, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    if (rank == 0)
        printf("total: %.3f\n", total);
    MPI_Finalize();
    return 0;
}
