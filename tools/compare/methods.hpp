// The methods under comparison, with their types erased.
#pragma once

#include "reference.hpp"

#include <cuda_runtime_api.h>
#include <gridfold/workspace/ref.cuh>
#include <support/program.hpp>

#include <algorithm>
#include <climits>
#include <functional>
#include <map>

namespace compare {

// One problem in device memory.
struct job {
  const void* items;
  std::int64_t count;
  const int* offsets; // null without segments
  int segments;
  void* out;
  int threads;
  gridfold::workspace_ref workspace;
  void* cub_scratch;
  std::size_t cub_scratch_bytes;
  cudaStream_t stream;
};

// The blocks and threads of a grid with a thread for each item. Zero threads are the usual number.
inline std::pair<unsigned, unsigned> thread_for_each(std::int64_t count, int threads) {
  if (threads == 0) threads = 256;
  const std::int64_t blocks = std::max<std::int64_t>((count + threads - 1) / threads, 1);
  support::expect(blocks <= INT_MAX, "there are too many items for a thread each: raise --threads");
  return {blocks, threads};
}

// It puts its work on the job's stream, and throws if that fails.
struct method {
  std::string name;
  void (*run)(const job&);
};

// What this program can do for one type and operator.
struct method_set {
  std::size_t result_bytes = 0;
  answer (*decode)(const void* result) = nullptr;
  std::size_t (*workspace_bytes)(std::size_t blocks) = nullptr; // for a single pass, if one of the methods makes that
  std::vector<method> whole, segmented;
};

// By the type's name, a space, and the operator's.
std::map<std::string, method_set>& method_sets();

// Whether this is the program that links the device runtime, and runs only the methods that need it.
bool is_child_program();

} // namespace compare
