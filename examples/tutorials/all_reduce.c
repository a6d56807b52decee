// Adds up a vector of 256 KiB over all ranks, ten times, and checks each sum.
#include <mpi.h>
#include <stdio.h>

enum { kCount = (256 << 10) / sizeof(long), kRounds = 10 };
static long terms[kCount], sums[kCount];

int main(void) {
  int rank, ranks, wrong = 0;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);

  double start = 0;
  for (int round = 0; round <= kRounds; ++round) {
    if (round == 1) start = MPI_Wtime();  // Round 0 connects the ranks.
    for (long i = 0; i < kCount; ++i) terms[i] = i + rank + round;
    MPI_Allreduce(terms, sums, kCount, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    for (long i = 0; i < kCount; ++i) wrong |= sums[i] != ranks * (i + round) + ranks * (ranks - 1) / 2;
  }
  if (rank == 0)
    printf("%d ranks: %.0f us for each all-reduce\n", ranks, (MPI_Wtime() - start) * 1e6 / kRounds);
  MPI_Finalize();
  return wrong;
}
