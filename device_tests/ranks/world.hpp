// A test program's place among its MPI ranks. A rank that left a test early would keep the others waiting, so these
// tests use EXPECT and never ASSERT.
#pragma once

#include "../support/more_cases.hpp"

#include <mpi.h>

namespace test {

inline int own_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

inline int rank_count() {
  int ranks = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  return ranks;
}

template <class T>
std::vector<T> own_shard(const std::vector<T>& items, uint64_t seed) {
  const auto start = [&](int rank) {
    return items.begin() + shard_start(rank, rank_count(), static_cast<int64_t>(items.size()), seed);
  };
  return {start(own_rank()), start(own_rank() + 1)};
}

template <class T>
std::vector<T> gathered(const T& own) {
  std::vector<T> all(rank_count(), own);
  MPI_Allgather(&own, sizeof own, MPI_BYTE, all.data(), sizeof own, MPI_BYTE, MPI_COMM_WORLD);
  return all;
}

template <class Number>
void expect_same_bits_on_every_rank(Number own) {
  for (const Number other : gathered(own)) EXPECT_EQ(gf::detail::to_bits(other), gf::detail::to_bits(own));
}

inline int run_on_ranks(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  testing::InitGoogleTest(&argc, argv);
  const int failed = RUN_ALL_TESTS();
  MPI_Finalize();
  return failed;
}

} // namespace test
