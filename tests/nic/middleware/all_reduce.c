// Sums 1 MiB over all MPI ranks a few times, and checks every element on every rank. The buffers are new
// each time and come back at the same addresses, which the library's registration cache must notice.
#include <malloc.h>
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { kCount = (1 << 20) / sizeof(int64_t), kRounds = 6 };

static int64_t term(int rank, int round, int64_t index) {
  return (index + round) * (rank + 1) * 1000003 % 99991;
}

int main(int count, char** words) {
  int rank = 0, ranks = 0;
  long wrong = 0;
  MPI_Init(&count, &words);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  for (int round = 0; round < kRounds; ++round) {
    // First each buffer is a mapping of its own, and then it is part of the heap.
    mallopt(M_MMAP_THRESHOLD, round < kRounds / 2 ? 1 << 17 : 1 << 24);
    int64_t* terms = malloc(kCount * sizeof *terms);
    int64_t* sums = malloc(kCount * sizeof *sums);
    for (int64_t index = 0; index < kCount; ++index) terms[index] = term(rank, round, index);
    MPI_Allreduce(terms, sums, kCount, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    for (int64_t index = 0; index < kCount; ++index) {
      for (int other = 0; other < ranks; ++other) sums[index] -= term(other, round, index);
      wrong += sums[index] != 0;
    }
    free(sums);
    free(terms);
  }
  printf("rank %d of %d: %ld wrong sums\n", rank, ranks, wrong);
  MPI_Finalize();
  return wrong != 0;
}
