// The plans by which an array is cut into 16-byte loads.
#include "../support/cases.hpp"

#include <gridfold/input/chunks.cuh>

namespace test {
namespace {

namespace detail = gf::detail;

template <int Size, int Alignment>
void check_chunk_plans() {
  struct alignas(Alignment) item {
    char bytes[Size];
  };
  using shape = detail::chunking<item>;
  alignas(16) static const char memory[32] = {};
  for (int address = 0; address < 32; address += Alignment) {
    for (int count = 0; count < 100; ++count) {
      const detail::chunk_plan plan = detail::plan_chunks(reinterpret_cast<const item*>(memory + address), count);
      ASSERT_EQ(plan.head + plan.chunks * shape::items + plan.tail, count);
      ASSERT_LE(plan.head + plan.tail, 3 * shape::items);
      if (plan.chunks == 0) continue;
      const int64_t first = address + plan.head * Size - static_cast<int>(plan.skew);
      ASSERT_EQ(first % 16, 0) << Size << "-byte items from " << address;
      ASSERT_GE(first, address);
      ASSERT_LE(first + 16 * (plan.chunks * shape::vectors + (plan.skew != 0 ? 1 : 0)), address + count * Size);
    }
  }
}

template <int... Size>
void check_sizes(std::integer_sequence<int, Size...>) {
  (check_chunk_plans<Size + 1, 1>(), ...);
}

TEST(VectorLoads, AreAlignedAndInsideTheArray) {
  check_sizes(std::make_integer_sequence<int, 16>{});
  check_chunk_plans<4, 4>();
  check_chunk_plans<12, 4>();
  check_chunk_plans<16, 8>();
}

} // namespace
} // namespace test
