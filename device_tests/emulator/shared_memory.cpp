// A block's shared memory is a buffer for each variable that it has used.
#include "state.hpp"

namespace emulator {
namespace {

using buffer = std::pair<const void*, allocation>;

const buffer* buffer_at(const block& of, const void* address) {
  for (const buffer& each : of.shared) {
    if (each.second.holds(address)) return &each;
  }
  return nullptr;
}

unsigned char* buffer_of(block& of, const void* key, std::size_t bytes) {
  for (const buffer& each : of.shared) {
    if (each.first == key) return each.second.data();
  }
  return of.shared.emplace_back(key, bytes).second.data();
}

} // namespace

void* shared_buffer(const void* key, std::size_t bytes) { return buffer_of(own_block(), key, bytes); }

int owner_of_shared(const void* address) {
  int rank = 0;
  for (const block& of : own_block().home->blocks) {
    if (buffer_at(of, address) != nullptr) return rank;
    ++rank;
  }
  return -1;
}

void* in_block(const void* shared, unsigned rank_in_cluster) {
  std::deque<block>& blocks = own_block().home->blocks;
  const buffer* own = buffer_at(own_block(), shared);
  if (own == nullptr) fault("mapping memory that is not this block's shared memory");
  if (rank_in_cluster >= blocks.size()) fault("mapping to a block outside the cluster");
  if (blocks[rank_in_cluster].live == 0) fault("using the shared memory of a block that has ended");
  const std::ptrdiff_t offset = static_cast<const unsigned char*>(shared) - own->second.data();
  return buffer_of(blocks[rank_in_cluster], own->first, own->second.size()) + offset;
}

} // namespace emulator
