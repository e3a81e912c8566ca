// How the threads of a group are numbered when they share an array.
#pragma once

#include <gridfold/group/scope.cuh>

namespace gridfold::detail {

// A thread's place in the group that reads. `lanes` are the group's threads in this warp; their ranks are consecutive.
template <class Lanes, class Index = int64_t>
struct readers {
  Index rank;
  Index size;
  int scope_rank; // the same, among the group's threads in this scope
  int scope_size;
  Lanes lanes;
};

template <class Lanes>
GRIDFOLD_DEVICE readers<Lanes> lane_readers(const Lanes& lanes) {
  return {lanes.rank(), lanes.size(), static_cast<int>(lanes.rank()), static_cast<int>(lanes.size()), lanes};
}

// Scope `index` of `count` that are alike.
template <warps Shape, class Scope>
GRIDFOLD_DEVICE readers<warp_lanes<Shape>> scope_readers(const Scope& scope, uint64_t index, uint64_t count) {
  return {static_cast<int64_t>(index * scope.size() + scope.rank()), static_cast<int64_t>(count * scope.size()),
          static_cast<int>(scope.rank()), static_cast<int>(scope.size()), own_lanes<Shape>(scope)};
}

// The same for blocks of one dimension, whole warps and up to max_int_items, with half the instructions and fewer
// registers.
GRIDFOLD_DEVICE readers<full_warp, int> plain_readers(unsigned block, unsigned blocks) {
  return {static_cast<int>(block * blockDim.x + threadIdx.x),
          static_cast<int>(blocks * blockDim.x),
          static_cast<int>(threadIdx.x),
          static_cast<int>(blockDim.x),
          {}};
}

} // namespace gridfold::detail
